"""Rejecting a proposal, a patch's history, undo, and search."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from patchhub.api.access import Editor, Reader, router
from patchhub.api.parameters import Paging
from patchhub.service.core.inputs import Spec
from patchhub.service.core.views import Page
from patchhub.service.decisions import review, undo
from patchhub.service.packages import search

routes = router("decisions")
_ONE = "/packages/{name}/patches/{patch}"


class Rejection(Spec):
    version: str
    verdict: int | None = Field(
        default=None, description="The verdict that was read; if it is stale, nothing is rejected."
    )
    why: str = ""


class Undoing(Spec):
    change: int | None = Field(default=None, description="From the patch's history; by default the newest.")


@routes.post(f"{_ONE}/reject")
def reject_proposal(hub: Editor, name: str, patch: str, rejection: Rejection) -> review.Decision:
    """The patch is then a conflict on every release with the same proposal."""
    return review.reject(hub, name, patch, rejection.version, rejection.verdict, rejection.why)


@routes.get(f"{_ONE}/history")
def patch_history(hub: Reader, name: str, patch: str, page: Paging) -> Page[undo.HistoryEntry]:
    """The decisions about the patch, newest first, and which of them can be undone."""
    return Page[undo.HistoryEntry].cut(undo.history(hub, name, patch), page.limit, page.offset)


@routes.post(f"{_ONE}/undo")
def undo_decision(hub: Editor, name: str, patch: str, undoing: Undoing | None = None) -> undo.Undone:
    """Restore the state before a decision. It is refused if something newer overrides that decision."""
    return undo.undo(hub, name, patch, undoing.change if undoing else None)


@routes.get("/search")
def search_patches(
    hub: Reader,
    q: Annotated[str, Query(description="Words of a name, a path, a CVE, a description or the diff.")],
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    after: Annotated[int, Query(ge=0, lt=2**31, description="An answer's `next`.")] = 0,
) -> search.Found:
    """The packages and patches that contain every word."""
    return search.search(hub, q, limit, after)
