"""The files that a refresh changes. Each edit is read back before it counts, and all are written or none."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from patchhub.errors import InputError, PatchhubError
from patchhub.files import write_files
from patchhub.packaging.carry import Step
from patchhub.packaging.fetch import packed
from patchhub.packaging.formats.nix import edits
from patchhub.packaging.formats.nix.reading import Reading, read_path
from patchhub.packaging.formats.nix.syntax import NixFiles
from patchhub.packaging.model import Definition, PatchEntry


class _Meaning(NamedTuple):
    """What an entry does, wherever it is written."""

    package: str
    origin: Path | str
    when: str
    parameters: tuple[str, ...]


def _entries(reading: Reading) -> list[tuple[Definition, PatchEntry]]:
    return [(derivation, diff) for derivation in reading.derivations for diff in derivation.diffs]


def _meanings(reading: Reading) -> list[_Meaning]:
    return [_Meaning(it.name, d.path or d.url, str(d.when), d.parameters) for it, d in _entries(reading)]


class Changes:
    def __init__(self, file: Path, reading: Reading) -> None:
        self._file, self._first, self._reading = file, reading, reading
        self.files: dict[Path, bytes] = {}
        self.deleted: list[Path] = []
        self._originals: dict[Path, bytes | None] = {}

    def make(self, steps: Sequence[Step]) -> None:
        """From the last entry to the first, so that a comment over several goes with the last to go."""
        diffs = [diff for _, diff in _entries(self._first)]
        for step in reversed(steps):
            index = next(n for n, diff in enumerate(diffs) if diff is step.diff)
            if step.report.action == "rewrite":
                self._rewrite(step, steps)
            elif step.report.action != "none":
                self._edit(step, index)
        for step in steps:
            path = step.diff.path
            if path and step.report.action == "remove" and path not in self.deleted and self._is_orphan(path):
                self.deleted.append(path)
                self._originals[path] = step.diff.data

    def _rewrite(self, step: Step, steps: Sequence[Step]) -> None:
        agreeing = [it.diff for it in steps if it.data == step.data or it.report.status == "unused"]
        path = step.diff.path
        if path is None or any(it.path == path and it not in agreeing for _, it in _entries(self._first)):
            _by_hand(
                step, "Another entry of the file needs the old form, so give this one a copy of its own."
            )
            return
        if other := self._other_user(path):
            name = NixFiles().shown(other)
            _by_hand(step, f"{name} uses its file too, so give this entry a copy of its own.")
            return
        self.files[path], self._originals[path] = packed(step.data, path.suffix), step.diff.data

    def _other_user(self, path: Path) -> Path | None:
        """A Nix file near the expression or the patch, such as another version's, that has its path."""
        own = {it.document.path for _, diff in _entries(self._first) for it in (diff.place, diff.element)}
        literal = re.compile(rb"(?m)^[^#\n]*?(?<![\w./+-])([\w./+-]*/%b)" % re.escape(os.fsencode(path.name)))
        for file in sorted({*self._file.parent.rglob("*.nix"), *path.parent.rglob("*.nix")} - own):
            named = literal.findall(file.read_bytes()) if file.is_file() else []
            if any(Path(os.path.normpath(file.parent / os.fsdecode(it))) == path for it in named):
                return file
        return None

    def _edit(self, step: Step, index: int) -> None:
        element = _entries(self._reading)[index][1].element
        document, wanted = element.document, _meanings(self._reading)
        if step.report.action == "remove":
            trial = {document.path: edits.remove_entry(element)}
            del wanted[index]
        else:
            names = (f"{step.diff.name}{f'-{n}' * (n > 1)}.patch" for n in count(1))
            path = next(
                it for it in map(document.beside, names) if not os.path.lexists(it) and it not in self.files
            )
            trial = {document.path: edits.replace_entry(element, f"./{path.name}"), path: step.data}
            wanted[index] = wanted[index]._replace(origin=path)
        with suppress(InputError):
            reading = read_path(self._file, NixFiles(edited=self.files | trial))
            if _meanings(reading) == wanted and _unread(reading) == _unread(self._reading):
                self._originals = dict.fromkeys(trial) | {document.path: document.data} | self._originals
                self.files, self._reading = self.files | trial, reading
                return
        verb = "Remove" if step.report.action == "remove" else "Replace"
        _by_hand(step, f"{verb} the entry yourself: an edit there would change other entries too.")

    def _is_orphan(self, path: Path) -> bool:
        """No Nix file in the expression's folder names it any more."""
        folder = self._file.parent
        if not path.is_relative_to(folder) or any(it.path == path for _, it in _entries(self._reading)):
            return False
        texts = (self.files.get(it) or it.read_bytes() for it in folder.rglob("*.nix") if it.is_file())
        return not any(os.fsencode(path.name) in text for text in texts)

    def leftovers(self) -> Iterator[str]:
        old, new = NixFiles(), NixFiles(edited=self.files)
        for path in self.files:
            if path.suffix == ".nix":
                yield from edits.leftovers(old.document(path), new.document(path))
        known = [replace(it, line=0) for it in self._first.remarks]
        for remark in self._reading.remarks:
            if replace(remark, line=0) not in known:
                yield f"{remark.file}:{remark.line} defines a patch that is no longer used."

    def write(self) -> None:
        if changed := self._changed():
            raise InputError(
                f"{changed[0]} changed during the refresh. Nothing was written.", hint="Run it again."
            )
        try:
            write_files(self.files)
            for path in self.deleted:
                path.unlink()
        except BaseException as error:
            self._undo()
            if isinstance(error, OSError):
                raise PatchhubError(
                    f"Cannot write {error.filename2 or error.filename}: {error.strerror}. "
                    "Nothing was changed.",
                    hint="Check the permissions and the free space.",
                ) from None
            raise

    def _changed(self) -> list[Path]:
        return [
            it for it, old in self._originals.items() if (it.read_bytes() if it.exists() else None) != old
        ]

    def _undo(self) -> None:
        for path in self._changed():
            if (original := self._originals[path]) is None:
                path.unlink()
            else:
                write_files({path: original})


def _unread(reading: Reading) -> int:
    return sum(len(it.unread) for it in reading.derivations)


def _by_hand(step: Step, advice: str) -> None:
    step.report.action = "by-hand"
    step.report.reason += f" {advice}"
    step.report.proposal = step.data.decode(errors="replace") or None
