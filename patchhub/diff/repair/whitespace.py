"""Learn from a hunk's old lines what happened to its whitespace, and undo that in its added lines."""

import re
from collections import ChainMap
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from patchhub.diff.limits import MAX_FLATTENED, enforce_flattened
from patchhub.diff.memoize import memoize
from patchhub.diff.model import REMOVED, UNMARKED
from patchhub.diff.place.finder import without_end
from patchhub.diff.read.hunks import NBSP
from patchhub.diff.repair.alignment import Block, HunkAlignment, LinePair
from patchhub.diff.repair.indentation import Indenter, indent_of, indent_unit
from patchhub.diff.repair.inner_spaces import InnerSpaces
from patchhub.diff.repair.tabs import TAB_STYLES, Tabs

FLATTENED = "restored the indentation that was lost"
EXPANDED = "turned spaces back into tabs"
REINDENTED = "gave the added lines the file's indentation"


_MAX_GUESSED_LINES = 20_000


class Readings(NamedTuple):
    """Candidates for a block's added lines, likeliest first. Only a blob id can select a later one."""

    options: list[list[bytes]]
    sure: bool = True


def _line_end(line: bytes) -> bytes:
    return line[len(without_end(line)) :]


def _plain(text: bytes) -> bytes:
    return text.replace(NBSP, b" ").rstrip()


def _is_padded(pair: LinePair) -> bool:
    """A terminal has filled the line up with spaces."""
    ours, theirs = without_end(pair.patch), without_end(pair.file)
    return bool(ours.strip()) and ours.endswith(b" ") and theirs == theirs.rstrip()


class _Evidence:
    """Whitespace evidence from one hunk's old lines, cached for its blocks."""

    def __init__(self, pairs: Sequence[LinePair]) -> None:
        self._pairs = pairs

    @cached_property
    def is_marked(self) -> bool:
        return all(pair.kind != UNMARKED for pair in self._pairs)

    @cached_property
    def has_inner_tabs(self) -> bool:
        return any(b"\t" in pair.file.strip() for pair in self._pairs)

    @cached_property
    def ends_agree(self) -> set[bool]:
        ended = (pair for pair in self._pairs if pair.patch.endswith(b"\n") and pair.file.endswith(b"\n"))
        return {_line_end(pair.patch) == _line_end(pair.file) for pair in ended}

    @cached_property
    def _steps(self) -> list[tuple[bytes, bytes]]:
        return [(indent_of(_plain(p.patch)), indent_of(p.file)) for p in self._pairs if p.file.strip()]

    @cached_property
    def last_indents(self) -> dict[bytes, bytes]:
        """For each indent in the patch, the last indent that corresponds to it in the file."""
        return dict(self._steps)

    @cached_property
    def keeps_depths(self) -> bool:
        """Whether only indents differ, one for one and in the same order of depth."""
        steps = sorted(set(self._steps), key=lambda step: len(step[0].expandtabs()))
        return (
            len(self.last_indents) == len(steps)
            and all(len(a[1].expandtabs()) < len(b[1].expandtabs()) for a, b in pairwise(steps))
            and all(_plain(p.patch).strip() == _plain(p.file).strip() for p in self._pairs if p.file.strip())
        )


@memoize
def _evidence(found: HunkAlignment) -> _Evidence:
    return _Evidence(found.pairs)


class Damage:
    """What differs between the old lines of one file's hunks and that file."""

    def __init__(self, found: Sequence[HunkAlignment], lines: list[bytes]) -> None:
        self.lines = lines
        self.repairs: dict[str, None] = {}
        self.blocks = sum(len(one.blocks) for one in found)
        self._guesses_left = 5 * _MAX_GUESSED_LINES
        self._all = [pair for one in found for pair in one.pairs]
        self._added = [text for one in found for block in one.blocks for text in block.added]
        differing = [pair for pair in self._all if pair.patch != pair.file]
        self._differing = [pair for pair in differing if _plain(pair.patch) != _plain(pair.file)]
        self._padded = any(map(_is_padded, differing))
        self._has_nbsp = any(NBSP in pair.patch for pair in differing) or (
            any(re.match(rb"[ \t]*\xc2\xa0", text) for text in self._added)
            and not any(NBSP in line for line in lines)
        )
        if (
            any(without_end(pair.patch) != without_end(pair.file) for pair in differing)
            and not self._differing
        ):
            self.repairs["matched lines whose spaces differ"] = None

    @cached_property
    def _tabs(self) -> Tabs | None:
        pairs = [pair for pair in self._all if pair.kind != UNMARKED]
        if len(pairs) < len(self._all) or any(b"\t" in text for text in self._added):
            return None
        fitting = (s for s in TAB_STYLES if all(_plain(s.expand(p.file)) == _plain(p.patch) for p in pairs))
        return next(fitting, None)

    @cached_property
    def _is_flat(self) -> bool:
        texts = [*self._added, *(pair.patch for pair in self._all)]
        return not any(b"\t" in text or b"  " in _plain(text) for text in texts)

    @cached_property
    def _only_context_differs(self) -> bool:
        """Whether only context lines differ, by losing their first space or all their indentation."""
        return all(
            pair.kind != REMOVED and _plain(pair.patch) in {_plain(pair.file).lstrip(), _plain(pair.file)[1:]}
            for pair in self._differing
        )

    @cached_property
    def _unit(self) -> bytes:
        return indent_unit(self.lines)

    @cached_property
    def _gaps(self) -> InnerSpaces:
        return InnerSpaces(self.lines)

    @cached_property
    def _marks_indents(self) -> bool:
        """Whether a flattened line has kept one space, so that a line without it was never indented."""
        removed = (pair.patch for pair in self._all if pair.kind == REMOVED)
        return any(text.startswith((b" ", NBSP)) for text in (*self._added, *removed))

    def readings(self, found: HunkAlignment, block: Block, *, every: bool) -> Readings:
        """The candidates for the block's added lines. With `every`, the unlikely ones too."""
        added = [without_end(text) for text in block.added]
        if self._has_nbsp:
            added = [text.replace(NBSP, b" ") for text in added]
            self.repairs["turned non-breaking spaces back into spaces"] = None
        if self._padded:
            added = [text.rstrip() for text in added]
        options, sure = (
            self._indented(found, block, added, every=every)
            if any(map(bytes.strip, added))
            else Readings([added])
        )
        ends = self._ends(found, block)
        ended = [[text + end for text, end in zip(option, ends, strict=True)] for option in options]
        return Readings(
            [ended[0], block.added, *_invisible_repairs(ended[0]), *ended[1:]] if every else ended[:1], sure
        )

    def _indented(self, found: HunkAlignment, block: Block, added: list[bytes], *, every: bool) -> Readings:
        if not self._differing:
            if not (self._is_flat and any(text[:1] == b" " for text in added)):
                return Readings([added])
            if _evidence(found).is_marked:  # only the blob id can show a loss
                guess = every and self.blocks <= MAX_FLATTENED
                return Readings(
                    [added, *(self._restore_indents(block, added, every=True).options if guess else [])]
                )
        if self._tabs:
            self.repairs[EXPANDED] = None
            return self._with_tabs(self._tabs, found, block, added)
        if self._is_flat:
            enforce_flattened(self.blocks)
            self.repairs[FLATTENED] = None
            return self._restore_indents(block, added, every=every)
        if self._only_context_differs:
            self.repairs["matched context lines that had lost their indentation"] = None
            return Readings([added])
        self.repairs[REINDENTED] = None
        return _map_indents(_evidence(found), added)

    def _with_tabs(self, tabs: Tabs, found: HunkAlignment, block: Block, added: list[bytes]) -> Readings:
        own, whole = _Evidence(block.removed), _evidence(found)
        has_inner = (own if block.removed else whole).has_inner_tabs
        known = ChainMap(own.last_indents, whole.last_indents)

        def restored(text: bytes, *, inner: bool) -> bytes:
            tabbed = tabs.restore(text, inner=inner)
            indent = known.get(indent_of(text), indent_of(tabbed))
            modelled = self._gaps.modelled(block, text)
            fits = inner and modelled and tabs.expand(indent + modelled) == text
            return indent + (modelled if fits else tabbed.lstrip())

        return Readings(
            [[restored(text, inner=inner) for text in added] for inner in (has_inner, not has_inner)]
        )

    def _restore_indents(self, block: Block, added: list[bytes], *, every: bool) -> Readings:
        solid = [text for text in added if text.strip()]
        indenter = Indenter(block, solid, self.lines, self._unit, marked=self._marks_indents)
        spacings = self._gaps.spacings(block, added)
        options = []
        for indents in indenter.options():
            for texts in spacings:
                rest = iter(indents)
                options.append([next(rest) + text if text else b"" for text in texts])
            if not every or len(options) * len(added) > min(_MAX_GUESSED_LINES, self._guesses_left):
                break
        self._guesses_left -= len(options) * len(added)
        return Readings(options, indenter.is_sure())

    def _ends(self, found: HunkAlignment, block: Block) -> list[bytes]:
        """The patch's own line ends if its old lines have the file's; if not, those of the line nearby."""
        ends = [_line_end(text) for text in block.added]
        if not self.lines or not ends:
            return ends
        row = min(block.start - (not block.removed), len(self.lines) - 1)
        usual = _line_end(self.lines[max(row, 0)]) or _line_end(self.lines[max(row - 1, 0)]) or b"\n"
        agreements = _evidence(found).ends_agree
        if False in agreements or (not agreements and self._is_crlf):
            ends = [usual if end.endswith(b"\n") else end for end in ends]
        last = block.removed[-1:] if block.end == len(self.lines) else []
        if any(pair.patch.endswith(b"\n") != pair.file.endswith(b"\n") for pair in last):
            ends[-1] = _line_end(last[0].file)
        if ends != [_line_end(text) for text in block.added]:
            self.repairs["gave the added lines the file's line ends"] = None
        return ends

    @cached_property
    def _is_crlf(self) -> bool:
        return len(self.lines) > 1 and all(line.endswith(b"\r\n") for line in self.lines[:-1])


def _invisible_repairs(added: list[bytes]) -> list[list[bytes]]:
    """Repairs for damage that the old lines do not show. Only a blob id can confirm one."""
    inverses: list[Callable[[bytes], bytes]] = [
        lambda text: without_end(text) + b"\r\n" * text.endswith(b"\n"),
        lambda text: without_end(text) + b"\n" * text.endswith(b"\n"),
        lambda text: text.replace(NBSP, b" "),
        lambda text: Tabs(8, 1).restore(text, inner=False),
        lambda text: Tabs(8, 1).restore(text, inner=True),
        lambda text: Tabs(8, None).restore(text, inner=False),
        lambda text: Tabs(4, None).restore(text, inner=False),
        lambda text: Tabs(4, 1).restore(text, inner=False),
        *(lambda text, unit=unit: re.sub(rb"^ ", unit, text) for unit in (b"    ", b"  ", b"\t")),
    ]
    return [list(map(undo, added)) for undo in inverses]


def _map_indents(evidence: _Evidence, added: list[bytes]) -> Readings:
    """Map the patch's indents to the file's. That is safe if the depths keep their order."""
    known = evidence.last_indents
    sure = evidence.keeps_depths and all(indent_of(text) in known for text in added if text.strip())
    moved = [known.get(indent_of(text), b"") + text.lstrip() if text.strip() else text for text in added]
    return Readings([moved], sure)
