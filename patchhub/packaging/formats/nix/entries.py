"""The entries of a `patches` list."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from patchhub.conditions.syntax import ALWAYS, Condition
from patchhub.diff import read_patch
from patchhub.errors import InputError
from patchhub.packaging.formats.nix import comments
from patchhub.packaging.formats.nix.conditions import Terms
from patchhub.packaging.formats.nix.model import Derivation, NixEntry
from patchhub.packaging.formats.nix.sources import Arguments, file_address, web_address
from patchhub.packaging.formats.nix.spelling import sha256_of
from patchhub.packaging.formats.nix.strings import literals
from patchhub.packaging.formats.nix.syntax import Expr
from patchhub.packaging.formats.nix.values import (
    Absent,
    Attrs,
    Call,
    Choice,
    Free,
    Items,
    Joined,
    Lazy,
    PathValue,
    String,
    Value,
    attrs_of,
    is_throw,
    is_unset,
    why_unknown,
    with_default,
)
from patchhub.packaging.model import UnreadableError, empty_patch, patch_name
from patchhub.upstream.locations import forge_link, redact

_REWRITING = ("postFetch", "decode", "hunks")
_NOT_PARAMETERS = {"src", "name", "dir", "isExecutable", "meta", "preInstall", "postInstall"}


def _url_name(url: str) -> str:
    if link := forge_link(url):
        return f"commit-{link.commit[:12]}" if link.commit else f"pull-{link.pull}"
    if found := re.search(r"[?;&](?:id|h)=([0-9a-f]{12})", url):
        return (
            f"commit-{found[1]}"
            if not re.search(r"\.(?:patch|diff)\?", url)
            else _url_name(url.split("?", maxsplit=1)[0])
        )
    return posixpath.basename(url.split("?", maxsplit=1)[0].rstrip("/"))


class EntryReader:
    """Adds to a derivation each entry of a list, or the reason why it cannot be read."""

    def __init__(self, derivation: Derivation, terms: Terms) -> None:
        self._derivation, self._terms = derivation, terms

    def read(self, patches: Lazy) -> None:
        for when, value, element, group in self._leaves(patches(), ALWAYS, patches.place, ""):
            try:
                self.add(
                    value,
                    NixEntry.at(
                        value.place, element, name="", when=when, why=comments.reason(element), group=group
                    ),
                )
            except (UnreadableError, InputError) as error:
                place = value.place if element.holds(value.place) else element
                why = error.message if isinstance(error, InputError) else str(error)
                self._derivation.remark(place, "unread", f"`{place.brief}`: {why}")
            self._derivation.covers += [element, value.place]

    def add(self, value: Value, blank: NixEntry) -> None:
        entry = self._diff(value, replace(blank, strip=self._derivation.strip))
        if entry.path and not entry.data:
            self._derivation.remarks.append(empty_patch(entry.path.name, entry.file, entry.line))
            return
        name = self._derivation.free_name(patch_name(entry.name))
        self._derivation.patches.append(replace(entry, name=name))

    def _leaves(
        self, value: Value, when: Condition, element: Expr, group: str
    ) -> Iterator[tuple[Condition, Value, Expr, str]]:
        """Nix flattens nested lists, and drops null and empty texts."""
        if isinstance(value, Choice):
            sides = list(self._terms.branches(value, when))
            if sum(isinstance(side, PathValue | Call) and not is_throw(side) for _, side in sides) > 1:
                group = group or f"variants-{len(self._derivation.patches) + 1}"
            for holds, side in sides:
                yield from self._leaves(side, holds, element, group)
        elif isinstance(value, Items | Joined):
            for part in value.items if isinstance(value, Items) else value.parts:
                yield from self._leaves(part(), when, part.place, "")
        elif isinstance(value, Free) and value.default:
            self._derivation.remark(
                element, "note", f"The argument {value.path[0]} is read with its default."
            )
            yield from self._leaves(with_default(value), when, element, group)
        elif is_throw(value):
            self._derivation.remark(value.place, "note", f"The expression refuses to build if `{when}`.")
        elif isinstance(value, String) and len(value.parts) == 1 and isinstance(value.parts[0], Lazy):
            yield from self._leaves(value.parts[0](), when, element, group)
        elif not (is_unset(value) or self._terms.text(value) == "") or (
            isinstance(value, Absent) and value.place.kind == "select"
        ):
            yield when, value, element, group

    def _diff(self, value: Value, entry: NixEntry) -> NixEntry:
        value = self._terms.today(value)
        self._derivation.covers.append(value.place)
        if isinstance(value, PathValue):
            data = value.place.document.workspace.files.read(value.path)
            if data:
                read_patch(data)
            return replace(entry, name=entry.name or value.path.name, path=value.path, data=data)
        if isinstance(value, String) and (url := file_address(value, self._terms)):
            return replace(entry, name=unquote(_url_name(url)), url=url)
        if not isinstance(value, Call) or not value.name:
            raise UnreadableError(why_unknown(value) or "It is computed, or comes from another package.")
        if value.name == "replaceVars" and len(value.args) == 2:
            return self._template(value.args[0](), attrs_of(value.args[1]()), entry)
        given = Arguments(value, self._terms)
        if given.attrs.is_open and value.name.startswith(("fetch", "replaceVars", "substituteAll")):
            raise UnreadableError(f"The arguments of {value.name} are computed.")
        if value.name == "replaceVarsWith":
            return self._template(given.get("src"), attrs_of(given.get("replacements")), entry)
        if value.name == "substituteAll":
            names = {name: it for name, it in given.attrs.fields.items() if name not in _NOT_PARAMETERS}
            return self._template(given.get("src"), Attrs(value.place, names), entry)
        if value.name in {"fetchpatch", "fetchpatch2", "fetchurl", "fetchurlBoot", "fetchDebianPatch"}:
            return self._fetched(value.name, given, entry)
        raise UnreadableError(f"What {value.name} makes is not read.")

    def _template(self, source: Value, values: Attrs, entry: NixEntry) -> NixEntry:
        entry = self._diff(source, entry)
        if values.is_open:
            raise UnreadableError("The names that it fills in are computed.")
        names = values.fields  # a null leaves its @name@ in place, and must be given all the same
        return replace(
            entry, parameters=tuple(it for it in names if entry.url or f"@{it}@".encode() in entry.data)
        )

    def _fetched(self, fetcher: str, given: Arguments, entry: NixEntry) -> NixEntry:
        if rewriting := next(filter(given.has, _REWRITING), None):
            raise UnreadableError(f"Its `{rewriting}` changes the download. Keep the result as a file.")
        url = _debian_address(given) if fetcher == "fetchDebianPatch" else web_address(given.text("url"))
        if not url.startswith(("https://", "http://")):
            raise UnreadableError(f"{redact(url)} is not an http or https address.")
        name = self._terms.text(given.get("name")) or _url_name(url)
        entry = replace(entry, name=name, url=url)
        if (link := forge_link(url)) and link.pull:
            self._derivation.remark(entry.place, "note", f"Pull request {link.pull} is read as it is today.")
        if fetcher.startswith("fetchurl"):
            hashes = (self._terms.text(given.get(name)) for name in ("hash", "sha256"))
            return replace(entry, sha256=None if link else sha256_of(next(filter(None, hashes), "")))
        return self._rewritten(given, entry)

    def _rewritten(self, given: Arguments, entry: NixEntry) -> NixEntry:
        """`fetchpatch` counts the leading a/ in `stripLen` only when it has a prefix to put back."""
        globs = {}
        for name in ("includes", "excludes"):
            found = literals(given.get(name), self._terms.today) if given.has(name) else []
            if found is None:
                raise given.unreadable(name)
            globs[name] = tuple(found)
        relative, prefix = given.text("relative", "").strip("/"), given.text("extraPrefix", "")
        length = given.text("stripLen", "0")
        if not length.isdigit() or (prefix and not prefix.endswith("/")):
            raise UnreadableError("Its `stripLen` and `extraPrefix` do not name whole folders.")
        if entry.strip != 1 and (relative or given.has("extraPrefix") or any(globs.values())):
            raise UnreadableError("Its paths are rewritten twice, here and by `patchFlags`.")
        return replace(
            entry,
            strip=int(length) + (0 if given.has("extraPrefix") and not relative else entry.strip or 0),
            directory=prefix.strip("/"),
            relative=relative,
            include=globs["includes"],
            exclude=globs["excludes"],
            reverse=given.is_on("revert"),
            fetcher="fetchpatch2" if given.name == "fetchpatch2" else "fetchpatch",
        )


def _debian_address(given: Arguments) -> str:
    name = given.text("pname")
    version = "-".join(filter(None, (given.text("version"), given.text("debianRevision", ""))))
    folder = f"{given.text('area', 'main')}/{name[:4] if name.startswith('lib') else name[:1]}/{name}"
    return f"https://sources.debian.org/data/{folder}/{version}/debian/patches/{given.text('patch')}"
