"""Compiler calls as the stand-in compilers record them, and the commands that replay them."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from patchhub.builder import stand_ins
from patchhub.builder.config import BuildConfig, Frozen
from patchhub.builder.containers.base import REPORT
from patchhub.builder.diagnostics import SOURCE, relative
from patchhub.builder.languages import language
from patchhub.builder.workspace import Workspace

_OBJECT = "/tmp/unit.o"  # noqa: S108
CYTHON_READ = "/tmp/read"  # noqa: S108
_NOT_REPLAYED_WITH_VALUE = frozenset(
    "-o --output-file -MF -MT -MQ --dependency-output -Xlinker -L -l --threads -t".split()
)
_WITH_VALUE = frozenset({"-include", "-imacros", "-I", "-D", "-isystem"})
_NOT_REPLAYED = re.compile(
    r"""(?x) -c | --compile | -shared | -o(?!dir|ptf).* | -Winvalid-pch | --threads=.* | -t=?\d+
    | --?(keep|save-temps)\S*
    | -M(M?D|P) | --generate-\S*with-compile | -Wp,-MM?D,.*
    | -Wl,.* | -[lL](?!ineinfo).+ | [^-].*\.(o|obj|lo|os|a|so[.\d]*)"""
)
_FOR_LINKER = re.compile(r"-l(?!ineinfo).+|-L.+|-Wl,.+")
_OWN_MODE = re.compile(r"--?(dc|device-c|ptx|cubin|fatbin)")
_QUIET = re.compile(r"-w|--disable-warnings|-Wno-cpp|-Werror.*|-Wfatal-errors|-pedantic-errors")
_GENCODE = re.compile(r"(?:-gencode|--generate-code)(?:=(.*))?")


class CompilerCall(Frozen):
    """`argv` omits the source and the outputs. For Cython, `options` is a file and `output` the C file."""

    path: str
    folder: str = SOURCE
    argv: tuple[str, ...] = ()
    spelled: str = ""
    options: str = ""
    output: str = ""


@dataclass(frozen=True)
class Unit:
    """One compiler run. It lists the files that it read in `REPORT`.

    `guess` says where its flags come from, if that is neither the build nor the recipe.
    """

    path: str
    flags: tuple[str, ...]
    source: str
    folder: str = SOURCE
    depth: Literal["syntax", "compile"] = "syntax"
    guess: str = ""
    first: tuple[str, ...] = ()
    """A command that writes the source, or checks the flags."""

    @property
    def is_cuda(self) -> bool:
        return self.flags[0] == "nvcc"

    @property
    def _outputs(self) -> list[str]:
        mode = [] if any(map(_OWN_MODE.fullmatch, self.flags)) else ["-c"]
        return [*mode, "-o", _OBJECT] if self.depth == "compile" else ["-fsyntax-only"]

    @property
    def argv(self) -> tuple[str, ...]:
        if language(self.path) == "python":
            return (*self.flags, self.source)
        argv = (*self.flags, self.source, *self._outputs, "-MD", "-MF", REPORT)
        if not self.first:
            return argv
        first, then = shlex.join(self.first), shlex.join(argv)
        if self.is_cuda:
            return "/bin/sh", "-c", f"{first} >/tmp/said 2>&1 || ! cat /tmp/said || exit\n{then}"
        return "/bin/sh", "-ec", f"{first}\n{then}\ncat {CYTHON_READ} >> {REPORT}"

    @property
    def preprocess(self) -> tuple[str, ...]:
        """A command that only preprocesses, and prints each `#warning`. nvcc's -M covers host and GPUs."""
        loud = [
            "-DSTAND_IN_LOUD" if _QUIET.fullmatch(it) else re.sub(r"(?<=[=,])-(w|Werror)(?=,|$)", "-Wcpp", it)
            for before, it in zip(["", *self.flags], self.flags, strict=False)
            if not _OWN_MODE.fullmatch(it) and not (self.is_cuda and before == "-Werror" and it[0] != "-")
        ]
        return (*loud, self.source, "-M" if self.is_cuda else "-E", "-o", "/dev/null")

    def with_fewer_gpus(self) -> "Unit":
        """Keep only the oldest and newest GPU architecture. A dry run checks that nvcc has the rest."""
        targets: dict[int, list[int]] = {}
        flags = self.flags[:-1] if self.flags[-1] in {"-gencode", "--generate-code"} else self.flags
        for at, word in enumerate(flags):
            found = _GENCODE.fullmatch(word)
            if found and (arch := re.search(r"compute_(\d+)", found[1] or self.flags[at + 1])):
                targets.setdefault(int(arch[1]), []).extend([at] if found[1] else [at, at + 1])
        if not (dropped := {at for arch in sorted(targets)[1:-1] for at in targets[arch]}):
            return self
        kept = tuple(word for at, word in enumerate(self.flags) if at not in dropped)
        return replace(self, flags=kept, first=(*self.flags, "--dryrun", self.source, *self._outputs))


def read_calls(tree: Workspace) -> list[CompilerCall]:
    """The recorded calls, in a stable order. The build wrote the records, so malformed ones are skipped."""
    calls: set[CompilerCall] = set()
    for path in _records(tree):
        with suppress(ValueError, TypeError):
            calls.update(_calls(tree, path))
    return sorted(calls, key=lambda it: (it.path, len(it.argv), it.argv, it.folder, it.output))


def read_links(tree: Workspace) -> list[tuple[str, ...]]:
    """Each call that names a library or an option of the linker: its folder, then those words."""
    calls = (tree.text(it).split("\0") for it in _records(tree) if not it.endswith(".cython"))
    found = {(folder, *filter(_FOR_LINKER.fullmatch, argv)) for folder, *argv in calls}
    return sorted(it for it in found if it[1:])


def _records(tree: Workspace) -> list[str]:
    return [
        it for it in tree.files if it.startswith(f"{stand_ins.STATE}/calls/") and not it.endswith(".pickle")
    ]


def _calls(tree: Workspace, record: str) -> Iterator[CompilerCall]:
    if record.endswith(".cython"):
        folder, source, output = json.loads(tree.text(record))
        options = f"{SOURCE}/{record.removesuffix('.cython')}.pickle"
        path, output = tree.real(relative(source)), tree.real(relative(output))
        yield CompilerCall(path=path, folder=folder, options=options, output=output)
        return
    folder, *argv = tree.text(record).split("\0")[:-1]
    words = [
        (before, it)
        for before, it in zip(["", *argv], argv, strict=False)
        if _NOT_REPLAYED_WITH_VALUE.isdisjoint((before, it))
    ]
    is_flag = [
        before in _WITH_VALUE or it.startswith("-") or language(it) not in {"c", "c++", "cuda"}
        for before, it in words
    ]
    flags = tuple(
        it
        for (before, it), flag in zip(words, is_flag, strict=True)
        if flag and (before in _WITH_VALUE or before.startswith("-X") or not _NOT_REPLAYED.fullmatch(it))
    )
    for (_, source), flag in zip(words, is_flag, strict=True):
        if not flag and flags[:1] in {("gcc",), ("g++",), ("nvcc",)}:
            path = tree.real(relative(source, folder))
            yield CompilerCall(path=path, folder=folder, argv=flags, spelled=source)


def unit_of(call: CompilerCall, recipe: BuildConfig, more: Sequence[str] = ()) -> Unit:
    """A C, C++ or CUDA call, with the recipe's options added."""
    is_cuda = call.argv[0] == "nvcc"
    own = recipe.nvcc_flags if is_cuda else recipe.c_flags if language(call.path) == "c" else recipe.flags
    flags = [*call.argv, *more, *own]
    flags += [f"-I{it}" if it.startswith("/") else f"-I{SOURCE}/{it}" for it in recipe.includes]
    flags += [f"-D{define}" for define in recipe.defines]
    return Unit(call.path, tuple(flags), call.spelled, call.folder, "compile" if is_cuda else recipe.depth)
