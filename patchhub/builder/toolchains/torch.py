"""PyTorch as an axis: its headers, its CMake files and its build helpers, without its libraries."""

import platform
import re
from datetime import date
from importlib.resources import files
from pathlib import Path, PurePosixPath

from packaging.requirements import Requirement
from packaging.version import Version

from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.model import Locked, UnavailableError
from patchhub.builder.toolchains.wheels import Wheels, unpack
from patchhub.conditions.values import NONE
from patchhub.upstream.listing import pypi_index

_FIRST_FOR_CUDA = (
    ("13.0", "2.9"),
    ("12.9", "2.8"),
    ("12.8", "2.7"),
    ("12.5", "2.6"),
    ("12.2", "2.4"),
    ("12.0", "2.1"),
)
"""The first PyTorch that was published for each CUDA, or for the next one after it."""

_WANTED = re.compile(
    r"torch/(include/|share/cmake/|_vendor/|utils/hipify/|(_appdirs|torch_version|version)\.py"
    r"|utils/(cpp_extension|file_baton|_filelock|_cpp_extension_versioner)\.py)|torch-[^/]*/METADATA"
)


def lock(cache: Cache, wheels: Wheels, spec: str, cuda: str, released: date | None) -> Locked:
    """The newest version on the release's day, of those that `spec` allows and that suit the CUDA.

    Where all are newer than the release, it is the oldest of them.
    """

    def choose() -> list[Locked]:
        offered = wheels.offered("torch")
        allowed = sorted(Requirement(spec).specifier.filter(offered))
        if not allowed:
            hint = "`patchhub toolchain list --axis torch` lists the versions."
            raise UnavailableError(f"PyPI has no wheel of {spec} for this machine.", hint=hint)
        known = (
            first for since, first in _FIRST_FOR_CUDA if cuda != NONE and Version(cuda) >= Version(since)
        )
        first = Version(next(known, "0"))
        suited = [it for it in allowed if it >= first] or allowed[-1:]
        earlier = [it for it in suited if not released or offered[it]["uploaded"] <= str(released)]
        return [offered[(earlier or suited[:1])[-1]]]

    return cache.lock([pypi_index(), platform.machine(), spec, cuda, str(released)], choose)[0]


def layer(cache: Cache, wheels: Wheels, wheel: Locked) -> Path:
    stand_in = (files("patchhub.builder.stand_ins") / "torch_package.py").read_text()

    def fill(folder: Path) -> None:
        with wheels.open(wheel, whole=False) as archive:
            unpack(archive, folder, lambda path: bool(_WANTED.match(str(path))))
            names = list(map(PurePosixPath, archive.namelist()))
        (folder / "torch/lib").mkdir()
        for name in names:  # CMake asks only that they exist.
            if name.parent == PurePosixPath("torch/lib") and name.suffix in {".so", ".a"}:
                (folder / name).touch()
        (folder / "torch/__init__.py").write_text(stand_in)

    return cache.layer([wheel["sha256"], stand_in, _WANTED.pattern], fill)


def standard(folder: Path) -> str:
    """The C++ standard that this PyTorch gives its extensions."""
    found = re.search(r"``-std=(c\+\+\d\d)``", (folder / "torch/utils/cpp_extension.py").read_text())
    return found[1] if found else "c++17"
