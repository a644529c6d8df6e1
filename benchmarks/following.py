"""A packaging repository: a quiet night over 2,000 patched packages, and the growth of the first night."""

import json
import random
import shutil
from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path

from benchmarks.measure import PATCHHUB, Cost, Row, environment, run, side_by_side
from benchmarks.night import LIST_EACH, RELEASES
from benchmarks.repository import Commit, write_history

PACKAGES = 2000
_DEFINITION = """{{ stdenv, fetchgit }}:
stdenv.mkDerivation rec {{
  pname = "p{number}";
  version = "1.{minor}";
  src = fetchgit {{ url = "file://{upstream}"; rev = "v${{version}}"; hash = ""; }};
  patches = [ ./fix.patch ];
}}
"""


def _prepare(folder: Path, count: int, seed: int) -> None:
    """Copies of one upstream, each with a definition for its newest release."""
    chance, files = random.Random(seed), {}
    lines = [f"int value_{n} = {chance.randrange(10**6)};\n" for n in range(40)]
    releases = (Commit({"main.c": "".join(lines), "NEWS": f"{n}\n"}, tag=f"v1.{n}") for n in range(RELEASES))
    write_history(folder / "model", releases)
    shutil.rmtree(folder / "model/.git/hooks", ignore_errors=True)
    for number in range(count):
        shutil.copytree(folder / "model/.git", upstream := folder / f"upstreams/p{number}")
        fixed = [*lines[:20], f"int fix = {number};\n", *lines[20:]]
        definition = _DEFINITION.format(number=number, minor=RELEASES - 1, upstream=upstream)
        files[f"pkgs/p{number}/package.nix"] = definition
        files[f"pkgs/p{number}/fix.patch"] = "".join(unified_diff(lines, fixed, "a/main.c", "b/main.c"))
    write_history(folder / "packaging", [Commit(files)])


def _night(folder: Path, count: int) -> Cost:
    cost = run(PATCHHUB, "nightly", "--json", env=environment(PATCHHUB_HOME=folder / "home"))
    outcomes = [(it["status"], it["watched"], it["findings"]) for it in json.loads(cost.output)["packages"]]
    if outcomes != [("done", 1, [])] * count:
        raise RuntimeError(f"The night did not judge {count} packages: {outcomes[:3]}")
    return cost


def _first_night(folder: Path, count: int, seed: int) -> Cost:
    _prepare(folder, count, seed)
    where = "--git", folder / "packaging", "--push"
    run(PATCHHUB, "packaging", "add", "all", *where, env=environment(PATCHHUB_HOME=folder / "home"))
    return _night(folder, count)


def rows(folder: Path, seed: int) -> Iterator[Row]:
    """The upstreams are `file://` URLs, so that both sides run `git ls-remote` and wait for no network."""
    few, many = (_first_night(folder / str(count), count, seed) for count in (PACKAGES // 10, PACKAGES))
    yield Row.at_most(
        f"The first night over {PACKAGES:,} package definitions, against a tenth of them",
        many.cpu / few.cpu,
        12,
        f"{many.cpu:.1f} and {few.cpu:.1f} s of CPU",
    )
    folder /= str(PACKAGES)
    night, loop = side_by_side(
        lambda: _night(folder, PACKAGES),
        lambda: run("sh", "-c", LIST_EACH, "sh", folder / "upstreams"),
        repeats=3,
    )
    yield Row.at_most(
        f"A quiet night over a repository of {PACKAGES:,} patched packages, against a `git ls-remote` loop",
        night.wall / loop.wall,
        1.5,
        f"{night.wall:.1f} s against {loop.wall:.1f} s; CPU {night.cpu:.1f} s against {loop.cpu:.1f} s",
    )
