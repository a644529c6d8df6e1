"""Restore the whitespace between an added line's words, from similar lines of the file."""

import re
from functools import cached_property

from patchhub.diff.line_diff import Edit, edits
from patchhub.diff.place.finder import squeeze_spaces
from patchhub.diff.repair.alignment import Block

_GAP = re.compile(rb"([ \t]+)")
_COMMENT = re.compile(rb"(?<=\S) (?=(?://|#) )")
_MAX_TEMPLATES = 20


class InnerSpaces:
    def __init__(self, lines: list[bytes]) -> None:
        self.lines = lines

    @cached_property
    def _spellings(self) -> dict[bytes, bytes]:
        return {squeeze_spaces(line): line.strip() for line in self.lines}

    def modelled(self, block: Block, text: bytes) -> bytes:
        """The text, spaced like the most similar removed line or like a neighbour in the same table."""
        template = self._template(block, text.split())
        return _with_gaps_of(template, text) if template else b""

    def spacings(self, block: Block, added: list[bytes]) -> list[list[bytes]]:
        """How flattened lines may have been spaced, likeliest first."""
        plain = [text.strip() for text in added]
        modelled = [self.modelled(block, text) or text for text in plain]
        found = [
            modelled,
            [_in_columns(self._template(block, text.split()), text) for text in modelled],
            [self._spellings.get(text, other) for text, other in zip(plain, modelled, strict=True)],
            [_COMMENT.sub(b"  ", text, count=1) for text in modelled],
            plain,
        ]
        return [texts for number, texts in enumerate(found) if texts not in found[:number]]

    def _template(self, block: Block, words: list[bytes]) -> bytes:
        lines = [pair.file for pair in block.removed[:_MAX_TEMPLATES]] or [
            line
            for line in self.lines[max(block.start - 1, 0) : block.start + 1]
            if len(line.split()) == len(words)
        ]
        closest = max(
            lines,
            key=lambda line: (len(set(line.split()) & set(words)), len(line.split()) == len(words)),
            default=b"",
        )
        return b"" if set(closest.split()).isdisjoint(words) else closest.strip()


def _with_gaps_of(template: bytes, text: bytes) -> bytes:
    pieces, model = _GAP.split(text.strip()), _GAP.split(template)
    words = pieces[::2]
    theirs = ours = 0
    for edit in (*edits(model[::2], words), Edit(len(model[::2]), 0, len(words), 0)):
        is_parallel = edit.a_end - edit.a_start == edit.b_end - edit.b_start > 0
        for step in range((edit.b_end if is_parallel else edit.b_start) - ours):
            if ours + step and theirs + step:
                pieces[2 * (ours + step) - 1] = model[2 * (theirs + step) - 1]
        theirs, ours = edit.a_end, edit.b_end
    return b"".join(pieces)


def _in_columns(template: bytes, text: bytes) -> bytes:
    """Each word after a wide gap starts in the column that it has in the template."""
    pieces, model = _GAP.split(text), _GAP.split(template)
    if len(pieces) != len(model):
        return text
    column, spaced = len(model[0]), pieces[0]
    for gap, word, theirs in zip(model[1::2], pieces[2::2], model[2::2], strict=True):
        column += len(gap)
        spaced = (spaced.ljust(column - 1) + b" " if gap.startswith(b"  ") else spaced + gap) + word
        column += len(theirs)
    return spaced
