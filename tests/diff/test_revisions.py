"""What the store asks of a patch: where it came from, whether it is known, and substitutions."""

import pytest

from patchhub.diff import (
    MisfitError,
    Substitution,
    change_id,
    exact,
    read_patch,
    relocate,
    render,
    substitute,
)
from patchhub.diff.tree import EXECUTABLE, File, MemoryTree
from patchhub.errors import InputError
from tests.diff.tools import GIT, GNU, diff, files, fitted, run_tool

PATCH = diff({"f": "a\nb\n"}, {"f": "a\nc\n"})
TREE = MemoryTree(
    files({"setup.py": "v = 'dev'\ncc = 'gcc'\n", "lib/a.mk": "gcc\n", "lib/b.mk": "\n", "lib/x/c.mk": "gcc"})
)


def test_provenance_of_a_mail():
    head = (
        f"From {'ab' * 20} Mon Sep 17 00:00:00 2001\nFrom: =?UTF-8?q?T=C3=A9st?= <test@example.org>\n"
        "Subject: [PATCH v2 1/3] Check the\n length\n\nIt overflows (cve-2024-12345).\n\n"
        "Upstream: https://example.org/kiln/-/merge_requests/7.\nUpstream-Status: Submitted\n"
        f"(cherry picked from commit {'cd' * 20})\nSigned-off-by: Test <test@example.org>\n---\n f | 2 +-\n\n"
    )
    for data in (head.encode() + PATCH, fitted(head.encode() + PATCH[:-1], {"f": "a\nb\n"}).canonical):
        found = read_patch(data).provenance
        assert (found.author, found.subject) == ("Tést <test@example.org>", "Check the length")
        assert (found.reason, found.cves) == ("It overflows (cve-2024-12345).", ("CVE-2024-12345",))
        assert (found.links, found.pulls) == (("https://example.org/kiln/-/merge_requests/7",), (7,))
        assert (found.commits, found.upstream_status) == (("ab" * 20, "cd" * 20), "Submitted")


def test_provenance_of_a_debian_header():
    head = b"Description: Use c\n b is gone.\nauthor: Test\n"
    head += b"Origin: https://example.org/commit/1234abc\nForwarded: no\n"
    found = read_patch(head + PATCH).provenance
    assert (found.author, found.subject, found.reason) == ("Test", "Use c", "Use c\nb is gone.")
    assert (found.commits, found.upstream_status) == (("1234abc",), "no")


def test_a_change_keeps_its_id_under_another_message_place_and_context():
    assert change_id(b"Why.\n" + diff({"f": "x\ny\nb\n"}, {"f": "x\ny\nc\n"})) == change_id(PATCH)
    assert change_id(b"--- k/f.orig\n+++ k/f\n@@ -9 +9 @@\n-b\n+c\n") == change_id(PATCH)
    assert change_id(diff({"g": "a\nb\n"}, {"g": "a\nc\n"})) != change_id(PATCH)
    assert change_id(diff({"f": "a\nb\n"}, {"f": "a\nd\n"})) != change_id(PATCH)


def test_relocate_moves_every_path():
    before, after = (
        {"f": "a\n", "g": "moved\n", "h": b"\0"},
        {"f": "b\n", "g": None, "x y": "moved\n", "h": b"\0\0"},
    )
    inside = [{f"lib/{path}": text for path, text in side.items()} for side in (before, after)]
    assert relocate(diff(before, after), "", "lib") == diff(*inside)
    assert relocate(diff(*inside), "lib/", "") == diff(before, after)
    with pytest.raises(InputError, match="outside li/"):
        relocate(diff(*inside), "li", "")


def test_exact_allows_an_offset_but_no_repair():
    old = "".join(f"{n}\n" for n in range(12))
    patch = diff({"f": old}, {"f": old.replace("6", "six")})
    tree = MemoryTree(files({"f": "top\n" + old}))
    assert exact(patch, tree) == files({"f": "top\n" + old.replace("6", "six")})
    assert exact(patch.replace(b"\n", b"\r\n"), tree) is None
    assert exact(b"No patch.", tree) is None


def test_substitutions_render_to_a_patch_for_every_tool():
    steps = [
        Substitution(("setup.py",), "'dev'", "'@version@'"),
        Substitution(("setup.py", "lib/*.mk"), "gcc", "cc"),
    ]
    result = substitute(steps, TREE, version="1.2")
    assert result.after == files({"setup.py": "v = '1.2'\ncc = 'cc'\n", "lib/a.mk": "cc\n"})
    assert (
        run_tool(GIT, result.canonical, result.before)
        == run_tool(GNU, result.canonical, result.before)
        == result.after
    )


def test_a_glob_crosses_folders_with_two_stars():
    result = substitute([Substitution(("**/*.mk",), "gcc", "cc")], TREE, version="1", directory="lib")
    assert sorted(result.after) == ["lib/a.mk", "lib/x/c.mk"]


@pytest.mark.parametrize(
    ("name", "cause"), [("lib/b.mk", "does not contain 'gcc'"), ("*.cmake", "No file matches")]
)
def test_a_substitution_conflicts_when_its_text_or_file_is_gone(name, cause):
    with pytest.raises(MisfitError, match=cause):
        substitute([Substitution(("setup.py", name), "gcc", "cc")], TREE, version="1")


def test_the_mode_on_an_index_line_changes_nothing_for_either_tool():
    tree = {"f": File(b"a\nb\n", EXECUTABLE)}
    result = exact(PATCH, MemoryTree(tree))
    assert result == run_tool(GIT, PATCH, tree) == run_tool(GNU, PATCH, tree)
    assert result == {"f": File(b"a\nc\n", EXECUTABLE)}


@pytest.mark.parametrize(
    "message",
    [
        b"Subject: x\nContent-Transfer-Encoding: quoted-printable\n\nWhy.",
        "In UTF-16, by mistake".encode("utf-16-le"),
        b"<html> tags are escaped now.\nBinary files a and b differ\nrename from f",
    ],
)
def test_no_message_changes_how_the_diff_after_it_is_read(message):
    before, after = files({"f": "a=3D\n"}), files({"f": "b=3D\n"})
    patch = render(before, after, message)
    result = fitted(patch, before)
    assert (result.after, result.canonical) == (after, patch)
