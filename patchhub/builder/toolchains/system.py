"""The root that a build sees under bubblewrap: a C library, a shell and the usual programs, all locked."""

from pathlib import Path

from patchhub.builder import disk
from patchhub.builder.toolchains.axes import SYSROOT
from patchhub.builder.toolchains.model import ROOT

SYSTEM = f"{ROOT}/system"
PROGRAMS = (
    *("bash", "coreutils", "diffutils", "findutils", "gawk", "grep", "gzip"),
    *("make", "patch", "pkg-config", "sed", "tar", "which"),
)
_FOR_WHEELS = {"libstdcxx": "libstdc++.so.6", "libgcc": "libgcc_s.so.1", "libzlib": "libz.so.1"}
"""Libraries that a manylinux wheel expects the system to have."""
PACKAGES = (*PROGRAMS, *_FOR_WHEELS, SYSROOT)
LINKS = {
    **dict.fromkeys(("/bin", "/usr/bin"), f"{SYSTEM}/bin"),
    **dict.fromkeys(("/lib", "/lib64"), f"{SYSTEM}/sysroot/lib64"),
    "/usr/lib64": f"{SYSTEM}/sysroot/usr/lib64",
}
CUDA = "/usr/local/cuda"
"""Many builds look for CUDA nowhere else."""

_BY_FULL_PATH = {
    "sh": "bash",
    "getconf": "../sysroot/usr/bin/getconf",
    "ldd": "../sysroot/usr/bin/ldd",
    "python3": f"{ROOT}/python/bin/python3",
    "perl": f"{ROOT}/tools/bin/perl",
    "file": f"{ROOT}/tools/bin/file",
}


def only_programs(folder: Path) -> None:
    """Remove headers and config files, so that no build finds a library that came with a program."""
    for pattern in ("include/*", "lib/pkgconfig/*", "share/pkgconfig/*", "lib/cmake/*", "bin/*[-_]config"):
        for path in list(folder.glob(pattern)):
            if not path.name.startswith("python") and not path.name.endswith("pkg-config"):
                disk.remove(path)


def make_root(folder: Path) -> None:
    only_programs(folder)
    (folder / "sysroot").symlink_to(next(folder.glob("*/sysroot")).relative_to(folder))
    for name in _FOR_WHEELS.values():
        (folder / "sysroot/lib64" / name).symlink_to(f"{SYSTEM}/lib/{name}")
    for name, target in _BY_FULL_PATH.items():
        if not (folder / "bin" / name).exists():
            (folder / "bin" / name).symlink_to(target)


def cuda_home(folder: Path, inside: str) -> str:
    """Where conda-forge's CUDA has the layout of NVIDIA's own."""
    return f"{inside}/{next(folder.glob('targets/*')).relative_to(folder)}"


def as_toolkit(folder: Path) -> None:
    """Lay CUDA out as NVIDIA does, and link each library that is installed as headers only to its stub."""
    for target in folder.glob("targets/*"):
        if not (target / "lib64").exists():
            (target / "lib64").symlink_to("lib")
        for stub in target.glob("lib/stubs/*.so"):
            if (link := target / "lib" / stub.name).is_symlink() and not link.exists():
                link.unlink()
                link.symlink_to(f"stubs/{stub.name}")
