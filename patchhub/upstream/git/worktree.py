"""A throw-away git work tree in which a person edits one patch of a series."""

import os
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from patchhub.diff.filenames import quote
from patchhub.diff.tree import File, Files
from patchhub.errors import ExistsError, InputError
from patchhub.upstream.git.process import run_git
from patchhub.upstream.git.repo import SUBMODULE, Repo, Snapshot, TreeEntry

START = "refs/patchhub/start"
_PENDING = "refs/patchhub/pending"
_BRANCH = "refs/heads/series"
# Upstream's .gitattributes must not convert anything: a patch is about the bytes.
_VERBATIM = "* -text -eol -ident -filter -working-tree-encoding\n"
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_MARKER = re.compile(rb"(?:<{7}|\|{7}|>{7})(?: .*)?|={7}")
_PROSE = (".md", ".rst", ".txt", ".adoc")


def create(folder: Path, base: Snapshot, commits: Sequence[tuple[str, Files]], pending: Files) -> None:
    """Make a work tree: the release, then `commits` (message, files), then `pending` uncommitted."""
    unpack(folder, *pack(base, commits, pending))


def require_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ExistsError(f"{folder} exists and is not an empty folder.", hint="Remove it, or name another.")


def pack(base: Snapshot, commits: Sequence[tuple[str, Files]], pending: Files) -> tuple[bytes, bytes]:
    """A work tree as a pack and a `git fast-import` stream. Neither can hold settings or hooks.

    The objects are copied, because git would touch the packs of a repository that it borrowed from.
    Files whose content the upstream lacks are left out, and the first commit's message names them.
    """
    present, absent = _blobs(base)
    ids = "".join(f"{entry.id}\n" for entry in present.values())
    pack = base.repo.run("pack-objects", "-q", "--stdout", "--window=0", data=ids.encode())
    message = f"Upstream at {base.commit}\n"
    if absent:
        message += "\nLeft out, because the repository lacks their content:\n" + "\n".join(absent)
    stream = [import_commit(_BRANCH, message)]
    stream += (b"M %o %s %s\n" % (e.mode, e.id.encode(), quote(path)) for path, e in present.items())
    stream += import_changes(base.overlay)
    for text, files in commits:
        stream += [import_commit(_BRANCH, text), *import_changes(files)]
    stream.append(f"reset {START}\nfrom {_BRANCH}\n".encode())
    stream += [import_commit(_PENDING, "Pending"), f"from {_BRANCH}\n".encode(), *import_changes(pending)]
    return pack, b"".join(stream)


def unpack(folder: Path, pack: bytes, stream: bytes) -> None:
    require_free(folder)
    run_git(["init", "-q", "--template=", "--initial-branch=series", str(folder.absolute())])
    (folder / ".git/info").mkdir()
    (folder / ".git/info/attributes").write_text(_VERBATIM)
    _git(folder, "index-pack", "--stdin", data=pack)
    _git(folder, "fast-import", "--quiet", data=stream)
    _git(folder, "read-tree", "--reset", "-u", _PENDING)
    _git(folder, "reset", "-q", "--intent-to-add", START)
    _git(folder, "update-ref", "-d", _PENDING)


def collect(folder: Path) -> Files:
    """All that changed since `create`, committed or not. New files that git ignores are left out."""
    with Repo(folder) as repo:
        start = repo.find(START)
        if start is None:
            raise InputError(
                f"{folder} is not a work tree that patchhub made.",
                hint="Give the folder that `patchhub edit` printed.",
            )
        tree = _current_tree(folder, repo.git_dir)
        rows = repo.run("diff-tree", "-r", "-z", "--no-renames", start, tree).split(b"\0")[:-1]
        files: dict[str, File | None] = {}
        for info, name in zip(rows[::2], rows[1::2], strict=True):
            path, (_, mode, _, blob, status) = os.fsdecode(name), info.decode().split()
            if int(mode, 8) == SUBMODULE:
                raise InputError(
                    f"{path} is a git repository of its own, which a patch cannot hold.",
                    hint="Remove it, or its .git folder.",
                )
            files[path] = file = None if status == "D" else repo.file(TreeEntry(int(mode, 8), blob), path)
            if file:
                refuse_markers(path, file, Snapshot(repo, start).read(path))
        return files


def ignored_files(folder: Path) -> list[str]:
    """The new files and folders that `collect` leaves out."""
    listing = _git(folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return list(map(os.fsdecode, listing.split(b"\0")[:-1]))


def _git(folder: Path, *args: str, data: bytes | None = None, index: Path | None = None) -> bytes:
    env = _NO_SETTINGS | ({"GIT_INDEX_FILE": str(index)} if index else {})
    return run_git(["-C", str(folder.absolute()), *args], env=env, data=data)


def _blobs(base: Snapshot) -> tuple[dict[str, TreeEntry], list[str]]:
    """The release's files that the repository holds, and the paths of those that it lacks."""
    listing = base.repo.run("rev-list", "--objects", "--missing=print", f"{base.commit}^{{tree}}")
    missing = {line[1:].decode() for line in listing.splitlines() if line.startswith(b"?")}
    entries = {path: e for path, e in base.repo.entries(base.commit).items() if e.mode != SUBMODULE}
    present = {path: entry for path, entry in entries.items() if entry.id not in missing}
    return present, sorted(entries.keys() - present.keys())


def import_commit(ref: str, message: str) -> bytes:
    head = f"commit {ref}\ncommitter patchhub <patchhub@localhost> {int(time.time())} +0000\n"
    return head.encode() + _data(os.fsencode(message))


def import_changes(files: Files) -> Iterator[bytes]:
    yield from (b"D %s\n" % quote(path) for path, file in files.items() if file is None)
    for path, file in files.items():
        if file:
            yield b"M %o inline %s\n" % (file.mode, quote(path)) + _data(file.data)


def _data(data: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(data), data)


def _current_tree(folder: Path, git_dir: Path) -> str:
    """The work tree as a tree object. The user's index is not changed."""
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        if (git_dir / "index").exists():
            shutil.copy2(git_dir / "index", index)
        _git(folder, "add", "--all", index=index)
        return _git(folder, "write-tree", index=index).decode().strip()


def refuse_markers(path: str, file: File, original: File | None) -> None:
    known = Counter(original.data.splitlines() if original else ())
    is_prose = path.endswith(_PROSE) and not path.endswith("CMakeLists.txt")
    for number, line in enumerate(file.data.splitlines(), start=1):
        if not _MARKER.fullmatch(line) or (line == b"=======" and is_prose):
            continue
        known[line] -= 1
        if known[line] < 0:
            raise InputError(
                f"{path}, line {number}, still has a conflict marker.",
                hint="Keep the lines that you want, delete the markers, and try again.",
            )
