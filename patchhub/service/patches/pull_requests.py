"""The pull request that a patch came from: whether it gained commits, or was merged.

New commits are a proposal. Nothing is served from them until a person takes them.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Literal, NamedTuple

from pydantic import Field
from sqlalchemy.orm import Session

from patchhub.diff import MisfitError, change_id, fit, read_patch
from patchhub.diff.tree import MemoryTree
from patchhub.errors import InputError, NotFoundError, PatchhubError, RefusedError, StaleError
from patchhub.packaging.series import apply_served
from patchhub.service.core.follow_up import follow_up
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import ALL_VERSIONS, NewPatch, Origin, Spec, of_row
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import RevisionView, View, patch_view
from patchhub.service.packages.mounts import source_of
from patchhub.service.patches import intake, patches
from patchhub.service.patches.revisions import Draft
from patchhub.store import queries
from patchhub.store.columns import now
from patchhub.store.tables import Anchor, Patch, Pull, Revision
from patchhub.upstream.git.mirror import GitUpstream
from patchhub.upstream.git.pulls import merged_as, pull_head
from patchhub.upstream.locations import forge_link, same_repo

_UNSEEN = {"location": "", "head": "", "tip": "", "merged_as": "", "revision_id": None, "dismissed": False}


class _Request(NamedTuple):
    repo: str | None
    """None for the repository that the patch applies to."""
    number: int
    taken: str


class PullView(View):
    number: int
    state: Literal["unmerged", "merged", "gone"]
    """`unmerged` includes closed: git cannot tell an open pull request from a closed one."""
    taken: str = Field(description="The head that the patch was made from; empty if it only links there.")
    head: str
    merged_as: str
    proposal: RevisionView | None = Field(description="The request as it is now, if the fix differs.")
    dismissed: bool
    problem: str
    checked_at: datetime


class PullDecision(Spec):
    head: str = Field(description="The head that was read. If the request has moved on, nothing is decided.")
    take: bool = Field(description="Replace the patch with that head, or keep it as it is.")


def _request(project: LoadedPackage, patch: Patch) -> _Request | None:
    first = patch.anchors[0]
    if patch.retired_from == ALL_VERSIONS or first.pending or first.reverse:
        return None
    link = forge_link(first.url or "")
    if number := (link.pull if link else first.pull):
        return _Request(link.repo if link else None, number, first.pins.get("commit") or first.commit or "")
    own = source_of(project, patch.source).git if patch.source else project.settings.upstream.git
    link = forge_link(patch_view(patch).link)
    return _Request(None, link.pull, "") if own and link and link.pull and same_repo(own, link.repo) else None


def current(project: LoadedPackage, patch: Patch) -> Pull | None:
    """The stored state of the patch's pull request; None if the patch was replaced since."""
    pull = project.pulls.get(patch.id)
    request = pull and _request(project, patch)
    return pull if pull and request and (pull.number, pull.taken) == request[1:] else None


def needs_check(project: LoadedPackage) -> bool:
    """Whether a pull request is unchecked, had an error, or no longer belongs to its patch."""
    for patch in project.patches:
        pull = current(project, patch)
        if pull.problem if pull else patch.id in project.pulls or _request(project, patch):
            return True
    return False


def has_moved(pull: Pull, refs: Mapping[str, str]) -> bool:
    return (pull_head(refs, pull.number) or "", refs.get("HEAD", "")) != (pull.head, pull.tip)


def has_changed(pull: Pull) -> bool:
    """Whether new commits change the fix, or cannot be read as a patch."""
    return bool(pull.revision or (pull.problem and pull.taken and pull.head not in {"", pull.taken}))


def follow(project: LoadedPackage) -> None:
    hub, requests = project.hub, [(patch, _request(project, patch)) for patch in project.patches]
    listing = cache(lambda upstream: upstream.refs({it.number for _, it in requests if it}))
    for patch, request in requests:
        old = current(project, patch)
        if (old and old.merged_as and not old.problem) or not (request or patch.id in project.pulls):
            continue
        seen, draft = _check(project, patch, request, old, listing) if request else (None, None)
        with hub.db.write() as session:
            row = queries.one(session, Pull, patch_id=patch.id)
            if seen is None:
                if row:
                    session.delete(row)
                continue
            if draft:
                seen["revision_id"] = draft.store(session, patch, hub.actor).id
            row = row or Pull(patch_id=patch.id, created_by=hub.actor)
            for name, value in seen.items():
                setattr(row, name, value)
            session.add(row)
            _repin(project, session, patch, row)
    project.reload()


def _repin(project: LoadedPackage, session: Session, patch: Patch, pull: Pull) -> None:
    """Pin the new head of an unchanged fix, since upstream may delete the commit that the catalog names."""
    anchor = session.get(Anchor, patch.anchors[0].id)
    is_same = not (pull.revision_id or pull.problem or pull.dismissed)
    if anchor and is_same and pull.head and pull.taken not in {"", pull.head}:
        project.hub.record(
            session, project.package, "follow origin", patch.name, old=pull.taken, new=pull.head
        )
        anchor.pins, pull.taken = {**anchor.pins, "commit": pull.head}, pull.head


def _check(
    project: LoadedPackage,
    patch: Patch,
    request: _Request,
    old: Pull | None,
    listing: Callable[[GitUpstream], Mapping[str, str]],
) -> tuple[dict[str, object], Draft | None]:
    """Check the pull request. Returns the columns to update, and the proposal if there is a new one."""
    seen: dict[str, object] = {"number": request.number, "taken": request.taken, "checked_at": now()}
    seen |= {"problem": "", **({} if old else _UNSEEN)}
    was, draft = old.head if old else "", None
    try:
        upstream = intake.repository(project, patch, request.repo)[0]
        seen["location"] = upstream.location
        refs = listing(upstream)
        if old and not (old.problem or has_moved(old, refs)):
            return seen, None
        head = pull_head(refs, request.number) or ""
        last = head or was or request.taken  # GitLab deletes the ref some time after the merge
        merged = last and merged_as(upstream, refs, request.number, last)
        if head != was or (old and old.problem and not old.dismissed):
            try:
                draft = _proposal(project, patch, head) if head and request.taken not in {"", head} else None
            except (InputError, RefusedError) as error:
                seen["problem"] = f"Its new commits cannot be taken: {error.message}"
            is_known = draft and old and old.revision and old.revision.change_id == change_id(draft.data)
            seen |= {"revision_id": None} | ({} if is_known else {"dismissed": False})
        seen |= {"head": head, "tip": refs.get("HEAD", ""), "merged_as": merged or ""}
    except PatchhubError as error:
        seen["problem"] = str(error)
    return seen, draft


def _at(patch: Patch, head: str) -> Origin:
    return of_row(Origin, patch.anchors[0]).model_copy(update={"commit": head, "sha256": None})


def _proposal(project: LoadedPackage, patch: Patch, head: str) -> Draft | None:
    """None if the request was only rebased or reworded."""
    draft = intake.fetch_and_fit(project, patch, project.patches.index(patch), _at(patch, head), None).draft
    first = patch.anchors[0].revision
    return (
        None
        if first and _is_same_change(project, first, draft)
        else replace(draft, kind="proposed", parent=first)
    )


def _is_same_change(project: LoadedPackage, old: Revision, new: Draft) -> bool:
    """Whether both make the same change. The same lines in another order or place are a different one."""
    if old.change_id != change_id(new.data):
        return False
    with project.hub.db.read() as session:
        data, tree = queries.blob(session, old.sha256), MemoryTree(queries.files(session, old.preimages))
    try:
        return fit(read_patch(new.data), tree, strip=1).after == apply_served(data, tree)
    except MisfitError:  # upstream has changed the lines around them
        return _changed_lines(data) == _changed_lines(new.data)


def _changed_lines(data: bytes) -> list[object]:
    hunks = (hunk for part in read_patch(data).files for hunk in part.hunks)
    return [line for hunk in hunks for line in hunk.lines if line.changes]


def _view(pull: Pull) -> PullView:
    return PullView(
        state="merged" if pull.merged_as else "unmerged" if pull.head or pull.problem else "gone",
        proposal=RevisionView.model_validate(pull.revision) if pull.revision else None,
        **{name: getattr(pull, name) for name in PullView.model_fields.keys() - {"state", "proposal"}},
    )


def _require_pull(project: LoadedPackage, patch: Patch) -> Pull:
    if pull := current(project, patch):
        return pull
    if _request(project, patch):
        raise NotFoundError(
            f"The pull request of {patch.name} has not been checked yet.",
            hint=f"Run `patchhub nightly {project.name}`.",
        )
    raise NotFoundError(
        f"{patch.name} comes from no pull request.",
        hint="`patchhub patch set --link URL` links it to one.",
    )


def get(hub: Hub, name: str, patch_name: str) -> PullView:
    project = LoadedPackage(hub, name)
    return _view(_require_pull(project, project.patch(patch_name)))


def decide(hub: Hub, name: str, patch_name: str, decision: PullDecision) -> PullView:
    """Take or dismiss the new commits. Taking them replaces the patch, and drops its accepted revisions."""
    with LoadedPackage.to_change(hub, name) as project:
        patch = project.patch(patch_name)
        pull = _require_pull(project, patch)
        if not has_changed(pull):
            raise RefusedError(
                f"Pull request {pull.number} makes the same change as {patch.name}.",
                hint="Nothing is to be done.",
            )
        if len(decision.head) < 7 or not pull.head.startswith(decision.head):
            raise StaleError(
                f"The head of pull request {pull.number} is {pull.head[:12]}.", hint="Read that one first."
            )
        if decision.take:
            # The URL comes from the store, so a local caller's decision must not mark it as trusted.
            taker = replace(hub, caller=replace(hub.caller, local=False))
            patches.add(taker, name, NewPatch(name=patch.name), _at(patch, pull.head), None, again=True)
        with hub.db.write() as session:
            row = session.get_one(Pull, pull.id)
            if row.head == pull.head:
                row.dismissed, row.problem = not decision.take, ""
                if decision.take:
                    row.taken, row.revision_id = pull.head, None
            action = "take origin" if decision.take else "dismiss origin"
            hub.record(session, project.package, action, patch.name, head=pull.head)
            follow_up(hub, session, project.package)
    return get(hub, name, patch_name)
