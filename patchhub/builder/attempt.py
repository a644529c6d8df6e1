"""The state of a running job: the resources that a strategy may use, and the results that it collects."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from patchhub.builder import diagnostics, disk
from patchhub.builder.config import cache_key
from patchhub.builder.containers.streams import CappedLog
from patchhub.builder.coverage.lines import changed_lines, spans
from patchhub.builder.job import Job
from patchhub.builder.languages import is_code
from patchhub.builder.outcome import Build, Check, Dependency, Depth, Phase, Result
from patchhub.builder.steps import BuildStep, Runner
from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.model import Toolchain
from patchhub.builder.toolchains.provision import Provisioner
from patchhub.builder.workspace import Workspace

_PASSED: dict[Depth, str] = {
    "nothing": "Nothing could be checked: no touched file can be compiled. A recipe's `command` could.",
    "syntax": "The checked files are free of errors; nothing was linked or run.",
    "compile": "The checked files compile; nothing was linked or run.",
    "build": "The full build passed.",
    "run": "The run-time check passed.",
}


@dataclass
class Attempt:
    job: Job
    runner: Runner
    provisioner: Provisioner
    cache: Cache
    held: ExitStack
    """Contexts entered here stay open until the job ends."""
    pool: Executor
    say: Callable[[str], None]
    log: CappedLog

    steps: list[BuildStep] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    read: set[str] = field(default_factory=set)
    """The files that a compiler or a set-up read."""
    missed: dict[str, set[int]] = field(default_factory=dict)
    """The changed lines of those files that were skipped, as under a false `#if`."""
    left_out: set[str] = field(default_factory=set)
    """Units that the series may affect, but that were not compiled."""
    skipped: set[str] = field(default_factory=set)
    dependencies: dict[Dependency, None] = field(default_factory=dict)
    axes: dict[str, str] = field(default_factory=dict)
    depth: Depth = "nothing"
    check: Check = "untested"
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def pristine(self) -> Workspace:
        return Workspace.of(self.job.source)

    @cached_property
    def source_key(self) -> str:
        tree = self.pristine
        return self.job.release.key or cache_key(
            tree.links, [(path, hashlib.sha256(tree.read(path) or b"").hexdigest()) for path in tree.files]
        )

    @cached_property
    def present(self) -> list[str]:
        """The touched files that this job's tree has."""
        changes, files = self.job.changes, set(self.pristine.files)
        return [path for path in self.job.touched if changes.get(path, path in files)]

    @cached_property
    def changed(self) -> dict[str, set[int]]:
        """The lines of code that this job changes."""
        found = {
            path: changed_lines(self.pristine.read(path) or b"", file.data)
            for path, file in self.job.changes.items()
            if file and is_code(path)
        }
        return {path: lines for path, lines in found.items() if lines}

    @property
    def is_passing(self) -> bool:
        return not any(step.trouble or (step.code and not step.guessed) for step in self.steps)

    def scratch(self) -> Path:
        with self._lock:
            return self.held.enter_context(disk.scratch(self.cache.work))

    def using(self, toolchain: Toolchain) -> Runner:
        """A runner with another toolchain, which stays until the job ends."""
        with self._lock:
            self.held.enter_context(self.cache.using(toolchain, self.runner.stop))
        return replace(self.runner, toolchain=toolchain)

    def add_error(self, reason: str, phase: Phase = "dependencies") -> None:
        """Record an error that is ours and not the patch's. `reason` names the next step."""
        self.steps.append(BuildStep("", None, 0, (), reason, phase))

    def conclude(self) -> Build:
        failed = [step for step in self.steps if step.code and not step.trouble]
        errors = list(dict.fromkeys(error for step in failed for error in step.errors))
        unreached = {
            path: spans(missed)
            for path, lines in sorted(self.changed.items())
            if (missed := self.missed.get(path) if path in self.read else lines)
        }
        result, phase, reason = self._result(failed, len(errors))
        if result == "passed" and unreached:
            places = [f"{path}:{_lines(lines)}" for path, lines in unreached.items()]
            reason = f"These changed lines were not compiled: {format_names(places)}."
        notes = list(dict.fromkeys(self.notes))
        self.log.add("".join(f"# {note}\n" for note in notes).encode(errors="replace"))
        commands = [self.runner.container.reproduce(step.run) for step in self.steps if step.run]
        heading = "# Run in a scratch copy of the source, patched as this build was."
        checked = self.read - unreached.keys()
        return Build(
            result=result,
            reason=" ".join([reason, *notes]),
            phase=phase,
            diagnostics=tuple(errors[: diagnostics.MOST]),
            depth=self.depth,
            checked=tuple(sorted(checked)),
            unchecked=tuple(sorted({*self.present, *self.left_out} - checked)),
            unreached=unreached,
            failed=tuple(dict.fromkeys(step.name for step in failed)),
            skipped=tuple(sorted(self.skipped)),
            guessed=tuple(dict.fromkeys(step.name for step in self.steps if step.guessed)),
            dependencies=tuple(self.dependencies),
            axes=dict(sorted((self.job.toolchain.axes | self.axes).items())),
            check=self.check if self.job.recipe.check else "none",
            reproduce="\n".join([heading, *dict.fromkeys(commands)]) if commands else "",
            unenforced=self.runner.container.unenforced,
        )

    def _result(self, failed: Sequence[BuildStep], errors: int) -> tuple[Result, Phase, str]:
        if troubled := next((step for step in self.steps if step.trouble), None):
            return "error", troubled.phase, troubled.trouble
        if not failed:
            return "passed", "none", _PASSED[self.depth]
        how = f"{errors} error{'s' * (errors > 1)}" if errors else f"exit status {failed[0].code}"
        guess = ", under guessed flags or options" if all(step.guessed for step in failed) else ""
        names = format_names([step.name for step in failed])
        return "failed", failed[0].phase, f"{names} failed with {how}{guess}."


def format_names(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def _lines(found: Sequence[tuple[int, int]]) -> str:
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in found[:3])
