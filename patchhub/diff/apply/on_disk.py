"""A tree on disk, and atomic changes to it.

New files are staged in a journal folder inside the tree, and then renamed into place. Every step can be
rolled back until the journal's plan is removed. If this process is killed, a guard process rolls back; if
both are killed, the next run does.
"""

import errno
import fcntl
import json
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from patchhub.diff.model import MisfitError
from patchhub.diff.paths import JOURNAL, parents, why_unsafe
from patchhub.diff.tree import EXECUTABLE, REGULAR, SYMLINK, File, Files
from patchhub.errors import InputError, PatchhubError
from patchhub.files import replacing


class FolderTree:
    """The files under a folder. No symbolic link inside it is ever followed."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"{root} is not a folder.", hint="Give the top of the source tree.")
        self.root = root.resolve()
        self._journal = self.root / JOURNAL

    def _mode(self, path: str) -> int:
        """The path's mode, or 0 if it does not exist or one of its parents is a link or a file."""
        try:
            if all(stat.S_ISDIR((self.root / folder).lstat().st_mode) for folder in parents(path)):
                return (self.root / path).lstat().st_mode
        except PermissionError as error:
            raise _failure("read", path, error) from None
        except (OSError, ValueError):
            pass
        return 0

    def read(self, path: str) -> File | None:
        mode = self._mode(path)
        if stat.S_ISLNK(mode):
            return File(os.readlink(bytes(self.root / path)), SYMLINK)  # noqa: PTH115 - Path would normalise the target
        if not stat.S_ISREG(mode):
            return None
        try:
            return File((self.root / path).read_bytes(), EXECUTABLE if mode & stat.S_IXUSR else REGULAR)
        except OSError as error:
            raise _failure("read", path, error) from None

    def paths(self) -> Collection[str]:
        return list(self._walk(""))

    def _walk(self, prefix: str) -> Iterator[str]:
        with os.scandir(self.root / prefix) as entries:
            for entry in list(entries):
                if entry.name in {".git", JOURNAL}:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    yield from self._walk(f"{prefix}{entry.name}/")
                elif entry.is_symlink() or entry.is_file():
                    yield prefix + entry.name

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait until no other run is writing here."""
        handle = os.open(self.root, os.O_RDONLY)
        try:
            with suppress(OSError):  # some network file systems cannot lock a folder
                fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)

    @property
    def interrupted(self) -> bool:
        return bool(self._mode(JOURNAL))

    def check(self, files: Files) -> None:
        """Refuse to put a file in place of a special file, or of a folder that the patch does not empty."""
        for path, file in files.items():
            mode = self._mode(path)
            if file is None or not mode or stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                continue
            inside = list(self._walk(f"{path}/")) if stat.S_ISDIR(mode) else []
            if not inside or any(files.get(other, file) for other in inside):
                raise MisfitError(
                    f"{path} is to be created, but already exists as a folder or a special file.",
                    hint="Remove it first.",
                )

    def write(self, files: Files) -> None:
        """Write or delete these paths, all or none. The caller must hold `locked`."""
        self.check(files)
        order = sorted(files, key=lambda path: (files[path] is not None, path))
        folders = sorted({folder for path in order for folder in parents(path)})
        plan = {
            "files": [[path, self.read(path) is not None] for path in order],
            "new_folders": [folder for folder in folders if not stat.S_ISDIR(self._mode(folder))],
        }
        path = JOURNAL
        with self._guard_process():
            try:
                self._journal.mkdir()
                for number, path in enumerate(order):
                    self._stage(number, path, files[path])
                with replacing(self._journal / "plan") as draft:
                    draft.write_text(json.dumps(plan))
                    _sync(draft)
                _sync(self._journal, self.root)
                for number, path in enumerate(order):
                    self._swap(number, path, files[path])
                _sync(
                    self.root, *(self.root / folder for folder in folders if stat.S_ISDIR(self._mode(folder)))
                )
                (self._journal / "plan").unlink()
            except OSError as error:
                raise _failure("write", path, error) from None
            finally:
                self.recover()

    def _stage(self, number: int, path: str, file: File | None) -> None:
        staged = self._journal / f"{number}.new"
        if file is None:
            return
        if file.mode == SYMLINK:
            staged.symlink_to(os.fsdecode(file.data))
            return
        staged.write_bytes(file.data)
        _sync(staged)
        old = self._mode(path)
        bits = stat.S_IMODE(old if stat.S_ISREG(old) else staged.stat().st_mode)
        if bool(bits & stat.S_IXUSR) != (file.mode == EXECUTABLE):
            bits = bits | (bits & 0o444) >> 2 if file.mode == EXECUTABLE else bits & ~0o111
        staged.chmod(bits)

    def _swap(self, number: int, path: str, file: File | None) -> None:
        target = self.root / path
        mode = self._mode(path)
        if mode and not stat.S_ISDIR(mode):
            target.rename(self._journal / f"{number}.old")
        if file:
            target.parent.mkdir(parents=True, exist_ok=True)
            (self._journal / f"{number}.new").rename(target)
        else:
            with suppress(OSError):  # as git and GNU patch, remove the folders that are now empty
                for folder in reversed(parents(path)):
                    (self.root / folder).rmdir()

    def recover(self) -> None:
        """Undo a write that did not finish. The journal may have come with the tree, so it is not trusted."""
        if not self.interrupted:
            return
        try:
            if plan := self.read(f"{JOURNAL}/plan"):
                self._undo(**json.loads(plan.data))
            shutil.rmtree(self._journal)
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise PatchhubError(
                f"An interrupted apply could not be undone: {error}.",
                hint=f"The old files are in {self._journal}. Restore them, and remove that folder.",
            ) from None

    def _undo(self, files: list[tuple[str, bool]], new_folders: list[str]) -> None:
        if any(map(why_unsafe, [*new_folders, *(path for path, _ in files)])):
            raise ValueError("its plan names an unsafe path")
        for number, (path, existed) in enumerate(files):
            if not existed and not self._mode(f"{JOURNAL}/{number}.new") and self.read(path):
                (self.root / path).rename(self._journal / f"{number}.new")
        for folder in reversed(new_folders):
            if stat.S_ISDIR(self._mode(folder)):
                (self.root / folder).rmdir()
        for number, (path, _) in enumerate(files):
            if self._mode(f"{JOURNAL}/{number}.old"):
                if any(map(self.read, parents(path))):
                    raise ValueError("its plan leads through a link")
                (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                (self._journal / f"{number}.old").replace(self.root / path)

    @contextmanager
    def _guard_process(self) -> Iterator[None]:
        """Fork a guard process that rolls back if this process is killed."""
        watched, held = os.pipe()
        guard = os.fork()
        if guard == 0:
            try:
                os.close(held)
                os.setpgid(0, 0)
                if not os.read(watched, 1):
                    self.recover()
            finally:
                os._exit(0)
        try:
            os.setpgid(guard, guard)
            yield
        finally:
            os.write(held, b"done")
            os.close(held)
            os.close(watched)
            os.waitpid(guard, 0)


def _sync(*paths: Path) -> None:
    """Flush these paths to disk, so that the journal also survives a power failure."""
    for path in paths:
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        except OSError as error:
            if error.errno not in {errno.EINVAL, errno.ENOTSUP}:  # some file systems cannot sync a folder
                raise
        finally:
            os.close(handle)


def _failure(verb: str, path: str, error: OSError) -> PatchhubError:
    return PatchhubError(f"Cannot {verb} {path}: {error.strerror}.", hint="The tree is as it was.")
