import pytest

from patchhub.errors import PatchhubError
from patchhub.upstream.git import worktree
from tests.kit import patched
from tests.nix.expressions import contents


@pytest.fixture
def tree(tmp_path):
    return tmp_path / "conflict"


def test_each_conflict_is_opened_in_turn_and_nothing_changes_before_the_last(
    cli, refresh, series, tree, upstream
):
    before = contents(series)
    refresh("3.0", "--work-tree", tree, code=1)
    assert "<<<<<<< upstream" in (tree / "oven.c").read_text()
    assert "conflict marker" in cli.json("refresh", "--continue", tree, code=2)["message"]
    (tree / "oven.c").write_text("void bake(int shelf);\n")
    waiting = cli.json("refresh", "--continue", tree, code=1)["patches"]
    assert [it["accepted"] for it in waiting] == [True, False, False]
    assert (tree / "oven.c").read_text() == "void bake(int shelf);\n"
    assert contents(series) == before
    (tree / "door.c").write_text("void shut(int force);\n")
    cli("refresh", "--continue", tree)
    after = contents(series)
    assert after.pop("series") == b"moved.patch\ndoor.patch\n"
    assert after["door.patch"].startswith(b"Subject: Shut the door\n")
    assert patched(upstream, "v3.0", after.values()) == "void bake(int shelf);\n"
    assert patched(upstream, "v3.0", after.values(), "door.c") == "void shut(int force);\n"


def test_a_conflict_with_no_markers_is_not_dropped_unseen(cli, refresh, series, tree, upstream):
    (series / "door.patch").write_text("--- a/door.c\n+++ b/door.c\n@@ -1 +1 @@\n-open();\n+close();\n")
    refresh("2.0", "--work-tree", tree, code=1)
    assert "+close();" in (tree / "patchhub.rej").read_text()
    assert "patchhub.rej" in cli.json("refresh", "--continue", tree, code=2)["message"]
    (tree / "patchhub.rej").unlink()
    (tree / "door.c").write_text("int door = 2;\n")
    cli("refresh", "--continue", tree)
    assert patched(upstream, "v2.0", [contents(series)["door.patch"]], "door.c") == "int door = 2;\n"


def test_a_work_tree_left_as_it_began_drops_the_patch(cli, refresh, series, tree):
    (series / "series").write_text("door.patch\n")
    refresh("3.0", "--work-tree", tree, code=1)
    (tree / "door.c").write_text("void shut(void);\n")
    assert cli.json("refresh", "--continue", tree)["patches"][0]["action"] == "remove"
    assert "door.patch" not in contents(series)


def test_edits_are_kept_if_the_patch_has_changed_since(cli, refresh, series, tree):
    refresh("3.0", "--work-tree", tree, code=1)
    (tree / "oven.c").write_text("my work\n")
    (series / "moved.patch").write_bytes(contents(series)["moved.patch"].replace(b"= 33", b"= 34"))
    assert "do not settle moved" in cli.json("refresh", "--continue", tree, code=1)["message"]
    assert (tree / "oven.c").read_text() == "my work\n"


def test_a_folder_in_use_is_left_alone(cli, refresh, tree):
    tree.mkdir()
    (tree / "notes").write_text("mine")
    assert "not an empty folder" in refresh("3.0", "--work-tree", tree, code=2)["message"]
    assert "not a work tree" in cli.json("refresh", "--continue", tree, code=2)["message"]
    assert contents(tree) == {"notes": b"mine"}


def test_edits_after_the_end_are_not_passed_over(cli, refresh, series, tree):
    (series / "series").write_text("door.patch\n")
    refresh("3.0", "--work-tree", tree, code=1)
    (tree / "door.c").write_text("void shut(int force);\n")
    cli("refresh", "--continue", tree)
    (tree / "door.c").write_text("void shut(long force);\n")
    assert cli.json("refresh", "--continue", tree, code=1)["error"] == "refused"


def test_edits_outlive_a_failure_to_open_the_next_patch(cli, refresh, tree, monkeypatch):
    def disk_is_full(*_):
        raise PatchhubError("No space left.")

    refresh("3.0", "--work-tree", tree, code=1)
    (tree / "oven.c").write_text("my work\n")
    monkeypatch.setattr(worktree, "unpack", disk_is_full)
    cli("refresh", "--continue", tree, code=3)
    assert (tree / "oven.c").read_text() == "my work\n"
