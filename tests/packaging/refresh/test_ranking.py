"""`--verify` compiles the candidates of a patch that needs a person, with a real compiler."""

import pytest

from tests.kit import patched
from tests.rebase.candidates.kit import writing

pytestmark = pytest.mark.usefixtures("toolchains")
MAKEFILE = "oven.o: oven.c\n\t$(CC) -c oven.c\n"
OVEN = "struct oven { int heat; };\n\nint bake(struct oven *it, int time)\n{\n    return %s;\n}\n"
BROKEN, FIXED = "it->warmth * time", "it->heat * time"
REWRITTEN = (
    OVEN.partition("int bake")[0]
    + "int degrees(struct oven one)\n{\n    int sum = one.heat;\n    sum += 2;\n    return sum;\n}\n"
)


@pytest.fixture
def bump(cli, upstream, tmp_path):
    def run(old, new, *options, code=1):
        if not (folder := tmp_path / "patches").exists():
            upstream.commit({"oven.c": OVEN % old, "Makefile": MAKEFILE}, tag="v1.0")
            folder.mkdir()
            (folder / "heat.patch").write_bytes(upstream.diff({"oven.c": OVEN % FIXED}))
            (folder / "series").write_text("heat.patch\n")
            upstream.commit({"oven.c": new}, tag="v2.0")
        place = (folder, "--repo", upstream.path, "--from", "1.0", "--onto", "2.0")
        return cli.json("refresh", *place, *options, code=code)["patches"][0]

    return run


def ranked(report):
    return [(it["name"], it["result"], bool(it["cures"])) for it in report["candidates"]]


def test_compiling_picks_the_right_one_of_two_candidates(bump, upstream, tmp_path):
    case = (BROKEN, OVEN % f"{BROKEN} + 1", "--resolver", writing(OVEN % "it->hot * time + 1"))
    assert ranked(bump(*case)) == [("resolver", "untested", False), ("steps", "untested", False)]
    report = bump(*case, "--verify")
    assert ranked(report) == [
        ("steps", "passed", True),
        ("resolver", "failed", False),
        ("drop", "failed", False),
    ]
    assert (report["status"], report["proposal"]) == ("review", report["candidates"][0]["patch"])
    assert "warmth" in report["candidates"][0]["cures"][0]
    bump(*case, "--verify", "--accept", "heat", code=0)
    assert (
        patched(upstream, "v2.0", [(tmp_path / "patches/heat.patch").read_bytes()]) == OVEN % f"{FIXED} + 1"
    )


def test_a_drop_is_proposed_once_the_error_is_gone(bump, cli, upstream, tmp_path):
    assert bump(BROKEN, REWRITTEN)["status"] == "conflict"
    place = (tmp_path / "patches/heat.patch", "--repo", upstream.path, "--onto", "v2.0")
    report = cli.json("rebase", *place, "--verify", "-o", tmp_path / "out", code=1)
    assert (report["status"], ranked(report)) == ("review", [("drop", "passed", True)])
    assert (tmp_path / "out").read_bytes() == b""


def test_a_patch_that_fixed_no_error_is_not_dropped_because_that_compiles(bump, tmp_path):
    report = bump("time * it->heat", REWRITTEN, "--verify", "--accept", "heat")
    assert report["proposal"]
    assert (tmp_path / "patches/series").read_text() == "heat.patch\n"
    assert ranked(bump("", "", "--verify")) == [("steps", "failed", False), ("drop", "passed", False)]
