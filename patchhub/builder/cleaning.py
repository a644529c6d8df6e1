"""Removes unused entries from the cache. It is safe while builds run."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from patchhub.builder import disk
from patchhub.builder.toolchains.cache import Cache


@dataclass(frozen=True)
class Removed:
    name: str
    bytes: int


def clean(folder: Path, days: float) -> list[Removed]:
    """Remove the toolchains, trees and results unused for `days`, and the downloads that only they needed.

    Scratch folders of any age are removed once their process has died. Nothing that a running build uses is
    removed. Raises `RefusedError` if an installation does not end within a minute.
    """
    cache, removed_paths = Cache(folder), defaultdict(list)
    if not cache.root.parent.is_dir():
        return []
    freed = {"scratch folders": disk.sweep(cache.work)}
    with disk.scratch(cache.work) as trash:
        # Rename first: a folder left half deleted by a kill would look like a valid cache entry.
        with cache.exclusive():
            for number, (name, path) in enumerate(list(_unused(cache, time.time() - days * 86400))):
                with suppress(FileNotFoundError):
                    removed_paths[name].append(path.rename(trash / str(number)))
        for name, paths in removed_paths.items():
            freed[name] = sum(map(disk.free, paths))
    return [Removed(name, size) for name, size in freed.items() if size]


def _unused(cache: Cache, since: float) -> Iterator[tuple[str, Path]]:
    """Downloads come first, so that the size of hard-linked files is reported under the toolchains."""

    def old(folder: Path, pattern: str = "*") -> list[Path]:
        return [path for path in folder.glob(pattern) if path.lstat().st_mtime <= since]

    records = cache.records()
    busy = {path.stem for path in cache.results.glob("*.lock") if disk.is_held(path)}
    keys = busy | {it.key for path, it in records.items() if path.stat().st_mtime > since}
    kept = [it for it in records.values() if it.key in keys]
    hashes = {package["sha256"] for it in kept for package in it.packages}
    locks, stale = cache.locks(), set(old(cache.lock_folder))
    names = set()
    for path, packages in locks.items():
        if path not in stale or hashes.issuperset(package.get("sha256") for package in packages):
            stale.discard(path)
            names |= {
                it["url"].rpartition("/")[2].removesuffix(".conda").removesuffix(".tar.bz2")
                for it in packages
                if "url" in it
            }
    unwanted = [path for path in cache.downloads.glob("*") if not path.name.startswith(tuple(names))]
    yield from (("downloads", path) for path in (*stale, *unwanted, *old(cache.repodata)))

    needed = {folder for it in kept for folder in it.mounts.values()}
    layers = set(old(cache.layers)) - needed
    for path, it in records.items():
        if it.key not in keys:
            own = layers.intersection(it.mounts.values())
            layers -= own
            yield from ((f"toolchain {it.key[:12]} ({it.title})", each) for each in (path, *own))
    trees = [path for path in old(cache.trees) if not disk.is_held(path.with_suffix(".used"))]
    yield from (("source trees and recordings", path) for path in trees)
    # A running build may be about to use a layer that no toolchain lists yet.
    rest = [*(() if busy else layers), *(set(old(cache.record_folder)) - records.keys())]
    rest += [path for path in old(cache.capacity, "*-queue-*") if not disk.is_held(path)]
    yield from (("other tools and leftovers", path) for path in rest)
    for path in cache.results.glob("*"):
        if path.stem not in busy:
            yield from (("compiler results", it) for it in (old(path) if path.name in keys else [path]))
