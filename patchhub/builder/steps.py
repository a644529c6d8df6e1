"""Runs one command of a job in a container, and classifies the result."""

import shlex
import signal
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from patchhub.builder import diagnostics, disk
from patchhub.builder.capacity import Capacity
from patchhub.builder.config import Limits
from patchhub.builder.containers import gpu
from patchhub.builder.containers.base import Container, ContainerRun, Exit
from patchhub.builder.containers.streams import Reader
from patchhub.builder.outcome import Diagnostic, Phase
from patchhub.builder.toolchains.model import Toolchain
from patchhub.builder.workspace import Workspace


@dataclass(frozen=True)
class BuildStep:
    """`trouble` is set if the run failed for a reason outside the source, and gives that reason."""

    name: str
    run: ContainerRun | None
    code: int
    errors: tuple[Diagnostic, ...]
    trouble: str = ""
    phase: Phase = "compile"
    guessed: bool = False


def prompt(argv: Sequence[str]) -> bytes:
    """The line that a log shows before a command's output."""
    shown = f"python3: compile {argv[-1]}" if argv[0] == "python3" else shlex.join(argv)
    return f"$ {argv[2] if argv[0] == '/bin/sh' else shown}\n".encode(errors="replace")


@dataclass(frozen=True)
class Runner:
    """Runs one job's commands, each when the machine has room for it."""

    container: Container
    capacity: Capacity
    toolchain: Toolchain
    limits: Limits
    work: Path
    stop: disk.Stop
    show: Callable[[str], None]

    def describe(
        self,
        argv: Sequence[str],
        tree: Workspace,
        folder: str = diagnostics.SOURCE,
        *,
        writable: bool = False,
        cores: int = 1,
    ) -> ContainerRun:
        cores = min(cores, self.capacity.cores)
        memory_mb = min(self.limits.memory_mb, self.capacity.memory_mb)
        limits = self.limits.model_copy(update={"cores": cores, "memory_mb": memory_mb})
        env = self.toolchain.env | ({"JOBS": str(cores)} if writable else {})
        mounts, links = self.toolchain.mounts, self.toolchain.links
        return ContainerRun(
            argv, tree.root, limits, mounts, env, folder, writable, replaced=tree.replaced, links=links
        )

    def execute(
        self, name: str, run: ContainerRun, *readers: Reader, on_gpu: bool = False
    ) -> tuple[BuildStep, Exit]:
        scan = diagnostics.Scan(run.folder)
        run = gpu.with_gpu(run) if on_gpu else run
        with (
            disk.file_lock(self.work / "gpu", self.stop) if on_gpu else nullcontext(),
            self.capacity.reserve(run.limits.cores, run.limits.memory_mb, self.stop),
            disk.scratch(self.work) as tmp,
        ):
            show = self.show if run.writable else lambda _: None
            ended = self.container.run(run, tmp, self.stop, scan, *readers, show=show)
        errors, said = scan.end()
        trouble = _trouble(name, ended, said, run.limits)
        return BuildStep(name, run, ended.code, errors if ended.code and not trouble else (), trouble), ended


def _trouble(name: str, ended: Exit, said: str, limits: Limits) -> str:
    if ended.exceeded:
        return f"{name} was stopped at {ended.exceeded}. Raise that in the recipe if it is too low."
    if not ended.code:
        return ""
    if said:
        return f"{name} failed for a reason outside the source ({said}). Check the worker and the limits."
    if ended.code < 0 or ended.code - 128 in (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        return f"{name} was killed. If that happens again, raise limits.memory_mb = {limits.memory_mb}."
    return ""
