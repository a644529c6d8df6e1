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
    assert "still in" in cli("save", work, code=1).err
    assert "// mine" in (work / "oven.c").read_text()
