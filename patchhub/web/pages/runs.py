"""Runs with their live logs, and builds with and without a patch."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from fastapi import Response

from patchhub.builder.diagnostics import COLOUR
from patchhub.conditions.values import read_axes
from patchhub.errors import NotFoundError
from patchhub.service.builds import results
from patchhub.service.builds.bisect import Bisection, BisectRequest
from patchhub.service.builds.verify import BuildRequest
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import validate
from patchhub.service.nightly import start
from patchhub.service.nightly.stages import Night, NightlyRequest
from patchhub.service.packages import packages
from patchhub.service.patches import compare, patches
from patchhub.service.records import runs, workers
from patchhub.service.status import compiled, evidence, inbox
from patchhub.service.status.findings import Finding
from patchhub.web import diffs, grids
from patchhub.web.pages.decisions import last_decision
from patchhub.web.rendering import url
from patchhub.web.requests import Number, Offset, PageGet, SignedInPost, redirect, router, same_site

routes = router()

_PAGE = 50
_LINES = 100
_PIECE = 4000


@routes.get("/runs")
def _runs(request: PageGet, offset: Offset = 0, package: str | None = None) -> Response:
    listed = runs.list_runs(request.hub, _PAGE, offset, package=package)
    return request.render("runs", listed=listed, offset=offset, size=_PAGE, package=package)


def _shorten(text: str) -> str:
    text = COLOUR.sub("", text).rstrip("\n")
    return text if len(text) <= _PIECE else f"{text[: _PIECE // 2]}\n…\n{text[-_PIECE // 2 :]}"


def _groups(night: Night) -> list[tuple[str, list[Finding]]]:
    """The findings under their headings, new ones first."""
    found = sorted((it for package in night.packages for it in package.findings), key=lambda it: it.rank)
    return [
        ("New, for a person", [it for it in found if it.new and it.needs_person]),
        ("Settled by itself", [it for it in found if it.new and not it.needs_person]),
        ("Waiting since earlier", [it for it in found if it.needs_person and not it.new]),
    ]


@routes.get("/runs/{number}")
def _run(request: PageGet, number: Number, before: Offset = 0) -> Response:
    hub, run = request.hub, runs.get(request.hub, number)
    lines = inbox.last_lines(hub, number, _LINES + 1, before)
    result = start.result_of(run) if run.status == "done" else None
    patch = None
    if isinstance(result, Bisection):
        with suppress(NotFoundError):  # it was renamed or removed
            patch = patches.get(hub, run.package or "", run.request["patch"])
    return request.render(
        "run",
        run=run,
        result=result,
        groups=_groups(result) if isinstance(result, Night) else [],
        patch=patch,
        lines=[(it.created_at, _shorten(it.text)) for it in lines[-_LINES:]],
        earlier=lines[1].id if len(lines) > _LINES else None,
        unattended=run.status == "queued" and not workers.queues(hub),
        build_state=grids.build_state,
        done=last_decision(request),
    )


@routes.post("/runs")
def _start(request: SignedInPost) -> Response:
    asked: start.Request = NightlyRequest()
    if request["act"] == "verify":
        values = {axis: text.split() for axis, text in request.axes.items()}
        asked = validate(BuildRequest, {"version": request["version"], "axes": values})
    elif request["act"] == "bisect":
        stated = {key: request[key] for key in ("patch", "axis", "version") if request[key]}
        asked = validate(BisectRequest, stated)
    run = start.start(request.hub, request["package"] or None, asked)
    return redirect(same_site(request["back"] or url("runs", run.id)))


@routes.post("/runs/{number}/cancel")
def _cancel(request: SignedInPost, number: Number) -> Response:
    return redirect(url("runs", runs.cancel(request.hub, number).id))


@routes.post("/runs/{number}/retry")
def _retry(request: SignedInPost, number: Number) -> Response:
    return redirect(url("runs", start.retry(request.hub, number).id))


@dataclass(frozen=True)
class _Side:
    title: str
    view: results.BuildView
    excerpt: results.Excerpt
    key: str
    """The query parameter that holds this log's offset."""

    @property
    def pieces(self) -> Iterator[tuple[bool, str]]:
        """The text before the first error's line, that line, and the rest."""
        lines = COLOUR.sub("", self.excerpt.text).split("\n")
        at = (self.excerpt.error_line or 0) - self.excerpt.line
        if 0 <= at < len(lines):
            yield from ((False, "".join(f"{it}\n" for it in lines[:at])), (True, lines[at] + "\n"))
            lines = lines[at + 1 :]
        yield False, "\n".join(lines)


def _side(hub: Hub, title: str, number: int, key: str, start: int | None) -> _Side:
    return _Side(title, results.get(hub, number), results.excerpt(hub, number, start), key)


@routes.get("/builds/{number}")
def _build(
    request: PageGet, number: Number, without: Offset = 0, at: int | None = None, at2: int | None = None
) -> Response:
    sides = [_side(request.hub, "With the patch" if without else "", number, "at", at)]
    if without:
        sides.append(_side(request.hub, "Without it", without, "at2", at2))
    package = results.package_of(request.hub, number)
    return request.render("build", package=package, sides=sides, window=results.WINDOW)


@routes.get("/packages/{name}/builds/{version:path}")
def _builds(
    request: PageGet, name: str, version: str, at: int | None = None, at2: int | None = None
) -> Response:
    hub, package = request.hub, packages.get(request.hub, name)
    axes = read_axes(it for it in request.http.query_params.items() if it[0] not in {"at", "at2"})
    report = next((it for it in evidence.builds(hub, name, version) if it.axes == axes), None)
    patched, unpatched = (report.patched_build, report.unpatched_build) if report else (None, None)
    sides = [_side(hub, "With the series", patched.id, "at", at)] if patched and patched != unpatched else []
    if unpatched:
        sides.append(_side(hub, "Without any patch", unpatched.id, "at2", at2))
    lines = report and compiled.compiled_lines(hub, name, version, report)
    return request.render(
        "builds",
        lines=lines,
        diff=lines and diffs.window(compare.parse_revision(lines.diff)),
        is_trial=report and package.is_trial(axes),
        package=package,
        version=version,
        axes=axes,
        report=report,
        state=grids.build_state(report),
        sides=sides,
        window=results.WINDOW,
    )
