"""Signing in and out, and an admin's tokens, workers and queues."""

from datetime import UTC, datetime

from fastapi import Request, Response

from patchhub.auth import SESSION_COOKIE, SIGN_IN
from patchhub.errors import ExplainedError, InputError, UnauthorizedError
from patchhub.service.core.inputs import validate
from patchhub.service.records import runs, tokens, workers
from patchhub.web.requests import FormPost, PageGet, PageRequest, SignedInPost, redirect, router, same_site

routes = router()

_ACTIVE = 20


@routes.get(SIGN_IN)
def _sign_in_form(request: PageGet, http: Request) -> Response:
    return request.render("sign_in", back=same_site(http.query_params.get("next", "")))


@routes.post(SIGN_IN)
def _sign_in(request: FormPost) -> Response:
    back = same_site(request["back"])
    if not (secret := tokens.sign_in(request.hub, request["token"].strip())):
        error = UnauthorizedError(
            "The token is unknown, expired or revoked.", hint="Ask an admin for a new one."
        )
        return request.render("sign_in", error, back=back)
    if former := request.http.cookies.get(SESSION_COOKIE):
        tokens.sign_out(request.hub, former)
    response, is_secure = redirect(back), request.origin.startswith("https:")
    lasts = int(tokens.SIGNED_IN_FOR.total_seconds())
    response.set_cookie(SESSION_COOKIE, secret, lasts, secure=is_secure, httponly=True, samesite="lax")
    return response


@routes.post("/sign-out")
def _sign_out(request: SignedInPost) -> Response:
    tokens.sign_out(request.hub, request.http.cookies[SESSION_COOKIE])
    response = redirect("/")
    response.delete_cookie(SESSION_COOKIE)
    return response


def _page(
    request: PageRequest, error: ExplainedError | None = None, secret: tokens.Secret | None = None
) -> Response:
    listed, alive = tokens.list_tokens(request.hub), workers.list_workers(request.hub)
    newest = max((it for it in alive if it.queues), key=lambda it: it.seen_at, default=None)
    waiting = newest.waiting if newest else {}
    queues = {
        queue: (waiting.get(queue, 0), sum(queue in it.queues for it in alive))
        for queue in dict.fromkeys([*waiting, *(queue for it in alive for queue in it.queues)])
    }
    active = runs.list_runs(request.hub, _ACTIVE, active=True)
    now = datetime.now(UTC)
    return request.render(
        "admin", error, now=now, tokens=listed, workers=alive, queues=queues, active=active, secret=secret
    )


@routes.get("/admin")
def _admin(request: PageGet) -> Response:
    return _page(request)


@routes.post("/admin")
def _create_token(request: SignedInPost) -> Response:
    try:
        stated = {"name": request["name"], "role": request["role"], "days": request.number("days")}
        new = validate(tokens.NewToken, stated | {"packages": request["packages"].replace(",", " ").split()})
        secret = tokens.create(request.hub, new)
    except InputError as error:
        return _page(request, error)
    request.form = {}
    return _page(request, secret=secret)


@routes.post("/admin/revoke")
def _revoke(request: SignedInPost) -> Response:
    tokens.revoke(request.hub, request["name"])
    return redirect("/admin")
