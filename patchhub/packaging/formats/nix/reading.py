"""Every derivation with patches in some Nix files, and every patch that belongs to none of them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.files import absolute
from patchhub.packaging.formats.nix.derivations import HOOKS, LISTS, attributes, read_derivation
from patchhub.packaging.formats.nix.evaluate import Environment, bindings, call_package, scope_at, value_of
from patchhub.packaging.formats.nix.model import Derivation, remark_at
from patchhub.packaging.formats.nix.syntax import Expr, NixFile, NixFiles, TooLongError
from patchhub.packaging.formats.nix.table import read_table
from patchhub.packaging.formats.nix.values import Attrs, Call, Choice, Function, Value, attrs_of
from patchhub.packaging.formats.nix.variants import expand_variants
from patchhub.packaging.model import Reading, Remark

_WORTH_READING = re.compile(rb"(?i)patch|substituteInPlace|\.diff|mkManyVariants|(?:import|callPackage) \.")
PATCH_FILE = re.compile(r"\.(?:patch|diff)(?:\.\w+)?$")
_PATCH_FETCHER = re.compile(r"(?:\S*\.)?fetch(?:patch2?|DebianPatch)")
_KEYS = {*LISTS, *HOOKS}


def read_path(path: Path, workspace: NixFiles, *, unpatched: bool = False) -> Reading:
    """One file, or every `.nix` file under a folder. With `unpatched`, a derivation needs no patch."""
    path = absolute(path)
    if not path.is_dir():
        return _read([workspace.document(path)], Reading(), unpatched=unpatched)
    files = sorted(it for it in path.rglob("*.nix") if not it.is_dir())
    if not files:
        raise InputError(
            f"{workspace.files.shown(path)} holds no Nix file and no quilt series.", hint="Name a .nix file."
        )
    return read_files(files, workspace)


def read_files(files: Sequence[Path], workspace: NixFiles) -> Reading:
    reading, documents = Reading(), []
    for file in files:
        try:
            if _WORTH_READING.search(workspace.files.read(file)):
                documents.append(workspace.document(file))
        except InputError as error:
            line = int(str(error.details.get("line", 1)))
            reading.remarks.append(Remark("unread", workspace.files.shown(file), line, error.message))
    return _read(documents, reading)


def _read(documents: Sequence[NixFile], reading: Reading, *, unpatched: bool = False) -> Reading:
    found: dict[object, Derivation] = {}
    for document in documents:
        document.workspace.steps = 0
        try:
            for derivation in _derivations(document, {*_KEYS, "src"} if unpatched else _KEYS):
                derivation.origin = document
                is_whole = unpatched and (derivation.is_main or (derivation.fetcher and derivation.versions))
                if derivation.patches or derivation.replacements or derivation.unread or is_whole:
                    found.setdefault(_identity(derivation), derivation).is_main |= derivation.is_main
        except InputError as error:
            reading.remarks.append(remark_at(document.root, "unread", error.message))
        except (TooLongError, RecursionError):
            reading.remarks.append(remark_at(document.root, "unread", "It computes too much to be followed."))
    reading.definitions = derivations = _whole(list(found.values()))
    covers: dict[NixFile, list[Expr]] = {}
    for place in (place for it in derivations for place in it.covers):
        covers.setdefault(place.document, []).append(place)
    lines = {(each.file, each.line) for it in derivations for each in it.replacements}
    for document in documents:
        reading.remarks += _strays(document, covers.get(document, []), lines)
    return reading


def _whole(found: list[Derivation]) -> list[Derivation]:
    """A file that another one calls or imports holds a part of a package, and no package of its own."""

    def entries(it: Derivation) -> set[object]:
        lines = [(each.file, each.line) for each in it.replacements]
        lines += [(each.file, each.line) for each in it.unread]
        return {*(each.place for each in it.patches), *lines}

    complete = [it for it in found if it.source and it.versions]
    filled = {it.place for it in found if it.versions}
    users: dict[object, set[NixFile]] = {}
    for derivation in complete:
        for entry in entries(derivation) | {(it.document.name, it.line) for it in derivation.covers}:
            users.setdefault(entry, set()).add(derivation.place.document)

    def is_part(it: Derivation) -> bool:
        if not it.versions and it.place in filled:
            return True
        own = entries(it)
        return (
            bool(own) and not it.source and all(users.get(each, set()) - {it.place.document} for each in own)
        )

    return [it for it in found if not is_part(it)]


def _identity(derivation: Derivation) -> object:
    """The same for a derivation that several files reach, and for an override with the same patches."""
    version, fetcher = derivation.terms.version, derivation.fetcher
    where = (version.place, fetcher.attrs.place) if version and fetcher else derivation.place
    patches = tuple((it.place, it.when) for it in derivation.patches)
    lines = tuple(it.line for it in derivation.replacements), tuple(it.line for it in derivation.unread)
    return where, derivation.name, derivation.version, derivation.root, patches, lines


def _derivations(document: NixFile, signs: set[str]) -> Iterator[Derivation]:
    """`signs` are the attributes by which a set is taken for one."""
    top = document.root["expression"]
    value = expand_variants(call_package(value_of(top, Environment()), Attrs(top, {})))
    if table := read_table(value):
        yield table
        return
    reached: list[Expr] = []
    given = (
        [("", value)] + [(name, it()) for name, it in value.fields.items()]
        if isinstance(value, Attrs)
        else []
    )
    for name, member in given or [("", value)]:
        for attrs in _built(member, signs):
            derivation = read_derivation(attrs, name)
            derivation.is_main = not name
            reached += _sites(attrs, derivation)
            yield derivation
    for place in document.root.every("attrset_expression", "rec_attrset_expression"):
        if keys := _values_of(place, _KEYS) or _values_of(place, signs - _KEYS):
            if all(any(key.holds(it) for it in reached) for key in keys):
                continue
            attrs = _in_context(place, signs)
            if "hash" in attrs.fields and _KEYS.isdisjoint(attrs.fields):  # a fetcher of dependencies
                continue
            if "src" in attrs.fields or "version" in attrs.fields or not _only_passes_on(keys):
                derivation = read_derivation(attrs)
                reached += _sites(attrs, derivation)
                yield derivation


def _sites(attrs: Attrs, derivation: Derivation) -> list[Expr]:
    """Where the patches and hooks of a derivation are written."""
    own = [attrs.fields[key] for key in {*_KEYS, "src"} & attrs.fields.keys()]
    sides = [side.place for it in own if isinstance(value := it(), Choice) for side in (value.yes, value.no)]
    return [
        *(place for it in own for place in (it.place, it().place)),
        *sides,
        *(it.element for it in derivation.patches),
    ]


def _built(value: Value, signs: set[str]) -> Iterator[Attrs]:
    """The sets that a value builds from."""
    if isinstance(value, Choice):
        yield from _built(value.yes(), signs)
        yield from _built(value.no(), signs)
    elif isinstance(value, Call) and isinstance(value.args[-1](), Attrs | Function | Choice):
        attrs = attributes(value)
        if signs & attrs.fields.keys():
            yield attrs


def _values_of(attrset: Expr, names: set[str]) -> list[Expr]:
    keys = []
    for binding in bindings(attrset):
        if binding.kind != "binding":
            keys += [it for it in binding["attrs"].children if it.text in names]
        elif binding["attrpath"].text in names:
            keys.append(binding["expression"])
    return keys


def _only_passes_on(keys: Sequence[Expr]) -> bool:
    """`passthru = { inherit patches; }` and an option named `patches` are no derivations."""
    return all(key.kind == "identifier" or re.match(r"(?:lib\.)?mkOption\b", key.text) for key in keys)


def _in_context(attrset: Expr, signs: set[str]) -> Attrs:
    """The whole argument that a set is a part of, so that `finalAttrs` and `//` count."""
    place = attrset
    for outer in attrset.ancestors():
        if (
            outer.kind == "apply"
            and outer["argument"] == place
            and "optionalAttrs" not in outer["function"].text
        ):
            if found := next(_built(value_of(outer, scope_at(outer)), signs), None):
                return found
            break
        if outer.kind not in {"apply", "assert", "binary", "function", "if", "let", "parenthesized", "with"}:
            break
        place = outer
    return attrs_of(value_of(attrset, scope_at(attrset)))


def _strays(document: NixFile, covers: Sequence[Expr], lines: set[tuple[str, int]]) -> Iterator[Remark]:
    """The check that nothing is dropped: it looks at the syntax alone."""
    for place in document.root.every("path_expression", "apply_expression", "string_fragment"):
        is_patch = (place.kind == "path" and PATCH_FILE.search(place.text)) or (
            place.kind == "apply" and _PATCH_FETCHER.fullmatch(place["function"].text)
        )
        if is_patch and not any(cover.holds(place) or place.holds(cover) for cover in covers):
            yield remark_at(
                place, "unread", f"`{place.brief}` is in no list of patches that could be followed."
            )
        elif place.kind == "string_fragment" and "substituteInPlace" in place.text:
            for found in re.finditer(r"(?m)^[^#\n]*?\bsubstituteInPlace\b", place.text):
                line = place.line + place.text.count("\n", 0, found.end())
                if (document.name, line) not in lines:
                    yield Remark(
                        "left", document.name, line, "This `substituteInPlace` is outside `postPatch`."
                    )
