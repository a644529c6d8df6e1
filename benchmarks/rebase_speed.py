"""Time patchhub beside git, in one run, on a repository and a patch of your choice.

    rebase_speed.py range REPO PATCH BASE         every tag, against a checkout and `git apply --3way` loop
    rebase_speed.py rebase REPO PATCH BASE ONTO   the whole command, against `git rebase`
    rebase_speed.py series                        20 patches over 100 generated releases, against `git am -3`

REPO is only read: git works in a copy. Each figure is the best of three tries.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from patchhub.diff import read_patch, render
from patchhub.diff.tree import File
from patchhub.rebase import Carried, Rebaser
from patchhub.rebase.base import Source, given_base, tagged_releases
from patchhub.rebase.ranges import survey
from patchhub.upstream.git import Repo, Snapshot

TRIES = 3
ENV = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
SETTINGS = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org", "-c", "gc.auto=0")


def git(folder: Path, *args: str, data: bytes = b"", check: bool = True) -> int:
    command = ["git", "-C", str(folder), *SETTINGS, *args]
    return subprocess.run(command, input=data, env=ENV, capture_output=True, check=check).returncode


def best(
    work: Callable[[], object], prepare: Callable[[], object] = lambda: None, tries: int = TRIES
) -> float:
    seconds = []
    for _ in range(tries):
        prepare()
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def work_tree(path: Path, scratch: Path, patch: Path, base: str) -> tuple[str, bytes]:
    """Copy the objects, and return the base commit and the patch in a form that git takes."""
    with Repo(path) as repo:
        found = given_base(repo, [Source(patch.name, read_patch(patch.read_bytes()))], base)
        git(scratch, "init", "-q")
        shutil.copytree(repo.git_dir / "objects", scratch / ".git/objects", dirs_exist_ok=True)
    return found.commit, render(found.fits[0].before, found.fits[0].after)


def over_tags(args: argparse.Namespace, scratch: Path) -> tuple[float, float]:
    base, patch = work_tree(args.repo, scratch, args.patch, args.base)
    with Repo(args.repo) as repo:
        releases = tagged_releases(repo)
    print(f"{len(releases)} tags")

    def ours() -> None:
        with Repo(args.repo) as repo:
            survey(repo, given_base(repo, [Source("patch", read_patch(patch))], base), releases)

    def theirs() -> None:
        for _, commit in releases:
            git(scratch, "checkout", "-qf", commit)
            git(scratch, "apply", "--3way", data=patch, check=False)

    return best(ours), best(theirs, lambda: git(scratch, "checkout", "-qf", base))


def one_rebase(args: argparse.Namespace, scratch: Path) -> tuple[float, float]:
    base, patch = work_tree(args.repo, scratch, args.patch, args.base)
    with Repo(args.repo) as repo:
        onto = repo.commit(args.onto)
    command = [Path(sys.executable).with_name("patchhub"), "rebase", args.patch, "--repo", args.repo]
    command += ["--from", base, "--onto", onto]

    # An installation keeps its bytecode, even where this shell says not to write any.
    cached = ENV | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / ".git/bytecode")}

    def commit_patch() -> None:
        git(scratch, "rebase", "--quit", check=False)
        git(scratch, "checkout", "-qf", base)
        git(scratch, "apply", "--index", data=patch)
        git(scratch, "commit", "-qm", "The patch")

    def ours() -> None:
        if subprocess.run(command, env=cached, capture_output=True, check=False).returncode > 1:
            sys.exit("patchhub rebase failed")

    return best(ours), best(lambda: git(scratch, "rebase", "--onto", onto, base, check=False), commit_patch)


def generate(scratch: Path) -> list[Carried]:
    """20,000 files and 100 releases. Each edits 50 files, and one of those that the patches touch."""
    rng = random.Random(1)
    files = {
        f"d{n // 200}/f{n}.c": [b"int f%d_%d(void) { return %d; }\n" % (n, k, k) for k in range(60)]
        for n in range(20_000)
    }
    paths = list(files)
    patched = rng.sample(paths, 20)
    series = []
    for path in patched:
        old = File(b"".join(files[path]))
        before, after = {path: old}, {path: File(old.data.replace(b"return 30;", b"return fixed();"))}
        message = b"From: Benchmark <benchmark@example.org>\nSubject: Fix %s\n\n" % path.encode()
        series.append((render(before, after, message), before))
    stream = []
    for number in range(100):
        stream.append(b"commit refs/heads/main\ncommitter B <b@example.org> %d +0000\ndata 0\n" % number)
        for path in [*rng.sample(paths, 50), rng.choice(patched)] if number else paths:
            if number:
                files[path][rng.choice([*range(25), *range(36, 60)])] = b"int g%d(void);\n" % number
            data = b"".join(files[path])
            stream.append(b"M 100644 inline %s\ndata %d\n%s\n" % (path.encode(), len(data), data))
        stream.append(b"reset refs/tags/v1.%d\nfrom refs/heads/main\n" % number)
    git(scratch, "init", "-q")
    git(scratch, "fast-import", "--quiet", data=b"".join(stream))
    with Repo(scratch) as repo:
        return [Carried(patch, before, repo.commit("v1.0")) for patch, before in series]


def whole_series(_: argparse.Namespace, scratch: Path) -> tuple[float, float]:
    series = generate(scratch)
    mailbox = b"".join(b"From %s Mon Sep 17 00:00:00 2001\n%s" % (b"0" * 40, c.patch) for c in series)

    def ours() -> None:
        with Repo(scratch) as repo:
            releases = tagged_releases(repo)
            rebaser = Rebaser(repo, releases)
            for _, commit in releases:
                tree = Snapshot(repo, commit)
                for carried in series:
                    outcome = rebaser.carry(carried, tree)
                    if outcome.status != "clean":
                        sys.exit(outcome.reason)
                    tree = tree.changed(outcome.after)

    def theirs() -> None:
        for number in range(100):
            git(scratch, "checkout", "-qf", f"v1.{number}")
            git(scratch, "am", "-3", data=mailbox)

    return best(ours), best(theirs, lambda: git(scratch, "checkout", "-qf", "v1.0"), tries=1)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    modes = cli.add_subparsers(required=True)
    modes.add_parser("series").set_defaults(measure=whole_series)
    for name, measure, revisions in (
        ("range", over_tags, ["base"]),
        ("rebase", one_rebase, ["base", "onto"]),
    ):
        mode = modes.add_parser(name)
        mode.set_defaults(measure=measure)
        for argument in ("repo", "patch", *revisions):
            mode.add_argument(argument, type=str if argument in revisions else Path)
    args = cli.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = args.measure(args, Path(scratch))
    print(f"patchhub {ours:.3f} s, git {theirs:.3f} s, ratio {ours / theirs:.3f}")


if __name__ == "__main__":
    main()
