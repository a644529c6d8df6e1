"""The repository is the truth: decisions wait for their commit, and nothing else changes beside it."""

import pytest

from tests.kit import oven, patched


def test_corrections_are_refused_with_the_file_to_edit(cli, followed, tmp_path):
    (patch := tmp_path / "new.patch").write_bytes(followed.upstream.diff(oven(s15=1)))
    for command in (
        ("add", "oven", patch, "--name", "new", "--base", "1.0"),
        ("package", "set", "oven", "--subdir", "src"),
        ("package", "rename", "oven", "stove"),
        ("package", "remove", "oven", "--yes"),
        ("package", "remove", "oven", "--dry-run"),
        ("patch", "remove", "oven", "hot", "--yes"),
        ("patch", "rename", "oven", "hot", "warm"),
        ("patch", "reorder", "oven", "cold", "hot"),
        ("patch", "replace", "oven", "hot", patch, "--base", "1.0"),
        ("patch", "set", "oven", "hot", "--when", "cuda >= 13"),
        ("export", tmp_path / "catalog", "oven"),
    ):
        assert cli.json(*command, code=1)["file"] == "pkgs/oven/package.nix", command
    assert cli.json("import", followed.path, code=1)["packages"][0]["status"] == "held"
    assert cli.names("1.0") == ["hot", "cold"]


def test_what_no_definition_says_stays_and_an_import_cannot_be_undone(cli, followed, night):
    cli("package", "set", "oven", "--manual-accept", "--branch", "main")
    cli("patch", "set", "oven", "hot", "--symptom", "too cold")
    followed.commit(followed.nix(hot=followed.upstream.diff(oven(s5=51)), cold=None))
    assert night() == {"changed": ["oven"]}
    shown = cli.json("package", "show", "oven")
    assert (shown["package"]["manual_accept"], shown["package"]["upstream"]["branch"]) == (True, "main")
    assert [it["symptoms"] for it in shown["patches"]] == [["too cold"]]
    cli("undo", "oven", "hot", code=1)
    assert cli.json("undo", "oven", "cold", code=1)["repository"] == "main"


def test_the_catalog_leaves_it_alone(cli, followed, tmp_path):
    assert cli.json("export", tmp_path / "catalog")["written"] == []
    (folder := tmp_path / "catalog/oven").mkdir(parents=True)
    (folder / "package.toml").write_text('upstream.git = "https://code.test/other.git"\n')
    assert cli.json("sync", folder.parent, "--force", code=1)["packages"][0]["clashes"]
    assert cli.names("1.0") == ["hot", "cold"]


@pytest.fixture
def decided(cli, followed, night, upstream):
    """`hot` conflicts on 1.1 and 1.2, and is resolved for 1.2. That has `cold`, which is retired."""
    upstream.commit(oven(s5=6), tag="v1.1")
    upstream.commit(oven(s5=7, s25=250), tag="v1.2")
    night(code=1)
    folder = cli.folder / "work"
    cli("edit", "oven", "hot", "1.2", "--dir", folder)
    (folder / "oven.c").write_text(oven(s5=70, s25=250)["oven.c"])
    cli("save", folder)
    cli("retire", "oven", "cold", "--from", "1.2")
    followed.resolved = b"Hotter.\n\n" + upstream.diff(oven(s5=70, s25=250))
    return followed


def test_decisions_outlast_an_edit_and_converge_once_merged(cli, decided, night, upstream):
    decided.commit(decided.nix(hot=decided.hot, cold=decided.cold, door=decided.new_file))
    assert night(code=1) == {"changed": ["oven"]}
    assert cli.names("1.2") == ["hot", "door"]
    decided.commit(decided.nix(version="1.2", hot=decided.resolved, cold=None, door=decided.new_file))
    assert cli.night() == []
    assert cli.names("1.2") == ["hot", "door"]
    assert b"Hotter." in cli.served("1.2")[0]
    assert [it["base"] for it in cli.json("patch", "show", "oven", "hot")["anchors"]] == ["1.0", "1.2"]
    assert cli.names("1.0") == ["hot", "cold", "door"]
    upstream.commit(oven(s5=7), "Revert", tag="v1.3")
    assert night() == {}
    assert cli.names("1.3") == ["hot", "door"]


def test_a_resolution_goes_with_the_patch_that_it_was_made_from(cli, decided, night, upstream):
    decided.commit(decided.nix(hot=decided.hot.replace(b"= 50", b"= 51"), cold=decided.cold))
    night(code=1)
    assert cli.cells()["1.2"][0] == "review"
    assert patched(upstream, "v1.0", cli.served("1.0")[:1]) == oven(s5=51)["oven.c"]


def test_a_bump_that_keeps_a_retired_patch_wins(cli, followed, night, upstream):
    upstream.commit(oven(s15=1), tag="v1.1")
    cli("retire", "oven", "cold", "--from", "1.1")
    followed.commit(followed.nix(version="1.1", hot=followed.hot, cold=followed.cold))
    assert night() == {"changed": ["oven"]}
    assert cli.names("1.1") == ["hot", "cold"]


def test_a_reverted_bump(cli, decided, night):
    decided.commit(decided.nix(version="1.2", hot=decided.resolved, cold=None, door=decided.new_file))
    night()
    decided.git("revert", "--no-edit", "HEAD")
    assert night(code=1) == {"changed": ["oven"]}
    assert cli.names("1.0") == ["hot", "cold"]
    assert list(cli.cells()) == ["1.2", "1.1", "1.0"]
