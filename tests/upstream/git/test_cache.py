"""Damage, kills, full disks and clean-up, on real mirrors."""

import os
import random
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from patchhub.errors import PatchhubError, StoppedError
from patchhub.upstream.archives.commits import Archives
from patchhub.upstream.git import mirror
from patchhub.upstream.git.mirror import GitUpstream
from patchhub.upstream.git.pruning import prune
from patchhub.upstream.git.repo import Snapshot
from tests.kit import oven, tarball
from tests.support import patchhub

NOISE = random.Random(1).randbytes(400_000)
UPDATE = """
import pathlib, sys
from patchhub.upstream.git.mirror import GitUpstream
GitUpstream(sys.argv[1], pathlib.Path(sys.argv[2])).update()
"""


@pytest.fixture
def url(upstream):
    upstream.commit(oven() | {"noise": NOISE}, tag="v1.0")
    return f"file://{upstream.path}"


def read(url, cache, revision="v1.0"):
    git = GitUpstream(url, cache)
    try:
        commit = git.commit(revision)
        git.repo.run("log", commit)
        return Snapshot(git.repo, commit).read("noise").data
    finally:
        git.close()


def overwrite(folder, pattern, change):
    (path,) = folder.glob(pattern)
    data = path.read_bytes()
    path.unlink()
    path.write_bytes(change(data))


DAMAGE = {
    "a blob": lambda it: overwrite(it, "objects/pack/*.pack", lambda b: b[:9000] + b"junk" + b[9004:]),
    "a commit": lambda it: overwrite(it, "objects/pack/*.pack", lambda b: b[:30] + b"junk" + b[34:]),
    "a cut pack": lambda it: overwrite(it, "objects/pack/*.pack", lambda b: b[:9000]),
    "an empty index": lambda it: overwrite(it, "objects/pack/*.idx", lambda _: b""),
    "no packs": lambda it: shutil.rmtree(it / "objects/pack"),
    "no objects": lambda it: shutil.rmtree(it / "objects"),
    "no refs": lambda it: shutil.rmtree(it / "refs"),
    "a ref": lambda it: (it / "refs/tags/v1.0").write_text("junk"),
    "a ref to nothing": lambda it: (it / "refs/tags/v1.0").write_text("1" * 40),
    "packed refs": lambda it: (it / "packed-refs").write_text("junk"),
    "HEAD": lambda it: (it / "HEAD").write_text(""),
    "config": lambda it: (it / "config").write_text("[junk"),
    "half made": lambda it: [(it / name).unlink() for name in ("sound", "HEAD")],
    "locks": lambda it: [
        (it / f"{name}.lock").touch() for name in ("packed-refs", "config", "refs/heads/main")
    ],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_mirror_is_named_or_healed_and_the_next_use_works(url, upstream, tmp_path, damage):
    cache = tmp_path / "cache"
    read(url, cache)
    DAMAGE[damage](*cache.glob("mirrors/*"))
    upstream.commit(oven(s3=33))
    outcome = None
    try:
        outcome = read(url, cache)
    except PatchhubError as error:
        outcome = error.message
    assert outcome == NOISE or (damage != "locks" and f"copy of {url} is damaged" in outcome), outcome
    assert read(url, cache) == NOISE


def test_a_damaged_mirror_gives_no_verdict_and_the_next_night_does(cli, package, tmp_path):
    cli("package", "set", "oven", "--git", f"file://{package.path}")
    patch = package.diff(oven(s5=50))
    package.commit(oven(s3=33), tag="v1.1")
    cli.add("hot", patch)
    overwrite(tmp_path, "home/cache/mirrors/*/objects/pack/*.pack", lambda data: data[:-50])
    assert "is damaged" in cli.night(code=1)[0]["message"]
    assert [it["kind"] for it in cli.night()] == ["rebased"]


def test_a_file_that_git_cuts_short_is_not_taken_for_whole(url, upstream):
    blob = upstream.git("rev-parse", "HEAD:noise")
    overwrite(upstream.path, f".git/objects/{blob[:2]}/{blob[2:]}", lambda data: data[:200_000])
    with pytest.raises(PatchhubError, match="lacks the content of noise"):
        read(str(upstream.path), upstream.path)


def test_other_failures_cost_no_mirror_even_with_an_odd_history(url, upstream, inside, tmp_path):
    odd = f"tree {upstream.git('rev-parse', 'HEAD^{tree}')}\nauthor A <a> 1 +9\ncommitter A 1 +0000\n\nOdd\n"
    made = upstream.raw("hash-object", "-w", "--literally", "-tcommit", "--stdin", data=odd.encode())
    upstream.git("tag", "odd", made.decode().strip())
    git = GitUpstream(f"{inside.url}/upstream", tmp_path / "cache")
    git.update()
    inside.answers = [(403, {})]
    with pytest.raises(PatchhubError, match=r"Cannot reach.*403"):
        git.fetch_ref("refs/pull/1/head")
    with pytest.raises(PatchhubError, match="git failed"):
        git.repo.run("log", "nothing")
    assert (git.repo.git_dir / "sound").exists()


def test_a_fetch_ends_with_its_killed_worker_and_leaves_nothing_stuck(url, inside, tmp_path):
    cache, halfway, hung_up = tmp_path / "cache", threading.Event(), threading.Event()

    def stall(out, content):
        if len(content) > len(NOISE) and not halfway.is_set():
            out.write(content[:200_000])
            halfway.set()
            with suppress(OSError):
                for byte in content[200_000:200_600]:
                    out.write(bytes([byte]))
                    time.sleep(0.1)
                return b""
            hung_up.set()
        return content

    inside.on_content, url = stall, f"{inside.url}/upstream"
    with subprocess.Popen([sys.executable, "-c", UPDATE, url, cache]) as worker:
        try:
            assert halfway.wait(60)
            (stopping := threading.Event()).set()
            with pytest.raises(StoppedError):  # one that waits for its turn can still be stopped
                GitUpstream(url, cache, stopping=stopping).fetch_ref("refs/tags/v1.0")
        finally:
            worker.kill()
    assert hung_up.wait(30)
    assert read(url, cache) == NOISE
    assert not list(cache.glob("**/tmp_*"))


def test_users_of_one_cache_and_its_clean_up_do_not_disturb_each_other(url, tmp_path):
    cache = tmp_path / "cache"
    with ThreadPoolExecutor(3) as pool:
        reads = [pool.submit(read, url, cache) for _ in range(9)]
        while not all(it.done() for it in reads):
            prune(cache, 0)
            time.sleep(0.005)
    assert [it.result() for it in reads] == [NOISE] * 9


def test_pruning_takes_only_what_is_old_and_closed(url, tmp_path):
    cache = tmp_path / "cache"
    assert prune(cache, 30) == ([], 0)
    read(url, cache)
    held = Archives("oven", cache)
    assert prune(cache, 30) == ([], 0)
    for mark in cache.glob("*/*/sound"):
        os.utime(mark, (0, time.time() - 31 * 86400))
    (name,), size = prune(cache, 30)
    assert name.startswith("mirrors/upstream-")
    assert size > len(NOISE)
    assert list(cache.glob("*/*")) == [held.repo.git_dir]


def test_packs_do_not_pile_up_and_a_pin_outlives_its_tag(url, upstream, tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "_MAX_PACKS", 1)
    git = GitUpstream(url, tmp_path / "cache")
    pinned = upstream.commit(oven(s1=0))
    for number in range(4):
        git.update()
        upstream.git("commit", "-q", "--amend", "-m", str(number))
    assert len(list(git.repo.git_dir.glob("objects/pack/*.pack"))) < 4
    assert git.repo.find(pinned)


@pytest.mark.root
@pytest.mark.parametrize("kind", ["git", "tarball"])
def test_a_full_disk_is_named_and_the_next_run_recovers(cli, url, upstream, tmp_path, monkeypatch, kind):
    (cache := tmp_path / "small").mkdir()
    (tmp_path / "oven-1.0.tgz").write_bytes(tarball(oven() | {"noise": NOISE.hex()}))
    monkeypatch.setenv("PATCHHUB_CACHE", str(cache))
    cli("package", "add", "oven", f"--{kind}", url if kind == "git" else tmp_path / "oven-{version}.tgz")
    patch = upstream.diff(oven(s5=50))
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", cache], check=True)
    try:
        for free in (0, 200_000, *([1_400_000] if kind == "tarball" else [])):
            (cache / "filler").write_bytes(b"")
            (cache / "filler").write_bytes(bytes(shutil.disk_usage(cache).free - free))
            assert f"disk of the cache {cache} is full" in cli.add("hot", patch, code=3).err
            assert shutil.disk_usage(cache).free > free - 50_000
        (cache / "filler").unlink()
        cli.add("hot", patch)
        assert cli.names("1.0") == ["hot"]
    finally:
        subprocess.run(["umount", "--lazy", cache], check=True)


@pytest.mark.parametrize(
    ("script", "cause"), [("echo git version 2.36.1", "2.36.1 is too old"), ("", "not found")]
)
def test_an_old_or_missing_git_is_named(url, tmp_path, monkeypatch, script, cause):
    if script:
        (tmp_path / "git").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    answer = patchhub("capture", tmp_path, "--repo", url, "--output", tmp_path / "out")
    assert (answer.code, cause in answer.err) == (3, True), answer
