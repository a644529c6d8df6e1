"""Give added lines the indentation and line ends that upstream now uses."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from patchhub.diff.memoize import memoize
from patchhub.diff.repair.indentation import indent_of
from patchhub.rebase.code.syntax import indentation_is_meaning, kind
from patchhub.rebase.code.text import Text, width

Pair = tuple[bytes, bytes]
"""One line as it was, and as it is now."""

_LONG_STRING = re.compile(rb"""[=(,] *[rbf]*("{3}|'{3})(?!.*\1)""")


def restyle(lines: Sequence[bytes], pairs: Sequence[Pair], old: Text, new: Text) -> list[bytes] | None:
    """Reindent `lines` as upstream did the pairs. None if indentation matters and the pairs disagree."""
    styled = list(lines)
    if old.newline != new.newline:
        styled = [line.rstrip(b"\r\n") + new.newline for line in styled]
    pairs = [pair for pair in pairs if pair[0].strip()]
    pairs = [pair for pair in pairs if not pair[0].startswith(b"#")] or pairs
    if all(indent_of(was) == indent_of(now) for was, now in pairs):
        return styled
    if _LONG_STRING.search(b"".join(lines)):
        return None  # its indentation is part of its value
    pairs = list(dict.fromkeys((indent_of(was), indent_of(now)) for was, now in pairs))
    units = (_unit(old), _unit(new))
    if indentation_is_meaning(new.path):
        readings = {tuple(_indent(line, pair, units, new) for line in styled) for pair in pairs}
        if len(readings) != 1:
            return None
        moved = list(readings.pop())
        same_tabs = all((a[:1] == b"\t") == (b[:1] == b"\t") for a, b in zip(styled, moved, strict=True))
        return moved if same_tabs or kind(new.path) != ".mk" else None  # for make, a tab starts a command
    return [
        _indent(line, min(pairs, key=lambda pair: abs(width(pair[0]) - width(line))), units, new)
        for line in styled
    ]


def _indent(line: bytes, pair: Pair, units: tuple[int, int], new: Text) -> bytes:
    was, now = pair
    if not line.strip() or (line.startswith(b"#") and width(was)):
        return line
    if indent_of(line) == indent_of(was):
        return indent_of(now) + line.lstrip(b" \t")
    levels, rest = divmod(width(line) - width(was), units[0])
    columns = max(width(now) + levels * units[1] + rest, 0)
    tabs = b"\t" in indent_of(now) if width(now) else _prefers_tabs(new)
    lead = b"\t" * (columns // 8) + b" " * (columns % 8) if tabs else b" " * columns
    return lead + line.lstrip(b" \t")


@memoize
def _prefers_tabs(text: Text) -> bool:
    return 2 * text.data.count(b"\n\t") > text.data.count(b"\n ")


@memoize
def _unit(text: Text) -> int:
    """The file's usual step of indentation, in columns."""
    widths = [width(line) for line, key in zip(text.lines, text.keys, strict=True) if key[:1] not in b"#*"]
    steps = Counter(b - a for a, b in pairwise(widths) if b > a)
    return steps.most_common(1)[0][0] if steps else 4
