"""A table of variants, `"x.patch" = [ { after = "18"; before = "20"; path = ../18; } ]`, as LLVM's."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from patchhub.conditions.logic import at_version, both, negate
from patchhub.conditions.syntax import ALWAYS, VERSION, Comparison, Condition, Flag
from patchhub.errors import InputError
from patchhub.packaging.formats.nix.conditions import NIX, Terms, kebab_case
from patchhub.packaging.formats.nix.entries import EntryReader
from patchhub.packaging.formats.nix.model import Derivation, NixEntry
from patchhub.packaging.formats.nix.strings import literal
from patchhub.packaging.formats.nix.syntax import Expr
from patchhub.packaging.formats.nix.values import Attrs, Lazy, PathValue, Value, attrs_of, items_of
from patchhub.packaging.model import patch_name


def read_table(table: Value) -> Derivation | None:
    """The table says which file a version takes, but not whether the build wants it: that is a flag."""
    if (
        not isinstance(table, Attrs)
        or not table.fields
        or not all(it.endswith(".patch") for it in table.fields)
    ):
        return None
    derivation = Derivation.at(table.place, table.place.document.path.parent.name)
    derivation.is_main = True
    reader = EntryReader(derivation, Terms())
    for name, variants in table.fields.items():
        group = patch_name(name)
        earlier: list[Condition] = [Flag(f"uses-{kebab_case(group)}")]
        derivation.remark(variants.place, "condition", f"Other files decide on {name}: it is `{earlier[0]}`.")
        for place, window, folder in _variants(derivation, name, variants):
            blank = NixEntry.at(
                place, place, name=f"{group}-{folder.name}", when=both(window, *earlier), group=group
            )
            earlier.append(negate(window))  # the first variant that fits is taken
            try:
                reader.add(PathValue(place, folder / name), replace(blank, directory=name.rpartition("/")[0]))
            except InputError as error:
                derivation.remark(place, "unread", error.message)
    return derivation


def _variants(derivation: Derivation, name: str, variants: Lazy) -> Iterator[tuple[Expr, Condition, Path]]:
    """The table's own; then, for a major version that none fits, the file in that version's folder."""
    windows = []
    for variant in items_of(variants()) or [variants]:
        given, place = attrs_of(variant()), variant.place
        bounds = {op: literal(given.get(it)) or "" for it, op in _BOUNDS.items() if it in given.fields}
        folder = given.get("path")
        if not isinstance(folder, PathValue) or not all(map(NIX.valid, bounds.values())):
            derivation.remark(place, "unread", f"A variant of {name} has no plain path and bounds.")
            continue
        windows.append(both(*(Comparison(VERSION, op, bound) for op, bound in bounds.items())))
        yield place, windows[-1], folder.path
    for own in sorted(variants.place.document.path.parent.parent.glob("[0-9]*")):
        is_major = own.name.isdecimal() and (own / name).is_file()
        if is_major and not any(at_version(it, f"{own.name}.0", NIX) == ALWAYS for it in windows):
            yield variants.place, Comparison(VERSION, "==", f"{own.name}.*"), own


_BOUNDS = {"after": ">=", "before": "<"}
