"""`rebase` and `range` as a user runs them, and how the base is found."""

import re

import pytest

from patchhub.diff import read_patch
from patchhub.errors import InputError, RefusedError
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.quilt import Quilt
from patchhub.rebase.history.find_base import PatchInput, find_base
from patchhub.upstream.git.repo import Repo
from tests.rebase.kit import FIXED, POOL, REWRITTEN
from tests.support import patchhub

MESSAGE = b"From: Test <test@example.org>\nSubject: [PATCH] Pin the memory\n\nNewer drivers want it.\n\n"
NEIGHBOUR = ("int flags", "unsigned flags")


@pytest.fixture
def patch(upstream, tmp_path):
    upstream.commit({"pool.c": REWRITTEN}, tag="v0.9")
    upstream.commit({"pool.c": POOL}, tag="v1.0")
    path = tmp_path / "fix.patch"
    path.write_bytes(MESSAGE + upstream.diff({"pool.c": FIXED}))
    upstream.commit({"pool.c": "// Pools.\n" + POOL}, tag="v1.1")
    upstream.commit({"pool.c": POOL.replace(*NEIGHBOUR)}, tag="v1.2")
    upstream.commit({"pool.c": POOL.replace("->memory =", "->base =")}, tag="v1.9")
    upstream.commit({"pool.c": FIXED}, "Pin it", tag="v1.10")
    return path


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_rebased_patch_keeps_its_message_and_the_repository_is_only_read(upstream, patch, tmp_path):
    before, out = stamps(upstream.path), tmp_path / "out.patch"
    answer = patchhub("rebase", patch, "--repo", upstream.path, "--onto", "v1.2", "--output", out, "--json")

    assert (answer.code, answer.json["status"], answer.json["base"]) == (0, "rebased", "v1.0")
    assert stamps(upstream.path) == before
    assert out.read_bytes().startswith(MESSAGE.rstrip())
    upstream.git("checkout", "-q", "v1.2")
    upstream.git("apply", str(out))
    assert (upstream.path / "pool.c").read_text() == FIXED.replace(*NEIGHBOUR)


def test_a_clean_patch_keeps_its_bytes_and_a_url_will_do(upstream, patch, tmp_path):
    options = ("--repo", upstream.path.as_uri(), "--from", "v1.0", "--onto", "v1.1", "-o", tmp_path / "out")
    answer = patchhub("rebase", "-", *options, stdin=patch.read_bytes())
    assert (answer.code, answer.out.partition(":")[0]) == (0, "clean")
    assert (tmp_path / "out").read_bytes() == patch.read_bytes()


def test_a_proposal_never_replaces_the_patch(upstream, patch):
    original = patch.read_bytes()
    answer = patchhub("rebase", patch, "--repo", upstream.path, "--onto", "v1.9", "--output", patch)
    assert (answer.code, patch.read_bytes()) == (1, original)
    assert b"+    pool->base = device_alloc_pinned" in patch.with_name("fix.patch.proposal").read_bytes()


def test_a_conflict_writes_no_patch_and_opens_a_work_tree(upstream, patch, tmp_path):
    options = ("--onto", "v0.9", "--output", tmp_path / "out", "--work-tree", tmp_path / "work")
    answer = patchhub("rebase", patch, "--repo", upstream.path, *options)
    assert (answer.code, (tmp_path / "out").exists()) == (1, False)
    assert "arena_take" in answer.out
    assert "<<<<<<< upstream" in (tmp_path / "work/pool.c").read_text()


def test_a_wrong_base_is_named(upstream, patch):
    answer = patchhub("rebase", patch, "--repo", upstream.path, "--from", "v0.9", "--onto", "v1.2")
    assert (answer.code, "On v0.9: fix.patch does not fit" in answer.err) == (1, True)


def test_range_goes_back_as_well_as_forward(upstream, patch):
    found = patchhub("range", patch, "--repo", upstream.path, "--json").json
    assert [r["status"] for r in found["releases"]] == [
        "conflict",
        "clean",
        "clean",
        "rebased",
        "review",
        "upstreamed",
    ]
    assert (found["breaks_before"], found["fits"], found["breaks_after"]) == (
        "v0.9",
        ["v1.0", "v1.2"],
        "v1.9",
    )
    assert (found["upstream_from"], found["upstream_commit"]) == ("v1.10", upstream.git("rev-parse", "HEAD"))


def test_a_series_is_written_whole_or_not_at_all(upstream, patch, tmp_path):
    folder, out = tmp_path / "patches", tmp_path / "out"
    folder.mkdir()
    upstream.git("checkout", "-q", "v1.0")
    (folder / "fix.patch").write_bytes(patch.read_bytes())
    upstream.commit({"pool.c": FIXED})
    last = FIXED.replace("device_free(", "device_free_pinned(")
    (folder / "free.patch").write_bytes(re.sub(rb" [ab]/", b" ", upstream.diff({"pool.c": last})))
    (folder / "series").write_text("# Drivers\nfix.patch\nfree.patch -p0 # sent in May\n")
    command = ("rebase", folder, "--repo", upstream.path, "--output", out, "--json", "--onto")

    stuck = patchhub(*command, "v1.9")
    assert (stuck.code, [p["status"] for p in stuck.json["patches"]]) == (1, ["review", "blocked"])
    assert [path.name for path in out.iterdir()] == ["fix.patch.proposal"]

    assert patchhub(*command, "v1.9", "--accept", "fix.patch").code == 0
    assert (out / "series").read_text() == "# Drivers\nfix.patch\nfree.patch # sent in May\n"
    upstream.git("checkout", "-q", "v1.9")
    upstream.git("apply", str(out / "fix.patch"), str(out / "free.patch"))
    assert (upstream.path / "pool.c").read_text() == last.replace("->memory =", "->base =")

    assert patchhub(*command, "v1.10").json["status"] == "rebased"
    assert (out / "series").read_text() == "# Drivers\nfree.patch # sent in May\n"


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("../fix.patch", "Line 1"),
        ("fix.patch -F3", "Line 1"),
        ("fix.patch\nfix.patch", "twice"),
        ("# none", "no patch"),
        ("gone.patch", "gone.patch"),
    ],
)
def test_a_bad_series_file_is_refused(patch, line, problem):
    patch.with_name("series").write_text(line)
    with pytest.raises(InputError, match=problem):
        Quilt(PackageFiles()).inputs(patch.with_name("series"), None, "")


def base_of(upstream, data):
    with Repo(upstream.path) as repo:
        return find_base(repo, [PatchInput("fix.patch", read_patch(data))], repo.commit("HEAD"))


def test_without_blob_ids_the_base_is_the_newest_release_that_fits_in_place(upstream, patch):
    base = base_of(upstream, re.sub(rb"index .*\n", b"", patch.read_bytes()))
    assert (base.name, base.found_by) == ("v1.0", "the newest release that it fits on its own line numbers")


def test_blob_ids_find_a_base_between_releases(upstream, patch):
    commit = upstream.commit({"pool.c": POOL + "int version;\n"})
    data = upstream.diff({"pool.c": FIXED + "int version;\n"})
    upstream.commit({"pool.c": REWRITTEN})
    assert base_of(upstream, data).commit == commit


def test_a_patch_that_fits_nowhere_is_refused(upstream, patch):
    with pytest.raises(RefusedError, match="fits no release"):
        base_of(upstream, patch.read_bytes().replace(b"pool", b"tank"))
