"""A night in which nothing changed, beside a loop that only lists each upstream's refs."""

import json
import random
import shutil
from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path

from benchmarks.measure import PATCHHUB, Row, environment, run, side_by_side
from benchmarks.repository import Commit, write_history

PACKAGES = 500
RELEASES = 20
LIST_EACH = 'for upstream in "$1"/*; do git ls-remote --tags --heads "file://$upstream" || exit; done'


def _prepare(folder: Path, seed: int) -> None:
    """Copies of one upstream, each with a package whose patch is for the newest release."""
    chance = random.Random(seed)
    lines = [f"int value_{n} = {chance.randrange(10**6)};\n" for n in range(40)]
    releases = (Commit({"main.c": "".join(lines), "NEWS": f"{n}\n"}, tag=f"v1.{n}") for n in range(RELEASES))
    write_history(folder / "model", releases)
    shutil.rmtree(folder / "model/.git/hooks", ignore_errors=True)
    for number in range(PACKAGES):
        upstream, package = folder / f"upstreams/p{number}", folder / f"catalog/p{number}"
        shutil.copytree(folder / "model/.git", upstream)
        package.mkdir(parents=True)
        fixed = [*lines[:20], f"int fix = {number};\n", *lines[20:]]
        (package / "fix.patch").write_text("".join(unified_diff(lines, fixed, "a/main.c", "b/main.c")))
        (package / "package.toml").write_text(
            f'upstream.git = "file://{upstream}"\n'
            f'[[patch]]\nname = "fix"\nfile = "fix.patch"\nbase = "1.{RELEASES - 1}"\n'
        )


def rows(folder: Path, seed: int) -> Iterator[Row]:
    """The upstreams are `file://` URLs, so that both sides run `git ls-remote` and wait for no network."""
    _prepare(folder, seed)
    env = environment(PATCHHUB_HOME=folder / "home")
    run(PATCHHUB, "sync", folder / "catalog", env=env)
    run(PATCHHUB, "nightly", env=env)
    night, loop = side_by_side(
        lambda: run(PATCHHUB, "nightly", "--json", env=env),
        lambda: run("sh", "-c", LIST_EACH, "sh", folder / "upstreams"),
        repeats=3,
    )
    outcomes = [(it["status"], it["watched"], it["findings"]) for it in json.loads(night.output)["packages"]]
    if outcomes != [("done", 1, [])] * PACKAGES:
        raise RuntimeError(f"The night was not a quiet one over {PACKAGES} packages: {outcomes[:3]}")
    yield Row.at_most(
        f"A night with no change, {PACKAGES} packages, against a `git ls-remote` loop",
        night.wall / loop.wall,
        2,
        f"{night.wall:.1f} s against {loop.wall:.1f} s; CPU {night.cpu:.1f} s against {loop.cpu:.1f} s",
    )
