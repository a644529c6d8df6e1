"""The patch adds an import, declaration, case label or keyword argument that upstream has added too."""

import re
from collections.abc import Iterator, Sequence

from patchhub.diff.memoize import memoize
from patchhub.rebase.checks.patched import Finding, PatchedFile
from patchhub.rebase.code.languages import Role
from patchhub.rebase.code.mentions import Mention
from patchhub.rebase.code.parsing import Code, parsed
from patchhub.rebase.code.scopes import scopes
from patchhub.rebase.code.text import Text
from patchhub.rebase.steps import Step
from patchhub.rebase.symbols.changes import declarations
from patchhub.rebase.symbols.sources import Sources

_ONCE = {
    Role.PARAMETER: "a parameter {}",
    Role.FUNCTION: "a definition of {}",
    Role.PROTOTYPE: "a declaration of {}",
    Role.DEFINITION: "a declaration of {}",
    Role.IMPORT: "an import of {}",
    Role.LABEL: "the case {}",
    Role.KEY: "a value for {}",
}
_CHARACTER = re.compile(rb"'[^\w'\n]{1,2}'")


def in_the_same_scope(file: PatchedFile) -> Iterator[Finding]:
    characters = {it for place in file.places for it in _CHARACTER.findall(b"".join(place.lines or ()))}
    for name in sorted(file.fresh | characters) if file.is_drifted else ():
        if not file.new.has_word(name) or not (code := parsed(file.result)):
            continue
        for place, ours in file.added(name):
            theirs = next((it for it in _rivals(code, ours) if not file.place_at(it.row)), None)
            if theirs and not _was_repeated(place.hunk.ours, name, ours.identity):
                what = _ONCE[theirs.role].format(theirs.full_name)
                evidence = f"upstream now has {what} here too, so it would be there twice"
                yield file.finding(place, Step.DUPLICATE, evidence)


@memoize
def _alike(code: Code, name: bytes) -> dict[object, list[Mention]]:
    groups: dict[object, list[Mention]] = {}
    for it in code.mentions(name):
        if it.role in _ONCE and it.is_sure and (it.declares or it.role in {Role.LABEL, Role.KEY}):
            groups.setdefault((it.scope.id, it.identity), []).append(it)
    return groups


def _rivals(code: Code, ours: Mention) -> Iterator[Mention]:
    """The others of the same name and scope that are in effect whenever this one is, or the reverse."""
    group = _alike(code, ours.name).get((ours.scope.id, ours.identity), ()) if ours.role in _ONCE else ()
    for other in group if ours in group else ():
        if other.row != ours.row and all(a == b for a, b in zip(ours.branches, other.branches, strict=False)):
            yield other


@memoize
def _was_repeated(text: Text, name: bytes, identity: object) -> bool:
    """Whether the patch's own version has it twice as well. Then that is allowed, or meant."""
    code = parsed(text)
    return code is not None and any(
        it.identity == identity and any(_rivals(code, it)) for it in code.mentions(name)
    )


@memoize
def may_define(file: PatchedFile) -> bool:
    """A quick test of whether the patch adds lines outside of functions."""
    return any(
        any(line[:1].strip() for line in place.lines) or not scopes(hunk.old).around(hunk.start, hunk.end)
        for place in file.places
        if place.lines and (hunk := place.hunk)
    )


def in_another_file(file: PatchedFile, before: Sequence[Text], onto: Sources) -> Iterator[Finding]:
    """The patch defines a name that a file which it sees has come to declare. `before` is what it saw."""
    known = set(before)
    for text in onto.visible(file.result):
        for name in sorted(filter(text.has_word, file.fresh)) if text not in known else ():
            if any(it.has_word(name) for it in before):
                continue
            for place, ours in file.added(name):
                if _is_global(ours) and any(
                    _clashes(ours, it, text, file) for it in declarations(text, name)
                ):
                    evidence = (
                        f"upstream now declares {ours.full_name} in {text.path}, and the patch defines it too"
                    )
                    yield file.finding(place, Step.DUPLICATE, evidence)


def _is_global(it: Mention) -> bool:
    defines = it.role in {Role.FUNCTION, Role.DEFINITION} and it.qualifier is None
    return defines and it.is_sure and not it.is_local and not it.is_member


def _clashes(ours: Mention, theirs: Mention, text: Text, file: PatchedFile) -> bool:
    same_folder = text.path.rpartition("/")[0] == file.new.path.rpartition("/")[0]
    shared = ours.language.flat or (ours.language.sees_folder and same_folder)
    if not shared or not (_is_global(theirs) or (theirs.role is Role.PROTOTYPE and not theirs.is_member)):
        return False
    overload = ours.language.overloads and ours.types is not None and theirs.types not in {None, ours.types}
    return ours.namespaces == theirs.namespaces and not overload
