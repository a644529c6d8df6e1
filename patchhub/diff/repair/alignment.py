"""Pair a placed hunk's lines with the file's, and check a hunk that is shorter than its counts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from patchhub.diff.memoize import memoize
from patchhub.diff.model import ADDED, REMOVED, UNMARKED, USUAL_CONTEXT, Hunk, Line
from patchhub.diff.place.finder import FileIndex, Run, squeeze_spaces
from patchhub.diff.place.placement import NoMatchError

_MOST_CUTS = 100  # a diff has far fewer lines of context


class LinePair(NamedTuple):
    """One old line, as the patch has it and as the file has it."""

    kind: str
    patch: bytes
    file: bytes


@dataclass
class Block:
    """A run of changes: the file's rows from `start` are replaced by `added`."""

    start: int
    removed: list[LinePair] = field(default_factory=list)
    added: list[bytes] = field(default_factory=list)
    slack: int = 0
    """Blank lines after the block that the patch has lost. They may belong before the added lines."""

    @property
    def end(self) -> int:
        return self.start + len(self.removed)


@dataclass
class HunkAlignment:
    hunk: Hunk
    view: FileIndex
    start: int
    end: int
    pairs: list[LinePair]
    blocks: list[Block]


def without_page_text(hunk: Hunk, view: FileIndex) -> Hunk:
    """Drop unmarked last lines that the file does not have: they are what followed the diff."""
    most = len(hunk.lines) - max(hunk.trailing - max(hunk.leading, USUAL_CONTEXT), 0)
    cuts = [
        n for n in range(len(hunk.lines) - hunk.trailing, len(hunk.lines)) if hunk.lines[n].kind == UNMARKED
    ]
    if not cuts:
        return hunk
    shorter_cuts = islice((n for n in reversed(cuts) if n < most), _MOST_CUTS)
    for cut in dict.fromkeys([len(hunk.lines), most, *shorter_cuts]):
        shorter = replace(hunk, lines=hunk.lines[:cut])
        run = view.run(shorter.old)
        if view.matches(run) and (cut == len(hunk.lines) or _widest(view, run) >= hunk.old_count):
            return shorter
    return hunk


@memoize
def _widest(view: FileIndex, run: Run) -> int:
    """The length in rows of the longest match, including the blank lines around it."""
    spans = (view.widened(row, view.end(run, row)) for row in view.matches(run))
    return max(end - start for start, end in spans)


@memoize
def _texts(view: FileIndex) -> set[bytes]:
    return set(map(squeeze_spaces, view.lines))


def with_dashes_as_context(hunk: Hunk, view: FileIndex) -> Hunk:
    """Turn `- item` back into context if it only lost its leading space, as the counts and the file show."""
    if all(line.kind != UNMARKED for line in hunk.lines) or not _surplus(hunk):
        return hunk
    known = _texts(view)
    for sign in (REMOVED, ADDED):
        lines = tuple(
            Line(UNMARKED, kind.encode() + text)
            if kind == sign
            and squeeze_spaces(kind.encode() + text) in known
            and squeeze_spaces(text) not in known
            and (sign == REMOVED or _surplus(hunk) < 0)
            else Line(kind, text)
            for kind, text in hunk.lines
        )
        hunk = replace(hunk, lines=lines)
    return hunk


def _surplus(hunk: Hunk) -> int:
    """How many more lines the body takes away than its counts say."""
    return len(hunk.old) - len(hunk.new) - (hunk.old_count - hunk.new_count)


def align(index: int, hunk: Hunk, view: FileIndex, row: int) -> HunkAlignment:
    lines = view.lines
    if view.skips_blanks and hunk.old:
        first = next(n for n, line in enumerate(hunk.lines) if line.kind != ADDED and view.key(line.text))
        blanks = sum(line.kind != ADDED for line in hunk.lines[:first])
        row = view.widened(row, row)[0] if first > hunk.leading else max(row - blanks, 0)
    result = HunkAlignment(hunk, view, row, row, [], [])
    block = None
    for kind, text in hunk.lines:
        if view.skips_blanks and kind != ADDED and view.key(text):
            skipped = view.widened(row, row)[1] - row
            if block and skipped:
                block.slack, block = skipped, None
            row += skipped
        if kind in {ADDED, REMOVED} and block is None:
            block = Block(row)
            result.blocks.append(block)
        if block and kind == ADDED:
            block.added.append(text)
            continue
        if row >= len(lines) or view.key(lines[row]) != view.key(text):
            raise NoMatchError(index, "does not match the file")
        result.pairs.append(LinePair(kind, text, lines[row]))
        if block and kind == REMOVED:
            block.removed.append(result.pairs[-1])
        else:
            block = None
        row += 1
    if block and view.skips_blanks:
        block.slack = min(view.widened(row, row)[1] - row, max(hunk.old_count - (row - result.start), 0))
    result.end = row
    return result


def may_be_cut(found: HunkAlignment, *, suspect: bool) -> bool:
    """Whether the hunk's missing lines could have included changes.

    Each change is followed by its own context, except at the end of the file. So a few missing lines can only
    be context. At the end of the file that holds only if they complete the usual amount of context, and the
    patch is not otherwise `suspect`.
    """
    hunk = found.hunk
    lost_inside = found.end - found.start - len(hunk.old)
    missing = hunk.old_count - (found.end - found.start), hunk.new_count - len(hunk.new) - lost_inside
    if any(line.kind == UNMARKED for line in hunk.lines) and missing[0] != missing[1]:
        return True
    if min(missing) < 0 or max(missing) == 0 or not (hunk.open_ended or hunk.trailing == 0):
        return False
    start, end = found.view.widened(found.start, found.end)
    left = len(found.view.lines) - found.end
    if missing[0] != missing[1]:
        return missing[0] == left or USUAL_CONTEXT <= min(missing) <= missing[0] < left
    if end - start >= hunk.old_count or missing[0] > left:
        return False
    context = hunk.leading if hunk.position else max(hunk.leading, USUAL_CONTEXT)
    return missing[0] > context or (missing[0] == left and (suspect or hunk.trailing + missing[0] > context))


def blank_splits(found: HunkAlignment, block: Block) -> list[int]:
    """The possible numbers of lost blank lines before a block's added lines, assuming the usual context."""
    if block.removed or not block.added or not block.slack:
        return [0]
    hunk, lines = found.hunk, found.view.lines

    def solid(texts: Sequence[bytes]) -> int:
        return sum(bool(squeeze_spaces(text)) for text in texts)

    splits = list(range(block.slack + 1))
    if block is found.blocks[0]:
        wanted = solid(hunk.old[: hunk.leading])
        splits = [
            n
            for n in splits
            if solid(lines[max(block.start + n - USUAL_CONTEXT, 0) : block.start + n]) == wanted
        ] or splits
    if block is found.blocks[-1]:
        wanted = solid(hunk.old[len(hunk.old) - hunk.trailing :])
        splits = [
            n for n in splits if solid(lines[block.end + n : block.end + n + USUAL_CONTEXT]) == wanted
        ] or splits
    stated = None
    if block is found.blocks[0] and hunk.position:
        stated = hunk.position + USUAL_CONTEXT - block.start
    elif block is found.blocks[-1] and hunk.position + hunk.old_count < len(lines):
        stated = hunk.position + hunk.old_count - USUAL_CONTEXT - block.end
    return [n for n in splits if n == stated] or splits
