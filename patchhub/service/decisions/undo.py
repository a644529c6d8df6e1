"""Undo a decision. The audit trail has the state that it replaced, and records the undo too."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field
from sqlalchemy.orm import Session

from patchhub.errors import NotFoundError, RefusedError, StaleError
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import RESTORE, ChangeView, View
from patchhub.service.patches import patches
from patchhub.store import queries
from patchhub.store.tables import Anchor, Change, Patch

_SETTINGS, _REJECTION, _UNDO = "change patch", "reject proposal", "undo"
_REVISIONS = {"accept proposal", "edit patch", "revise patch"}
_DECISIONS = {_SETTINGS, _REJECTION, *_REVISIONS}
_OTHERS = {"add patch", "replace patch", "take origin", "dismiss origin", "carry decision", _UNDO}


class HistoryEntry(ChangeView):
    """A step in a patch's history."""

    summary: str
    undone_by: int | None
    undoable: bool = Field(description="It is a decision, and nothing newer overrides it.")


class Undone(View):
    package: str
    patch: str
    undone: HistoryEntry
    message: str


def _summary(change: Change) -> str:
    details = change.details
    if change.action == _UNDO:
        return f"Undid: {details['summary']}"
    if change.action == _SETTINGS:
        return "; ".join(
            _describe_setting(name, it["new"]) for name, it in details.items() if _is_shown(name, details)
        )
    templates = {
        "accept proposal": "Accepted the proposal for {base}",
        "reject proposal": "Rejected the proposal for {base}",
        "edit patch": "Resolved it for {base}",
        "revise patch": "Added a revision for {base}",
        "carry decision": "Carried the branch's decision to {base}",
        "add patch": "Added it",
        "replace patch": "Replaced it",
        "take origin": "Took the pull request's new commits",
        "dismiss origin": "Dismissed the pull request's new commits",
    }
    return templates[change.action].format(base=details.get("base"))


def _is_shown(name: str, details: dict[str, object]) -> bool:
    return name != "retired_why" or "retired_from" not in details


def _describe_setting(name: str, value: object) -> str:
    if name == "retired_from":
        return f"Retired it from {value}" if value else "Ended its retirement"
    if name == "when":
        return f"Set the condition to `{value}`" if value else "Removed the condition"
    return f"Changed `{name}`"


def _touches(change: Change) -> set[str]:
    """What a change affects. Revisions, rejections and replacements all affect the patch's content."""
    if change.action == _SETTINGS:
        return set(change.details)
    return {"content"} if change.action in {*_DECISIONS, "replace patch", "carry decision"} else set()


def _still_holds(change: Change, patch: Patch) -> bool:
    """Whether the patch is still as the change left it. A sync may have changed it with no such entry."""
    if change.action == _SETTINGS:
        return all(getattr(patch, name) == it["new"] for name, it in change.details.items())
    if change.action == _REJECTION:
        return change.details["mark"] in patch.rejected
    then: list[int] | None = change.details.get(RESTORE, {}).get("anchors")
    return then == [anchor.id for anchor in patch.anchors]


class _Trail:
    """A patch's entries, newest first."""

    def __init__(self, session: Session, patch: Patch) -> None:
        own = Change.action.in_(_DECISIONS | _OTHERS)
        self.patch = patch
        self.changes = queries.select_all(
            session, Change, own, package_id=patch.package_id, subject=patch.name
        )[::-1]
        self.undone_by = {it.details["change"]: it.id for it in self.changes if it.action == _UNDO}
        self.overridden_by: dict[int, Change] = {}
        newest: dict[str, Change] = {}
        for change in self.not_undone():
            if newer := next((newest[part] for part in _touches(change) if part in newest), None):
                self.overridden_by[change.id] = newer
            newest = dict.fromkeys(_touches(change), change) | newest

    def not_undone(self) -> list[Change]:
        return [change for change in self.changes if change.id not in self.undone_by]

    def entry(self, change: Change) -> HistoryEntry:
        is_open = change.id not in self.undone_by and change.id not in self.overridden_by
        return HistoryEntry(
            **dict(ChangeView.model_validate(change)),
            summary=_summary(change),
            undone_by=self.undone_by.get(change.id),
            undoable=change.action in _DECISIONS and is_open and _still_holds(change, self.patch),
        )

    def to_undo(self, number: int | None) -> Change:
        name = self.patch.name
        among = self.not_undone() if number is None else [it for it in self.changes if it.id == number]
        change = next((it for it in among if it.action in _DECISIONS), None)
        if change is None:
            raise NotFoundError(
                f"{name} has no decision {'to undo' if number is None else number}.",
                hint="Accepting, rejecting, resolving, retiring and changing settings can be undone.",
            )
        if change.id in self.undone_by:
            raise RefusedError(f"Decision {change.id} is undone already.", hint="Nothing is to be done.")
        if newer := self.overridden_by.get(change.id):
            raise StaleError(
                f"A newer change by {newer.created_by} overrides it: {_summary(newer)}.",
                hint=f"Undo decision {newer.id} first."
                if newer.action in _DECISIONS
                else "Make a new decision.",
            )
        if not _still_holds(change, self.patch):
            raise StaleError(f"{name} was changed since that decision.", hint="Make a new decision.")
        return change


def history(hub: Hub, name: str, patch_name: str) -> list[HistoryEntry]:
    """Newest first."""
    patch = LoadedPackage(hub, name).patch(patch_name)
    with hub.db.read() as session:
        trail = _Trail(session, patch)
    return list(map(trail.entry, trail.changes))


def _restore_anchors(session: Session, made: Anchor, replaced: Sequence[dict[str, str]]) -> None:
    """Restore the replaced anchors under their old ids, which define their order."""
    session.delete(made)
    for row in replaced:
        session.add(Anchor(**{**row, "created_at": datetime.fromisoformat(row["created_at"])}))


def undo(hub: Hub, name: str, patch_name: str, number: int | None = None) -> Undone:
    """Restore the state before a decision, by default the newest, unless something newer overrides it."""
    project = LoadedPackage.to_change(hub, name)
    with hub.db.write() as session:
        patch = patches.current(hub, session, project.patch(patch_name))
        trail = _Trail(session, patch)
        change = trail.to_undo(number)
        if change.action == _SETTINGS:
            patches.assign(project.package, patch, {key: it["old"] for key, it in change.details.items()})
        elif change.action == _REJECTION:
            patch.rejected = [mark for mark in patch.rejected if mark != change.details["mark"]]
        else:
            _restore_anchors(session, patch.anchors[-1], change.details[RESTORE]["replaced"])
        summary = _summary(change)
        hub.record(session, project.package, _UNDO, patch.name, change=change.id, summary=summary)
        session.flush()
        entry = _Trail(session, patch).entry(change)
    return Undone(package=project.name, patch=patch.name, undone=entry, message=f"Undid: {summary}.")
