"""What `backup`, `rebase`, `capture`, `clean` and the first token do to files that are there."""

import shutil

import pytest
from sqlalchemy import update

from patchhub.service.records import tokens
from patchhub.store.tables import Blob
from tests.kit import oven
from tests.support import patchhub


def test_only_the_same_store_at_a_later_time_replaces_a_backup(cli, package, tmp_path, monkeypatch):
    file, early = tmp_path / "nightly.backup", tmp_path / "early.backup"
    cli("backup", early)
    shutil.copy(early, file)
    cli.add("hot", package.diff(oven(s5=50)))
    cli("backup", file)
    good = file.read_bytes()
    for name, first in (("empty", ["migrate"]), ("older", ["restore", early])):
        monkeypatch.setenv("PATCHHUB_HOME", str(tmp_path / name))
        cli(*first)
        assert "another store" in cli("backup", file, code=2).err
        for number in range(5):
            cli("token", "create", f"busy-{number}")
        cli("backup", file, code=2)
    assert file.read_bytes() == good


def test_a_backup_that_was_cut_short_is_replaced(cli, package, tmp_path):
    cli("backup", file := tmp_path / "nightly.backup")
    file.write_bytes(file.read_bytes()[:-20])
    cli("backup", file)
    cli("restore", file, "--check")


def test_the_last_backup_without_the_damage_is_kept(cli, hub, package, tmp_path):
    cli.add("hot", package.diff(oven(s5=50)))
    cli("backup", file := tmp_path / "nightly.backup")
    good = file.read_bytes()
    with hub.db.write() as session:
        session.execute(update(Blob).values(data=b"Rotten."))
    for _ in range(2):
        cli("backup", file, code=1)
    (kept,) = tmp_path.glob("nightly.backup.*")
    assert (kept.read_bytes(), kept.stat().st_mode & 0o777) == (good, 0o600)


def test_the_token_of_another_database_is_kept(hub):
    (hub.home / "admin-token").write_text("The only copy.")
    assert tokens.ensure_first(hub).read_text().startswith("ph_")
    assert (hub.home / "admin-token.~1~").read_text() == "The only copy."


def test_clean_leaves_a_mirror_that_it_did_not_make(cli, upstream, tmp_path, monkeypatch):
    monkeypatch.setenv("PATCHHUB_CACHE", str(tmp_path))
    upstream.git("clone", "-q", "--bare", ".", own := tmp_path / "mirrors/oven.git")
    cli("clean", "--days", "0")
    assert (own / "HEAD").exists()


@pytest.fixture
def fix(upstream, tmp_path):
    upstream.commit(oven() | {"door.c": "int door;\n"}, tag="v1.0")
    (tmp_path / "patches").mkdir()
    (path := tmp_path / "patches/fix.patch").write_bytes(upstream.diff(oven(s5=50)))
    (tmp_path / "patches/series").write_text("fix.patch\n")
    upstream.commit(oven(s3=33), tag="v1.1")
    return path


@pytest.mark.parametrize("command", ["rebase", "capture"])
def test_an_output_loses_nothing(cli, upstream, fix, tmp_path, command):
    copy = shutil.copytree(upstream.path, tmp_path / "copy", ignore=shutil.ignore_patterns(".git"))
    (copy / "oven.c").write_text(oven(s3=33, s5=50)["oven.c"])
    args = [fix, "--onto", "v1.1"] if command == "rebase" else [copy, "--base", "v1.1"]
    line = [command, *args, "--repo", upstream.path, "--output", out := tmp_path / "out"]
    out.write_text("int main;\n")
    assert "not a patch" in cli(*line, code=2).err
    assert out.read_text() == "int main;\n"
    out.write_bytes(draft := upstream.diff(oven(s9=90)))
    assert "Kept the former" in cli(*line).out
    cli(*line)
    assert [it.read_bytes() for it in tmp_path.glob("out.*")] == [draft]
    assert b"+int shelf_5 = 50;" in out.read_bytes()


def test_a_copy_with_no_edit_does_not_empty_a_patch(cli, upstream, fix):
    before = fix.read_bytes()
    cli("capture", upstream.path, "--repo", upstream.path, "--base", "v1.1", "--output", fix, code=1)
    assert fix.read_bytes() == before


def test_a_series_is_rebased_in_place_but_not_over_another(cli, upstream, fix, tmp_path):
    line = ["rebase", fix.parent, "--repo", upstream.path, "--onto", "v1.1", "--output"]
    (tmp_path / "series").write_text("other.patch\n")
    assert "another series" in cli(*line, tmp_path, code=2).err
    cli(*line, fix.parent)
    assert sorted(it.name for it in fix.parent.iterdir()) == ["fix.patch", "series"]
    assert b" int shelf_3 = 33;" in fix.read_bytes()


def test_an_output_may_be_a_pipe(upstream, fix):
    answer = patchhub("rebase", fix, "--repo", upstream.path, "--onto", "v1.1", "--output", "/dev/stdout")
    assert "+int shelf_5 = 50;" in answer.out


def test_a_kept_output_in_the_copy_is_no_edit(cli, upstream, fix, tmp_path):
    copy = shutil.copytree(upstream.path, tmp_path / "copy", ignore=shutil.ignore_patterns(".git"))
    (copy / "oven.c").write_text(oven(s3=33, s5=50)["oven.c"])
    out = shutil.copy(fix, copy / "local[1].patch")
    line = ["capture", copy, "--repo", upstream.path, "--base", "v1.1", "--all", "--output", out]
    assert "Kept the former" in cli(*line).out
    first = out.read_bytes()
    cli(*line)
    assert out.read_bytes() == first
