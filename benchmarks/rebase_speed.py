"""Time patchhub beside git, in one run, on a repository and a patch of your choice.

    python -m benchmarks.rebase_speed REPO PATCH BASE        every tag, against a `git apply --3way` loop
    python -m benchmarks.rebase_speed REPO PATCH BASE ONTO   the whole command, against `git rebase`

REPO is only read: git works in a copy.
"""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measure import PATCHHUB, Cost, git, run, side_by_side, timed
from patchhub.diff import read_patch, render
from patchhub.rebase.history.find_base import PatchInput, given_base
from patchhub.rebase.ranges import survey
from patchhub.upstream.git.repo import Repo
from patchhub.upstream.git.tags import Tags


def work_tree(path: Path, scratch: Path, patch: Path, base: str) -> tuple[str, bytes]:
    """Copy the objects, and return the base commit and the patch in a form that git takes."""
    with Repo(path) as repo:
        found = given_base(repo, [PatchInput(patch.name, read_patch(patch.read_bytes()))], base)
        git(scratch, "init", "-q")
        shutil.copytree(repo.git_dir / "objects", scratch / ".git/objects", dirs_exist_ok=True)
    return found.commit, render(found.fits[0].before, found.fits[0].after)


def over_tags(args: argparse.Namespace, scratch: Path) -> list[Cost]:
    base, patch = work_tree(args.repo, scratch, args.patch, args.base)
    with Repo(args.repo) as repo:
        releases = Tags(repo).releases

    def ours() -> None:
        with Repo(args.repo) as repo:
            survey(repo, given_base(repo, [PatchInput("patch", read_patch(patch))], base), Tags(repo))

    def loop() -> None:
        for _, commit in releases:
            git(scratch, "checkout", "-qf", commit)
            git(scratch, "apply", "--3way", data=patch, check=False)

    def theirs() -> Cost:
        git(scratch, "checkout", "-qf", base)
        return timed(loop)

    return side_by_side(partial(timed, ours), theirs)


def one_rebase(args: argparse.Namespace, scratch: Path) -> list[Cost]:
    base, patch = work_tree(args.repo, scratch, args.patch, args.base)
    with Repo(args.repo) as repo:
        onto = repo.commit(args.onto)

    def theirs() -> Cost:
        git(scratch, "rebase", "--quit", check=False)
        git(scratch, "checkout", "-qf", base)
        git(scratch, "apply", "--index", data=patch)
        git(scratch, "commit", "-qm", "The patch")
        return timed(lambda: git(scratch, "rebase", "--onto", onto, base, check=False))

    command = PATCHHUB, "rebase", args.patch, "--repo", args.repo, "--from", base, "--onto", onto
    return side_by_side(partial(run, *command, codes=(0, 1)), theirs)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    cli.add_argument("repo", type=Path)
    cli.add_argument("patch", type=Path)
    cli.add_argument("base")
    cli.add_argument("onto", nargs="?")
    args = cli.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = (one_rebase if args.onto else over_tags)(args, Path(scratch))
    print(f"patchhub {ours.wall:.3f} s, git {theirs.wall:.3f} s, ratio {ours.wall / theirs.wall:.3f}")


if __name__ == "__main__":
    main()
