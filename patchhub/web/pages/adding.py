"""Adding a package, and a patch with a preview. After an error the form is shown again as it was sent."""

import base64
import binascii
from contextlib import suppress
from itertools import groupby

from fastapi import Response

from patchhub.errors import ExplainedError, InputError, PatchhubError
from patchhub.files import digest
from patchhub.service.core.inputs import NewPackage, NewPatch, Origin, validate
from patchhub.service.importing.load import import_archive
from patchhub.service.importing.model import ArchiveOptions
from patchhub.service.nightly import start
from patchhub.service.nightly.stages import NightlyRequest
from patchhub.service.packages import packages, releases
from patchhub.service.patches import compare, patches, preview
from patchhub.web import diffs
from patchhub.web.rendering import patch_url, url
from patchhub.web.requests import PageGet, PageRequest, SignedInPost, redirect, router

routes = router()

_SETTINGS = ("name", "when", "why", "purpose", "source")


@routes.get("/add")
def _package_form(request: PageGet) -> Response:
    request.hub.caller.require_admin("add packages")
    return request.render("add_package")


@routes.post("/add")
def _add_package(request: SignedInPost) -> Response:
    request.hub.caller.require_admin("add packages")
    upstream = {key: request[key] for key in ("tags", "branch", "subdir") if request[key].strip()}
    matrix = {axis: request[axis].replace(",", " ").split() for axis in ("cuda", "cudnn")}
    stated = {
        "name": request["name"],
        "description": request["description"],
        "upstream": upstream | {request["kind"]: request["location"].strip()},
        "matrix": {axis: values for axis, values in matrix.items() if values},
        "manual_accept": bool(request["manual_accept"]),
    }
    try:
        return redirect(url("packages", packages.add(request.hub, validate(NewPackage, stated)).name))
    except PatchhubError as error:
        return request.render("add_package", error)


@routes.get("/import")
def _import_form(request: PageGet) -> Response:
    request.hub.caller.require_admin("import packages")
    return request.render("import", imported=None)


@routes.post("/import")
def _import(request: SignedInPost) -> Response:
    request.hub.caller.require_admin("import packages")
    stated = {key: request[key] for key in ("name", "base", "git") if request[key].strip()}
    if not request.upload:
        return request.render("import", InputError("No archive was sent.", hint="Choose one."), imported=None)
    try:
        done = import_archive(request.hub, request.upload[1], validate(ArchiveOptions, stated))
    except PatchhubError as error:
        return request.render("import", error, imported=None)
    return request.render("import", imported=done)


def _stamp(request: PageRequest) -> str:
    """A hash of all that the form says about the patch."""
    fields = [request[key] for key in (*_SETTINGS, "symptoms", "text", "url", "base", "directory")]
    return digest(fields, request.kept)


def _form(
    request: PageRequest, name: str, error: ExplainedError | None = None, seen: preview.Preview | None = None
) -> Response:
    package = packages.get(request.hub, name)
    request.hub.caller.require_maintainer(package.name)
    return request.render(
        "add_patch",
        error,
        package=package,
        versions=[it.version for it in releases.list_releases(request.hub, name)],
        previewed=_stamp(request) if seen else request["previewed"],
        seen=seen,
        fits=[list(run) for _, run in groupby(seen.fits if seen else (), lambda it: it.status)],
        diff=seen and seen.data and diffs.window(compare.parse_revision(seen.data)),
    )


@routes.get("/packages/{name}/add")
def _patch_form(request: PageGet, name: str) -> Response:
    return _form(request, name)


def patch_content(request: PageRequest) -> bytes | None:
    """The pasted or uploaded patch, or None if a URL is given."""
    if not request.upload and request["kept"]:
        file, _, data = request["kept"].rpartition(":")
        with suppress(binascii.Error, ValueError):
            request.upload = file, base64.b64decode(data, validate=True)
    if sum(map(bool, (request["text"].strip(), request.upload, request["url"].strip()))) != 1:
        raise InputError(
            "The patch needs exactly one source.", hint="Paste it, choose a file, or give a URL."
        )
    if request["url"].strip():
        return None
    return request.upload[1] if request.upload else request["text"].encode(errors="replace")


def _origin(request: PageRequest, name: str, new: NewPatch, data: bytes | None) -> Origin:
    stated = {key: request[key].strip() for key in ("base", "url", "directory") if request[key].strip()}
    if "base" not in stated:
        if data is None:
            raise InputError("A patch from a URL needs its base.", hint="Name the release that it is for.")
        unplaced = validate(Origin, stated | {"base": "any"})
        request.form["base"] = stated["base"] = preview.newest_base(request.hub, name, new, unplaced, data)
    key, _, rest = request["pinned"].partition(" ")
    value, _, address = rest.partition(" ")
    if request["act"] == "add" and key in {"commit", "sha256"} and address == stated.get("url"):
        stated[key] = value  # pin the content that the preview showed
    return validate(Origin, stated)


@routes.post("/packages/{name}/add")
def _add_patch(request: SignedInPost, name: str) -> Response:
    try:
        data = patch_content(request)
        symptoms = list(filter(str.strip, request["symptoms"].split("\n")))
        new = validate(
            NewPatch, {key: request[key] for key in _SETTINGS if request[key]} | {"symptoms": symptoms}
        )
        origin = _origin(request, name, new, data)
        if request["act"] != "add" or request["previewed"] not in {"", _stamp(request)}:
            return _form(request, name, seen=preview.preview(request.hub, name, new, origin, data))
        added = patches.add(request.hub, name, new, origin, data)
    except PatchhubError as error:
        return _form(request, name, error)
    start.start(request.hub, name, NightlyRequest())
    return redirect(patch_url(name, added.name))
