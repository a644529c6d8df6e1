"""What the address of a source archive says about its upstream."""

import re

from patchhub.packaging.model import Source, UnreadableError
from patchhub.upstream.listing import PLACEHOLDER
from patchhub.upstream.locations import redact

_SUFFIX = r"\.(?:tar\.gz|tar\.bz2|tgz|tar|zip)"
_FORGE_ARCHIVES = (
    re.compile(rf"(https://github\.com/[^/]+/[^/]+)/archive/((?:refs/tags/)?[^/]+)/[^/]+{_SUFFIX}"),
    re.compile(rf"(https://(?:github\.com|codeberg\.org)/[^/]+/[^/]+)/archive/(.+?){_SUFFIX}"),
    re.compile(rf"(https://.+?)/-/archive/(.+)/[^/]+{_SUFFIX}"),
)
_RELEASE_FILE = re.compile(r"(https://github\.com/[^/]+/[^/]+)/releases/download/(.+)/[^/]+")
_PYPI = re.compile(
    r"(?:mirror://pypi|https://(?:pypi\.(?:io|org|python\.org)|files\.pythonhosted\.org)/packages/source)/./([^/]+)/"
)


def with_placeholder(text: str, version: str) -> str:
    """The text with `{version}` where it has the version. A commit id is left alone."""
    if not version or re.fullmatch(r"[0-9a-f]{7,}", text):
        return text
    return re.sub(rf"(?<![0-9.]){re.escape(version)}(?!\.?[0-9])", PLACEHOLDER, text)


def other_spelling(text: str, version: str) -> str | None:
    """The sign that stands for the version's dots in a text, as in `1_89_0`. Empty in `unzip60`."""
    signs = ("_", "-", "") if "." in version else ()
    name = re.sub(r"^\w+://[^/]*", "", text)
    return next((it for it in signs if PLACEHOLDER in with_placeholder(name, version.replace(".", it))), None)


def source_of_url(url: str, version: str, pattern: str = "") -> Source:
    """`url` is the address for this very version, and `pattern` the same with `{version}`, if that is known.

    A forge's archive is read from git, for its history.
    """
    pattern = pattern or with_placeholder(url, version)
    if found := _PYPI.match(url):
        return Source("pypi", found[1], url=url)
    for found in filter(None, (it.fullmatch(pattern) for it in _FORGE_ARCHIVES)):
        if found.re is not _FORGE_ARCHIVES[0] or found[2] not in {"refs", "refs/tags"}:
            return Source("git", found[1], found[2].removeprefix("refs/tags/"), is_archive=True, url=url)
    if PLACEHOLDER not in pattern and other_spelling(url, version) is None:
        raise UnreadableError(f"The address of its source, {redact(url)}, does not hold the version.")
    found = _RELEASE_FILE.fullmatch(pattern)
    return Source("tarball", pattern, found[2] if found else "", url=url, repo=found[1] if found else "")
