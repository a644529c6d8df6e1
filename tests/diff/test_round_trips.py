"""What patchhub writes, git and GNU patch read; and what they write, patchhub reads."""

import re
import subprocess
import tempfile
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from patchhub.diff import exact, fit, read_patch, render
from patchhub.diff.line_diff import edits, split_lines
from patchhub.diff.tree import EXECUTABLE, REGULAR, SYMLINK, File, MemoryTree
from patchhub.errors import InputError, RefusedError
from tests.diff.tools import GIT, GNU, applied, lay_out, present, run_tool

WORDS = [
    b"a",
    b"b",
    b"c",
    b"",
    b"}",
    b"\tx",
    b"-- ",
    b"-- y",
    b"++ y",
    b"@@ -1 +1 @@",
    b"\\ z",
    b"d\r",
    b"\xe9\f",
]
PATHS = ["f", "g.orig", "d/f", "d/two words", "e/sü\u00df", 'e/q"t', "a/f"]

QUICK = settings(max_examples=40)

lines = st.lists(st.sampled_from(WORDS), max_size=25)
texts = st.builds(lambda rows, end: b"\n".join(rows) + end, lines, st.sampled_from([b"\n", b"\n", b""]))
text_files = st.builds(File, texts, st.sampled_from([REGULAR, REGULAR, EXECUTABLE]))
links = st.builds(File, st.sampled_from([b"f", b"elsewhere"]), st.just(SYMLINK))
binaries = st.builds(File, st.binary(max_size=80).map(lambda data: b"\0" + data))


@st.composite
def edited(draw, data):
    rows = split_lines(data)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(rows)))
        rows[at : at + draw(st.integers(0, 2))] = [word + b"\n" for word in draw(lines)[:2]]
    return b"".join(rows)


@st.composite
def changes(draw, contents):
    before = draw(st.dictionaries(st.sampled_from(PATHS), contents, max_size=4))
    after = {}
    for path in draw(st.lists(st.sampled_from(PATHS), min_size=1, max_size=4)):
        old = before.get(path)
        ways = [contents, st.none(), *map(st.just, before.values())]
        if old and old.mode != SYMLINK:
            ways = [st.builds(File, edited(old.data), st.just(old.mode)), *ways]
        after[path] = draw(st.one_of(ways))
    assume(present(before | after) != before)
    return before, after


@given(st.lists(st.integers(0, 4), max_size=300), st.lists(st.integers(0, 6), max_size=300))
@QUICK
def test_edits_turn_one_list_into_the_other(a, b):
    found = edits(a, b)
    result = list(a)
    for edit in reversed(found):
        result[edit.a_start : edit.a_end] = b[edit.b_start : edit.b_end]
    assert result == b
    assert all(above.a_end < below.a_start for above, below in pairwise(found))


def test_edits_stay_small_among_identical_lines():
    a = [b"x\n", b"y\n"] * 5000
    b = [line for n, line in enumerate(a) if n % 40]
    assert sum(e.a_end - e.a_start + e.b_end - e.b_start for e in edits(a, b)) == len(a) - len(b)


@given(changes(st.one_of(text_files, links, binaries)))
@QUICK
def test_a_rendered_patch_applies_and_reverses(change):
    before, after = change
    patch = render(before, after)
    result = present(before | after)
    assert applied(patch, before) == result
    assert applied(patch, result, reverse=True) == before
    assert run_tool(GIT, patch, before) == result


@given(changes(st.one_of(text_files, links)))
@QUICK
def test_gnu_patch_takes_a_rendered_patch_as_it_is(change):
    before, after = change
    patch = render(before, after, b"Why.\n@@ -1 +1 @@\n  diff --git a/x b/x\n")
    assert run_tool(GNU, patch, before) == present(before | after)
    assert fit(read_patch(patch), MemoryTree(before)).canonical == patch


def made_by(command, before, after):
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(before, Path(scratch, "a"))
        lay_out(before | after, Path(scratch, "b"))
        return subprocess.run([*command, "a", "b"], cwd=scratch, capture_output=True, check=False).stdout


@given(changes(st.one_of(text_files, links, binaries)), st.sampled_from(["-U0", "-U1", "-U3"]))
@QUICK
def test_what_git_writes_is_read(change, context):
    before, after = change
    patch = made_by(["git", "diff", "--no-index", "--no-prefix", "--binary", "-C", context], before, after)
    assert present(before | fit(read_patch(patch), MemoryTree(before), strip=1).after) == present(
        before | after
    )


@given(changes(st.builds(File, texts.filter(len))), st.sampled_from(["-u", "-c", "-up"]))
@QUICK
def test_what_diff_writes_is_read(change, form):
    before, after = change
    assume(all(file is None or file.data for file in after.values()))
    patch = made_by(["diff", "-rN", form], before, after)
    assert applied(patch, before) == present(before | after)


@given(st.data(), texts, st.sampled_from(["-U0", "-U1", "-U2", "-U3"]))
@QUICK
def test_exact_answers_only_what_both_tools_do(data, text, context):
    new, moved = data.draw(edited(text * 2)), data.draw(edited(text * data.draw(st.integers(2, 3))))
    patch = made_by(["diff", "-r", context], {"f": text * 2}, {"f": new})
    tree = {"f": File(moved)}
    if (result := exact(patch, MemoryTree(tree))) is not None:
        assert run_tool(GIT, patch, tree) == run_tool(GNU, patch, tree) == result


@given(changes(st.one_of(text_files, links)), st.data())
@QUICK
def test_a_mangled_patch_is_refused_or_gets_a_sound_canonical_form(change, data):
    before, after = change
    rows = split_lines(render(before, after))
    at = data.draw(st.integers(0, len(rows) - 1))
    row = rows[at]
    rows[at] = data.draw(
        st.sampled_from([b"", row * 2, row[1:], row[:-2], re.sub(rb"\d", b"1", row), b"\n" + row])
    )
    with suppress(InputError, RefusedError):
        result = fit(read_patch(b"".join(rows)), MemoryTree(before))
        expected = present(before | result.after)
        assert run_tool(GIT, result.canonical, before) == run_tool(GNU, result.canonical, before) == expected


@given(st.lists(st.one_of(st.none(), text_files), min_size=3, max_size=4))
@QUICK
def test_commits_that_touch_one_file_in_turn_get_a_sound_canonical_form(states):
    assume(states[0] != states[-1])
    steps = (render({"f": old}, {"f": new}, b"Subject: Step\n\n---") for old, new in pairwise(states))
    before, after = present({"f": states[0]}), present({"f": states[-1]})
    canonical = fit(read_patch(b"".join(steps)), MemoryTree(before)).canonical
    assert run_tool(GIT, canonical, before) == run_tool(GNU, canonical, before) == after
