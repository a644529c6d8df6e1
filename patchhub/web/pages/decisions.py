"""The forms that decide something about a patch. Each leads to a page that offers to undo it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Query, Response

from patchhub.errors import InputError, PatchhubError, RefusedError, StaleError
from patchhub.service.core.inputs import validate
from patchhub.service.core.views import ChangeView
from patchhub.service.decisions import review, undo, web_editor
from patchhub.service.packages import packages
from patchhub.service.patches import patches, pull_requests
from patchhub.service.status.standings import standings
from patchhub.web.rendering import patch_url, with_query
from patchhub.web.requests import PageGet, PageRequest, SignedInPost, redirect, router, same_site

routes = router()

_ONE = "/packages/{name}/patches/{patch}"
_RECENT = 20
_SETTINGS = ("when", "why", "purpose", "link", "retired_from", "retired_why")


@dataclass(frozen=True)
class Done:
    package: str
    patch: str
    """Empty for a change to the package itself."""
    entry: ChangeView


def last_decision(request: PageRequest) -> Done | None:
    """The URL names a history, so a crafted link cannot put text on the page. It shows the present state."""
    with suppress(ValueError, PatchhubError):
        package, patch, number = request.http.query_params.get("done", "").split("/")
        if not patch:
            changes = packages.history(request.hub, package, _RECENT).items
            latest = next((it for it in changes if it.subject == _subject_of(changes, int(number))), None)
            return Done(package, "", latest) if latest else None
        entries = undo.history(request.hub, package, patch)
        if any(entry.id == int(number) for entry in entries):
            return Done(package, patch, entries[0])
    return None


def _subject_of(changes: Sequence[ChangeView], number: int) -> str | None:
    return next((it.subject for it in changes if it.id == number), None)


def _decide(
    request: PageRequest, name: str, patch: str, decide: Callable[[], object], version: str = ""
) -> Response:
    """Store a decision, and recompute this release's verdict. Its follow-up pass does the rest."""
    hub = request.hub
    if not (request["etag"] or request["change"]):
        raise InputError("The form does not name a version of the patch.", hint="Open its page again.")
    before = undo.history(hub, name, patch)[:1]
    decide()
    entry = next(iter(undo.history(hub, name, patch)), None)
    back = same_site(
        request["back"] or (patch_url(name, patch, "on", version) if version else patch_url(name, patch))
    )
    if entry is None or [entry.id] == [it.id for it in before]:
        return redirect(back)
    if version:
        with suppress(PatchhubError):  # the patch may no longer be selected for this release
            standings(hub, name, patch, version)
    return redirect(with_query(back, {"done": f"{name}/{patch}/{entry.id}"}))


@routes.post(_ONE + "/accept/{version:path}")
def _accept(request: SignedInPost, name: str, patch: str, version: str) -> Response:
    chosen = request.number("verdict"), request["candidate"] or None
    return _decide(
        request, name, patch, lambda: review.accept(request.hub, name, patch, version, *chosen), version
    )


@routes.post(_ONE + "/reject/{version:path}")
def _reject(request: SignedInPost, name: str, patch: str, version: str) -> Response:
    verdict = request.number("verdict")
    return _decide(
        request, name, patch, lambda: review.reject(request.hub, name, patch, version, verdict), version
    )


@routes.post(f"{_ONE}/undo")
def _undo(request: SignedInPost, name: str, patch: str) -> Response:
    return _decide(
        request, name, patch, lambda: undo.undo(request.hub, name, patch, request.number("change"))
    )


@routes.post(f"{_ONE}/origin")
def _origin(request: SignedInPost, name: str, patch: str) -> Response:
    decision = validate(
        pull_requests.PullDecision, {"head": request["head"], "take": request["act"] == "take"}
    )
    return _decide(request, name, patch, lambda: pull_requests.decide(request.hub, name, patch, decision))


def change(request: PageRequest, name: str, patch: str) -> Response:
    """Store only the edited fields, since the form also shows defaults from the patch's header."""
    shown = patches.get(request.hub, name, patch)
    changes: dict[str, object] = {
        key: text for key, text in request.form.items() if key in _SETTINGS and text != getattr(shown, key)
    }
    if (symptoms := request.form.get("symptoms")) not in {None, "\n".join(shown.symptoms)}:
        changes["symptoms"] = list(filter(str.strip, (symptoms or "").split("\n")))
    return _decide(request, name, patch, lambda: patches.update(request.hub, name, patch, changes))


Files = Annotated[list[str] | None, Query(max_length=100)]


def _open_editor(
    request: PageRequest, name: str, patch: str, version: str, verdict: int | None, file: Files
) -> web_editor.EditorForm:
    return web_editor.open_editor(
        request.hub, name, patch, version, verdict, [it.strip() for it in file or () if it.strip()]
    )


@routes.get(_ONE + "/resolve/{version:path}")
def _editor(
    request: PageGet, name: str, patch: str, version: str, verdict: int | None = None, file: Files = None
) -> Response:
    editor = _open_editor(request, name, patch, version, verdict, file)
    return request.render("resolve", editor=editor, files=file or [], lost=[])


def _texts(request: PageRequest, prefix: str) -> dict[str, str]:
    return {key.removeprefix(prefix): text for key, text in request.form.items() if key.startswith(prefix)}


def _typed(request: PageRequest, prefix: str) -> list[tuple[str, str, str]]:
    """Each text with its key and its file's path."""
    return [(key, request[f"path-{key}"], text) for key, text in _texts(request, prefix).items()]


@routes.post(_ONE + "/resolve/{version:path}")
def _resolve(
    request: SignedInPost, name: str, patch: str, version: str, verdict: int | None = None, file: Files = None
) -> Response:
    """If someone else saved first, their result is opened, beside what was typed."""
    editor = _open_editor(request, name, patch, version, verdict, file)
    texts, confirmed, lost = _texts(request, "part-"), bool(request["homeless"]), _typed(request, "lost-")
    try:
        return _decide(
            request,
            name,
            patch,
            lambda: web_editor.save(request.hub, editor, request["stamp"], texts, without_homeless=confirmed),
            editor.version,
        )
    except PatchhubError as error:
        failure = error
    if isinstance(failure, RefusedError):
        editor = _open_editor(request, name, patch, version, verdict, file)
        if isinstance(failure, StaleError) or editor.stamp != request["stamp"]:
            lost += [(f"{key}-{len(lost)}", path, text) for key, path, text in _typed(request, "part-")]
            request.form = {}
            failure = StaleError(
                f"{editor.patch.name} or its release was changed while you were editing. Nothing was saved.",
                hint="Your text is beside the newer result. Keep that, or edit it and save again.",
            )
    return request.render("resolve", failure, editor=editor, files=file or [], lost=lost)
