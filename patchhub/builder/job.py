"""One job, from its tree to its `Build`."""

import os
import posixpath
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor, wait
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from patchhub.builder import diagnostics, disk
from patchhub.builder.config import BuildConfig
from patchhub.builder.containers import gpu
from patchhub.builder.containers.streams import Capped
from patchhub.builder.outcome import Build, Check, Depth, Result
from patchhub.builder.steps import Runner, Step, prompt
from patchhub.builder.strategies.units import configure, plan
from patchhub.builder.strategies.units.includes import Includes, is_c_family, language
from patchhub.builder.strategies.units.reuse import Compiled, Results, files_read
from patchhub.builder.toolchains.model import Toolchain
from patchhub.builder.workspace import Workspace
from patchhub.diff.tree import Files


@dataclass(frozen=True, eq=False)
class Job:
    """`changes` are laid over `source`. `touched` are the paths that the whole series touches."""

    source: Path
    changes: Files
    touched: tuple[str, ...]
    recipe: BuildConfig
    toolchain: Toolchain
    label: str = ""


def can_check(recipe: BuildConfig) -> bool:
    """Whether this worker can run all that the recipe asks for."""
    return not recipe.gpu or gpu.present()


class Attempt:
    def __init__(
        self,
        job: Job,
        runner: Runner,
        pool: Executor,
        folder: Path,
        results: Path,
        say: Callable[[str], None],
        log: Capped,
    ) -> None:
        self._job, self._recipe, self._runner = job, job.recipe, runner
        self._pool, self._results, self._say = pool, results, say
        self._folder, self._log = folder, log
        self._tree = Workspace.of(job.source)
        self._steps: list[Step] = []
        self._notes: list[str] = []
        self._expected: set[str] = set()
        self._checked: set[str] = set()
        self._depth: Depth = "nothing"
        self._check: Check = "untested" if job.recipe.check else "none"

    def build(self) -> Build:
        if self._recipe.command:
            self._lay_out(writable=True)
            self._command("The build command", ["/bin/sh", "-ec", self._recipe.command], self._job.touched)
            self._depth = "build"
        else:
            self._units()
        if self._recipe.check and self._sound():
            self._run_check()
        return self._conclude()

    def _sound(self) -> bool:
        return not any(step.code or step.trouble for step in self._steps)

    def _lay_out(self, *, writable: bool) -> None:
        """From here on, the tree is the changed one."""
        self._tree = self._tree.changed(self._job.changes, self._folder, writable=writable)
        self._expected = set(self._job.touched).intersection(self._tree.files)

    def _command(
        self, name: str, argv: Sequence[str], watched: Sequence[str], *, on_gpu: bool = False
    ) -> str:
        """Run on the writable tree. A watched file counts as checked if its access time shows a read."""
        paths = {path: self._tree.root / path for path in self._expected.intersection(watched)}
        paths = {path: file for path, file in paths.items() if Path(os.path.realpath(file)) == file}
        for file in paths.values():
            with suppress(OSError):
                os.utime(file, ns=(0, file.stat().st_mtime_ns))
        self._say(f"running {name[0].lower()}{name[1:]}")
        self._log.add(prompt(argv))
        run = self._runner.describe(argv, self._tree, writable=True)
        step, ended = self._runner.execute(name, run, self._log, on_gpu=on_gpu)
        self._log.add(b"\n" if ended.log and not ended.log.endswith("\n") else b"")
        self._steps.append(step)
        for path, file in paths.items():
            with suppress(OSError):
                if file.lstat().st_atime_ns:
                    self._checked.add(path)
        return ended.report

    def _units(self) -> None:
        recipe, touched = self._recipe, self._job.touched
        certain, near = plan.choose(self._tree, touched, recipe)
        project = self._project([*certain, *near])
        self._lay_out(writable=bool(project or recipe.check))
        present, includes = set(self._tree.files), Includes(self._tree)
        self._notes += [f"No file matches the unit {it}." for it in plan.unmatched(recipe, present)]
        self._expected |= present.intersection([*certain, *near])
        database = self._configure(project, {*certain, *near}) if project else None
        if not self._sound():
            return

        def usable(paths: Sequence[str]) -> list[str]:
            skipped = plan.matching(paths, recipe.skip)
            return [
                it
                for it in paths
                if it not in skipped and (database is None or it in database or language(it) == "python")
            ]

        chosen = [*usable(certain), *usable(near)[: recipe.max_units]]
        units = [
            (database or {}).get(path) or plan.direct(path, recipe, self._job.toolchain, includes)
            for path in chosen
            if path in present
        ]
        # A build system may have written files that the compiler reads but does not list.
        results = None if project else Results(self._results, self._tree)
        self._compile_all([unit for unit in units if unit], includes, results)

    def _project(self, units: Sequence[str]) -> configure.Project | None:
        touched = self._job.touched
        project = configure.find({*self._tree.files, *touched}, [*touched, *units], self._recipe)
        return project if project and (project.own_files(touched) or any(map(is_c_family, units))) else None

    def _configure(self, project: configure.Project, wanted: Collection[str]) -> dict[str, plan.Unit] | None:
        self._runner = self._runner.with_build_system(project.tool)
        own = project.own_files(self._job.touched)
        report = self._command(f"The {project.tool} set-up", project.command(self._recipe), own)
        step = self._steps[-1]
        database = None if step.code else configure.units(report, wanted, self._recipe)
        if database is None and not (own or step.trouble or self._recipe.configure != "auto"):
            # Most often a dependency is missing, which the touched files may not need.
            said = "; ".join(error.message for error in self._steps.pop().errors[:1])
            self._notes.append(f"{project.tool} gave no compile commands, so default ones were used: {said}")
        elif own or step.code:
            self._depth = "syntax"
        return database

    def _compile_all(self, units: Sequence[plan.Unit], includes: Includes, results: Results | None) -> None:
        futures = deque(self._pool.submit(self._compile, unit, results) for unit in units)
        try:
            for unit in units:
                step, log, read = futures.popleft().result()
                self._steps.append(step)
                self._log.add(prompt(unit.argv) + (log and log.rstrip() + "\n").encode())
                if not step.trouble:
                    # A compiler that stops early lists nothing. Such a pass vouches for nothing.
                    seen = map(posixpath.normpath, read or (includes.reach(unit.path) if step.code else ()))
                    self._checked |= {unit.path, *self._expected.intersection(seen)}
        finally:
            wait(futures)  # The tree must outlive every compiler, also when one of them raises.
        if units:
            self._depth = "compile" if all(unit.depth == "compile" for unit in units) else "syntax"

    def _compile(self, unit: plan.Unit, results: Results | None) -> tuple[Step, str, tuple[str, ...] | None]:
        run = self._runner.describe(unit.argv, self._tree, unit.folder)
        shared = sorted(path for path in self._job.touched if is_c_family(path) and not language(path))
        with disk.locked(results.turn(unit, shared), self._runner.stop) if results else nullcontext():
            if results and (known := results.get(unit)):
                return Step(unit.path, run, known.code, known.errors), known.log, known.read
            self._say(f"compiling {unit.path}")
            step, ended = self._runner.execute(unit.path, run)
            read = (unit.path,) if language(unit.path) == "python" else files_read(ended.report, unit)
            if results and not step.trouble:
                results.put(unit, Compiled(code=step.code, log=ended.log, errors=step.errors, read=read))
            return step, ended.log, read

    def _run_check(self) -> None:
        if not can_check(self._recipe):
            self._notes.append("The run-time check is untested: this worker has no GPU.")
            return
        argv = ["/bin/sh", "-ec", self._recipe.check]
        self._command("The run-time check", argv, self._job.touched, on_gpu=self._recipe.gpu)
        if not self._steps[-1].trouble:
            self._depth, self._check = "run", "failed" if self._steps[-1].code else "passed"

    def _conclude(self) -> Build:
        errors = list(dict.fromkeys(error for step in self._steps for error in step.errors))
        result, reason = self._result(len(errors))
        if absent := next((it.message for it in errors if it.message.endswith(_ABSENT)), ""):
            name = absent.removesuffix(_ABSENT)
            reason += f" If {name} should exist here, add its folder or its package to the recipe."
        commands = [self._runner.container.reproduce(step.run) for step in self._steps]
        heading = "# Run in a scratch copy of the source, patched as this build was."
        self._log.add("".join(f"# {note}\n" for note in self._notes).encode(errors="replace"))
        return Build(
            result=result,
            reason=" ".join([reason, *self._notes]),
            diagnostics=tuple(errors[: diagnostics.MOST]),
            depth=self._depth,
            checked=tuple(sorted(self._checked)),
            unchecked=tuple(sorted(self._expected - self._checked)),
            check=self._check,
            reproduce="\n".join([heading, *commands]) if commands else "",
            unenforced=self._runner.container.unenforced,
        )

    def _result(self, errors: int) -> tuple[Result, str]:
        if troubled := [step.trouble for step in self._steps if step.trouble]:
            return "error", troubled[0]
        if failed := [step for step in self._steps if step.code]:
            names = ", ".join(step.name for step in failed[:3]) + (" and more" if failed[3:] else "")
            how = f"{errors} error{'s' * (errors > 1)}" if errors else f"exit status {failed[0].code}"
            return "failed", f"{names} failed with {how}."
        return "passed", _PASSED[self._depth]


_ABSENT = ": No such file or directory"
_PASSED: dict[Depth, str] = {
    "nothing": "Nothing could be checked: no touched file can be compiled. A recipe's command could tell.",
    "syntax": "The checked files are free of errors; nothing was linked or run.",
    "compile": "The checked files compile; nothing was linked or run.",
    "build": "The build command passed.",
    "run": "The run-time check passed.",
}
