"""Undo a decision. The audit trail has the state that it replaced, and records the undo too."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from pydantic import Field
from sqlalchemy.orm import Session

from patchhub.errors import NotFoundError, RefusedError, StaleError
from patchhub.service.core.follow_up import RUN_ACTOR, follow_up
from patchhub.service.core.followed import home_of
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import RESTORE, ChangeView, View
from patchhub.service.patches import patches
from patchhub.store import queries
from patchhub.store.columns import Json
from patchhub.store.tables import Anchor, Change, Patch

_SETTINGS, _REJECTION, _UNDO = "change patch", "reject proposal", "undo"
REMOVAL, RENAMING = "remove patch", "rename patch"
_REVISIONS = {"accept proposal", "edit patch", "revise patch", "replace patch"}
_DECISIONS = {_SETTINGS, _REJECTION, REMOVAL, *_REVISIONS}
_OTHERS = {"add patch", RENAMING, "take origin", "dismiss origin", "carry decision", _UNDO}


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


def known_as(patch: Patch, before: str | None) -> Json:
    """The details of a change to a patch's name, by which its history finds the earlier entries."""
    return {RESTORE: {"patch": patch.id, "name": before}}


def _summary(change: Change) -> str:
    details = change.details
    if change.action == _UNDO:
        ended = details.get("retirement")
        return f"Undid its retirement from {ended}" if ended else f"Undid: {details['summary']}"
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
        REMOVAL: "Removed it",
        RENAMING: "Renamed it from {old}",
        "take origin": "Took the pull request's new commits",
        "dismiss origin": "Dismissed the pull request's new commits",
    }
    return templates[change.action].format(base=details.get("base"), old=details.get("old"))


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
    return {"content"} if change.action in {_REJECTION, *_REVISIONS, "carry decision"} else set()


def _still_holds(change: Change, patch: Patch) -> bool:
    """Whether the patch is still as the change left it. A sync may have changed it with no such entry."""
    if change.action == REMOVAL or patch.removed_at:
        return change.action == REMOVAL and bool(patch.removed_at)
    if change.action == _SETTINGS:
        return all(getattr(patch, name) == it["new"] for name, it in change.details.items())
    if change.action == _REJECTION:
        return change.details["mark"] in patch.rejected
    then: list[int] | None = change.details.get(RESTORE, {}).get("anchors")
    return then == [anchor.id for anchor in patch.anchors]


def _entries(session: Session, patch: Patch) -> Iterator[Change]:
    """Newest first. The audit trail names patches, and a name may have belonged to several."""
    own = Change.action.in_(_DECISIONS | _OTHERS), Change.subject.in_([patch.plain_name, *patch.former_names])
    name = None if patch.removed_at else patch.name
    for change in queries.select_all(session, Change, *own, package_id=patch.package_id)[::-1]:
        restore = change.details.get(RESTORE, {})
        if restore.get("patch") == patch.id or ("patch" not in restore and change.subject == name):
            name = None if change.action == "add patch" else restore.get("name", name)
            yield change


class _Trail:
    """A patch's entries, newest first."""

    def __init__(self, session: Session, patch: Patch) -> None:
        self.patch, self.changes = patch, list(_entries(session, patch))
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
            undoable=change.action in _DECISIONS
            and is_open
            and not change.created_by.startswith(RUN_ACTOR)
            and _still_holds(change, self.patch),
        )

    def to_undo(self, number: int | None) -> Change:
        name = self.patch.plain_name
        among = self.not_undone() if number is None else [it for it in self.changes if it.id == number]
        change = next((it for it in among if it.action in _DECISIONS), None)
        if change is None:
            raise NotFoundError(
                f"{name} has no decision {'to undo' if number is None else number}.",
                hint="Accepting, rejecting, resolving, replacing, removing and any setting can be undone.",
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


def _last_named(session: Session, project: LoadedPackage, name: str) -> Patch:
    """The patch of this name, or else the last one that was removed."""
    if all(it.name.lower() != name.lower() for it in project.patches):
        for removed in queries.removed(session, Patch, name, package_id=project.package.id):
            return removed
    return project.patch(name)


def history(hub: Hub, name: str, patch_name: str) -> list[HistoryEntry]:
    """Newest first."""
    project = LoadedPackage(hub, name)
    with hub.db.read() as session:
        trail = _Trail(session, _last_named(session, project, patch_name))
    return list(map(trail.entry, trail.changes))


def _restore_anchors(session: Session, made: Anchor, replaced: Sequence[dict[str, str]]) -> None:
    """Restore the replaced anchors under their old ids, which define their order."""
    session.delete(made)
    for row in replaced:
        session.add(Anchor(**{**row, "created_at": datetime.fromisoformat(row["created_at"])}))


def _restore_patch(session: Session, project: LoadedPackage, patch: Patch) -> None:
    others = queries.series(session, project.package)
    if any(it.name.lower() == patch.plain_name.lower() for it in others):
        raise StaleError(f"The name {patch.plain_name} is in use again.", hint="Rename that patch first.")
    for other in others:
        other.position += other.position >= patch.position
    patch.restore()


def undo(hub: Hub, name: str, patch_name: str, number: int | None = None) -> Undone:
    """Restore the state before a decision, by default the newest, unless something newer overrides it."""
    project = LoadedPackage.to_change(hub, name)
    with hub.db.write() as session:
        patch = patches.current(hub, session, _last_named(session, project, patch_name))
        change = _Trail(session, patch).to_undo(number)
        if change.created_by.startswith(RUN_ACTOR) and (home := home_of(session, project.name)):
            raise home.refusal(project.name, "this change")
        details: Json = {"change": change.id, "summary": _summary(change)}
        if change.action == _SETTINGS:
            patches.assign(project.package, patch, {key: it["old"] for key, it in change.details.items()})
            if since := change.details.get("retired_from", {}).get("new"):
                details["retirement"] = since
        elif change.action == REMOVAL:
            _restore_patch(session, project, patch)
            details |= known_as(patch, None)
        elif change.action == _REJECTION:
            patch.rejected = [mark for mark in patch.rejected if mark != change.details["mark"]]
        else:
            _restore_anchors(session, patch.anchors[-1], change.details[RESTORE]["replaced"])
            for key, value in change.details[RESTORE].get("settings", {}).items():
                setattr(patch, key, value)
        hub.record(session, project.package, _UNDO, patch.name, **details)
        follow_up(hub, session, project.package)
        session.flush()
        entry = _Trail(session, patch).entry(change)
    return Undone(package=project.name, patch=patch.name, undone=entry, message=f"Undid: {entry.summary}.")


def restore(hub: Hub, name: str, patch_name: str) -> Undone:
    """Undo a patch's removal, and nothing else."""
    hub.caller.require_maintainer(name)
    newest = history(hub, name, patch_name)[0]
    if newest.action != REMOVAL:
        raise StaleError(f"The name {patch_name} is in use again.", hint="Rename that patch first.")
    return undo(hub, name, patch_name, newest.id)
