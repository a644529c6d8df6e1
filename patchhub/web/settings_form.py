"""A package's settings as the texts of a form, and back."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import tomli_w

from patchhub.builder.dependencies.recipe import as_recipe
from patchhub.builder.outcome import Dependency
from patchhub.conditions.syntax import TOOLCHAIN_AXES
from patchhub.errors import InputError
from patchhub.service.builds.verify import extend_recipe
from patchhub.service.catalog.reading import read_toml
from patchhub.service.core.views import PackageView


def _recipe(package: PackageView, found: Sequence[Dependency]) -> str:
    """The package's recipe, with the dependencies that a build found. Their comments stay if they can."""
    own, text = package.build.model_dump(mode="json", exclude_defaults=True), as_recipe(found)
    more = read_toml(text.encode())
    if own.keys().isdisjoint(more):
        return text + tomli_w.dumps(own)
    merged = extend_recipe(own, more)
    return tomli_w.dumps(merged | {key: list(dict.fromkeys([*own.get(key, ()), *more[key]])) for key in more})


def texts_of(package: PackageView, found: Sequence[Dependency] = ()) -> dict[str, str]:
    upstream = package.upstream
    return {
        "description": package.description,
        "maintainers": "\n".join(package.maintainers),
        "watch": package.watch,
        "scheme": package.scheme,
        "accept": "manual" if package.manual_accept else "auto",
        "matrix": "\n".join(f"{axis} = {' '.join(values)}" for axis, values in package.matrix.items()),
        "kind": upstream.kind,
        "location": upstream.location,
        "tags": upstream.tags or "",
        "branch": upstream.branch or "",
        "subdir": upstream.subdir,
        "recipe": _recipe(package, found),
    }


def _matrix(text: str) -> dict[str, list[str]]:
    """A comma inside a value makes a set, such as of GPUs. No toolchain's version has one."""
    matrix: dict[str, list[str]] = {}
    for line in filter(str.strip, text.split("\n")):
        axis, _, rest = line.partition("=")
        axis = axis.strip().lower()
        values = list(filter(None, re.split(r"[,\s]+" if axis in TOOLCHAIN_AXES else r",?\s+", rest)))
        if not values:
            raise InputError(f"The matrix line `{line}` has no values.", hint="Write `cuda = 12.8 13.0`.")
        matrix.setdefault(axis, []).extend(values)
    return matrix


def _settings(texts: Mapping[str, str]) -> dict[str, Any]:
    recipe = read_toml(texts["recipe"].encode(errors="replace"))
    optional = {key: texts[key].strip() for key in ("tags", "branch", "subdir") if texts[key].strip()}
    return {
        **{key: texts[key].strip() for key in ("description", "watch", "scheme")},
        "maintainers": [it.strip() for it in texts["maintainers"].split("\n") if it.strip()],
        "manual_accept": texts["accept"] == "manual",
        "matrix": _matrix(texts["matrix"]),
        "upstream": {texts["kind"]: texts["location"].strip()} | optional,
        "build": recipe.get("build", recipe),
    }


def _difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    changed = {key: it for key, it in new.items() if old.get(key) != it}
    return dict.fromkeys(old.keys() - new.keys()) | {
        key: _difference(old[key], it) if isinstance(it, dict) and isinstance(old.get(key), dict) else it
        for key, it in changed.items()
    }


def changes(package: PackageView, form: Mapping[str, str]) -> dict[str, Any]:
    """A merge patch of what was edited. The rest is left out, since the form shows no logins."""
    shown = texts_of(package)
    return _difference(_settings(shown), _settings({**shown, **form}))
