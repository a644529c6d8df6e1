"""What a build costs beyond its compiler. The bare side runs the same toolchain outside a container."""

import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, side_by_side, timed
from patchhub.builder import BuildConfig, Builder, Job
from patchhub.builder.toolchains.model import ROOT
from patchhub.diff.tree import File

FILES = 2000
UNIT = b'#include <regex>\nbool is(char* text) { return regex_match(text, std::regex("a+")); }\n'


def rows(folder: Path, seed: int) -> Iterator[Row]:
    chance = random.Random(seed)
    for number in range(FILES):
        (part := folder / f"source/part{number // 20}").mkdir(parents=True, exist_ok=True)
        (part / f"file{number}.h").write_text(f"int value{chance.getrandbits(32)};\n" * 200)
    (folder / "source/unit.cpp").write_bytes(UNIT)
    _build(folder, 0)
    compiler = Builder(folder / "cache").toolchain({}, BuildConfig()).mounts[f"{ROOT}/env"] / "bin/g++"

    ours, bare = side_by_side(
        lambda: timed(lambda: _build(folder, chance.getrandbits(64))),
        lambda: timed(lambda: _bare(folder, compiler)),
    )
    detail = f"{ours.wall:.2f} and {bare.wall:.2f} s, in a tree of {FILES:,} files"
    yield Row.at_most("A build, against its bare compiler", ours.wall / bare.wall, 1.25, detail)


def _bare(folder: Path, compiler: Path) -> None:
    subprocess.run([compiler, "-fsyntax-only", "unit.cpp"], cwd=folder / "source", check=True)


def _build(folder: Path, mark: int) -> None:
    """The mark keeps an earlier result from being reused."""
    builder, recipe = Builder(folder / "cache"), BuildConfig()
    changes = {"unit.cpp": File(UNIT + b"// %d\n" % mark)}
    job = Job(folder / "source", changes, ("unit.cpp",), recipe, builder.toolchain({}, recipe))
    [(_, build)] = builder.build([job])
    if (build.result, build.checked) != ("passed", ("unit.cpp",)):
        raise RuntimeError(build.reason)
