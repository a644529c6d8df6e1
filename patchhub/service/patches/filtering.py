"""The part of a patch that its origin asks for."""

from fnmatch import fnmatchcase

from patchhub.errors import InputError
from patchhub.packaging.fetchpatch import Moves, filter_patch, resulting_paths
from patchhub.service.core.inputs import Origin
from patchhub.store.tables import Package

GLOBS = ("include", "exclude")


def apply_filters(data: bytes, origin: Origin) -> bytes:
    return filter_patch(data, **_moves(origin), include=origin.include, exclude=origin.exclude)


def _moves(origin: Origin) -> Moves:
    level = 1 if origin.strip is None else origin.strip
    return Moves(
        relative=origin.relative,
        strip=level if origin.directory and not origin.relative else level - 1,
        prefix=origin.directory and f"{origin.directory}/",
    )


def _imported_globs(package: Package, name: str) -> set[str]:
    facts = package.exported.get("", {}).items()
    origins = [it for key, it in facts if key.startswith(f"patch {name}: ") and isinstance(it, dict)]
    return {glob for it in origins for key in GLOBS for glob in it.get(key, ())}


def without_idle_globs(package: Package, name: str, origin: Origin, data: bytes) -> Origin:
    """A glob that matches no file is a slip. One that an import brought is dropped, as Nix passes it over.

    But one that names a folder of the patch does not do what its author meant, so a person must choose.
    """
    paths, imported = resulting_paths(data, **_moves(origin)), _imported_globs(package, name)
    idle = [
        it for it in (*origin.include, *origin.exclude) if not any(fnmatchcase(path, it) for path in paths)
    ]
    for glob in idle if paths else ():
        folder = glob.strip("/")
        is_folder = any(fnmatchcase(path, f"{folder}/*") for path in paths)
        if is_folder or glob not in imported:
            raise InputError(
                f"The {'include' if glob in origin.include else 'exclude'} entry `{glob}` "
                "matches no file of the patch.",
                hint=f"For that folder, write `{folder}/*`."
                if is_folder
                else f"Correct or remove it. A glob must match a whole path, such as {', '.join(paths[:3])}.",
            )
    include = [it for it in origin.include if it not in idle] or origin.include
    return origin.model_copy(
        update={"include": include, "exclude": [it for it in origin.exclude if it not in idle]}
    )
