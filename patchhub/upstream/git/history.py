"""Queries on a repository's history and trees. None fails on a blob that a partial clone lacks."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from io import BytesIO
from typing import NamedTuple

from patchhub.upstream.git.process import MAX_OBJECT
from patchhub.upstream.git.repo import FOLDER, SUBMODULE, Repo, TreeEntry

_RAW = re.compile(rb":(\d+) (\d+) ([0-9a-f]+) ([0-9a-f]+) \w+\0([^\0]+)\0")
# The repository's own settings must not add to the output, nor follow renames, which reads blobs.
_LOG = (
    "log",
    "--stdin",
    "--topo-order",
    "--reverse",
    "--no-show-signature",
    "--no-follow",
    "--no-color",
    "-z",
)

Versions = tuple[TreeEntry | None, TreeEntry | None]
"""A file before and after a change."""


class Commit(NamedTuple):
    parents: Sequence[str]
    message: str


class FileChanges(NamedTuple):
    """One commit's change to some files."""

    commit: str
    files: Mapping[str, Versions]


def commits(repo: Repo, tips: Collection[str], since: str | None) -> dict[str, Commit]:
    """The commits that are reachable from `tips` but not from `since`, parents first."""
    out = repo.run(*_LOG, "--min-parents=1", "--format=%H %P%n%B", data=_span(tips, since))
    rows = (row.partition("\n") for row in out.decode(errors="replace").split("\0") if row)
    return {ids[0]: Commit(ids[1:], message) for head, _, message in rows if (ids := head.split())}


def touches(
    repo: Repo, tips: Collection[str], since: str | None, paths: Collection[str]
) -> list[FileChanges]:
    """Those of `commits` that change one of `paths`, without merges."""
    options = ("--full-history", "--min-parents=1", "--no-merges", "--raw", "--no-abbrev", "--no-renames")
    out = repo.run(*_LOG, *options, "--format=%x01%H", "--", *paths, data=_span(tips, since))
    found = []
    for row in re.split(rb"(?:^|(?<=\0))\x01", out)[1:]:
        files = {
            os.fsdecode(path): (_entry(old_mode, old), _entry(new_mode, new))
            for old_mode, new_mode, old, new, path in _RAW.findall(row)
        }
        found.append(FileChanges(row.partition(b"\0")[0].decode(), files))
    return found


def readable(repo: Repo, blobs: Collection[str]) -> list[str]:
    """The blobs that are present and small enough to read into memory."""
    rows = repo.run(
        "cat-file", "--batch-check", "--buffer", data=_span(blobs, None), ok=(0, 128)
    ).splitlines()
    return [it[0].decode() for it in map(bytes.split, rows) if len(it) == 3 and int(it[2]) <= MAX_OBJECT]


def contents(repo: Repo, blobs: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """Many blobs from one command. Those that are missing are left out, and perhaps some after them."""
    out = BytesIO(repo.run("cat-file", "--batch", "--buffer", data=_span(blobs, None), ok=(0, 128)))
    while head := out.readline().split():
        if len(head) == 3 and len(data := out.read(int(head[2]) + 1)) > int(head[2]):
            yield head[0].decode(), data[:-1]


def first_parent(repo: Repo, commit: str) -> str | None:
    return repo.find(f"{commit}^")


def is_imported(repo: Repo, commit: str) -> bool:
    """Whether patchhub made a commit from an archive."""
    found = repo.object(commit)
    return found is not None and b"\ncommitter patchhub <> " in found[1]


def subject(repo: Repo, commit: str) -> str:
    found = repo.object(commit)
    return found[1].partition(b"\n\n")[2].partition(b"\n")[0].decode(errors="replace") if found else ""


def differences(repo: Repo, old: str | None, new: str, folder: str = "") -> dict[str, Versions]:
    """The files under a folder that differ between two commits. Equal folders are not entered."""
    return dict(_differences(repo, folder, repo.entry(old, folder) if old else None, repo.entry(new, folder)))


def _differences(repo: Repo, path: str, *sides: TreeEntry | None) -> Iterator[tuple[str, Versions]]:
    old, new = (None if e is None or e.mode in {FOLDER, SUBMODULE} else e for e in sides)
    if old != new:
        yield path, (old, new)
    if any(e and e.mode == FOLDER for e in sides) and sides[0] != sides[1]:
        was, now = (repo.folder(e.id) if e and e.mode == FOLDER else {} for e in sides)
        for name in sorted({name for name, _ in was.items() ^ now.items()}):
            yield from _differences(repo, f"{path}/{name}" if path else name, was.get(name), now.get(name))


def _span(tips: Collection[str], since: str | None) -> bytes:
    return "".join(f"{line}\n" for line in (*tips, *([f"^{since}"] if since else []))).encode()


def _entry(mode: bytes, blob: bytes) -> TreeEntry | None:
    return None if int(mode, 8) in {0, SUBMODULE} else TreeEntry(int(mode, 8), blob.decode())
