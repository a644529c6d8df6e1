"""Bring a package's `.hash` file to a new release."""

import hashlib
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from patchhub.diff.tree import SYMLINK
from patchhub.errors import PatchhubError
from patchhub.packaging.carry import with_patches
from patchhub.packaging.downloads import Downloads
from patchhub.packaging.fetch import patch_input
from patchhub.packaging.formats.adapter import ByHandError, NewRelease
from patchhub.packaging.formats.buildroot.hash_file import UNCHECKED, HashFile
from patchhub.packaging.formats.buildroot.model import Package, file_name, folder_name
from patchhub.packaging.formats.buildroot.variables import prefix_of
from patchhub.packaging.model import UnreadableError
from patchhub.upstream.git.repo import Snapshot


def update_hashes(
    hashes: HashFile, old: Package, new: Package, release: NewRelease, downloads: Downloads
) -> Iterator[str]:
    """Yields what a person must still do. A file that has the new archive already is left as it is."""
    if not hashes.is_text:
        raise ByHandError(f"Save {new.hash_path.name} as UTF-8 with LF line ends, so that it can be read.")
    if not hashes.names or (old.spelled == new.spelled and _is_current(hashes, new)):
        return
    if not new.source or len(old.downloads) != len(new.downloads):
        raise ByHandError(f"Update {new.hash_path.name} yourself: its downloads cannot be told.")
    for before, url in zip(old.downloads, new.downloads, strict=True):
        if not (new.is_repacked and url == new.source.url) and (before != url or old.spelled == new.spelled):
            yield from _download(hashes, old, new, file_name(before), url, downloads)
    if new.is_repacked:
        yield (
            f"Buildroot makes this archive itself. Run `make {new.name}-source`, and put the archive's name "
            f"and SHA-256 in {new.hash_path.name}, in place of the old ones."
        )
    licences = [it for it in hashes.names if it in _licence_files(new)]
    if licences:
        tree = (
            release.tree
            if new.source.kind == "git" and release.tree
            else downloads.tree(new.source.url, new.source.strip_components)
        )
        yield from _licences(hashes, new, licences, _patched(tree, new, licences))


def _is_current(hashes: HashFile, package: Package) -> bool:
    if package.is_repacked:
        return any(folder_name(package.spelled) in it for it in hashes.names)
    return any(file_name(it) in hashes.names for it in package.downloads[:1])


def _download(
    hashes: HashFile, old: Package, new: Package, listed: str, url: str, downloads: Downloads
) -> Iterator[str]:
    name, version = file_name(url), old.version
    if listed not in hashes.names:  # the version was set by hand: the line has an earlier one
        pattern = re.compile(r"(\d.*)".join(map(re.escape, name.split(new.version, 1))))
        found = [it for it in map(pattern.fullmatch, hashes.names) if it and it.groups()]
        if len(found) != 1:
            yield f"{new.hash_path.name} has no line for `{name}`. Add one."
            return
        listed, version = found[0][0], found[0][1]
    elif old.spelled == new.spelled:
        return
    if name != listed and name in hashes.names:
        hashes.remove(name)
    hashes.update(listed, name, partial(downloads.digest, url))
    if hashes.reword(name, partial(_with_version, old=version, new=new.version)):
        yield (
            f"Check `{name}` against upstream's checksum or signature, as {new.hash_path.name} describes. "
            f"Then remove the line `{UNCHECKED}` there."
        )


def _with_version(text: str, old: str, new: str) -> str:
    """Also where the version has `_` or `-` for its dots, and where a folder has its first two numbers."""
    spellings = {old.replace(".", it): new.replace(".", it) for it in "._-"}
    whole = "|".join(map(re.escape, spellings))
    series = [".".join(it.split(".")[:2]) for it in (old, new)]
    pattern = rf"(?<![0-9.])(?<!sha)(?<!md)(?:({whole})(?!\.?[0-9])|{re.escape(series[0])}(?=/))"
    return re.sub(pattern, lambda found: spellings[found[1]] if found[1] else series[1], text)


def _licence_files(package: Package) -> set[str]:
    """Those of any configuration."""
    variables, names = package.variables, set()
    for it in (
        it for name in package.names("LICENSE_FILES") for it in variables.makefile.assignments.get(name, ())
    ):
        names.update(it.text.split())
        with suppress(UnreadableError):
            names.update(word for _, text in variables.expand(it.text) for word in text.split())
    return names


def _patched(tree: Snapshot, package: Package, paths: list[str]) -> Snapshot:
    """Buildroot checks a licence file after the patches."""
    patches = []
    for entry in package.patches:
        with suppress(PatchhubError):
            patches += [patch_input(entry.name, entry.data, entry, package.root)] if entry.data else []
    return with_patches(tree, patches) if any(set(it.paths) & set(paths) for it in patches) else tree


def _licences(hashes: HashFile, package: Package, names: list[str], tree: Snapshot) -> Iterator[str]:
    prefix = prefix_of(package.name)
    for name in names:
        file = tree.read(posixpath.normpath(name))
        if file and file.mode == SYMLINK:
            target = posixpath.join(posixpath.dirname(name), file.data.decode(errors="replace"))
            file = tree.read(posixpath.normpath(target))
        if file is None or file.mode == SYMLINK:
            yield (
                f"The new source has no licence file `{name}`. Correct `{prefix}_LICENSE_FILES` and "
                f"{package.hash_path.name}, and run `make {package.name}-legal-info`."
            )
        elif hashes.update(name, name, partial(_digest, file.data)):
            yield (
                f"The licence file `{name}` has changed, and its hash with it. Read the change, correct "
                f"`{prefix}_LICENSE` if the terms are new, and say in the commit what changed."
            )


def _digest(data: bytes, algorithm: str) -> str:
    return hashlib.new(algorithm, data).hexdigest()
