"""Build strategies. A new one subclasses `Strategy`, gets a key in `BuildConfig`, and is chosen in `of`."""

from patchhub.builder.config import BuildConfig
from patchhub.builder.strategies.base import Strategy
from patchhub.builder.strategies.command import CommandStrategy
from patchhub.builder.strategies.nix.strategy import NixStrategy
from patchhub.builder.strategies.units.strategy import UnitsStrategy


def of(recipe: BuildConfig) -> Strategy:
    if recipe.nix:
        return NixStrategy()
    return CommandStrategy() if recipe.command else UnitsStrategy()
