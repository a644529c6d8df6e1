"""`patchhub verify` on three packages from PyPI, against their full builds. Needs the registries.

A full build is the set-up that patchhub ran, in the same container and toolchain, with the real compilers.
"""

import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measure import PATCHHUB, Cost, Row, environment, run, side_by_side
from patchhub.builder import stand_ins
from patchhub.builder.toolchains.cache import Cache

PACKAGES = (
    ("numpy", "2.3.3", "numpy/_core/src/multiarray/calculation.c"),
    ("iminuit", "2.31.1", "src/fcn.cpp"),
    ("lightgbm", "4.6.0", "src/io/config.cpp"),
)


def rows(folder: Path, seed: int) -> Iterator[Row]:
    for name, version, path in PACKAGES:
        package = _Package(folder, name, version, path, seed)
        package.verify()  # downloads and installs
        package.forget_builds()
        first, build = package.verify()
        _, set_up, *compiles = re.split(r"\n(?=env -i )", build["reproduce"])

        # Warnings are off, since iminuit's link makes an error of one.
        real = set_up.replace(f". {stand_ins.INSIDE}/begin.sh", "export CXXFLAGS=-w")
        full = package.by_hand(real, package.source)
        detail = f"{first.wall:.1f} and {full.wall:.0f} s"
        yield Row.at_most(f"{name}: a first verdict, to its full build", first.wall / full.wall, 0.2, detail)

        recording = next(package.cache.trees.glob("*/record.json")).parent / "src"
        by_hand = partial(package.by_hand, "\n".join(compiles), recording)
        second, own = side_by_side(lambda it=package: it.verify()[0], by_hand, repeats=3)
        ratio, detail = second.wall / (1.25 * own.wall + 2), f"{second.wall:.2f} and {own.wall:.2f} s"
        yield Row.at_most(f"{name}: a second patch, to 1.25 times its compile plus 2 s", ratio, 1, detail)
        shutil.rmtree(package.cache.trees)


@dataclass
class _Package:
    folder: Path
    name: str
    version: str
    path: str
    mark: int
    """Each patch is another, so that no result of a patched file is reused."""

    def __post_init__(self) -> None:
        self.cache = Cache(self.folder / "cache")
        self._env = environment(PATCHHUB_HOME=self.folder / self.name, PATCHHUB_CACHE=self.folder / "cache")
        self._hub("package", "add", self.name, "--pypi", self.name)
        self._hub("verify", self.name, self.version, "--cuda", "none")  # unpacks the source
        self._text = (self.source / self.path).read_text().splitlines(keepends=True)
        self._options: tuple[str, ...] = ()

    @property
    def source(self) -> Path:
        return next(self.cache.trees.glob("*/missing.json")).parent / "src"

    def verify(self) -> tuple[Cost, dict[str, Any]]:
        self.mark += 1
        changed = [*self._text, f"typedef int mark{self.mark};\n"]
        patch = self.folder / "mark.patch"
        patch.write_text("".join(unified_diff(self._text, changed, f"a/{self.path}", f"b/{self.path}")))
        self._hub("add", self.name, patch, "--name", "mark", "--base", self.version, *self._options)
        self._options = ("--replace",)
        cost = self._hub("verify", self.name, self.version, "--cuda", "none", "--json")
        (report,) = json.loads(cost.output)["builds"]
        build = report["patched_build"]["build"]
        if report["patched"] != "passed" or build["guessed"]:
            raise RuntimeError(report["reason"])
        return cost, build

    def forget_builds(self) -> None:
        for folder in (self.cache.trees, self.cache.results):
            shutil.rmtree(folder)

    def by_hand(self, script: str, tree: Path) -> Cost:
        copy = self.folder / "by-hand"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(tree, copy, symlinks=True)
        return run("sh", "-ec", f'cd "$0"\n{script}', copy)

    def _hub(self, *words: object) -> Cost:
        return run(PATCHHUB, *words, env=self._env, codes=(0, 1))
