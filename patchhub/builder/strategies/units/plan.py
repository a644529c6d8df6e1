"""Chooses a unit's compiler command: the one that the build recorded, or else an inferred one."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from patchhub.builder import stand_ins
from patchhub.builder.config import BuildConfig
from patchhub.builder.diagnostics import SOURCE
from patchhub.builder.languages import language
from patchhub.builder.strategies.calls import CYTHON_READ, CompilerCall, Unit, unit_of
from patchhub.builder.strategies.units.includes import Includes
from patchhub.builder.toolchains.model import Toolchain

_PYTHON = """import sys
try: compile(open(sys.argv[1], "rb").read(), sys.argv[1], "exec", dont_inherit=True)
except (SyntaxError, ValueError) as e:
    sys.exit("%s:%d: error: %s" % (sys.argv[1], getattr(e, "lineno", 0) or 0, getattr(e, "msg", e)))"""
_COMPILERS = {"c": "gcc", "c++": "g++", "cuda": "nvcc"}
MOST_VARIANTS = 8
_CHANGES_NOTHING = re.compile(
    r"-[Og].*|-fPI[CE]|-fvisibility.*|-D(PIC|\w*(EXPORTS?|SHARED|STATIC|DLL)\w*|TORCH_EXTENSION_NAME)(=.*)?|-I.*\.p"
)
_FOR_ANY_LANGUAGE = re.compile(r"-[DUI].*|-isystem.*")


def matching(paths: Iterable[str], patterns: Sequence[str]) -> list[str]:
    return [path for path in paths if any(fnmatchcase(path, pattern) for pattern in patterns)]


def parse_python(path: str) -> Unit:
    return Unit(path, ("python3", "-I", "-S", "-c", _PYTHON), f"./{path}")


def for_pytorch(unit: Unit, toolchain: Toolchain) -> Unit:
    """Add the flags that PyTorch gives an extension, for a unit with no recorded command."""
    has_standard = any("-std=" in it for it in unit.flags)
    if "standard" not in toolchain.tools or unit.flags[0] not in {"g++", "nvcc"} or has_standard:
        return unit
    flags = [f"-std={toolchain.tools['standard']}"]
    if unit.is_cuda:
        flags += ["--expt-relaxed-constexpr", "--extended-lambda"]
        flags += [] if any(re.match(r"--?(arch|gen|gpu-arch)", it) for it in unit.flags) else ["-arch=sm_80"]
    return replace(unit, flags=(*unit.flags, *flags))


class Commands:
    """A build's recorded calls, by source file. It can infer commands even if there are none."""

    def __init__(self, calls: Iterable[CompilerCall], recipe: BuildConfig, includes: Includes) -> None:
        self._recipe, self.includes = recipe, includes
        self._calls: dict[str, list[CompilerCall]] = defaultdict(list)
        for call in calls:
            self._calls[call.path].append(call)

    def __contains__(self, path: str) -> bool:
        return path in self._calls

    def __bool__(self) -> bool:
        return bool(self._calls)

    def recorded(self, path: str) -> list[Unit]:
        """Each way in which the build compiles the file."""
        calls = self._calls.get(path, ())
        units = (self._cython(it) if it.options else unit_of(it, self._recipe) for it in calls)
        return list(dict.fromkeys(units))

    def variants(self, path: str) -> list[Unit]:
        """The recorded commands, without those that differ only in flags that cannot cause an error."""
        kinds: dict[frozenset[str], Unit] = {}
        for unit in self.recorded(path):
            kinds.setdefault(frozenset(it for it in unit.flags if not _CHANGES_NOTHING.fullmatch(it)), unit)
        return [unit.with_fewer_gpus() for unit in kinds.values()][:MOST_VARIANTS]

    def infer(self, path: str) -> Unit:
        """A command with the flags of the nearest compiled file, and the include folders that it needs."""
        if language(path) == "cython":
            near = self._nearest(path, cython=True)
            suffix = posixpath.splitext(near.output)[1] if near else ".c"
            return self._cython(CompilerCall(path=path, output=posixpath.splitext(path)[0] + suffix))
        compiler, near = _COMPILERS[language(path)], self._nearest(path)
        flags: Sequence[str] = near.argv[1:] if near else ()
        if near and language(near.path) != language(path):
            pairs = zip(["", *flags], flags, strict=False)
            with_value = {"-I", "-D", "-isystem"}
            flags = [it for before, it in pairs if _FOR_ANY_LANGUAGE.fullmatch(it) or before in with_value]
        # Searched last, so that a file of the tree cannot stand in for one of the toolchain.
        inferred = [] if self._recipe.includes else self.includes.folders(path)
        folders = [f"-idirafter{SOURCE}/{it}" for it in inferred]
        if compiler == "nvcc":
            folders = [f"-Xcompiler={it}" for it in folders if re.fullmatch(r"[\w./-]+", it)]
        folder, spelled = (near.folder, f"{SOURCE}/{path}") if near else (SOURCE, f"./{path}")
        call = CompilerCall(path=path, folder=folder, argv=(compiler, *flags), spelled=spelled)
        unit = unit_of(call, self._recipe, folders).with_fewer_gpus()
        return replace(unit, guess=f"the flags of {near.path}" if near else "")

    def _nearest(self, path: str, *, cython: bool = False) -> CompilerCall | None:
        def closeness(call: CompilerCall) -> tuple[bool, int, int]:
            shared = posixpath.commonpath([path, call.path.lstrip("/")])
            same = language(call.path) == language(path)
            return same, len(shared), len(posixpath.commonprefix([path, call.path]))

        calls = [calls[0] for calls in self._calls.values() if bool(calls[0].options) == cython]
        return max(calls, key=closeness, default=None)

    def _cython(self, call: CompilerCall) -> Unit:
        """Run Cython, then compile its output with the flags that the build uses for it."""
        translated = f"/tmp/unit{posixpath.splitext(call.output)[1]}"  # noqa: S108
        unit = next(iter(self.recorded(call.output)), None) or self.infer(call.output)
        replay = f"{stand_ins.INSIDE}/replay_cython.py"
        script = ["python3", replay, f"{SOURCE}/{call.path}", translated, CYTHON_READ]
        first = ("/bin/sh", "-c", 'cd "$0" && exec "$@"', call.folder, *script, *filter(None, [call.options]))
        beside = [f"-iquote{SOURCE}/{posixpath.dirname(it)}" for it in (call.output, call.path)]
        beside += [f"-idirafter{SOURCE}/{it}" for it in self.includes.folders(call.path) if not call.options]
        return replace(unit, path=call.path, flags=(*unit.flags, *beside), source=translated, first=first)
