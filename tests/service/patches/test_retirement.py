"""A retirement takes a patch only from releases that can do without it. A branch's decision carries."""

import shlex

import pytest

from tests.kit import oven, patched

REWRITTEN = {"oven.c": "struct oven {\n  long heat[30];\n};\n"}


def tag_apart(upstream, tag, files):
    """A release on a branch of its own."""
    upstream.git("checkout", "-q", "-b", f"release-{tag}")
    upstream.commit(files, tag=tag)
    upstream.git("checkout", "-q", "main")


@pytest.fixture
def hot(cli, package):
    cli.add("hot", package.diff(oven(s5=50)))
    return package


@pytest.mark.parametrize("backport", [oven(s5=50), oven(s5="hot(5)")], ids=["the same", "another fix"])
def test_retiring_from_a_backport_is_refused_with_a_way_out(cli, hot, backport):
    tag_apart(hot, "v1.0.1", backport)
    hot.commit({"README": "Hot.\n"}, tag="v1.1")
    refusal = cli.json("retire", "oven", "hot", "--from", "1.0.1", code=1)
    assert "1.1 lacks the fix" in refusal["message"]
    cli(*shlex.split(refusal["hint"].split("`")[1])[1:])
    assert [cli.names(it) for it in ("1.0", "1.0.1", "1.1")] == [["hot"], [], ["hot"]]


def test_a_release_that_comes_after_the_retirement_and_lacks_the_fix_gets_the_patch(cli, hot):
    tag_apart(hot, "v1.0.1", oven(s5=50))
    cli("retire", "oven", "hot", "--from", "v1.0.1")
    hot.commit({"README": "Hot.\n"}, tag="v1.1")
    hot.commit(REWRITTEN, tag="v1.2")
    assert [cli.names(it) for it in ("1.0.1", "1.1")] == [[], ["hot"]]
    assert cli.json("resolve", "oven", "1.2", code=1)["problems"][0]["status"] == "conflict"


def test_releases_on_branches_of_their_own_stay_without_a_patch_that_upstream_took(cli, hot):
    hot.commit(oven(s5=50))
    tag_apart(hot, "v1.1", {"VERSION": "1.1\n"})
    hot.commit(REWRITTEN)
    tag_apart(hot, "v1.2", {"VERSION": "1.2\n"})
    cli("retire", "oven", "hot", "--from", "1.1")
    assert cli.night() == []
    assert cli.cells() == {"1.2": ["retired"], "1.1": ["retired"], "1.0": ["clean"]}


def test_a_revert_brings_a_retired_patch_back_until_a_person_decides(cli, hot):
    fix = hot.commit(oven(s5=50), tag="v1.1")
    cli("retire", "oven", "hot", "--from", "1.1")
    hot.git("revert", "--no-edit", fix)
    hot.git("tag", "v1.2")
    assert [(it["kind"], it["versions"]) for it in cli.night(code=1)] == [("needed again", ["1.2"])]
    assert patched(hot, "v1.2", cli.served("1.2")) == oven(s5=50)["oven.c"]
    assert "lacks the fix" in cli("resolve", "oven", "1.2").err
    cli("retire", "oven", "hot", "--from", "1.2")
    hot.commit({"README": "Hot.\n"}, tag="v1.3")
    assert [cli.names(it) for it in ("1.0", "1.1", "1.2", "1.3")] == [["hot"], [], [], []]


def test_only_a_release_can_begin_a_retirement(cli, hot, tmp_path):
    hot.commit({"README": "Hot.\n"}, tag="v1.1")
    for slip in ("0.11", "1.0.7"):
        assert f"no release {slip}" in cli("retire", "oven", "hot", "--from", slip, code=2).err
    cli("export", tmp_path / "catalog")
    with (tmp_path / "catalog/oven/package.toml").open("a") as manifest:
        manifest.write('retired_from = "0.11"\n')
    cli("sync", tmp_path / "catalog")
    assert "0.11, which is no release" in cli("resolve", "oven", "1.0", code=1).err
    assert "0.11" in cli("lint", code=1).out
    cli("retire", "oven", "hot", "--from", "1.1")
    assert [cli.names(it) for it in ("1.0", "1.1")] == [["hot"], []]


def test_a_decision_on_the_branch_holds_for_the_releases_that_descend_from_it(cli, hot):
    def decide(files):
        cli("release", "list", "oven", "--refresh")
        cli("patch", "revise", "oven", "hot", "-", "--base", "main", stdin=hot.diff(files))

    cli("package", "set", "oven", "--branch", "main")
    tag_apart(hot, "v1.0.1", {"README": "Old.\n"})
    hot.commit(oven(s5="warm(5)"))
    decide(oven(s5="warm(50)"))
    hot.commit({"README": "Hot.\n"}, tag="v1.1")
    assert patched(hot, "v1.1", cli.served("1.1")) == oven(s5="warm(50)")["oven.c"]
    cli("nightly")
    hot.commit(oven(s5="glow(5)"))
    decide(oven(s5="glow(50)"))
    hot.git("tag", "v1.2")
    for version, shelf in (("1.0.1", 50), ("1.1", "warm(50)"), ("1.2", "glow(50)")):
        assert patched(hot, f"v{version}", cli.served(version)) == oven(s5=shelf)["oven.c"]
