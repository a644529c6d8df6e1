"""`patchhub refresh` of a ten-patch quilt series, beside `git am` and `git rebase` in a clone.

git starts at its best: the clone is checked out at the old release, and writes no patches back. Upstream has
edited the context of two patches and taken a third. Both sides must give the same tree.
"""

import random
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import PATCHHUB, Cost, Row, environment, git, run, side_by_side, timed
from benchmarks.repository import Commit, write_history

SIZES, PATCHES = (2_000, 20_000), 10
_IN_A_FOLDER, _HEADERS, _FUNCTIONS, _FIXED = 50, 40, 20, 10
_FILES_FOR_A_COMMIT, _EDITS_IN_A_COMMIT = 10, 3
"""So that a release changes about a quarter of the files."""


def rows(folder: Path, seed: int) -> Iterator[Row]:
    for size in SIZES:
        bump = Bump(folder / str(size))
        bump.generate(size, random.Random(seed))
        ours, theirs = side_by_side(bump.refresh, bump.rebase)
        bump.compare()
        yield Row.at_most(
            f"`refresh` of {PATCHES} patches to {size:,} files, against `git am` and `git rebase`",
            ours.wall / theirs.wall,
            1,
            f"{ours.wall:.2f} and {theirs.wall:.2f} s; {ours.cpu:.2f} and {theirs.cpu:.2f} s of CPU",
        )


class Bump:
    """A series for v1.0 that goes to v1.1."""

    def __init__(self, folder: Path) -> None:
        self._clone, self._old, self._new = folder / "clone", folder / "old", folder / "new"
        self._env = environment(PATCHHUB_HOME=folder / "home")

    def generate(self, size: int, rng: random.Random) -> None:
        files = {f"src/d{n // _IN_A_FOLDER}/f{n}.c": _source(n, rng) for n in range(size)}
        paths, patched = list(files), rng.sample(list(files), PATCHES)
        first = Commit(_headers() | {path: "".join(parts) for path, parts in files.items()}, tag="v1.0")

        def edit(path: str, function: int, old: str, new: str) -> dict[str, str]:
            files[path][function] = files[path][function].replace(old, new)
            return {path: "".join(files[path])}

        call = "submit(job, size);", "submit_pinned(job, size);"
        fixes = [
            Commit(
                {path: "".join(files[path]).replace(*(f"{it} // {_FIXED}\n" for it in call))}, f"Pin {path}"
            )
            for path in patched
        ]
        later = [
            Commit(edit(patched[0], _FIXED, *call), f"Pin {patched[0]}"),
            *(Commit(edit(path, _FIXED, "int size)", "long size)")) for path in patched[1:3]),
        ]
        others = [number for number in range(1, _FUNCTIONS + 1) if number != _FIXED]
        for _ in range(size // _FILES_FOR_A_COMMIT):
            changes: dict[str, str] = {}
            for path in rng.sample(paths, _EDITS_IN_A_COMMIT):
                changes |= edit(path, rng.choice(others), "{\n", "{\n    trace(job);\n")
            later.append(Commit(changes))
        write_history(self._clone, [first, *later, Commit({"NEWS": "1.1\n"}, tag="v1.1")])
        write_history(self._clone, fixes, "series", "refs/tags/v1.0")
        git(self._clone, "format-patch", "-o", str(self._old), "v1.0..series")
        git(self._clone, "branch", "-D", "series")
        git(self._clone, "gc", "-q")
        (self._old / "series").write_text("".join(f"{it.name}\n" for it in sorted(self._old.glob("*.patch"))))

    def refresh(self) -> Cost:
        shutil.rmtree(self._new, ignore_errors=True)
        shutil.copytree(self._old, self._new)
        where = "--repo", self._clone, "--from", "v1.0", "--onto", "v1.1"
        return run(PATCHHUB, "refresh", self._new, *where, env=self._env)

    def rebase(self) -> Cost:
        def work() -> None:
            git(self._clone, "am", *_series(self._old))
            git(self._clone, "rebase", "--onto", "v1.1", "v1.0")

        git(self._clone, "checkout", "-qf", "v1.0")
        _settle(self._clone)
        return timed(work)

    def compare(self) -> None:
        expected = git(self._clone, "rev-parse", "HEAD^{tree}").stdout
        git(self._clone, "read-tree", "v1.1")
        git(self._clone, "apply", "--cached", *_series(self._new))
        if git(self._clone, "write-tree").stdout != expected:
            raise RuntimeError("The refreshed patches do not give the tree that git made.")


def _settle(clone: Path) -> None:
    """Let the clone age, as a real one has: git reads a file again while it is as new as the index."""
    time.sleep(1)
    git(clone, "update-index", "-q", "--refresh", "--force-write-index")


def _series(folder: Path) -> list[str]:
    return [str(folder / name) for name in (folder / "series").read_text().split()]


def _headers() -> dict[str, str]:
    """Each includes the one before, so that the check of names has files to follow."""
    first = "int submit(struct job *job, int size);\nint submit_pinned(struct job *job, int size);\n"
    return {
        f"include/h{n}.h": (f'#include "h{n - 1}.h"\n' if n else first)
        + "".join(f"int helper{n}_{row}(struct job *job);\n" for row in range(100))
        for n in range(_HEADERS)
    }


def _source(number: int, rng: random.Random) -> list[str]:
    """The includes, and then each function."""
    includes = "".join(f'#include "h{it}.h"\n' for it in rng.sample(range(_HEADERS), 3))
    functions = (
        f"\nstatic int step{number}_{it}(struct job *job, int size)\n{{\n"
        f"    int state = prepare(job, {it});\n    submit(job, size); // {it}\n"
        f"    return finish(job, state, {rng.getrandbits(32)});\n}}\n"
        for it in range(1, _FUNCTIONS + 1)
    )
    return [includes, *functions]
