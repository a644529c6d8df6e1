"""The strategy that runs the recipe's `command` as the build. The run-time `check` is here too."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from patchhub.builder import stand_ins
from patchhub.builder.attempt import Attempt
from patchhub.builder.config import BuildConfig
from patchhub.builder.dependencies import missing
from patchhub.builder.dependencies.providers import BUILD_TOOLS
from patchhub.builder.dependencies.search import DependencySearch, next_step
from patchhub.builder.job import can_check
from patchhub.builder.languages import is_c_family
from patchhub.builder.outcome import Dependency, Phase
from patchhub.builder.steps import BuildStep, Runner, prompt
from patchhub.builder.strategies import reach
from patchhub.builder.strategies.base import Strategy
from patchhub.builder.strategies.calls import read_calls, unit_of
from patchhub.builder.strategies.units.includes import Includes
from patchhub.builder.workspace import Workspace

_PROGRAMS = BUILD_TOOLS | {
    it: (*BUILD_TOOLS.get(it, ()), it) for it in "meson ninja perl git bison flex m4".split()
}


class CommandStrategy(Strategy):
    def run(self, attempt: Attempt) -> None:
        job, search = attempt.job, DependencySearch(attempt)
        words = re.findall(r"[\w-]+", f"{job.recipe.command} {job.recipe.check}")
        named = set(words) - job.toolchain.tools.keys()
        found = tuple(
            Dependency(key="tools", spec=spec, why="the recipe's command runs it")
            for name, specs in _PROGRAMS.items()
            for spec in specs
            if name in named and job.toolchain.links
        )
        runner = search.runner(found)
        tree = attempt.pristine.changed(job.changes, attempt.scratch(), writable=True)
        search.report(found)
        doubtful = {
            path: lines
            for path, changed in attempt.changed.items()
            if is_c_family(path)
            and (lines := reach.may_be_passed_over(path, tree.read(path) or b"", changed))
        }
        no_atime = bool(os.statvfs(tree.root).f_flag & os.ST_NOATIME)
        records = bool(doubtful or no_atime) and "programs" in job.toolchain.tools
        begin = f"export STAND_IN_PASS_ON=1; . {stand_ins.INSIDE}/begin.sh\n" * records
        step = _run(attempt, runner, tree, "The build command", begin + job.recipe.command, "build")
        attempt.depth = "build"
        if not (step.code or step.trouble):
            if doubtful:
                attempt.missed |= _passed_over(attempt, runner, Workspace.of(tree.root), doubtful)
            attempt.read |= _compiled(attempt, Workspace.of(tree.root)) if no_atime else set()
            if job.recipe.check:
                run_check(attempt, runner, tree)


def run_check(attempt: Attempt, runner: Runner, tree: Workspace) -> None:
    if not can_check(attempt.job.recipe):
        attempt.notes.append("The run-time check is untested: this worker has no GPU.")
        return
    step = _run(attempt, runner, tree, "The run-time check", attempt.job.recipe.check, "check")
    if not step.trouble:
        attempt.depth, attempt.check = "run", "failed" if step.code else "passed"


def _run(
    attempt: Attempt, runner: Runner, tree: Workspace, name: str, script: str, phase: Phase
) -> BuildStep:
    """Run a script in the writable tree. A touched file counts as read if its access time changes."""
    paths = {path: tree.root / path for path in attempt.present}
    paths = {path: file for path, file in paths.items() if Path(os.path.realpath(file)) == file}
    for file in paths.values():
        with suppress(OSError):
            os.utime(file, ns=(0, file.stat().st_mtime_ns))
    argv = ["/bin/sh", "-ec", script]
    attempt.say(f"running {name[0].lower()}{name[1:]}")
    attempt.log.add(prompt(argv))
    run = runner.describe(argv, tree, writable=True, cores=runner.limits.cores)
    step, ended = runner.execute(name, run, attempt.log, on_gpu=phase == "check" and attempt.job.recipe.gpu)
    attempt.log.add(b"\n" if ended.log and not ended.log.endswith("\n") else b"")
    for path, file in paths.items():
        with suppress(OSError):
            if file.lstat().st_atime_ns:
                attempt.read.add(path)
    step = replace(step, phase=phase)
    if step.code and not step.trouble and (lacks := _lacks(attempt, runner, step, ended.log)):
        trouble = f"{name} needs {lacks}, which the toolchain lacks. {next_step(lacks, runner.toolchain)}"
        step = replace(step, trouble=trouble, phase="dependencies")
    attempt.steps.append(step)
    return step


def _lacks(attempt: Attempt, runner: Runner, step: BuildStep, log: str) -> missing.Missing | None:
    found = missing.from_setup_log(log)
    if step.code == 127:
        unnamed = missing.Missing("other", log.strip().rpartition("\n")[2][:200])
        return next((it for it in found if it.kind == "program"), unnamed)
    search = DependencySearch(attempt)
    named = [it for it in found if it.kind != "other"] if step.phase == "build" else []
    for it in named:
        if it.kind != "header" or not search.is_broken_include(it.name, runner.toolchain):
            return it
    return None


def _compiled(attempt: Attempt, tree: Workspace) -> set[str]:
    """The files taken as read under `noatime`: C-family files only if a recorded call includes them."""
    includes = Includes(tree)
    reached = {path for call in read_calls(tree) for path in includes.reach(call.path)}
    return {path for path in attempt.present if path in reached or not is_c_family(path)}


def _passed_over(
    attempt: Attempt, runner: Runner, tree: Workspace, lines: dict[str, set[int]]
) -> dict[str, set[int]]:
    """The changed lines that the preprocessor skips in all of the recorded calls that include them."""
    near = [*lines, *Includes(tree).includers(lines)]
    calls = [it for it in read_calls(tree) if it.argv and it.path in near]
    calls.sort(key=lambda it: near.index(it.path))
    for call in calls[: attempt.job.recipe.max_units]:
        if any(lines.values()):
            lines = reach.passed_over(attempt, runner, tree, unit_of(call, BuildConfig()), lines)
    return lines
