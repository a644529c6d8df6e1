"""A locked toolchain, and the errors of preparing one."""

import re
from pathlib import Path

from patchhub.builder.config import Backend, Frozen
from patchhub.errors import PatchhubError

ROOT = "/opt/patchhub"
"""Where a container sees a toolchain's folders, wherever the cache lies."""

GLIBC = "2.28"
"""The C library that builds run on and compile against."""

Locked = dict[str, str]
"""A package: its name, version and sha256. Its url may hold a password, so only a lock file has it."""


def name_of(spec: str) -> str:
    """The package that a conda or PyPI requirement names."""
    return re.split(r"[^\w.-]", spec, maxsplit=1)[0].lower()


class UnavailableError(PatchhubError):
    """No such combination of versions exists. This is not a patch's failure."""

    code = "unavailable"
    exit_code = 2


class DownloadTooLargeError(PatchhubError):
    """A download exceeds the budget of an unattended run."""

    code = "too-large"


def check_budget(megabytes: float, budget_mb: int) -> None:
    if budget_mb and megabytes > budget_mb:
        raise DownloadTooLargeError(
            f"The build needs a download of {megabytes:.0f} MB, which is too large to start unattended.",
            hint="Start it by hand, with `patchhub verify` or on the package's page.",
        )


class Toolchain(Frozen):
    """`axes` and `tools` hold the versions that were found in the container, not those `asked` for."""

    key: str = ""
    asked: dict[str, str] = {}  # noqa: RUF012
    axes: dict[str, str] = {}  # noqa: RUF012
    tools: dict[str, str] = {}  # noqa: RUF012
    packages: list[Locked] = []  # noqa: RUF012
    libraries: list[str] = []  # noqa: RUF012
    """The packages whose headers the compilers search."""
    container: Backend = "bubblewrap"
    image: str = ""
    mounts: dict[str, Path] = {}  # noqa: RUF012
    links: dict[str, str] = {}  # noqa: RUF012
    env: dict[str, str] = {}  # noqa: RUF012

    @property
    def title(self) -> str:
        return ", ".join(f"{axis} {value}" for axis, value in self.axes.items()) or "the default compiler"
