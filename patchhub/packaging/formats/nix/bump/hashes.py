"""The source's hash, as each fetcher computes it."""

import os
import posixpath
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from patchhub.diff.tree import SYMLINK, File
from patchhub.errors import InputError, PatchhubError
from patchhub.packaging.downloads import Downloads
from patchhub.packaging.files import Edits
from patchhub.packaging.formats.adapter import ByHandError, NewRelease, NextStepError
from patchhub.packaging.formats.nix import spelling
from patchhub.packaging.formats.nix.bump.nar import Nar
from patchhub.packaging.formats.nix.bump.version import fetcher_of
from patchhub.packaging.formats.nix.edits import replace_entry
from patchhub.packaging.formats.nix.model import Derivation
from patchhub.packaging.formats.nix.sources import Arguments
from patchhub.packaging.formats.nix.syntax import Expr
from patchhub.packaging.formats.nix.values import Absent, Const, Free, String
from patchhub.packaging.model import Source, UnreadableError
from patchhub.upstream.archives.commits import MAX_UNPACKED
from patchhub.upstream.archives.unpacking import Member, members
from patchhub.upstream.git.export import git_archive
from patchhub.upstream.git.repo import SUBMODULE, Snapshot
from patchhub.upstream.listing import pypi_offers
from patchhub.upstream.locations import is_url

ATTRIBUTES = ("hash", "sha256", "sha512", "sha1", "outputHash", "narHash")
_CHANGE_THE_RESULT = (
    *(
        "postFetch",
        "extraPostFetch",
        "preFetch",
        "postCheckout",
        "recursiveHash",
        "executable",
        "outputHashMode",
    ),
    *("leaveDotGit", "deepClone", "fetchTags", "fetchLFS", "sparseCheckout", "rootDir", "outputHashAlgo"),
)
_DEPENDS_ON_THE_CLONE = re.compile(rb"\$Format:[^$]*%[-+ ]?(?:[hdDtpN]|\(de)")
"""Names of refs, and abbreviations, whose length follows the number of objects."""
_DEEPEST_SUBMODULE = 10


def written_hash(given: Arguments) -> tuple[str, Expr, str] | None:
    """The attribute, the place and the text of a fetcher's hash."""
    names = [it for it in ATTRIBUTES if it in given.attrs.fields]
    name = next((it for it in names if given.is_set(it)), names[0] if names else None)
    if name is None:
        return None
    value = given.get(name)
    if isinstance(value, Free) and value.path[-1].startswith("fake"):
        return "sha512" if value.path[-1] == "fakeSha512" else name, value.place, ""
    if isinstance(value, String) and re.fullmatch(r'"[\w+/=:-]*"', value.place.text):
        return name, value.place, value.place.text[1:-1]
    if isinstance(value, Const) or (isinstance(value, Absent) and value.place.kind != "select"):
        return None
    raise ByHandError(
        f"Set the version and the `{name}` at {given.attrs.fields[name].place} yourself: it is computed."
    )


def set_hash(derivation: Derivation, release: NewRelease, downloads: Downloads, *, is_bumped: bool) -> Edits:
    """A hash that we cannot compute is emptied: with the old one, Nix would go on building the old source."""
    given = fetcher_of(derivation) if is_bumped or derivation.fetcher else None
    if not (given and derivation.source and (written := written_hash(given))):
        return {}
    attribute, place, old = written
    algorithm = spelling.algorithm_of(old, attribute)
    try:
        digest = _digest(derivation.source, given, release, downloads, algorithm)
    except UnreadableError as error:
        if not is_bumped:
            return {}
        edits = {place.document.path: replace_entry(place, '""')}
        step = f"Build once, and put the source's hash that Nix reports at {place}. {error}"
        raise NextStepError(step, edits) from None
    if digest == spelling.decode(old, algorithm):
        return {}
    new = spelling.encode(digest, algorithm, old)
    if not is_bumped:
        raise NextStepError(
            f"The hash at {place} is not that of {derivation.version}. Set it to `{new}`.", {}
        )
    return {place.document.path: replace_entry(place, f'"{new}"')}


def _digest(
    source: Source, given: Arguments, release: NewRelease, downloads: Downloads, algorithm: str
) -> bytes:
    if given.attrs.is_open:
        raise UnreadableError(f"Some arguments of {given.name} are computed.")
    if name := next(filter(given.is_set, _CHANGE_THE_RESULT), None):
        raise UnreadableError(f"`{name}` changes what is fetched.")
    if given.name in {"fetchGit", "fetchFromGitiles"}:
        raise UnreadableError(f"What {given.name} leaves out is not modelled.")
    url = _on_pypi(source) if source.kind == "pypi" else source.url
    if given.name in {"fetchurl", "fetchurlBoot", "fetchPypi"}:
        return bytes.fromhex(downloads.digest(url, algorithm))
    strips = not given.has("stripRoot") or given.is_on("stripRoot")
    if source.kind != "git" or not strips:
        return _of_archive(downloads.file(url), algorithm, strips=strips)
    assert release.tree  # noqa: S101
    with Nar() as nar:
        if not source.is_archive:
            wanted = (
                given.is_on("fetchSubmodules") if given.has("fetchSubmodules") else given.name == "fetchgit"
            )
            _add_checkout(nar, release.tree, source.location, downloads if wanted else None)
        elif varying := _add_archive(nar, release.tree):
            return _from_the_forge(url, varying, downloads, algorithm)
        return nar.digest(algorithm)


def _on_pypi(source: Source) -> str:
    """Nix asks for a file by its name, which upstream may have changed with its build tool."""
    wanted = posixpath.basename(source.url)
    urls = [it.url for it in pypi_offers(source.location) if it.url]
    names = {unquote(posixpath.basename(urlsplit(it).path)): it for it in urls}
    if wanted not in names:
        raise ByHandError(
            f"PyPI has no file {wanted}. Give the fetcher the `pname` and `extension` of the new sdist."
        )
    return names[wanted]


def _of_archive(file: Path, algorithm: str, *, strips: bool) -> bytes:
    with file.open("rb") as archive, Nar() as nar:
        try:
            nar.add(members(archive, MAX_UNPACKED, with_folders=True))
            if strips:
                nar.strip_root()
        except InputError as error:
            raise ByHandError(f"Check the new source archive: {error.message}.") from None
        return nar.digest(algorithm)


def _from_the_forge(url: str, varying: str, downloads: Downloads, algorithm: str) -> bytes:
    why = f"The forge fills in {varying}, and its archive could not be downloaded."
    if not url:
        raise UnreadableError(why)
    try:
        return _of_archive(downloads.file(url), algorithm, strips=True)
    except PatchhubError:
        raise UnreadableError(why) from None


def _exported(tree: Snapshot, *, as_checkout: bool) -> Iterator[Member]:
    with tempfile.NamedTemporaryFile() as archive:
        git_archive(tree.repo, tree.commit, Path(archive.name), as_checkout=as_checkout)
        yield from members(archive, MAX_UNPACKED, with_folders=True)


def _add_archive(nar: Nar, tree: Snapshot) -> str | None:
    """Add what `git archive` gives. Returns a file that the forge would fill in otherwise."""
    entries, filled = tree.repo.entries(tree.commit), []
    rules = (tree.read(it) for it in entries if posixpath.basename(it) == ".gitattributes")
    substitutes = any(it and b"export-subst" in it.data for it in rules)

    def compared(member: Member) -> Member:
        if not substitutes or member.mode in {0, SYMLINK} or member.size > 1 << 20:
            return member
        file = File(b"".join(member.pieces), member.mode)
        filled.extend([member.path] if file.blob_id != entries[member.path].id else [])
        return member._replace(pieces=[file.data])

    nar.add(map(compared, _exported(tree, as_checkout=False)))
    return next(
        (it for it in filled if (file := tree.read(it)) and _DEPENDS_ON_THE_CLONE.search(file.data)), None
    )


def _add_checkout(
    nar: Nar, tree: Snapshot, url: str, downloads: Downloads | None, under: tuple[str, ...] = ()
) -> None:
    """With `downloads`, its submodules too."""
    nar.add(_exported(tree, as_checkout=True), "/".join(under))
    links = {path: it.id for path, it in tree.repo.entries(tree.commit).items() if it.mode == SUBMODULE}
    if not (downloads and links):
        return
    try:
        addresses = _submodule_addresses(tree, url)
        for path, commit in links.items():
            if path not in addresses or len(under) >= _DEEPEST_SUBMODULE:
                raise UnreadableError(f"The submodule {path} cannot be followed.")
            git = downloads.repository(addresses[path])
            inner = Snapshot(git.repo, git.commit(commit))
            _add_checkout(nar, inner, addresses[path], downloads, (*under, path))
    except PatchhubError as error:
        raise UnreadableError(f"A submodule could not be fetched: {error.message}") from None


def _submodule_addresses(tree: Snapshot, url: str) -> dict[str, str]:
    """By path. One that git would not check out is left out."""
    listing = tree.repo.run("config", "-z", f"--blob={tree.commit}:.gitmodules", "--list")
    values = dict(it.partition("\n")[::2] for it in os.fsdecode(listing).split("\0"))
    addresses = {}
    for key, path in values.items():
        address = values.get(f"{key[:-5]}.url")
        if key.endswith(".path") and address and values.get(f"{key[:-5]}.update") != "none":
            if address.startswith(("./", "../")):
                top = url.rstrip("/") + "/"
                address = urljoin(top, address) if is_url(url) else posixpath.normpath(top + address)
            addresses[path] = address
    return addresses
