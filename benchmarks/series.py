"""Ten times the patches, or the independent conditions, cost at most twelve times the CPU.

Each patch is for a file of its own. Times are CPU seconds of this process and its git, with no start-up.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.growth import FACTOR, MOST, answer
from benchmarks.measure import Cost, Row, environment, side_by_side, timed
from benchmarks.repository import Commit, write_history

_SIZES = {"patches": 50, "independent conditions": 12}
_PAGES = 5


class _Package:
    """`oven`, with the releases 1.0 and 1.1, as a catalog and as a quilt series."""

    def __init__(self, folder: Path, count: int, *, flagged: bool) -> None:
        self._folder, self._count, own = folder, count, folder / "catalog/oven"
        files = {f"part{n}.txt": f"part {n}\nold {n}\nend {n}\n" for n in range(count)}
        write_history(folder / "repo", [Commit(files, tag="v1.0"), Commit({"NEWS": "news\n"}, tag="v1.1")])
        own.mkdir(parents=True)
        manifest = [f'[upstream]\ngit = "{folder / "repo"}"\n']
        for n in range(count):
            hunk = f"@@ -1,3 +1,3 @@\n part {n}\n-old {n}\n+new {n}\n end {n}\n"
            (own / f"p{n}.patch").write_text(f"--- a/part{n}.txt\n+++ b/part{n}.txt\n{hunk}")
            when = f"feature{n}" * flagged
            manifest.append(f'[[patch]]\nname = "p{n}"\nfile = "p{n}.patch"\nbase = "1.0"\nwhen = "{when}"\n')
        (own / "package.toml").write_text("".join(manifest))
        (own / "series").write_text("".join(f"p{n}.patch\n" for n in range(count)))

    def _run(self, expected: str, times: int, *args: object, repeats: int = 1) -> Cost:
        def work() -> None:
            for _ in range(repeats):
                if (said := answer(list(map(str, args)))).count(expected) < times:
                    raise RuntimeError(f"The answer lacks {expected}: {said[:1000]}")

        with patch.dict(os.environ, environment(PATCHHUB_HOME=self._folder / "home"), clear=True):
            return timed(work)

    def rebase(self) -> Cost:
        where = "--repo", self._folder / "repo", "--from", "v1.0", "--onto", "v1.1"
        return self._run(": clean", self._count, "rebase", self._folder / "catalog/oven", *where)

    def nightly(self) -> Cost:
        shutil.rmtree(self._folder / "home", ignore_errors=True)
        self._run("oven", 1, "sync", self._folder / "catalog")
        return self._run("", 0, "nightly", "--no-build")

    def page(self) -> Cost:
        return self._run('"clean"', 2 * self._count, "package", "show", "oven", "--json", repeats=_PAGES)

    def lock(self) -> Cost:
        (file := self._folder / "patchhub.lock").unlink(missing_ok=True)
        cost = self._run("Wrote", 1, "nix", "lock", "--url", "http://127.0.0.1:9", "--output", file)
        if len(json.loads(file.read_text())["packages"]["oven"]["releases"]["1.1"]) != self._count:
            raise RuntimeError("The lock does not have one entry for each patch.")
        return cost


_WORK: dict[str, Callable[[_Package], Cost]] = {
    "`rebase`": _Package.rebase,
    "a first `nightly --no-build`": _Package.nightly,
    "the package's status": _Package.page,
    "`nix lock`": _Package.lock,
}


def rows(folder: Path, _seed: int) -> Iterator[Row]:
    for what, size in _SIZES.items():
        flagged = what != "patches"
        tiny, *sized = (
            _Package(folder / what / str(it), it, flagged=flagged) for it in (2, size, FACTOR * size)
        )
        for name, work in _WORK.items():
            if not (flagged and work is _Package.rebase):  # a quilt series has no conditions
                work(tiny)
                small, large = side_by_side(*(partial(work, it) for it in sized), repeats=3)
                detail = f"{size} to {FACTOR * size}: {small.cpu:.2f} to {large.cpu:.2f} s of CPU"
                yield Row.at_most(f"Ten times the {what}, {name}", large.cpu / small.cpu, MOST, detail)
