"""One folder for each case, under the step that it is about. In a `not-` case that step must not fire.

`base` is the old tree, `ours` that tree patched, `onto` the new tree, and `result` what must come of it.
"""

import tomllib
from pathlib import Path

import pytest

from patchhub.diff import exact
from patchhub.rebase import Rebaser, describe
from patchhub.rebase.steps import PatchCheck, Step
from patchhub.upstream.git.repo import Repo, Snapshot
from tests.rebase.kit import as_files, carried

CASES = Path(__file__).parent / "cases"


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "name", sorted(str(p.parent.relative_to(CASES)) for p in CASES.glob("*/*/case.toml"))
)
def test_case(name, upstream):
    case = tomllib.loads((CASES / name / "case.toml").read_text())
    base, ours, onto, result = (tree(CASES / name / side) for side in ("base", "ours", "onto", "result"))
    old = upstream.commit(base)
    new = upstream.commit(dict.fromkeys(base) | onto)

    with Repo(upstream.path) as repo:
        change, target = carried(repo, old, dict.fromkeys(base) | ours), Snapshot(repo, new)
        outcome = Rebaser(repo).carry(change, target)
        applied = exact(outcome.patch, target) if outcome.patch else {}

    told = describe(outcome.evidence())
    assert (outcome.status, {hunk.step for hunk in outcome.hunks}) == (case["status"], set(case["steps"])), (
        told
    )
    assert (outcome.patch == change.patch) == (outcome.status == "clean") or outcome.status == "review"
    if result:
        assert {path: file for path, file in (as_files(onto) | applied).items() if file} == as_files(result)
        assert as_files(onto) | applied == as_files(onto) | outcome.after
    else:
        assert outcome.patch is None


def test_the_manual_names_every_step_and_check():
    manual = (Path(__file__).parents[2] / "docs/rebasing.md").read_text()
    assert [name for name in (*Step, *PatchCheck) if f"`{name}`" not in manual] == []
