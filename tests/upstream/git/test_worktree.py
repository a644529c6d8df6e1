import subprocess

import pytest

from patchhub.diff.tree import EXECUTABLE, SYMLINK, File
from patchhub.errors import ExistsError, InputError
from patchhub.upstream.git import worktree
from patchhub.upstream.git.repo import Repo, Snapshot
from tests.rebase.kit import as_files

MARKED = "a\n<<<<<<< upstream\nb\n||||||| before\nc\n=======\nd\n>>>>>>> with the patch\n"


@pytest.fixture
def open_tree(upstream, tmp_path):
    def create(commits=(), pending=None):
        with Repo(upstream.path) as repo:
            worktree.create(
                tmp_path / "work", Snapshot(repo, repo.commit("HEAD")), commits, as_files(pending or {})
            )
        return tmp_path / "work"

    upstream.commit({"a.c": "a\n", "b.c": "b\n", ".gitignore": "*.o\n", ".gitattributes": "* eol=crlf\n"})
    return create


def git(folder, *args):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return subprocess.run(
        ["git", "-C", folder, *who, *args], capture_output=True, check=True, text=True
    ).stdout


def test_earlier_patches_are_commits_and_only_later_work_is_collected(open_tree):
    odd = {'new "x"\n.sh': File(b"x\n", EXECUTABLE), "link": File(b"a.c", SYMLINK)}
    folder = open_tree([("First", as_files({"a.c": "first\n"})), ("Second", odd)], {"kept.o": "pending\n"})
    assert git(folder, "log", "--format=%s", "-2").split() == ["Second", "First"]
    assert ((folder / "a.c").read_bytes(), (folder / "link").is_symlink()) == (b"first\n", True)

    git(folder, "rm", "-q", "b.c")
    git(folder, "commit", "-qm", "Committed")
    (folder / "new.c").write_text("new\n")
    (folder / "build.o").write_text("ignored\n")
    status = git(folder, "status", "--short")

    assert worktree.collect(folder) == as_files({"b.c": None, "new.c": "new\n", "kept.o": "pending\n"})
    assert git(folder, "status", "--short") == status


def test_a_marker_that_remains_is_named_with_its_line(open_tree):
    folder = open_tree(pending={"a.c": MARKED, "notes.rst": "Heading\n=======\n"})
    with pytest.raises(InputError, match=r"a\.c, line 2,"):
        worktree.collect(folder)
    (folder / "a.c").write_text("a\nb\n=======\n")
    with pytest.raises(InputError, match=r"a\.c, line 3,"):
        worktree.collect(folder)
    (folder / "a.c").write_text("a\nd\n")
    assert set(worktree.collect(folder)) == {"a.c", "notes.rst"}


def test_a_missing_blob_is_left_out_and_upstream_is_only_read(upstream, open_tree):
    blob = upstream.git("rev-parse", "HEAD:b.c")
    (upstream.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    stamps = {path: path.stat().st_mtime_ns for path in upstream.path.rglob("*")}

    folder = open_tree([("Same bytes", as_files({"copy.c": "a\n"}))])

    assert ((folder / "b.c").exists(), worktree.collect(folder)) == (False, {})
    assert "b.c" in git(folder, "log", "--format=%b")
    assert {path: path.stat().st_mtime_ns for path in upstream.path.rglob("*")} == stamps


def test_other_folders_are_refused(upstream, open_tree):
    open_tree()
    with pytest.raises(ExistsError):
        open_tree()
    with pytest.raises(InputError, match="not a work tree that patchhub made"):
        worktree.collect(upstream.path)
