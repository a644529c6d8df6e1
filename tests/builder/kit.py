"""Small sources, the examples and one-line builds, for the builder's tests."""

import os
import tempfile
import tomllib
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from patchhub.builder import BuildConfig, Builder, Job, SourceInfo, judge
from patchhub.diff import fit, read_patch
from patchhub.diff.tree import File, MemoryTree
from tests.jobs import kit

CACHE = Path(os.environ.get("PATCHHUB_TEST_CACHE") or Path.home() / ".cache/patchhub-tests")
EXAMPLES = Path(__file__).parents[2] / "examples"


def changes(files):
    return {path: File(text.encode()) if isinstance(text, str) else text for path, text in files.items()}


class Bench:
    """A builder on the shared cache. It fills `said` and `shown`. `where` are recipe fields for every job."""

    def __init__(self, folder, where=None, cache=CACHE):
        self.folder, self.where, self.said, self.shown = folder, where or {}, [], []
        self.builder = Builder(cache, progress=self.said.append, output=self.shown.append)

    def source(self, files):
        """The folder's own name is in the tree, so that no earlier test run has left results for it."""
        root = Path(tempfile.mkdtemp(dir=self.folder))
        for name, text in {**files, root.name: ""}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        return root

    def job(self, source=(), changed=None, *, touched=None, axes=None, series=None, release=None, **fields):
        source = source if isinstance(source, Path) else self.source(dict(source))
        recipe = BuildConfig(**self.where | fields)
        touched = tuple(changed or ()) if touched is None else tuple(touched)
        job = Job(source, changes(changed or {}), touched, recipe, self.builder.toolchain(axes or {}, recipe))
        return replace(job, series=changes(series or changed or {}), release=release or SourceInfo())

    def all(self, jobs):
        done = dict(self.builder.build(jobs))
        return [done[job] for job in jobs]

    def build(self, *args, **fields):
        return self.all([self.job(*args, **fields)])[0]

    def pair(self, files, changed, **fields):
        """The builds with and without the changes."""
        source = self.source(files)
        return self.all(
            [self.job(source, it, touched=changed, series=changed, **fields) for it in (changed, {})]
        )

    def need(self, files, changed, **fields):
        return judge(*self.pair(files, changed, **fields), purpose="build", reproduced=False)

    def example(self, name, axes, **fields):
        folder = EXAMPLES / name
        files = {path.name: path.read_text() for path in (folder / "source").iterdir()}
        fitted = fit(read_patch((folder / "fix.patch").read_bytes()), MemoryTree(changes(files)))
        recipe = tomllib.loads((folder / "recipe.toml").read_text())
        return self.pair(files, fitted.after, axes=axes, **recipe | fields)

    @property
    def set_ups(self):
        return sum(line.endswith(" set-up") for line in self.said)

    @property
    def compiled(self):
        return sorted(line.rpartition(" ")[2] for line in self.said if ": compiling " in line)


until = partial(kit.until, seconds=60)


def alive(*argv):
    """How many processes on the machine have exactly this command line."""
    count = 0
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            count += path.read_bytes().decode(errors="replace").split("\0")[:-1] == list(argv)
    return count
