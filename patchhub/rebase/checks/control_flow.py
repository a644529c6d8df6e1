"""Checks that a hunk's lines still belong to the same block and condition as in the patch."""

import re
from collections.abc import Sequence

from patchhub.rebase.code.syntax import indentation_is_meaning
from patchhub.rebase.code.text import Text, as_text, code_of, keys_of, likeness, width
from patchhub.rebase.hunks import Placement
from patchhub.rebase.place.files import FileMerge
from patchhub.rebase.steps import Step

_BARE_HEAD = re.compile(rb"[\s}]*(?:else\s*|(?:else\s+)?(?:if|for|while)\s*\(.*\)\s*)(?://.*|/\*.*\*/)?\s*")
_CLAUSE = re.compile(rb"\s*(?:else|elif|except|finally)\b")
_HEADING = re.compile(rb"\s*case\s.*:|\[.*\]\s*$")
_NEAR = 20  # how many lines above a hunk are searched for a heading
_ALIKE = 0.5


def other_heading(place: Placement, _: FileMerge) -> Placement:
    """The hunk landed under a different `case` label or `[section]`, although its own still exists."""
    old, new = place.hunk.old, place.new
    if place.status not in {"rebased", "upstreamed"} or place.hunk.blank:
        return place
    was = _heading(old, place.hunk.start)
    now = was and _heading(new, place.span.start)
    if not was or not now or was == now or (old.count(was), old.count(now), new.count(was)) != (1, 1, 1):
        return place
    evidence = f"the same lines are under {as_text([now])} but the patch was made for {as_text([was])}"
    return place.with_doubt(Step.OTHER_FUNCTION, evidence)


def changed_control_flow(place: Placement, _: FileMerge) -> Placement:
    if place.status != "rebased" or place.lines is None or place.hunk.blank or place.step == Step.WHOLE_FILE:
        return place
    lines = [line for line in place.lines if line.strip()]
    for check in (_backslash_changed, _braces_changed, _captures_next_line, _else_reattached):
        if evidence := check(place, lines):
            return place.with_doubt(Step.ENCLOSURE, evidence)
    return place


def _heading(text: Text, start: int) -> bytes | None:
    headings = filter(_HEADING.match, reversed(text.cut(range(start - _NEAR, start))))
    return next(iter(keys_of(headings)), None)


def _backslash_changed(place: Placement, _: Sequence[bytes]) -> str | None:
    hunk = place.hunk
    was, now = (
        b"".join(text.line(start - 1)).rstrip().endswith(b"\\")
        for text, start in ((hunk.old, hunk.start), (place.new, place.span.start))
    )
    return "upstream changed whether a backslash continues the line above" if was != now else None


def _braces_changed(place: Placement, lines: Sequence[bytes]) -> str | None:
    """Without braces, a condition covers one statement, whatever the indentation says."""
    hunk = place.hunk
    was, now = _above(hunk.old, hunk.start), _above(place.new, place.span.start)
    head_was, head_now = ([bool(_BARE_HEAD.fullmatch(line)) for line in pair] for pair in (was, now))
    statements = [b"".join(side).count(b";") for side in (hunk.removed, lines)]
    if head_now[0] and not head_was[0] and statements[0] != statements[1]:
        return "upstream put this place under a condition without braces"
    ended = now[0].rstrip().endswith(b";")
    if lines and head_now[1] and not head_was[1] and ended and width(lines[0]) > width(now[1]):
        return "upstream took the braces from the block that these lines were added to"
    return None


def _captures_next_line(place: Placement, lines: Sequence[bytes]) -> str | None:
    """Upstream added a line below the hunk, and the patch's indentation would change that line's block."""
    hunk, new = place.hunk, place.new
    replaced = [line for line in new.cut(place.span) if line.strip()]
    if not replaced or not lines or not indentation_is_meaning(new.path):
        return None
    was, now = (
        text.line(text.nonblank(end, 1)) for text, end in ((hunk.old, hunk.end), (new, place.span.stop))
    )
    if not now or was == now or (was and width(was[0]) == width(now[0]) and likeness(was, now) > _ALIKE):
        return None
    below = width(now[0])
    enters = min(map(width, lines)) < below <= min(map(width, replaced))
    shifted = keys_of(lines[-1:]) == keys_of(replaced[-1:]) and width(lines[-1]) != width(replaced[-1])
    if enters or (shifted and below >= width(replaced[-1])):
        return "upstream added a line right below a block whose indentation the patch changes"
    return None


def _else_reattached(place: Placement, lines: Sequence[bytes]) -> str | None:
    """An added `else` belongs to the nearest statement above it that is indented no further."""
    hunk = place.hunk
    if hunk.removed_keys or not _CLAUSE.match(lines[0]) or not indentation_is_meaning(place.new.path):
        return None
    was = _opener(hunk.old, hunk.start, next(line for line in hunk.added if line.strip()))
    now = _opener(place.new, place.span.start, lines[0])
    same_chain = keys_of(was) == keys_of(now) or (now and _CLAUSE.match(now[0]))
    return None if same_chain else "the added clause would follow another condition"


def _above(text: Text, start: int) -> list[bytes]:
    """The two nearest lines above a point that are not blank, the nearer first."""
    first = text.nonblank(start - 1, -1)
    return [text.lines[n] if n >= 0 else b"" for n in (first, text.nonblank(first - 1, -1))]


def _opener(text: Text, start: int, clause: bytes) -> list[bytes]:
    earlier = (line for row in reversed(range(start)) for line in code_of(text.line(row)))
    return next(([line] for line in earlier if line.strip() and width(line) <= width(clause)), [])
