"""The base class of the build strategies."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from patchhub.builder.attempt import Attempt
from patchhub.builder.config import BuildConfig
from patchhub.builder.containers.base import Container
from patchhub.builder.containers.choice import Containers
from patchhub.builder.toolchains.model import Toolchain
from patchhub.builder.toolchains.provision import Provisioner


class Strategy(ABC):
    def toolchain(self, axes: Mapping[str, str], recipe: BuildConfig, provisioner: Provisioner) -> Toolchain:
        """Results are cached by the toolchain's key, so it must cover everything that they depend on."""
        return provisioner.toolchain(axes, recipe)

    def container(self, toolchain: Toolchain, containers: Containers) -> Container:
        return containers.of(toolchain)

    @abstractmethod
    def run(self, attempt: Attempt) -> None:
        """Build, and record in the attempt which steps ran and which files and lines they read."""
