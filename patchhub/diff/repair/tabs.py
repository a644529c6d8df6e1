"""The ways in which terminals and editors turn tabs into spaces, and how to turn them back."""

import re
from dataclasses import replace
from typing import NamedTuple

from patchhub.diff.model import ADDED, Hunk, Line


class Tabs(NamedTuple):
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


TAB_STYLES = [Tabs(width, margin) for width in (8, 4, 2, 3) for margin in (1, None, 0, 2)]


def has_terminal_stops(text: bytes) -> bool:
    """Whether every indent is one column short of a multiple of eight, as a tab after a diff's marker is."""
    return {len(indent) % 8 for indent in re.findall(rb"(?m)^ +(?=[^*\s])", text)} == {7}


def with_terminal_tabs(hunk: Hunk) -> Hunk:
    restore = Tabs(8, 1).restore
    lines = (Line(kind, restore(text, inner=False) if kind == ADDED else text) for kind, text in hunk.lines)
    return replace(hunk, lines=tuple(lines))
