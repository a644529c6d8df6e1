"""The tools that are scored. Each gets a patch and a repository with no branches or tags."""

import json
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks.maintainers.cases import Git


class Result(NamedTuple):
    """`tree` is the new release after the tool's work, or None if the tool gave up."""

    tree: str | None
    proposed: bool = False
    doubts: frozenset[str] = frozenset()


class Workspace:
    """A scratch repository that borrows a clone's objects. Only the patched files are ever checked out."""

    def __init__(self, folder: Path, clone: Path, old: str, new: str, patch: bytes) -> None:
        self.old, self.new, self.patch, self.git = old, new, patch, Git(folder)
        self.git.read("init", "--template=")
        (folder / ".git/objects/info/alternates").write_text(f"{clone / 'objects'}\n")
        self._index = Git(folder, GIT_INDEX_FILE=str(folder / ".git/spare-index"))

    def forget_history(self) -> None:
        """Make each release a tagged commit with no parent, as an archive is."""
        self.old, self.new = (self.commit(f"{release}^{{tree}}") for release in (self.old, self.new))
        self.git.read("tag", "1.0", self.old)
        self.git.read("tag", "2.0", self.new)

    def commit(self, tree: str, *options: str) -> str:
        return self.git.text("commit-tree", "-m", "Benchmark", *options, tree)

    def patched(self, commit: str, patch: bytes) -> str:
        self._index.read("read-tree", commit)
        self._index.read("apply", "--cached", "--allow-empty", data=patch)
        return self._index.text("write-tree", "--missing-ok")

    def check_out_new(self) -> None:
        paths = self.git.text(
            "diff", "--name-only", "--no-renames", self.old, self.patched(self.old, self.patch)
        )
        (self.git.folder / ".git/info").mkdir()
        (self.git.folder / ".git/info/sparse-checkout").write_text(
            "".join(f"/{p}\n" for p in paths.split("\n"))
        )
        self.git.read("config", "core.sparseCheckout", "true")
        self.git.read("checkout", "--detach", self.new)

    def same(self, one: str, other: str) -> bool:
        """Whether two trees are equal, apart from whitespace and blank lines."""
        diff = self.git.read("diff", "--ignore-all-space", "--ignore-blank-lines", "--no-renames", one, other)
        return not any(
            line.startswith((b"@@", b"Binary", b"new file", b"deleted")) for line in diff.split(b"\n")
        )

    def run(self, *argv: str, data: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(argv, input=data, cwd=self.git.folder, capture_output=True, check=False)


def git(work: Workspace) -> Result:
    """As `git rebase`: skip the patch if a commit has its patch id, or else cherry-pick it."""
    ours = work.commit(work.patched(work.old, work.patch), "-p", work.old)
    if work.git.text("cherry", work.new, ours, work.old).startswith("-"):
        return Result(work.new)
    work.check_out_new()
    merged = work.git.succeeds("cherry-pick", "--no-commit", ours)
    return Result(work.git.text("write-tree", "--missing-ok") if merged else None)


def wiggle(work: Workspace) -> Result:
    """Drop the patch if it applies in reverse. Or else GNU patch with fuzz 2, and wiggle for its rejects."""
    work.check_out_new()
    patch = ("patch", "-p1", "--no-backup-if-mismatch")
    if not work.run(*patch, "--force", "--reverse", "--fuzz=0", "--dry-run", data=work.patch).returncode:
        return Result(work.new)
    done = work.run(*patch, "--forward", "--batch", data=work.patch)
    if done.returncode > 1 or b"No file to patch" in done.stdout:
        return Result(None)
    for reject in list(work.git.folder.rglob("*.rej")):
        if work.run("wiggle", "--replace", str(reject.with_suffix("")), str(reject)).returncode:
            return Result(None)
        reject.unlink()
        reject.with_suffix(".porig").unlink(missing_ok=True)
    work.git.read("add", "--force", "--all")
    return Result(work.git.text("write-tree", "--missing-ok"))


def patchhub(work: Workspace) -> Result:
    output, program = work.git.folder / "new.patch", Path(sys.executable).with_name("patchhub")
    options = ("--repo", ".", "--from", work.old, "--onto", work.new, "--output", output.name, "--json")
    done = work.run(str(program), "rebase", "-", *options, data=work.patch)
    if done.returncode > 1:
        print(f"patchhub exited with {done.returncode}: {done.stdout.decode()}", file=sys.stderr)
        return Result(None)
    answer = json.loads(done.stdout)
    if answer["status"] in {"upstreamed", "conflict"}:
        return Result(work.new if answer["status"] == "upstreamed" else None)
    doubts = [doubt["check"] for doubt in answer["doubts"]]
    doubts = doubts or [hunk["step"] for hunk in answer["hunks"] if hunk["status"] == "review"]
    return Result(
        work.patched(work.new, output.read_bytes()), answer["status"] == "review", frozenset(doubts)
    )


TOOLS: Mapping[str, Callable[[Workspace], Result]] = {"patchhub": patchhub, "git": git, "wiggle": wiggle}
