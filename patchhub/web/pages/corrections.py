"""The forms that put a mistake right. Each is previewed, and then made exactly as it was shown."""

from collections.abc import Callable
from typing import Any

from fastapi import Response
from pydantic import TypeAdapter, ValidationError

from patchhub.conditions.values import read_axes
from patchhub.conditions.versions import SCHEMES
from patchhub.errors import ExplainedError, InputError, PatchhubError, StaleError
from patchhub.service.builds import results
from patchhub.service.core import followed
from patchhub.service.core.inputs import PinnedRelease, problems, validate
from patchhub.service.corrections import model, preview, removals, trials
from patchhub.service.corrections.packages import restore_package
from patchhub.service.corrections.releases import restore_release
from patchhub.service.decisions import undo
from patchhub.service.packages import packages, releases
from patchhub.service.patches import patches
from patchhub.web import settings_form
from patchhub.web.pages.adding import patch_content
from patchhub.web.pages.decisions import last_decision
from patchhub.web.rendering import patch_url, url, with_query
from patchhub.web.requests import Offset, PageGet, PageRequest, SignedInPost, redirect, router, same_site

routes = router()

_HISTORY = 15
_CORRECTION = TypeAdapter[model.Correction](model.Correction)


def _settings_page(
    request: PageRequest, name: str, error: ExplainedError | None = None, build: int = 0
) -> Response:
    hub, package = request.hub, packages.get(request.hub, name)
    hub.caller.require_maintainer(package.name)
    found = results.get(hub, build).build.dependencies if build else ()
    return request.render(
        "settings",
        error,
        package=package,
        texts=settings_form.texts_of(package, found),
        schemes=list(SCHEMES),
        home=followed.home(hub, name),
        build=build,
        pins=[it for it in releases.list_releases(hub, name) if it.by_hand],
        removed=removals.list_removals(hub, name),
        history=packages.history(hub, name, _HISTORY),
        done=last_decision(request),
    )


@routes.get("/packages/{name}/settings")
def _settings(request: PageGet, name: str, build: Offset = 0) -> Response:
    return _settings_page(request, name, build=build)


def _patch_page(request: PageRequest, name: str, patch: str, error: ExplainedError | None = None) -> Response:
    hub, package = request.hub, packages.get(request.hub, name)
    hub.caller.require_maintainer(package.name)
    own = patches.get(hub, name, patch)
    return request.render(
        "correct_patch",
        error,
        package=package,
        patch=own,
        series=_alike(request, name, own.name),
        versions=[it.version for it in releases.list_releases(hub, name)],
    )


@routes.get("/packages/{name}/patches/{patch}/correct")
def _patch_forms(request: PageGet, name: str, patch: str) -> Response:
    return _patch_page(request, name, patch)


def _alike(request: PageRequest, name: str, patch: str) -> list[str]:
    """The patches that this one can change places with. Substitutions always follow the diffs."""
    kinds = {it.name: bool(it.anchors[0].substitutions) for it in patches.list_patches(request.hub, name)}
    return [it for it, kind in kinds.items() if kind == kinds.get(patch)]


def _order(request: PageRequest, name: str) -> dict[str, Any]:
    order = [it for it in _alike(request, name, request["patch"]) if it != request["patch"]]
    if request["before"] not in {"", *order}:
        raise StaleError(f"{request['before']} was renamed or removed meanwhile.", hint="Choose again.")
    order.insert([*order, ""].index(request["before"]), request["patch"])
    return {"order": order}


def _replacement(request: PageRequest, _: str) -> dict[str, Any]:
    origin = {key: request[key].strip() for key in ("base", "url", "directory") if request[key].strip()}
    return {"patch": request["patch"], "origin": origin, "base64": patch_content(request)}


def _changes(request: PageRequest, name: str) -> dict[str, Any]:
    if changes := settings_form.changes(packages.get(request.hub, name), request.form):
        return {"changes": changes}
    raise InputError("Nothing differs from the present settings.", hint="Change a field first.")


_READERS: dict[str, Callable[[PageRequest, str], dict[str, Any]]] = {
    "change package": _changes,
    "reorder patches": _order,
    "replace patch": _replacement,
}


def _correction(request: PageRequest, name: str) -> model.Correction:
    try:
        if request["correction"]:
            return _CORRECTION.validate_json(request["correction"])
        if read := _READERS.get(request["act"]):
            fields = read(request, name)
        else:
            fields = {key: text for key, text in request.form.items() if key in {"patch", "to", "version"}}
        return _CORRECTION.validate_python({"action": request["act"]} | fields)
    except ValidationError as error:
        errors = [{**it, "loc": it["loc"][1:]} for it in error.errors()]
        raise InputError(problems(errors), hint="Correct it and try again.") from None


def _confirmation(request: PageRequest, name: str, correction: model.Correction) -> Response:
    seen = preview.preview_correction(request.hub, name, correction)
    if isinstance(correction, model.ReplacePatch):
        correction.origin = correction.origin.model_copy(update=seen.pins)
    stale = StaleError(
        f"{seen.package} was changed after the last preview.", hint="Nothing was done. Read this one."
    )
    return request.render(
        "confirm",
        stale if request["stamp"] else None,
        seen=seen,
        correction=correction,
        sent=correction.model_dump_json(),
        old=packages.columns(packages.get(request.hub, name)),
    )


def _changed(request: PageRequest, name: str, address: str = "") -> Response:
    """Go on to a page that says what the newest change was."""
    change = packages.history(request.hub, name, 1).items[0]
    return redirect(with_query(same_site(address or url("packages", name)), {"done": f"{name}//{change.id}"}))


def _patch_changed(request: PageRequest, name: str, patch: str, address: str = "") -> Response:
    entry = undo.history(request.hub, name, patch)[0]
    return redirect(with_query(address or patch_url(name, patch), {"done": f"{name}/{patch}/{entry.id}"}))


def _made(request: PageRequest, name: str, correction: model.Correction) -> Response:
    correction.make(request.hub, name)
    if isinstance(correction, model.RemovePackage):
        return redirect("/packages#removed")
    if not isinstance(correction, model.RenamePatch | model.ReplacePatch | model.RemovePatch):
        return _changed(request, model.name_after(correction, name))
    patch = correction.to if isinstance(correction, model.RenamePatch) else correction.patch
    is_gone = isinstance(correction, model.RemovePatch)
    return _patch_changed(request, name, patch, url("packages", name) if is_gone else "")


@routes.post("/packages/{name}/correct")
def _correct(request: SignedInPost, name: str) -> Response:
    request.hub.caller.require_maintainer(name)
    try:
        correction = _correction(request, name)
        if request["stamp"] == preview.stamp_of(request.hub, name):
            return _made(request, name, correction)
        return _confirmation(request, name, correction)
    except PatchhubError as error:
        if request["correction"] or isinstance(error, StaleError):
            raise
        if request["patch"]:
            return _patch_page(request, name, request["patch"], error)
        return _settings_page(request, name, error)


@routes.post("/packages/{name}/releases")
def _pin(request: SignedInPost, name: str) -> Response:
    request.hub.caller.require_maintainer(name)
    stated = {key: request[key] for key in PinnedRelease.model_fields if request[key].strip()}
    try:
        releases.pin(request.hub, name, validate(PinnedRelease, stated))
    except PatchhubError as error:
        return _settings_page(request, name, error)
    return _changed(request, name, request["back"])


@routes.post("/packages/{name}/restore")
def _restore(request: SignedInPost, name: str) -> Response:
    if request["patch"]:
        return _patch_changed(request, name, undo.restore(request.hub, name, request["patch"]).patch)
    if request["version"]:
        restore_release(request.hub, name, request["version"])
    else:
        restore_package(request.hub, name)
    return _changed(request, name)


@routes.post("/packages/{name}/dismiss")
def _dismiss(request: SignedInPost, name: str) -> Response:
    trials.dismiss_trial(request.hub, name, read_axes(request.axes.items(), stored=True))
    return _changed(request, name, request["back"])
