"""Matches a build log against the patches' known error messages (symptoms)."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate, islice, product
from typing import Generic, NamedTuple, TypeVar

from patchhub.builder.diagnostics import COLOUR
from patchhub.builder.symptoms.lines import messages, strip_colours, strip_prefix
from patchhub.builder.symptoms.wordings import Complaint, complaint

K = TypeVar("K")

_NOISE = re.compile(
    r"""(?x)
      (?<![\w.+~@/\\-]) (?:[a-z]:)? [\w.+~@/\\-]+ (?: :\d+(?::\d+)?(?=[:,\s]|$) | \(\d+(?:,\d+)?\)(?=\ ?:) )
    | \b0x[0-9a-f]+\b
    | \b(?:line|pid)\ \d+
    | \[-[wf][\w=+-]+\]
    | ;\ did\ you\ mean\ .*
    """
)
_FOLDERS = re.compile(r"(?<![\w.+~@/\\-])(?:[a-z]:)?[\w.+~@/\\-]*[/\\]")
_WORD = re.compile(r"\w+")
_COMMON = frozenset(
    """
    a abort aborted after ambiguous an and any are argument arguments as assertion at bad be been before
    build but by call called can cannot cc check class cmake code collect2 command compilation compile
    const conversion convert core could cuda declared defined detected did directory does dumped during
    error errors exception exit exited expected failed failure fatal fault few file find for found from
    function g gcc has have identifier in incomplete instance int invalid is it killed last ld make many
    match matching member module most name named namespace ninja no non not nvcc of on or process recent
    reference returned runtimeerror scope segfault segmentation signal sigabrt sigsegv status std stopped
    struct subcommand subprocess such terminate terminated that the this throwing to too traceback type
    undeclared undefined unknown use value was what while with zero
    """.split()
)
_COMMON_WEIGHT = 0.1
_GENERIC_SCORE = 0.1
_LONGEST_LINE = 4000
_BLOCK = 1 << 20
_REWORDED = 0.85
_MOST_WRAPS = 6
_MOST_PLACES = 50
"""The most places in one block at which a symptom is tried across several lines."""


@dataclass(frozen=True)
class Match(Generic[K]):
    """`score` runs from 0 to 1. `symptom` is the one that matched best, and `line` is where."""

    key: K
    score: float
    symptom: str
    line: str


class _Form(NamedTuple):
    words: tuple[str, ...]
    complaint: Complaint | None


def normalize_message(text: str) -> tuple[str, ...]:
    """A message without what differs between machines: folders, addresses, line numbers, quotes, colour."""
    return tuple(_WORD.findall(_FOLDERS.sub(" ", _NOISE.sub(" ", COLOUR.sub("", text).lower()))))


def rank(log: str, symptoms: Mapping[K, Sequence[str]]) -> list[Match[K]]:
    """The keys whose symptoms the log shows, best first.

    A line must have every distinctive word of a symptom, or be the same error from another compiler. A
    symptom with no such word, like "Segmentation fault", must appear word for word, and then scores too
    little to outrank any other. A match across several lines must also be word for word.
    """
    wanted = {
        key: {
            _Form(normalize_message(text), complaint(text)): shown
            for it in known
            for text, shown in messages(it)
        }
        for key, known in symptoms.items()
    }
    needed = {form: _needed(form) for parts in wanted.values() for form in parts if form.words}
    found: dict[_Form, tuple[float, str]] = {}
    for block in map(_Log, _blocks(log)):
        for form, some in needed.items():
            if (hit := block.find(form, some)) and hit[0] > found.get(form, (0, ""))[0]:
                found[form] = hit
    matches = []
    for key, parts in wanted.items():
        hits = [(*found[form], part) for form, part in parts.items() if form in found]
        if hits:
            best, line, symptom = max(hits, key=lambda hit: hit[0])
            others = len({part for score, _, part in hits if score > _GENERIC_SCORE}) - 1
            score = best + (1 - best) * (1 - 0.8 ** max(others, 0))
            matches.append(Match(key, round(score, 3), symptom, line))
    return sorted(matches, key=lambda match: -match.score)


def _blocks(log: str) -> Iterator[str]:
    """A log in pieces of whole lines. A line that is too long for one piece overlaps."""
    start = 0
    while start < len(log):
        full = start + _BLOCK
        end = log.rfind("\n", start, full) + 1 if full < len(log) else full
        yield log[start : end or full]
        start = end or full - _LONGEST_LINE


def _is_distinctive(word: str) -> bool:
    return word not in _COMMON and not word.isdigit()


def _needed(form: _Form) -> set[str]:
    if form.complaint and (names := _WORD.findall(" ".join(form.complaint.names))):
        return set(names)
    return set(filter(_is_distinctive, form.words)) or set(form.words)


def _weight(some: Sequence[str]) -> float:
    return sum(1.0 if _is_distinctive(word) else _COMMON_WEIGHT for word in some)


class _Log:
    """A block of a log. For speed, only lines that contain a symptom's words are parsed."""

    def __init__(self, log: str) -> None:
        self._all = strip_colours(log).splitlines()
        self._lines = [
            line[start : start + _LONGEST_LINE].strip()
            for line in dict.fromkeys(self._all)
            for start in range(0, len(line), _LONGEST_LINE // 2)
        ]
        self._lower = [line.lower() for line in self._lines]
        self._vocabulary = set(_WORD.findall("\n".join(self._lower)))
        self._forms: dict[int, _Form] = {}

    def find(self, wanted: _Form, needed: set[str]) -> tuple[float, str] | None:
        distinctive = any(map(_is_distinctive, wanted.words))
        best, line = self._in_a_line(wanted, needed) if needed <= self._vocabulary else (0.0, "")
        if not best and distinctive and all(map(self._may_have, needed)):
            best, line = self._in_several(wanted, needed)
        if not best:
            return None
        return (best * (1 - 0.5 ** _weight(wanted.words)) if distinctive else _GENERIC_SCORE), line

    def _in_a_line(self, wanted: _Form, needed: set[str]) -> tuple[float, str]:
        numbers: Sequence[int] = range(len(self._lines))
        for word in sorted(needed, key=len, reverse=True):
            numbers = [number for number in numbers if word in self._lower[number]]
        best, line = 0.0, ""
        for number in numbers:
            if number not in self._forms:
                text = self._lines[number]
                self._forms[number] = _Form(normalize_message(text), complaint(text))
            if (share := _share(wanted, self._forms[number], needed)) > best:
                best, line = share, self._lines[number]
                if best == 1:
                    break
        return best, line

    def _may_have(self, word: str) -> bool:
        """Whether the log has a word, perhaps split in two by a terminal's line wrap."""
        known = self._vocabulary
        return word in known or any(word[:at] in known and word[at:] in known for at in range(1, len(word)))

    @cached_property
    def _flowing(self) -> tuple[list[str], str, list[int]]:
        """The non-blank lines, their joined text without whitespace, and where each ends in that text."""
        lines = [it for line in self._all if (it := strip_prefix(line[:_LONGEST_LINE])).strip()]
        packed = ["".join(line.lower().split()) for line in lines]
        return lines, "".join(packed), list(accumulate(map(len, packed)))

    def _places(self, needed: set[str]) -> Iterator[tuple[int, ...]]:
        """The lines that have the rarest of some words, and the others nearby."""
        lines, text, ends = self._flowing
        for found in re.finditer(re.escape(min(sorted(needed), key=text.count)), text):
            at = bisect_right(ends, found.start())
            first, stop = max(at - _MOST_WRAPS, 0), min(at + _MOST_WRAPS + 1, len(lines))
            around = text[ends[first - 1] if first else 0 : ends[stop - 1]]
            if all(word in around for word in needed):
                yield first, at, stop

    def _in_several(self, wanted: _Form, needed: set[str]) -> tuple[float, str]:
        lines, packed = self._flowing[0], "".join(wanted.words)
        places = list(self._places(needed))
        for first, at, stop in islice(reversed(places), _MOST_PLACES):  # errors come last
            spans = (it for it in product(range(first, at + 1), range(at + 1, stop + 1)) if it[1] - it[0] > 1)
            for (start, end), glue in product(sorted(spans, key=lambda it: it[1] - it[0]), (" ", "")):
                if end - start > _MOST_WRAPS + 1:
                    break
                text = glue.join(lines[start:end])
                if _spells(normalize_message(text), packed):
                    return 1.0, " ".join(text.split())
                if wanted.complaint and end - start <= 3 and complaint(text) == wanted.complaint:
                    return _REWORDED, " ".join(text.split())
        return 0.0, ""


def _spells(seen: Sequence[str], packed: str) -> bool:
    """Whether a run of whole words has just these letters."""
    edges = {0, *accumulate(map(len, seen))}
    starts = (found.start() for found in re.finditer(re.escape(packed), "".join(seen)))
    return any(start in edges and start + len(packed) in edges for start in starts)


def _share(wanted: _Form, seen: _Form, needed: set[str]) -> float:
    """How much of a symptom a line shows, or 0 if that is too little."""
    if f" {' '.join(wanted.words)} " in f" {' '.join(seen.words)} ":
        return 1.0
    if wanted.complaint and seen.complaint:
        return _REWORDED if wanted.complaint == seen.complaint else 0.0
    distinctive = set(filter(_is_distinctive, wanted.words))
    if not distinctive or not (distinctive | needed).issubset(seen.words):
        return 0.0
    blocks = SequenceMatcher(None, wanted.words, seen.words, autojunk=False).get_matching_blocks()
    share = sum(block.size for block in blocks) / len(wanted.words)
    if share >= 0.7:
        return 0.9 * share
    # A complaint that is not known in other wordings: two names or more, in a line that is an error.
    return 0.5 if "error" in seen.words and len(distinctive) >= 2 and not wanted.complaint else 0.0
