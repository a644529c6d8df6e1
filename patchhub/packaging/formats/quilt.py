"""A quilt series: a folder of patches, and a `series` file that lists them with `-pN` and `-R`."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from patchhub.diff import read_patch
from patchhub.diff.paths import why_unsafe
from patchhub.errors import InputError
from patchhub.packaging.files import Edits
from patchhub.packaging.formats.adapter import Adapter
from patchhub.packaging.model import Definition, PatchEntry, Reading, patch_name
from patchhub.rebase.history.find_base import PatchInput

SERIES = "series"

_COMMENT = re.compile(r"(?:^|\s)#.*", re.DOTALL)


class Quilt(Adapter):
    def main_file(self, path: Path) -> Path:
        return path / SERIES if path.is_dir() else path

    def read(self, path: Path) -> Reading:
        path = self.main_file(path)
        entries: list[PatchEntry] = []
        definition = Definition(
            format="quilt", name="", path=path, file=self.files.shown(path), is_main=True, patches=entries
        )
        for number, line in enumerate(self._lines(path), start=1):
            entries += [self._entry(definition, number, line)] if _words(line) else []
        return Reading([definition])

    def _entry(self, definition: Definition, number: int, line: str) -> PatchEntry:
        name, *options = _words(line)
        levels = [int(option[2:]) for option in options if re.fullmatch(r"-p\d{1,2}", option)]
        if why_unsafe(name) or len(levels) + options.count("-R") != len(options):
            raise InputError(
                f"Line {number} of {definition.file} is not a patch in this folder with -pN or -R: "
                + line.strip(),
                hint="Correct the line. Guards and other options are not supported.",
            )
        path = definition.path.parent / name
        if any(it.path == path for it in definition.patches):
            raise InputError(f"{definition.file} lists {name} twice.", hint=f"Remove line {number}.")
        data = self.files.read(path)
        try:
            header = read_patch(data).provenance
        except InputError as error:
            raise InputError(f"{name}: {error.message}", hint=error.hint) from None
        return PatchEntry(
            name=definition.free_name(patch_name(name)),
            file=definition.file,
            line=number,
            why=header.reason or header.subject,
            link=header.links[0] if header.links else "",
            path=path,
            data=data,
            strip=levels[-1] if levels else None,
            reverse="-R" in options,
        )

    def remove(self, definition: Definition, entry: PatchEntry) -> Edits:
        lines = self._lines(definition.path)
        del lines[entry.line - 1]
        return {definition.path: os.fsencode("".join(lines))}

    def names(self, series: Path) -> list[str]:
        """The file names that a series lists, if there is one."""
        lines = self._lines(series) if series.is_file() else []
        return [name for line in lines for name in _words(line)[:1]]

    def inputs(self, series: Path, strip: int | None, directory: str) -> list[PatchInput]:
        """The patches under their file names. `strip` is for the lines that have no `-p`."""
        entries = [entry for _, entry in self.read(series).entries]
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
        return os.fsdecode(self.files.read(series)).splitlines(keepends=True)


FORMAT = Quilt


def _words(line: str) -> list[str]:
    return _COMMENT.sub("", line).split()
