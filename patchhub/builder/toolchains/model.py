"""What a toolchain is, once it is locked."""

from pathlib import Path

from patchhub.builder.config import Backend, Frozen
from patchhub.errors import PatchhubError

ROOT = "/opt/patchhub"
"""Where a container sees a toolchain's folders, wherever the cache lies."""

Locked = dict[str, str]
"""A package: its name, version and sha256. Its url may hold a password, so only a lock file has it."""


class UnavailableError(PatchhubError):
    """No such combination of versions exists. That is no failure of a patch."""

    code = "unavailable"
    exit_code = 2


class Toolchain(Frozen):
    """`axes` and `tools` hold the versions that were found in the container, not those asked for."""

    key: str = ""
    axes: dict[str, str] = {}  # noqa: RUF012
    tools: dict[str, str] = {}  # noqa: RUF012
    packages: list[Locked] = []  # noqa: RUF012
    container: Backend = "bubblewrap"
    image: str = ""
    mounts: dict[str, Path] = {}  # noqa: RUF012
    env: dict[str, str] = {}  # noqa: RUF012

    @property
    def title(self) -> str:
        return ", ".join(f"{axis} {value}" for axis, value in self.axes.items()) or "the default compiler"
