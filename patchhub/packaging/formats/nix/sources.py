"""The fetchers: where a derivation's source comes from."""

import base64
import re
from contextlib import suppress
from urllib.parse import quote

from patchhub.packaging.formats.nix.conditions import Terms
from patchhub.packaging.formats.nix.strings import literal
from patchhub.packaging.formats.nix.values import (
    Attrs,
    Call,
    Const,
    String,
    Value,
    attrs_of,
    is_unset,
    items_of,
)
from patchhub.packaging.model import Source, UnreadableError
from patchhub.upstream.listing import PLACEHOLDER
from patchhub.upstream.locations import redact

_FORGES = {
    "fetchFromGitHub": "github.com",
    "fetchFromGitLab": "gitlab.com",
    "fetchFromBitbucket": "bitbucket.org",
    "fetchFromCodeberg": "codeberg.org",
    "fetchFromSourcehut": "git.sr.ht",
    "fetchFromGitea": "",
    "fetchFromForgejo": "",
}
_MIRRORS = {
    "apache": "https://archive.apache.org/dist/",
    "alsa": "https://www.alsa-project.org/files/pub/",
    "cpan": "https://cpan.metacpan.org/",
    "debian": "https://deb.debian.org/debian/",
    "gcc": "https://gcc.gnu.org/pub/gcc/",
    "gnome": "https://download.gnome.org/",
    "gnu": "https://ftp.gnu.org/gnu/",
    "gnupg": "https://gnupg.org/ftp/gcrypt/",
    "kde": "https://download.kde.org/",
    "kernel": "https://cdn.kernel.org/pub/",
    "mozilla": "https://archive.mozilla.org/pub/",
    "openbsd": "https://cdn.openbsd.org/pub/OpenBSD/",
    "qt": "https://download.qt.io/",
    "samba": "https://www.samba.org/ftp/",
    "savannah": "https://download.savannah.gnu.org/releases/",
    "sourceforge": "https://downloads.sourceforge.net/",
    "sourceware": "https://sourceware.org/pub/",
    "xorg": "https://xorg.freedesktop.org/releases/",
}
_ARCHIVE = re.compile(r"(https://github\.com/[^/]+/[^/]+)/archive/(.+?)\.(?:tar\.gz|zip)")
_RELEASE = re.compile(r"(https://github\.com/[^/]+/[^/]+)/(?:releases/tag|blob)/([^/#]*\{version\}[^/#]*).*")
_NIX32 = "0123456789abcdfghijklmnpqrsvwxyz"


def web_address(url: str) -> str:
    found = re.fullmatch(r"mirror://([^/]+)/(.*)", url)
    if found and found[1] not in _MIRRORS:
        raise UnreadableError(f"The mirror {found[1]} is not known.")
    return _MIRRORS[found[1]] + found[2] if found else url


def sha256_of(text: str) -> str | None:
    """A hash in any of Nix's spellings, as hexadecimal digits. A placeholder of zeros is no hash."""
    text, digest = re.sub(r"^sha256[-:]", "", text), b""
    with suppress(ValueError, OverflowError):
        if len(text) == 52:
            digest = sum(_NIX32.index(it) << 5 * n for n, it in enumerate(text[::-1])).to_bytes(32, "little")
        else:
            digest = bytes.fromhex(text) if len(text) == 64 else base64.b64decode(text + "=")
    return digest.hex() if len(digest) == 32 and any(digest) else None


class Arguments:
    """The set that a fetcher is called with."""

    def __init__(self, call: Call, terms: Terms) -> None:
        value = terms.today(call.args[-1]())
        self.attrs = Attrs(value.place, {"url": call.args[-1]}) if terms.text(value) else attrs_of(value)
        self._name, self._terms = call.name, terms

    def get(self, name: str) -> Value:
        return self._terms.today(self.attrs.get(name))

    def has(self, name: str) -> bool:
        return not is_unset(self.get(name))

    def is_on(self, name: str) -> bool:
        value = self.get(name)
        if self.has(name) and not isinstance(value, Const):
            raise self.unreadable(name)
        return isinstance(value, Const) and bool(value.value)

    def unreadable(self, name: str) -> UnreadableError:
        return UnreadableError(f"The `{name}` of {self._name} cannot be read.")

    def text(self, name: str, default: str | None = None, *, as_pattern: bool = False) -> str:
        value = self.attrs.get(name)
        if name == "url" and not self.has(name) and (urls := items_of(self.get("urls"))):
            value = urls[0]()
        elif not self.has(name) and default is not None:
            return default
        text = self._terms.pattern(value, PLACEHOLDER) if as_pattern else self._terms.text(value)
        if as_pattern and PLACEHOLDER not in (text or ""):  # a function of the version, or the version again
            text = _with_placeholder(self._terms.text(value), self._terms.current)
        if text is None:
            raise self.unreadable(name)
        return text


def _with_placeholder(text: str | None, version: str | None) -> str | None:
    if not text or not version or re.fullmatch(r"[0-9a-f]{7,}", text):
        return text
    return re.sub(rf"(?<![0-9.]){re.escape(version)}(?!\.?[0-9])", PLACEHOLDER, text)


def source_of(value: Value, terms: Terms) -> Source:
    value = terms.today(value)
    if not isinstance(value, Call) or not value.name.startswith("fetch"):
        raise UnreadableError(
            "It names no source."
            if is_unset(value)
            else f"Its source `{value.place.brief}` is no known fetcher."
        )
    given = Arguments(value, terms)
    if value.name in {*_FORGES, "fetchgit", "fetchGit"}:
        url = _forge_address(value.name, given) if value.name in _FORGES else given.text("url")
        rev = given.text("tag" if given.has("tag") else "rev", as_pattern=True).removeprefix("refs/tags/")
        if terms.current and "." in terms.current:  # tags such as v1_2 are read as 1.2
            rev = _with_placeholder(rev, terms.current.replace(".", "_")) or rev
        submodules = given.attrs.get("fetchSubmodules")  # what cannot be read may be true
        is_off = is_unset(submodules) or (isinstance(submodules, Const) and not submodules.value)
        return Source("git", url, rev, not is_off)
    if value.name == "fetchPypi":
        if given.text("format", "") == "wheel":
            raise UnreadableError("Its source is a wheel.")
        return Source("pypi", given.text("pname"))
    if value.name not in {"fetchurl", "fetchzip", "fetchTarball"}:
        raise UnreadableError(f"Its source comes from {value.name}, which is not read.")
    return _download(given.text("url", as_pattern=True), terms)


def _forge_address(fetcher: str, given: Arguments) -> str:
    host = given.text("githubBase" if fetcher == "fetchFromGitHub" else "domain", _FORGES[fetcher] or None)
    names = (host, given.text("group", ""), given.text("owner"), given.text("repo"))
    return f"{given.text('protocol', 'https')}://{'/'.join(filter(None, names))}"


def _download(url: str, terms: Terms) -> Source:
    if found := re.match(r"mirror://pypi/./([^/]+)/", url):
        return Source("pypi", found[1])
    if found := _ARCHIVE.fullmatch(url):
        return Source("git", found[1], found[2].removeprefix("refs/tags/"))
    if PLACEHOLDER not in url:
        raise UnreadableError(f"The address of its source, {redact(url)}, does not hold the version.")
    return Source("tarball", web_address(_with_placeholder(url, terms.current) or url))


def file_address(text: String, terms: Terms) -> str | None:
    """The web address of `"${fetchFromGitHub { ... }}/fix.patch"`, unless it moves with the version."""
    sources: list[Call] = []

    def settle(value: Value) -> Value:
        value = terms.today(value)
        if isinstance(value, Call) and value.name in {"fetchFromGitHub", "fetchFromGitLab"}:
            sources.append(value)
            return String.of(value.place, "\0")
        return value

    path = literal(text, settle) or ""
    if len(sources) != 1 or not path.startswith("\0/") or sources[0] is terms.source:
        return None
    source = source_of(sources[0], terms)
    raw = "raw" if sources[0].name == "fetchFromGitHub" else "-/raw"
    return None if PLACEHOLDER in source.rev else f"{source.location}/{raw}/{source.rev}{quote(path[1:])}"


def source_in_meta(meta: Value, terms: Terms) -> Source | None:
    """The repository and tag that a changelog's address names."""
    found = _RELEASE.fullmatch(terms.pattern(attrs_of(meta).get("changelog"), PLACEHOLDER) or "")
    return Source("git", found[1], found[2]) if found else None
