"""The cache of toolchains, sources and recordings. Its folders are shared, and named by input hashes."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from patchhub import settings
from patchhub.builder import disk
from patchhub.builder.config import cache_key
from patchhub.builder.toolchains.model import Locked, Toolchain
from patchhub.errors import PatchhubError, RefusedError
from patchhub.files import write_files

_CLEAN_TIMEOUT = 60


@dataclass(frozen=True)
class CachedToolchain:
    """`size` counts all its files, also those that it shares with others."""

    toolchain: Toolchain
    used: float
    size: int


class Cache:
    def __init__(self, cache: Path) -> None:
        self.root = cache.resolve() / "builder"
        self.layers = self.root / "layers"
        self.downloads = self.root / "downloads"
        self.repodata = self.root / "repodata"
        self.results = self.root / "results"
        self.work = self.root / "work"
        self.programs = self.root / "programs"
        self.capacity = self.root / "capacity"
        self.lock_folder = self.root / "locks"
        self.record_folder = self.root / "toolchains"
        self.trees = self.root / "trees"

    def installing(self, stop: disk.Stop | None = None) -> AbstractContextManager[None]:
        """A shared lock that keeps `clean` from running."""
        return disk.file_lock(self.root / "installing", stop, shared=True)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """An exclusive lock: nothing is installed and no build starts while it is held."""
        deadline = time.monotonic() + _CLEAN_TIMEOUT
        with (self.root / "installing").open("a") as guard:
            while not disk.try_lock(guard):
                if time.monotonic() > deadline:
                    raise RefusedError("A toolchain is being installed.", hint="Clean when that has ended.")
                time.sleep(0.02)
            yield

    @contextmanager
    def using(self, toolchain: Toolchain, stop: disk.Stop) -> Iterator[None]:
        """A shared lock that keeps `clean` from removing one toolchain."""
        with ExitStack() as held:
            with self.installing(stop):
                held.enter_context(disk.file_lock(self.results / f"{toolchain.key}.lock", shared=True))
            if not all(folder.is_dir() for folder in toolchain.mounts.values()):
                raise PatchhubError("The toolchain has been removed.", hint="Run again to reinstall it.")
            yield

    def lock(self, request: object, choose: Callable[[], list[Locked]]) -> list[Locked]:
        """The locked packages for a request. `choose` is called only the first time."""
        self.lock_folder.mkdir(0o700, parents=True, exist_ok=True)  # A mirror's address may hold a password.
        path = self.lock_folder / f"{cache_key(request)}.json"
        with disk.file_lock(path.with_suffix(".lock")):
            with suppress(FileNotFoundError, ValueError):
                os.utime(path)
                return list(json.loads(path.read_text()))
            packages = choose()
            write_files({path: json.dumps(packages).encode()})
            return packages

    def layer(self, content: object, fill: Callable[[Path], None]) -> Path:
        folder = self.layers / cache_key(content)[:24]
        disk.make_once(folder, fill)
        os.utime(folder)
        return folder

    @contextmanager
    def tree(self, key: str, fill: Callable[[Path], None], stop: disk.Stop | None = None) -> Iterator[Path]:
        """A cached source or recording. The least recently used are evicted."""
        folder = self.trees / key[:24]

        def measured(part: Path) -> None:
            fill(part)
            (part / "size").write_text(str(disk.size(part)))
            self._make_room()

        with ExitStack() as held:
            with self.installing(stop):
                held.enter_context(disk.file_lock(folder.with_suffix(".used"), stop, shared=True))
            disk.make_once(folder, measured, stop)
            os.utime(folder)
            yield folder

    def _make_room(self) -> None:
        room = settings.number("PATCHHUB_BUILD_CACHE_MB", 8192) << 20
        kept = []
        for path in self.trees.glob("*/size"):
            with suppress(OSError, ValueError):  # another process has removed it
                kept.append((path.parent.stat().st_mtime, int(path.read_text()), path.parent))
        for _, size, folder in sorted(kept, reverse=True):
            if (room := room - size) < 0:
                with disk.scratch(self.work) as trash, folder.with_suffix(".used").open("a") as guard:
                    if disk.try_lock(guard) and folder.is_dir():
                        folder.rename(trash / "tree")

    def toolchain(self, request: object, make: Callable[[], Toolchain]) -> Toolchain:
        path = self.record_folder / f"{cache_key(str(self.root), request)}.json"
        with disk.file_lock(path.with_suffix(".lock")):
            found = _read(path)
            if found and all(folder.is_dir() for folder in found.mounts.values()):
                path.touch()
                return found
            made = make()
            write_files({path: made.model_dump_json().encode()})
            return made

    def records(self) -> dict[Path, Toolchain]:
        return {path: found for path in self.record_folder.glob("*.json") if (found := _read(path))}

    def locks(self) -> dict[Path, list[Locked]]:
        found = {}
        for path in self.lock_folder.glob("*.json"):
            with suppress(ValueError):
                found[path] = json.loads(path.read_text())
        return found

    def entries(self) -> list[CachedToolchain]:
        """The installed toolchains, most recently used first."""
        found: dict[str, CachedToolchain] = {}
        for path, toolchain in sorted(self.records().items(), key=lambda it: -it[0].stat().st_mtime):
            if toolchain.key not in found:
                own = [folder for folder in toolchain.mounts.values() if folder.parent == self.layers]
                sizes = {it.st_ino: it.st_size for folder in own for it in disk.statuses(folder)}
                found[toolchain.key] = CachedToolchain(toolchain, path.stat().st_mtime, sum(sizes.values()))
        return list(found.values())


def _read(path: Path) -> Toolchain | None:
    try:
        return Toolchain.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
