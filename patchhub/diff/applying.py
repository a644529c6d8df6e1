"""Apply every part of a patch to a tree, in memory: all of it, or a refusal that names the cause."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from patchhub.diff.binary import apply_binary
from patchhub.diff.model import ADDED, AlreadyAppliedError, FilePatch, Hunk, MisfitError, Patch
from patchhub.diff.paths import folder_prefix, levels, located, may_create, parents, require_safe
from patchhub.diff.placement import HunkError, NoMatchError
from patchhub.diff.repair import ESCAPED, GAINED_CRS, Patched, has_id, patched
from patchhub.diff.tree import REGULAR, SYMLINK, File, Tree
from patchhub.diff.whitespace import EXPANDED, FLATTENED, has_terminal_stops, with_terminal_tabs

_REBASE = "If upstream has changed, use patchhub rebase. If the patch is damaged, get it again."


_TRACES = {FLATTENED: rb"(?m)^ [^*\s]", EXPANDED: rb"(?m)^  ", ESCAPED: rb"&(?:lt|gt|amp|quot);"}


@dataclass
class Change:
    """A tree with some parts of a patch applied."""

    tree: Tree
    before: dict[str, File | None] = field(default_factory=dict)
    after: dict[str, File | None] = field(default_factory=dict)
    repairs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def read(self, path: str) -> File | None:
        return self.after[path] if path in self.after else self.tree.read(path)

    def paths(self) -> Collection[str]:
        return {path for path in (*self.tree.paths(), *self.after) if self.after.get(path, path) is not None}

    def write(self, path: str, file: File | None) -> None:
        if path not in self.before:
            self.before[path] = self.tree.read(path)
        self.after[path] = file


def apply_patch(
    patch: Patch, tree: Tree, *, strip: int | None = None, directory: str = "", reverse: bool = False
) -> Change:
    prefix = folder_prefix(directory)
    parts = _reversed(patch.files) if reverse else list(patch.files)
    changes, errors = [], []
    for level in levels(parts, prefix, tree) if strip is None else [strip]:
        try:
            changes.append((level, _apply_or_explain(parts, level, prefix, tree)))
        except AlreadyAppliedError as error:
            if not reverse:
                raise
            raise AlreadyAppliedError(
                "The patch is not applied here, so there is nothing to undo."
            ) from error
        except MisfitError as error:
            errors.append(error)
    if len(changes) > 1 and changes[0][1].after != changes[1][1].after:
        one, other = (min(change.after) for _, change in changes)
        raise MisfitError(
            f"The patch is ambiguous: it fits both {one} and {other}.",
            hint=f"Say which with --strip {changes[0][0]} or --strip {changes[1][0]}.",
        )
    if not changes:
        raise errors[0]
    level, change = changes[0]
    is_sound = not any(part.crlf for part in parts)
    if is_sound and change.repairs and all(GAINED_CRS in repair for repair in change.repairs):
        change = _as_written(parts, level, prefix, tree)
    found = [f"found the strip level -p{level}"] if strip is None and level != 1 else []
    change.repairs = list(dict.fromkeys([*patch.repairs, *found, *change.repairs]))
    change.warnings = list(dict.fromkeys([*patch.warnings, *change.warnings]))
    return change


def _as_written(parts: Sequence[FilePatch], level: int, prefix: str, tree: Tree) -> Change:
    """Collections turn their patches to LF on purpose. With no file that wants CRLF, that is no damage."""
    change = _Applier(tree, level, prefix).run(
        [replace(part, new_id="") if part.hunks else part for part in parts]
    )
    change.warnings.append("Added lines end in LF, as in the patch, though its blob id is for CRLF.")
    return change


def _reversed(parts: Sequence[FilePatch]) -> list[FilePatch]:
    return [part.reversed() for part in reversed(parts)]


def _apply_or_explain(parts: Sequence[FilePatch], level: int, prefix: str, tree: Tree) -> Change:
    applier = _Applier(tree, level, prefix)
    try:
        change = applier.run(parts)
        if applier.untabbed:
            change = _with_tabs(parts, applier, _Applier(tree, level, prefix))
    except MisfitError as error:
        if _is_applied(parts, level, prefix, tree):
            raise _already_applied() from None
        failed = [applier.current] if applier.current else []
        index = error.details.get("hunk")
        if failed and isinstance(index, int) and failed[0].old_path and failed[0].new_path:
            failed = [replace(failed[0], hunks=failed[0].hunks[index - 1 : index], old_id="", new_id="")]
        if _is_applied(failed, level, prefix, tree):
            error.hint = f"That part is already applied, but not the whole patch. {error.hint}"
        raise
    if change.after == change.before and not any(part.hunks for part in parts):
        raise _already_applied()
    if change.after == change.before:
        raise MisfitError(
            "The patch changes nothing in this tree.", hint="Its whitespace may have been lost."
        )
    return change


def _with_tabs(parts: Sequence[FilePatch], first: "_Applier", second: "_Applier") -> Change:
    """Apply again, with tabs in the parts whose added lines alone show a terminal's tab stops."""
    change = second.run(
        [
            replace(part, hunks=tuple(map(with_terminal_tabs, part.hunks)))
            if part.hunks in first.untabbed
            else part
            for part in parts
        ]
    )
    for path in first.untabbed.values():
        change.repairs.append(f"{path}: {EXPANDED}")
        change.warnings.append(f"No blob id confirms the whitespace of the lines added to {path}.")
    return change


def _already_applied() -> AlreadyAppliedError:
    return AlreadyAppliedError(
        "The patch is already applied: the tree holds all of its changes.", hint="Nothing was changed."
    )


def _is_applied(parts: Sequence[FilePatch], level: int, prefix: str, tree: Tree) -> bool:
    """Whether the reverse fits. Deleted lines with no context can be put back anywhere, and prove nothing."""
    if not any(
        not part.hunks or part.new_path is None or part.new_id or any(h.new for h in part.hunks)
        for part in parts
    ):
        return False
    try:
        change = _Applier(tree, level, prefix).run(_reversed(parts))
    except MisfitError:
        return False
    return change.after != change.before


class _Applier:
    def __init__(self, tree: Tree, level: int, prefix: str) -> None:
        self.change = Change(tree)
        self.level = level
        self.prefix = prefix
        self.at_commit: dict[str, File | None] = {}
        """What the current commit has overwritten so far. git renames and copies from the state before it."""
        self.leaving: set[str] = set()
        """The paths that the current commit renames, and may therefore fill again."""
        self.current: FilePatch | None = None
        self.uncopied: list[tuple[str, str, bytes]] = []
        self.unverified: list[tuple[str, FilePatch]] = []
        self.untabbed: dict[tuple[Hunk, ...], str] = {}
        self.contradicted: list[str] = []
        """The paths that had the old blob id, and do not get the new one."""

    def run(self, parts: Sequence[FilePatch]) -> Change:
        for _, group in groupby(parts, key=lambda part: part.commit):
            commit = list(group)
            self.at_commit = {}
            self.leaving = {self._located(part).paths[-1] for part in commit if part.renames}
            for part in commit:
                self.current = part
                self._apply(self._located(part))
            self._check_copies()
        self.current = None
        self._check_folders()
        self._check_untold_damage(parts)
        return self.change

    def _located(self, raw: FilePatch) -> FilePatch:
        part = located(raw, self.level, self.prefix, self.change)
        if part is None:
            raise _misfit(
                raw.paths[0], f"has no name left at strip level {self.level}", "Give a lower --strip."
            )
        for path in part.paths:
            require_safe(path)
        return part

    def _apply(self, part: FilePatch) -> None:
        source, target = part.paths[-1], part.paths[0]
        moves = source != target
        old = self.change.read(source)
        if moves and self.at_commit.get(source) and not has_id(old.data if old else b"", part.old_id):
            old = self.at_commit[source]
        self._check_presence(part, old)
        if part.old_path is None:
            old = None
        data = self._data(part, old)
        mode = old.mode if old and part.new_mode in {None, part.old_mode} else part.new_mode or REGULAR
        if part.new_path is None and data:
            raise _misfit(source, "is to be deleted, but holds more than the patch removes")
        if part.new_path and mode == SYMLINK and (not data or b"\0" in data):
            raise _misfit(target, "would be a symbolic link with no valid target")
        if part.uncopies:
            self.uncopied.append((source, target, data))
            self._write(source, None)
            return
        if moves and source not in self.at_commit:
            self._write(source, old if part.copies else None)
        self._write(target, File(data, mode) if part.new_path else None)

    def _write(self, path: str, file: File | None) -> None:
        self.at_commit.setdefault(path, self.change.read(path))
        self.change.write(path, file)

    def _check_presence(self, part: FilePatch, old: File | None) -> None:
        source, target = part.paths[-1], part.paths[0]
        if old is None and not may_create(part):
            self._check_above(source)
            raise _misfit(
                source,
                "does not exist",
                "Check the folder and the strip level. If the file has moved, use patchhub rebase.",
            )
        if part.old_path is None or (source != target and not part.uncopies):
            there = self.change.read(target)
            is_placeholder = there is not None and not there.data and part.hunks and not part.is_git
            if there and not is_placeholder and target not in self.leaving:
                raise _misfit(target, "is to be created, but already exists")
        elif (
            old
            and (old.mode == SYMLINK) != (part.old_mode == SYMLINK)
            and not (part.old_mode is None and part.is_git and not part.hunks)
        ):
            kinds = (
                "is a symbolic link (symlink), which could lead outside the tree and is never written through"
                if old.mode == SYMLINK
                else "is not a symbolic link"
            )
            raise _misfit(source, kinds, "Patch the file that holds the text.")

    def _data(self, part: FilePatch, old: File | None) -> bytes:
        path, data = part.paths[0], old.data if old else b""
        if part.binary:
            return _binary_data(part, data)
        if not part.hunks:
            return data
        if part.old_id != part.new_id and old and has_id(data, part.new_id) and not has_id(data, part.old_id):
            raise _misfit(
                path, "has the blob id that the patch would give it, so its part is already applied"
            )
        try:
            result = patched(part, data)
        except HunkError as error:
            raise _hunk_misfit(part, error) from None
        self._note(part, data, result)
        return result.data

    def _note(self, part: FilePatch, data: bytes, result: Patched) -> None:
        path = part.paths[0]
        proof = " (the blob id confirms it)" if result.verified else ""
        self.change.repairs += [f"{path}: {repair}{proof}" for repair in result.repairs]
        if result.verified or part.new_path is None:
            return
        if part.new_id and (has_id(data, part.old_id) or part.old_path is None):
            self.contradicted.append(path)
            self.change.warnings.append(
                f"{path} does not get the blob id on its index line. Was the patch edited?"
            )
        elif part.unended and not part.hunks[-1].trailing:
            self.change.warnings.append(
                f"The patch has no final newline. Check that the last line of {path} is whole."
            )
        if _TRACES.keys().isdisjoint(result.repairs):
            self.unverified.append((path, part))
        elif FLATTENED in result.repairs or EXPANDED in result.repairs:
            self.change.warnings.append(f"No blob id confirms the whitespace of the lines added to {path}.")

    def _check_copies(self) -> None:
        """A copy is undone by deleting it, but only if nothing is lost with it."""
        while self.uncopied:
            copy, source, data = self.uncopied.pop()
            if (original := self.change.read(source)) is None or original.data != data:
                raise _misfit(copy, f"is not the copy of {source} that the patch made")

    def _check_above(self, path: str) -> None:
        for folder in parents(path):
            if file := self.change.read(folder):
                what = (
                    "a symbolic link (symlink), which could lead outside the tree"
                    if file.mode == SYMLINK
                    else "a file"
                )
                raise _misfit(path, f"is unsafe: {folder} is {what}", "Patch the file by its real path.")

    def _check_folders(self) -> None:
        for path, file in self.change.after.items():
            if file:
                self._check_above(path)

    def _check_untold_damage(self, parts: Sequence[FilePatch]) -> None:
        """What happened to one file's hunks happened to all, also where no old line shows it."""
        seen = {damage for damage in _TRACES if any(damage in repair for repair in self.change.repairs)}
        if any(hunk.is_bare for part in parts for hunk in part.hunks):
            seen.add(FLATTENED)
        if FLATTENED in seen and self.contradicted:
            raise _misfit(
                self.contradicted[0],
                "is ambiguous: the patch lost its indentation, and no repair gives the blob id",
            )
        for path, part in self.unverified:
            added = b"".join(text for hunk in part.hunks for kind, text in hunk.lines if kind == ADDED)
            traces = {damage for damage, trace in _TRACES.items() if re.search(trace, added)}
            # A file that is itself a diff has lines with one leading space.
            is_flat = FLATTENED in traces and not re.search(rb"(?m)  |\t|^@@ -", added)
            if is_flat and (FLATTENED in seen or (part.old_path is None and part.new_id)):
                raise _misfit(
                    path, "is ambiguous: the patch lost its indentation, and nothing shows what it was"
                )
            if is_flat and part.old_path is None:
                self.change.warnings.append(f"{path} is indented by one space. Was the patch pasted?")
            old = self.change.before.get(path)
            uses_tabs = old is not None and b"\n\t" in old.data and b"\n  " not in old.data
            if EXPANDED in traces and b"\t" not in added and (uses_tabs or EXPANDED in seen):
                self.change.warnings.append(f"The lines added to {path} may have lost their tabs.")
                if EXPANDED in seen and path not in self.contradicted and has_terminal_stops(added):
                    self.untabbed[part.hunks] = path
            if ESCAPED in traces & seen:
                raise _misfit(
                    path, "is ambiguous: its added lines hold HTML entities, as the damaged rest does"
                )
            if ESCAPED in traces and not re.search(rb"[<>]", added):
                self.change.warnings.append(f"The lines added to {path} hold HTML entities. Is that meant?")


def _binary_data(part: FilePatch, data: bytes) -> bytes:
    path = part.paths[0]
    block = part.binary[0] if part.binary else None
    is_base = has_id(data, part.old_id) or part.old_path is None
    if block is None and not (is_base and part.new_path is None):
        raise _misfit(
            path, "is binary, and the patch holds no data for it", "Make the patch with git diff --binary."
        )
    if not is_base:
        raise _misfit(path, "is not the binary file that the patch was made for")
    result = apply_binary(block, data) if block else b""
    if result is None or (part.new_path and not has_id(result, part.new_id)):
        raise _misfit(path, "does not get the blob id that the patch names: its binary data is corrupt")
    return result


def _misfit(path: str, cause: str, hint: str = _REBASE) -> MisfitError:
    return MisfitError(f"{path} {cause}.", hint=hint, details={"file": path})


def _hunk_misfit(part: FilePatch, error: HunkError) -> MisfitError:
    hunk, cause = part.hunks[error.index], error.cause
    if isinstance(error, NoMatchError) and part.unended and hunk is part.hunks[-1]:
        cause += ", and the patch ends in the middle of a line, so it may be truncated"
    return MisfitError(
        f"Hunk {error.index + 1} of {part.paths[-1]} (line {hunk.old_start}) {cause}.",
        hint=_REBASE,
        details={"file": part.paths[-1], "hunk": error.index + 1},
    )
