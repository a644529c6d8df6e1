"""A patch, two of its revisions compared, and the evidence for it on one release."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, Literal

from fastapi import Query, Response

from patchhub.diff import Patch
from patchhub.errors import ExplainedError, InputError, NotFoundError
from patchhub.service.core import followed
from patchhub.service.core.hub import Hub
from patchhub.service.core.views import RevisionView
from patchhub.service.decisions import undo
from patchhub.service.patches import compare, patches, pull_requests
from patchhub.service.status import evidence, inbox, status
from patchhub.web import diffs, grids, side_by_side
from patchhub.web.pages.decisions import change, last_decision
from patchhub.web.requests import Offset, PageGet, PageRequest, SignedInPost, router

routes = router()

_ONE = "/packages/{name}/patches/{patch}"
_DOUBTFUL = {"conflict", "review"}

View = Literal["unified", "split"]


def _read(hub: Hub, revision: RevisionView | None) -> Patch | None:
    return compare.parse_revision(patches.content(hub, revision.sha256)) if revision else None


def _find_revision(revisions: Sequence[RevisionView], number: int) -> RevisionView:
    if found := next((it for it in revisions if it.id == number), None):
        return found
    raise NotFoundError(f"The patch has no revision {number}.", hint="Its page lists them.")


def _patch_page(
    request: PageRequest,
    name: str,
    patch: str,
    error: ExplainedError | None = None,
    revision: int | None = None,
    view: View = "unified",
    at: int = 0,
) -> Response:
    hub, pull = request.hub, None
    own, known = patches.get(hub, name, patch), status.status(hub, name)
    revisions = patches.revisions(hub, name, patch)
    name = known.package.name
    with suppress(NotFoundError):
        pull = pull_requests.get(hub, name, patch)
    shown = own.anchors[-1].revision if revision is None else _find_revision(revisions, revision)
    parsed = _read(hub, shown)
    return request.render(
        "patch",
        error,
        known=known,
        home=followed.home(hub, name),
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
        done=last_decision(request),
    )


@routes.get(_ONE)
def _patch(
    request: PageGet,
    name: str,
    patch: str,
    revision: int | None = None,
    view: View = "unified",
    at: Offset = 0,
) -> Response:
    return _patch_page(request, name, patch, None, revision, view, at)


@routes.get(f"{_ONE}/compare")
def _compare(
    request: PageGet,
    name: str,
    patch: str,
    first: Annotated[int, Query(alias="from")],
    to: int,
    offset: Offset = 0,
) -> Response:
    revisions = patches.revisions(request.hub, name, patch)
    sides = [_find_revision(revisions, number) for number in (first, to)]
    found = compare.compare(
        *(compare.parse_revision(patches.content(request.hub, it.sha256)) for it in sides)
    )
    return request.render(
        "compare",
        name=name,
        patch=patch,
        revisions=revisions,
        sides=sides,
        found=found,
        hunks=[
            side_by_side.compare_panels(*pair) for pair in found.changed[offset : offset + side_by_side.PAGE]
        ],
        offset=offset,
        size=side_by_side.PAGE,
    )


@routes.get(_ONE + "/on/{version:path}")
def _on_release(
    request: PageGet,
    name: str,
    patch: str,
    version: str,
    verdict: int | None = None,
    view: View = "unified",
    at: Offset = 0,
    offset: Offset = 0,
) -> Response:
    hub = request.hub
    found = evidence.on_release(hub, name, patch, version)
    standing = next(
        (it for it in found.ways if it.verdict and it.verdict.id == verdict), next(iter(found.ways), None)
    )
    shown = standing.verdict if standing else None
    result = _read(hub, shown.revision) if shown else None
    hunks = shown.evidence.get("hunks", []) if shown and shown.status not in {"clean", "upstreamed"} else []
    reports = [it for it in hunks if it["status"] in _DOUBTFUL] or [
        it for it in hunks if it["status"] != "clean"
    ]
    page = reports[offset : offset + side_by_side.PAGE]
    return request.render(
        "evidence",
        found=found,
        standing=standing,
        shown=shown,
        hunks=side_by_side.evidence(
            page, _read(hub, standing.anchor), result, partial(evidence.sources, hub, standing)
        )
        if standing and page
        else [],
        candidates=[
            (
                it,
                diffs.window(compare.parse_revision(patches.content(hub, it.sha256)), 0)
                if it.sha256
                else None,
            )
            for it in (standing.candidates if standing else ())
        ],
        others=len(hunks) - len(reports),
        count=len(reports),
        offset=offset,
        size=side_by_side.PAGE,
        diff=result and diffs.window(result, at),
        view=view,
        running=inbox.under_way(hub, found.package),
        done=last_decision(request),
    )


@routes.post(_ONE)
def _change(request: SignedInPost, name: str, patch: str) -> Response:
    try:
        return change(request, name, patch)
    except InputError as error:
        if error.code != InputError.code:
            raise
        return _patch_page(request, name, patch, error)
