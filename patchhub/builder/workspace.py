"""A throw-away source tree. The cached export that it comes from is never written to."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from patchhub.builder import disk
from patchhub.diff.tree import EXECUTABLE, SYMLINK, Files
from patchhub.errors import InputError


def walk(root: Path, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything under a folder, parents first. Symbolic links are not followed."""
    with os.scandir(root / prefix) as listing:
        entries = [entry for entry in listing if entry.name != ".git"]
    for entry in entries:
        yield prefix + entry.name, entry
        if entry.is_dir(follow_symlinks=False):
            yield from walk(root, f"{prefix}{entry.name}/")


def files(root: Path) -> list[str]:
    return sorted(path for path, entry in walk(root) if not entry.is_dir(follow_symlinks=False))


def read(root: Path, path: str) -> bytes | None:
    """A file's bytes, unless a symbolic link leads out of the tree."""
    real = Path(os.path.realpath(root / path))
    return real.read_bytes() if real.is_relative_to(root) and real.is_file() else None


def lay_out(source: Path, changes: Files, tree: Path, *, writable: bool) -> None:
    """Copy `source` to `tree` and make the changes. A tree that is only read shares the files."""
    tree.mkdir()
    for path, entry in walk(source):
        target = f"{tree}/{path}"
        if entry.is_symlink():
            Path(target).symlink_to(Path(entry).readlink())
        elif entry.is_dir():
            Path(target).mkdir()
        elif writable or not _linked(entry.path, target):
            shutil.copyfile(entry.path, target)
            status = entry.stat()
            Path(target).chmod(0o755 if status.st_mode & 0o100 else 0o644)
            os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    for path, file in sorted(changes.items(), key=lambda change: change[1] is not None):
        place = _place(tree, path)
        disk.remove(place)
        if file and file.mode == SYMLINK:
            place.symlink_to(os.fsdecode(file.data))
        elif file:
            place.write_bytes(file.data)
            place.chmod(0o755 if file.mode == EXECUTABLE else 0o644)


def _linked(source: str, target: str) -> bool:
    try:
        os.link(source, target)
    except OSError:
        return False
    return True


def _place(tree: Path, path: str) -> Path:
    *folders, name = parts = path.split("/")
    hint = "Correct the path in the patch."
    if any(part in ("", ".", "..") for part in parts) or "\0" in path:
        raise InputError(f"The change to {path!r} lies outside the source tree.", hint=hint)
    for folder in folders:
        tree /= folder
        if tree.is_symlink():
            raise InputError(f"The change to {path!r} leads through a symbolic link.", hint=hint)
        tree.mkdir(exist_ok=True)
    return tree / name
