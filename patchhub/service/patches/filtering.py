"""Check the `include` and `exclude` globs of a patch against its files."""

from fnmatch import fnmatchcase

from patchhub.errors import InputError
from patchhub.packaging.fetch import moves_of
from patchhub.packaging.fetchpatch import resulting_paths
from patchhub.service.core.inputs import Origin
from patchhub.store.tables import Package

GLOBS = ("include", "exclude")


def _imported_globs(package: Package, name: str) -> set[str]:
    facts = package.exported.get("", {}).items()
    origins = [it for key, it in facts if key.startswith(f"patch {name}: ") and isinstance(it, dict)]
    return {glob for it in origins for key in GLOBS for glob in it.get(key, ())}


def without_idle_globs(package: Package, name: str, origin: Origin, data: bytes) -> Origin:
    """A glob that matches no file is refused as a typo. One from an import is dropped, since Nix ignores it.

    But one that names a folder of the patch does not do what its author meant, so a person must choose.
    """
    paths, imported = resulting_paths(data, **moves_of(origin)), _imported_globs(package, name)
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
