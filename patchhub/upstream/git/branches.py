"""Make a commit on top of a repository's, and push it to a branch without overwriting a person's work."""

import hashlib
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from patchhub.diff.tree import File
from patchhub.errors import RefusedError, StaleError
from patchhub.upstream.git.mirror import FETCH_SECONDS
from patchhub.upstream.git.process import GitError, run_git
from patchhub.upstream.git.remote import Remote
from patchhub.upstream.git.repo import Repo
from patchhub.upstream.http.download import timeout
from patchhub.upstream.locations import redact

_SEAL = re.compile(rb"\npatchhub [0-9a-f]{64}(?=\n\n)")
_PUSH = ("push", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_FETCH = ("fetch", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")


def _sealed(commit: bytes) -> bytes:
    """Add a header with the hash of all the rest. Amending or rebasing the commit breaks that."""
    head, _, message = commit.partition(b"\n\n")
    return b"%s\npatchhub %s\n\n%s" % (head, hashlib.sha256(commit).hexdigest().encode(), message)


class Workshop(ExitStack):
    """A temporary repository that borrows the objects of `source`, which is never written to."""

    def __init__(self, source: Repo) -> None:
        super().__init__()
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        asked = ("--show-object-format", "--path-format=absolute", "--git-common-dir")
        algorithm, common = os.fsdecode(source.run("rev-parse", *asked)).rstrip("\n").split("\n", 1)
        run_git(["init", "--quiet", "--bare", "--template=", f"--object-format={algorithm}", str(folder)])
        (folder / "objects/info/alternates").write_bytes(os.fsencode(f"{common}/objects\n"))
        with suppress(FileNotFoundError):
            shutil.copy(Path(common, "shallow"), folder)
        self.repo = self.enter_context(Repo(folder))

    def _write(self, kind: str, data: bytes) -> str:
        return self.repo.run("hash-object", "-w", "-t", kind, "--stdin", data=data).decode().strip()

    def commit(
        self, parent: str, files: Mapping[str, File | None], message: str, author: str, seconds: int
    ) -> str:
        rows = b"".join(
            b"%o %s\t%s\0"
            % (
                file.mode if file else 0,
                (self._write("blob", file.data) if file else "0" * len(parent)).encode(),
                os.fsencode(path),
            )
            for path, file in files.items()
        )
        self.repo.run("read-tree", parent)
        self.repo.run("update-index", "-z", "--index-info", data=rows)
        tree, who = self.repo.run("write-tree").decode().strip(), f"{author} {seconds} +0000"
        text = f"tree {tree}\nparent {parent}\nauthor {who}\ncommitter {who}\n\n{message}"
        return self._write("commit", _sealed(text.encode()))

    def is_ours(self, commit: str) -> bool:
        """Whether patchhub made it, and nobody has changed it since."""
        data = self.repo.run("cat-file", "commit", commit)
        return data == _sealed(_SEAL.sub(b"", data, count=1))

    def is_same_change(self, one: str, other: str) -> bool:
        """Whether two commits say and do the same, whatever they are on top of."""
        shown = ("show", "--format=%B", "--raw", "--no-abbrev", "--no-renames")
        return self.repo.run(*shown, one) == self.repo.run(*shown, other)


class Branches:
    """The branches of the repository that is pushed to, as they were at the start."""

    def __init__(
        self, workshop: Workshop, location: str, prefix: str, stopping: threading.Event, *, guarded: bool
    ) -> None:
        self._repo, self._shown = workshop.repo, redact(location)
        self._remote = Remote(location, stopping, guarded=guarded)
        try:
            listing = self._remote.run(("ls-remote", "--heads"), (f"{prefix}*",), seconds=timeout())
        except GitError as error:
            raise self._remote.unreachable(error) from None
        rows = re.findall(r"(?m)^([0-9a-f]+)\trefs/heads/(\S+)$", os.fsdecode(listing))
        self.tips: dict[str, str] = {name: commit for commit, name in rows}

    def _run(self, command: tuple[str, ...], refspec: str) -> None:
        git = (f"--git-dir={self._repo.git_dir}", *command)
        self._remote.run(git, (refspec,), seconds=FETCH_SECONDS, watch=lambda: None)

    def fetch(self, branch: str, known: str) -> None:
        """Get a branch's tip, but none of the history of the commit `known`."""
        if not self._repo.find(self.tips[branch]):
            self._repo.run("update-ref", "refs/known", known)
            try:
                self._run(_FETCH, f"+refs/heads/{branch}:refs/fetched")
            except GitError as error:
                raise self._remote.unreachable(error) from None
            self.tips[branch] = self._repo.commit("refs/fetched")

    def push(self, branch: str, commit: str) -> None:
        """It replaces only the commit in `tips`: the server checks that under its own lock."""
        ref = f"refs/heads/{branch}"
        try:
            self._run((*_PUSH, f"--force-with-lease={ref}:{self.tips.get(branch, '')}"), f"{commit}:{ref}")
        except GitError as error:
            if "(stale info)" in error.message:
                raise StaleError(
                    f"Someone pushed to {branch} meanwhile.", hint="The next pass looks at it again."
                ) from None
            if said := [it for it in error.stderr if it.startswith(("remote:", "!"))]:
                raise RefusedError(
                    f"{self._shown} refuses the push: {' '.join(' '.join(said).split())[:500]}",
                    hint="Check the token's rights and the branch's protection, or push to a --fork.",
                ) from None
            raise self._remote.unreachable(error) from None
        self.tips[branch] = commit
