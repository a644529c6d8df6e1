"""Signing in and out, and an admin's tokens, workers and queues."""

from datetime import UTC, datetime

from fastapi import Request, Response

from patchhub.auth import SESSION_COOKIE, SIGN_IN
from patchhub.errors import ExplainedError, InputError, UnauthorizedError
from patchhub.service.core.inputs import validate
from patchhub.service.records import runs, tokens, workers
from patchhub.web.requests import Deciding, PageRequest, Reading, Sending, redirect, router, same_site

routes = router()

_ACTIVE = 20


@routes.get(SIGN_IN)
def _sign_in_form(visit: Reading, request: Request) -> Response:
    return visit.page("sign_in", back=same_site(request.query_params.get("next", "")))


@routes.post(SIGN_IN)
def _sign_in(visit: Sending) -> Response:
    back = same_site(visit["back"])
    if not (secret := tokens.sign_in(visit.hub, visit["token"].strip())):
        error = UnauthorizedError(
            "The token is unknown, expired or revoked.", hint="Ask an admin for a new one."
        )
        return visit.page("sign_in", error, back=back)
    if former := visit.request.cookies.get(SESSION_COOKIE):
        tokens.sign_out(visit.hub, former)
    response, is_secure = redirect(back), visit.origin.startswith("https:")
    lasts = int(tokens.SIGNED_IN_FOR.total_seconds())
    response.set_cookie(SESSION_COOKIE, secret, lasts, secure=is_secure, httponly=True, samesite="lax")
    return response


@routes.post("/sign-out")
def _sign_out(visit: Deciding) -> Response:
    tokens.sign_out(visit.hub, visit.request.cookies[SESSION_COOKIE])
    response = redirect("/")
    response.delete_cookie(SESSION_COOKIE)
    return response


def _page(
    visit: PageRequest, error: ExplainedError | None = None, secret: tokens.Secret | None = None
) -> Response:
    listed, alive = tokens.list_tokens(visit.hub), workers.list_workers(visit.hub)
    newest = max((it for it in alive if it.queues), key=lambda it: it.seen_at, default=None)
    waiting = newest.waiting if newest else {}
    queues = {
        queue: (waiting.get(queue, 0), sum(queue in it.queues for it in alive))
        for queue in dict.fromkeys([*waiting, *(queue for it in alive for queue in it.queues)])
    }
    active = runs.list_runs(visit.hub, _ACTIVE, active=True)
    now = datetime.now(UTC)
    return visit.page(
        "admin", error, now=now, tokens=listed, workers=alive, queues=queues, active=active, secret=secret
    )


@routes.get("/admin")
def _admin(visit: Reading) -> Response:
    return _page(visit)


@routes.post("/admin")
def _create_token(visit: Deciding) -> Response:
    try:
        stated = {"name": visit["name"], "role": visit["role"], "days": visit.number("days")}
        new = validate(tokens.NewToken, stated | {"packages": visit["packages"].replace(",", " ").split()})
        secret = tokens.create(visit.hub, new)
    except InputError as error:
        return _page(visit, error)
    visit.form = {}
    return _page(visit, secret=secret)


@routes.post("/admin/revoke")
def _revoke(visit: Deciding) -> Response:
    tokens.revoke(visit.hub, visit["name"])
    return redirect("/admin")
