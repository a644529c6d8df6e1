"""Verdicts for a series on every release of a large tree, beside a checkout and `git am -3` loop.

The first row times all of `patchhub nightly --no-build`: start-up, the verdicts, checking the bytes to be
served, and storing them. The second times the verdicts alone. On every release, the patches that are served
must give the tree that git made.
"""

import os
import random
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from unittest import mock

from benchmarks.measure import PATCHHUB, Cost, Row, environment, git, run, side_by_side, timed
from benchmarks.repository import Commit, write_history
from patchhub.diff import read_patch
from patchhub.rebase import PatchOnBase, Rebaser
from patchhub.rebase.history.find_base import PatchInput, given_base
from patchhub.service.core.hub import Hub
from patchhub.service.patches.patches import content
from patchhub.service.serving.resolve import resolve
from patchhub.upstream.git.repo import Repo, Snapshot
from patchhub.upstream.git.tags import Tags

FILES, RELEASES, PATCHES = 20_000, 100, 20
VERSIONS = [f"1.{number}" for number in range(RELEASES)]
_LINES, _FIXED = 60, 30
_EDITED = 50


def rows(folder: Path, seed: int) -> Iterator[Row]:
    folder /= "verdicts"
    upstream, work = folder / "upstream", folder / "work"
    series = _generate(upstream, folder / "catalog/big", random.Random(seed))
    env = environment(PATCHHUB_HOME=folder / "home")
    run(PATCHHUB, "sync", folder / "catalog", env=env)
    run(PATCHHUB, "resolve", "big", VERSIONS[0], env=env)
    git(folder, "clone", "-q", "-b", f"v{VERSIONS[0]}", "upstream", "work")

    shutil.copytree(folder / "home", folder / "evening")

    def first_night() -> Cost:
        shutil.rmtree(folder / "home")
        shutil.copytree(folder / "evening", folder / "home")
        return run(PATCHHUB, "nightly", "--no-build", env=env)

    night, engine = side_by_side(first_night, partial(timed, partial(_carry, upstream, series)), repeats=3)
    trees: list[bytes] = []
    loop = timed(lambda: trees.extend(_git_am(work, version, series) for version in VERSIONS))

    with mock.patch.dict(os.environ, env, clear=True):
        hub = Hub.open()
    for version, tree in zip(VERSIONS, trees, strict=True):
        if _served_tree(hub, work, version) != tree:
            raise RuntimeError(f"On {version}, the served patches do not give the tree that git made.")
    for how, cost in (("`nightly --no-build`", night), ("the engine alone", engine)):
        yield Row.at_least(
            f"{PATCHES} patches over {RELEASES} releases of {FILES:,} files: {how}, against `git am -3`",
            loop.wall / cost.wall,
            20,
            f"{cost.wall:.1f} and {loop.wall:.1f} s; {cost.cpu:.1f} and {loop.cpu:.1f} s of CPU",
        )


def _git_am(work: Path, version: str, series: Sequence[Path]) -> bytes:
    git(work, "checkout", "-qf", f"v{version}")
    git(work, "am", "-3", *map(str, series))
    return git(work, "rev-parse", "HEAD^{tree}").stdout


def _served_tree(hub: Hub, work: Path, version: str) -> bytes:
    served = resolve(hub, "big", version, {}).patches
    git(work, "read-tree", f"v{version}")
    git(work, "apply", "--cached", data=b"".join(content(hub, patch.sha256) for patch in served))
    return git(work, "write-tree").stdout


def _carry(upstream: Path, series: Sequence[Path]) -> None:
    with Repo(upstream) as repo:
        base = given_base(
            repo, [PatchInput(path.name, read_patch(path.read_bytes())) for path in series], "v1.0"
        )
        releases = Tags(repo).releases
        rebaser = Rebaser(repo, releases)
        for _, commit in releases:
            tree = Snapshot(repo, commit)
            for fit in base.fits:
                outcome = rebaser.carry(PatchOnBase(fit.canonical, fit.before, base.commit), tree)
                if outcome.status not in {"clean", "rebased"}:
                    raise RuntimeError(outcome.reason)
                tree = tree.changed(outcome.after)


def _generate(upstream: Path, package: Path, rng: random.Random) -> list[Path]:
    """Each release edits 50 files, and one that a patch touches: twice, within that patch's context."""
    files = {
        f"d{n // 200}/f{n}.c": [f"int f{n}_{row}(void) {{ return {row}; }}\n" for row in range(_LINES)]
        for n in range(FILES)
    }
    paths = list(files)
    patched = rng.sample(paths, PATCHES)
    fixes = [
        Commit({path: "".join(files[path]).replace(f"return {_FIXED};", "return fixed();")}, f"Fix {path}")
        for path in patched
    ]
    near = rng.sample(range(1, RELEASES), 2)
    far = [row for row in range(_LINES) if abs(row - _FIXED) > 3]

    def release(number: int) -> Commit:
        edited = [*rng.sample(paths, _EDITED), rng.choice(patched)] if number else []
        for path in edited:
            files[path][_FIXED + 2 if number in near else rng.choice(far)] = f"int added_{number}(void);\n"
        return Commit({path: "".join(files[path]) for path in edited or paths}, tag=f"v1.{number}")

    write_history(upstream, map(release, range(RELEASES)))
    write_history(upstream, fixes, "series", "refs/tags/v1.0")
    git(upstream, "format-patch", "-o", str(package), "v1.0..series")
    git(upstream, "branch", "-D", "series")
    series = sorted(package.glob("*.patch"))
    entries = (
        f'[[patch]]\nname = "fix-{n}"\nfile = "{it.name}"\nbase = "1.0"\n' for n, it in enumerate(series)
    )
    (package / "package.toml").write_text(f'format = 1\n[upstream]\ngit = "{upstream}"\n{"".join(entries)}')
    return series
