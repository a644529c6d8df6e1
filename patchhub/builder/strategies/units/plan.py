"""Which files are compiled, and by which commands."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from patchhub.builder.config import BuildConfig
from patchhub.builder.containers.base import REPORT
from patchhub.builder.diagnostics import SOURCE
from patchhub.builder.strategies.units.includes import Includes, is_c_family, language
from patchhub.builder.toolchains.model import Toolchain
from patchhub.builder.workspace import Workspace

_OBJECT = "/tmp/unit.o"  # noqa: S108
_PYTHON = """import sys
try: compile(open(sys.argv[1], "rb").read(), sys.argv[1], "exec", dont_inherit=True)
except (SyntaxError, ValueError) as e:
    sys.exit("%s:%d: error: %s" % (sys.argv[1], getattr(e, "lineno", 0) or 0, getattr(e, "msg", e)))"""


@dataclass(frozen=True)
class Unit:
    """One compiler run. It lists the files that it read in `REPORT`."""

    path: str
    argv: tuple[str, ...]
    depth: Literal["syntax", "compile"]
    folder: str = SOURCE


def matching(paths: Iterable[str], patterns: Sequence[str]) -> list[str]:
    return [path for path in paths if any(fnmatchcase(path, pattern) for pattern in patterns)]


def choose(pristine: Workspace, touched: Sequence[str], recipe: BuildConfig) -> tuple[list[str], list[str]]:
    """The units that must be compiled, and those that may include a touched file, nearest first.

    Both come from the pristine tree, so that builds with and without a patch compile the same.
    """
    named = matching(sorted({*pristine.files, *touched}), recipe.units)
    certain = list(dict.fromkeys(filter(language, [*touched, *named])))
    headers = [path for path in touched if is_c_family(path) and not language(path)]
    near = Includes(pristine).includers(headers) if headers and not recipe.units else []
    return certain, [path for path in near if path not in certain]


def direct(path: str, recipe: BuildConfig, toolchain: Toolchain, includes: Includes) -> Unit | None:
    """How to compile a file when no build system says. None if the toolchain has no compiler for it."""
    kind = language(path)
    if kind == "python":
        argv = ("python3", "-I", "-S", "-c", _PYTHON, f"./{path}")
        return Unit(path, argv, "syntax") if "python" in toolchain.tools else None
    if kind == "cuda" and "nvcc" not in toolchain.tools:
        return None
    start = [{"c": "gcc", "c++": "g++", "cuda": "nvcc"}[kind]]
    # Searched last, so that a file of the tree cannot stand in for one of the toolchain.
    for folder in () if recipe.includes else includes.folders(path):
        if kind != "cuda":
            start.append(f"-idirafter{folder}")
        elif folder.replace("/", "").replace(".", "_").replace("-", "").isidentifier():
            start.append(f"-Xcompiler=-idirafter{folder}")
    return finish(path, [*start, f"./{path}"], recipe)


def finish(path: str, start: Sequence[str], recipe: BuildConfig, folder: str = SOURCE) -> Unit:
    """Add the recipe's options and our outputs to the start of a compiler's command line."""
    kind = "cuda" if any(word.endswith("nvcc") for word in start[:2]) else language(path)
    argv = [*start, *{"c": recipe.c_flags, "cuda": recipe.nvcc_flags}.get(kind, recipe.flags)]
    argv += [f"-I{it}" if it.startswith("/") else f"-I{SOURCE}/{it}" for it in recipe.includes]
    argv += [f"-D{define}" for define in recipe.defines]
    depth = "compile" if kind == "cuda" else recipe.depth
    argv += ["-c", "-o", _OBJECT] if depth == "compile" else ["-fsyntax-only"]
    return Unit(path, (*argv, "-MD", "-MF", REPORT), depth, folder)


def unmatched(recipe: BuildConfig, files: Collection[str]) -> list[str]:
    return [pattern for pattern in recipe.units if not matching(files, [pattern])]
