"""Give indentation back to added lines that a web page has flattened."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, pairwise, product

from patchhub.diff.alignment import Block

_OPENS = re.compile(rb"(?:[{(\[:]|\b(?:then|do|else))\s*(?:(?:#|//).*)?$")
_CLOSES = re.compile(rb"[})\]]|(?:else|elif|except|finally|fi|done|end|endif)\b")
_HAS_BRACES = re.compile(rb"[;{}]\s*$")
_WHOLE = re.compile(rb"[;{}]\s*(?:/[/*].*)?$|^(?:#|//|/\*.*\*/\s*$)")
_MAX_OPTIONS = 1500


def indent_of(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def indent_unit(lines: Sequence[bytes]) -> bytes:
    """The file's most common step of indentation."""
    indents = [indent_of(line) for line in lines if line.strip()]
    steps = Counter(
        b.removeprefix(a) for a, b in pairwise(indents) if b.startswith(a) and b not in {a, a + b" "}
    )
    return steps.most_common(1)[0][0] if steps else b"    "


def indentations(
    block: Block, added: list[bytes], lines: list[bytes], unit: bytes, *, marked: bool
) -> tuple[Iterator[list[bytes]], bool]:
    """Indents for the added lines that are not blank, likeliest first, and whether the first is certain.

    `marked` says that a line which was indented has kept one space.
    """
    texts = [line.strip() for line in added]
    flush = [marked and not line.startswith(b" ") for line in added]
    replaced = [pair.file for pair in block.removed if pair.file.strip()]
    if [_shape(line.strip()) for line in replaced] == [_shape(text) for text in texts]:
        indents, sure = [indent_of(line) for line in replaced], True
    else:
        base, sure = (indent_of(replaced[0]), True) if replaced else _base(block, texts[0], lines, unit)
        indents = _nested(texts, base, unit, replaces=bool(replaced))
        level = len({indent_of(line) for line in replaced}) <= 1
        opens = [n for n, text in enumerate(texts) if _OPENS.search(text) or _CLOSES.match(text)]
        braced = all(_WHOLE.search(text) for text in texts) and any(map(_HAS_BRACES.search, texts))
        plain = not any(text.endswith(b"\\") or text.count(b"(") > text.count(b")") for text in texts[:-1])
        sure = sure and (braced or (level and plain and opens in ([], [len(texts) - 2])))
    sure = all(flush) or (
        sure and all(indent or at_edge or not marked for indent, at_edge in zip(indents, flush, strict=True))
    )
    first = [
        b"" if at_edge else indent or unit * marked for indent, at_edge in zip(indents, flush, strict=True)
    ]
    return islice(_variations(first, flush, unit), _MAX_OPTIONS), sure


def _shape(text: bytes) -> tuple[bool, bool]:
    return _OPENS.search(text) is not None, _CLOSES.match(text) is not None


def _base(block: Block, first: bytes, lines: list[bytes], unit: bytes) -> tuple[bytes, bool]:
    """The indent of an inserted line, by the lines around it."""
    above = next((lines[row] for row in range(block.start - 1, -1, -1) if lines[row].strip()), b"")
    below = next((lines[row] for row in range(block.end, len(lines)) if lines[row].strip()), b"")
    upper, lower = indent_of(above), indent_of(below)
    if len(lower) > len(upper):
        return lower, _OPENS.search(above) is not None
    if _OPENS.search(above):
        return upper + unit, below.lstrip()[:1] in {b"}", b")", b"]"}
    closed = _CLOSES.match(below.strip()) is not None and _OPENS.search(below) is None
    return upper, upper == lower or closed or below.lstrip()[:1] == b"}" or first[:1] == b"}"


def _nested(texts: list[bytes], indent: bytes, unit: bytes, *, replaces: bool) -> list[bytes]:
    indents: list[bytes] = []
    for text in texts:
        if _CLOSES.match(text) and (indents or not replaces):
            indent = indent.removesuffix(unit)
        indents.append(indent)
        if _OPENS.search(text):
            indent += unit
    return indents


def _variations(first: list[bytes], flush: list[bool], unit: bytes) -> Iterator[list[bytes]]:
    """The first guess, then with the depth changed from one line on, then from two, and so on."""
    for count in range(len(first) + 1):
        for rows in combinations(range(len(first)), count):
            for steps in product((-1, 1, -2, 2), repeat=count):
                change = dict(zip(rows, steps, strict=True))
                depth, indents = 0, []
                for row, indent in enumerate(first):
                    depth += change.get(row, 0)
                    moved = indent + unit * depth if depth >= 0 else indent[: depth * len(unit)]
                    indents.append(b"" if flush[row] else moved)
                yield indents
