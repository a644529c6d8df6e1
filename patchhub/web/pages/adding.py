"""Adding a package, and a patch with a preview. After an error the form is shown again as it was sent."""

import base64
import binascii
from contextlib import suppress
from itertools import groupby

from fastapi import Response

from patchhub.errors import ExplainedError, InputError, PatchhubError
from patchhub.service.core.inputs import NewPackage, NewPatch, Origin, validate
from patchhub.service.nightly import start
from patchhub.service.nightly.stages import NightlyRequest
from patchhub.service.packages import packages, releases
from patchhub.service.patches import compare, patches, preview
from patchhub.web import diffs
from patchhub.web.rendering import patch_url, url
from patchhub.web.requests import Deciding, PageRequest, Reading, redirect, router

routes = router()


@routes.get("/add")
def _package_form(visit: Reading) -> Response:
    visit.hub.caller.require_admin("add packages")
    return visit.page("add_package")


@routes.post("/add")
def _add_package(visit: Deciding) -> Response:
    visit.hub.caller.require_admin("add packages")
    upstream = {key: visit[key] for key in ("tags", "branch", "subdir") if visit[key].strip()}
    matrix = {axis: visit[axis].replace(",", " ").split() for axis in ("cuda", "cudnn")}
    stated = {
        "name": visit["name"],
        "description": visit["description"],
        "upstream": upstream | {visit["kind"]: visit["location"].strip()},
        "matrix": {axis: values for axis, values in matrix.items() if values},
        "manual_accept": bool(visit["manual_accept"]),
    }
    try:
        return redirect(url("packages", packages.add(visit.hub, validate(NewPackage, stated)).name))
    except PatchhubError as error:
        return visit.page("add_package", error)


def _form(
    visit: PageRequest, name: str, error: ExplainedError | None = None, seen: preview.Preview | None = None
) -> Response:
    """A browser cannot be told to choose a file again, so an upload travels on in the form."""
    package = packages.get(visit.hub, name)
    visit.hub.caller.require_maintainer(package.name)
    return visit.page(
        "add_patch",
        error,
        package=package,
        versions=[it.version for it in releases.list_releases(visit.hub, name)],
        kept=visit.upload and (visit.upload[0], base64.b64encode(visit.upload[1]).decode()),
        seen=seen,
        fits=[list(run) for _, run in groupby(seen.fits if seen else (), lambda it: it.status)],
        diff=seen and seen.data and diffs.window(compare.parse_revision(seen.data)),
    )


@routes.get("/packages/{name}/add")
def _patch_form(visit: Reading, name: str) -> Response:
    return _form(visit, name)


def _content(visit: PageRequest) -> bytes | None:
    """None where it comes from an address."""
    if not visit.upload and visit["kept"]:
        file, _, data = visit["kept"].rpartition(":")
        with suppress(binascii.Error, ValueError):
            visit.upload = file, base64.b64decode(data, validate=True)
    if sum(map(bool, (visit["text"].strip(), visit.upload, visit["url"].strip()))) != 1:
        raise InputError(
            "The patch needs exactly one source.", hint="Paste it, choose a file, or give a URL."
        )
    if visit["url"].strip():
        return None
    return visit.upload[1] if visit.upload else visit["text"].encode(errors="replace")


def _origin(visit: PageRequest, name: str, new: NewPatch, data: bytes | None) -> Origin:
    stated = {key: visit[key].strip() for key in ("base", "url", "directory") if visit[key].strip()}
    if "base" not in stated:
        if data is None:
            raise InputError("A patch from a URL needs its base.", hint="Name the release that it is for.")
        unplaced = validate(Origin, stated | {"base": "any"})
        visit.form["base"] = stated["base"] = preview.newest_base(visit.hub, name, new, unplaced, data)
    key, _, rest = visit["pinned"].partition(" ")
    value, _, address = rest.partition(" ")
    if visit["act"] == "add" and key in {"commit", "sha256"} and address == stated.get("url"):
        stated[key] = value  # what is added is what the preview showed
    return validate(Origin, stated)


@routes.post("/packages/{name}/add")
def _add_patch(visit: Deciding, name: str) -> Response:
    try:
        data = _content(visit)
        new = validate(
            NewPatch, {key: visit[key] for key in ("name", "when", "why", "purpose", "source") if visit[key]}
        )
        origin = _origin(visit, name, new, data)
        if visit["act"] != "add":
            return _form(visit, name, seen=preview.preview(visit.hub, name, new, origin, data))
        added = patches.add(visit.hub, name, new, origin, data)
    except PatchhubError as error:
        return _form(visit, name, error)
    start.start(visit.hub, name, NightlyRequest())
    return redirect(patch_url(name, added.name))
