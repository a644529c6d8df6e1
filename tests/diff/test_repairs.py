"""Damage is undone against the target, and refused where two readings remain."""

import html
import re

import pytest

from patchhub.diff import MisfitError
from tests.diff.tools import applied, diff, files, fitted

C_FILE = (
    "int mix(int n)\n{\n\tint total = 0;\n\n"
    "\tif (n < 3) {\n\t\ttotal += n;\t/* few */\n\t}\n\n\treturn total;\n}\n"
)
PYTHON = "def mix(parts):\n    total = 0\n    for part in parts:\n        total += part\n    return total\n"
MAKEFILE = "all: glaze\n\t./glaze\n\techo done\nclean:\n\trm glaze\n"
LIST = "Steps:\n- wedge\n- throw\ndry slowly\n- trim\nfire\nglaze\n"


def each_line(change):
    return lambda patch: b"".join(
        line + b"\n" for line in map(change, patch.splitlines()) if line is not None
    )


def pasted(patch):
    flat = each_line(lambda line: b" ".join(line.split()) or None)(patch)
    return b"Sign in\nRaw Blame History\n" + flat + b"Copy\nAll rights reserved\n"


def escaped(patch):
    return html.escape(patch.decode()).encode()


DAMAGE = {
    "paste": pasted,
    "terminal": each_line(lambda line: line.expandtabs(8).ljust(60)),
    "editor tabs": lambda patch: patch.replace(b"\t", b"    "),
    "no blank lines": each_line(lambda line: line if line.strip() else None),
    "no markers": each_line(lambda line: line.removeprefix(b" ")),
    "no context indentation": each_line(bytes.lstrip),
    "entities": escaped,
}
EDITS = {
    "replace": (C_FILE, "total += n;", "total += 2 * n;"),
    "insert": (C_FILE, "\t\ttotal += n;", "\t\tstir();\n\t\ttotal += n;"),
    "insert a block": (C_FILE, "\treturn total;", "\tif (!total) {\n\t\tstop();\n\t}\n\treturn total;"),
    "delete": (C_FILE, "\tint total = 0;\n", ""),
    "python": (PYTHON, "        total += part\n", "        if part:\n            total += part\n"),
    "recipe": (MAKEFILE, "\techo done\n", "\tsync\n\techo done\n"),
    "list": (LIST, "dry slowly", "dry for a week"),
}


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_patch_gives_the_tree_of_its_clean_form(damage, edit, ids):
    text, old, new = EDITS[edit]
    before, after = {"f": text}, {"f": text.replace(old, new)}
    assert applied(DAMAGE[damage](diff(before, after, ids=ids)), before) == files(after)


def test_a_repair_is_reported_and_the_page_is_left_out():
    before, after = {"f": C_FILE}, {"f": C_FILE.replace("+= n", "-= n")}
    result = fitted(pasted(diff(before, after)), before)
    assert "f: restored the indentation that was lost (the blob id confirms it)" in result.repairs
    assert result.canonical == diff(before, after)


@pytest.mark.parametrize("indent", ["    ", "        "])
def test_only_a_blob_id_tells_whether_a_pasted_line_is_inside_the_loop(indent):
    before, after = {"f": PYTHON}, {"f": PYTHON.replace("    return", f"{indent}print(total)\n    return")}
    assert applied(pasted(diff(before, after)), before) == files(after)
    with pytest.raises(MisfitError, match="ambiguous: the indentation"):
        fitted(pasted(diff(before, after, ids=False)), before)


def test_a_repair_that_the_blob_id_contradicts_is_refused():
    before, after = {"f": PYTHON}, {"f": PYTHON.replace("total = 0", 'total = "a   b"')}
    with pytest.raises(MisfitError, match="no repair gives the blob id"):
        fitted(pasted(diff(before, after)), before)


def test_a_pasted_new_file_is_refused_as_nothing_shows_its_indentation():
    with pytest.raises(MisfitError, match="lost its indentation"):
        fitted(pasted(diff({}, {"f": PYTHON})), {})


def test_tabs_that_only_added_lines_had_come_back_by_the_blob_id():
    before, after = {"f": "all:\n"}, {"f": "all:\n\t./glaze\n"}
    assert applied(diff(before, after).expandtabs(8), before) == files(after)


@pytest.mark.parametrize(("patch_end", "file_end"), [("\n", "\r\n"), ("\r\n", "\n"), ("\r\n", "\r\n")])
def test_the_file_decides_the_line_ends(patch_end, file_end):
    new = LIST.replace("fire", "bisque\nfire")
    patch = diff({"f": LIST}, {"f": new}, ids=False).replace(b"\n", patch_end.encode())
    assert applied(patch, {"f": LIST.replace("\n", file_end)}) == files({"f": new.replace("\n", file_end)})


def test_the_file_decides_the_encoding():
    old, new = "grès\nfaïence\n", "grès\nterre brûlée\n"
    assert applied(diff({"f": old}, {"f": new}), {"f": old.encode("latin-1")}) == files(
        {"f": new.encode("latin-1")}
    )


def test_a_lost_no_newline_marker_leaves_the_files_end_as_it_is():
    patch = re.sub(rb"\\ No.*\n", b"", diff({"f": "a\nb"}, {"f": "a\nc"}, ids=False))
    assert applied(patch, {"f": "a\nb"}) == files({"f": "a\nc"})


def test_lines_after_an_empty_one_are_prose_only_if_the_blob_id_says_so():
    before, after = {"f": "a\nb\n"}, {"f": "a\nc\n"}
    assert applied(diff(before, after) + b"\n+1 from me\n", before) == files(after)
    with pytest.raises(MisfitError, match="more changes, or prose"):
        fitted(diff(before, after, ids=False) + b"\n+1 from me\n", before)


@pytest.mark.parametrize("ids", [True, False])
def test_a_hunk_that_is_cut_between_two_changes_is_refused(ids):
    text = "".join(f"shelf {n}\n" for n in range(20))
    patch = diff({"f": text}, {"f": text.replace(" 5\n", " five\n").replace(" 8\n", " eight\n")}, ids=ids)
    with pytest.raises(MisfitError, match="truncated"):
        fitted(patch[: patch.index(b"-shelf 8")], {"f": text})


def test_a_last_line_that_is_cut_short_is_refused_by_the_blob_id():
    with pytest.raises(MisfitError, match="truncated"):
        fitted(diff({"f": "a\n"}, {"f": "a\nporcelain\n"})[:-4], {"f": "a\n"})
