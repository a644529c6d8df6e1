"""A file as lines, and ways to compare lines that ignore whitespace."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate

from patchhub.diff.line_diff import split_lines
from patchhub.diff.memoize import memoize
from patchhub.diff.place.finder import FileIndex, Run
from patchhub.diff.repair.indentation import indent_of

TOKEN = re.compile(
    rb"""[\w\x80-\xff]+|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'(?!\w)"""
    rb"|->|::|&&|\|\||\+\+|--|[-+*/<>=!&|^]=|\S"
)
"""A word, a string in quotes with the spaces in it, or an operator."""
NAME = re.compile(rb"\b[A-Za-z_]\w+")
_WORD = re.compile(rb"[\w\x80-\xff]+")
_ASCII_WORD = re.compile(rb"\w+")
_COMMENT = re.compile(rb"\s*(?://|/\*|\* |#+ (?!\s*(?:if|include|define|else|endif))|dnl )")
_SCANS = 100
_LINE_SCANS = 20
_FEW_BLANKS = 8
_WORD_SCANS = 400  # a search for a word ends at its first use, so it is cheaper than a count
_SPACE = b" \t\r\f\v"
_FILLER = re.compile(rb"(?i)\W*(?:(?:else|endif|end|fi|done|esac|break|return)\W*)?")


class Text:
    """The lines of one version of a file. A line's key is the line without any whitespace.

    Every line has its line end. `open_end` says that the file's last line lacks it.
    """

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.newline = b"\r\n" if b"\r" in data and 2 * data.count(b"\r\n") > data.count(b"\n") else b"\n"
        self.open_end = bool(data) and not data.endswith(b"\n")
        self.data = data + self.newline if self.open_end else data
        self._known: dict[bytes, bool] = {}
        self._scans = self._word_scans = 0

    @cached_property
    def lines(self) -> Sequence[bytes]:
        return split_lines(self.data)

    @cached_property
    def starts(self) -> Sequence[int]:
        """The offset of each line."""
        return [0, *accumulate(map(len, self.lines))]

    @cached_property
    def keys(self) -> Sequence[bytes]:
        return squeeze(self.data).split(b"\n")[:-1]

    @cached_property
    def _view(self) -> FileIndex:
        return FileIndex(self.keys, skips_blanks=True)

    @cached_property
    def vocabulary(self) -> set[bytes]:
        """The keys of the distinctive lines."""
        return set(filter(is_distinctive, set(self.keys)))

    def count(self, line_key: bytes) -> int:
        return self._view.count(line_key)

    def has_more(self, line_key: bytes, than: "Text") -> bool:
        """A quick first test of whether a line has become more frequent."""
        times = self.quick_count(line_key)
        return times > 0 and times > than.quick_count(line_key)

    def quick_count(self, line_key: bytes) -> int:
        """As `count`, but the first few answers come from a scan, which is quicker than an index."""
        self._scans += 1
        indexed = self._scans > _SCANS or "_view" in vars(self)
        return self.count(line_key) if indexed else self.keys.count(line_key)

    @cached_property
    def _words(self) -> set[bytes]:
        return set(_WORD.findall(self.data))

    def has_word(self, name: bytes) -> bool:
        """Whether a word occurs, and not just as part of a longer one."""
        if name not in self._known:
            self._known[name] = name in self._words if len(self._known) > _WORD_SCANS else self._scan(name)
        return self._known[name]

    def _scan(self, name: bytes) -> bool:
        at = -1
        while (at := self.data.find(name, at + 1)) >= 0:
            end = at + len(name)
            if not _WORD.search(self.data[max(at - 1, 0) : at] + self.data[end : end + 1]):
                return True
        return False

    def mentions(self, phrase: bytes) -> list[int]:
        """The lines that contain a phrase. Matches inside longer words may or may not be included."""
        self._word_scans += 1
        rows: Sequence[int] = range(len(self.lines))
        if self._word_scans > _LINE_SCANS:
            rows = min(
                (self._by_word.get(word, ()) for word in _ASCII_WORD.findall(phrase)), key=len, default=rows
            )
        lines = self.lines
        return [row for row in rows if phrase in lines[row]]

    @cached_property
    def _by_word(self) -> dict[bytes, list[int]]:
        rows: dict[bytes, list[int]] = {}
        for row, line in enumerate(self.lines):
            for word in set(_ASCII_WORD.findall(line)):
                rows.setdefault(word, []).append(row)
        return rows

    def cut(self, span: range) -> Sequence[bytes]:
        return self.lines[max(span.start, 0) : max(span.stop, 0)]

    def line(self, index: int) -> Sequence[bytes]:
        """One line, or none past an end of the file."""
        return self.cut(range(index, index + 1))

    def nonblank(self, index: int, step: int) -> int:
        """The first line that is not blank, going from `index`; one past the end if there is none."""
        for near in range(index, index + _FEW_BLANKS * step, step):
            if not 0 <= near < len(self.keys) or self.keys[near]:
                return near
        start, end = self._view.widened(index, index)
        return end if step > 0 else start - 1

    def is_blank(self, span: range) -> bool:
        return self.nonblank(max(span.start, 0), 1) >= min(span.stop, len(self.keys))

    def find(self, keys: Sequence[bytes], within: range | None = None) -> Sequence[range]:
        """Every run of lines whose keys are `keys`, ignoring blank lines."""
        return self._runs(tuple(keys), range(len(self.keys)) if within is None else within)

    @memoize
    def _runs(self, run: Run, within: range) -> Sequence[range]:
        view = self._view
        return [range(row, view.end(run, row)) for row in view.find(run, within.start, within.stop - 1)]


def position(runs: Sequence[range], line: int) -> int:
    """How many of these sorted runs start before a line."""
    return bisect_left(runs, line, key=lambda run: run.start)


def squeeze(data: bytes) -> bytes:
    """The bytes without whitespace, except for line ends."""
    return data.translate(None, _SPACE)


def keys_of(lines: Iterable[bytes]) -> list[bytes]:
    """The keys of the lines that are not blank."""
    return [key for line in lines if (key := b"".join(line.split()))]


def tokens(lines: Iterable[bytes]) -> list[bytes]:
    return TOKEN.findall(b"".join(lines))


def words(lines: Iterable[bytes]) -> Counter[bytes]:
    return Counter(_WORD.findall(b"\n".join(lines)))


def weight(counted: Counter[bytes]) -> int:
    """The total length of the words, since a long word is better evidence than a short one."""
    return sum(len(word) * times for word, times in counted.items())


def names(lines: Iterable[bytes]) -> set[bytes]:
    return set(NAME.findall(b"\n".join(lines)))


@memoize
def names_in(text: Text, span: range) -> set[bytes]:
    """The names in some lines of a file."""
    return names(text.cut(span))


def code_of(lines: Iterable[bytes]) -> list[bytes]:
    """The lines that do not look like comments."""
    return [line for line in lines if not _COMMENT.match(line)]


@lru_cache(maxsize=1 << 16)
def is_distinctive(line_key: bytes) -> bool:
    """Whether a line helps to identify a place. A brace or an `#endif` does not."""
    return not (line_key.isascii() and _FILLER.fullmatch(line_key))


def likeness(one: Iterable[bytes], other: Iterable[bytes]) -> float:
    """The share of their words, by length, that two pieces of code have in common."""
    return similarity(words(one), words(other))


def similarity(left: Counter[bytes], right: Counter[bytes]) -> float:
    shared = sum(len(word) * min(left[word], right[word]) for word in left.keys() & right.keys())
    return 2 * shared / (weight(left) + weight(right)) if shared else 0.0


def nearest(lines: Iterable[bytes], others: Iterable[bytes], least: float) -> Iterator[float]:
    """Each line's similarity to the closest of `others`. A result below `least` may be too low."""
    holders: dict[bytes, list[Counter[bytes]]] = {}
    for counted in (words([other]) for other in set(others)):
        for word in counted:
            holders.setdefault(word, []).append(counted)
    for line in lines:
        ours, best = words([line]), 0.0
        left = total = weight(ours)
        for word in sorted(ours, key=lambda word: len(holders.get(word, ()))):
            if 2 * left / (total + left) < max(best, least):  # the remaining words cannot raise the score
                break
            best = max([best, *(similarity(ours, other) for other in holders.get(word, ()))])
            left -= len(word) * ours[word]
        yield best


def resemblance(one: Text, other: Text) -> float:
    """The share of their distinct lines that two files have in common."""
    if one.data == other.data:
        return 1.0 if one.data else 0.0
    total = len(one.vocabulary) + len(other.vocabulary)
    return 2 * len(one.vocabulary & other.vocabulary) / total if total else 0.0


def width(line: bytes) -> int:
    return len(indent_of(line).expandtabs())


def as_text(lines: Iterable[bytes]) -> str:
    """Decode source lines for display."""
    return b"".join(lines).decode(errors="backslashreplace").replace("\r\n", "\n")
