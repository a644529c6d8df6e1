"""Separate a copy's deliberate edits from the side effects of copying and building it."""

import os
import posixpath
import tempfile
from pathlib import Path

from patchhub.capture.build_output import BuildOutput
from patchhub.capture.folder import Copy, with_lf
from patchhub.diff.line_diff import split_lines
from patchhub.diff.paths import parents
from patchhub.diff.tree import EXECUTABLE, SYMLINK, File
from patchhub.upstream.git.repo import FOLDER, SUBMODULE, Snapshot


class Edits:
    def __init__(self, copy: Copy, release: Snapshot, prefix: str, *, everything: bool) -> None:
        self.copy, self.release, self.prefix = copy, release, prefix
        self.entries = release.repo.entries(release.commit, prefix.rstrip("/"))
        self.files: dict[str, File | None] = {}
        self.left_out: dict[str, str] = {}
        self.warnings: list[str] = []
        shared = sorted(copy.paths & self.entries.keys())
        self.shared = len(shared)
        self.same = sum(self.entries[path].id in copy.ids(path) for path in shared)
        self._compare(shared, everything=everything)
        new = sorted(copy.paths - self.entries.keys())
        gone = sorted(
            path for path in self.entries.keys() - copy.paths if self.entries[path].mode != SUBMODULE
        )
        self.files |= {path: copy.read(path) for path in self._filter_new(new, everything=everything)}
        self.files |= dict.fromkeys(gone if everything else self._filter_missing(gone))
        if copy.is_crate:
            self.warnings.append(
                "cargo has rewritten Cargo.toml, so Cargo.toml.orig was compared in its place."
            )

    def _compare(self, shared: list[str], *, everything: bool) -> None:
        local = {path: file for path in shared if (file := self.copy.read(path))}
        modes = [(file.mode, self.entries[path].mode) for path, file in local.items() if file.mode != SYMLINK]
        # A zip file or a Windows disk gives every file the same mode.
        lost_modes = (
            len({ours for ours, _ in modes}) == 1 and sum(ours != theirs for ours, theirs in modes) > 1
        )
        for path, file in local.items():
            entry = self.entries[path]
            old = (
                None
                if (file.blob_id, file.mode) == (entry.id, entry.mode)
                else self.release.read(self.prefix + path)
            )
            if old is None:
                continue
            new = file if everything else self._as_edited(path, file, old, lost_modes=lost_modes)
            if new != old:
                self.files[path] = new

    def _as_edited(self, path: str, file: File, old: File, *, lost_modes: bool) -> File:
        if old.mode == SYMLINK != file.mode:
            target = posixpath.join(posixpath.dirname(self.prefix + path), os.fsdecode(old.data))
            linked = self.release.read(posixpath.normpath(target))
            if with_lf(file.data) in {old.data, linked and with_lf(linked.data)}:
                self.left_out[path] = "a link that was copied as a file"
                return old
        if (
            lost_modes
            and EXECUTABLE in {file.mode, old.mode}
            and file.mode != old.mode != SYMLINK != file.mode
        ):
            self.left_out[path] = "only its mode: the copy has lost the modes"
            file = File(file.data, old.mode)
        plain = with_lf(file.data)
        if (
            plain != file.data
            and b"\r" not in old.data
            and file.data.count(b"\r\n") == file.data.count(b"\n")
        ):
            self.left_out[path] = "only its CRLF line ends"
            file = File(plain, file.mode)
        return file

    def _filter_new(self, paths: list[str], *, everything: bool) -> list[str]:
        theirs = {folder for path in self.entries for folder in parents(path)}
        built = BuildOutput(self.copy.paths)
        rest = []
        for path in paths:
            folders = [folder for folder in parents(path) if folder not in theirs]
            mount = next((f for f in folders if f in self.entries and self.entries[f].mode != FOLDER), None)
            output = next(filter(built.is_folder, folders), None)
            if mount and self.entries[mount].mode == SUBMODULE:
                self.left_out[f"{mount}/"] = "a submodule"
            elif output and not everything:
                self.left_out[f"{output}/"] = "build output"
            elif built.is_file(path) and not everything:
                self.left_out[path] = "build output"
            else:
                rest.append(path)
        if everything:
            return rest
        self.left_out |= dict.fromkeys(self._ignored(rest), "ignored by .gitignore")
        programs = (
            p
            for p in rest
            if p not in self.left_out and (f := self.copy.read(p)) and f.data[:4] == b"\x7fELF"
        )
        self.left_out |= dict.fromkeys(list(programs), "build output")
        return [path for path in rest if path not in self.left_out]

    def _ignored(self, paths: list[str]) -> list[str]:
        """The paths ignored by the copy's .gitignore files, or by upstream's in and above the folder."""
        if not paths:
            return []
        full = [self.prefix + path for path in paths]
        with tempfile.TemporaryDirectory() as scratch:
            for folder in {"", *(folder for path in full for folder in parents(path))}:
                name = posixpath.join(folder, ".gitignore")
                own = self.copy.read(name.removeprefix(self.prefix)) if name.startswith(self.prefix) else None
                if rules := own or self.release.read(name):
                    Path(scratch, folder).mkdir(parents=True, exist_ok=True)
                    Path(scratch, name).write_bytes(rules.data)
            options = ("-C", scratch, f"--work-tree={scratch}", "--no-literal-pathspecs")
            asked = b"".join(b"./%s\0" % os.fsencode(path) for path in full)
            output = self.release.repo.run(
                *options, "check-ignore", "--no-index", "-z", "--stdin", data=asked, ok=(0, 1)
            )
        return [path.removeprefix(f"./{self.prefix}") for path in os.fsdecode(output).split("\0")[:-1]]

    def _filter_missing(self, paths: list[str]) -> list[str]:
        """The missing files that count as deleted: moved, or a few gone from copied folders."""
        moved = self._moved(paths)
        deleted = []
        for path in (path for path in paths if path not in moved):
            if folder := next((f for f in parents(path) if f not in self.copy.folders), None):
                self.left_out[f"{folder}/"] = "not copied"
            elif posixpath.basename(path).startswith("."):
                self.left_out[path] = "not copied"
            else:
                deleted.append(path)
        if len(deleted) > max(3, self.shared // 2) or len(deleted) >= max(2, self.shared):
            self.left_out |= dict.fromkeys(deleted, "not copied")
            return sorted(moved)
        return sorted([*moved, *deleted])

    def _moved(self, gone: list[str]) -> set[str]:
        """The files that moved: identical content, or the same name and most of the same lines."""
        new = {
            path: file for path, file in self.files.items() if file and file.data and path not in self.entries
        }
        ids = {file.blob_id for file in new.values()}
        by_name = {posixpath.basename(path): file for path, file in new.items()}
        moved = {path for path in gone if self.entries[path].id in ids}
        for path in gone:
            file = by_name.get(posixpath.basename(path))
            if file and (old := self.release.read(self.prefix + path)):
                ours, theirs = set(split_lines(file.data)), set(split_lines(old.data))
                if 2 * len(ours & theirs) > len(ours | theirs):
                    moved.add(path)
        return moved
