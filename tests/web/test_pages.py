import shutil
import subprocess

import pytest
from sqlalchemy import event

from patchhub.builder.outcome import Build
from patchhub.service.builds.results import BuildView
from patchhub.service.builds.verify import Report
from patchhub.service.packages import packages
from patchhub.service.patches import compare
from patchhub.service.status import inbox, summaries
from patchhub.store import queries, tables
from patchhub.web import grids, highlight
from tests.kit import oven
from tests.web.kit import User

HOT = "/packages/oven/patches/hot"


def test_no_page_runs_git_until_it_is_asked_to(database, night, anyone, monkeypatch):
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *_, **__: pytest.fail("A page ran a program"))
    pages = anyone.crawl()
    assert "conflict oven / hot on 2.0" in pages["/"].text
    assert "+struct oven {" in pages[f"{HOT}/on/2.0"].text.partition("What upstream changed")[2]
    assert "/api/v1/packages/{name}/resolve" in pages["/docs"].text


def test_substitutions_branches_subfolders_and_silent_upstreams_have_their_pages(cli, upstream, admin):
    upstream.commit({"lib/oven.c": oven()["oven.c"], "lib/door.c": "int door = 1;\n"}, tag="v1.0")
    cli("package", "add", "oven", "--git", upstream.path, "--subdir", "lib", "--branch", "next/up")
    cli.add("hot", upstream.diff({"lib/oven.c": oven(s5=50)["oven.c"]}))
    cli("add", "oven", "--name", "shut", "--base", "1.0", "--in", "door.c", "--old", "= 1", "--new", "= 0")
    upstream.git("checkout", "-q", "-b", "next/up")
    upstream.commit({"lib/oven.c": oven(s5=55)["oven.c"], "lib/door.c": "long gate;\n"})
    cli("package", "add", "stove", "--git", shutil.copytree(upstream.path, upstream.path.with_name("gone")))
    shutil.rmtree(upstream.path.with_name("gone"))
    cli("nightly", code=1)
    pages = admin.crawl()
    assert "1 upstream did not answer" in pages["/"].text
    assert "+int shelf_5 = 55;" in pages[f"{HOT}/on/next/up"].text
    assert "door.c" in pages["/packages/oven/patches/shut"].text
    assert "Retire from" not in pages[f"{HOT}/on/next/up"].text
    editor = pages[f"{HOT}/on/next/up"].follow("Edit")
    key = next(key for key in editor.form("Check and save").values if key.startswith("part-"))
    assert "Resolved it for next/up" in editor.press("Check and save", {key: "int heat;"}).text
    cli("nightly", code=1)
    assert "patchhub patch revise" in admin.get("/packages/oven/patches/shut/on/next/up").text


def crowd(hub, start, count):
    """Packages whose last pass failed."""
    settings = packages.get(hub, "oven")
    with hub.db.write() as session:
        for number in range(start, start + count):
            packages.create(hub, session, f"stove-{number}", settings).fault = "It is cold."


def test_the_inbox_is_paged_and_takes_as_many_queries_for_more_packages(night, hub, anyone, app, monkeypatch):
    monkeypatch.setattr(inbox, "PAGE", 10)
    monkeypatch.setattr(inbox, "MOST_COUNTED", 20)
    statements = []
    event.listen(hub.db.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))

    def cost(address):
        statements.clear()
        anyone.get(address)
        return len(statements)

    before = cost("/"), cost("/packages/oven"), cost("/packages")
    crowd(hub, 0, 30)
    assert "Still being summarised: 5 packages" in anyone.get("/").text
    assert summaries.catch_up(hub, 100) == 0
    assert (cost("/"), cost("/packages/oven"), cost("/packages")) == before
    first = anyone.get("/")
    assert (first.text.count("It is cold."), "error 20+" in first.text) == (10, True)
    assert "hot on 2.0" in first.follow("conflict").text
    assert "hot on 2.0" in first.follow("Older").follow("Older").follow("Older").text
    mine = User(app).sign_in("cook", "maintainer", "oven").get("/")
    assert ("hot on 2.0" in mine.text, "stove" in mine.text) == (True, False)
    assert "stove" in mine.follow("Everyone").text


def test_equal_releases_fold_and_a_choice_shows_the_series(cli, package, hub, anyone):
    cli.add("hot", package.diff(oven(s5=50)), "--when", "cuda >= 13")
    cli("nightly")
    statements = []
    event.listen(hub.db.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    anyone.get("/packages/oven")
    few = len(statements)
    for number in range(1, 200):
        package.git("tag", f"v1.{number}")
    package.commit(oven(s5=50), tag="v2.0")
    cli("nightly")
    statements.clear()
    page = anyone.get("/packages/oven")
    assert len(statements) == few
    assert "2.0 upstreamed just now 1.0 – 1.199 200 releases clean" in page.text  # noqa: RUF001
    assert page.follow("200 releases").text.count("clean") == 200
    assert "cuda is missing" in page.press("Show the series", {"version": "1.7"}).text
    chosen = page.press("Show the series", {"version": "1.7", "cuda": "13.0"})
    assert 'version = "1.7"; axes = { cuda = "13.0"; };' in chosen.text
    assert (
        anyone.client.get(chosen.text.partition("curl -f '")[2].partition("'")[0]).content[:2] == b"\x1f\x8b"
    )


def test_a_comparison_folds_what_only_moved(package):
    first = package.diff(oven(s5=50, s25=250) | {"door.c": "int door = 0;\n"})
    package.commit({"oven.c": "// New.\n" + oven(s3=33)["oven.c"]})
    second = package.diff({"oven.c": "// New.\n" + oven(s3=33, s5=50, s25=251)["oven.c"], "door.c": None})
    found = compare.compare(compare.parse_revision(first), compare.parse_revision(second))
    assert [(old.hunk.old_start, new.hunk.old_start) for old, new in found.moved] == [(2, 3)]
    assert [(old and old.path, new.path) for old, new in found.changed] == [
        (None, "door.c"),
        ("door.c", "door.c"),
        ("oven.c", "oven.c"),
    ]


def test_differing_words_are_marked_and_invisible_characters_spelt_out():
    (old,), (new,) = highlight.differences(["f(a, b);"], ["f(a, NULL, b);"])
    assert (old, highlight.markup("f(a, NULL, b);", None, new)) == (set(), "f(a, <mark>NULL,</mark> b);")
    assert highlight.visible_text("a\u202eb\r\n".encode()) == "a<U+202E>b"


def test_a_large_patch_and_a_large_log_come_in_small_pages(cli, package, hub, admin):
    lines = "".join(f"int value_{n:07} = compute({n}) + {n};\n" for n in range(25_000))
    large = package.diff({"big.c": lines, "one.js": "x" * 1_100_000 + "\n"})
    assert len(large) > 2 << 20
    page = admin.get("/packages/oven/add").press(
        "Add", {"name": "hot", "base": "1.0", "text": large.decode()}
    )
    assert (len(page.html) < 400_000, "Lines 1 to 1,000 of 25,003" in page.text) == (True, True)
    assert "value_0000999" in page.follow("Next lines").follow("Side by side").text
    assert len(admin.get(f"{HOT}?at=25000").html) < 30_000
    assert "saved as merged: big.c" in admin.get(f"{HOT}/resolve/1.0").text
    noise = b"compiling <evil> quietly\n" * (1 << 20)
    with hub.db.write() as session:
        session.add(toolchain := tables.Toolchain(key="", axes={}, packages=[], created_by="test"))
        log = queries.put_blob(session, noise + b"a.c:1: error: no <heat>\n" + noise + b"The end.\xff")
        details = {"result": "failed", "diagnostics": [{"message": "no <heat>"}]}
        row = {"key": "", "package_id": 1, "label": "oven 1.0", "result": "failed", "created_by": "test"}
        session.add(tables.Build(toolchain_id=toolchain.id, details=details, log=log, **row))
    build = admin.get("/builds/1")
    assert (len(build.html) < 100_000, "<evil>" in build.html) == (True, False)
    assert "<mark>a.c:1: error: no &lt;heat&gt;" in build.html
    assert "The end." in build.follow("End").text


def test_search_takes_words_and_logs(cli, package, anyone):
    cli.add("hot", package.diff(oven(s5=50)), "--symptom", "undefined reference to shelf_heater")
    form = anyone.get("/search")
    assert "oven / hot" in anyone.get("/search?q=oven.c").text
    assert (
        "oven / hot" in form.press("Diagnose", {"log": "a\nld: undefined reference to `shelf_heater'"}).text
    )
    assert "No stored patch" in form.press("Diagnose", files={"upload": ("a.log", b"all is well")}).text
    assert "Nothing contains" in anyone.get("/search?q=fridge").text


def test_a_run_is_cancelled_and_asked_for_again(night, admin):
    run = admin.get("/").press("Run the nightly pass")
    assert "No worker is running" in run.text
    cancelled = run.press("Cancel")
    assert "Cancelled by" in cancelled.text
    assert "The last pass did not finish" in admin.get("/").text
    assert cancelled.press("Run again").url != run.url
    assert "no such page" in admin.get(f"{run.url}/cancel", 404).text


def test_what_was_not_tried_is_not_shown_as_well(cli, package, anyone):
    cli.add("hot", package.diff(oven(s5=50)))
    package.commit(oven(s5=55), tag="v2.0")
    cli("release", "pin", "oven", "2.0", "--commit", "main")
    assert "untested" in anyone.get("/packages").text
    for state, facts in (("compiled only", {"depth": "build", "check": "untested"}), ("unchecked", {})):
        build = BuildView.model_construct(build=Build(result="passed", **facts))
        assert grids.build_state(Report(axes={}, patched="passed", patched_build=build)) == state
