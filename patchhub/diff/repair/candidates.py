"""Candidate results for a file: its unchanged lines, joined with one possible repair of each change."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, pairwise, product
from typing import NamedTuple

from patchhub.diff.place.placement import HunkError
from patchhub.diff.repair.alignment import HunkAlignment, blank_splits
from patchhub.diff.repair.whitespace import Damage

UNIFORM_OPTIONS = 14


class Piece(NamedTuple):
    start: int
    end: int
    options: list[bytes]
    hunk: int


def pieces_of(
    found: list[HunkAlignment], damage: Damage, *, every: bool
) -> tuple[list[Piece], list[HunkError]]:
    """The possible replacements for each changed block, and the ambiguities that need a blob id."""
    pieces, doubts = [], []
    for index, one in enumerate(found):
        for block in one.blocks:
            options, sure = damage.readings(one, block, every=every)
            splits = blank_splits(one, block)
            if not sure:
                doubts.append(
                    HunkError(
                        index,
                        "is ambiguous: the indentation of its added lines is lost, or not the file's",
                    )
                )
            if len(splits) > 1:
                doubts.append(
                    HunkError(
                        index,
                        "is ambiguous: a lost blank line may go before or after its added lines",
                    )
                )
            blanks = damage.lines[block.end : block.end + block.slack]
            splits = list(dict.fromkeys([*splits, *range(min(block.slack, 10) + 1)]))
            laid = [blanks[:n] + option + blanks[n:] for n in splits for option in options]
            laid += [
                options[0][:n] + blanks + options[0][n:] for n in range(1, min(len(options[0]), 50)) if blanks
            ]
            pieces.append(
                Piece(block.start, block.end + block.slack, [b"".join(lines) for lines in laid], index)
            )
    pieces.sort(key=lambda piece: piece[:2])
    for above, below in pairwise(pieces):
        if below.start < above.end:
            raise HunkError(below.hunk, "changes lines that another hunk changes too")
    return pieces, doubts


def join_pieces(kept: list[bytes], pieces: list[Piece], choice: Sequence[int]) -> bytes:
    """Join the file's unchanged parts, with the chosen option of each piece between them."""
    parts = [kept[0]]
    for piece, option, following in zip(pieces, choice, kept[1:], strict=True):
        parts += piece.options[option], following
    parts = [part for part in parts if part]
    for number, (part, following) in enumerate(pairwise(parts)):
        if not part.endswith(b"\n"):  # it was the last line, and is no longer
            parts[number] += b"\r\n" if following.endswith(b"\r\n") else b"\n"
    return b"".join(parts)


def choices(pieces: list[Piece]) -> Iterator[list[int]]:
    """Combinations of options: the likeliest first, then with more and more pieces taking another."""
    yield [0] * len(pieces)
    for number in range(1, UNIFORM_OPTIONS):
        yield [number if number < len(piece.options) else 0 for piece in pieces]
    others = {}
    for index, piece in enumerate(pieces):
        first_seen = {option: number for number, option in reversed(list(enumerate(piece.options)))}
        if distinct := sorted(first_seen.values())[1:]:
            others[index] = distinct
    for which in chain.from_iterable(combinations(others, size) for size in range(1, len(others) + 1)):
        for picked in product(*(others[index] for index in which)):
            departures = dict(zip(which, picked, strict=True))
            yield [departures.get(index, 0) for index in range(len(pieces))]
