"""A patch, two of its revisions compared, and the evidence for it on one release."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, Literal

from fastapi import Query, Response

from patchhub.diff import Patch
from patchhub.errors import ExplainedError, InputError, NotFoundError
from patchhub.service.core.hub import Hub
from patchhub.service.core.views import RevisionView
from patchhub.service.decisions import undo
from patchhub.service.patches import compare, patches, pull_requests
from patchhub.service.status import evidence, inbox, status
from patchhub.web import diffs, grids, side_by_side
from patchhub.web.pages.decisions import change, just_done
from patchhub.web.requests import Deciding, Offset, PageRequest, Reading, router

routes = router()

_ONE = "/packages/{name}/patches/{patch}"
_DOUBTFUL = {"conflict", "review"}

View = Literal["unified", "split"]


def _read(hub: Hub, revision: RevisionView | None) -> Patch | None:
    return compare.parse_revision(patches.content(hub, revision.sha256)) if revision else None


def _among(revisions: Sequence[RevisionView], number: int) -> RevisionView:
    if found := next((it for it in revisions if it.id == number), None):
        return found
    raise NotFoundError(f"The patch has no revision {number}.", hint="Its page lists them.")


def _patch_page(
    visit: PageRequest,
    name: str,
    patch: str,
    error: ExplainedError | None = None,
    revision: int | None = None,
    view: View = "unified",
    at: int = 0,
) -> Response:
    hub, pull = visit.hub, None
    own, known = patches.get(hub, name, patch), status.status(hub, name)
    revisions = patches.revisions(hub, name, patch)
    name = known.package.name
    with suppress(NotFoundError):
        pull = pull_requests.get(hub, name, patch)
    shown = own.anchors[-1].revision if revision is None else _among(revisions, revision)
    parsed = _read(hub, shown)
    return visit.page(
        "patch",
        error,
        known=known,
        patch=own,
        pull=pull,
        timeline=grids.of_patches(known, fold=True, only=own.name)[::-1],
        suggestion=evidence.suggestion(hub, name, own),
        history=undo.history(hub, name, patch),
        revisions=revisions,
        shown=shown,
        diff=parsed and diffs.window(parsed, at),
        view=view,
        running=inbox.under_way(hub, name),
        done=just_done(visit),
    )


@routes.get(_ONE)
def _patch(
    visit: Reading, name: str, patch: str, revision: int | None = None, view: View = "unified", at: Offset = 0
) -> Response:
    return _patch_page(visit, name, patch, None, revision, view, at)


@routes.get(f"{_ONE}/compare")
def _compare(
    visit: Reading,
    name: str,
    patch: str,
    first: Annotated[int, Query(alias="from")],
    to: int,
    offset: Offset = 0,
) -> Response:
    revisions = patches.revisions(visit.hub, name, patch)
    sides = [_among(revisions, number) for number in (first, to)]
    found = compare.compare(*(compare.parse_revision(patches.content(visit.hub, it.sha256)) for it in sides))
    return visit.page(
        "compare",
        name=name,
        patch=patch,
        revisions=revisions,
        sides=sides,
        found=found,
        triples=[
            side_by_side.compare_panels(*pair) for pair in found.changed[offset : offset + side_by_side.PAGE]
        ],
        offset=offset,
        size=side_by_side.PAGE,
    )


@routes.get(_ONE + "/on/{version:path}")
def _on_release(
    visit: Reading,
    name: str,
    patch: str,
    version: str,
    verdict: int | None = None,
    view: View = "unified",
    at: Offset = 0,
    offset: Offset = 0,
) -> Response:
    hub = visit.hub
    found = evidence.on_release(hub, name, patch, version)
    way = next(
        (it for it in found.ways if it.verdict and it.verdict.id == verdict), next(iter(found.ways), None)
    )
    told = way.verdict if way else None
    result = _read(hub, told.revision) if told else None
    hunks = told.evidence.get("hunks", []) if told and told.status not in {"clean", "upstreamed"} else []
    reports = [it for it in hunks if it["status"] in _DOUBTFUL] or [
        it for it in hunks if it["status"] != "clean"
    ]
    page = reports[offset : offset + side_by_side.PAGE]
    return visit.page(
        "evidence",
        found=found,
        way=way,
        told=told,
        triples=side_by_side.evidence(
            page, _read(hub, way.anchor), result, partial(evidence.sources, hub, way)
        )
        if way and page
        else [],
        others=len(hunks) - len(reports),
        count=len(reports),
        offset=offset,
        size=side_by_side.PAGE,
        diff=result and diffs.window(result, at),
        view=view,
        running=inbox.under_way(hub, found.package),
        done=just_done(visit),
    )


@routes.post(_ONE)
def _change(visit: Deciding, name: str, patch: str) -> Response:
    try:
        return change(visit, name, patch)
    except InputError as error:
        if error.code != InputError.code:
            raise
        return _patch_page(visit, name, patch, error)
