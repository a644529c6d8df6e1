"""The container that a toolchain runs in."""

import os
import shutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from patchhub import settings
from patchhub.builder import disk
from patchhub.builder.containers.base import Container, ContainerError
from patchhub.builder.containers.bubblewrap import Bubblewrap
from patchhub.builder.containers.oci import Engine
from patchhub.builder.toolchains.model import Toolchain
from patchhub.builder.toolchains.shelf import Shelf
from patchhub.errors import UnreachableError


class Containers:
    def __init__(self, shelf: Shelf, progress: Callable[[str], None]) -> None:
        self._shelf, self._progress = shelf, progress
        self._open: dict[tuple[str, str], Container] = {}
        self._lock = threading.Lock()

    @property
    def private(self) -> list[Path]:
        """The folders that no build may see."""
        home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home() raises for a user without one)
        return [folder.resolve() for folder in (home, settings.home(), self._shelf.root.parent)]

    def of(self, toolchain: Toolchain) -> Container:
        which = (toolchain.container, toolchain.image)
        with self._lock:
            if which not in self._open:
                self._open[which] = Engine(*which) if toolchain.image else self._bubblewrap()
            return self._open[which]

    def _bubblewrap(self) -> Bubblewrap:
        if sys.platform != "linux":
            hint = "Give the recipe container = 'podman' or 'docker' and an image, or build on Linux."
            raise ContainerError("bubblewrap runs only on Linux.", hint=hint)
        return Bubblewrap(Path(shutil.which("bwrap") or self._fetched()), self.private)

    def _fetched(self) -> Path:
        folder = self._shelf.programs / "bubblewrap"

        def install(part: Path) -> None:
            from patchhub.builder.toolchains.conda import Conda  # noqa: PLC0415

            self._progress("bubblewrap is not installed: taking it from conda-forge")
            conda = Conda(self._shelf, self._progress)
            conda.install(conda.lock(["bubblewrap"]), part, str(folder))

        try:
            disk.make_once(folder, install)
        except UnreachableError as error:
            hint = "Install bubblewrap with the system's package manager, or check the network."
            raise UnreachableError(f"bubblewrap is not installed, and {error.message}", hint=hint) from None
        return folder / "bin/bwrap"
