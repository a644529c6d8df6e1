"""The line numbers that a change touches."""

from collections.abc import Iterable

from patchhub.builder.outcome import Span
from patchhub.diff.line_diff import edits, split_lines


def changed_lines(old: bytes, new: bytes) -> set[int]:
    """Line numbers in `new`, from 1. A pure deletion is given as the next line's number, negated."""
    return {
        line
        for _, _, start, end in edits(*(split_lines(it.replace(b"\r\n", b"\n")) for it in (old, new)))
        for line in range(start + 1, end + 1) or [-start - 1]
    }


def spans(lines: Iterable[int]) -> tuple[Span, ...]:
    found: list[Span] = []
    for line in sorted(set(map(abs, lines))):
        if found and found[-1][1] == line - 1:
            found[-1] = (found[-1][0], line)
        else:
            found.append((line, line))
    return tuple(found)
