"""From a pasted log to the patches whose symptoms it shows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Generic, TypeVar

from patchhub.builder.diagnostics import COLOUR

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


@dataclass(frozen=True)
class Match(Generic[K]):
    """`score` runs from 0 to 1. `symptom` is the one that matched best, and `line` is where."""

    key: K
    score: float
    symptom: str
    line: str


def words(text: str) -> tuple[str, ...]:
    """A message without what differs between machines: folders, addresses, line numbers, quotes, colour."""
    return tuple(_WORD.findall(_FOLDERS.sub(" ", _NOISE.sub(" ", COLOUR.sub("", text).lower()))))


def rank(log: str, symptoms: Mapping[K, Sequence[str]]) -> list[Match[K]]:
    """The keys whose symptoms the log shows, best first.

    A line must hold every telling word of a symptom. A symptom with none, such as "Segmentation
    fault", must appear word for word, and then scores too little to outrank any other.
    """
    wanted = {
        key: {words(part): part.strip() for symptom in known for part in symptom.splitlines()}
        for key, known in symptoms.items()
    }
    needed = {it: set(filter(_telling, it)) or set(it) for parts in wanted.values() for it in parts if it}
    found: dict[tuple[str, ...], tuple[float, str]] = {}
    for block in map(_Log, _blocks(log)):
        for form, some in needed.items():
            if (hit := block.find(form, some)) and hit[0] > found.get(form, (0, ""))[0]:
                found[form] = hit
    matches = []
    for key, parts in wanted.items():
        hits = [(*found[form], part) for form, part in parts.items() if form in found]
        if hits:
            best, line, symptom = max(hits, key=lambda hit: hit[0])
            others = sum(score > _GENERIC_SCORE for score, _, _ in hits) - 1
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


def _telling(word: str) -> bool:
    return word not in _COMMON and not word.isdigit()


def _weight(some: Sequence[str]) -> float:
    return sum(1.0 if _telling(word) else _COMMON_WEIGHT for word in some)


class _Log:
    """Only lines that hold a symptom's words are taken apart, which keeps a large log quick."""

    def __init__(self, log: str) -> None:
        self._lines = [
            line[start : start + _LONGEST_LINE].strip()
            for line in dict.fromkeys(COLOUR.sub("", log).splitlines())
            for start in range(0, len(line), _LONGEST_LINE // 2)
        ]
        self._lower = [line.lower() for line in self._lines]
        self._vocabulary = set(_WORD.findall("\n".join(self._lower)))
        self._words: dict[int, tuple[str, ...]] = {}

    def find(self, wanted: tuple[str, ...], needed: set[str]) -> tuple[float, str] | None:
        if not needed <= self._vocabulary:
            return None
        telling = any(map(_telling, wanted))
        numbers: Sequence[int] = range(len(self._lines))
        for word in sorted(needed, key=len, reverse=True):
            numbers = [number for number in numbers if word in self._lower[number]]
        best, line = 0.0, ""
        for number in numbers:
            seen = self._split(number)
            if needed.issubset(seen) and (share := _share(wanted, seen, exact=not telling)) > best:
                best, line = share, self._lines[number]
                if best == 1:
                    break
        if not best:
            return None
        return (best * (1 - 0.5 ** _weight(wanted)) if telling else _GENERIC_SCORE), line

    def _split(self, number: int) -> tuple[str, ...]:
        if number not in self._words:
            self._words[number] = words(self._lines[number])
        return self._words[number]


def _share(wanted: tuple[str, ...], seen: tuple[str, ...], *, exact: bool) -> float:
    """How much of a symptom a line shows, or 0 if that is too little."""
    if f" {' '.join(wanted)} " in f" {' '.join(seen)} ":
        return 1.0
    if exact:
        return 0.0
    blocks = SequenceMatcher(None, wanted, seen, autojunk=False).get_matching_blocks()
    share = sum(block.size for block in blocks) / len(wanted)
    if share >= 0.7:
        return 0.9 * share
    # Another compiler's wording of the same complaint: two names or more, in a line that is an error.
    return 0.5 if "error" in seen and len(set(filter(_telling, wanted))) >= 2 else 0.0
