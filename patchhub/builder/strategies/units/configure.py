"""Compile commands from CMake or Meson."""

import json
import posixpath
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from patchhub.builder.config import BuildConfig
from patchhub.builder.containers.base import REPORT
from patchhub.builder.diagnostics import SOURCE, relative
from patchhub.builder.strategies.units import plan

_BUILD = ".patchhub-build"
_MARKERS = {"cmake": "CMakeLists.txt", "meson": "meson.build"}
_OWN_FILES = {
    "cmake": ("*CMakeLists.txt", "*.cmake"),
    "meson": ("*meson.build", "*meson_options.txt", "*meson.options"),
}
_GENERATE_HEADERS = f"""ninja -C {_BUILD} -t targets all | while read -r target rule; do
  case $target$rule in *.h:CUSTOM* | *.hpp:CUSTOM*) ninja -C {_BUILD} -j $JOBS "${{target%:}}" || :;; esac
done"""
_OUTPUT_OPTIONS = frozenset({"-o", "-MF", "-MT", "-MQ"})
_OUTPUT_FLAGS = frozenset({"-c", "-MD", "-MMD", "-MP"})


@dataclass(frozen=True)
class Project:
    tool: str
    folder: str

    def own_files(self, paths: Sequence[str]) -> list[str]:
        return plan.matching(paths, _OWN_FILES[self.tool])

    def command(self, recipe: BuildConfig) -> list[str]:
        if self.tool == "cmake":
            argv = ["cmake", "-S", self.folder, "-B", _BUILD, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
        else:
            argv = ["meson", "setup", "--wrap-mode=nodownload", _BUILD, self.folder]
        lines = [shlex.join([*argv, *recipe.configure_flags])]
        lines += [_GENERATE_HEADERS] if self.tool == "meson" else []
        return ["/bin/sh", "-ec", "\n".join([*lines, f"cat {_BUILD}/compile_commands.json > {REPORT} || :"])]


def find(files: Collection[str], paths: Sequence[str], recipe: BuildConfig) -> Project | None:
    """The outermost CMake or Meson project that holds one of these paths."""
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents}
    for folder in sorted(folders, key=lambda folder: (len(PurePosixPath(folder).parts), folder)):
        for tool, marker in _MARKERS.items():
            if recipe.configure in ("auto", tool) and posixpath.normpath(f"{folder}/{marker}") in files:
                return Project(tool, f"./{folder}")
    return None


def units(database: str, wanted: Collection[str], recipe: BuildConfig) -> dict[str, plan.Unit] | None:
    """The first command for each wanted file in a compile_commands.json, or None if it is not one."""
    found: dict[str, plan.Unit] = {}
    try:
        for entry in json.loads(database or "[]"):
            folder = posixpath.join(SOURCE, entry["directory"])
            path = relative(entry["file"], folder)
            if path in found or path not in wanted:
                continue
            argv = [str(word) for word in entry.get("arguments") or shlex.split(entry["command"])]
            start = [
                word
                for before, word in zip(["", *argv], argv, strict=False)
                if before not in _OUTPUT_OPTIONS and word not in _OUTPUT_OPTIONS | _OUTPUT_FLAGS
            ]
            found[path] = plan.finish(path, start, recipe, folder)
    except (ValueError, TypeError, KeyError, AttributeError):
        return None
    return found
