import signal
import subprocess
import sys

import pytest

from patchhub.diff.apply.on_disk import FolderTree
from patchhub.diff.tree import SYMLINK, File
from patchhub.errors import PatchhubError
from tests.diff.tools import diff, files, lay_out, on_disk, present
from tests.support import patchhub

BEFORE = {"keep": "a\n", "old/gone": "b\n", "swap": "c\n"}
AFTER = {
    "keep": "A\n",
    "old/gone": None,
    "new/deep/link": File(b"../../keep", SYMLINK),
    "swap": None,
    "swap/in": "d\n",
}
PATCH = diff(BEFORE, AFTER)

KILLED_HALFWAY = """
import contextlib, os, signal, sys
from patchhub.cli.main import main
from patchhub.diff.apply.on_disk import FolderTree

swap = FolderTree._swap
die = lambda: os.kill(os.getpid(), signal.SIGKILL)
FolderTree._swap = lambda tree, n, *rest: die() if n == 4 else swap(tree, n, *rest)
if sys.argv.pop() == "unguarded":
    FolderTree._guard_process = lambda tree: contextlib.nullcontext()
main()
"""


@pytest.fixture
def tree(tmp_path):
    return lay_out(BEFORE, tmp_path / "tree")


def test_check_then_apply_then_refuse_then_reverse(tree):
    (tree / "keep").chmod(0o600)
    assert patchhub("apply", "-", "--dir", tree, "--check", "--json", stdin=PATCH).json["status"] == "fits"
    assert on_disk(tree) == files(BEFORE)

    assert "created swap/in" in patchhub("apply", "-", cwd=tree, stdin=PATCH).out
    assert on_disk(tree) == present(files(AFTER))
    assert sorted(path.name for path in tree.iterdir()) == ["keep", "new", "swap"]
    assert (tree / "keep").stat().st_mode & 0o777 == 0o600

    again = patchhub("apply", "-", "--dir", tree, "--json", stdin=PATCH)
    assert (again.code, again.json["error"]) == (1, "already-applied")

    assert patchhub("apply", "-", "--dir", tree, "--reverse", stdin=PATCH).code == 0
    assert on_disk(tree) == files(BEFORE)


def test_a_missing_patch_is_bad_input(tree):
    answer = patchhub("apply", tree / "absent.patch", "--dir", tree)
    assert answer.code == 2
    assert "absent.patch" in answer.err


def kill_halfway(tree, how):
    command = [sys.executable, "-c", KILLED_HALFWAY, "apply", "-", "--dir", tree, how]
    assert (
        subprocess.run(command, input=PATCH, capture_output=True, check=False).returncode == -signal.SIGKILL
    )


def test_a_killed_apply_leaves_the_tree_as_it_was(tree):
    kill_halfway(tree, "guarded")
    assert on_disk(tree) == files(BEFORE)
    assert sorted(path.name for path in tree.iterdir()) == ["keep", "old", "swap"]


def test_the_next_run_undoes_an_apply_that_died_with_its_guard(tree):
    kill_halfway(tree, "unguarded")
    assert on_disk(tree) != files(BEFORE)
    assert "interrupted" in patchhub("apply", "-", "--dir", tree, stdin=PATCH).err
    assert on_disk(tree) == present(files(AFTER))


def test_a_journal_that_came_with_the_tree_cannot_reach_outside(tree):
    lay_out(
        {"0.old": "x", "plan": '{"files": [["../out", true]], "new_folders": []}'}, tree / ".patchhub-apply"
    )
    with pytest.raises(PatchhubError, match="unsafe path"):
        FolderTree(tree).recover()
    assert not (tree.parent / "out").exists()


def test_a_folder_is_not_replaced_by_a_file(tree):
    answer = patchhub("apply", "-", "--dir", tree, stdin=diff({"keep": "a\n"}, {"keep": "A\n", "old": "x\n"}))
    assert (answer.code, on_disk(tree)) == (1, files(BEFORE))
    assert "old is to be created, but already exists as a folder" in answer.err
