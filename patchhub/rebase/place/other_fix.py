"""Detects that upstream has fixed the same problem in a different way."""

from patchhub.rebase.code.syntax import nesting
from patchhub.rebase.code.text import nearest, weight, words
from patchhub.rebase.hunks import Hunk
from patchhub.rebase.place.site import Site

_VARIANT = 0.7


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
