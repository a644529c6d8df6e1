"""The edits of a refresh. Each is read back before it counts, and all are written or none."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from patchhub.errors import InputError, PatchhubError
from patchhub.files import write_files
from patchhub.packaging.carry import CarriedPatch
from patchhub.packaging.files import Edits
from patchhub.packaging.formats.adapter import Adapter
from patchhub.packaging.model import Definition, Reading
from patchhub.packaging.refresh.patch_files import compress, for_the_build
from patchhub.packaging.refresh.report import PatchReport


class _Meaning(NamedTuple):
    """What an entry does, wherever it is written."""

    package: str
    origin: Path | str
    when: str
    parameters: tuple[str, ...]


def _meanings(reading: Reading) -> list[_Meaning]:
    return [
        _Meaning(owner.name, it.path or it.url, str(it.when), it.parameters) for owner, it in reading.entries
    ]


def _unread(reading: Reading) -> int:
    return sum(len(it.unread) for it in reading.definitions)


class _ByHandError(Exception):
    """Why an edit is left to the maintainer."""


class Editor:
    """Collects the edits in memory. `definition` is one of those in `reading`, which was read from `file`."""

    def __init__(self, adapter: Adapter, file: Path, reading: Reading, definition: Definition) -> None:
        self._file, self._definition = file, definition
        self._original, self._first = adapter, reading
        self._adapter, self._reading = adapter, reading
        self._before = adapter.files.seen

    @property
    def edits(self) -> Edits:
        return self._adapter.files.edits

    def make(self, steps: Sequence[CarriedPatch], reports: Sequence[PatchReport]) -> None:
        """From the last entry to the first, so that a comment over several goes with the last to go."""
        for step, report in zip(reversed(steps), reversed(reports), strict=True):
            data = b""
            try:
                if report.action == "remove":
                    self._remove(step)
                elif step.new and report.action != "none":
                    data = for_the_build(step.new.patch.data, step.entry, self._definition)
                    self._rewrite(step, data, steps) if step.entry.path else self._vendor(step, data)
            except (_ByHandError, InputError) as error:
                report.action, report.proposal = "by-hand", data.decode(errors="replace") or None
                report.reason += f" {error}"

    def _index(self, step: CarriedPatch) -> int:
        return next(n for n, (_, entry) in enumerate(self._first.entries) if entry is step.entry)

    def _rewrite(self, step: CarriedPatch, data: bytes, steps: Sequence[CarriedPatch]) -> None:
        path = step.entry.path or Path()
        agreeing = [it.entry for it in steps if it.status == "unused" or _same_bytes(it, step)]
        if any(it.path == path and it not in agreeing for _, it in self._first.entries):
            raise _ByHandError("Another entry needs the old form, so give this one a copy of its own.")
        if other := self._original.other_user(self._definition, path):
            name = self._original.files.shown(other)
            raise _ByHandError(f"{name} uses its file too, so give this entry a copy of its own.")
        self._take({path: compress(data, path.suffix)})

    def _remove(self, step: CarriedPatch) -> None:
        index, path, wanted = self._index(step), step.entry.path, _meanings(self._reading)
        del wanted[index]
        edits = dict(self._adapter.remove(*self._reading.entries[index]))
        is_own = path and path.is_relative_to(self._file.parent) and all(it.origin != path for it in wanted)
        if path and is_own and not self._adapter.edited(edits).is_named(self._definition, path):
            edits[path] = None
        self._try(edits, wanted, "Remove")

    def _vendor(self, step: CarriedPatch, data: bytes) -> None:
        index, wanted = self._index(step), _meanings(self._reading)
        names = (f"{step.entry.name}{f'-{n}' * (n > 1)}.patch" for n in count(1))
        while found := self._adapter.vendor(self._reading.entries[index][1], next(names)):
            path, edits = found
            if not os.path.lexists(path) and path not in self.edits:
                wanted[index] = wanted[index]._replace(origin=path)
                return self._try({**edits, path: data}, wanted, "Replace")
        raise _ByHandError("Save the new patch as a file, and use it in place of the download.")

    def _try(self, edits: Edits, wanted: list[_Meaning], verb: str) -> None:
        with suppress(InputError):
            reading = self._adapter.edited(edits).read(self._file)
            if _meanings(reading) == wanted and _unread(reading) == _unread(self._reading):
                self._reading = reading
                return self._take(edits)
        raise _ByHandError(f"{verb} the entry yourself: an edit there would change other entries too.")

    def _take(self, edits: Edits) -> None:
        self._adapter = self._adapter.edited(edits)

    def leftovers(self) -> Iterator[str]:
        yield from self._adapter.leftovers(self._original.files)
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
            _put(self.edits)
        except BaseException as error:
            _put({path: self._before.get(path) for path in self._changed()})
            if isinstance(error, OSError):
                raise PatchhubError(
                    f"Cannot write {error.filename2 or error.filename}: {error.strerror}. "
                    "Nothing was changed.",
                    hint="Check the permissions and the free space.",
                ) from None
            raise

    def _changed(self) -> list[Path]:
        return [it for it in self.edits if (it.read_bytes() if it.exists() else None) != self._before.get(it)]


def _same_bytes(one: CarriedPatch, other: CarriedPatch) -> bool:
    return bool(one.new and other.new and one.new.patch.data == other.new.patch.data)


def _put(edits: Edits) -> None:
    write_files({path: data for path, data in edits.items() if data is not None})
    for path, data in edits.items():
        if data is None:
            path.unlink()
