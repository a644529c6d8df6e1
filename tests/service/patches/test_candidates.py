"""Candidates in the store: the operator's resolver, people's resolutions, and builds that rank them."""

import pytest

from patchhub.server import create_app
from tests.kit import oven, patched
from tests.packaging.refresh.test_ranking import BROKEN, FIXED, MAKEFILE, OVEN, REWRITTEN
from tests.rebase.candidates.kit import writing
from tests.web.kit import User


def standing(cli, version="2.0", package="oven"):
    return cli.json("patch", "show", package, "hot", "--on", version)["verdicts"][0]


def ranked(cli, **where):
    return [(it["name"], it["result"]) for it in standing(cli, **where)["candidates"] if it["is_proposed"]]


@pytest.fixture
def clash(cli, package):
    cli.add("hot", package.diff(oven(s5=50)))
    package.commit(oven(s5=7), tag="v2.0")
    return package


def test_only_a_run_asks_the_resolver_and_nothing_is_served_unasked(cli, clash, monkeypatch, tmp_path):
    seen = tmp_path / "seen"
    monkeypatch.setenv("PATCHHUB_FORGE_TOKEN", "0pen5esame")
    cli("nightly", "--no-build", code=1)
    monkeypatch.setenv("PATCHHUB_RESOLVER", f"env >> {seen}; " + writing(oven(s5=57)["oven.c"]))
    cli("resolve", "oven", "2.0", code=1)
    assert (ranked(cli), seen.exists()) == ([], False)

    (finding,) = cli.night("--no-build", code=1)
    assert "`resolver`" in finding["message"]
    cli("nightly", "--no-build", code=1)
    assert (seen.read_text().count("PATCHHUB_MERGE_A="), "0pen5esame" in seen.read_text()) == (1, False)
    cli("resolve", "oven", "2.0", code=1)
    assert "resolver (" in cli("accept", "oven", "hot", "2.0", "--candidate", "0" * 12, code=1).err
    cli(*standing(cli)["next_step"].split()[1:])
    assert patched(clash, "v2.0", cli.served("2.0")) == oven(s5=57)["oven.c"]


def test_a_resolver_that_fails_leaves_the_verdict_and_says_why(cli, clash, monkeypatch):
    monkeypatch.setenv("PATCHHUB_RESOLVER", "echo too hot; exit 4")
    assert [it["kind"] for it in cli.night("--no-build", code=1)] == ["review"]
    assert "too hot" in cli("patch", "show", "oven", "hot", "--on", "2.0").out


def test_a_resolution_is_offered_for_the_same_conflict_until_it_is_undone(database, cli, clash, tmp_path):
    cli("package", "add", "stove", "--git", clash.path)
    cli.add("hot", cli.served("1.0")[0], package="stove")
    cli("nightly", "--no-build", code=1)
    cli("edit", "oven", "hot", "2.0", "--dir", tmp_path / "work")
    (tmp_path / "work/oven.c").write_text(oven(s5=57)["oven.c"])
    cli("save", tmp_path / "work")
    cli("nightly", "--no-build", code=1)
    best = standing(cli, package="stove")["candidates"][0]
    assert (best["name"], "in hot of oven 2.0" in best["reason"]) == ("remembered", True)
    assert "+int shelf_5 = 57;" in cli("patch", "cat", best["sha256"]).out
    cli("undo", "oven", "hot")
    cli("nightly", "--no-build", code=1)
    assert ranked(cli, package="stove") == []


@pytest.fixture
def compiled(toolchains, cli, upstream):
    upstream.commit({"oven.c": OVEN % BROKEN, "Makefile": MAKEFILE}, tag="v1.0")
    cli("package", "add", "oven", "--git", upstream.path, "--matrix", "fan=on")
    cli.add("hot", upstream.diff({"oven.c": OVEN % FIXED}), "--purpose", "build")
    return upstream


def test_compiling_picks_the_right_one_of_two_candidates(cli, hub, compiled, monkeypatch):
    compiled.commit({"oven.c": OVEN % f"{BROKEN} + 1"}, tag="v2.0")
    monkeypatch.setenv("PATCHHUB_RESOLVER", writing(OVEN % "it->hot * time + 1"))
    cli("nightly", "--no-build", code=1)
    assert ranked(cli) == [("resolver", "untested"), ("steps", "untested")]
    cli("nightly", code=1)
    assert ranked(cli) == [("steps", "passed"), ("resolver", "failed")]
    page = User(create_app(hub)).sign_in("root", "admin").get("/packages/oven/patches/hot/on/2.0")
    assert "cures the error that the patch was made for" in page.text
    page.press("Take candidate 1")
    assert patched(compiled, "v2.0", cli.served("2.0")) == OVEN % f"{FIXED} + 1"


def test_a_conflict_whose_error_is_gone_gets_the_drop_first(cli, compiled):
    compiled.commit({"oven.c": REWRITTEN}, tag="v2.0")
    cli("nightly", code=1)
    assert (standing(cli)["status"], ranked(cli)) == ("conflict", [("drop", "passed")])
    cli(*standing(cli)["next_step"].split()[1:])
    assert (cli.names("1.0"), cli.names("2.0")) == (["hot"], [])
