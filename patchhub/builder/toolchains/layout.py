"""Puts a folder of packages where a container's compilers look."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from patchhub.builder.toolchains.model import Locked, Toolchain

_HEADERS = ("targets/*/include", "targets/*/include/cccl", "include", "include/cccl", "include/python3*")
_LIBRARIES = ("targets/*/lib", "lib", "lib64")
_STUBS = ("targets/*/lib/stubs", "lib/stubs", "lib64/stubs")

_SEARCH: dict[str, dict[str, tuple[str, ...]]] = {
    "headers": {"CPATH": _HEADERS},
    "prefix": {
        "PATH": ("bin",),
        "CPATH": _HEADERS,
        "LIBRARY_PATH": _LIBRARIES + _STUBS,
        "LD_RUN_PATH": _LIBRARIES,
        "PKG_CONFIG_PATH": ("lib/pkgconfig", "share/pkgconfig"),
    },
    "wheel": {"CPATH": ("**/include",), "LIBRARY_PATH": ("**/lib",), "LD_LIBRARY_PATH": ("**/lib",)},
}


def with_folder(
    toolchain: Toolchain,
    folder: Path,
    inside: str,
    packages: Sequence[Locked] = (),
    kind: Literal["prefix", "headers", "wheel"] = "prefix",
) -> Toolchain:
    """The toolchain with one more folder, which is searched before the others."""
    search = {
        variable: [
            str(inside / path.relative_to(folder))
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
            env[variable] = ":".join(filter(None, [*paths, env.get(variable)]))
    if kind == "prefix" and (folder / "bin/nvcc").exists():
        env["CUDA_HOME"] = inside
    listed = [{name: package[name] for name in ("name", "version", "url", "sha256")} for package in packages]
    mounts = toolchain.mounts | {inside: folder}
    return toolchain.model_copy(
        update={"env": env, "mounts": mounts, "packages": toolchain.packages + listed}
    )
