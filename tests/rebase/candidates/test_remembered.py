"""`refresh --continue` remembers a resolution, with no store."""

import shutil

import pytest

from tests.kit import patched
from tests.rebase.candidates.kit import MERGED, NEW, OLD, PATCHED

NOTE = "// Another branch.\n"


@pytest.fixture
def refresh(cli, upstream, tmp_path):
    """Each call refreshes a new copy of the series. A person has resolved it for 2.0, and added a header."""
    upstream.commit({"oven.c": OLD}, tag="v1.0")
    (first := tmp_path / "first").mkdir()
    (first / "hot.patch").write_bytes(upstream.diff({"oven.c": PATCHED}))
    (first / "series").write_text("hot.patch\n")
    upstream.commit({"oven.c": NEW}, tag="v2.0")
    upstream.commit({"oven.c": NOTE + NEW}, tag="v2.1")
    upstream.commit({"oven.c": NEW.replace("shelf + 1", "shelf + 2")}, tag="v3.0")

    def run(onto, *options, code):
        shutil.rmtree(copy := tmp_path / "copy", ignore_errors=True)
        place = (shutil.copytree(first, copy), "--repo", upstream.path, "--from", "1.0", "--onto", onto)
        return cli.json("refresh", *place, *options, code=code)["patches"][0]

    run("2.0", "--work-tree", tree := tmp_path / "tree", code=1)
    (tree / "oven.c").write_text(MERGED)
    (tree / "hot.h").write_text("#define HOT 1\n")
    cli("refresh", "--continue", tree, "--dry-run")
    assert run("2.1", code=1)["status"] == "conflict"
    cli("refresh", "--continue", tree)
    return run


def test_the_same_conflict_gets_the_resolution_as_a_proposal(refresh, upstream, tmp_path):
    found = refresh("2.1", code=1)
    assert (found["status"], [it["name"] for it in found["candidates"]]) == ("review", ["remembered"])
    refresh("2.1", "--accept", "hot", code=0)
    taken = (tmp_path / "copy/hot.patch").read_bytes()
    assert patched(upstream, "v2.1", [taken]) == NOTE + MERGED
    assert b"+#define HOT 1" in taken
    assert refresh("3.0", code=1)["status"] == "conflict"

    (kept,) = (tmp_path / "home/resolutions").iterdir()
    assert str(kept) in found["reason"]
    kept.unlink()
    assert refresh("2.1", code=1)["status"] == "conflict"


def test_any_candidate_can_be_named(refresh, tmp_path):
    resolver = ("--resolver", "cp %B %A")
    assert [it["name"] for it in refresh("2.1", *resolver, code=1)["candidates"]] == [
        "remembered",
        "resolver",
    ]
    refresh("2.1", *resolver, "--accept", "hot:resolver", code=0)
    assert b"HOT" not in (tmp_path / "copy/hot.patch").read_bytes()
    assert refresh("2.1", "--accept", "hot:resolver", code=1)["accepted"] is False
    assert refresh("2.1", "--accept", "hot.patch:drop", code=0)["action"] == "remove"
