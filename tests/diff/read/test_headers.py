"""Headers that are damaged or come from other systems, and the files that they mean."""

import pytest

from patchhub.diff import read_patch
from patchhub.diff.tree import EXECUTABLE, File
from patchhub.errors import InputError
from tests.diff.tools import applied, files, fitted

OLD, NEW = "wedge\nthrow\nfire\n", "wedge\ncoil\nfire\n"
HUNK = "@@ -1,3 +1,3 @@\n wedge\n-throw\n+coil\n fire\n"
EDIT = f"--- a/f\n+++ b/f\n{HUNK}"
CREATION = "@@ -0,0 +1 @@\n+glaze\n"
RULE = "=" * 67


@pytest.mark.parametrize("old_line", ["", "-- a/g\n", "---a/g\n", "---- a/g\n", "+++ a/g\n"])
def test_a_later_file_may_lack_its_old_name(old_line):
    patch = f"{EDIT}{old_line}+++ b/g\n{HUNK}"
    assert applied(patch, {"f": OLD, "g": OLD}) == files({"f": NEW, "g": NEW})


@pytest.mark.parametrize(
    "header",
    [
        f"Index: src/f\n{RULE}\n--- src/f.orig\n+++ src/f\n",
        f"Index: src/f\n{RULE}\n--- src/f\t(Revision 4)\n+++ src/f\t(Arbeitskopie)\n",
        "=== modified file 'src/f'\n--- src/f\n+++ src/f\n",
        "==== //depot/pots/src/f#3 - /home/pots/src/f ====\n",
        "--- a/src/f (old)\n+++ b/src/f (new)\n",
        "--- a/src/f 2024-05-02\n+++ b/src/f  05/03/2024 10:11\n",
        '--- "a/src\\\\f"\n+++ "b/src\\\\f"\n',
    ],
)
def test_the_header_tells_a_file_from_its_namesake(header):
    assert applied(header + HUNK, {"f": OLD, "src/f": OLD}) == files({"f": OLD, "src/f": NEW})


@pytest.mark.parametrize(
    "header", ["--- pots.orig/g\n+++ pots/g\n", "diff -urN then/g now/g\n--- /dev/null\n+++ now/g\n"]
)
def test_two_trees_give_a_new_file_its_strip_level(header):
    assert applied(header + CREATION, {}) == files({"g": "glaze\n"})


def test_a_mode_counts_without_a_diff_git_line():
    patch = (
        f"old mode 100644\nnew mode 100755\n{EDIT}new file mode 100755\n--- /dev/null\n+++ b/g\n{CREATION}"
    )
    assert applied(patch, {"f": OLD}) == {
        "f": File(NEW.encode(), EXECUTABLE),
        "g": File(b"glaze\n", EXECUTABLE),
    }


def test_subversions_executable_property_is_a_mode():
    patch = (
        f"Index: f\n{RULE}\n--- f\t(revision 4)\n+++ f\t(working copy)\n{HUNK}\nProperty changes on: f\n"
        f"{'_' * 67}\nAdded: svn:executable\n## -0,0 +1 ##\n+*\n\\ No newline at end of property\n"
    )
    assert applied(patch, {"f": OLD}) == {"f": File(NEW.encode(), EXECUTABLE)}


@pytest.mark.parametrize(
    "part",
    [
        f"--- /dev/null\n+++ ../g\n{CREATION}",
        f"--- /dev/null\n+++ /opt/g\n{CREATION}",
        "diff --git a/f b/g\nsimilarity index 100%\nrename from f\nrename to ../g\n",
    ],
)
def test_the_strip_level_does_not_hide_a_path_outside_the_tree(part):
    with pytest.raises(InputError, match="outside the tree"):
        fitted(EDIT + part, {"f": OLD})


@pytest.mark.parametrize(
    "page", [b"<h1>404</h1>", b"HTTP/1.1 404 Not Found\r\n\r\n<html>gone</html>", b"<div>Sign in</div>\n"]
)
def test_a_piece_of_a_web_page_is_named(page):
    with pytest.raises(InputError, match="HTML web page"):
        read_patch(page)


@pytest.mark.parametrize(
    "patch",
    [
        "```diff\n--- a/f\n+++ b/f\n@@ -1 +1,2 @@\n a\n+b```\n",
        "--- a/f\r\n+++ b/f\r\n@@ -1 +1,2 @@\r\n a\r\n+b\r",
    ],
)
def test_nothing_sticks_to_the_last_line(patch):
    assert applied(patch, {"f": "a\n"}) == files({"f": "a\nb\n"})


@pytest.mark.parametrize(
    ("hunk", "before", "after"),
    [
        ("*** 1,3 ****\n  a\n! b\n\n--- 1,3 ----\n  a\n! c\n", "a\nb\n\nz\n", "a\nc\n\nz\n"),
        ("*** 1,2 ****\n--- 1,3 ----\n  a\n+ b\n", "a\n\nz\n", "a\nb\n\nz\n"),
        ("*** 1 ****\n--- 1,2 ----\n  a\n+ b\n+ c\n", "a\n", "a\nb\nc\n"),
        ("*** 1,2 ****\n--- 1,3 ----\n        a\n+       b\n        c\n", "\ta\n\tc\n", "\ta\n\tb\n\tc\n"),
    ],
)
def test_a_context_diff_is_repaired_as_a_unified_one_is(hunk, before, after):
    assert applied(f"*** a/f\n--- b/f\n{'*' * 15}\n{hunk}", {"f": before}) == files({"f": after})


@pytest.mark.parametrize("first", ["", f"diff --git a/f b/f\nindex 1234567..2345678 100644\n{EDIT}"])
@pytest.mark.parametrize(
    "cut",
    [
        "diff --git a/g b/g\nnew file mode 100644\ninde",
        "diff --git a/g b/g\nnew file mode 100644\nindex 0000000..06f",
        "diff --git a/g b/g\nindex 1234567..2345678 100644\n---",
        "diff --git a/g b/h\nsimilarity index 80%\nrename from g\nrename to h\n",
        "diff -c a/g b/g\n*** a/g\t2024-",
        "*** a/g\n--- b/g\n*****",
    ],
)
def test_a_patch_that_ends_in_a_header_is_truncated(first, cut):
    with pytest.raises(InputError, match="truncated"):
        read_patch((first + cut).encode())
