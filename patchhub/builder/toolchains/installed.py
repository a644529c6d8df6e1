"""Toolchains that the worker has already. Under bubblewrap they run on the worker's own /usr."""

import glob
import os
import platform
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG

from patchhub.builder.toolchains.model import UnavailableError
from patchhub.errors import InputError


def check_folder(folder: Path, private: Iterable[Path]) -> Path:
    if any(it.is_relative_to(folder.resolve()) for it in private):
        message = f"{folder} holds the home folder or patchhub's data, which no build may see."
        raise InputError(message, hint="Name only the toolchain's own folder in `installed`.")
    if not (folder / "bin").is_dir() and not (folder / "include").is_dir():
        hint = "Install it there, or take `installed` out of the recipe to use conda-forge."
        raise UnavailableError(f"This worker has no toolchain in {folder}.", hint=hint)
    return folder


def host_facts() -> list[object]:
    """A fingerprint of the host's tools and headers, for the cache key."""
    facts: list[object] = [platform.machine(), platform.libc_ver()]
    for tool in ("g++", "python3", "cmake", "meson", "ninja", "make"):
        with suppress(OSError):
            status = Path("/usr/bin", tool).stat()
            facts.append([tool, status.st_size, int(status.st_mtime)])
    for pattern in ("*", "*/*"):  # Deeper headers are upgraded together with these.
        for path in sorted(glob.glob(f"/usr/include/{pattern}")):  # noqa: PTH207
            with suppress(OSError):
                status = os.lstat(path)
                is_file = S_ISREG(status.st_mode)
                facts.append([path, status.st_size, int(status.st_mtime)] if is_file else path)
    return facts


def contents(folder: Path) -> list[object]:
    files = sorted(path for path in (*folder.glob("bin/*"), *folder.glob("include/*")) if path.exists())
    return [str(folder), [[path.name, path.stat().st_size, int(path.stat().st_mtime)] for path in files]]
