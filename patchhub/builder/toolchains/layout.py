"""Adds a folder of packages to a toolchain's mounts and search paths."""

import platform
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from patchhub.builder.toolchains.model import Locked, Toolchain
from patchhub.builder.toolchains.system import SYSTEM

_CUDA_HEADERS = ("targets/*/include", "targets/*/include/cccl", "include", "include/cccl")
_HEADERS = (*_CUDA_HEADERS, "include/python3*")
_LIBRARIES = ("targets/*/lib", "lib", "lib64")
_STUBS = ("targets/*/lib/stubs", "lib/stubs", "lib64/stubs")

Kind = Literal["prefix", "headers", "wheel", "programs", "python", "site", "torch", "files"]

_SEARCH: dict[Kind, dict[str, tuple[str, ...]]] = {
    "headers": {"CPATH": _HEADERS},
    "prefix": {
        "PATH": ("bin",),
        "CPATH": _HEADERS,
        "LIBRARY_PATH": _LIBRARIES + _STUBS,
        "LD_RUN_PATH": _LIBRARIES,
        "PKG_CONFIG_PATH": ("lib/pkgconfig", "share/pkgconfig"),
        "CMAKE_PREFIX_PATH": ("include/..",),
        "ACLOCAL_PATH": ("share/aclocal",),
    },
    "programs": {"PATH": ("bin",)},
    "python": {"PATH": ("bin",), "CPATH": ("include/python3*",), "PKG_CONFIG_PATH": ("lib/pkgconfig",)},
    "site": {"PATH": ("bin",), "CPATH": ("lib/*/site-packages/*/include", "lib/*/site-packages/*/*/include")},
    "torch": {
        "CPATH": ("torch/include", "torch/include/torch/csrc/api/include"),
        "PYTHONPATH": ("torch/..",),
        "CMAKE_PREFIX_PATH": ("torch/share/cmake",),
    },
    "files": {},
    "wheel": {"CPATH": ("**/include",), "LIBRARY_PATH": ("**/lib",), "LD_LIBRARY_PATH": ("**/lib",)},
}


def with_cuda_home(env: dict[str, str], home: Path) -> dict[str, str]:
    """For the CUDA inside an image, whose folders cannot be listed from here."""
    if home == Path("/usr"):  # Naming /usr/include would spoil the compiler's own order.
        return env | {"CUDA_HOME": str(home)}
    target = "sbsa" if platform.machine() == "aarch64" else platform.machine()
    folders = [f"{home}/{it}".replace("*", f"{target}-linux") for it in _CUDA_HEADERS]
    return env | {"CUDA_HOME": str(home), "CPATH": ":".join(filter(None, [*folders, env.get("CPATH")]))}


def with_folder(
    toolchain: Toolchain,
    folder: Path,
    inside: str,
    packages: Sequence[Locked] = (),
    kind: Kind = "prefix",
    *,
    last: bool = False,
) -> Toolchain:
    """The toolchain with one more folder. It is searched first, or with `last` just before the root."""
    search = {
        variable: [
            posixpath.normpath(inside / path.relative_to(folder))
            for pattern in patterns
            for path in sorted(folder.glob(pattern))
            if path.is_dir()
        ]
        for variable, patterns in _SEARCH[kind].items()
    }
    if kind == "wheel" and any(folder.glob("*.dist-info")):
        search["PYTHONPATH"] = [inside]
    env = dict(toolchain.env)
    for variable, paths in search.items():
        if paths:
            known = [it for it in env.get(variable, "").split(":") if it]
            at = sum(not it.startswith(SYSTEM) for it in known) if last else 0
            env[variable] = ":".join([*known[:at], *paths, *known[at:]])
    if kind == "prefix" and (folder / "bin/nvcc").exists():
        env["CUDA_HOME"] = inside
    listed = [{name: package[name] for name in ("name", "version", "sha256")} for package in packages]
    mounts = toolchain.mounts | {inside: folder}
    libraries = toolchain.libraries + [it["name"] for it in listed if kind not in {"programs", "python"}]
    update = {"env": env, "mounts": mounts, "packages": toolchain.packages + listed, "libraries": libraries}
    return toolchain.model_copy(update=update)
