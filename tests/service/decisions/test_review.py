import pytest

from tests.kit import oven, patched


@pytest.fixture
def manual(cli, package):
    cli("package", "set", "oven", "--manual-accept")
    cli.add("hot", package.diff(oven(s5=50)))
    package.commit(oven(s3=33), tag="v1.1")
    return package


def test_a_proposal_is_served_only_once_accepted(cli, manual):
    (problem,) = cli.json("resolve", "oven", "1.1", code=1)["problems"]
    assert problem["status"] == "review"
    assert "+int shelf_5 = 50;" in cli("patch", "show", "oven", "hot", "--on", "1.1").out
    assert (
        "no longer waits"
        in cli("accept", "oven", "hot", "1.1", "--verdict", problem["verdict"] + 9, code=1).err
    )
    cli("accept", "oven", "hot", "1.1", "--verdict", problem["verdict"])
    manual.commit({"README": "Hot.\n"}, tag="v1.2")
    assert patched(manual, "v1.2", cli.served("1.2")) == oven(s3=33, s5=50)["oven.c"]
    assert "no proposal" in cli("accept", "oven", "hot", "1.1", code=1).err
    assert cli.json("history", "oven")["changes"][0]["action"] == "accept proposal"


def test_new_content_discards_what_was_accepted_for_the_old(cli, manual):
    cli("accept", "oven", "hot", "1.1")
    manual.git("checkout", "-q", "v1.0")
    cli.add("hot", manual.diff(oven(s5=51)), "--replace")
    cli("resolve", "oven", "1.1", code=1)


def test_retiring_and_undoing(cli, manual):
    cli("retire", "oven", "hot", "--from", "1.1", "--why", "The oven is gas now.")
    assert "gas" in cli.json("resolve", "oven", "1.1")["left_out"][0]["reason"]
    assert cli.names("1.0") == ["hot"]
    cli("retire", "oven", "hot", "--from", "all")
    assert cli.names("1.0") == []
    cli("retire", "oven", "hot", "--undo")
    assert cli.names("1.0") == ["hot"]
    cli("retire", "oven", "hot", "--from", "soon", code=2)


REWRITTEN = "struct oven {\n  long heat[30];\n};\n"


@pytest.fixture
def work(cli, package, tmp_path):
    cli.add("door", package.diff({"door.c": "int door = 0;\n"}))
    cli.add("hot", b"Subject: Heat shelf five\n\n" + package.diff(oven(s5=50)))
    package.commit({"oven.c": REWRITTEN}, tag="v2.0")
    assert cli.json("edit", "oven", "hot", "2.0", "--dir", tmp_path / "work")["conflicts"] == ["oven.c"]
    return tmp_path / "work"


def test_a_resolved_conflict_is_reused_on_later_releases(cli, package, work):
    assert (work / "door.c").read_text() == "int door = 0;\n"
    assert "oven.c" in cli("save", work, code=2).err
    (work / "oven.c").write_text(REWRITTEN + "#define HEAT_5 50\n")
    cli("save", work)
    package.commit({"oven.c": "#pragma once\n" + REWRITTEN}, tag="v2.1")
    served = cli.served("2.1")
    assert patched(package, "v2.1", served) == f"#pragma once\n{REWRITTEN}#define HEAT_5 50\n"
    assert b"Heat shelf five" in served[1]
    assert b"door" not in served[1]
    assert patched(package, "v1.0", cli.served("1.0")) == oven(s5=50)["oven.c"]


def test_a_stale_work_tree_is_refused_and_kept(cli, work):
    (work / "oven.c").write_text(REWRITTEN + "// mine\n")
    cli("retire", "oven", "door", "--from", "all")
    assert "still there" in cli("save", work, code=1).err
    assert "// mine" in (work / "oven.c").read_text()


def test_a_hunk_that_a_backport_had_comes_back_for_review_where_it_is_needed(cli, package):
    cli("package", "set", "oven", "--manual-accept")
    cli.add("hot", package.diff(oven(s5=50, s25=250)))
    package.git("checkout", "-q", "-b", "1.0.x")
    package.commit(oven(s5=50), tag="v1.0.1")
    package.commit({"README": "Hot.\n"}, tag="v1.0.2")
    package.git("checkout", "-q", "main")
    package.commit({"README": "Warm.\n"}, tag="v1.1")
    cli("accept", "oven", "hot", "1.0.1")
    assert patched(package, "v1.0.2", cli.served("1.0.2")) == oven(s5=50, s25=250)["oven.c"]
    assert "applies here" in cli("resolve", "oven", "1.1", code=1).err
    cli("accept", "oven", "hot", "1.1")
    assert patched(package, "v1.1", cli.served("1.1")) == oven(s5=50, s25=250)["oven.c"]


def test_a_hunk_that_was_left_out_on_purpose_stays_out(cli, package):
    cli.add("hot", package.diff(oven(s5=50, s25=250)))
    package.commit({"README": "Hot.\n"}, tag="v1.1")
    cli("patch", "revise", "oven", "hot", "-", "--base", "1.1", stdin=package.diff(oven(s25=250)))
    package.commit(oven(s15=0), tag="v1.2")
    assert patched(package, "v1.2", cli.served("1.2")) == oven(s15=0, s25=250)["oven.c"]


def test_a_decision_after_one_patch_is_not_served_short_without_that_patch(cli, package):
    cli.add("door", package.diff({"door.c": "int door = 0;\n"}), "--when", "cuda")
    cli.add("both", package.diff(oven(s5=50) | {"door.c": "int door = 0;\n"}))
    package.commit({"README": "Hot.\n"}, tag="v1.1")
    cli("patch", "revise", "oven", "both", "-", "--base", "1.1", stdin=package.diff(oven(s5=51)))
    assert cli.names("1.1", "--cuda", "13") == ["door", "both"]
    assert "door.c" in cli("resolve", "oven", "1.1", "--cuda", "none", code=1).err


@pytest.mark.parametrize("backport", [False, True])
def test_accepting_a_drop_spares_a_later_release_that_gets_the_patch(cli, package, backport):
    cli.add("hot", b"Subject: Heat the fifth shelf of the oven\n\n" + package.diff(oven(s5="warm(5)")))
    package.git("checkout", "-q", "-b", "1.0.x")
    package.commit(oven(s25="bake(500) + 1"), "Heat the fifth shelf of the oven", tag="v1.0.1")
    package.git("checkout", "-q", "main" if backport else "1.0.x")
    package.commit({"README": "Hot.\n"}, tag="v1.1")
    cli("nightly", code=1)
    assert cli.json("accept", "oven", "hot", "1.0.1")["sha256"] is None
    assert [cli.names(it) for it in ("1.0", "1.0.1", "1.1")] == [["hot"], [], ["hot"] * backport]


def test_saving_names_the_new_files_that_git_ignores(cli, work):
    (work / "oven.c").write_text(REWRITTEN)
    (work / ".gitignore").write_text("*.mk\n")
    (work / "cuda.mk").write_text("all:\n")
    assert "cuda.mk" in cli("save", work).out


def test_a_resolution_does_not_overwrite_one_that_it_has_not_seen(cli, work, tmp_path):
    cli("edit", "oven", "hot", "2.0", "--dir", other := tmp_path / "other")
    for text in ("// mine\n", "// mine, and better\n"):
        (work / "oven.c").write_text(REWRITTEN + text)
        cli("save", work)
    (other / "oven.c").write_text(REWRITTEN + "// theirs\n")
    assert "still there" in cli("save", other, code=1).err
    assert b"and better" in cli.served("2.0")[1]


def test_edit_names_a_hunk_that_the_work_tree_lacks(cli, package, tmp_path):
    cli.add("hot", package.diff(oven(s5=50, s15=150, s25=250) | {"door.c": "int door = 0;\n"}))
    package.commit({"door.c": None}, tag="v2.0")
    (left_out,) = cli.json("edit", "oven", "hot", "2.0", "--dir", tmp_path / "work")["left_out"]
    assert left_out.startswith("door.c:1: ")
