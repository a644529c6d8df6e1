"""The fetchers: where a derivation's source comes from."""

import re
from dataclasses import replace
from urllib.parse import quote, urlsplit

from patchhub.packaging.formats.nix.conditions import Terms
from patchhub.packaging.formats.nix.strings import literal
from patchhub.packaging.formats.nix.values import (
    Attrs,
    Call,
    Const,
    Free,
    String,
    Value,
    attrs_of,
    is_unset,
    items_of,
)
from patchhub.packaging.formats.urls import source_of_url, with_placeholder
from patchhub.packaging.model import Source, UnreadableError
from patchhub.upstream.listing import PLACEHOLDER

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
_ARCHIVES = {
    "fetchFromGitLab": "{url}/-/archive/{ref}/source.tar.gz",
    "fetchFromBitbucket": "{url}/get/{ref}.tar.gz",
}
_RAW_FILES = {
    **dict.fromkeys(("fetchFromGitHub", "github.com"), "raw/{}"),
    **dict.fromkeys(("fetchFromGitLab", "gitlab.com", "salsa.debian.org"), "-/raw/{}"),
    "src.fedoraproject.org": "raw/{}/f",
}
_NEED_A_CHECKOUT = (
    *("fetchSubmodules", "leaveDotGit", "deepClone", "forceFetchGit"),
    *("fetchLFS", "sparseCheckout", "rootDir"),
)
_RELEASE = re.compile(r"(https://github\.com/[^/]+/[^/]+)/(?:releases/tag|blob)/([^/#]*\{version\}[^/#]*).*")


def web_address(url: str) -> str:
    found = re.fullmatch(r"mirror://([^/]+)/(.*)", url)
    if found and found[1] not in _MIRRORS:
        raise UnreadableError(f"The mirror {found[1]} is not known.")
    return _MIRRORS[found[1]] + found[2] if found else url


class Arguments:
    """The set that a fetcher is called with."""

    def __init__(self, call: Call, terms: Terms) -> None:
        value = terms.today(call.args[-1]())
        self.attrs = Attrs(value.place, {"url": call.args[-1]}) if terms.text(value) else attrs_of(value)
        self.name, self._terms = call.name, terms

    def get(self, name: str) -> Value:
        return self._terms.today(self.attrs.get(name))

    def has(self, name: str) -> bool:
        return not is_unset(self.get(name))

    def is_set(self, name: str) -> bool:
        """To something other than false or empty. What cannot be read may be so."""
        value = self.get(name)
        is_off = isinstance(value, Const) and not value.value
        return self.has(name) and not (is_off or items_of(value) == [] or self._terms.text(value) == "")

    def is_on(self, name: str) -> bool:
        value = self.get(name)
        if self.has(name) and not isinstance(value, Const):
            raise self.unreadable(name)
        return isinstance(value, Const) and bool(value.value)

    def unreadable(self, name: str) -> UnreadableError:
        return UnreadableError(f"The `{name}` of {self.name} cannot be read.")

    def text(self, name: str, default: str | None = None, *, as_pattern: bool = False) -> str:
        value = self.attrs.get(name)
        if name == "url" and not self.has(name) and (urls := items_of(self.get("urls"))):
            value = urls[0]()
        elif not self.has(name) and default is not None:
            return default
        text = self._terms.pattern(value, PLACEHOLDER) if as_pattern else self._terms.text(value)
        if as_pattern and PLACEHOLDER not in (text or ""):  # a function of the version, or the version again
            text = (text := self._terms.text(value)) and with_placeholder(text, self._terms.current or "")
        if text is None:
            raise self.unreadable(name)
        return text


def source_of(value: Value, terms: Terms) -> Source:
    value = terms.today(value)
    if not isinstance(value, Call) or not value.name.startswith("fetch"):
        raise UnreadableError(
            "It names no source."
            if is_unset(value)
            else f"Its source `{value.place.brief}` is no known fetcher."
        )
    given = Arguments(value, terms)
    if value.name in {*_FORGES, "fetchgit", "fetchGit", "fetchFromGitiles"}:
        return _repository(given, terms)
    if value.name == "fetchPypi":
        if given.text("format", "") == "wheel":
            raise UnreadableError("Its source is a wheel.")
        name, version = given.text("pname"), terms.text(given.get("version"))
        file = f"{name}-{version}.{terms.text(given.get('extension')) or 'tar.gz'}"
        return Source("pypi", name, url=f"mirror://pypi/{name[:1]}/{name}/{file}")
    if value.name not in {"fetchurl", "fetchurlBoot", "fetchzip", "fetchTarball"}:
        raise UnreadableError(f"Its source comes from {value.name}, which is not read.")
    pattern = given.text("url", as_pattern=True)
    url = pattern.replace(PLACEHOLDER, terms.current) if terms.current else pattern
    if "/archive/" not in pattern:  # a folder may spell the version out; a repository's name does not
        pattern = with_placeholder(pattern, terms.current or "")
    if not url.startswith("mirror://pypi/"):
        url, pattern = web_address(url), web_address(pattern)
    source = source_of_url(url, terms.current or "", pattern)
    return replace(
        source, ref=source.rev.replace(PLACEHOLDER, terms.current or "") if source.kind == "git" else ""
    )


def _repository(given: Arguments, terms: Terms) -> Source:
    url = _forge_address(given.name, given) if given.name in _FORGES else given.text("url")
    name = "tag" if given.has("tag") else "rev"
    rev = given.text(name, as_pattern=True).removeprefix("refs/tags/")
    if terms.current and "." in terms.current:  # tags such as v1_2 are read as 1.2
        rev = with_placeholder(rev, terms.current.replace(".", "_"))
    ref = terms.text(given.get(name)) or ""
    is_archive = given.name in _FORGES and not any(map(given.is_set, _NEED_A_CHECKOUT))
    archive = _ARCHIVES.get(given.name, "{url}/archive/{ref}.tar.gz")
    if name == "tag" and given.name in {"fetchFromGitHub", "fetchFromGitLab"}:
        ref = f"refs/tags/{ref}"
    return Source(
        "git",
        url,
        rev,
        given.is_set("fetchSubmodules") or isinstance(given.attrs.get("fetchSubmodules"), Free),
        is_archive=is_archive,
        url=archive.format(url=url, ref=quote(ref)) if is_archive else "",
        ref=ref.removeprefix("refs/tags/"),
    )


def _forge_address(fetcher: str, given: Arguments) -> str:
    host = given.text("githubBase" if fetcher == "fetchFromGitHub" else "domain", _FORGES[fetcher] or None)
    names = (host, given.text("group", ""), given.text("owner"), given.text("repo"))
    return f"{given.text('protocol', 'https')}://{'/'.join(filter(None, names))}"


def file_address(text: String, terms: Terms) -> str | None:
    """The web address of `"${fetchFromGitHub { ... }}/fix.patch"`, unless it moves with the version."""
    sources: list[Call] = []

    def settle(value: Value) -> Value:
        value = terms.today(value)
        if isinstance(value, Call) and value.name in {"fetchFromGitHub", "fetchFromGitLab", "fetchgit"}:
            sources.append(value)
            return String.of(value.place, "\0")
        return value

    path = literal(text, settle) or ""
    if len(sources) != 1 or not path.startswith("\0/") or sources[0] is terms.source:
        return None
    source = source_of(sources[0], terms)
    raw = _RAW_FILES.get(sources[0].name) or _RAW_FILES.get(urlsplit(source.location).netloc)
    if not raw or PLACEHOLDER in source.rev:
        return None
    return f"{source.location.removesuffix('.git')}/{raw.format(source.rev)}{quote(path[1:])}"


def source_in_meta(meta: Value, terms: Terms) -> Source | None:
    """The repository and tag that a changelog's address names."""
    found = _RELEASE.fullmatch(terms.pattern(attrs_of(meta).get("changelog"), PLACEHOLDER) or "")
    return Source("git", found[1], found[2]) if found else None
