"""Read-only access to a git repository. Only this package runs git."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import TracebackType
from typing import IO, Any, NamedTuple, Self

from git import Git

from patchhub.diff.tree import File, Files
from patchhub.errors import InputError, NotFoundError, PatchhubError

FOLDER = 0o040000
SUBMODULE = 0o160000

# A hook or a user's shell may set these, and they would point git at another repository.
_AMBIENT = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_EXTERNAL_DIFF",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
)
_ALWAYS = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1"}
# No user's setting changes what git prints, no lock is taken, and a partial clone fetches nothing.
_READING = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_REPLACE_OBJECTS": "1",
}


class GitError(PatchhubError):
    """git failed. The message holds its own words."""


class MissingObjectError(PatchhubError):
    """The repository lists a file but lacks its content, as a partial clone may."""


class Entry(NamedTuple):
    mode: int
    id: str


def git_command(args: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """The command line that runs git with `env` and without the caller's repository settings."""
    unset = [word for name in _AMBIENT if name in os.environ for word in ("-u", name)]
    settings = [f"{name}={value}" for name, value in (_ALWAYS | dict(env)).items()]
    return ["env", *unset, *settings, Git.GIT_PYTHON_GIT_EXECUTABLE or "git", *args]


def run_git(
    args: Sequence[str],
    *,
    env: Mapping[str, str] = _READING,
    data: bytes | IO[bytes] | None = None,
    ok: Collection[int] = (0,),
) -> bytes:
    """Run git and return its standard output, byte for byte."""
    with ExitStack() as stack:
        source = None if isinstance(data, bytes) else data
        if isinstance(data, bytes):
            source = stack.enter_context(tempfile.TemporaryFile())
            source.write(data)
            source.seek(0)
        execute: Callable[..., Any] = Git("/").execute  # no overload of it has these options together
        status, out, err = execute(
            git_command(args, env),
            istream=source,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
    if status not in ok:
        raise GitError(f"git failed: {err.strip() or f'exit code {status}'}")
    return bytes(out)


def _git_dir(path: Path) -> Path | None:
    dot = path / ".git"
    if dot.is_file():  # a linked work tree or a submodule
        return (path / dot.read_text().removeprefix("gitdir:").strip()).resolve()
    for place in (dot, path):
        if (place / "HEAD").is_file() and ((place / "objects").is_dir() or (place / "commondir").is_file()):
            return place
    return None


class Repo:
    """A repository that is read in place: never fetched from, never written to."""

    def __init__(self, path: Path) -> None:
        found = _git_dir(path.resolve())
        if found is None:
            raise InputError(
                f"{path} is not a git repository.",
                hint="Give the top folder of a clone, or a bare repository.",
            )
        self.git_dir = found
        self._lock = threading.Lock()
        self._batch: subprocess.Popen[bytes] | None = None
        self._folders: dict[str, dict[str, Entry]] = {}
        self._roots: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def close(self) -> None:
        if batch := self._batch:
            self._batch = None
            batch.kill()
            batch.communicate()

    def run(self, *args: str, data: bytes | None = None, ok: Collection[int] = (0,)) -> bytes:
        """Run a git command that only reads."""
        return run_git([f"--git-dir={self.git_dir}", *args], data=data, ok=ok)

    def object(self, name: str) -> tuple[str, bytes] | None:
        """The id and content of an object, from one long-lived `git cat-file`."""
        with self._lock:
            if self._batch is None:
                self._batch = subprocess.Popen(
                    git_command([f"--git-dir={self.git_dir}", "cat-file", "--batch"], _READING),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    bufsize=-1,
                )
            ask, answer = self._batch.stdin, self._batch.stdout
            if ask is None or answer is None or "\n" in name:
                return None
            ask.write(os.fsencode(name) + b"\n")
            ask.flush()
            head = re.fullmatch(rb"([0-9a-f]+) \w+ (\d+)\n", line := answer.readline())
            if not line:  # in a partial clone, git ends when it is not allowed to fetch an object
                self.close()
            return (head[1].decode(), answer.read(int(head[2]) + 1)[:-1]) if head else None

    def find(self, revision: str) -> str | None:
        """The commit that a revision names. A tag wins over a branch of the same name."""
        for name in (f"refs/tags/{revision}", revision):
            if found := self.object(f"{name}^{{commit}}"):
                return found[0]
        return None

    def commit(self, revision: str) -> str:
        if commit := self.find(revision):
            return commit
        raise NotFoundError(
            f"{self.git_dir} has no tag, branch or commit {revision!r}.",
            hint="Check the spelling, or fetch it into the repository first.",
        )

    def refs(self, *prefixes: str) -> dict[str, str]:
        """The commits that the refs under `prefixes` lead to, by full name."""
        fields = "%(refname) %(objecttype) %(objectname) %(*objecttype)"
        refs = {}
        for line in os.fsdecode(self.run("for-each-ref", f"--format={fields}", *prefixes)).splitlines():
            name, kind, target, _ = line.split(" ")
            if commit := target if kind == "commit" else self.find(name):
                refs[name] = commit
        return refs

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.run("merge-base", older, newer, ok=(0, 1)).decode().strip() == older

    def folder(self, tree_id: str) -> Mapping[str, Entry]:
        """The entries of one tree object, by name."""
        if tree_id not in self._folders:
            found = self.object(tree_id)
            if found is None:
                raise MissingObjectError(
                    f"{self.git_dir} lacks the tree {tree_id}.", hint="Use a complete clone."
                )
            pattern = re.compile(rb"(\d+) ([^\0]+)\0(.{%d})" % (len(tree_id) // 2), re.DOTALL)
            self._folders[tree_id] = {
                os.fsdecode(name): Entry(int(mode, 8), raw.hex())
                for mode, name, raw in pattern.findall(found[1])
            }
        return self._folders[tree_id]

    def entry(self, commit: str, path: str) -> Entry | None:
        """What a commit has at a path. No blob is read. The empty path is the top folder."""
        if commit not in self._roots:
            root = self.object(f"{commit}^{{tree}}")
            if root is None:
                raise MissingObjectError(
                    f"{self.git_dir} lacks the commit {commit}.", hint="Fetch it, or use a complete clone."
                )
            self._roots[commit] = root[0]
        entry: Entry | None = Entry(FOLDER, self._roots[commit])
        for name in path.split("/") if path else ():
            entry = self.folder(entry.id).get(name) if entry and entry.mode == FOLDER else None
        return entry

    def entries(self, commit: str, folder: str = "") -> dict[str, Entry]:
        """Every file and submodule under a folder, by its path from that folder."""
        top = self.entry(commit, folder)
        if top is None or top.mode != FOLDER:
            return {}
        entries = {}
        for row in self.run("ls-tree", "-r", "-z", top.id).split(b"\0")[:-1]:
            info, path = row.split(b"\t", 1)
            mode, _, object_id = info.split()
            entries[os.fsdecode(path)] = Entry(int(mode, 8), object_id.decode())
        return entries

    def file(self, entry: Entry, path: str) -> File:
        found = self.object(entry.id)
        if found is None:
            raise MissingObjectError(
                f"{self.git_dir} lacks the content of {path} (blob {entry.id[:12]}).",
                hint="Use a clone that has it, or the upstream's URL.",
            )
        return File(found[1], entry.mode)


@dataclass(frozen=True)
class Snapshot:
    """A commit's tree, with the changes of earlier patches laid over it in memory."""

    repo: Repo
    commit: str
    overlay: Files = field(default_factory=dict)

    def read(self, path: str) -> File | None:
        if path in self.overlay:
            return self.overlay[path]
        entry = self.repo.entry(self.commit, path)
        return None if entry is None or entry.mode in {FOLDER, SUBMODULE} else self.repo.file(entry, path)

    def paths(self) -> Collection[str]:
        committed = {p for p, entry in self.repo.entries(self.commit).items() if entry.mode != SUBMODULE}
        return {p for p in committed | self.overlay.keys() if self.overlay.get(p, p) is not None}

    def changed(self, files: Files) -> "Snapshot":
        return replace(self, overlay={**self.overlay, **files})
