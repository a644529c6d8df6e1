"""The input of a build."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from patchhub.builder.config import BuildConfig
from patchhub.builder.containers import gpu
from patchhub.builder.toolchains.model import Toolchain
from patchhub.diff.tree import Files


@dataclass(frozen=True)
class SourceInfo:
    """Optional metadata about a source tree."""

    name: str = ""
    version: str = ""
    day: date | None = None
    key: str = ""
    """A cache key for the tree's content. Without it, the files are hashed."""
    dependencies: tuple[str, ...] = ()
    """What its package definition names for the build, in any format's spelling."""


@dataclass(frozen=True, eq=False)
class Job:
    """One build: `source` with `changes` applied.

    `touched` are the paths that any patch touches, and `series` are the changes of the whole series. Jobs
    that agree in both check the same things, so their results can be compared.
    """

    source: Path
    changes: Files
    touched: tuple[str, ...]
    recipe: BuildConfig
    toolchain: Toolchain
    label: str = ""
    series: Files = field(default_factory=dict)
    release: SourceInfo = field(default_factory=SourceInfo)
    budget_mb: int = 0
    """The largest download that it may start; 0 is no limit."""


def can_check(recipe: BuildConfig) -> bool:
    """Whether this worker can run all that the recipe asks for."""
    return not recipe.gpu or gpu.gpu_present()
