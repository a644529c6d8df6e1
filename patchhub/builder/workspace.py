"""A throw-away source tree. The cached export that it comes from is never written to."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from patchhub.builder import disk
from patchhub.builder.diagnostics import SOURCE
from patchhub.diff.tree import EXECUTABLE, SYMLINK, File, Files
from patchhub.errors import InputError

_MOST_REPLACED = 64
_LARGEST = 64 << 20
_MOST_STEPS = 400
_MOUNTABLE = re.compile(r"[\w./+@-]+", re.ASCII)


@dataclass(frozen=True)
class Workspace:
    """The files under `root`. A container mounts those in `replaced` over them."""

    root: Path
    files: Sequence[str]
    links: Mapping[str, str]
    replaced: Mapping[str, Path] = field(default_factory=dict)

    @classmethod
    def of(cls, root: Path) -> "Workspace":
        root = root.resolve()
        found = {path: entry for path, entry in _walk(root) if not entry.is_dir(follow_symlinks=False)}
        links = {path: str(Path(entry).readlink()) for path, entry in found.items() if entry.is_symlink()}
        return cls(root, sorted(found), links)

    def real(self, path: str) -> str:
        """A path without the symbolic links in it, as a container would follow them."""
        done, waiting = "", path.split("/")[::-1]
        for _ in range(_MOST_STEPS if self.links else 0):
            if not waiting:
                return done
            step = posixpath.normpath(posixpath.join(done, waiting.pop()))
            if (target := self.links.get(step)) is None:
                done = step
            elif target.startswith("/") and not target.startswith(f"{SOURCE}/"):
                return target
            else:
                done = "" if target.startswith("/") else done
                waiting += target.removeprefix(f"{SOURCE}/").split("/")[::-1]
        return "/" if self.links else posixpath.normpath(path)

    def read(self, path: str) -> bytes | None:
        """A file's bytes, unless a symbolic link leads out of the tree, or it is larger than any source."""
        path = self.real(path)
        file = self.replaced.get(path) or self.root / path
        # A set-up may have put a pipe in a file's place, which would never end.
        is_inside = path in self.replaced or os.path.realpath(file) == f"{self.root}/{path}"
        is_plain = is_inside and not path.startswith(("/", "../")) and file.is_file()
        return file.read_bytes() if is_plain and file.stat().st_size <= _LARGEST else None

    def text(self, path: str) -> str:
        """A file's text, for searching; empty if there is none."""
        return (self.read(path) or b"").decode(errors="replace")

    def changed(self, changes: Files, folder: Path, *, writable: bool) -> "Workspace":
        """The same tree with the changes applied, in the empty `folder`.

        A read-only tree with a few edited files is not copied, so its cost does not grow with its size.
        """
        edits = {path: file for path, file in changes.items() if file and file.mode != SYMLINK}
        plain = {
            path
            for path in edits.keys() & set(self.files)
            if path not in self.links and _MOUNTABLE.fullmatch(path)
        }
        if writable or len(plain) != len(changes) or len(plain) > _MOST_REPLACED:
            earlier = {path: File(place.read_bytes()) for path, place in self.replaced.items()}
            _lay_out(self.root, {**earlier, **changes}, folder / "src", writable=writable)
            return Workspace.of(folder / "src")
        replaced = {path: folder / str(number) for number, path in enumerate(edits)}
        for path, place in replaced.items():
            _write(edits[path], place)
        return replace(self, replaced={**self.replaced, **replaced})


def _walk(root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything under a folder, parents first. Symbolic links are not followed."""
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        with os.scandir(root / prefix) as listing:
            entries = [entry for entry in listing if entry.name != ".git"]
        for entry in entries:
            yield prefix + entry.name, entry
            if entry.is_dir(follow_symlinks=False):
                waiting.append(f"{prefix}{entry.name}/")


def _lay_out(source: Path, changes: Files, tree: Path, *, writable: bool) -> None:
    """Copy `source` to `tree` and apply the changes. A read-only tree uses hard links."""
    tree.mkdir()
    for path, entry in _walk(source):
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
        if file:
            _write(file, place)


def _write(file: File, place: Path) -> None:
    if file.mode == SYMLINK:
        place.symlink_to(os.fsdecode(file.data))
    else:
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
