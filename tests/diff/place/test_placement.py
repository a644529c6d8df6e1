"""A hunk goes where the evidence points, once, and inside the tree."""

import re

import pytest

from patchhub.diff import AlreadyAppliedError, MisfitError
from patchhub.diff.tree import EXECUTABLE, SYMLINK, File
from patchhub.errors import InputError, PatchhubError
from tests.diff.tools import applied, diff, files, fitted


def source(*names, fixed=(), top=""):
    body = "{{\n  load();\n  seal();\n  heat();\n  hold({});\n  cool();\n  open();\n  unload();\n}}\n\n"
    return {"f": top + "".join(f"void {name}()\n" + body.format(9 if name in fixed else 1) for name in names)}


FIX = diff(source("bisque", "glaze"), source("bisque", "glaze", fixed=["glaze"]))
HEADLESS = re.sub(rb"@@ void.*", b"@@", FIX)
HUNK = "@@ -1 +1 @@\n-a\n+b\n"


def test_the_heading_beats_a_stale_line_number():
    names = "raku", "bisque", "glaze"
    assert applied(FIX, source(*names)) == files(source(*names, fixed=["glaze"]))


def test_repeated_context_with_no_evidence_is_refused():
    with pytest.raises(MisfitError, match=r"Hunk 1 of f .* ambiguous"):
        fitted(HEADLESS, source("bisque", "glaze", top="\n" * 4))


def test_the_order_of_hunks_is_evidence():
    names = "bisque", "glaze"
    patch = re.sub(rb"@@ void.*", b"@@", diff(source(*names), source(*names, fixed=names)))
    assert applied(patch, source(*names, top="\n" * 9)) == files(source(*names, fixed=names, top="\n" * 9))


@pytest.mark.parametrize("patch", [FIX, HEADLESS])
def test_an_applied_hunk_is_not_repeated_in_a_twin(patch):
    with pytest.raises(AlreadyAppliedError):
        fitted(patch, {"f": source("bisque", "glaze", fixed=["glaze"])["f"] + "// more\n"})


@pytest.mark.parametrize("patch", [FIX, HEADLESS])
def test_a_twin_does_not_stand_in_for_code_that_upstream_changed(patch):
    with pytest.raises(MisfitError, match="other code"):
        fitted(patch, {"f": source("bisque", "glaze", fixed=["glaze"])["f"].replace("hold(9)", "hold(5)")})


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"f": "a\nb\n"}, {"f": "a\nb\nc\n"}),
        ({"f": "a\nb\n"}, {"f": "z\na\nb\n"}),
        ({"f": "a\nb\nc\n"}, {"f": "a\nb\n"}),
        ({}, {"f": "a\n"}),
        ({"f": "a\n"}, {"f": None}),
        ({"f": "a\n"}, {"f": None, "g": "a\n"}),
        ({"f": "a\n"}, {"f": File(b"a\n", EXECUTABLE)}),
    ],
)
def test_no_change_is_applied_twice(before, after, ids):
    patch = diff(before, after, ids=ids)
    with pytest.raises(AlreadyAppliedError):
        fitted(patch, applied(patch, before))


def test_a_half_applied_patch_is_not_called_applied():
    with pytest.raises(MisfitError, match="not the whole patch") as caught:
        fitted(diff({"f": "a\n", "g": "a\n"}, {"f": "b\n", "g": "b\n"}), {"f": "a\n", "g": "b\n"})
    assert not isinstance(caught.value, AlreadyAppliedError)


def test_an_insertion_without_context_is_not_placed_in_a_changed_file_by_its_number_alone():
    patch = "diff --git a/f b/f\nindex 1234567..89abcde 100644\n--- a/f\n+++ b/f\n@@ -1,0 +2 @@\n+b\n"
    with pytest.raises(MisfitError, match="no context"):
        fitted(patch, {"f": "z\na\nc\n"})


def test_two_strip_levels_that_both_fit_need_the_flag():
    patch, tree = "--- kiln/f.orig\n+++ kiln/f\n" + HUNK, {"f": "a\n", "kiln/f": "a\n"}
    with pytest.raises(MisfitError, match="--strip"):
        fitted(patch, tree)
    assert fitted(patch, tree, strip=1).after == files({"f": "b\n"})


def test_a_file_that_is_gone_is_not_replaced_by_its_namesake():
    with pytest.raises(MisfitError, match="tools/f does not exist"):
        fitted("--- a/tools/f\n+++ b/tools/f\n" + HUNK, {"f": "a\n", "tools/g": ""})


@pytest.mark.parametrize(
    ("name", "path"), [("src/new", "src/new"), ("kiln/src/new", "src/new"), ("kiln-2/new", "new")]
)
def test_the_trees_folders_give_the_level_of_a_new_file(name, path):
    assert list(fitted(f"--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+a\n", {"src/old": ""}).after) == [path]


def test_a_patch_for_a_folder_is_written_from_the_top():
    result = fitted("--- a/f\n+++ b/f\n" + HUNK, {"f": "a\n", "lib/f": "a\n"}, directory="lib")
    assert result.canonical == diff({"lib/f": "a\n"}, {"lib/f": "b\n"})


@pytest.mark.parametrize(
    "name", ["b/../f", "b/x/../../f", "/tmp/f", "../f", "b/.git/config", "b/x/.GIT/hook"]
)
def test_no_file_is_created_outside_the_tree_or_in_git(name):
    with pytest.raises(InputError, match="unsafe"):
        fitted(f"--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+a\n", {})


def test_nothing_is_written_through_a_link():
    link = {"out": File(b"..", SYMLINK)}
    inside = diff({}, {"out/f": "a\n"})
    for patch, tree in (
        (inside, link),
        (diff({}, link) + inside, {}),
        (inside + diff({}, link), {}),
        ("--- a/out\n+++ b/out\n" + HUNK, link),
    ):
        with pytest.raises(PatchhubError, match="symbolic link"):
            fitted(patch, tree)


STEPS = "".join(f"  step {n};\n" for n in range(9))


def test_a_line_number_alone_does_not_place_repeated_text_in_a_changed_file():
    before, after = STEPS * 2, STEPS + STEPS.replace("4", "four")
    patch = diff({"f": before}, {"f": after})
    assert applied(patch, {"f": before}) == files({"f": after})
    with pytest.raises(MisfitError, match="ambiguous"):
        fitted(patch, {"f": "  // note\n" * 9 + before})


@pytest.mark.parametrize("ids", [True, False])
def test_a_hunk_does_not_go_to_the_twin_of_a_function_that_is_gone(ids):
    first, second, third = (f"{name}()\n{STEPS}" for name in ("wedge", "throw", "fire"))
    patch = diff({"f": first + second + third}, {"f": first + second.replace("4", "four") + third}, ids=ids)
    with pytest.raises(MisfitError, match="ambiguous"):
        fitted(patch, {"f": first + third})
