"""Point a derivation at a release: its version, and its source's tag, commit or address."""

import re
from collections.abc import Iterator, Mapping

from patchhub.packaging.files import Edits
from patchhub.packaging.formats.adapter import ByHandError, NewRelease
from patchhub.packaging.formats.nix.conditions import Terms
from patchhub.packaging.formats.nix.model import Derivation
from patchhub.packaging.formats.nix.sources import Arguments
from patchhub.packaging.formats.nix.syntax import Expr, NixFile
from patchhub.packaging.formats.nix.values import Call, Const, Lazy, String, Value, items_of
from patchhub.packaging.formats.urls import with_placeholder
from patchhub.upstream.listing import PLACEHOLDER

_Changes = dict[Expr, str]
"""New texts by place."""
_PLAIN = re.compile(r"[\w.+~!/@=-]+")
"""What needs no escape in a Nix string."""


def fetcher_of(derivation: Derivation) -> Arguments:
    if derivation.fetcher is None:
        raise ByHandError(
            f"Set the version and the source in {derivation.file} yourself. {derivation.no_source}"
        )
    return derivation.fetcher


def set_version(derivation: Derivation, release: NewRelease) -> Edits:
    terms, source = derivation.terms, derivation.source
    old = derivation.version
    new = release.version or f"{release.previous or '0'}-unstable-{release.day}"
    is_there = not (release.tree and release.commit and source and source.ref) or (
        release.tree.repo.find(source.ref) == release.commit
    )
    if old == new and is_there:
        return {}
    given = fetcher_of(derivation)
    if not (terms.version and old):
        raise ByHandError(f"Set the version in {derivation.file} yourself: it comes from elsewhere.")
    if odd := next((it for it in (new, release.tag) if it and not _PLAIN.fullmatch(it)), None):
        raise ByHandError(f"Set the version yourself: {odd!r} has unusual characters.")
    changes = _version(terms.today(terms.version), old, new, terms)
    if given.has("tag") or given.has("rev"):
        changes |= _revision(given, terms, release)
    else:
        changes |= _address(derivation, given, release, new)
    return _apply(changes)


def _fragments(value: Value, terms: Terms, skip: Value | None = None) -> Iterator[Expr]:
    """The pieces of literal text that a string is joined from."""
    if value is skip or (value := terms.today(value)) is skip:
        return
    if isinstance(value, Call) and value.name == "toString":
        yield from _fragments(value.args[0](), terms, skip)
    elif isinstance(value, Const) and value.place.kind == "integer":
        yield value.place
    elif isinstance(value, String):
        own = iter(it for it in value.place.children if it.kind in {"string_fragment", "escape_sequence"})
        for part in value.parts:
            if isinstance(part, Lazy):
                yield from _fragments(part(), terms, skip)
            elif fragment := next(own, value.place if value.place.kind == "uri" else None):
                yield fragment


def _version(value: Value, old: str, new: str, terms: Terms) -> _Changes:
    """It may be a part of one literal, as in `name = "oven-1.0"`, or be joined, as `"${major}.${minor}"`."""
    fragments = list(_fragments(value, terms))
    whole = [
        it for it in (*fragments, *value.place.children) if it.kind == "string_fragment" and old in it.text
    ]
    if whole:
        return {whole[-1]: new.join(whole[-1].text.rsplit(old, 1))}
    shapes = (re.sub(r"\d+", r"\\d+", re.escape(it.text)) for it in fragments)
    found = re.fullmatch("".join(f"({it})" for it in shapes), new)
    if not found or "".join(it.text for it in fragments) != old:
        raise ByHandError(f"Set the version at {value.place} yourself: `{value.place.brief}` is computed.")
    return dict(zip(fragments, found.groups(), strict=True))


def _revision(given: Arguments, terms: Terms, release: NewRelease) -> _Changes:
    """A tag that follows the version stays. A commit stays a commit, and a release with no tag gets one."""
    name = "tag" if given.has("tag") else "rev"
    value, written = given.get(name), given.text(name)
    follows = terms.fixed(given.attrs.get(name)) is None and not _is_literal(value, terms)
    if not release.commit or (follows and release.tag):
        return {}
    is_commit = name == "rev" and re.fullmatch(r"[0-9a-f]{7,}", written) and written != terms.current
    if release.tag and not is_commit:
        return {
            _string(value, given, name): f'"{"refs/tags/" * written.startswith("refs/tags/")}{release.tag}"'
        }
    if name == "rev" and not follows:
        return {_string(value, given, name): f'"{release.commit}"'}
    binding = given.attrs.fields[name].place.parent
    if not binding or binding.kind != "binding":
        raise ByHandError(f'Set `rev = "{release.commit}"` at {given.attrs.fields[name].place} yourself.')
    uses = (it for it in binding.document.root.every("attrpath") if name == "tag")
    return {  # `src.tag`, as in the address of a changelog, would be null now
        **{
            it.children[-1]: "rev"
            for it in uses
            if re.fullmatch(r"(?:\w+\.)?src\.tag", it.parent.text if it.parent else "")
        },
        binding["attrpath"]: "rev",
        binding["expression"]: f'"{release.commit}"',
    }


def _is_literal(value: Value, terms: Terms) -> bool:
    """Also as the default of an argument."""
    is_version = terms.version is not None and value is terms.today(terms.version)
    return not is_version and value.place.kind == "string" and "${" not in value.place.text


def _string(value: Value, given: Arguments, name: str) -> Expr:
    if value.place.kind != "string":
        raise ByHandError(f"Set the `{name}` at {given.attrs.fields[name].place} yourself: it is computed.")
    return value.place


def _address(derivation: Derivation, given: Arguments, release: NewRelease, new: str) -> _Changes:
    """Where an address, or `fetchPypi`, spells the version or the commit out again."""
    terms, source, changes = derivation.terms, derivation.source, _Changes()
    values = [
        given.attrs.get("url"),
        given.attrs.get("version"),
        *(it() for it in items_of(given.get("urls")) or ()),
    ]
    commit = source.ref if source and re.fullmatch(r"[0-9a-f]{7,}", source.ref) else None
    for fragment in (it for value in values for it in _fragments(value, terms, terms.version)):
        if commit and release.commit:
            changes[fragment] = fragment.text.replace(commit, release.commit)
        else:
            changes[fragment] = _respelled(fragment.text, derivation.version, new)
    return {place: text for place, text in changes.items() if text != place.text}


def _respelled(text: str, old: str, new: str) -> str:
    for sign in "._" if "." in old else ".":
        text = with_placeholder(text, old.replace(".", sign)).replace(PLACEHOLDER, new.replace(".", sign))
    return text


def _apply(changes: Mapping[Expr, str]) -> Edits:
    files: dict[NixFile, bytes] = {}
    for place in sorted(changes, key=lambda it: -it.start):
        data = files.get(place.document, place.document.data)
        files[place.document] = data[: place.start] + changes[place].encode() + data[place.end :]
    return {document.path: data for document, data in files.items()}
