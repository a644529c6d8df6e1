"""What a build costs beyond its compiler: python benchmarks/build_overhead.py [FILES_IN_TREE]..."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from patchhub import settings
from patchhub.builder import Builder, Job, Recipe
from patchhub.diff.tree import File

ROUNDS = 5
UNITS = {
    "empty.cpp": "",
    "regex.cpp": '#include <regex>\nbool is(char* text) { return regex_match(text, std::regex("a+")); }\n',
}


def make_tree(root: Path, files: int) -> None:
    for number in range(files):
        folder = root / f"part{number // 20}"
        folder.mkdir(exist_ok=True)
        (folder / f"file{number}.h").write_text(f"int value{number};\n" * 200)


def measure(builder: Builder, root: Path, unit: str) -> list[float]:
    """Median seconds of the bare compiler, of a build, and of the same build again."""
    recipe, rounds = Recipe(), []
    for _ in range(ROUNDS):
        text = f"{UNITS[unit]}// {os.urandom(8).hex()}\n"
        (root / unit).write_text(text)
        marks = [time.perf_counter()]
        subprocess.run(["g++", "-fsyntax-only", unit], cwd=root, check=True)
        marks.append(time.perf_counter())
        for _ in ("first", "again"):
            job = Job(root, {unit: File(text.encode())}, (unit,), recipe, builder.toolchain({}, recipe))
            [(_, build)] = builder.build([job])
            marks.append(time.perf_counter())
            if build.checked != (unit,) or build.result != "passed":
                sys.exit(build.reason)
        rounds.append([end - start for start, end in pairwise(marks)])
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def main() -> None:
    builder = Builder(settings.cache())
    builder.toolchain({}, Recipe())
    print(f"{'files':>6}  {'unit':10} {'bare':>6} {'build':>6} {'again':>6}  within 1.1 x bare + 1 s")
    for files in map(int, sys.argv[1:] or ["100", "2000", "20000"]):
        with tempfile.TemporaryDirectory(dir=settings.cache()) as folder:
            make_tree(Path(folder), files)
            for unit in UNITS:
                bare, build, again = measure(builder, Path(folder), unit)
                within = "yes" if build <= 1.1 * bare + 1 else "no"
                print(f"{files:6}  {unit:10} {bare:6.2f} {build:6.2f} {again:6.2f}  {within}")


if __name__ == "__main__":
    main()
