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
SWITCH = (
    "#define HOT\t\t9\n\nvoid run(int n)\n{\n\tnote(n,\n\t     HOT);\n"
    "\tswitch (n) {\n\tcase 1:\n\t\tbreak;\n\tdefault:\n\t\tstop();\n\t}\n}\n"
)
SHELL = "set -e\nif dry; then\n    fire\nfi\n"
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
    "no braces": (C_FILE, "\treturn total;", "\tif (total)\n\t\treturn total;"),
    "directives": (C_FILE, "\treturn total;", "#ifdef WET\n\tdry();\n#endif\n\treturn total;"),
    "switch": (SWITCH, "\tdefault:", "\tcase 2:\n\t\tfire();\n\t\tbreak;\n\tdefault:"),
    "after a long call": (SWITCH, "\tswitch", "\tif (!n) {\n\t\treturn;\n\t}\n\tswitch"),
    "table": (SWITCH, "#define HOT\t\t9\n", "#define HOT\t\t9\n#define DRY\t\t5\n"),
    "shell": (SHELL, "    fire\n", "    fire\nelse\n    wait\n"),
    "rule": (MAKEFILE, "clean:", "check: all\n\t./glaze -t\nclean:"),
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


def test_a_pasted_new_file_is_indented_by_its_blob_id_or_refused():
    assert applied(pasted(diff({}, {"f": PYTHON})), {}) == files({"f": PYTHON})
    with pytest.raises(MisfitError, match="lost its indentation"):
        fitted(pasted(diff({}, {"f": PYTHON.replace("= 0", '= "a   b"')})), {})
    assert "indented by one space" in fitted(pasted(diff({}, {"f": PYTHON}, ids=False)), {}).warnings[-1]


def test_a_paste_is_refused_if_any_file_misses_its_blob_id():
    before = {"f": C_FILE, "g": "a\n"}
    after = {"f": C_FILE.replace("+= n", "-= n"), "g": "a\nb   c\n"}
    with pytest.raises(MisfitError, match="no repair gives the blob id"):
        fitted(pasted(diff(before, after)), before)


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (PYTHON, "    return total", "    def inner():\n        pass\n    return total"),
        (C_FILE, "\treturn total;", "\treturn mix(total,\n\t\t   n);"),
        (C_FILE, "\treturn total;", "\treturn of(total)\n\t\t.a()\n\t\t.b();"),
        (C_FILE, "\treturn total;\n", "\t\treturn total;\n"),
    ],
)
def test_a_depth_that_is_a_matter_of_taste_needs_the_blob_id(text, old, new):
    before, after = {"f": text}, {"f": text.replace(old, new)}
    assert applied(pasted(diff(before, after)), before) == files(after)
    with pytest.raises(MisfitError, match="ambiguous: the indentation"):
        fitted(pasted(diff(before, after, ids=False)), before)


def test_a_windows_checkout_is_still_checked_by_the_blob_ids():
    new = PYTHON.replace("    return", "        print(total)\n    return")
    patch = pasted(diff({"f": PYTHON}, {"f": new}))
    assert applied(patch, {"f": PYTHON.replace("\n", "\r\n")}) == files({"f": new.replace("\n", "\r\n")})


def test_a_new_file_gets_its_crs_back_only_beside_a_file_that_wants_them():
    before, new = {"old": "a\r\nb\r\n"}, {"new": "x\r\n"}
    patch = diff({}, new).replace(b"\r", b"")
    result = fitted(patch, {})
    assert (result.after, result.canonical) == (files({"new": "x\n"}), patch)
    assert "its blob id is for CRLF" in result.warnings[0]
    after = new | {"old": "a\r\nc\r\n"}
    assert applied(diff(before, after).replace(b"\r", b""), before) == files(after)


def test_a_cut_added_line_is_refused_when_its_context_is_gone_too():
    patch = diff({"f": LIST}, {"f": LIST.replace("dry slowly", "dry for a week")}, ids=False)
    with pytest.raises(MisfitError, match="truncated"):
        fitted(patch[: patch.index(b" a week")], {"f": LIST})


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


def test_tabs_that_a_terminal_took_from_one_file_come_back_in_a_new_one():
    before = {"f": C_FILE}
    after = {"f": C_FILE.replace("+= n", "-= n"), "g": MAKEFILE}
    assert applied(diff(before, after, ids=False).expandtabs(8), before) == files(after)
