"""Patches that a package builds with today, through every command that takes one."""

import re

import pytest

from tests.kit import oven, patched
from tests.nix.expressions import expression, write

BODY = "  patches = [ ./hot.patch ];"
TWINS = "".join(
    f"int {name}(void)\n{{\n    int {name}_a;\n    lock();\n    check();\n    heat(1);\n"
    "    wait();\n    free();\n}}\n\n"
    for name in ("bake", "grill")
)
ASTRAY = b"""--- a/twins.c
+++ b/twins.c
@@ -3,6 +3,6 @@ int grill(void)
     int gone;
     lock();
     check();
-    heat(1);
+    heat(2);
     wait();
     free();
"""
TWICE = b"""--- a/head.c
+++ b/head.c
@@ -1,2 +1,3 @@
+#include <stdint.h>
 #include <stdio.h>
 #include <stdint.h>
"""


@pytest.fixture
def whole(upstream):
    """A mail for 1.0 with two hunks. 2.0 changes other lines."""
    others = {"twins.c": TWINS, "head.c": "#include <stdio.h>\n#include <stdint.h>\n"}
    upstream.commit(oven() | others, tag="v1.0")
    upstream.commit(oven(s5=50, s25=250), "Heat two shelves")
    mail = upstream.raw("format-patch", "-1", "--stdout")
    upstream.git("reset", "-q", "--hard", "v1.0")
    upstream.commit(oven(s15=0), tag="v2.0")
    return mail


@pytest.fixture
def fuzzy(whole):
    return re.sub(rb"index .*\n", b"", whole).replace(b" int shelf_2 = 2;", b" int shelf_2 = 7;")


@pytest.fixture
def refresh(cli, upstream, tmp_path):
    def run(patch, onto, *options, code=0, command=("nix", "refresh")):
        write(tmp_path / "oven", expression(BODY, "1.0"), hot=patch)
        place = (tmp_path / "oven", "--repo", upstream.path, "--onto", onto)
        (report,) = cli.json(*command, *place, *options, code=code)["patches"]
        return report, (tmp_path / "oven/hot.patch").read_bytes()

    return run


@pytest.fixture
def imported(cli, upstream, tmp_path):
    def load(patch):
        file = write(tmp_path / "oven", expression(BODY, "1.0"), hot=patch)
        cli("nix", "import", file, "--git", upstream.path)

    return load


def test_fuzz_is_written_out_for_a_new_release_only(refresh, upstream, fuzzy):
    report, saved = refresh(fuzzy, "2.0")
    assert (report["status"], b"Heat two shelves" in saved) == ("rebased", True)
    assert patched(upstream, "v2.0", [saved]) == oven(s5=50, s15=0, s25=250)["oven.c"]
    report, saved = refresh(fuzzy, "1.0")
    assert (report["status"], saved) == ("clean", fuzzy)


@pytest.mark.parametrize("since", [[], ["--from", "v1.0"]])
def test_rebase_takes_fuzz_on_the_base(cli, upstream, fuzzy, tmp_path, since):
    out = tmp_path / "new.patch"
    found = cli("rebase", "-", "--repo", upstream.path, "--onto", "v2.0", "-o", out, *since, stdin=fuzzy)
    assert "fuzz 1" in found.out
    assert patched(upstream, "v2.0", [out.read_bytes()]) == oven(s5=50, s15=0, s25=250)["oven.c"]


@pytest.mark.parametrize(
    ("patch", "check"), [(ASTRAY, "misplaced"), (TWICE, "repeated")], ids=["astray", "twice"]
)
def test_a_package_that_is_wrong_today_needs_a_person(refresh, whole, patch, check):
    for onto in ("1.0", "2.0"):
        report, saved = refresh(patch, onto, code=1)
        assert (report["status"], saved) == ("review", patch)
        assert report["warnings"]
        assert [it["check"] for it in report["evidence"]["doubts"]] == [check]
    assert refresh(patch, "1.0", "--accept", "hot")[1] == patch
    assert refresh(patch, "2.0", "--accept", "hot")[0]["accepted"]


def test_a_second_good_place_is_reported_and_the_bump_goes_on(refresh, upstream, whole):
    report, saved = refresh(ASTRAY.replace(b" int grill(void)", b"").replace(b"3,6", b"5,6"), "2.0")
    assert (report["status"], len(report["warnings"])) == ("rebased", 1)
    assert patched(upstream, "v2.0", [saved], "twins.c") == TWINS.replace("heat(1)", "heat(2)", 1)


def test_the_store_says_that_a_place_looks_wrong(cli, imported, whole):
    imported(ASTRAY)
    for version in ("1.0", "2.0"):
        assert "grill" in cli("resolve", "oven", version).err


def test_the_store_serves_a_repeat_only_once_it_is_accepted(cli, imported, whole):
    imported(TWICE)
    assert cli.json("resolve", "oven", "1.0", code=1)["problems"][0]["status"] == "review"
    cli("accept", "oven", "hot", "1.0")
    assert cli.names("1.0") == cli.names("2.0") == ["hot"]


CUTS = {
    "in a hunk": lambda it: re.sub(rb"index .*\n", b"", it[: it.index(b" int shelf_7 ")]),
    "by the diffstat": lambda it: re.sub(rb"index .*\n", b"", it[: it.rindex(b"@@ -")]),
    "by the signature": lambda it: re.sub(rb" oven.c \|.*\n.*\n", b"", it[: it.rindex(b"@@ -")]),
}


@pytest.mark.parametrize("cut", CUTS.values(), ids=CUTS)
def test_a_cut_patch_is_taken_only_from_a_package(cli, refresh, imported, whole, tmp_path, monkeypatch, cut):
    assert "cut short?" in refresh(cut(whole), "2.0")[0]["warnings"][0]
    imported(cut(whole))
    assert "cut short?" in cli("resolve", "oven", "2.0").err
    assert "cut short?" in cli.add("hot", cut(whole), "--replace", code=1).err
    cli("export", tmp_path / "catalog")
    monkeypatch.setenv("PATCHHUB_DATABASE_URL", f"sqlite:///{tmp_path}/other.db")
    cli("sync", tmp_path / "catalog")
    assert cli.names("2.0") == ["hot"]


def test_a_whole_mail_needs_no_signature(cli, upstream, whole):
    cli("package", "add", "oven", "--git", upstream.path)
    cli.add("hot", whole[: whole.rindex(b"-- \n")].replace(b"= 250", b"= 251"))
    assert cli.names("1.0") == ["hot"]
