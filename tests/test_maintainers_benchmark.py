"""The scorer of benchmarks/maintainers, on an invented upstream and layer, with the real tools."""

from collections import Counter

import pytest

from benchmarks.maintainers.__main__ import DIFFERS, PERSON, PROPOSED, RIGHT, WRONG, grade
from benchmarks.maintainers.cases import HALVES, Case, read_cases
from tests.rebase.kit import FIXED, POOL
from tests.support import GitRepo

NEAR = POOL.replace("default_flags()", "pool_flags(pool)")
SAME_LINE = POOL.replace("pool->memory = ", "pool->base = ")


def fixed(text):
    return text.replace("device_alloc(size, flags)", "device_alloc_pinned(size, flags, NUMA_ANY)")


@pytest.mark.debian
@pytest.mark.parametrize(
    ("kind", "new", "answer", "grades"),
    [
        ("refreshed", NEAR, fixed(NEAR), {"patchhub": RIGHT, "git": PERSON, "wiggle": RIGHT}),
        ("adapted", SAME_LINE, fixed(SAME_LINE), {"patchhub": PROPOSED}),
        ("adapted", NEAR, fixed(NEAR) + "int pinned;\n", {"wiggle": DIFFERS}),
        ("upstreamed", FIXED, None, {"git": RIGHT, "wiggle": RIGHT}),
        ("upstreamed", NEAR, None, {"wiggle": WRONG}),
    ],
)
def test_grades(upstream, tmp_path, kind, new, answer, grades):
    layer = GitRepo(tmp_path / "layer")
    old = upstream.commit({"pool.c": POOL})
    layer.commit({"fix.patch": upstream.diff({"pool.c": FIXED})})
    onto = upstream.commit({"pool.c": new})
    bump = layer.commit({"fix.patch": answer and upstream.diff({"pool.c": answer})})
    for name, repo in (("a+upstream", upstream), ("a+layer", layer)):
        repo.git("clone", "-q", "--bare", ".", str(tmp_path / name / "repo"))
    case = Case("pool", kind, "a/upstream", old, onto, "a/layer", bump, "fix.patch", answer and "fix.patch")

    assert {tool: grade(case, tool, tmp_path, archives=False)[0] for tool in grades} == grades


def test_each_half_is_large_and_has_its_own_upstreams():
    cases = read_cases()
    assert min(Counter(case.half for case in cases)[half] for half in HALVES) >= 200
    assert len({(case.upstream, case.half) for case in cases}) == len({case.upstream for case in cases})
