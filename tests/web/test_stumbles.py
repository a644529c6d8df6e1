"""Where maintainers would stumble, in Chromium."""

import shlex
import threading

import pytest

from patchhub.service.decisions import review
from patchhub.service.status import status
from patchhub.store import queries
from patchhub.store.tables import Package
from tests.kit import oven, patched
from tests.nix.real_nix import TOP, Nix
from tests.web.kit import REWRITTEN

pytestmark = pytest.mark.browser

HOT = "/packages/oven/patches/hot"
SAVE = "Check and save"


def write(visitor, text):
    visitor.page.locator("textarea[name^=part-]").first.fill(text)
    return visitor


def test_the_second_editor_sees_their_text_beside_the_newer_result(cli, night, visit):
    ann, bob = (
        visit(it, "maintainer", "oven").open(f"{HOT}/on/2.0").press("Resolve") for it in ("ann", "bob")
    )
    write(ann, REWRITTEN + "int ann;\n").press(SAVE)
    write(bob, REWRITTEN + "int bob;\n").press(SAVE).audit()
    newer, typed = (bob.page.locator(f"textarea[name^={it}-]") for it in ("part", "lost"))
    assert (newer.input_value(), typed.input_value()) == (REWRITTEN + "int ann;\n", REWRITTEN + "int bob;\n")
    assert newer.bounding_box()["x"] + newer.bounding_box()["width"] < typed.bounding_box()["x"]
    write(bob, "<<<<<<< upstream\n").press(SAVE).sees("conflict marker", "[role=alert]")
    assert "int bob;" in typed.input_value()
    write(bob, REWRITTEN + "int ann, bob;\n").press(SAVE)
    assert patched(night, "v2.0", cli.served("2.0")) == REWRITTEN + "int ann, bob;\n"


@pytest.mark.parametrize(
    "shelves", [{"s5": 50}, {"s5": 50, "s15": 150, "s25": 250}], ids=["conflict", "proposal"]
)
def test_leaving_out_the_hunk_of_a_deleted_file_is_confirmed(cli, package, visit, shelves):
    cli.add("hot", package.diff(oven(**shelves) | {"door.c": "int door = 77;\n"}))
    package.commit({"door.c": None}, tag="v2.0")
    root = visit().open(f"{HOT}/resolve/2.0").sees("int door = 77;", "#homeless")
    root.press(SAVE).sees("leave them out", "[role=alert]")
    cli("resolve", "oven", "2.0", code=1)
    root.page.get_by_label("they are not needed").check()
    root.press(SAVE)
    assert patched(package, "v2.0", cli.served("2.0")) == oven(**shelves)["oven.c"]


def test_an_edit_is_previewed_again_and_symptoms_lead_to_the_patch(cli, package, visit):
    error = "oven.c:5:3: error: 'shelfHeat' was not declared in this scope"
    root = visit().open("/packages/oven/add")
    root.fill(name="hot", text=package.diff(oven(s5=50)).decode(), symptoms=error).press("Preview")
    root.fill(text=package.diff(oven(s5=51)).decode()).press("Add it").sees("shelf_5 = 51", "#preview")
    assert cli.names("1.0") == []
    root.press("Add it")
    root.open("/packages/oven/add").fill(name="cold", text=package.diff(oven(s25=0)).decode()).press("Add")
    assert patched(package, "v1.0", cli.served("1.0")) == oven(s5=51, s25=0)["oven.c"]

    lines = [f"[{n}/2000] Building C object src/CMakeFiles/oven.dir/part_{n}.c.o" for n in range(2000)]
    log = "\n".join([*lines[:1500], error, *lines[1500:]])
    assert len(log) > 100_000
    root.page.evaluate("(text) => navigator.clipboard.writeText(text)", log)
    with root.page.expect_navigation():
        root.page.locator("#find").press("Control+V")
    root.sees("Patches that fix this error").sees("oven / hot").open("/")
    root.page.locator("#find").fill(log.replace("\n", " "))
    with root.page.expect_navigation():
        root.page.keyboard.press("Enter")
    root.sees("Patches that fix this error").sees("oven / hot")


def test_an_upstream_with_no_tags_gets_a_branch_or_a_commit(cli, upstream, visit):
    commit, root = upstream.commit(oven()), visit()
    for name in ("oven", "stove"):
        root.open("/add").fill(name=name, location=str(upstream.path)).press("Add the package")
    root.sees("no release tags").fill(version="0-unstable-2025-01-31", commit=commit[:9]).press(
        "Pin the commit"
    )
    root.open("/packages/oven").fill(branch="main").press("Track the branch").press("Save")
    for name in ("oven", "stove"):
        root.open(f"/packages/{name}/add").fill(name="hot", text=upstream.diff(oven(s5=50)).decode()).press(
            "Add"
        )
    assert cli.names("main") == cli.names("0-unstable-2025-01-31", package="stove") == ["hot"]


def test_the_inbox_shows_the_present_state(cli, hub, night, visit, monkeypatch):
    root = visit().open(f"{HOT}/on/2.0").press("Retire from 2.0").press("Back to the inbox").sees("Retired")
    retired = root.page.url
    assert root.findings == ["review"]
    for step in (lambda: root.press("Undo"), lambda: root.open(retired)):
        assert ("Retired" in step().text, root.findings) == (False, ["conflict", "review"])

    def during_a_pass(*args, real=status.findings_of):
        with hub.db.write() as session:
            queries.one(session, Package).generation += 1
        return real(*args)

    monkeypatch.setattr(status, "findings_of", during_a_pass)
    root.open("/").press("Review").press("Accept")
    root.page.go_back()
    root.page.go_back()
    assert root.sees("Nothing so far.", "#inbox").findings == []


def test_a_moved_tag_is_followed_to_the_commit_that_was_shown(cli, package, visit):
    cli.add("hot", package.diff(oven(s5=50)))
    moved = package.commit(oven(s30=0))
    package.git("tag", "-f", "v1.0")
    cli("nightly", code=1)
    root = visit().open("/").press("Follow the tag").sees("Pinned 1.0", "[role=status]")
    assert root.findings == []
    assert cli.json("resolve", "oven", "1.0")["commit"] == moved


def test_the_mark_stands_under_the_mistake_in_a_condition(cli, package, visit):
    cli.add("hot", package.diff(oven(s5=50)))
    root = visit().open(HOT)
    root.page.get_by_text("Edit the condition").click()
    root.fill(when="version  < 2 and cuda >= 12,8").press("Save").sees("Write 12.8 in place of 12,8")
    comma, mark = root.page.locator(".marked").evaluate(
        """({firstChild: text}) => [",", "^"].map((sign) => {
            const range = new Range(), at = text.data.indexOf(sign);
            range.setStart(text, at), range.setEnd(text, at + 1);
            return range.getBoundingClientRect().toJSON();
        })"""
    )
    assert (mark["x"], mark["y"] > comma["y"]) == (pytest.approx(comma["x"], abs=1), True)


@pytest.mark.postgres
@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_of_two_decisions_at_the_same_moment_one_is_stored(database, cli, night, visit, monkeypatch):
    both = threading.Barrier(2, timeout=60)

    def together(*args, real=review._proposal):  # noqa: SLF001
        proposal = real(*args)
        both.wait()  # each has read the patch, and neither has written
        return proposal

    monkeypatch.setattr(review, "_proposal", together)
    people = {
        it: visit(it.lower(), "maintainer", "oven").open(f"{HOT}/on/1.1") for it in ("Accept", "Reject")
    }
    for button, person in people.items():
        person.page.get_by_role("button", name=button).evaluate("(it) => void setTimeout(() => it.click())")
    for person in people.values():
        person.page.locator("[role=status], [role=alert]").wait_for()
    (winner,) = (it for it, person in people.items() if "This page was out of date" not in person.text)
    actions = [it["action"] for it in cli.json("history", "oven", "hot")["changes"]]
    assert actions == [f"{winner.lower()} proposal", "add patch"]
    cli("resolve", "oven", "1.1", code=int(winner == "Reject"))


@pytest.mark.nix
def test_the_nix_snippet_gives_the_served_series(cli, package, visit, tmp_path, monkeypatch):
    cli.add("hot", package.diff(oven(s5=50)), "--when", "cuda >= 13 and not cudnn")
    cli.add("cold", package.diff(oven(s25=0)), "--when", "cuda < 13")
    page = visit().open("/packages/oven").fill(cuda="13.0", cudnn="none").press("Show the series").page
    snippet = page.locator("figure", has_text="Nix").locator("pre").inner_text()
    nix = Nix(tmp_path / "packaging")
    nix.folder.mkdir()
    (nix.folder / "nix").symlink_to(TOP / "nix")
    monkeypatch.chdir(nix.folder)
    cli(*shlex.split(snippet.partition("\n")[0])[2:])
    served = cli.json("resolve", "oven", "1.0", "--cuda", "13.0", "--cudnn", "none")["patches"]
    assert [it["name"] for it in served] == ["hot"]
    assert nix.eval(f'map (builtins.hashFile "sha256") {{ {snippet}\n}}.patches') == [served[0]["sha256"]]


def test_a_trial_shows_its_lines_and_dependencies_and_is_dismissed(toolchains, cli, upstream, visit):
    source = "#include <zlib.h>\nint heat = 1;\n#ifdef _WIN32\nint fan = 1;\n#endif\n"
    upstream.commit({"oven.c": source}, tag="v1.0")
    cli("package", "add", "oven", "--git", upstream.path, "--matrix", "fan=fast")
    cli.add("hot", upstream.diff({"oven.c": source.replace("= 1", "= 2")}))
    cli("verify", "oven", "1.0", "--with", "fan=odd", code=1)
    root = visit().open(f"{HOT}/on/1.0").press("Some changed lines were not compiled").audit()
    added = root.page.locator("#compiled td.text.add").all_inner_texts()
    assert [("fan" in it, "not compiled" in it) for it in added] == [(False, False), (True, True)]
    root.press("Edit as the package's recipe").press("Preview the change").sees("zlib")

    cli.add("typo", upstream.diff({"oven.c": source + "int door = ;\n"}))
    cli("verify", "oven", "1.0", "--with", "fan=odd", code=1)
    cli("patch", "rename", "oven", "typo", "door")
    refused = cli.json("resolve", "oven", "1.0", "--with", "fan=odd", code=1)
    assert [it["name"] for it in refused["problems"]] == ["door"]
    cli("package", "dismiss", "oven", "--with", "fan=fast", code=1)
    root.open("/").sees("build fails").press("Dismiss the trial")
    shown = cli.json("package", "show", "oven")
    assert (shown["toolchains"], root.findings) == ([{"fan": "fast"}], ["rebased"])
