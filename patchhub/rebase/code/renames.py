"""Finds what upstream renamed a name to."""

from collections import Counter
from collections.abc import Iterable

from patchhub.diff.line_diff import edits
from patchhub.diff.memoize import memoize
from patchhub.rebase.code.align import Alignment
from patchhub.rebase.code.text import NAME, Text, code_of, tokens, words


@memoize
def aligned(new: Text, old: Text) -> Alignment:
    return Alignment(old, new, range(len(old.lines)), range(len(new.lines)))


def new_name(name: bytes, diffs: Iterable[Alignment], within: range | None = None) -> bytes | None:
    """The word that took the place of most of a name's uses, and that was not there before.

    `within` limits this to some lines of the old file, as for a local variable.
    """
    votes: Counter[bytes] = Counter()
    uses = 0
    for diff in diffs:
        old = diff.old
        rows = [row for row in old.mentions(name) if (not within or row in within) and code_of(old.line(row))]
        uses += words(old.lines[row] for row in rows)[name]
        for gap in {diff.gap(row, row) for row in rows if row not in diff.match}:
            others = _swaps(diff, *gap).get(name, ())
            votes.update(other for other in others if not _has(old, other, within))
    return next((other for other, times in votes.items() if 2 * times > uses and NAME.fullmatch(other)), None)


def _has(text: Text, name: bytes, within: range | None) -> bool:
    return name in words(text.cut(within)) if within else text.has_word(name)


@memoize
def _swaps(diff: Alignment, old: range, new: range) -> dict[bytes, list[bytes]]:
    """The one-for-one token replacements that upstream made in a range of lines."""
    was, now = tokens(diff.old.cut(old)), tokens(diff.new.cut(new))
    swaps: dict[bytes, list[bytes]] = {}
    for edit in edits(was, now):
        if edit.a_end - edit.a_start == edit.b_end - edit.b_start == 1:
            swaps.setdefault(was[edit.a_start], []).append(now[edit.b_start])
    return swaps
