"""What the editor stores is what was typed, and no other byte."""

import pytest

from patchhub.service.decisions.web_editor import Part
from tests.kit import oven

EDITOR = "/packages/oven/patches/hot/resolve"
SAVE = "Check and save"


def texts(page):
    return {key: text for key, text in page.form(SAVE).values.items() if key.startswith("part-")}


def applied(cli, admin, upstream, version):
    upstream.raw(
        "apply", data=admin.client.get(cli.json("resolve", "oven", version)["patches"][0]["path"]).content
    )
    return {path.name: path.read_bytes() for path in upstream.path.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("data", "typed", "stored"),
    [
        (b"a\nb\n", "a\nc\n", b"a\nc\n"),
        (b"a\nb\n", "a\nc", b"a\nc\n"),
        (b"a\nb\n", "a\nb\n\n", b"a\nb\n\n"),
        (b"a\nb\n", "\n", b"\n"),
        (b"\n", "", b""),
        (b"", "a", b"a\n"),
        (b"a\r\nb", "a\nb\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb", "a\nb\n", b"a\r\nb\r\n"),
        (b"a\r\nb", "a", b"a"),
        (b"a\rb\r", "a\nc\nb\n", b"a\rc\rb\r"),
        (b"a\nb\r\nc\n", "a\nB\nc\n", b"a\nB\r\nc\n"),
        (b"a\nb\rc\n", "a\nB\nc\n", b"a\nB\rc\n"),
        (b"<<<<<<< upstream\na\n>>>>>>> with the patch", "a\n", b"a"),
    ],
)
def test_line_ends_follow_the_file(data, typed, stored):
    assert Part("a", 0, data.splitlines(keepends=True), "utf-8").encode_edit(typed) == stored


def test_the_side_of_a_patch_takes_the_line_ends_of_the_release(cli, package, admin):
    cli.add("hot", package.diff(oven(s30=300)))
    package.commit(
        {
            "oven.c": oven()["oven.c"]
            .replace("int shelf_30 = 30;", "void f();")
            .replace("\n", "\r\n")
            .encode()
        },
        tag="v2.0",
    )
    editor = admin.get(f"{EDITOR}/2.0")
    ((key, text),) = texts(editor).items()
    ours = text.partition("=======\n")[2].partition(">>>>>>>")[0]
    editor.press(SAVE, {key: text.partition("<<<<<<<")[0] + ours})
    wanted = oven(s30=300)["oven.c"].replace("\n", "\r\n").encode()
    assert applied(cli, admin, package, "2.0")["oven.c"] == wanted


def test_opening_a_file_changes_nothing(cli, package, admin):
    package.commit({"old.c": "int old;\n", "logo.bin": b"\0", "lib/a.c": "int a;\n"}, tag="v1.1")
    cli.add("hot", package.diff(oven(s5=50) | {"old.c": None, "empty.py": ""}), base="1.1")
    editor = admin.get(f"{EDITOR}/1.1")
    for path in ("logo.bin", "lib", "oven.c/a"):
        editor.press("Open", {"file": path}, status=400)
    cmake = editor.press("Open", {"file": "CMakeLists.txt"})
    typed = {key: text or "=======" for key, text in texts(cmake).items()}
    assert "conflict marker" in cmake.press(SAVE, typed, status=400).text
    admin.get(f"{EDITOR}/1.1?file=old.c&file=empty.py&file=none.c").press(SAVE)
    assert applied(cli, admin, package, "1.1").keys() & {"old.c", "empty.py", "none.c"} == {"empty.py"}
