"""A rebase refuses files that would fill the memory, and is not stopped by those that it need not merge."""

import pytest

from tests.kit import OVEN, oven
from tests.limits.kit import capped, refusal

HUGE = 300 << 20


@pytest.fixture
def rebase(upstream, tmp_path):
    upstream.commit(oven() | {"door.c": OVEN}, tag="v1")
    (tmp_path / "fix.patch").write_bytes(upstream.diff(oven(s5=50) | {"door.c": oven(s9=0)["oven.c"]}))
    return ["rebase", tmp_path / "fix.patch", "--repo", upstream.path, "--from", "v1", "--onto", "v2"]


@pytest.mark.parametrize("padding", ["x\n" * 1_100_000, ("x" * 9999 + "\n") * 3500], ids=["lines", "bytes"])
def test_the_touched_files_count_together(upstream, rebase, padding):
    upstream.commit({"oven.c": OVEN + padding, "door.c": OVEN + padding}, tag="v2")
    assert "limit of 2,000,000 lines or 64 MB" in refusal(*rebase)


def test_a_huge_file_is_not_read(upstream, rebase):
    upstream.commit({"oven.c": b"\n" * HUGE}, tag="v2")
    assert "oven.c is larger than the limit" in refusal(*rebase)


def test_a_search_for_moved_code_passes_over_a_huge_file(upstream, rebase):
    others = {f"part_{n}.c": f"int part_{n};\n" for n in range(100)}
    upstream.commit({"a_table.c": b"\n" * HUGE, "oven.c": None, "stove.c": OVEN} | others, tag="v2")
    assert capped(*rebase, "--json").json["status"] in {"rebased", "review"}
