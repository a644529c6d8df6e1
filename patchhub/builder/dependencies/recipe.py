"""What a build found, written as a recipe to edit."""

import json
from collections.abc import Sequence

from patchhub.builder.outcome import Dependency
from patchhub.builder.toolchains.model import name_of


def as_recipe(found: Sequence[Dependency]) -> str:
    """TOML. It names no versions, since a recipe holds for every release; the comments have those."""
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
    """A tool's bound is patchhub's own choice, and holds for every release."""
    return dependency.spec if dependency.key == "tools" else name_of(dependency.spec)
