"""A package: its two matrices, and the series for a version and a toolchain."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from fastapi import Response

from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import VERSION, axes_of
from patchhub.conditions.values import NONE, read_axes
from patchhub.errors import PatchhubError
from patchhub.service.bot import bumps
from patchhub.service.core import followed
from patchhub.service.serving import answer_cache, resolve
from patchhub.service.serving.resolve import Resolution
from patchhub.service.status import inbox, status
from patchhub.service.status.status import PackageStatus
from patchhub.web import grids
from patchhub.web.pages.decisions import last_decision
from patchhub.web.rendering import url, with_query
from patchhub.web.requests import PageGet, PageRequest, router

routes = router()

_BUMPS = 3


@dataclass
class _Choice:
    version: str
    axes: dict[str, str]
    """Each axis that the package uses, with its value or an empty string."""
    series: Resolution | None = None
    refusal: PatchhubError | None = None
    curl: str = ""
    nix: str = ""


def _nix_value(value: str) -> str:
    if value in {NONE, "true"}:
        return "null" if value == NONE else value
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("${", "\\${") + '"'


def _nix(origin: str, name: str, version: str, axes: Mapping[str, str], *, is_watched: bool) -> str:
    values = "".join(
        f"{axis if axis.replace('-', '_').isidentifier() else _nix_value(axis)} = {_nix_value(value)}; "
        for axis, value in axes.items()
    )
    named = [] if is_watched else ["--version", version]
    lock = shlex.join(["patchhub", "nix", "lock", name, *named, "--url", origin, "--output", "patchhub.lock"])
    return (
        f"# {lock}\n"
        "patches = (import ./nix/lib.nix).patchesFor {\n"
        "  lock = ./patchhub.lock;\n"
        f"  package = {_nix_value(name)};\n"
        f"  version = {_nix_value(version)};\n"
        f"  axes = {{ {values}}};\n"
        "};"
    )


def _choice(request: PageRequest, known: PackageStatus) -> _Choice:
    """Until a version is asked for, only a cached answer is shown, so that the page loads at once."""
    package, query = known.package, request.http.query_params
    tested = axes_of(*(parse(patch.when, package.scheme) for patch in known.patches))
    names = [axis for axis in dict.fromkeys([*package.matrix, *tested]) if axis != VERSION]
    newest = next((row.release.version for row in known.releases if row.release.kind != "branch"), "")
    asked = query.get("version", "").strip()
    values = query if asked else {axis: each[-1] for axis, each in package.matrix.items()}
    choice = _Choice(asked or newest, {axis: values.get(axis, "").strip() for axis in names})
    try:
        axes = read_axes((axis, value) for axis, value in choice.axes.items() if value)
        if asked:
            choice.series = resolve.resolve(request.hub, package.name, asked, axes)
        elif stored := answer_cache.look_up(request.hub, package.name, newest, axes):
            choice.series = Resolution.model_validate(stored)
    except PatchhubError as error:
        choice.refusal = error
    if choice.series:
        address = url("api/v1/packages", package.name, "series.tar.gz", version=choice.series.version)
        choice.curl = f"curl -f {shlex.quote(request.origin + with_query(address, axes))} | tar xz"
        is_watched = any(row.release.version == choice.series.version for row in known.releases)
        choice.nix = _nix(request.origin, package.name, choice.series.version, axes, is_watched=is_watched)
    return choice


@routes.get("/packages/{name}")
def _package(request: PageGet, name: str, *, unfold: bool = False) -> Response:
    known = status.status(request.hub, name)
    return request.render(
        "package",
        known=known,
        home=followed.home(request.hub, name),
        bumps=bumps.list_bumps(request.hub, _BUMPS, package=name).items,
        verdicts=grids.of_patches(known, fold=not unfold),
        builds=grids.of_builds(known, fold=not unfold),
        choice=_choice(request, known),
        running=inbox.under_way(request.hub, known.package.name),
        done=last_decision(request),
        unfold=unfold,
    )
