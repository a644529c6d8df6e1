"""A patch that needs a person, opened as a git work tree, and the way back into the refresh."""

import hashlib
import json
import os
import shlex
import shutil
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from patchhub.diff import render
from patchhub.errors import InputError, RefusedError
from patchhub.files import spare_name, write_files
from patchhub.packaging.carry import CarriedPatch, Resolution
from patchhub.packaging.files import absolute
from patchhub.packaging.refresh.options import RefreshOptions
from patchhub.rebase import Outcome, describe
from patchhub.upstream.git import worktree
from patchhub.upstream.git.cross_check import check_with_git
from patchhub.upstream.git.repo import Repo, Snapshot

_STATE = ".git/patchhub-refresh.json"
_REJECTS = "patchhub.rej"
_START_AGAIN = "They are still there. Unless the bump is finished, start again with a new folder."


def open_first(
    folder: Path, file: Path, options: RefreshOptions, steps: Sequence[CarriedPatch]
) -> str | None:
    """Open the first patch that is in conflict or in review, and say what to do there."""
    step = next((it for it in steps if it.stuck and it.tree and it.outcome), None)
    if not (step and step.tree and step.outcome and step.old):
        return None
    name, outcome = step.entry.name, step.outcome
    if options.is_continued and name == list(options.resolved)[-1]:
        raise RefusedError(f"The edits in {folder} do not settle {name}. {step.reason}", hint=_START_AGAIN)
    # Until the new tree is whole, the old one is the only record of a person's edits.
    draft = spare_name(folder) if options.is_continued else folder
    worktree.create(draft, step.tree, [], outcome.marked or outcome.after)
    rejects = _rejects(outcome, step.old.patch.data)
    write_files({draft / _REJECTS: rejects} if rejects else {})
    kept: dict[str, object] = {"accept": list(options.accept), "work_tree": None, "resolved": {}}
    state = {
        "file": str(file),
        "options": asdict(options) | kept,
        "resolved": {
            name: [it.original, b64encode(it.patch).decode()] for name, it in options.resolved.items()
        },
        "patch": step.entry.name,
        "original": hashlib.sha256(step.old.patch.data).hexdigest(),
        "message": b64encode(step.old.patch.message).decode(),
    }
    write_files({draft / _STATE: json.dumps(state).encode()})
    if draft != folder:
        _replace(folder, draft)
    by_hand = f" Apply by hand or leave out what {_REJECTS} there shows, and delete that file." * bool(
        rejects
    )
    command = f"patchhub refresh --continue {shlex.quote(str(folder))}"
    return f"Edit `{name}` in {folder}.{by_hand} Then run `{command}`."


def _rejects(outcome: Outcome, patch: bytes) -> bytes:
    """The conflicts that no marker can show, as in a binary file, or of a patch with no base."""
    marked = {path for path, file in outcome.marked.items() if file and b"<<<<<<< " in file.data}
    hunks = [
        it for it in outcome.hunks if it.status == "conflict" and (it.onto_path or it.path) not in marked
    ]
    if not hunks and (outcome.hunks or outcome.status != "conflict"):
        return b""
    shown = describe(replace(outcome, hunks=tuple(hunks)).evidence())
    return os.fsencode(f"{shown}\n\nThe whole patch:\n\n") + patch


def require_taken(options: RefreshOptions, steps: Sequence[CarriedPatch]) -> None:
    """A person's edits count only for the patch that they were made from."""
    if not options.is_continued:
        return
    name, resolution = list(options.resolved.items())[-1]
    patches = (it.old.patch.data for it in steps if it.old and it.entry.name == name)
    is_unread = any(it.error and it.entry.name == name for it in steps)
    if not is_unread and all(hashlib.sha256(it).hexdigest() != resolution.original for it in patches):
        raise RefusedError(
            f"The edits in {options.work_tree} do not settle {name}: that patch has changed or gone since.",
            hint=_START_AGAIN,
        )


def _replace(folder: Path, draft: Path) -> None:
    """Its edits were collected. Files that git ignores are moved aside: they may be someone's work.

    In between it has no state, so that `--continue` cannot take half a tree for an edit.
    """
    (folder / _STATE).unlink()
    if ignored := worktree.ignored_files(folder):
        spare = spare_name(folder)
        for name in ignored:
            (spare / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).rename(spare / name)
    for entry in folder.iterdir():  # the folder itself may be the shell's working folder
        shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
    for entry in sorted(draft.iterdir(), key=lambda it: it.name == ".git"):
        shutil.move(entry, folder / entry.name)
    draft.rmdir()


def resume(folder: Path) -> tuple[Path, RefreshOptions]:
    """The definition and the options of the refresh that made a work tree, with its edits as a resolution."""
    folder = absolute(folder)
    folder = next((it for it in (folder, *folder.parents) if (it / _STATE).is_file()), folder)
    if not (folder / _STATE).is_file():
        raise InputError(
            f"{folder} is not a work tree that `patchhub refresh` made.",
            hint="Give the folder that --work-tree named.",
        )
    if (folder / _REJECTS).exists():
        raise InputError(
            f"{folder / _REJECTS} shows changes that have no place in the new release.",
            hint="Apply them by hand or leave them out, then delete that file.",
        )
    state = json.loads((folder / _STATE).read_bytes())
    after = worktree.collect(folder)
    with Repo(folder) as repo:
        start = Snapshot(repo, repo.commit(worktree.START))
        before = {path: start.read(path) for path in after}
    patch = render(before, after, b64decode(state["message"])) if after else b""
    check_with_git(patch, before, after)
    resolved = {
        name: Resolution(original, b64decode(data)) for name, (original, data) in state["resolved"].items()
    }
    resolved.pop(state["patch"], None)  # the newest goes last
    resolved[state["patch"]] = Resolution(state["original"], patch)
    options = RefreshOptions(**state["options"])
    return Path(state["file"]), replace(options, work_tree=folder, resolved=resolved)
