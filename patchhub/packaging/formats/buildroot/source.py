"""Where a package's source comes from, and what else it downloads."""

import re
from dataclasses import replace

from patchhub.conditions.syntax import ALWAYS
from patchhub.conditions.versions import COMMIT
from patchhub.packaging.formats.buildroot.model import Package, file_name, folder_name
from patchhub.packaging.formats.urls import source_of_url, with_placeholder
from patchhub.packaging.model import Source, UnreadableError
from patchhub.upstream.listing import PLACEHOLDER

_VENDORS = re.compile(
    r"(?m)^\$\(eval \$\((?:host-)?(?:cargo|golang)-package|= *(?:maturin|setuptools-rust)\s*$"
)
_PYPI = re.compile(r"https://files\.pythonhosted\.org/packages/.*/([^/]+)-\d[^/]*")


def read_source(package: Package) -> Source:
    """Sets `downloads` and `is_repacked` too."""
    site, version, text = _site(package), package.version, package.variables.makefile.text
    if not site:
        is_rock = "luarocks-package" in text
        raise UnreadableError(
            "Its source is a rock, which patchhub cannot unpack."
            if is_rock
            else f"It sets no {package.prefix}_SITE."
        )
    method = package.value("SITE_METHOD", site.partition("://")[0] if "://" in site else "wget")
    package.is_repacked = method == "git" or bool(_VENDORS.search(text))
    extra = _further(package, "EXTRA_DOWNLOADS")
    package.other_sources = [(ALWAYS, file_name(it)) for it in extra]
    if method == "git":
        package.downloads = extra
        rev = version if COMMIT.fullmatch(version) else with_placeholder(package.spelled, version)
        return Source("git", site, rev, has_submodules=bool(package.value("GIT_SUBMODULES")))
    if method not in {"http", "https", "ftp", "wget", "file"}:
        raise UnreadableError(f"Its source is fetched by `{method}`, which patchhub cannot do.")
    url = address(package, package.value("SOURCE", f"{package.name}-{folder_name(package.spelled)}.tar.gz"))
    others = [*_further(package, "SOURCE"), *extra]
    package.downloads = list(dict.fromkeys([url, *others]))
    return _archive(url, version, package.value("STRIP_COMPONENTS", "1"))


def address(package: Package, word: str) -> str:
    """A file's name is one at the package's site."""
    if "://" in word:
        return re.sub(r"^\w+\+(?=\w+://)", "", word)
    site = _site(package)
    return f"{site}/{word}" if "://" in site else f"http://{site}/{word}"


def _site(package: Package) -> str:
    return package.value("SITE").strip('"').rstrip("/")


def _further(package: Package, suffix: str) -> list[str]:
    """Those of every configuration. One that the configuration itself names has no hash here."""
    variables, found = package.variables, []
    for it in variables.makefile.assignments.get(f"{package.prefix}_{suffix}", ()):
        try:
            found += [
                address(package, word) for _, text in variables.expand(it.text) for word in text.split()
            ]
        except UnreadableError:
            if f"{package.prefix}_VERSION" in it.text:
                raise
    return list(dict.fromkeys(found))


def _archive(url: str, version: str, depth: str) -> Source:
    is_deep = depth.isdecimal() and int(depth) > 1
    if found := _PYPI.fullmatch(url):
        return Source("pypi", found[1], url=url)
    if is_deep or (
        version in url and PLACEHOLDER not in with_placeholder(url, version)
    ):  # as in LVM2.2.03.31
        pattern = url.replace(version, PLACEHOLDER)
        return Source("tarball", pattern, url=url, strip_components=int(depth) if is_deep else 1)
    source = source_of_url(url, version)
    return replace(source, rev=version) if COMMIT.fullmatch(version) and source.kind == "git" else source
