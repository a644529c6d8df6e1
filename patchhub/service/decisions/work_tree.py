"""Resolve a conflict in a git work tree, which may be on another machine than the store."""

import json
import os
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote, unquote_to_bytes

from pydantic import Field

from patchhub.diff import read_patch, render
from patchhub.diff.paths import require_safe
from patchhub.diff.tree import File, Files
from patchhub.errors import InputError, RefusedError
from patchhub.files import digest, write_files
from patchhub.rebase.outcome import HunkReport, Outcome
from patchhub.rebase.steps import Step
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import Binary, Spec
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import View, as_json
from patchhub.service.decisions.review import Decision, SeriesPosition, decide, pick_position, positions_of
from patchhub.service.packages.mounts import Mount
from patchhub.service.patches.candidates import resolutions
from patchhub.service.patches.revisions import Draft
from patchhub.service.patches.series import Series
from patchhub.service.patches.series_loader import open_series
from patchhub.service.patches.verdicts import VerdictMaker
from patchhub.store import queries
from patchhub.upstream.git import worktree
from patchhub.upstream.git.cross_check import check_with_git

_NOTE = ".git/patchhub.json"

Stamp = Annotated[str, Field(description="A hash of the release, the patch and the patches before it.")]


class WorkTreeState(View):
    """The state that is saved in a work tree's .git folder."""

    package: str
    patch: str
    version: str
    stamp: Stamp
    server: str | None = None


class WorkTree(View):
    package: str
    patch: str
    version: str
    stamp: Stamp
    conflicts: list[str]
    left_out: list[str] = Field(default=[], description="The hunks that have no place in the work tree.")
    pack: Binary = Field(description="The release's files, for `git index-pack`.")
    commits: Binary = Field(description="The release and the patches, for `git fast-import`.")


class Saved(Decision):
    stamp: Stamp = Field(description="For saving the same work tree again.")


class EditedFile(Spec):
    path: str = Field(description="Percent-encoded, as in a URL.")
    mode: Literal[0o100644, 0o100755, 0o120000] = 0o100644
    data: Binary | None = Field(description="Null for a deleted file.")


class Edited(Spec):
    version: str
    stamp: Stamp
    files: list[EditedFile] = Field(description="Each file that differs from the last commit.")


def stamp_of(series: Series, position: SeriesPosition, saved: str | None = None) -> str:
    """Hash the work tree's inputs. This release's own anchor is one, so no save overwrites a newer one."""
    anchor = series.anchor(position.step.patch, position.earlier)
    own = anchor.revision if anchor.base == series.release.version else None
    earlier = [step.served.sha256 for step in position.earlier if step.served]
    first = position.step.patch.anchors[0].revision
    return digest(series.release.pin, first and first.sha256, saved or (own and own.sha256), earlier)


def editable(series: Series, patch_name: str, verdict_id: int | None) -> SeriesPosition:
    positions = positions_of(series, patch_name)
    stuck = [position for position in positions if position.step.stuck and verdict_id is None]
    position = pick_position(stuck[:1] or positions, verdict_id)
    step, patch = position.step, position.step.patch
    if patch.anchors[0].substitutions:
        raise InputError(f"{patch.name} is a substitution, not a diff.", hint="Use `patchhub patch revise`.")
    if step.status == "blocked" or patch.anchors[0].pending:
        raise RefusedError(f"{patch.name} is {step.status}. {step.reason}", hint="Resolve that first.")
    return position


def _gone_files(outcome: Outcome) -> set[str]:
    return {hunk.path for hunk in outcome.hunks if hunk.status == "conflict" and hunk.step == Step.FILE_GONE}


def without_gone_files(pending: Files, outcome: Outcome, tree: Mount) -> dict[str, File | None]:
    """Leave out the files that upstream deleted, which would hold nothing but conflict markers."""
    gone = _gone_files(outcome)
    return {path: file for path, file in pending.items() if gone.isdisjoint(tree.to_repo({path: file}))}


def homeless_hunks(outcome: Outcome, tree: Mount) -> list[dict[str, object]]:
    """The hunks that are neither merged nor between conflict markers, so that saving leaves them out."""
    result = outcome.marked if outcome.status == "conflict" else outcome.after
    changed = tree.to_repo({path: file for path, file in result.items() if file != tree.read(path)})
    marked = {path for path, file in changed.items() if file and b"<<<<<<< upstream" in file.data}
    marked -= _gone_files(outcome)

    def is_homeless(hunk: HunkReport) -> bool:
        path = hunk.onto_path or hunk.path
        if hunk.status == "review":
            return hunk.step == Step.CODE_GONE or changed.keys().isdisjoint({path, hunk.path})
        return hunk.status == "conflict" and path not in marked

    homeless = filter(is_homeless, outcome.hunks)
    return [{key: value for key, value in vars(it).items() if value is not None} for it in homeless]


def edit(hub: Hub, name: str, patch_name: str, version: str, verdict_id: int | None = None) -> WorkTree:
    """A work tree with the earlier patches as commits, and this one uncommitted."""
    with LoadedPackage.to_change(hub, name) as project:
        series = open_series(project, version, {})
        position = editable(series, patch_name, verdict_id)
        patch = position.step.patch
        question = series.verdict_input(patch, position.earlier)
        tree, outcome = question.tree, VerdictMaker(project).outcome(question)
        earlier = [
            (done.patch.name, tree.to_repo(series.changes(position.earlier[: count + 1])))
            for count, done in enumerate(position.earlier)
            if done.served and done.patch.source == patch.source
        ]
        pending = outcome.marked if outcome.status == "conflict" else outcome.after
        start = tree.unpatched(tree.to_repo({**tree.changes, **outcome.before, **pending}))
        pack, commits = worktree.pack(start, earlier, tree.to_repo(pending))
        homeless = homeless_hunks(outcome, tree)
    marked = {path: file for path, file in outcome.marked.items() if file and b"<<<<<<<" in file.data}
    return WorkTree(
        package=project.name,
        patch=patch.name,
        version=series.release.version,
        stamp=stamp_of(series, position),
        conflicts=as_json(sorted(tree.to_repo(marked))),
        left_out=as_json(
            [
                f"{it['path']}:{it['line']}: {it['evidence']}"
                for it in homeless
                if it["step"] != Step.FILE_GONE
            ]
        ),
        pack=pack,
        commits=commits,
    )


def write_work_tree(tree: WorkTree, folder: Path, server: str | None) -> None:
    worktree.unpack(folder, tree.pack, tree.commits)
    keep_note(folder, WorkTreeState.model_validate(dict(tree) | {"server": server}))


def keep_note(folder: Path, note: WorkTreeState) -> None:
    write_files({folder / _NOTE: note.model_dump_json().encode()})


def pack_edits(version: str, stamp: str, files: Files) -> Edited:
    sent = [
        {"path": quote(os.fsencode(path))} | ({"data": it.data, "mode": it.mode} if it else {"data": None})
        for path, it in files.items()
    ]
    return Edited.model_validate({"version": version, "stamp": stamp, "files": sent})


def collect(folder: Path) -> tuple[WorkTreeState, Edited]:
    try:
        note = WorkTreeState.model_validate(json.loads((folder / _NOTE).read_bytes()))
    except (OSError, ValueError):
        raise InputError(
            f"{folder} is not a work tree from `patchhub edit`.", hint="Name its top folder."
        ) from None
    return note, pack_edits(note.version, note.stamp, worktree.collect(folder))


def save(hub: Hub, name: str, patch_name: str, edited: Edited) -> Saved:
    """Store what a work tree holds now as the patch for its release."""
    files = {
        require_safe(os.fsdecode(unquote_to_bytes(it.path))): None
        if it.data is None
        else File(it.data, it.mode)
        for it in edited.files
    }
    with LoadedPackage.to_change(hub, name) as project:
        series = open_series(project, edited.version, {})
        position = next(
            (it for it in positions_of(series, patch_name) if stamp_of(series, it) == edited.stamp), None
        )
        if position is None:
            raise RefusedError(
                "The release, the patch or the ones before it changed after this work tree was made.",
                hint="Your work is still there. Run `patchhub edit` with a new folder, and copy it over.",
            )
        patch, version = position.step.patch, series.release.version
        question = series.verdict_input(patch, position.earlier)
        tree, parent = question.tree, question.anchor.revision
        after = {path: file for path, file in tree.to_package(files).items() if file != tree.read(path)}
        if not after:
            raise InputError(
                "The work tree holds no change.",
                hint=f"`patchhub retire {project.name} {patch.name} --from {version}` drops the patch.",
            )
        with hub.db.read() as session:
            message = read_patch(queries.blob(session, parent.sha256)).message if parent else b""
        before = {path: tree.read(path) for path in after}
        draft = Draft("edited", render(before, after, message), before, version, tree.commit, parent)
        check_with_git(draft.data, before, after)
        decision = decide(series, position, draft, "edit patch", resolutions(series, question, after))
        return Saved(**dict(decision), stamp=stamp_of(series, position, decision.sha256))
