import hashlib

import pytest

from patchhub.service.core.callers import Caller
from patchhub.service.corrections import patches, removals
from patchhub.service.patches.patches import content
from patchhub.service.records import tokens
from patchhub.service.status import inbox
from tests.kit import oven

SYMPTOM = "error: the shelf is far too cold"


@pytest.fixture
def two(cli, package):
    cli.add("hot", package.diff(oven(s5=50)), "--symptom", SYMPTOM)
    cli.add("door", package.diff({"door.c": "int door = 0;\n"}))
    return package


def found(cli):
    diagnosis = cli("diagnose", "-", "--json", stdin=SYMPTOM.encode()).json
    return [it["patch"] for it in cli.json("search", "shelf_5")["patches"] + diagnosis["matches"]]


def test_a_removed_package_is_gone_everywhere_but_for_its_bytes(database, hub, cli, two):
    served = cli.served("1.0")
    two.commit({"oven.c": "long heat;\n"}, tag="v2.0")
    cli("nightly", code=1)
    token = tokens.create(hub, tokens.NewToken(name="ann", role="maintainer", packages=["oven"])).token
    assert "--yes" in cli("package", "remove", "oven", code=2).err
    assert found(cli) == ["hot", "hot"]
    cli("package", "remove", "OVEN", "--yes")
    cli("resolve", "oven", "1.0", code=2)
    box = inbox.inbox(hub)
    assert (cli.json("package", "list")["packages"], found(cli), cli.night()) == ([], [], [])
    assert (box.waiting, box.has_packages, box.behind, box.unjudged) == ([], False, 0, [])
    assert inbox.package_lines(hub).total == 0
    assert content(hub, hashlib.sha256(served[0]).hexdigest()) == served[0]
    assert cli.json("history")["changes"][0]["package"] == "oven"

    cli("package", "add", "oven", "--git", two.path)
    assert (cli.names("1.0"), removals.list_removals(hub)) == ([], [])
    assert not tokens.authenticate(hub, token).maintains("oven")
    assert cli.json("undo", "oven", code=2)["error"] == "exists"
    cli("package", "rename", "oven", "stove")
    cli("undo", "oven")
    assert cli.served("1.0") == served
    assert tokens.authenticate(hub, token).maintains("oven")


def test_a_removed_patch_comes_back_in_its_place_with_its_history(database, cli, two):
    cli("patch", "set", "oven", "hot", "--why", "Cold.")
    cli("patch", "remove", "oven", "hot", "--yes")
    assert (cli.names("1.0"), found(cli)) == (["door"], [])
    cli.add("hot", two.diff(oven(s9=90)))
    assert [it["action"] for it in cli.json("history", "oven", "hot")["changes"]] == ["add patch"]
    cli("undo", "oven", "hot", code=2)
    cli("patch", "rename", "oven", "hot", "nine")
    cli("undo", "oven", "hot")
    assert cli.names("1.0") == ["hot", "door", "nine"]
    actions = {
        it: [c["action"] for c in cli.json("history", "oven", it)["changes"]] for it in ("hot", "nine")
    }
    assert actions == {
        "hot": ["undo", "remove patch", "change patch", "add patch"],
        "nine": ["rename patch", "add patch"],
    }


def test_a_dropped_pin_gives_way_to_upstream_s_release(cli, two):
    first, second = two.git("rev-parse", "HEAD"), two.commit(oven(s3=33), tag="v1.1")
    assert cli.json("release", "drop", "oven", "1.0", "--yes", code=1)["error"] == "refused"
    cli("release", "list", "oven", "--refresh")
    for version in ("1.1", "9.9"):
        cli("release", "pin", "oven", version, "--commit", first)
        cli("release", "drop", "oven", version, "--yes")
    assert cli.json("resolve", "oven", "1.1")["commit"] == second
    cli("resolve", "oven", "9.9", code=1)
    for version in ("1.1", "9.9"):
        cli("undo", "oven", "--release", version)
        assert cli.json("resolve", "oven", version)["commit"] == first
    cli.add("nine", two.diff(oven(s3=33, s20=0)), base="9.9")
    assert "nine" in cli("release", "drop", "oven", "9.9", "--yes", code=1).err


def test_a_person_s_decision_queues_one_pass_and_a_run_s_none(hub, cli, two):
    def queued():
        return [(it["kind"], it["package"]) for it in cli.json("runs")["runs"] if it["status"] == "queued"]

    patches.remove_patch(hub.acting(Caller("run:1", "admin")), "oven", "door")
    cli("patch", "set", "oven", "hot")
    assert queued() == []
    for decision, only in (
        (["retire", "oven", "hot", "--from", "all"], ["oven"]),
        (["undo", "oven", "hot"], []),
    ):
        cli(*decision)
        assert queued() == [("nightly", "oven")]
        cli("nightly", *only)
        assert queued() == []


def test_an_import_follows_a_new_name_and_may_use_a_freed_one(cli, package, tmp_path):
    (tmp_path / "quilt").mkdir()
    (tmp_path / "quilt/series").write_text("hot.patch\n")
    (tmp_path / "quilt/hot.patch").write_bytes(package.diff(oven(s5=50)))
    load = ["import", tmp_path / "quilt/series", "--name", "oven", "--base", "1.0", "--git", package.path]
    cli(*load)
    cli("patch", "rename", "oven", "hot", "warm")
    cli(*load)
    assert cli.names("1.0") == ["warm"]
    cli("package", "remove", "oven", "--yes")
    cli(*load)
    assert cli.names("1.0") == ["hot"]
