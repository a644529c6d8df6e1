"""Chooses and opens the container back end for a toolchain."""

import os
import shutil
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from patchhub import settings
from patchhub.builder import disk
from patchhub.builder.config import Backend
from patchhub.builder.containers.base import Container, ContainerError, ContainerRun
from patchhub.builder.containers.bubblewrap import Bubblewrap
from patchhub.builder.containers.oci import Engine
from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.model import Toolchain
from patchhub.errors import PatchhubError, UnreachableError


@dataclass(frozen=True)
class Runtime:
    """`detail` says why the back end does not work, or else which limits it cannot enforce."""

    name: str
    works: bool
    detail: str = ""
    hint: str = ""


def runtimes(cache: Path) -> list[Runtime]:
    """Which back ends work here. Nothing is downloaded, so Podman and Docker are asked but run no image."""
    containers = Containers(Cache(cache), lambda _: None)
    return [containers.examine(name) for name in get_args(Backend)]


class Containers:
    def __init__(self, cache: Cache, progress: Callable[[str], None]) -> None:
        self._cache, self._progress = cache, progress
        self._open: dict[tuple[str, str], Container] = {}
        self._lock = threading.Lock()

    @property
    def private(self) -> list[Path]:
        """The folders that no build may see."""
        home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home() raises for a user without one)
        return [folder.resolve() for folder in (home, settings.home(), self._cache.root.parent)]

    def of(self, toolchain: Toolchain) -> Container:
        which = (toolchain.container, toolchain.image)
        with self._lock:
            if which not in self._open:
                self._open[which] = Engine(*which) if toolchain.image else self._bubblewrap()
            return self._open[which]

    def examine(self, name: str) -> Runtime:
        program = "bwrap" if name == "bubblewrap" else name
        if not shutil.which(program) and not (self._cache.programs / name).is_dir():
            fetched = program == "bwrap" and sys.platform == "linux"
            hint = (
                "The first build takes it from conda-forge." if fetched else "Only a recipe can ask for it."
            )
            return Runtime(name, works=False, detail=f"{name} is not installed.", hint=hint)
        try:
            container = self._bubblewrap() if program == "bwrap" else Engine(name, "")
            if program == "bwrap":
                with disk.scratch(self._cache.work) as tmp:
                    container.run(ContainerRun(["/bin/sh", "-c", ":"], tmp), tmp, disk.Stop())
        except PatchhubError as error:
            return Runtime(name, works=False, detail=error.message, hint=error.hint)
        except OSError as error:
            return Runtime(name, works=False, detail=f"{error}.", hint="Check the permissions.")
        loose = " or ".join(container.unenforced)
        return Runtime(name, works=True, detail=loose and f"It cannot limit a build's {loose}.")

    def _bubblewrap(self) -> Bubblewrap:
        if sys.platform != "linux":
            hint = "Give the recipe container = 'podman' or 'docker' and an image, or build on Linux."
            raise ContainerError("bubblewrap runs only on Linux.", hint=hint)
        return Bubblewrap(Path(shutil.which("bwrap") or self._fetched()), self.private)

    def _fetched(self) -> Path:
        folder = self._cache.programs / "bubblewrap"

        def install(part: Path) -> None:
            from patchhub.builder.toolchains.conda import Conda  # noqa: PLC0415

            self._progress("bubblewrap is not installed: taking it from conda-forge")
            conda = Conda(self._cache, self._progress)
            conda.install(conda.lock(["bubblewrap"]), part, str(folder))

        try:
            disk.make_once(folder, install)
        except UnreachableError as error:
            hint = "Install bubblewrap with the system's package manager, or check the network."
            raise UnreachableError(f"bubblewrap is not installed, and {error.message}", hint=hint) from None
        return folder / "bin/bwrap"
