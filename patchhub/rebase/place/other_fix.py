"""Detects that upstream has fixed the same problem in a different way."""

import re
from collections.abc import Sequence

from patchhub.rebase.code.syntax import indentation_is_meaning, nesting
from patchhub.rebase.code.text import code_of, is_distinctive, nearest, tokens, weight, width, words
from patchhub.rebase.hunks import Hunk
from patchhub.rebase.place.site import Site

_VARIANT = 0.7
_DISABLED = re.compile(rb"/\*.*?(?:\*/|\Z)|#\s*if\s+0\b.*?(?:#\s*e|\Z)|//[^\n]*", re.DOTALL)


def other_fix(hunk: Hunk, site: Site) -> str | None:
    """The evidence, if any, that upstream's edit at this place has the same aim as the hunk."""
    theirs = site.gained(*site.diff.gap_around(hunk.start, hunk.end))
    ours = words(hunk.added) - words(hunk.removed) if theirs else theirs
    shared = ours & theirs
    if 2 * weight(shared) > weight(ours) and any(
        len(word) > 3 and not site.old.has_word(word) for word in shared
    ):
        return "its new lines here use the names that the patch introduces"
    if any(_is_guarded_upstream(site, lines) for lines in _subjects(hunk, site)):
        return "it put the same code under a condition, beside a variant of its own"
    return None


def has_same_code(hunk: Hunk, site: Site) -> bool:
    """Whether upstream's new lines at an insertion's place hold its code, line breaks and braces aside."""
    if hunk.removed_keys or not any(map(is_distinctive, hunk.added_keys)):
        return False
    if not (edit := site.edit_at(hunk)):
        return False
    was, now = edit
    ours, old, new = map(_flatten, (hunk.added, site.old.cut(was), site.new.cut(now)))
    if ours == b"\0\0" or ours not in new or ours in old:
        return False
    first = next(line for line in hunk.added if line.strip())
    return not indentation_is_meaning(site.new.path) or _opening(first) in map(_opening, site.new.cut(now))


def _opening(line: bytes) -> tuple[int, list[bytes]]:
    return width(line), tokens([line])[:1]


def _flatten(lines: Sequence[bytes]) -> bytes:
    live = _DISABLED.sub(b"", b"".join(lines)).splitlines(keepends=True)
    return b"\0%s\0" % b"\0".join(token for token in tokens(code_of(live)) if token not in b"{}\\")


def _subjects(hunk: Hunk, site: Site) -> list[range]:
    """The old lines that a hunk is about: those that it replaces, or puts under a condition."""
    if hunk.removed_keys:
        return [range(hunk.start, hunk.end)]
    inner = zip(nesting(hunk.old.path, hunk.added), site.diff.neighbours(hunk.start, hunk.end), strict=True)
    return [range(index, index + 1) for blocks, index in inner if blocks and index in site.old_frame]


def _is_guarded_upstream(site: Site, lines: range) -> bool:
    image = site.diff.image(lines.start, lines.stop)
    if image is None:
        return False
    was, gap = site.diff.gap_around(lines.start, lines.stop)
    before, after = site.new.lines[gap.start : image.start], site.new.lines[image.stop : gap.stop]
    if not (nesting(site.new.path, before).opens and nesting(site.new.path, after).closes):
        return False
    variants = {*before, *after}.difference(site.old.cut(was))
    return any(score >= _VARIANT for score in nearest(variants, site.old.cut(lines), _VARIANT))
