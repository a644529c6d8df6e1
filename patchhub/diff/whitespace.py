"""Learn from a hunk's old lines what happened to its whitespace, and undo that in its added lines."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from patchhub.diff.alignment import Alignment, Block, Pair
from patchhub.diff.finder import squeezed, without_end
from patchhub.diff.hunks import NBSP
from patchhub.diff.indentation import indent_of, indent_unit, indentations
from patchhub.diff.model import REMOVED, UNMARKED

FLATTENED = "restored the indentation that was lost"
EXPANDED = "turned spaces back into tabs"
REINDENTED = "gave the added lines the file's indentation"


class Readings(NamedTuple):
    """What a block's added lines may have been, likeliest first. Only a blob id can choose a later one."""

    options: list[list[bytes]]
    sure: bool = True


class _Tabs(NamedTuple):
    """One way to turn tabs into spaces. A terminal counts the diff's marker as a column."""

    width: int
    margin: int | None
    """None where each tab became `width` spaces."""

    def expand(self, text: bytes) -> bytes:
        if self.margin is None:
            return text.replace(b"\t", b" " * self.width)
        return (b" " * self.margin + text).expandtabs(self.width)[self.margin :]

    def restore(self, text: bytes, *, inner: bool) -> bytes:
        def tabs(spaces: re.Match[bytes]) -> bytes:
            if self.margin is None:
                count, rest = divmod(len(spaces[0]), self.width)
            else:
                count, rest = divmod(spaces.end() + self.margin, self.width)
                count -= (spaces.start() + self.margin) // self.width
            return b"\t" * count + b" " * rest if count and not (rest and spaces.start()) else spaces[0]

        return re.sub(rb"^ +| {2,}" if inner else rb"^ +", tabs, text)


_TAB_STYLES = [_Tabs(width, margin) for width in (8, 4, 2, 3) for margin in (1, None, 0)]


def _line_end(line: bytes) -> bytes:
    return line[len(without_end(line)) :]


def _plain(text: bytes) -> bytes:
    return text.replace(NBSP, b" ").rstrip()


class Damage:
    """What differs between the old lines of one file's hunks and that file."""

    def __init__(self, found: Sequence[Alignment], lines: list[bytes]) -> None:
        self.lines = lines
        self.repairs: dict[str, None] = {}
        self._all = [pair for one in found for pair in one.pairs]
        self._added = [text for one in found for block in one.blocks for text in block.added]
        differing = [pair for pair in self._all if pair.patch != pair.file]
        self._differing = [pair for pair in differing if _plain(pair.patch) != _plain(pair.file)]
        self._padded = any(
            len(without_end(pair.patch)) > len(without_end(pair.file))
            and without_end(pair.patch).endswith(b" ")
            and not without_end(pair.file).endswith((b" ", b"\t"))
            and pair.patch.strip()
            for pair in differing
        )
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
    def _tabs(self) -> _Tabs | None:
        pairs = [pair for pair in self._all if pair.kind != UNMARKED]
        if len(pairs) < len(self._all) or any(b"\t" in text for text in self._added):
            return None
        fitting = (s for s in _TAB_STYLES if all(_plain(s.expand(p.file)) == _plain(p.patch) for p in pairs))
        return next(fitting, None)

    @cached_property
    def _is_flat(self) -> bool:
        texts = [*self._added, *(pair.patch for pair in self._all)]
        return not any(b"\t" in text or b"  " in _plain(text) for text in texts)

    @cached_property
    def _only_context_differs(self) -> bool:
        """Context lines lost their first space, or all their indentation. Lines with a sign lost nothing."""
        return all(
            pair.kind != REMOVED and _plain(pair.patch) in {_plain(pair.file).lstrip(), _plain(pair.file)[1:]}
            for pair in self._differing
        )

    @cached_property
    def _unit(self) -> bytes:
        return indent_unit(self.lines)

    @cached_property
    def _marks_indents(self) -> bool:
        return (
            any(
                text.startswith(b" ")
                for text in (*self._added, *(p.patch for p in self._all if p.kind == REMOVED))
            )
            or any(text.startswith(NBSP) for text in self._added)
            or not any(p.kind == REMOVED for p in self._differing)
        )

    def readings(self, found: Alignment, block: Block, *, every: bool) -> Readings:
        """With `every`, also the unlikely readings."""
        added = [without_end(text) for text in block.added]
        if self._has_nbsp:
            added = [text.replace(NBSP, b" ") for text in added]
            self.repairs["turned non-breaking spaces back into spaces"] = None
        if self._padded:
            added = [text.rstrip() for text in added]
        options, sure = (
            self._indented(found, block, added) if any(map(bytes.strip, added)) else Readings([added])
        )
        ends = self._ends(found, block)
        ended = [[text + end for text, end in zip(option, ends, strict=True)] for option in options]
        return Readings(
            [ended[0], block.added, *other_spellings(ended[0]), *ended[1:]] if every else ended[:1], sure
        )

    def _indented(self, found: Alignment, block: Block, added: list[bytes]) -> Readings:
        if not self._differing:
            return Readings([added])
        if self._tabs:
            self.repairs[EXPANDED] = None
            return self._with_tabs(self._tabs, found, block, added)
        if self._is_flat:
            self.repairs[FLATTENED] = None
            return self._unflattened(block, added)
        if self._only_context_differs:
            self.repairs["matched context lines that had lost their indentation"] = None
            return Readings([added])
        self.repairs[REINDENTED] = None
        return _reindented(found.pairs, added)

    def _with_tabs(self, tabs: _Tabs, found: Alignment, block: Block, added: list[bytes]) -> Readings:
        known = {
            indent_of(_plain(p.patch)): indent_of(p.file)
            for p in (*found.pairs, *block.removed)
            if p.file.strip()
        }
        has_inner = any(b"\t" in pair.file.strip() for pair in block.removed or found.pairs)

        def restored(text: bytes, *, inner: bool) -> bytes:
            tabbed = tabs.restore(text, inner=inner)
            return known.get(indent_of(text), indent_of(tabbed)) + _with_gaps_of(block, text, tabbed.lstrip())

        return Readings(
            [[restored(text, inner=inner) for text in added] for inner in (has_inner, not has_inner)]
        )

    def _unflattened(self, block: Block, added: list[bytes]) -> Readings:
        solid = [text for text in added if text.strip()]
        choices, sure = indentations(block, solid, self.lines, self._unit, marked=self._marks_indents)
        texts = [_with_gaps_of(block, text, text.strip()) for text in added]
        options = []
        for indents in map(iter, choices):
            options.append([next(indents) + text if text else b"" for text in texts])
            if len(options) * len(texts) > 20_000:
                break
        return Readings(options, sure)

    def _ends(self, found: Alignment, block: Block) -> list[bytes]:
        """The patch's own line ends if its old lines have the file's; if not, those of the line nearby."""
        ends = [_line_end(text) for text in block.added]
        if not self.lines or not ends:
            return ends
        row = min(block.start - (not block.removed), len(self.lines) - 1)
        usual = _line_end(self.lines[max(row, 0)]) or _line_end(self.lines[max(row - 1, 0)]) or b"\n"
        witnesses = [
            (_line_end(p.patch), _line_end(p.file))
            for p in found.pairs
            if p.patch.endswith(b"\n") and p.file.endswith(b"\n")
        ]
        if any(ours != theirs for ours, theirs in witnesses) or (not witnesses and self._is_crlf):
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


def other_spellings(added: list[bytes]) -> list[list[bytes]]:
    """Damage that leaves no trace in the old lines, so that only a blob id can show it."""
    undoings: list[Callable[[bytes], bytes]] = [
        lambda text: without_end(text) + b"\r\n" * text.endswith(b"\n"),
        lambda text: without_end(text) + b"\n" * text.endswith(b"\n"),
        lambda text: text.replace(NBSP, b" "),
        lambda text: _Tabs(8, 1).restore(text, inner=False),
        lambda text: _Tabs(8, 1).restore(text, inner=True),
        lambda text: _Tabs(8, None).restore(text, inner=False),
        lambda text: _Tabs(4, None).restore(text, inner=False),
        lambda text: _Tabs(4, 1).restore(text, inner=False),
        *(lambda text, unit=unit: re.sub(rb"^ ", unit, text) for unit in (b"    ", b"  ", b"\t")),
    ]
    return [list(map(undo, added)) for undo in undoings]


def _with_gaps_of(block: Block, damaged: bytes, text: bytes) -> bytes:
    """Where an added line begins as a removed one does, it takes that line's inner spaces and tabs."""
    ours, best = re.split(rb"([ \t]+)", _plain(damaged).lstrip()), list[bytes]()
    for pair in block.removed[:20]:
        theirs, real = (re.split(rb"([ \t]+)", _plain(line).lstrip()) for line in (pair.patch, pair.file))
        same = next(
            (n for n, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b),
            min(len(ours), len(theirs)),
        )
        best = max(best, real[:same], key=len)
    return b"".join(best + re.split(rb"([ \t]+)", text)[len(best) :])


def _reindented(pairs: list[Pair], added: list[bytes]) -> Readings:
    """The patch and the file indent differently. That is safe to follow while depths keep their order."""
    solid = [pair for pair in pairs if pair.file.strip()]
    steps = sorted(
        {(indent_of(_plain(p.patch)), indent_of(p.file)) for p in solid}, key=lambda s: len(s[0].expandtabs())
    )
    known = dict(steps)
    sure = (
        len(known) == len(steps)
        and all(len(a[1].expandtabs()) < len(b[1].expandtabs()) for a, b in pairwise(steps))
        and all(_plain(pair.patch).strip() == _plain(pair.file).strip() for pair in solid)
        and all(indent_of(text) in known for text in added if text.strip())
    )
    return Readings(
        [
            [
                known.get(indent_of(text), indent_of(text)) + text.lstrip() if squeezed(text) else text
                for text in added
            ]
        ],
        sure,
    )
