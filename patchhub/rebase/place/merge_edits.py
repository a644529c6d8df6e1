"""Merges a hunk with upstream's edits to the same lines."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from patchhub.diff.memoize import memoize
from patchhub.diff.repair.indentation import indent_of
from patchhub.rebase.code.align import Alignment
from patchhub.rebase.code.syntax import BlockBalance, nesting, nestings_along
from patchhub.rebase.code.text import keys_of, likeness, tokens, width
from patchhub.rebase.hunks import Hunk
from patchhub.rebase.place.restyle import restyle
from patchhub.rebase.place.rewrap import merge_tokens
from patchhub.rebase.place.site import Site

_COPY = 0.5  # the similarity above which an added line is a copy of a removed one
_MOST_COPIES = 200


class MergedEdits(NamedTuple):
    lines: list[bytes]
    discards: bool
    """Whether the result drops one of upstream's edits."""


def merge_edits(hunk: Hunk, site: Site, span: range) -> MergedEdits:
    """The merged lines for `span`, which is upstream's version of the lines that the hunk removes."""
    own = Alignment(hunk.old, hunk.ours, range(hunk.start, hunk.end), range(hunk.ours_start, hunk.ours_end))
    pairs = site.pairs(range(hunk.start, hunk.end))[:1]
    styled = restyle(hunk.added, pairs, site.old, site.new) or hunk.added
    slots = [[line] for line in styled]
    extra: list[list[bytes]] = [[] for _ in range(len(slots) + 1)]
    discards, cursor, previous = False, 0, hunk.start - 1
    for was, lines in _units(hunk, site, span):
        if was is None:
            if own.counterpart(previous) is not None or _stands_alone(hunk, previous + 1, lines):
                extra[cursor] += lines
            else:
                discards = True
            continue
        previous, partner, old = was, own.counterpart(was), [hunk.old.lines[was]]
        cursor = cursor if partner is None else partner - hunk.ours_start + 1
        if tokens(lines) != tokens(old):
            merged = None if partner is None else _merge_line(old, slots[cursor - 1], lines)
            if merged is None:
                discards = True
            else:
                slots[cursor - 1] = merged
            _edit_copies(slots, old, lines, but=None if partner is None else cursor - 1)
    for was in _deleted(hunk, site):
        if (partner := own.counterpart(was)) is not None and not any(
            nesting(hunk.old.path, hunk.ours.line(partner))
        ):
            slots[partner - hunk.ours_start] = []
    result = [line for pair in zip(extra, [*slots, []], strict=True) for part in pair for line in part]
    return MergedEdits(result, discards)


def _merge_line(old: Sequence[bytes], ours: Sequence[bytes], new: Sequence[bytes]) -> list[bytes] | None:
    """Both sides' edits of one line, at the patch's indentation if that changed."""
    merged = merge_tokens(old, ours, new)
    if merged and ours and width(ours[0]) != width(old[0]):
        merged[0] = indent_of(ours[0]) + merged[0].lstrip(b" \t")
    return merged


def _edit_copies(
    slots: list[list[bytes]], old: Sequence[bytes], new: Sequence[bytes], but: int | None
) -> None:
    """Make upstream's edit of a line in the further copies that the patch makes of it."""
    for index, lines in enumerate(slots if len(slots) <= _MOST_COPIES else ()):
        if index != but and likeness(old, lines) >= _COPY:
            slots[index] = _merge_line(old, lines, new) or lines


def _deleted(hunk: Hunk, site: Site) -> Iterator[int]:
    """The hunk's old lines that upstream deleted, with nothing in their place."""
    for row in range(hunk.start, hunk.end):
        if (
            row not in site.diff.match
            and site.old.keys[row]
            and site.new.is_blank(site.diff.gap(row, row)[1])
        ):
            yield row


def _units(hunk: Hunk, site: Site, span: range) -> Iterator[tuple[int | None, Sequence[bytes]]]:
    """Upstream's lines in pieces: what each removed line became, and what is new between them."""
    sources = {site.diff.counterpart(n): n for n in range(hunk.start, hunk.end) if site.old.keys[n]}
    starts = sorted({span.start, *(now for now in sources if now is not None and now in span)})
    for start, stop in zip(starts, [*starts[1:], span.stop], strict=True):
        was, end = sources.get(start), start
        if was is not None:
            opened = nesting(site.old.path, site.old.line(was)).opens
            nestings = enumerate(nestings_along(site.new.path, site.new.lines[start:stop]), start=start + 1)
            end = next((end for end, so_far in nestings if so_far.opens <= opened), stop)
            yield was, site.new.lines[start:end]
        rewritten = was is not None and was in site.diff.match and site.diff.gap(was + 1, was + 1)[0]
        if keys_of(site.new.lines[end:stop]) and not (rewritten or was is None):
            yield None, site.new.lines[end:stop]


def _stands_alone(hunk: Hunk, index: int, lines: Sequence[bytes]) -> bool:
    """Whether lines that upstream inserted among the removed ones lie outside every removed block."""
    margin, nestings = _shape(hunk)
    first = next(line for line in lines if line.strip())
    parted = not lines[0].strip() or not lines[-1].strip()
    is_whole = not any((*nestings[index - hunk.start], *nesting(hunk.old.path, lines)))
    return parted and width(first) <= margin and is_whole


@memoize
def _shape(hunk: Hunk) -> tuple[int, list[BlockBalance]]:
    """The least indent of the removed lines, and the nesting before each of them and after the last."""
    margin = min(width(line) for line in hunk.removed if line.strip())
    return margin, [BlockBalance(0, 0), *nestings_along(hunk.old.path, hunk.removed)]
