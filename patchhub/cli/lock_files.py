"""A lock file and its vendored patches. They are shared, so they may have entries that this store lacks."""

import hashlib
from collections.abc import Iterator, Mapping
from collections.abc import Set as AbstractSet
from pathlib import Path

from patchhub.cli.backend import call
from patchhub.errors import InputError, NotFoundError
from patchhub.nix.lock import LockEntry, LockFile
from patchhub.service.packages import releases
from patchhub.service.patches import patches
from patchhub.upstream.locations import redact_json

_UNANSWERED = {"unreachable", "untested"}
_FORCE = "Check PATCHHUB_HOME or --server, and `patchhub sync`. To drop it from the lock, add --force."


def _has_hash(path: Path, sha256: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256


def missing(files: Mapping[Path, str]) -> dict[Path, str]:
    """The files that are absent, or do not match their hash."""
    return {path: sha256 for path, sha256 in files.items() if not _has_hash(path, sha256)}


def fetch_missing(files: Mapping[Path, str], *, force: bool = False) -> dict[Path, bytes]:
    """Get the files' contents from the store. Refuse if one exists already, since someone edited it."""
    if not force and (edited := next((it for it in files if it.exists() and it.stat().st_size), None)):
        raise InputError(
            f"{edited} was edited after it was vendored. Nothing was written.",
            hint="Store the edit with `patchhub add --replace`, or discard it. Then remove the file.",
        )
    return {path: call(patches.content, sha256) for path, sha256 in files.items()}


def read_lock(path: Path, *, force: bool) -> LockFile | None:
    data = path.read_bytes() if path.is_file() else b""
    document = LockFile.read(data)
    if document is None and data.strip() and not force:
        raise InputError(
            f"{path} exists, and is not a lock file that this patchhub can read. Nothing was written.",
            hint="Name another --output. To replace it, as after a merge conflict, add --force.",
        )
    return document


def _is_stored(entry: LockEntry) -> bool:
    try:
        call(patches.content, entry["sha256"])
    except NotFoundError:
        return False
    return True


def _missing_from_store(old: LockFile, new: LockFile, name: str) -> Iterator[str]:
    """The package's patches, revisions and releases that are in the old lock, but unknown to the store."""
    listed = {it.get("sha256") for it in new.entries(name)}
    gone = {it["sha256"]: it for it in old.entries(name) if "sha256" in it and it["sha256"] not in listed}
    if unknown := [it["name"] for it in gone.values() if not _is_stored(it)]:
        known = {patch.name for patch in call(patches.list_patches, name)}
        yield from (f"{'a revision of ' * (it in known)}the patch {it} of {name}" for it in unknown)
    versions = old.releases(name).keys() - new.releases(name).keys()
    yield from (f"the release {it} of {name}" for it in sorted(versions - _known(name, versions)))


def _known(name: str, versions: AbstractSet[str]) -> set[str]:
    return {it.version for it in call(releases.list_releases, name)} & versions if versions else set()


def unwatched(old: LockFile, new: LockFile) -> Iterator[tuple[str, list[str]]]:
    """Each package of which someone locked a release that is not watched, with all its releases."""
    for name in sorted(old.packages.keys() & new.packages.keys()):
        is_listed = new.packages[name].get("refused") not in _UNANSWERED
        if is_listed and (more := _known(name, old.releases(name).keys() - new.releases(name).keys())):
            yield name, [*new.releases(name), *sorted(more)]


def _keep_unanswered(old: LockFile, new: LockFile, name: str) -> Iterator[str]:
    """Keep the locked series wherever the store could not check a release, and yield what was kept."""
    if new.packages[name].get("refused") in _UNANSWERED and old.releases(name):
        new.packages[name] = old.packages[name]
        yield name
    for version, series in new.releases(name).items():
        before, refused = old.releases(name).get(version), {it.get("refused") for it in series}
        if before is None or before == series:
            continue
        served = (it for it in before if "sha256" in it)
        if "untested" in refused or ("error" in refused and not all(map(_is_stored, served))):
            new.releases(name)[version] = before
            yield f"{name} {version}"


def merge_old_lock(
    path: Path, old: LockFile, new: LockFile, *, all_packages: bool, all_releases: bool, force: bool
) -> list[str]:
    """Copy into `new` the entries that must not be lost, or refuse. Returns those that were not checked."""
    ours = sorted(old.packages.keys() & new.packages.keys())
    others = sorted(old.packages.keys() - new.packages.keys())
    kept = [] if force else [it for name in ours for it in _keep_unanswered(old, new, name)]
    unnamed = []
    for name in () if force else ours:
        if not all_releases:
            unnamed += [f"{name} {it}" for it in old.releases(name) if it not in new.releases(name)]
            new.packages[name]["releases"] = old.releases(name) | new.releases(name)
        if imported := old.packages[name].get("imported", {}) | new.packages[name].get("imported", {}):
            new.packages[name]["imported"] = dict(sorted(imported.items()))
    unknown = [f"the package {name}" for name in others if all_packages]
    unknown += [it for name in ours for it in _missing_from_store(old, new, name)]
    if unknown and not force:
        raise InputError(
            f"{path} has {unknown[0]}, which this store lacks. Nothing was written.", hint=_FORCE
        )
    staying = [] if all_packages else others
    if redact_json(old.places) != new.places and (stranded := [*staying, *kept, *unnamed]):
        raise InputError(
            f"{path} was written with another --url or --vendor, which {stranded[0]} would lose. "
            "Nothing was written.",
            hint="Give the same options as before, or lock every package again.",
        )
    new.packages.update({name: old.packages[name] for name in staying})
    return kept


def _vendored(path: Path, document: LockFile | None) -> dict[Path, str]:
    files = document.vendored if document else {}
    return {(path.parent / name).resolve(): sha256 for name, sha256 in files.items()}


def remove_unused(path: Path, old: LockFile, vendor: Path) -> None:
    """Delete the old lock's vendored files, unless they were edited or a lock in this folder uses them."""
    unused = _vendored(path, old)
    for lock in {path, *path.parent.glob(f"*{path.suffix or '.lock'}")}:
        for file in _vendored(lock, LockFile.read(lock.read_bytes())) if lock.is_file() else ():
            unused.pop(file, None)
    for file, sha256 in unused.items():
        if file.is_relative_to(vendor.resolve()) and _has_hash(file, sha256):
            file.unlink()
