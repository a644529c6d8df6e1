"""What is wrong with entries whatever the source: a file that is missing, a condition that cannot hold."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations

from patchhub.conditions.lint import Linter
from patchhub.conditions.logic import TooManyCasesError, at_version, both, negate, possible
from patchhub.conditions.syntax import ALWAYS, VERSION, Comparison, Condition, Flag, axes_of
from patchhub.packaging.check.report import Finding
from patchhub.packaging.check.tree import STAND_IN, Change, Tree
from patchhub.packaging.formats.adapter import ByHandError, adapter_named
from patchhub.packaging.model import Definition, PatchEntry

PATCH_FILE = re.compile(r"\.(?:patch|diff)(?:\.(?:gz|bz2|xz|lzma|lz|zst))?$")

_ONE_OF = (
    "is-linux is-darwin is-windows is-free-bsd is-open-bsd is-net-bsd is-sun-os is-wasi",
    "isx86-64 isi686 is-aarch64 is-aarch32 is-risc-v is-power is-mips is-loong-arch64 is-s390x is-wasm",
    "is32bit is64bit",
    "is-big-endian is-little-endian",
    "is-musl is-gnu is-darwin",
    "cc-is-clang cc-is-gnu",
)


def one_platform(*conditions: Condition) -> Condition:
    """The platform tests of nixpkgs are read as separate switches, yet a build has one system and one CPU."""
    axes = set(axes_of(*conditions))
    pairs = (pair for row in _ONE_OF for pair in combinations(sorted(axes.intersection(row.split())), 2))
    return both(*(negate(both(Flag(one), Flag(other))) for one, other in pairs))


def at_release(when: Condition, definition: Definition, version: str) -> Condition:
    """What is left of a condition. Without a version that can be ordered, its tests on one stay open."""
    return at_version(when, version, definition.scheme) if definition.scheme.valid(version) else when


def is_missing(entry: PatchEntry) -> bool:
    return entry.data == STAND_IN


def missing(tree: Tree, definition: Definition) -> Iterator[Finding]:
    gone = [(it, it.path) for it in definition.patches if it.path and is_missing(it)]
    is_other_list = len(gone) == len(definition.patches) and not definition.name  # a file called `series`
    if gone and is_other_list and not any(PATCH_FILE.search(path.name) for _, path in gone):
        yield Finding.at("unreadable", definition, None, "None of its lines names a patch file.")
        return
    for entry, path in gone:
        message = f"There is no file {tree.files.shown(path)}. Add it, or remove the entry."
        yield Finding.at("missing", definition, entry, message, entry.when)


def empty(tree: Tree, change: Change | None) -> Iterator[Finding]:
    """The build's tools take an empty patch, so it has no entry."""
    for path in {it for found in tree.found for it in found.inputs if PATCH_FILE.search(it.name)}:
        if path.is_file() and not path.stat().st_size and (not change or change.is_near(path)):
            yield Finding("suspect", tree.files.shown(path), 1, "It is empty. It may have lost its text.")


class Conditions:
    """Judges an entry over all the definitions that have it, as the versions of a shared builder do."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._users: dict[object, list[tuple[Definition, PatchEntry]]] = {}
        for definition in tree.definitions:
            for entry in definition.patches:
                self._users.setdefault(_place(entry), []).append((definition, entry))

    def findings(self, definition: Definition) -> Iterator[Finding]:
        for entry in (it for it in definition.patches if it.when != ALWAYS):
            users = self._users[_place(entry)]
            with suppress(TooManyCasesError):  # the walk reports that
                if not any(_is_used(*it) for it in users):
                    yield self._unused(definition, entry, users)

    def _unused(
        self, definition: Definition, entry: PatchEntry, users: Sequence[tuple[Definition, PatchEntry]]
    ) -> Finding:
        when, scheme = both(entry.when, one_platform(entry.when)), definition.scheme
        if _is_dead(definition, when):
            message = f"`{entry.when}` can never hold. Correct it, or remove the entry."
            return Finding.at("never-holds", definition, entry, message)
        versions = {it for user, _ in users for _, it in user.versions if scheme.valid(it)}
        ordered = sorted(versions, key=scheme.key)
        message = f"`{entry.when}` does not hold for {', '.join(ordered) or 'its version'}"
        if ordered and _is_dead(definition, both(when, Comparison(VERSION, ">=", ordered[0]))):
            with suppress(ByHandError):
                adapter_named(definition.format, self._tree.files).check_not_shared(definition, entry)
                return Finding.at("never-holds", definition, entry, f"{message} or any later one. Remove it.")
        return Finding.at("unused", definition, entry, f"{message}, so the patch was not tried.")


def _place(entry: PatchEntry) -> object:
    return entry.file, entry.line, entry.path or entry.url


def _is_dead(definition: Definition, when: Condition) -> bool:
    return any(it.kind == "dead" for it in Linter(definition.scheme, ()).single("", when))


def _is_used(definition: Definition, entry: PatchEntry) -> bool:
    when = both(entry.when, one_platform(entry.when))
    versions = [it for it in definition.versions if definition.scheme.valid(it[1])]
    if not versions or len(versions) < len(definition.versions):
        return not _is_dead(definition, when)
    return any(possible(chosen, at_release(when, definition, it)) is not None for chosen, it in versions)
