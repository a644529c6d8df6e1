"""Apply the parts of a patch in turn at one strip level: create, edit, rename, copy and delete files."""

from collections.abc import Sequence
from itertools import groupby

from patchhub.diff.binary import apply_binary
from patchhub.diff.limits import MAX_EXPANDED_BYTES, enforce
from patchhub.diff.model import FilePatch, MisfitError, TruncatedError
from patchhub.diff.paths import locate, may_create, parents, require_safe
from patchhub.diff.place.placement import HunkError, NoMatchError, TruncatedHunkError
from patchhub.diff.repair.file import has_id, patch_file
from patchhub.diff.repair.shared_damage import SharedDamage
from patchhub.diff.result import REBASE, ApplyResult, misfit
from patchhub.diff.tree import REGULAR, SYMLINK, File, Tree


class Applier:
    def __init__(self, tree: Tree, level: int, prefix: str) -> None:
        self.change = ApplyResult(tree)
        self.level = level
        self.prefix = prefix
        self.at_commit: dict[str, File | None] = {}
        """What the current commit has overwritten so far. git renames and copies from the state before it."""
        self.leaving: set[str] = set()
        """The paths that the current commit renames away, and may therefore create again."""
        self.current: FilePatch | None = None
        self.uncopied: list[tuple[str, str, bytes]] = []
        self.shared_damage = SharedDamage(self.change)
        self.binary_bytes = 0

    def run(self, parts: Sequence[FilePatch]) -> ApplyResult:
        for _, group in groupby(parts, key=lambda part: part.commit):
            commit = list(group)
            self.at_commit = {}
            self.leaving = {self._locate(part).paths[-1] for part in commit if part.renames}
            for part in commit:
                self.current = part
                self._apply(self._locate(part))
            self._check_copies()
        self.current = None
        self._check_folders()
        self.shared_damage.check(parts)
        return self.change

    def _locate(self, raw: FilePatch) -> FilePatch:
        part = locate(raw, self.level, self.prefix, self.change)
        if part is None:
            raise misfit(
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
            raise misfit(source, "is to be deleted, but contains more than the patch removes")
        if part.new_path and mode == SYMLINK and (not data or b"\0" in data):
            raise misfit(target, "would be a symbolic link with no valid target")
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
            raise misfit(
                source,
                "does not exist",
                "Check the folder and the strip level. If the file has moved, use patchhub rebase.",
            )
        if part.old_path is None or (source != target and not part.uncopies):
            there = self.change.read(target)
            is_placeholder = there is not None and not there.data and part.hunks and not part.is_git
            if there and not is_placeholder and target not in self.leaving:
                raise misfit(target, "is to be created, but already exists")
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
            raise misfit(source, kinds, "Patch the file that holds the text.")

    def _data(self, part: FilePatch, old: File | None) -> bytes:
        path, data = part.paths[0], old.data if old else b""
        if part.binary:
            data = _binary_data(part, data)
            self.binary_bytes += len(data)
            enforce(self.binary_bytes, MAX_EXPANDED_BYTES, "bytes of binary data")
            return data
        if not part.hunks:
            return data
        if part.old_id != part.new_id and old and has_id(data, part.new_id) and not has_id(data, part.old_id):
            raise misfit(path, "has the blob id that the patch would give it, so its part is already applied")
        try:
            result = patch_file(part, data)
        except HunkError as error:
            raise hunk_error(part, error) from None
        self.shared_damage.note(part, data, result)
        return result.data

    def _check_copies(self) -> None:
        """Reversing a copy deletes it, which is allowed only if it equals its source."""
        while self.uncopied:
            copy, source, data = self.uncopied.pop()
            if (original := self.change.read(source)) is None or original.data != data:
                raise misfit(copy, f"is not the copy of {source} that the patch made")

    def _check_above(self, path: str) -> None:
        for folder in parents(path):
            if file := self.change.read(folder):
                what = (
                    "a symbolic link (symlink), which could lead outside the tree"
                    if file.mode == SYMLINK
                    else "a file"
                )
                raise misfit(path, f"is unsafe: {folder} is {what}", "Patch the file by its real path.")

    def _check_folders(self) -> None:
        for path, file in self.change.after.items():
            if file:
                self._check_above(path)


def _binary_data(part: FilePatch, data: bytes) -> bytes:
    path = part.paths[0]
    block = part.binary[0] if part.binary else None
    is_base = has_id(data, part.old_id) or part.old_path is None
    if block is None and not (is_base and part.new_path is None):
        raise misfit(
            path, "is binary, and the patch has no data for it", "Make the patch with git diff --binary."
        )
    if not is_base:
        raise misfit(path, "is not the binary file that the patch was made for")
    result = apply_binary(block, data) if block else b""
    if result is None or (part.new_path and not has_id(result, part.new_id)):
        raise misfit(path, "does not get the blob id that the patch names: its binary data is corrupt")
    return result


def hunk_error(part: FilePatch, error: HunkError) -> MisfitError:
    hunk, cause = part.hunks[error.index], error.cause
    if isinstance(error, NoMatchError) and part.unended and hunk is part.hunks[-1]:
        cause += ", and the patch ends in the middle of a line, so it may be truncated"
    return (TruncatedError if isinstance(error, TruncatedHunkError) else MisfitError)(
        f"Hunk {error.index + 1} of {part.paths[-1]} (line {hunk.old_start}) {cause}.",
        hint=REBASE,
        details={"file": part.paths[-1], "hunk": error.index + 1},
    )
