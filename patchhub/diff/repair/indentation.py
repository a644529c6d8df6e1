"""Restore the indentation of added lines that a web page has collapsed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise

from patchhub.diff.place.finder import squeeze_spaces
from patchhub.diff.repair.alignment import Block
from patchhub.diff.repair.nesting import Nesting, closes, code_of, opens

_END_WORD = re.compile(rb"\s*(?:fi|done|esac|end(?:if|foreach|function|macro|while) ?\(.*)\s*$")
_AT_EDGE = re.compile(rb"#(?:if|ifn?def|elif|else|endif|define|undef|include)\b")
_CONTINUES = re.compile(rb"\.\w|&&|\|\||<<|[:?] |;;")
_LINES_ABOVE = 150
_MAX_OPTIONS = 1500
_MAX_VARIED_LINES = 4


def indent_of(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def indent_unit(lines: Sequence[bytes]) -> bytes:
    """The file's most common step of indentation."""
    indents = [indent_of(line) for line in lines if line.strip()]
    steps = Counter(
        b.removeprefix(a) for a, b in pairwise(indents) if b.startswith(a) and b not in {a, a + b" "}
    )
    return steps.most_common(1)[0][0] if steps else b"    "


class Indenter:
    """The indents of one block's added lines that are not blank.

    `marked` says that a line which was indented has kept one space.
    """

    def __init__(
        self, block: Block, added: list[bytes], lines: list[bytes], unit: bytes, *, marked: bool
    ) -> None:
        self.texts = [line.strip() for line in added]
        self.flush = [not line.startswith(b" ") and bool(marked or _AT_EDGE.match(line)) for line in added]
        self.unit = unit
        self.least = unit if marked else b""
        self.replaced = [pair.file for pair in block.removed if pair.file.strip()]
        self.above = [
            line for line in lines[max(block.start - _LINES_ABOVE, 0) : block.start] if line.strip()
        ]
        self.below = [line for line in lines[block.end : block.end + _LINES_ABOVE] if line.strip()]
        self.start = Nesting(unit)
        for line in self.above:
            self.start = self.start.after(indent_of(line), line.strip())
        self.given = self._given()

    @cached_property
    def seen(self) -> dict[bytes, bytes]:
        return {
            squeeze_spaces(line): indent_of(line) for line in (*self.below[::-1], *self.above, *self.replaced)
        }

    def _given(self) -> dict[int, bytes]:
        """The indents that can be copied from the file: from replaced lines, or a body's first line."""
        is_shifted = not set(map(squeeze_spaces, self.replaced)).isdisjoint(self.texts)
        if not is_shifted and list(map(_shape, self.replaced)) == list(map(_shape, self.texts)):
            return dict(enumerate(map(indent_of, self.replaced)))
        first = self.texts[0]
        models = self.replaced or (self.below if opens(self.start.last) or self.start.is_hanging else [])
        model = next((line for line in models if code_of(line.strip()) or indent_of(line)), b"")
        is_deeper = bool(self.replaced or (self.above and indent_of(model) > indent_of(self.above[-1])))
        if model and is_deeper and closes(model.strip()) == closes(first):
            return {0: indent_of(model)}
        return {}

    def _likeliest(self, row: int, state: Nesting) -> bytes:
        if self.flush[row]:
            return b""
        return self.given.get(row, state.expects(self.texts[row])) or self.least

    def is_sure(self) -> bool:
        """Whether the surrounding code allows only the likeliest indentation."""
        state = self.start
        floor = self._floor()
        replaced = {indent_of(line) + squeeze_spaces(line) for line in self.replaced if len(line.strip()) > 2}
        has_end_words = any(map(_END_WORD.match, (*self.above, *self.texts, *self.below)))
        for row, text in enumerate(self.texts):
            indent = self._likeliest(row, state)
            is_given = self.flush[row] or bool(self.given.get(row)) or (row in self.given and not self.least)
            is_bound = (
                state.brackets
                or has_end_words
                or code_of(text).endswith((b";", b"{"))
                or state.last.endswith(b";")
                or (opens(state.last) and not text.startswith(b"- "))
                or state.comment is not None
                or len(indent) == floor
                or (len(indent) < floor and closes(text))
            )
            is_item = state.last.startswith(b"- ") and not text.startswith(b"- ")
            is_free = state.is_hanging or is_item or _CONTINUES.match(text)
            if indent + text in replaced:  # a diff would not list it, so its whitespace has changed
                return False
            if not is_given and (is_free or not is_bound or indent != state.expects(text)):
                return False
            state = state.after(indent, text)
        return len(self.given) == len(self.texts) or all(self.flush) or self._suits_next_line(state)

    def _floor(self) -> int:
        """The width of the shallowest indent that an added line can have."""
        lines = self.replaced or self.below[:1]
        widths = (
            len(indent_of(line) + self.unit * (closes(line.strip()) and not self.replaced)) for line in lines
        )
        return max(min(widths, default=0), len(self.least))

    def _suits_next_line(self, state: Nesting) -> bool:
        """Whether the file's next line has the depth that the guessed indentation leads to."""
        line = next((line for line in self.below if code_of(line.strip())), b"")
        expected, indent = state.expects(line.strip()), indent_of(line)
        may_end_blocks = not state.last.endswith((b";", b"{")) and not opens(state.last)
        return indent == expected or not indent or (may_end_blocks and expected.startswith(indent))

    def options(self) -> Iterator[list[bytes]]:
        """The likeliest indents, then with one line at another depth and the rest following, then two."""
        rounds = (self._variations([], self.start, count) for count in range(_MAX_VARIED_LINES + 1))
        return islice((option for options in rounds for option in options), _MAX_OPTIONS)

    def _variations(self, chosen: list[bytes], state: Nesting, count: int) -> Iterator[list[bytes]]:
        chosen = list(chosen)
        for row in range(len(chosen), len(self.texts)):
            text, indent = self.texts[row], self._likeliest(row, state)
            if count and not self.flush[row]:
                for other in self._others(text, indent, state, chosen):
                    yield from self._variations([*chosen, other], state.after(other, text), count - 1)
            chosen.append(indent)
            state = state.after(indent, text)
        if not count:
            yield chosen

    def _others(self, text: bytes, indent: bytes, state: Nesting, chosen: list[bytes]) -> list[bytes]:
        unit = self.unit
        before = chosen[-1] if chosen else b"".join(map(indent_of, self.above[-1:]))
        near = [indent_of(line) for line in (*self.replaced[:8], *self.below[:2])]
        others = [
            state.expects(text),
            indent.removesuffix(unit),
            self.seen.get(text, indent),
            before,
            indent + unit,
        ]
        others += [before + unit, before + unit * 2, before + b"    ", before + b"  ", *near]
        others += [indent.removesuffix(unit * 2), indent.removesuffix(unit * 3)]
        if state.is_hanging:
            others += [before + b" " * (len(indent.expandtabs()) - len(before.expandtabs()))]
        return [other for other in dict.fromkeys(others) if other != indent and (other or not self.least)]


def _shape(line: bytes) -> tuple[bool, bool]:
    return opens(line.strip()), closes(line.strip())
