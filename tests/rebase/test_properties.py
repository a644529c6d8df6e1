"""Invariants of the merge, on generated files. Upstream's side is laid over one commit in memory."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from patchhub.diff import exact, render
from patchhub.diff.tree import File
from patchhub.rebase import PatchOnBase, Rebaser
from patchhub.upstream.git.repo import Repo, Snapshot
from tests.support import GitRepo

COMMON = ["", "}", "{", "#endif", "#if FAST", "return 0;", "    flush(queue);", "int run(void)", "  a = b;"]
ACTIONS = st.sampled_from(["keep"] * 6 + ["drop", "edit", "insert"])
PATHS = st.sampled_from(["a.c", "a.py", "Makefile"])


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    upstream = GitRepo(tmp_path_factory.mktemp("properties") / "upstream")
    commit = upstream.commit({})
    with Repo(upstream.path) as repo:
        yield Snapshot(repo, commit)


def edited(lines, actions, tag):
    result = []
    for number, (line, action) in enumerate(zip(lines, actions, strict=False)):
        if action in {"edit", "insert"}:
            result.append(f"{tag}_{number}();")
        if action in {"keep", "insert"}:
            result.append(line)
    return result + lines[len(actions) :]


@st.composite
def versions(draw, *, repeats):
    """Base, ours and upstream's. The lines that a side adds are its own."""
    picks = draw(st.lists(st.sampled_from([None] * 5 + COMMON * repeats), min_size=2, max_size=25))
    base = [f"line_{n}();" if pick is None else pick for n, pick in enumerate(picks)]
    sides = [draw(st.lists(ACTIONS, min_size=len(base), max_size=len(base))) for _ in range(2)]
    return (
        base,
        ["first();", *edited(base, sides[0], "ours")][draw(st.booleans()) :],
        edited(base, sides[1], "new"),
    )


def merge(empty, path, base, ours, new):
    before, after, target = (
        {path: File("".join(f"{x}\n" for x in lines).encode())} for lines in (base, ours, new)
    )
    if before == after:
        return None, None
    onto = empty.changed(target)
    return Rebaser(empty.repo).carry(PatchOnBase(render(before, after), before, empty.commit), onto), onto


def lines_of(outcome, path):
    return outcome.after[path].data.decode().splitlines()


@settings(max_examples=200)
@given(PATHS, versions(repeats=False))
def test_a_safe_result_has_the_patch_and_touches_no_other_line(empty, path, sides):
    base, ours, new = sides
    outcome, _ = merge(empty, path, *sides)
    if outcome and outcome.status in {"clean", "rebased", "upstreamed"}:
        result = lines_of(outcome, path)
        assert [x for x in result if x in new] == [x for x in new if x in ours or x not in base]
        assert [x for x in result if x not in new] == [x for x in ours if x not in base]
        assert [x for x in result if x in ours] == [x for x in ours if x in result]


@settings(max_examples=300)
@given(PATHS, versions(repeats=True))
def test_among_equal_lines_none_added_is_lost_or_doubled(empty, path, sides):
    _, ours, new = sides
    outcome, onto = merge(empty, path, *sides)
    if outcome and outcome.patch:
        assert exact(outcome.patch, onto) == outcome.after
    if outcome and outcome.status in {"clean", "rebased", "upstreamed"}:
        result = Counter(line.strip() for line in lines_of(outcome, path))
        assert {result[line] for line in ours + new if line.startswith(("ours_", "new_"))} <= {1}
    if outcome and outcome.status == "conflict":
        assert b"<<<<<<< " in outcome.marked[path].data


@settings(max_examples=100)
@given(PATHS, versions(repeats=True))
def test_a_second_rebase_changes_nothing(empty, path, sides):
    outcome, onto = merge(empty, path, *sides)
    if outcome and outcome.status in {"clean", "rebased"}:
        rebaser, again = Rebaser(empty.repo), PatchOnBase(outcome.patch, outcome.before, empty.commit)
        second = rebaser.carry(again, onto)
        assert (second.status, second.patch, second.after) == ("clean", outcome.patch, outcome.after)
        assert rebaser.carry(again, onto.changed(outcome.after)).status == "upstreamed"


@settings(max_examples=60)
@given(versions(repeats=False), st.sampled_from(["\t", "  ", "        "]))
def test_added_lines_follow_a_change_of_indentation(empty, sides, indent):
    base, ours = (["{", *(f"    {line}" for line in lines), "}"] for lines in sides[:2])
    outcome, _ = merge(empty, "a.c", base, ours, [line.replace("    ", indent) for line in base])
    if outcome:
        assert lines_of(outcome, "a.c") == [line.replace("    ", indent) for line in ours]
