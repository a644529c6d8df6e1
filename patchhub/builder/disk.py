"""Locks and folders for the cache that are safe under concurrent processes and after a kill."""

import fcntl
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from patchhub.errors import PatchhubError

_SPARE_MB = 256
_SPARE_FILES = 1000


class CancelledError(Exception):
    """The caller no longer wants the work."""


class Stop:
    """A cancellation flag, set by the caller's event or by the builder itself."""

    def __init__(self, cancel: threading.Event | None = None) -> None:
        self._cancel = cancel
        self._own = threading.Event()

    def set(self) -> None:
        self._own.set()

    def is_set(self) -> bool:
        return self._own.is_set() or (self._cancel is not None and self._cancel.is_set())

    def pause(self) -> None:
        self._own.wait(0.02)
        self.check()

    def check(self) -> None:
        if self.is_set():
            raise CancelledError


def try_lock(file: IO[str], *, shared: bool = False) -> bool:
    """Try to lock an open file. The lock ends when the file is closed or the process dies."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def file_lock(path: Path, stop: Stop | None = None, *, shared: bool = False) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    stop = stop or Stop()
    with path.open("a") as file:
        while not try_lock(file, shared=shared):
            stop.pause()
        yield


def is_held(path: Path) -> bool:
    """Whether a living process has locked this file."""
    try:
        with path.open() as file:
            return not try_lock(file)
    except (FileNotFoundError, PermissionError) as error:
        return isinstance(error, PermissionError)


def check_room(folder: Path) -> None:
    """Raise if the disk is nearly full, since the database may be on it too."""
    disk = os.statvfs(folder)
    no_bytes = disk.f_blocks and disk.f_bavail * disk.f_frsize < _SPARE_MB << 20
    if no_bytes or (disk.f_files and disk.f_favail < _SPARE_FILES):
        left = f"{_SPARE_MB} MB" if no_bytes else f"room for {_SPARE_FILES} files"
        hint = "Free some, as with `patchhub clean`, or set PATCHHUB_CACHE to a larger disk."
        raise PatchhubError(f"The worker's disk has less than {left} left.", hint=hint)


def make_once(folder: Path, fill: Callable[[Path], None], stop: Stop | None = None) -> None:
    """Create a folder atomically, unless it exists."""
    if folder.is_dir():
        return
    with file_lock(folder.with_suffix(".lock"), stop):
        if not folder.is_dir():
            part = folder.with_suffix(".part")
            remove(part)
            part.mkdir()
            try:
                fill(part)
                part.rename(folder)
            finally:
                remove(part)


def remove(path: Path) -> None:
    """Delete a file or a tree, whatever permissions and depth a build left it with."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, path.absolute()], stderr=subprocess.DEVNULL, check=False)


def statuses(path: Path) -> Iterator[os.stat_result]:
    """The `lstat` of a file, or of every file under a folder."""
    with suppress(OSError, RecursionError):
        if not path.is_dir():
            yield path.lstat()
        for parent, _, names in os.walk(path):
            for name in names:
                with suppress(FileNotFoundError):  # a running build has removed it
                    yield os.lstat(f"{parent}/{name}")


def size(path: Path) -> int:
    """The bytes that a file or a folder takes on disk, or would without holes."""
    return sum({it.st_ino: max(it.st_blocks * 512, it.st_size) for it in statuses(path)}.values())


class Growth:
    """How much some folders have grown. Measuring takes at most a twentieth of the time."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders, self._due = folders, 0.0
        self._first = self._last = self._measure()

    def bytes(self, *, now: bool = False) -> int:
        if now or time.monotonic() >= self._due:
            self._last = self._measure()
        return self._last - self._first

    def _measure(self) -> int:
        began = time.monotonic()
        total = sum(map(size, self._folders))
        self._due = began + 20 * (time.monotonic() - began)
        return total


def free(path: Path) -> int:
    """Remove a path, and return the bytes freed. A file with a hard link elsewhere frees none."""
    links = Counter((it.st_ino, it.st_nlink, it.st_size) for it in statuses(path))
    remove(path)
    return sum(length for (_, count, length), here in links.items() if here == count)


def sweep(parent: Path) -> int:
    """Remove the scratch folders of killed processes, and return the bytes freed."""
    with file_lock(parent / "lock"):
        return sum(free(left) for left in parent.iterdir() if left.is_dir() and not is_held(left / "held"))


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """A temporary folder. Those that killed processes left behind are removed first."""
    sweep(parent)
    with file_lock(parent / "lock"):
        folder = Path(tempfile.mkdtemp(dir=parent))
        held = (folder / "held").open("w")
        try_lock(held)
    with held:
        try:
            (folder / "files").mkdir()
            yield folder / "files"
        finally:
            remove(folder / "files")
            remove(folder)
