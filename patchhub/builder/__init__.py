"""Compiles what a patch touches, with and without the patch, in containers. It uses no database.

engine.py is the entry point, and strategies/ has the ways to build.
"""

from typing import TYPE_CHECKING

from patchhub.builder.cleaning import Removed, clean
from patchhub.builder.config import BuildConfig, Limits
from patchhub.builder.containers.base import ContainerError
from patchhub.builder.containers.choice import Runtime, runtimes
from patchhub.builder.containers.gpu import gpu_present
from patchhub.builder.job import Job, SourceInfo, can_check
from patchhub.builder.outcome import Build, Dependency, Diagnostic
from patchhub.builder.toolchains.model import DownloadTooLargeError, Toolchain, UnavailableError
from patchhub.builder.verdict import Need, cured_errors, judge

if TYPE_CHECKING:
    from patchhub.builder.engine import Builder

__all__ = [
    "Build",
    "BuildConfig",
    "Builder",
    "ContainerError",
    "Dependency",
    "Diagnostic",
    "DownloadTooLargeError",
    "Job",
    "Limits",
    "Need",
    "Removed",
    "Runtime",
    "SourceInfo",
    "Toolchain",
    "UnavailableError",
    "can_check",
    "clean",
    "cured_errors",
    "gpu_present",
    "judge",
    "runtimes",
]


def __getattr__(name: str) -> "type[Builder]":
    """`Builder` is slow to load, and most commands on the store build nothing."""
    if name != "Builder":
        raise AttributeError(name)
    from patchhub.builder.engine import Builder  # noqa: PLC0415

    return Builder
