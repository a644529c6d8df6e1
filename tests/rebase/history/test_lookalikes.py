"""Histories in which upstream only seems to have the patch, or has a part of it."""

import pytest

from patchhub.diff import exact, render
from patchhub.rebase import PatchOnBase, Rebaser
from patchhub.upstream.git.repo import Repo, Snapshot
from tests.rebase.kit import FIXED, POOL, REWRITTEN, as_files, carry
from tests.support import patchhub

SUBJECT = "Pin the pool's memory for newer drivers"
MESSAGE = f"From: Test <test@example.org>\nSubject: [PATCH] {SUBJECT}\n\n"
BOTH = FIXED.replace("device_free(", "device_free_pinned(")
LOOP = "def run(jobs):\n    for job in jobs:\n        start(job)\n    flush(jobs)\n"
COPY = POOL.replace("pool_close", "arena_close")


@pytest.fixture(autouse=True)
def _first_release(upstream):
    upstream.commit({"pool.c": POOL, "copy.c": COPY, "run.py": LOOP, "NEWS": "1\n"}, tag="v1")


def test_the_rest_is_proposed_when_a_commit_of_the_same_subject_has_only_a_part(upstream):
    upstream.commit({"pool.c": FIXED, "NEWS": "2\n"}, SUBJECT)

    outcome = carry(upstream, {"pool.c": BOTH}, message=MESSAGE)

    assert (outcome.status, outcome.after) == ("review", as_files({"pool.c": BOTH}))
    assert [hunk.step for hunk in outcome.hunks] == ["already-upstream", "left-out"]


def test_the_other_commits_of_a_mailbox_are_kept(upstream):
    first = upstream.diff({"pool.c": FIXED})
    upstream.commit({"pool.c": FIXED}, SUBJECT, tag="v2")
    mails = {SUBJECT: first, "Free the pinned memory": upstream.diff({"pool.c": BOTH})}
    head = "From {} Mon Sep 17 00:00:00 2001\nFrom: Test <test@example.org>\nSubject: [PATCH] {}\n\n---\n"
    mailbox = b"".join(head.format("1" * 40, subject).encode() + diff for subject, diff in mails.items())

    answer = patchhub("rebase", "-", "--repo", upstream.path, "--onto", "v2", "--json", stdin=mailbox).json

    assert [hunk["status"] for hunk in answer["hunks"]] == ["upstreamed", "rebased"]


@pytest.mark.parametrize(
    ("path", "old", "ours", "theirs"),
    [
        ("pool.c", "= size;", "= size > limit ? limit : size;", "= size < limit ? limit : size;"),
        ("pool.c", "= size;", "= round_up(size, 4096);", "= round_up(size, 512);"),
        ("run.py", "    flush", "        close(job)\n    flush", "    close(job)\n    flush"),
    ],
    ids=["comparison", "number", "indentation"],
)
def test_the_same_subject_and_words_with_another_meaning_need_a_person(upstream, path, old, ours, theirs):
    text = (upstream.path / path).read_text()
    upstream.commit({path: text.replace(old, theirs)}, SUBJECT)

    assert carry(upstream, {path: text.replace(old, ours)}, message=MESSAGE).status == "review"


def test_a_fix_that_was_undone_among_other_changes_needs_a_person(upstream):
    upstream.commit({"pool.c": FIXED}, SUBJECT)
    upstream.commit({"pool.c": "// Pools.\n" + POOL}, "Tidy up")
    upstream.commit({"pool.c": REWRITTEN})

    assert [doubt.check for doubt in carry(upstream, {"pool.c": FIXED}).doubts] == ["undone"]


def test_one_hunk_undone_among_other_changes_needs_a_person(upstream):
    upstream.commit({"pool.c": BOTH})
    upstream.commit({"pool.c": "// Pools.\n" + FIXED}, "Tidy up")

    assert [doubt.check for doubt in carry(upstream, {"pool.c": BOTH}).doubts] == ["undone"]


def test_a_file_that_came_back_is_not_deleted_upstream(upstream):
    upstream.commit({"pool.c": None})
    upstream.commit({"pool.c": REWRITTEN})

    assert carry(upstream, {"pool.c": None}).status == "review"


def test_a_fix_to_a_copy_of_the_file_is_not_the_fix(upstream):
    upstream.commit({"copy.c": FIXED.replace("pool_close", "arena_close")}, SUBJECT)
    upstream.commit({"pool.c": REWRITTEN})

    assert carry(upstream, {"pool.c": FIXED}, message=MESSAGE).status in {"review", "conflict"}


def test_a_patch_is_not_clean_if_a_file_that_it_only_copies_has_changed(upstream):
    base, onto = upstream.commit({}), upstream.commit({"pool.c": REWRITTEN})
    edit = render(as_files({"pool.c": POOL}), as_files({"pool.c": FIXED}), b"")
    head = b"diff --git a/pool.c b/new.c\ncopy from pool.c\ncopy to new.c\n--- a/pool.c\n+++ b/new.c\n"
    carried = PatchOnBase(head + edit[edit.index(b"@@") :], as_files({"pool.c": POOL, "new.c": None}), base)

    with Repo(upstream.path) as repo:
        outcome = Rebaser(repo).carry(carried, Snapshot(repo, onto))
        assert exact(outcome.patch, Snapshot(repo, onto)) == as_files({"new.c": FIXED})


def test_the_first_release_is_a_final_one_where_there_is_one(upstream):
    upstream.commit({"pool.c": FIXED}, tag="v2.0.rc0")
    assert carry(upstream, {"pool.c": FIXED}).origin.first_release == "v2.0.rc0"

    upstream.commit({"NEWS": "2\n"}, tag="v2.0")
    assert carry(upstream, {"pool.c": FIXED}).origin.first_release == "v2.0"


@pytest.mark.parametrize(("onto", "status"), [("v2", "upstreamed"), ("v1", "clean")])
def test_the_base_may_already_have_the_patch(upstream, tmp_path, onto, status):
    (tmp_path / "fix.patch").write_bytes(upstream.diff({"pool.c": FIXED}))
    upstream.commit({"pool.c": FIXED}, tag="v2")
    options = ("--repo", upstream.path, "--from", "v2", "--onto", onto, "--json")

    answer = patchhub("rebase", tmp_path / "fix.patch", *options).json

    assert (answer["status"], answer["warnings"]) == (status, ["The base already has this patch."])


def test_a_file_is_followed_when_a_link_takes_its_place(upstream):
    upstream.write({"pool.c": None, "src/pool.c": POOL})
    (upstream.path / "pool.c").symlink_to("src/pool.c")
    upstream.commit({})
    outcome = carry(upstream, {"pool.c": FIXED})
    assert (outcome.status, outcome.after) == ("rebased", as_files({"src/pool.c": FIXED}))
