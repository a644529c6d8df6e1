"""One derivation: its name, version, source and patches."""

import re
from collections.abc import Iterator

from patchhub.conditions.syntax import axes_of
from patchhub.packaging.formats.nix.conditions import Terms
from patchhub.packaging.formats.nix.entries import EntryReader
from patchhub.packaging.formats.nix.hooks import Hooks
from patchhub.packaging.formats.nix.model import Derivation
from patchhub.packaging.formats.nix.sources import Arguments, source_in_meta, source_of
from patchhub.packaging.formats.nix.strings import literal
from patchhub.packaging.formats.nix.syntax import Expr
from patchhub.packaging.formats.nix.values import (
    Attrs,
    Call,
    Choice,
    Chunk,
    Free,
    Function,
    Items,
    Joined,
    Lazy,
    Override,
    String,
    Value,
    attrs_of,
    is_unset,
    update_attrs,
    with_default,
)
from patchhub.packaging.model import UnreadableError
from patchhub.upstream.locations import redact

LISTS = ("cargoPatches", "patches")
HOOKS = ("prePatch", "postPatch", "patchPhase", "preConfigure")
_INPUTS = ("nativeBuildInputs", "buildInputs", "propagatedBuildInputs")
_OUTPUTS = {"dev", "lib", "out", "bin", "static"}


def attributes(call: Call, final: Lazy | None = None) -> Attrs:
    """The set that a builder gets, with `finalAttrs` tied to it, or to the `final` of a later override."""
    given, base = call.args[-1](), call.function.base if isinstance(call.function, Override) else None
    is_override = re.search(r"\boverride\w*Attrs$", call.function.place.text)

    def whole() -> Value:
        last = final or result
        old = Lazy(given.place, lambda: attributes(base, last) if base else Free(given.place, ("old",)))
        value = given
        if isinstance(value, Function):
            takes_two = value.place["body"].kind == "function"
            value = value.enter(old if is_override and not takes_two else last)
            value = value.enter(old) if isinstance(value, Function) else value
        return update_attrs(value.place, old(), value) if base else attrs_of(value)

    result = Lazy(given.place, whole)
    return attrs_of(result())


def _plainest(value: Value) -> Value:
    """For a name, the side of a choice on which nothing is switched on."""
    value = with_default(value)
    return _plainest(value.no()) if isinstance(value, Choice) else value


def _without_kernel(value: Value) -> Value:
    """A kernel module has the kernel's version before or after its own: `"1.2-${kernel.version}"`."""

    def is_kernel(part: Chunk | Lazy) -> bool:
        found = None if isinstance(part, Chunk) else part()
        return isinstance(found, Free) and found.path[-2:] in {
            ("kernel", "version"),
            ("kernel", "modDirVersion"),
        }

    parts = value.parts if isinstance(value, String) else ()
    if len(parts) > 1 and is_kernel(parts[-1]) and isinstance(dash := parts[-2], Chunk):
        rest = (*parts[:-2], dash._replace(text=dash.text.removesuffix("-")))
    elif len(parts) > 1 and is_kernel(parts[0]) and isinstance(dash := parts[1], Chunk):
        rest = (dash._replace(text=dash.text.removeprefix("-")), *parts[2:])
    else:
        return value
    return String(value.place, tuple(it for it in rest if not isinstance(it, Chunk) or it.text))


def _name_and_version(attrs: Attrs) -> tuple[str | None, Value | None]:
    name, version = _without_kernel(attrs.get("name")), _without_kernel(attrs.get("version"))
    whole = re.fullmatch(r"(.+?)(?:-(\d.*))?", literal(name, _plainest) or "")
    if is_unset(version) and isinstance(name, String) and len(name.parts) > 1:
        last = name.parts[-1]
        text = "" if isinstance(last, Chunk) else literal(last()) or ""
        if isinstance(last, Lazy) and re.match(r"\d", text) and not (whole and whole[2] not in {None, text}):
            version = last()
    if is_unset(version) and whole and whole[2]:
        version = String.of(name.place, whole[2])
    pname = literal(attrs.get("pname"), _plainest) or (whole and whole[1])
    return pname, None if is_unset(version) else version


def _attribute(place: Expr) -> str:
    binding = next((it for it in place.ancestors() if it.kind == "binding"), None)
    return binding["attrpath"].children[-1].text.strip('"') if binding else ""


def read_derivation(attrs: Attrs, attribute: str = "") -> Derivation:
    name, version = _name_and_version(attrs)
    path = attrs.place.document.path
    attribute = attribute or _attribute(attrs.place)
    name = name or attribute or (path.parent.name if path.stem in {"default", "package"} else path.stem)
    terms = Terms(version, attrs.get("src"))
    derivation = Derivation.at(
        attrs.place, "-".join(re.findall(r"[A-Za-z0-9][\w.+]*", name, re.ASCII))[:80] or "package"
    )
    derivation.attribute, derivation.terms = attribute, terms
    derivation.dependencies = list(dict.fromkeys(it for key in _INPUTS for it in _names(attrs.get(key))))
    derivation.description = terms.text(attrs_of(attrs.get("meta")).get("description")) or ""
    for when, value in Terms().branches(with_default(version)) if version else ():
        derivation.versions += [(when, text)] if (text := Terms().text(value)) else []
    hooks = Hooks(derivation, attrs, terms)
    hooks.before_patches()
    for key in LISTS:
        if key in attrs.fields:
            EntryReader(derivation, terms).read(attrs.fields[key])
    hooks.after_patches()
    _read_source(derivation, attrs, terms)
    if attrs.is_open:
        derivation.remark(attrs.place, "note", "Some attributes come from elsewhere, and are not read.")
    used = axes_of(*(it.when for it in derivation.patches), *(it.when for it in derivation.replacements))
    for flag, place in terms.flags.items():
        if flag in used:
            message = f"`{place.brief}` cannot be read. Say whether it holds with the flag `{flag}`."
            derivation.remark(place, "condition", message)
    return derivation


def _names(value: Value) -> Iterator[str]:
    """The packages in a list of inputs, under any condition."""
    if isinstance(value, Free) and not isinstance(with_default(value), Items | Joined):
        yield ".".join(value.path[:-1] if value.path[1:] and value.path[-1] in _OUTPUTS else value.path)
        return
    value, parts = with_default(value), tuple[Lazy, ...]()
    if isinstance(value, Items | Joined):
        parts = value.items if isinstance(value, Items) else value.parts
    elif isinstance(value, Choice):
        parts = (value.yes, value.no)
    elif isinstance(value, Call) and re.fullmatch(r"get(?:Dev|Lib|Bin|Output)", value.name):
        parts = value.args[-1:]
    for part in parts:
        yield from _names(part())


def _read_source(derivation: Derivation, attrs: Attrs, terms: Terms) -> None:
    source = attrs.get("src")
    place = attrs.fields["src"].place if "src" in attrs.fields else attrs.place
    try:
        derivation.source = source_of(source, terms)
        derivation.fetcher = Arguments(call, terms) if isinstance(call := terms.today(source), Call) else None
    except UnreadableError as error:
        derivation.no_source = str(error)
        derivation.source = source_in_meta(attrs.get("meta"), terms)
        taken = (
            f" The repository of its changelog, {redact(derivation.source.location)}, is taken."
            if derivation.source
            else ""
        )
        derivation.remark(place, "note", f"{error}{taken}")
