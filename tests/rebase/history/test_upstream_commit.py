"""Finding a patch in upstream's history, and refusing what only looks like it."""

import pytest

from patchhub.rebase import PatchOnBase, Rebaser, describe
from patchhub.upstream.git.repo import Repo, Snapshot
from tests.rebase.kit import FIXED, POOL, REWRITTEN, carried, carry

SUBJECT = "Pin the pool's memory for newer drivers"
MESSAGE = f"From: Test <test@example.org>\nSubject: [PATCH] {SUBJECT}\n\n"
OURS = {"pool.c": FIXED}
BOTH = FIXED.replace("device_free(", "device_free_pinned(")


@pytest.fixture(autouse=True)
def _first_release(upstream):
    upstream.commit({"pool.c": POOL, "NEWS": "1\n"}, tag="v1")


@pytest.mark.parametrize(
    "later",
    [
        {},
        {"pool.c": FIXED.replace("NUMA_ANY", "numa_node()")},
        {"pool.c": REWRITTEN},
        {"pool.c": None, "src/memory.c": FIXED},
        {"pool.c": None},
    ],
    ids=["kept", "edited", "rewritten", "moved", "deleted"],
)
def test_a_squashed_fix_is_found_whatever_came_after(upstream, later):
    upstream.commit({"NEWS": "2\n"}, tag="v2")
    fix = upstream.commit({"pool.c": FIXED, "NEWS": "3\n"}, "Several fixes", tag="v3")
    upstream.commit(later, tag="v4")

    evidence = carry(upstream, OURS).evidence()

    assert (evidence["status"], evidence["upstream_commit"], evidence["first_release"]) == (
        "upstreamed",
        fix,
        "v3",
    )
    assert f"{fix[:12]} Several fixes (found by content)" in describe(evidence)
    assert carry(upstream, OURS, "v2").status == "clean"


@pytest.mark.parametrize("by", ["subject", "pull request", "commit id"])
def test_a_name_leads_to_a_fix_made_after_the_file_moved(upstream, by):
    upstream.commit({"pool.c": None, "src/memory.c": POOL})
    fix = upstream.commit({"src/memory.c": FIXED}, f"{SUBJECT} (#41)")
    upstream.commit({"src/memory.c": None})
    origins = {
        "subject": {"message": MESSAGE},
        "pull request": {"pulls": (41,)},
        "commit id": {"commits": (fix,)},
    }

    outcome = carry(upstream, OURS, **origins[by])

    assert (outcome.status, outcome.origin.commit, outcome.origin.found_by) == ("upstreamed", fix, by)


def test_a_revised_version_with_the_same_subject_counts(upstream):
    upstream.commit({"pool.c": FIXED.replace("size, flags, NUMA_ANY", "NUMA_ANY, size, flags")}, SUBJECT)
    assert carry(upstream, OURS, message=MESSAGE).status == "upstreamed"
    assert carry(upstream, OURS).status == "review"


def test_the_same_subject_with_other_lines_needs_a_person(upstream):
    upstream.commit({"driver.c": "int pin_all = 1;\n"}, SUBJECT)
    outcome = carry(upstream, OURS, message=MESSAGE)
    assert (outcome.status, outcome.patch, outcome.doubts[0].check) == ("review", b"", "other-form")


def test_a_commit_that_the_patch_merely_cites_is_not_its_origin(upstream):
    cited = upstream.commit({"NEWS": "2\n"})
    outcome = carry(upstream, OURS, message=f"Needed since https://example.org/commit/{cited}\n")
    assert (outcome.status, outcome.origin) == ("clean", None)


def test_the_same_edit_in_another_function_is_not_the_fix(upstream):
    twin = POOL[POOL.index("int pool_open") : POOL.index("void")].replace("pool_open", "cache_open")
    upstream.commit({"pool.c": POOL + twin}, tag="v2")
    upstream.commit(
        {"pool.c": POOL + twin.replace("alloc(size, flags)", "alloc_pinned(size, flags, NUMA_ANY)")}
    )
    outcome = carry(upstream, {"pool.c": FIXED + twin}, base="v2")
    assert (outcome.status, outcome.origin) == ("clean", None)


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(("later", "status"), [({}, "clean"), ({"pool.c": REWRITTEN}, "conflict")])
def test_a_reverted_commit_does_not_count(upstream, declared, later, status):
    fix = upstream.commit(OURS, SUBJECT, tag="v2")
    if declared:
        upstream.commit({"pool.c": POOL, "NEWS": "2\n"}, f"Back out\n\nThis reverts commit {fix}.")
    else:
        upstream.commit({"pool.c": POOL}, "Back out")
    upstream.commit(later)

    outcome = carry(upstream, OURS, message=MESSAGE)

    assert (outcome.status, outcome.origin) == (status, None)
    assert carry(upstream, OURS, "v2", MESSAGE).status == "upstreamed"


def test_a_revert_that_was_reverted_counts_again(upstream):
    upstream.commit(OURS, SUBJECT)
    upstream.git("revert", "HEAD")
    upstream.git("revert", "HEAD")
    upstream.commit({"pool.c": None})
    assert carry(upstream, OURS, message=MESSAGE).status == "upstreamed"


def test_a_partly_undone_fix_needs_a_person(upstream):
    upstream.commit({"pool.c": BOTH}, SUBJECT)
    upstream.commit({"pool.c": FIXED, "NEWS": "2\n"}, "Tidy")
    outcome = carry(upstream, {"pool.c": BOTH})
    assert (outcome.status, outcome.doubts[0].check) == ("review", "undone")


def test_a_fix_on_another_branch_does_not_count(upstream):
    upstream.commit(OURS, SUBJECT, tag="v2")
    upstream.git("checkout", "-q", "v1")
    upstream.commit({"pool.c": REWRITTEN}, tag="v1.1")
    assert carry(upstream, OURS, "v1.1", MESSAGE).status == "conflict"


def test_releases_stand_in_for_the_history_that_archives_lack(upstream):
    releases = []
    for name, text in (("1", POOL), ("2", POOL + "\n"), ("3", FIXED), ("4", REWRITTEN)):
        upstream.write({"pool.c": text})
        releases.append((name, upstream.git("commit-tree", "-m", "Import", upstream.git("write-tree"))))
    with Repo(upstream.path) as repo:
        change = carried(repo, releases[0][1], OURS)
        found = [Rebaser(repo, releases).carry(change, Snapshot(repo, c)).evidence() for _, c in releases]

    assert [evidence["status"] for evidence in found] == ["clean", "clean", "upstreamed", "upstreamed"]
    assert (found[3]["first_release"], found[3]["upstream_commit"]) == ("3", None)


@pytest.mark.parametrize("base", [None, "f" * 40])
def test_the_recorded_files_suffice_when_the_base_is_unknown_or_gone(upstream, base):
    fix = upstream.commit(OURS)
    head = upstream.commit({"pool.c": REWRITTEN})
    with Repo(upstream.path) as repo:
        change = carried(repo, "v1", OURS)
        outcome = Rebaser(repo).carry(PatchOnBase(change.patch, change.before, base), Snapshot(repo, head))
    assert (outcome.status, outcome.origin.commit) == ("upstreamed", fix)


def test_a_conflict_shows_three_sides_and_the_commit_that_broke_it(upstream):
    upstream.commit({"pool.c": POOL + "int version;\n"})
    breaker = upstream.commit({"pool.c": REWRITTEN}, "Use an arena")
    upstream.commit({"pool.c": "// Pools.\n" + REWRITTEN})

    outcome = carry(upstream, {"pool.c": BOTH})

    hunk = outcome.evidence()["hunks"][0]
    assert hunk["broken_by"] == {"commit": breaker, "subject": "Use an arena"}
    assert ("device_alloc(" in hunk["old"], "arena_take" in hunk["upstream"], "NUMA_ANY" in hunk["ours"]) == (
        True,
    ) * 3
    marked = outcome.marked["pool.c"].data.decode()
    assert [line[0] for line in marked.splitlines() if line[:7] in {c * 7 for c in "<|=>"}] == list("<|=>")
    assert "device_free_pinned" in marked


def test_a_missing_blob_in_history_stops_nothing(upstream):
    upstream.commit({"pool.c": POOL + "int lost;\n", "big.c": "int big;\n"})
    lost = [upstream.git("rev-parse", f"HEAD:{name}") for name in ("pool.c", "big.c")]
    upstream.commit({"pool.c": REWRITTEN})
    for blob in lost:
        (upstream.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert carry(upstream, OURS).status == "conflict"


def test_equal_states_of_the_touched_files_are_computed_once(upstream):
    commits = [upstream.commit({"pool.c": POOL + "int a;\n", "NEWS": f"{n}\n"}) for n in range(2)]
    with Repo(upstream.path) as repo:
        rebaser, change = Rebaser(repo), carried(repo, "v1", OURS)
        first, second = (rebaser.carry(change, Snapshot(repo, commit)) for commit in commits)
    assert first is second


@pytest.mark.parametrize(
    ("theirs", "status"), [(b"\0old", "clean"), (b"\0ours", "upstreamed"), (b"\0new", "conflict")]
)
def test_a_binary_file_is_taken_whole_or_not_at_all(upstream, theirs, status):
    upstream.commit({"logo.bin": b"\0old"}, tag="v2")
    upstream.commit({"logo.bin": theirs})
    assert carry(upstream, {"logo.bin": b"\0ours"}, base="v2").status == status
