"""A quilt series: a folder of patches, and a `series` file that lists them with `-pN` and `-R`."""

import codecs
import os
import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from patchhub.conditions.syntax import ALWAYS, Condition
from patchhub.diff import read_patch
from patchhub.diff.paths import why_unsafe
from patchhub.errors import InputError
from patchhub.packaging.files import Edits
from patchhub.packaging.formats.adapter import Adapter
from patchhub.packaging.model import Definition, PatchEntry, Reading, empty_patch, patch_name
from patchhub.rebase.history.find_base import PatchInput

SERIES = "series"

_COMMENT = re.compile(r"(?:^|\s)#.*", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class _Entry(PatchEntry):
    series: Path


class Quilt(Adapter):
    def main_file(self, path: Path) -> Path:
        if not path.is_dir():
            return path
        below = path / "patches" / SERIES
        return below if below.is_file() and not (path / SERIES).exists() else path / SERIES

    def defines(self, file: Path) -> bool:
        return file.name.endswith(SERIES) or file.name == "changelog"

    def places(self, top: Path, definitions: Sequence[Path]) -> Sequence[Path]:
        return list(dict.fromkeys(map(self.main_file, definitions)))

    def read(self, path: Path) -> Reading:
        path = self.main_file(path)
        definition = Definition(format="quilt", name="", path=path, file=self.files.shown(path), is_main=True)
        self.add_series(definition, path, ALWAYS)
        return Reading([definition])

    def add_series(self, definition: Definition, series: Path, when: Condition) -> None:
        entries = definition.patches = list(definition.patches)
        for number, line in enumerate(self._lines(series), start=1):
            if _words(line):
                entry = self._entry(series, number, line)
                if not entry.data:
                    definition.remarks.append(empty_patch(entry.name, entry.file, number))
                    continue
                if any(it.path == entry.path and it.file == entry.file for it in entries):
                    raise InputError(f"{entry.file} lists {entry.name} twice.", hint=f"Remove line {number}.")
                entries.append(replace(entry, name=definition.free_name(patch_name(entry.name)), when=when))

    def _entry(self, series: Path, number: int, line: str) -> PatchEntry:
        (name, *options), shown = _words(line), self.files.shown(series)
        levels = [int(it[2:].replace("ab", "1")) for it in options if re.fullmatch(r"-p(?:\d{1,2}|ab)", it)]
        if why_unsafe(posixpath.normpath(name)) or len(levels) + options.count("-R") != len(options):
            raise InputError(
                f"Line {number} of {shown} is not a patch in this folder with -pN or -R: " + line.strip(),
                hint="Correct the line. Guards and other options are not supported.",
            )
        path = series.parent / posixpath.normpath(name)
        data = self.files.read(path)
        try:
            header = read_patch(data).provenance if data else None
        except InputError as error:
            raise InputError(f"{name}: {error.message}", hint=error.hint) from None
        return _Entry(
            name=name,
            file=shown,
            line=number,
            why=(header.reason or header.subject) if header else "",
            link=header.links[0] if header and header.links else "",
            path=path,
            data=data,
            strip=levels[-1] if levels else None,
            reverse="-R" in options,
            series=series,
        )

    def remove(self, definition: Definition, entry: PatchEntry) -> Edits:
        """Comments stay: one over a line is as often a heading, or a patch that is switched off."""
        return self._with_line(entry, lambda _: "")

    def use_plain_patch(self, definition: Definition, entry: PatchEntry) -> Edits:
        if not entry.reverse and entry.strip in {None, 1}:
            return {}
        return self._with_line(entry, lambda line: re.sub(r"(?:[ \t]+-(?:p\w+|R))+", "", line, count=1))

    def _with_line(self, entry: PatchEntry, change: Callable[[str], str]) -> Edits:
        assert isinstance(entry, _Entry)  # noqa: S101
        lines = self._lines(entry.series)
        lines[entry.line - 1] = change(lines[entry.line - 1])
        return {entry.series: os.fsencode("".join(lines))}

    def other_user(self, definition: Definition, patch_file: Path) -> Path | None:
        """A further series beside ours, such as `series.hurd`, which the build's own rules may choose."""
        own = {it.series for it in definition.patches if isinstance(it, _Entry)}
        for folder in {it.parent for it in own}:
            for other in sorted({*folder.glob("series*"), *folder.glob("*.series")} - own):
                is_backup = other.name.endswith(("~", ".orig", ".bak", ".rej"))
                if not is_backup and patch_file in (folder / it for it in self.names(other)):
                    return other
        return None

    def names(self, series: Path) -> list[str]:
        """The file names that a series lists, if there is one."""
        lines = self._lines(series) if series.is_file() else []
        return [name for line in lines for name in _words(line)[:1]]

    def inputs(self, series: Path, strip: int | None, directory: str) -> list[PatchInput]:
        """The patches under their file names. `strip` is for the lines that have no `-p`."""
        (definition,) = self.read(series).definitions
        if empty := next(iter(definition.remarks), None):
            raise InputError(empty.message, hint=f"Restore it, or remove line {empty.line} of {empty.file}.")
        entries = definition.patches
        if not entries:
            raise InputError(f"{series} lists no patch.", hint="Put one file name on each line.")
        return [
            PatchInput(
                name, read_patch(it.data), strip if it.strip is None else it.strip, directory, it.reverse
            )
            for name, it in zip(self.names(series), entries, strict=True)
        ]

    def for_p1(self, series: Path, kept: Collection[str]) -> bytes:
        """The series with only the `kept` file names, without their options, and with every comment."""
        lines = []
        for line in self._lines(series):
            name, *options = _words(line) or [""]
            if not name or name in kept:
                comment = _COMMENT.search(line)
                lines.append(name + (comment[0] if comment else "\n") if options else line)
        return os.fsencode("".join(line if line.endswith("\n") else f"{line}\n" for line in lines))

    def _lines(self, series: Path) -> list[str]:
        if b"\0" in (data := self.files.read(series)):
            raise InputError(f"{self.files.shown(series)} is not UTF-8 text.", hint="Save it as that.")
        return [os.fsdecode(it) for it in data.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)]


FORMAT = Quilt


def _words(line: str) -> list[str]:
    return _COMMENT.sub("", line).split()
