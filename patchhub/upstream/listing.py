"""Which releases an upstream offers today. Nothing but the list is downloaded."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from patchhub.conditions.versions import SCHEMES, is_early
from patchhub.errors import InputError, NotFoundError, PatchhubError, UnreachableError
from patchhub.upstream.http import download, guard
from patchhub.upstream.locations import local_path, redact

PLACEHOLDER = "{version}"
_VERSION = r"(?P<version>[0-9][0-9A-Za-z._+~!-]*?)"
# Without two numbers, `r1234` is a revision, and the 2 of `gtk2-1.0` is part of another name.
_RELEASE_WORDS = r"(?:(?:releases?|rel|version|ver|upstream)[-_/.]?)?(?:v[-_.]?|[rn][-_.]?(?=\d+[._]\d))?"
_PLAIN_TAG = re.compile(_RELEASE_WORDS + _VERSION, re.IGNORECASE)
_AFTER_NAME = re.compile(r"(?:[-_/@]|(?=\d+[._]\d))" + _RELEASE_WORDS + _VERSION, re.IGNORECASE)
_SDIST = r"\.(?:tar(?:\.gz|\.bz2|\.xz)?|tgz|tbz|txz|zip)"
_SUFFIXES = (".tar.gz", ".tar.xz", ".tar.bz2", ".tar.zst", ".tar.lz", ".tgz", ".zip")
_SUFFIX = re.compile(r"\.(?:tar(?:\.(?:gz|xz|bz2|zst|lz|lzma))?|t[gx]z|tbz2?|tzst|zip)$")
_SIMPLE = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"


@dataclass(frozen=True)
class Offer:
    """A release as upstream offers it: a tag's commit, or an archive's address and hash."""

    version: str
    ref: str | None = None
    commit: str | None = None
    url: str | None = None
    sha256: str | None = None
    yanked: bool = False


def _matcher(pattern: str) -> re.Pattern[str]:
    first, *rest = map(re.escape, pattern.split(PLACEHOLDER))
    return re.compile(first + _VERSION + "(?P=version)".join(rest))


def tag_offers(refs: Mapping[str, str], pattern: str | None, package: str) -> list[Offer]:
    """The tags that fit a pattern such as `v{version}`; with none, the usual ones, plainest first."""
    offers, matcher = [], _matcher(pattern) if pattern else None
    for ref, commit in sorted(refs.items()):
        if (tag := ref.removeprefix("refs/tags/")) == ref:
            continue
        found = matcher.fullmatch(tag) if matcher else _usual(tag, package)
        if found:
            version = re.sub(r"(?<=\d)_(?=\d)", ".", found["version"])
            prefix = tag.lower()[: -len(version)]
            offers.append((prefix != "v", len(prefix), Offer(version, ref=ref, commit=commit)))
    return [offer for *_, offer in sorted(offers, key=lambda it: () if matcher else it[:2])]


def _usual(tag: str, package: str) -> re.Match[str] | None:
    """A version with no prefix but the package's name and words for a release."""
    # Compiling a regular expression for each package name would cost more than the matching.
    if tag[: len(package)].lower().replace("_", "-") == package.lower().replace("_", "-"):
        return _AFTER_NAME.fullmatch(tag, len(package)) or _PLAIN_TAG.fullmatch(tag)
    return _PLAIN_TAG.fullmatch(tag)


class _Link(NamedTuple):
    name: str
    url: str
    sha256: str | None
    yanked: bool


class _Page(HTMLParser):
    """The links of a folder's index, or of a simple-API page in its HTML form."""

    def __init__(self, url: str, content: bytes) -> None:
        super().__init__()
        self._base, self.version, self.links = url, "1.0", list[_Link]()
        self.feed(content.decode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag == "meta" and given.get("name") == "pypi:repository-version":
            self.version = given.get("content", "")
        try:
            url, fragment = urldefrag(urljoin(self._base, given["href"].strip()))
        except (KeyError, ValueError):
            return
        if tag == "base":
            self._base = url
        elif tag == "a":
            name = unquote(url.partition("?")[0].rstrip("/").rpartition("/")[2])
            kind, _, digits = fragment.partition("=")
            self.links.append(
                _Link(name, url, digits.lower() if kind == "sha256" else None, "data-yanked" in given)
            )


def _project_files(url: str, content: bytes) -> list[_Link]:
    """The files of a simple-API page. An unreadable page is an error, not an empty list of releases."""
    try:
        if content.lstrip().startswith(b"{"):
            data = json.loads(content)
            version = data.get("meta", {}).get("api-version", "1.0")
            links = [
                _Link(
                    str(file["filename"]),
                    urldefrag(urljoin(url, file["url"])).url,
                    file.get("hashes", {}).get("sha256", "").lower() or None,
                    bool(file.get("yanked")),
                )
                for file in data["files"]
            ]
        else:
            page = _Page(url, content)
            version, links = page.version, page.links
            if not any(re.search(rf"(?:{_SDIST}|\.whl|\.egg)$", link.name) for link in links):
                version = ""
        if version.startswith("1."):
            return links
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    raise UnreachableError(
        f"{redact(url)} gives no list of files in version 1 of the simple API.",
        hint="Check PATCHHUB_PYPI_URL, and any proxy on the way.",
    )


def pypi_index() -> str:
    return (os.environ.get("PATCHHUB_PYPI_URL") or "https://pypi.org/simple").rstrip("/")


def is_on_index(url: str) -> bool:
    """Whether the URL is on the index's own host. An admin chose that, so the guard does not apply."""
    index = urlsplit(pypi_index())
    return url.startswith(f"{index.scheme}://{index.netloc}/")


def pypi_offers(project: str) -> list[Offer]:
    """The sdists of a project. A release that has only wheels has no source, and is left out."""
    words = re.split(r"[-_.]+", project.lower())
    try:
        url, content = download.page(f"{pypi_index()}/{'-'.join(words)}/", _SIMPLE)
    except NotFoundError:
        raise NotFoundError(f"PyPI has no project {project!r}.", hint="Check the name.") from None
    sdist = re.compile("[-_.]+".join(map(re.escape, words)) + f"-{_VERSION}{_SDIST}", re.IGNORECASE)
    offers = [
        Offer(found["version"], url=link.url, sha256=link.sha256, yanked=link.yanked)
        for link in _project_files(url, content)
        if link.url.startswith(("https://", "http://")) and (found := sdist.fullmatch(link.name))
    ]
    return sorted(offers, key=lambda offer: (offer.yanked, (offer.url or "").endswith(".zip")))


def tarball_offer(pattern: str, version: str) -> Offer:
    if not re.fullmatch(r"\w[\w.+~!-]*", version):  # it must not lead to another folder or host
        raise InputError(f"The version {version!r} cannot be part of an address.", hint="Check the version.")
    return Offer(version, url=pattern.replace(PLACEHOLDER, version))


def with_other_suffixes(url: str) -> list[str]:
    """An archive's URL, and then the same URL with each other archive suffix."""
    stem = _SUFFIX.sub("", url)
    return list(dict.fromkeys([url, *(stem + suffix for suffix in _SUFFIXES if stem != url)]))


def tarball_offers(pattern: str, *, guarded: bool = False) -> list[Offer] | None:
    """The versions that the folder above `{version}` lists, or None if it gives no list.

    Upstreams change how they pack, so other suffixes count too, after the pattern's own.
    """
    folder, _, start = pattern.partition(PLACEHOLDER)[0].rpartition("/")
    if path := local_path(folder):
        path = guard.allowed_path(path) if guarded else path
        if not path.is_dir():
            raise NotFoundError(f"There is no folder {path}.", hint="Check the tarball pattern.")
        names = [entry.name for entry in path.iterdir()]
    else:
        try:
            names = [link.name for link in _Page(*download.page(f"{folder}/", guarded=guarded)).links]
        except PatchhubError as error:
            if error.details.get("upstream_status") in {400, 401, 403, 404, 405, 410}:  # it lists nothing
                return None
            raise
    name = start + pattern[len(folder) + 1 + len(start) :].partition("/")[0]
    offers = []
    for each in with_other_suffixes(pattern) if pattern.endswith(f"/{name}") else [pattern]:
        matcher = _matcher(name if each == pattern else each.rpartition("/")[2])
        versions = {found["version"] for it in names if (found := matcher.fullmatch(it))}
        offers += [
            tarball_offer(each, version)
            for version in sorted(versions)
            if each == pattern
            or SCHEMES["dotted"].is_final(version)
            or is_early(version)  # not 1.0-win64.zip
        ]
    return offers or None
