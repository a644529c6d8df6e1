"""Repositories in the cache. Processes share them, and may be killed at any moment.

A repository is valid only while it has the marker file `sound`, whose mtime is its last use. A damaged one
loses the marker, and the next user creates a new one beside it. Locks are taken on folders: that needs no
disk space, and they are released when the process ends.
"""

import errno
import fcntl
import hashlib
import os
import re
import shutil
import tempfile
import threading
import weakref
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from patchhub.errors import PatchhubError, StoppedError
from patchhub.upstream.git.process import GitError, require_git, run_git
from patchhub.upstream.git.repo import Repo, git_dir
from patchhub.upstream.locations import redact

MIRRORS, ARCHIVES = "mirrors", "archives"
VALID_MARKER = "sound"

_FULL = re.compile(r"No space left|Out of diskspace|quota exceeded|File too large|signal 25", re.IGNORECASE)
_LEFTOVERS = (
    "*.lock",
    "refs/**/*.lock",
    "fast_import_crash_*",
    "objects/pack/*tmp*",
    "objects/pack/*.keep",
    "objects/*/*.temp",
)
# fsck's complaints about upstream's own history, such as an odd date, do not mean damage.
_HARMLESS = re.compile(r"(?:error|warning) in \w+ [0-9a-f]+: [a-z]+[A-Z]\w*: |notice: ")


@contextmanager
def try_lock(folder: Path, *, wait: bool = True) -> Iterator[bool]:
    """Lock a folder exclusively. Yields whether the lock was taken."""
    handle, held = os.open(folder, os.O_RDONLY), False
    try:
        with suppress(BlockingIOError):
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            held = True
        yield held
    finally:
        os.close(handle)


@contextmanager
def explain_full_disk(cache: Path) -> Iterator[None]:
    """Report a full disk as such, whether git or Python ran into it."""
    try:
        yield
    except (OSError, GitError) as error:
        codes = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
        if not (error.errno in codes if isinstance(error, OSError) else _FULL.search(error.message)):
            raise
        raise PatchhubError(
            f"The disk of the cache {cache} is full.",
            hint="Free some space, as with `patchhub clean`, or set PATCHHUB_CACHE to a larger disk.",
        ) from None


def _valid_folder(parent: Path, name: str) -> Path:
    for folder in parent.glob(f"{name}.*.git"):
        if (folder / VALID_MARKER).exists() and git_dir(folder):
            (folder / VALID_MARKER).touch()
            return folder
        with suppress(FileNotFoundError), try_lock(folder, wait=False) as unused:
            (folder / VALID_MARKER).unlink(missing_ok=True)
            if unused:
                shutil.rmtree(folder, ignore_errors=True)
    require_git()
    folder = Path(tempfile.mkdtemp(".git", f"{name}.", parent))
    folder.chmod(parent.stat().st_mode)
    run_git(["init", "--quiet", "--bare", "--template=", str(folder)])
    (folder / VALID_MARKER).touch()
    return folder


class CachedRepo(Repo):
    """The cached copy of one upstream. `prune` skips it for as long as this object lives.

    A `guarded` location has a separate copy, so that it cannot see what was fetched with the server's
    credentials.
    """

    def __init__(self, parent: Path, location: str, stopping: threading.Event, *, guarded: bool) -> None:
        self._shown, self._stopping, self._damage = redact(location), stopping, ""
        self.cache = parent.parent
        tail = re.sub(r"[^\w.-]+", "-", self._shown.partition("?")[0].rstrip("/").rpartition("/")[2])[:40]
        key = hashlib.sha256(os.fsencode(f"{guarded} {location}")).hexdigest()[:16]
        with explain_full_disk(self.cache):
            parent.mkdir(parents=True, exist_ok=True)
            with try_lock(parent):
                folder = _valid_folder(parent, f"{tail.removesuffix('.git')}-{key}")
                handle = os.open(folder, os.O_RDONLY)
                weakref.finalize(self, os.close, handle)
                fcntl.flock(handle, fcntl.LOCK_SH)
        super().__init__(folder)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the write lock."""
        while True:
            with try_lock(self.git_dir / "objects", wait=False) as held, explain_full_disk(self.cache):
                if held:
                    self._remove_leftovers()
                    try:
                        yield
                    finally:
                        self._remove_leftovers()
                        self.close()
                    return
            if self._stopping.wait(0.05):
                raise StoppedError

    def size(self) -> int:
        """The size of its objects in bytes, including a download in progress."""
        total = 0
        for path in self.git_dir.glob("objects/*/*"):
            with suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    def _remove_leftovers(self) -> None:
        """Remove the leftovers of a git that was killed or ran out of disk space."""
        for pattern in _LEFTOVERS:
            for path in self.git_dir.glob(pattern):
                path.unlink(missing_ok=True)

    def run(self, *args: str, data: bytes | None = None, ok: Collection[int] = (0,)) -> bytes:
        try:
            return super().run(*args, data=data, ok=set(ok) - {128})  # only a partial clone may end so
        except GitError as error:
            self.check_for_damage(error)
            raise

    def check_for_damage(self, failure: GitError) -> None:
        """After a git failure, run `fsck`, and raise if the repository is damaged."""
        if self._damage:
            raise self._mark_damaged(self._damage)
        if _FULL.search(failure.message):
            return
        try:
            super().run("fsck", "--no-dangling", "--no-progress")
        except GitError as error:
            if error.status > 0 and (found := [it for it in error.stderr if not _HARMLESS.match(it)]):
                raise self._mark_damaged(found[0]) from None

    def _unreadable(self, name: str, stderr: str) -> None:
        """A user's misspelt name also makes git complain, so only `fsck` can declare the copy damaged."""
        if re.fullmatch(r"[\w.+/-]+\^?(?:\^\{\w+\})?", name) and not re.search(
            "ambiguous|dereferences", stderr
        ):
            self.check_for_damage(error := GitError.of(1, stderr))
            if re.fullmatch(r"[0-9a-f]{40,64}", name):  # for example, git ran out of memory
                raise error

    def _missing_error(self, what: str, hint: str) -> PatchhubError:  # noqa: ARG002
        return self._mark_damaged(f"it lacks {what}")

    def _mark_damaged(self, cause: str) -> PatchhubError:
        self._damage = cause
        (self.git_dir / VALID_MARKER).unlink(missing_ok=True)
        cause = re.sub(r"^(?:error|fatal|warning): ", "", cause).replace(f"{self.git_dir}/", "").rstrip(".")
        return PatchhubError(
            f"The cached copy of {self._shown} is damaged: {cause}.",
            hint="It has been discarded. Run this again to download a new copy.",
        )
