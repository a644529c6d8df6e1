"""Writes the dependencies that a build found as a recipe, for the user to edit."""

import json
from collections.abc import Sequence

from patchhub.builder.outcome import Dependency
from patchhub.builder.toolchains.model import name_of


def as_recipe(found: Sequence[Dependency]) -> str:
    """The recipe as TOML. Versions appear only in comments, since a recipe applies to every release."""
    lines = [f"# --with {name_of(it.spec)}={it.version}: {it.why}" for it in found if it.key == "axis"]
    for key in ("conda", "conda_headers", "pypi", "tools", "requires"):
        if named := {name_of(it.spec): it for it in found if it.key == key}:
            entries = (
                f"  {json.dumps(_spec(it))},  # {it.version}: {' '.join(it.why.split())}"
                for it in named.values()
            )
            lines += [f"{key} = [", *entries, "]"]
    return "".join(f"{line}\n" for line in lines)


def _spec(dependency: Dependency) -> str:
    """A tool keeps its version bound, which is patchhub's own and applies to every release."""
    return dependency.spec if dependency.key == "tools" else name_of(dependency.spec)
