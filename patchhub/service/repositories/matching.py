"""Which definition is which package, and what has become of a package that none stands for."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from patchhub.packaging.formats.adapter import adapter_named
from patchhub.packaging.model import Definition, Remark
from patchhub.service.repositories.reading import TreeReading, remark_of
from patchhub.store.tables import Followed


class _Identity(NamedTuple):
    name: str
    file: str
    attribute: str
    version: str


_KEYS: Sequence[Callable[[_Identity], object]] = (
    lambda it: it,
    lambda it: it[:3],
    lambda it: it[:2],
    lambda it: (it.name, it.attribute, it.version),
    lambda it: (it.name, it.attribute),
    lambda it: it.name,
)
"""From the strictest. The last three find a definition that has moved."""
_MOVES = 3


def match(tree: TreeReading, rows: Sequence[Followed]) -> dict[int, Followed]:
    """The rows by the place of their definitions in `tree.definitions`."""
    new = {
        place: _Identity(it.name, tree.files.shown(it.own_path), it.attribute, it.version)
        for place, it in enumerate(tree.definitions)
    }
    old = {row: _Identity(row.defined_name, row.file, row.attribute, row.version) for row in rows}
    found = {}
    for step, key in enumerate(_KEYS):
        if step == _MOVES:  # a namesake elsewhere must not take over a package that is still defined
            old = {row: it for row, it in old.items() if fate(tree, row) is None}
        groups: dict[object, tuple[list[int], list[Followed]]] = defaultdict(lambda: ([], []))
        for place, it in new.items():
            groups[key(it)][0].append(place)
        for row, it in old.items():
            groups[key(it)][1].append(row)
        for places, known in groups.values():
            if not step or len(places) == len(known) == 1:
                for place, row in zip(places, known, strict=False):
                    found[place] = row
                    del new[place], old[row]
    return found


def fate(tree: TreeReading, row: Followed) -> Definition | Remark | None:
    """Its definition, if that has no patches now; why it cannot be read; or None if it was removed."""
    path = tree.top / row.file
    chain = [path, *path.parents][: len(Path(row.file).parts) + 1]
    if not os.path.lexists(path):
        return _hidden(tree, chain)
    try:
        return None if tree.roots.isdisjoint(chain) else _read_again(tree, row, path)
    except Exception as error:  # noqa: BLE001 - a definition may hold anything
        return remark_of(error, row.file)


def _read_again(tree: TreeReading, row: Followed, path: Path) -> Definition | Remark | None:
    reading = adapter_named(row.format, tree.files).read_main(path)
    own = [it for it in reading.definitions if it.name == row.defined_name]
    own = [it for it in own if it.attribute == row.attribute] or own
    if len(own) == 1 and not (own[0].patches or own[0].unread):
        return own[0]
    if unread := [it for it in reading.remarks if it.kind == "unread"]:
        return unread[0]
    if own:  # a namesake in its file, which is a package of its own
        is_removed = any(it.name == row.defined_name and it.own_path == path for it in tree.definitions)
    else:
        is_removed = bool(reading.definitions) and os.fsencode(row.defined_name) not in tree.files.read(path)
    lost = Remark("unread", row.file, row.line, "Its definition can no longer be read from this file.")
    return None if is_removed else lost


def _hidden(tree: TreeReading, chain: Sequence[Path]) -> Remark | None:
    """A folder that has become a submodule, or a link that leads out, may still hold the definition."""
    for folder in chain[1:]:
        is_submodule = folder.is_dir() and not any(folder.iterdir()) and folder != tree.top
        if is_submodule or not tree.files.is_allowed(folder):
            return Remark("unread", tree.files.shown(folder), 1, "This folder lies outside the repository.")
    return None
