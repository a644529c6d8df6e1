"""Compiles what a patch touches, with and without it, in containers. It knows no database."""

from patchhub.builder.cleaning import Removed, clean
from patchhub.builder.config import BuildConfig, Limits
from patchhub.builder.containers.base import ContainerError
from patchhub.builder.containers.choice import Runtime, runtimes
from patchhub.builder.containers.gpu import present as gpu_present
from patchhub.builder.engine import Builder
from patchhub.builder.job import Job, Release, can_check
from patchhub.builder.outcome import Build, Dependency, Diagnostic
from patchhub.builder.toolchains.model import TooLargeError, Toolchain, UnavailableError
from patchhub.builder.verdict import Need, cured, judge

__all__ = [
    "Build",
    "BuildConfig",
    "Builder",
    "ContainerError",
    "Dependency",
    "Diagnostic",
    "Job",
    "Limits",
    "Need",
    "Release",
    "Removed",
    "Runtime",
    "TooLargeError",
    "Toolchain",
    "UnavailableError",
    "can_check",
    "clean",
    "cured",
    "gpu_present",
    "judge",
    "runtimes",
]
