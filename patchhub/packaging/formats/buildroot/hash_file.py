"""A `.hash` file: lines of an algorithm, a digest and a file name, with comments on where they come from."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from patchhub.packaging.files import Edits, PackageFiles
from patchhub.packaging.formats.adapter import ByHandError
from patchhub.packaging.formats.buildroot.makefile import decode, encode, is_text, lines_of

UNCHECKED = "# Locally computed, and not yet checked as follows"

_ALGORITHMS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
_ROW = re.compile(r"[\s\ufeff]*(?P<algorithm>\w+)\s+(?P<digest>\S+)\s+(?P<name>\S.*?)\s*")
_CLAIM = re.compile(r"(?i)://|\b(?:from|sign\w*|pgp|gpg|upstream|verif\w+|check(?:ed|ing)|announce\w*)\b")


class HashFile:
    """A file that is not there has no lines."""

    def __init__(self, path: Path, files: PackageFiles) -> None:
        self._path = path
        self._data = files.read(path) if files.exists(path) else b""
        text = decode(self._data)
        self._mark = "\ufeff" * text.startswith("\ufeff")
        self._lines = lines_of(text.removeprefix("\ufeff"))

    @property
    def edits(self) -> Edits:
        data = encode(self._mark + "".join(self._lines))
        return {} if data == self._data else {self._path: data}

    @property
    def is_text(self) -> bool:
        return is_text(self._data)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(row["name"] for _, row in self._rows()))

    def _rows(self, name: str | None = None) -> Iterator[tuple[int, re.Match[str]]]:
        for index, line in enumerate(self._lines):
            if (row := _ROW.fullmatch(line)) and name in {None, row["name"]}:
                yield index, row

    def digest(self, name: str, algorithm: str) -> str | None:
        return next((row["digest"] for _, row in self._rows(name) if row["algorithm"] == algorithm), None)

    def update(self, name: str, new_name: str, digest: Callable[[str], str]) -> bool:
        """Compute each of a file's hashes again, by its algorithm. True if one of them has changed."""
        is_changed = False
        for index, row in self._rows(name):
            if row["algorithm"] not in _ALGORITHMS:
                raise ByHandError(f"Correct line {index + 1} of {self._path.name}: it names no known hash.")
            line, value = row.string, digest(row["algorithm"])
            gap = line[row.end("digest") : row.start("name")]
            self._lines[index] = (
                line[: row.start("digest")] + value + gap + new_name + line[row.end("name") :]
            )
            is_changed |= value != row["digest"].lower()
        return is_changed

    def remove(self, name: str) -> None:
        """With the comments that are about this file alone."""
        for index, _ in reversed(list(self._rows(name))):
            is_last = not _ROW.fullmatch("".join(self._lines[index + 1 : index + 2]))
            del self._lines[self._comment_start(index) if is_last else index : index + 1]

    def reword(self, name: str, moved: Callable[[str], str]) -> bool:
        """Update the comments over a file's hashes. True if they claim a check that we did not make."""
        has_claim = False
        for index, _ in reversed(list(self._rows(name))):
            start = self._comment_start(index)
            comment = [moved(it) for it in self._lines[start:index] if it.strip() != UNCHECKED]
            if _CLAIM.search("".join(comment)):
                comment.insert(0, UNCHECKED + comment[0][len(comment[0].rstrip("\r\n")) :])
                has_claim = True
            self._lines[start:index] = comment
        return has_claim

    def _comment_start(self, index: int) -> int:
        while index and self._lines[index - 1].lstrip().startswith("#"):
            index -= 1
        return index
