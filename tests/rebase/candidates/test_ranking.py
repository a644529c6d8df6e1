import pytest

from patchhub.rebase.candidates.ranking import CandidateBuild, Rank, rank

CURES, PASSED = CandidateBuild("passed", cures=["no member x"]), CandidateBuild("passed")
FAILED, UNTESTED = CandidateBuild("failed"), CandidateBuild("untested")


@pytest.mark.parametrize(
    ("builds", "patch", "suggested_drop", "drop"),
    [
        ([CURES, PASSED], Rank.CURES, Rank.CURED_UPSTREAM, Rank.CURED_UPSTREAM),
        ([PASSED], Rank.COMPILES, Rank.UNKNOWN, Rank.UNFOUNDED),
        ([], Rank.UNKNOWN, Rank.UNKNOWN, Rank.UNFOUNDED),
        ([CURES, UNTESTED], Rank.UNKNOWN, Rank.UNKNOWN, Rank.UNFOUNDED),
        ([CandidateBuild("error")], Rank.UNKNOWN, Rank.UNKNOWN, Rank.UNFOUNDED),
        ([CandidateBuild("failed", is_to_blame=False)], Rank.UNKNOWN, Rank.UNKNOWN, Rank.UNFOUNDED),
        ([CURES, FAILED], Rank.FAILS, Rank.FAILS, Rank.UNFOUNDED),
    ],
)
def test_every_toolchain_counts_and_a_drop_needs_a_cure(builds, patch, suggested_drop, drop):
    assert rank(builds, is_drop=False, is_suggested=True) == patch
    assert rank(builds, is_drop=True, is_suggested=True) == suggested_drop
    assert rank(builds, is_drop=True, is_suggested=False) == drop
