"""The hashes and lock files that follow the source, and that only a build can bring up to date."""

import re
from collections.abc import Iterator

from patchhub.packaging.formats.nix.bump.hashes import ATTRIBUTES
from patchhub.packaging.formats.nix.evaluate import scope_at, value_of
from patchhub.packaging.formats.nix.model import Derivation
from patchhub.packaging.formats.nix.syntax import Expr
from patchhub.packaging.formats.nix.values import Attrs, Lazy, String, Value, attrs_of, is_unset, items_of

_OF_DEPENDENCIES = re.compile(r"(?!src|source)\w+(?:Hash|Sha256)|outputHashes")
_LOCK_FILE = re.compile(r"(?:\.lock|-lock\.(?:json|yaml)|deps\.(?:json|nix)|gemset\.nix|gomod2nix\.toml)$")
_HAS_A_HASH = re.compile(r"(?i)hash|sha\d")
_FOLLOWS = re.compile(r"\b(?:src|version|finalAttrs)\b")


def next_steps(derivation: Derivation) -> Iterator[str]:
    own = derivation.fetcher.attrs if derivation.fetcher else None
    own_places = {own.get(it).place for it in ATTRIBUTES if it in own.fields} if own else set()
    for document in dict.fromkeys([derivation.place.document, derivation.origin]):
        for place in document.root.every("attrset_expression", "rec_attrset_expression"):
            if not _HAS_A_HASH.search(place.text):
                continue
            document.workspace.steps = 0
            attrs = attrs_of(value_of(place, scope_at(place)))
            is_own = (own and place == own.place) or any(it.place.holds(place) for it in derivation.patches)
            if not is_own and not _is_of_a_sibling(place, derivation):
                yield from (
                    f"Update {what} at {field.place}: empty it, build, and take the hash that Nix reports."
                    for name, field in attrs.fields.items()
                    if (what := _stale(name, attrs, derivation)) and field().place not in own_places
                )
        for path in document.root.every("path_expression"):
            if _LOCK_FILE.search(path.text):
                yield f"Generate `{path.text}`, at {path}, again from the new source."


def _is_of_a_sibling(place: Expr, derivation: Derivation) -> bool:
    """It lies in another version of the file."""
    for outer in (place, *place.ancestors()):
        if outer.kind in {"attrset", "rec_attrset"}:
            version = attrs_of(value_of(outer, scope_at(outer))).get("version")
            if text := derivation.terms.text(version):
                return text != derivation.version
    return False


def _stale(name: str, attrs: Attrs, derivation: Derivation) -> str | None:
    if _OF_DEPENDENCIES.fullmatch(name) and not is_unset(attrs.get(name)):
        return f"`{name}`"
    if name not in ATTRIBUTES or not _follows_the_source(attrs, derivation):
        return None
    binding = next((it for it in attrs.place.ancestors() if it.kind == "binding"), None)
    return f"the `{name}` of `{binding['attrpath'].text}`" if binding else f"the `{name}`"


def _follows_the_source(attrs: Attrs, derivation: Derivation) -> bool:
    def has_version(value: Value) -> bool:
        parts = items_of(value) or (value.parts if isinstance(value, String) else ())
        text = derivation.terms.text(value) or ""
        return bool(derivation.version and derivation.version in text) or any(
            has_version(it()) for it in parts if isinstance(it, Lazy)
        )

    return bool(_FOLLOWS.search(attrs.place.text)) or any(has_version(it()) for it in attrs.fields.values())
