"""Recognise build output among the new files of a copied folder, by file name alone."""

import posixpath
import re
from collections.abc import Collection

from patchhub.diff.paths import parents

_FOLDER = re.compile(
    r"_?build|builddir|build[-_.](?!aux$|scripts?$|support$|tools$).*|cmake-build-.*|node_modules|__pycache__"
    r"|CMakeFiles|autom4te\.cache|.*\.egg-info|\.(?:deps|libs|eggs|tox|venv|pc|hg|svn|idea|vscode|cache|\w+_cache)"
)
_FILE = re.compile(
    r".*(?:\.(?:o|obj|a|lib|lo|la|so(?:\.\d+)*|dylib|dll|exe|py[cod]|class|rlib|cubin|gcda|gcno|gch|pdb"
    r"|orig|rej|swp)|~)|\.DS_Store|PKG-INFO|CMakeCache\.txt|cmake_install\.cmake|compile_commands\.json"
    r"|build\.ninja|\.ninja_(?:log|deps)|config\.(?:log|status)|Cargo\.lock|\.cargo[-_][\w.-]+"
)
_MARKERS = {"CACHEDIR.TAG", "CMakeCache.txt", "CMakeFiles", "build.ninja", "config.status", "pyvenv.cfg"}
_BESIDE_MANIFEST = {"target", "dist"}
"""Deeper in a tree, these are also the names of source folders."""
_MANIFESTS = ("Cargo.toml", "pom.xml", "package.json", "pyproject.toml", "setup.py")


class BuildOutput:
    def __init__(self, paths: Collection[str]) -> None:
        """`paths` are all files of the copy."""
        self.paths = paths
        names = (posixpath.split(name) for path in paths for name in (*parents(path), path))
        self._marked = {folder for folder, name in names if name in _MARKERS}

    def is_folder(self, folder: str) -> bool:
        above, name = posixpath.split(folder)
        if name in _BESIDE_MANIFEST and (
            not above or any(f"{above}/{manifest}" in self.paths for manifest in _MANIFESTS)
        ):
            return True
        return folder in self._marked or _FOLDER.fullmatch(name) is not None

    def is_file(self, path: str) -> bool:
        is_depfile = path.endswith(".d") and (path.endswith(".o.d") or f"{path[:-2]}.o" in self.paths)
        return is_depfile or _FILE.fullmatch(posixpath.basename(path)) is not None
