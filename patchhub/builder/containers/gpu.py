"""The worker's NVIDIA GPU: its device files and its driver, for any back end."""

import os
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

from patchhub.builder.containers.base import ContainerRun

_INSIDE = "/opt/patchhub/driver"
_LIBRARIES = ("libcuda.so*", "libnvidia-ptxjitcompiler.so*", "libnvidia-nvvm*.so*", "libnvidia-gpucomp.so*",
              "libnvidia-ml.so*")  # fmt: skip


def gpu_present() -> bool:
    return any(Path("/dev").glob("nvidia[0-9]*")) and _driver() is not None


def with_gpu(run: ContainerRun) -> ContainerRun:
    """The same run, with the GPU's devices and driver mounted."""
    folder = _driver()
    libraries = [path for name in _LIBRARIES for path in folder.glob(name) if path.exists()] if folder else []
    search = ":".join(filter(None, [_INSIDE, run.env.get("LD_LIBRARY_PATH")]))
    return replace(
        run,
        devices=sorted(path for path in Path("/dev").glob("nvidia*") if path.is_char_device()),
        mounts={**run.mounts, **{f"{_INSIDE}/{path.name}": path.resolve() for path in libraries}},
        env={**run.env, "LD_LIBRARY_PATH": search},
    )


@cache
def _driver() -> Path | None:
    """The folder from which the host would load libcuda."""
    folders = [Path(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    if ldconfig := shutil.which("ldconfig", path="/sbin:/usr/sbin:/usr/bin"):
        known = subprocess.run([ldconfig, "-p"], capture_output=True, text=True, check=False).stdout
        lines = [line for line in known.splitlines() if "libcuda.so.1 " in line and "64" in line]
        folders += [Path(line.rpartition("=> ")[2]).parent for line in lines]
    folders.append(Path("/run/opengl-driver/lib"))
    return next((folder for folder in folders if (folder / "libcuda.so.1").exists()), None)
