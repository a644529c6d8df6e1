"""The added lines use a local variable, a parameter or an import that upstream took out of their scope."""

from collections.abc import Iterator

from patchhub.rebase.checks.patched import Finding, PatchedFile
from patchhub.rebase.code.languages import Role
from patchhub.rebase.code.mentions import Mention
from patchhub.rebase.code.parsing import Code, parsed
from patchhub.rebase.code.renames import aligned, new_name
from patchhub.rebase.hunks import Hunk


def lost_in_scope(file: PatchedFile) -> Iterator[Finding]:
    for name in sorted(filter(file.old.has_word, file.fresh)) if file.is_drifted else ():
        if now := parsed(file.result):
            yield from _lost(file, now, name)


def _lost(file: PatchedFile, now: Code, name: bytes) -> Iterator[Finding]:
    # Where upstream's own lines still use the name, it is declared in some way.
    theirs = [it for it in now.mentions(name) if not file.place_at(it.row) and it.qualifier is None]
    functions = {it.function.id for it in theirs if it.function and it.role is not Role.KEY}
    for place, use in file.added(name):
        is_plain = not use.declares and use.role is not Role.KEY and use.qualifier is None
        if (
            not is_plain
            or not use.is_sure
            or now.resolve(use)
            or (use.function and use.function.id in functions)
        ):
            continue
        was = parsed(place.hunk.ours)
        lost = was and _declaration(was, place.hunk, name)
        if was and lost and lost.function and (use.function or not theirs):
            other = new_name(name, [aligned(file.new, file.old)], _old_rows(file, was.rows(lost.function)))
            yield file.missing(place, name, other, "this function")
        elif lost and lost.role is Role.IMPORT and not theirs:
            yield file.missing(place, name, new_name(name, [aligned(file.new, file.old)]), "this file")


def _declaration(ours: Code, hunk: Hunk, name: bytes) -> Mention | None:
    """What a name in a hunk referred to on the base."""
    uses = (it for row in range(hunk.ours_start, hunk.ours_end) for it in ours.on(row, name))
    use = next((it for it in uses if it.is_code and it.qualifier is None), None)
    found = use and ours.resolve(use)
    return found if found and found.is_sure else None


def _old_rows(file: PatchedFile, rows: range) -> range:
    """Lines of the patch's version, as lines of the file before it."""
    diff = aligned(file.old, file.ours)
    return range(diff.gap(rows.start, rows.start)[1].start, diff.gap(rows.stop, rows.stop)[1].stop)
