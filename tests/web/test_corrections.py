"""Each correction, in Chromium: previewed, confirmed, and undone where it removes something."""

import pytest

from tests.kit import oven, patched

pytestmark = pytest.mark.browser

SETTINGS, HOT = "/packages/oven/settings", "/packages/oven/patches/hot/correct"


def test_a_package_is_put_right(cli, upstream, visit):
    first = upstream.commit(oven(), tag="rel/1.0")
    upstream.commit(oven(s30=0), tag="rel/1.1")
    cli("package", "add", "ovne", "--git", f"file://{upstream.path}-typo")
    root = visit().open("/packages/ovne").press("Correct the upstream").audit()
    root.fill(matrix="cuda", location=str(upstream.path)).press("Preview the change").sees("has no values")
    root.fill(tags="rel/{version}", matrix="cuda = 12.8, 13.0", maintainers="Ann Lee\nbob")
    root.fill(recipe='defines = ["HOT"]').press("Preview the change").sees("rel/{version}").audit()
    assert cli.json("release", "list", "ovne")["releases"] == []
    root.press("Save").sees("Changed its", "[role=status]")
    root.press("Settings").fill(to="oven").press("Rename…").sees("ask for ovne").press("Rename")
    stored = cli.json("package", "show", "oven")["package"]
    assert (stored["matrix"], stored["maintainers"]) == ({"cuda": ["12.8", "13.0"]}, ["Ann Lee", "bob"])
    assert stored["build"]["defines"] == ["HOT"]

    cli.add("hot", upstream.diff(oven(s5=50, s30=0)))
    root.open(SETTINGS).fill(watch="version > 1.0").press("Preview the change")
    root.sees("1.0 It is no longer watched.", "#effects").press("Save")
    assert list(cli.cells()) == ["1.1"]

    root.open(SETTINGS).fill(version="9.9", commit=first).press("Pin the commit")
    root.press("Settings").press("Drop…").sees("9.9 No series is served any more.").press("Drop")
    cli("resolve", "oven", "9.9", code=1)
    root.press("Undo")
    assert cli.names("9.9") == ["hot"]

    root.open(SETTINGS).sees("Renamed it from ovne").press("Remove the package…").press("Remove")
    cli("resolve", "oven", "1.1", code=2)
    root.sees("oven", "#removed").press("Undo")
    assert cli.names("1.1") == ["hot"]


def test_a_patch_is_put_right(cli, package, web, visit):
    cli.add("hot", package.diff(oven(s5=50)))
    cli.add("door", package.diff({"door.c": "int door = 0;\n"}))
    ann = visit("ann", "maintainer", "oven")
    assert "Remove the package" not in ann.open(SETTINGS).text
    ann.open("/packages/oven/patches/hot").press("Rename, move, replace or remove").audit()
    ann.press("Move…").sees("The order is door, hot.", "#effects").press("Reorder")
    assert cli.names("1.0") == ["door", "hot"]

    (web.folder / "fix.patch").write_bytes(package.diff(oven(s5=55)))
    ann.open(HOT).fill(url=f"{web.url}/fix.patch").press("Replace…").sees("hot is served with other bytes.")
    (web.folder / "fix.patch").write_bytes(package.diff(oven(s5=666)))
    ann.press("Replace").sees("SHA-256", "[role=alert]")
    ann.open(HOT).fill(text=package.diff(oven(s5=55)).decode()).press("Replace…").press("Replace")
    assert patched(package, "v1.0", cli.served("1.0")) == oven(s5=55)["oven.c"]
    ann.press("Undo")
    assert patched(package, "v1.0", cli.served("1.0")) == oven(s5=50)["oven.c"]

    ann.open(HOT).fill(to="door").press("Rename…").sees("already", "[role=alert]")
    ann.fill(to="warm").press("Rename…").sees("hot is named warm").press("Rename").sees("Renamed it from hot")
    ann.press("Rename, move, replace or remove").press("Remove the patch…")
    cli("patch", "remove", "oven", "door", "--yes")
    ann.press("Remove").sees("was changed after the last preview")
    assert cli.names("1.0") == ["warm"]
    ann.sees("warm is no longer in the series.").press("Remove")
    assert cli.names("1.0") == []
    ann.press("Undo").open(SETTINGS).sees("door", "#removed").press("Undo")
    assert cli.names("1.0") == ["door", "warm"]
