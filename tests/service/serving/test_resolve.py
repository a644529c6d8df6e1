import hashlib
import subprocess

import pytest

from patchhub.rebase import Rebaser
from tests.kit import oven, patched


def test_the_condition_selects_and_the_bytes_have_their_hash(cli, package):
    patch = package.diff(oven(s5=50))
    cli.add("hot", patch, "--when", "cuda >= 13")
    (served,) = cli.json("resolve", "oven", "1.0", "--cuda", "13.0")["patches"]
    assert (served["name"], served["sha256"]) == ("hot", hashlib.sha256(patch).hexdigest())
    assert cli.served("v1.0.0", "--cuda", "13") == [patch]
    assert cli.names("1.0", "--cuda", "12.8") == cli.names("1.0", "--cuda", "none") == []


def test_a_missing_or_coarse_axis_is_named(cli, package):
    cli.add("hot", package.diff(oven(s5=50)), "--when", "cuda >= 12.8 and cudnn-frontend >= 1.1")
    assert cli.json("resolve", "oven", "1.0", code=2)["axes"] == ["cuda", "cudnn-frontend"]
    coarse = cli.json("resolve", "oven", "1.0", "--cuda", "12", code=2)
    assert (coarse["error"], "cuda" in coarse["axes"]) == ("bad-input", True)
    assert "cuda 12" in coarse["message"]
    assert "--with cudnn-frontend=" in cli("resolve", "oven", "1.0", "--cuda", "13", code=2).err
    assert cli.names("1.0", "--cuda", "11") == []


def test_an_axis_that_cannot_change_the_answer_is_not_needed(cli, package):
    cli.add("hot", package.diff(oven(s5=50)), "--when", "cuda >= 13")
    cli.add("always", package.diff(oven(s20=0)), "--when", "rocm or not rocm")
    package.commit(oven(s5=50), tag="v1.1")
    assert cli.json("resolve", "oven", "1.0", code=2)["axes"] == ["cuda"]
    assert cli.names("1.1") == ["always"]


def test_a_patch_is_carried_rebased_and_dropped(cli, package):
    patch = package.diff(oven(s5=50))
    cli.add("hot", patch)
    package.commit({"door.c": "int door = 2;\n"}, tag="v1.1")
    package.commit(oven(s3=33), tag="v1.2")
    fix = package.commit(oven(s3=33, s5=50), "Heat shelf five", tag="v1.3")
    cli("nightly")
    assert cli.cells() == {"1.3": ["upstreamed"], "1.2": ["rebased"], "1.1": ["clean"], "1.0": ["clean"]}
    assert cli.served("1.1") == [patch]
    assert patched(package, "v1.2", cli.served("1.2")) == oven(s3=33, s5=50)["oven.c"]
    assert cli.names("1.3") == []
    (standing,) = cli.json("patch", "show", "oven", "hot", "--on", "1.3")["verdicts"]
    evidence = standing["verdict"]["evidence"]
    assert (evidence["upstream_commit"], evidence["first_release"]) == (fix, "1.3")


def test_a_conflict_refuses_the_whole_series_and_blocks_only_its_files(cli, package):
    cli.add("first", package.diff(oven(s5=50)))
    cli.add("second", package.diff(oven(s25=0)))
    cli.add("door", package.diff({"door.c": "int door = 0;\n"}))
    package.commit({"oven.c": "fn main() {}\n"}, tag="v2.0")
    refusal = cli.json("resolve", "oven", "2.0", code=1)
    assert "patches" not in refusal
    assert [(it["name"], it["status"]) for it in refusal["problems"]] == [
        ("first", "conflict"),
        ("second", "blocked"),
    ]
    assert cli.cells()["2.0"] == ["conflict", "blocked", "clean"]


def test_an_unknown_version_is_a_refusal(cli, package):
    answer = cli("resolve", "oven", "7", code=1)
    assert "no release 7" in answer.err
    assert "1.0" in answer.err
    assert "Did you mean oven?" in cli("resolve", "ovem", "1.0", code=2).err


def test_each_selection_gets_its_own_bytes_and_prefixes_are_shared(cli, package, monkeypatch):
    cli.add("common", package.diff({"door.c": "int door = 0;\n"}))
    cli.add("new", package.diff(oven(s5=50)), "--when", "cuda >= 13")
    cli.add("near", package.diff(oven(s7=70)))
    package.commit({"README": "Hot.\n"}, tag="v1.1")
    carried, carry = [], Rebaser.carry
    monkeypatch.setattr(Rebaser, "carry", lambda *args: carried.append(args[2].commit) or carry(*args))
    cli("nightly")
    assert carried.count(package.git("rev-parse", "v1.1")) == 4  # common, new, and near after each prefix
    carried.clear()
    cli("nightly")
    assert patched(package, "v1.1", cli.served("1.1", "--cuda", "13")) == oven(s5=50, s7=70)["oven.c"]
    assert patched(package, "v1.1", cli.served("1.1", "--cuda", "12")) == oven(s7=70)["oven.c"]
    assert not carried


def test_a_patch_may_build_on_an_earlier_one(cli, package):
    cli.add("first", package.diff(oven(s5=50)))
    package.commit(oven(s5=50))
    cli.add("second", package.diff(oven(s5=51)))
    assert patched(package, "v1.0", cli.served("1.0")) == oven(s5=51)["oven.c"]
    cli("patch", "set", "oven", "second", "--before", "first")
    assert "second" in cli("resolve", "oven", "1.0", code=1).err


def test_two_variants_of_one_fix_are_never_served_together(cli, package):
    cli.add("old", package.diff(oven(s5=50)), "--group", "heat", "--when", "cuda <= 12")
    cli.add("new", package.diff(oven(s25=51)), "--group", "heat", "--when", "cuda >= 12.8")
    assert cli.names("1.0", "--cuda", "13") == ["new"]
    assert "variants of heat" in cli("resolve", "oven", "1.0", "--cuda", "12.9", code=1).err
    assert [it["kind"] for it in cli.json("lint", code=1)["faults"]] == ["overlap"]


def test_the_output_folder_is_a_series_for_gnu_patch(cli, package, tmp_path):
    cli.add("one", package.diff(oven(s5=50)))
    cli.add("two", package.diff(oven(s6=60)))
    cli("resolve", "oven", "1.0", "--output", tmp_path / "out")
    names = (tmp_path / "out/series").read_text().split()
    for name in names:
        subprocess.run(["patch", "-p1", "-F0", "-i", tmp_path / "out" / name], cwd=package.path, check=True)
    assert names == ["0001-one.patch", "0002-two.patch"]
    assert (package.path / "oven.c").read_text() == oven(s5=50, s6=60)["oven.c"]
    assert "not an empty folder" in cli("resolve", "oven", "1.0", "--output", tmp_path / "out", code=2).err


def test_substitutions_come_last_follow_the_version_and_conflict_when_gone(cli, package):
    rule = ["--in", "*.c", "--old", "int door = 1", "--new", "int door = 1 /* @version@ */"]
    cli("add", "oven", "--name", "stamp", "--base", "1.0", *rule)
    cli.add("hot", package.diff(oven(s5=50)))
    package.commit({"README": "Hot.\n"}, tag="v1.1")
    package.commit({"door.c": "int gate = 1;\n"}, tag="v1.2")
    assert cli.names("1.1") == ["hot", "stamp"]
    assert patched(package, "v1.1", cli.served("1.1"), "door.c") == "int door = 1 /* 1.1 */;\n"
    problems = cli.json("resolve", "oven", "1.2", code=1)["problems"]
    assert ("stamp", "conflict") in [(it["name"], it["status"]) for it in problems]
    cli(
        "patch",
        "revise",
        "oven",
        "stamp",
        "--base",
        "1.2",
        "--in",
        "door.c",
        "--old",
        "gate",
        "--new",
        "hatch",
    )
    assert patched(package, "v1.2", cli.served("1.2"), "door.c") == "int hatch = 1;\n"
    assert "does not fit" in cli("add", "oven", "--name", "late", "--base", "1.2", *rule, code=1).err


def test_a_template_names_its_parameters(cli, package):
    patch = package.diff(oven(s5="@heat@"))
    assert "@cold@" in cli.add("hot", patch, "--parameter", "cold", code=2).err
    cli.add("hot", patch, "--parameter", "heat")
    assert cli.json("resolve", "oven", "1.0")["patches"][0]["parameters"] == ["heat"]


@pytest.mark.parametrize(
    "command", [("resolve",), ("resolve", "oven", "1.0", "--cuda", "x"), ("nightly", "nope")]
)
def test_bad_usage_is_one_json_object_too(cli, package, command):
    assert cli.json(*command, code=2)["message"]


def test_a_refusal_names_the_patch_that_a_condition_left_out(cli, package):
    cli.add("hot", package.diff(oven(s5=50)), "--when", "cuda")
    package.commit(oven(s5=50))
    cli.add("hotter", package.diff(oven(s5=500)))
    assert cli.names("1.0", "--cuda", "13") == ["hot", "hotter"]
    assert "on top of hot (for `cuda`)" in cli("resolve", "oven", "1.0", "--cuda", "none", code=1).err
