"""Rebases that patchhub does not get right yet, laid out as in `cases`.

`result` is what a person would make. `status` is today's verdict: if that changes, either the case now passes
and belongs in `cases`, or a result that was held back is now served wrong.
"""

import tomllib
from pathlib import Path

import pytest

from patchhub.rebase import Rebaser
from patchhub.upstream.git.repo import Repo, Snapshot
from tests.rebase.kit import as_files, carried
from tests.rebase.test_cases import tree

FAILURES = Path(__file__).parent / "known_failures"


@pytest.mark.parametrize("name", sorted(path.name for path in FAILURES.iterdir()))
def test_it_fails_as_it_did(name, upstream):
    base, ours, onto, result = (tree(FAILURES / name / side) for side in ("base", "ours", "onto", "result"))
    old, new = upstream.commit(base), upstream.commit(dict.fromkeys(base) | onto)

    with Repo(upstream.path) as repo:
        outcome = Rebaser(repo).carry(carried(repo, old, ours), Snapshot(repo, new))

    made = {path: file for path, file in (as_files(onto) | outcome.after).items() if file}
    assert made != as_files(result), "This passes now. Move it to cases/."
    assert outcome.status == tomllib.loads((FAILURES / name / "case.toml").read_text())["status"]
