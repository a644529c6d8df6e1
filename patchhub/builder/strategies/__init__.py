"""A strategy turns a tree and a toolchain into checks. None needs a store."""

from collections.abc import Mapping
from typing import Protocol

from patchhub.builder.attempt import Attempt
from patchhub.builder.config import BuildConfig
from patchhub.builder.strategies.command import CommandStrategy
from patchhub.builder.strategies.nix.strategy import NixStrategy
from patchhub.builder.strategies.units.strategy import UnitsStrategy
from patchhub.builder.toolchains.model import Toolchain
from patchhub.builder.toolchains.provision import Provisioner


class Strategy(Protocol):
    def toolchain(self, axes: Mapping[str, str], recipe: BuildConfig, provisioner: Provisioner) -> Toolchain:
        """What it builds with. The toolchain's key must change with all that a result depends on."""
        ...

    def run(self, attempt: Attempt) -> None:
        """Build, and leave the evidence in the attempt."""
        ...


def of(recipe: BuildConfig) -> Strategy:
    if recipe.nix:
        return NixStrategy()
    return CommandStrategy() if recipe.command else UnitsStrategy()
