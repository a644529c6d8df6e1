"""The merged files, with the lines that each hunk put there."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from patchhub.rebase.code.languages import language_of
from patchhub.rebase.code.mentions import Mention
from patchhub.rebase.code.parsing import MAX_LINE, parsed
from patchhub.rebase.code.text import Text, code_of, words
from patchhub.rebase.hunks import Hunk, Placement
from patchhub.rebase.place.files import FileMerge
from patchhub.rebase.steps import Step

_CALLED = re.compile(rb"\b([A-Za-z_]\w+)\s*(?:<[^<>()]*>\s*)?\(")
_LONGEST_CALL = 40
# Too common to be worth a look. A keyword that is missing here costs time, and changes no verdict.
KEYWORDS = frozenset(
    b"""and as auto bool break case char class const continue def default define defined do double elif else
    elseif endif enum extern false False fi float fn for from func function if ifdef ifndef import in include
    inline int is let long None not NULL nullptr or pub return self set short sizeof static struct switch then
    this true True try typedef unsigned use var void while with""".split()
)


class Finding(NamedTuple):
    """A doubt about one hunk in one file, and any name that its proposal replaces."""

    hunk: Hunk
    path: str
    step: Step
    evidence: str
    rename: tuple[bytes, bytes] | None = None
    more: Placement | None = None
    """Another place that the hunk concerns. The hunk itself is then not in doubt."""


@dataclass(frozen=True, eq=False)
class PatchedFile:
    new: Text
    """Upstream's file."""
    places: Sequence[Placement]
    """In order, and all with lines."""

    @property
    def old(self) -> Text:
        return self.places[0].hunk.old

    @property
    def ours(self) -> Text:
        return self.places[0].hunk.ours

    @property
    def is_drifted(self) -> bool:
        return self.new.data != self.old.data

    @cached_property
    def result(self) -> Text:
        if not self.is_drifted and len(self.places) == 1 and self.places[0].placed_by == Step.WHOLE_FILE:
            return Text(self.new.path, self.ours.data)
        lines: list[bytes] = []
        done = 0
        for place in self.places:
            lines += [*self.new.lines[done : place.span.start], *(place.lines or ())]
            done = place.span.stop
        return Text(self.new.path, b"".join([*lines, *self.new.lines[done:]]))

    @cached_property
    def rows(self) -> Sequence[range]:
        """Where each placement's lines are in the result."""
        found, shift = [], 0
        for place in self.places:
            start, size = place.span.start + shift, len(place.lines or ())
            found.append(range(start, start + size))
            shift += size - len(place.span)
        return found

    def place_at(self, row: int) -> Placement | None:
        """None for a line that is upstream's."""
        index = bisect_right(self.rows, row, key=lambda rows: rows.start) - 1
        return self.places[index] if index >= 0 and row in self.rows[index] else None

    @cached_property
    def fresh(self) -> set[bytes]:
        """The words that a hunk adds more often than it removes them."""
        gains = (words(_code(it.lines or ())) - words(it.new.cut(it.span)) for it in self.places)
        return {word for gain in gains for word in gain} - KEYWORDS

    @cached_property
    def called(self) -> set[bytes]:
        """The names that seem to be called in the hunks, or in a statement that a hunk continues."""
        lines: list[bytes] = []
        for place in self.places:
            start = place.span.start
            while start > max(place.span.start - _LONGEST_CALL, 0) and _is_open(self.new.lines[start - 1]):
                start -= 1
            lines += [*self.new.lines[start : place.span.start], *(place.lines or ())]
        return set(_CALLED.findall(b"".join(_code(lines)))) - KEYWORDS

    def added(self, name: bytes) -> Iterator[tuple[Placement, Mention]]:
        """The mentions of a name in the patch's lines."""
        code = parsed(self.result)
        return (
            (place, it) for it in (code.mentions(name) if code else ()) if (place := self.place_at(it.row))
        )

    def finding(self, place: Placement, step: Step, evidence: str) -> Finding:
        return Finding(place.hunk, self.new.path, step, evidence)

    def missing(self, place: Placement, name: bytes, renamed_to: bytes | None, where: str) -> Finding:
        if renamed_to:
            evidence = (
                f"upstream renamed {name.decode()} to {renamed_to.decode()}, and the proposal follows it"
            )
            return self.finding(place, Step.RENAMED_IDENTIFIER, evidence)._replace(rename=(name, renamed_to))
        evidence = f"the added lines use {name.decode()}, which {where} no longer has"
        return self.finding(place, Step.MISSING_IDENTIFIER, evidence)


def _code(lines: Sequence[bytes]) -> list[bytes]:
    return [line for line in code_of(lines) if len(line) <= MAX_LINE]


def _is_open(line: bytes) -> bool:
    return line.rstrip().endswith((b",", b"(", b"[", b"]"))


def patched_files(merges: Sequence[FileMerge]) -> list[PatchedFile]:
    """The files with a grammar that the patch adds lines to."""
    by_path = defaultdict(list)
    for place in (place for merge in merges for place in merge.placements):
        if place.lines is not None and language_of(place.new.path):
            by_path[place.new.path].append(place)
    return [
        PatchedFile(places[0].new, sorted(places, key=lambda place: (place.span.start, place.span.stop)))
        for places in by_path.values()
        if any(place.lines for place in places)
    ]
