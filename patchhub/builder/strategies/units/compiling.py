"""Compiles units in one tree. Missing headers are resolved by trial builds of the unpatched release."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import wait
from dataclasses import dataclass, replace
from functools import cached_property, partial

from patchhub.builder import disk
from patchhub.builder.attempt import Attempt
from patchhub.builder.config import cache_key
from patchhub.builder.dependencies import missing
from patchhub.builder.dependencies.search import DependencySearch, Found
from patchhub.builder.languages import is_compiled, language
from patchhub.builder.steps import BuildStep
from patchhub.builder.strategies.calls import Unit
from patchhub.builder.strategies.units import plan
from patchhub.builder.strategies.units.includes import Includes
from patchhub.builder.strategies.units.recording import Recording
from patchhub.builder.strategies.units.reuse import Compiled, Results, files_read
from patchhub.builder.workspace import Workspace
from patchhub.diff.tree import Files

_MOST_PROBES = 3


@dataclass(frozen=True)
class UnitResult:
    """`lacks` is a dependency that could not be found. If it is set, the failure proves nothing."""

    unit: Unit
    step: BuildStep
    log: str
    read: tuple[str, ...] | None
    found: Found
    lacks: missing.Missing | None = None

    @property
    def passed(self) -> bool:
        return not (self.step.code or self.step.trouble)

    @property
    def missing(self) -> list[missing.Missing]:
        if not self.step.code:
            return []
        is_cython = language(self.unit.path) == "cython"
        modules = [it for it in missing.from_setup_log(self.log) if it.kind == "module"] if is_cython else []
        return [*missing.headers(self.log), *modules]


class BuildTree:
    """The source tree, or the tree after a set-up, with some changes applied; and its compiler commands."""

    def __init__(
        self, attempt: Attempt, recording: Recording | None, changes: Files, found: Found = ()
    ) -> None:
        self._attempt, self.recording, self.found = attempt, recording, found
        self._changes = {
            path: file for path, file in changes.items() if not recording or path not in recording.changes
        }

    @cached_property
    def files(self) -> Workspace:
        start = self.recording.tree if self.recording else self._attempt.pristine
        if not self._changes:
            return start
        return start.changed(self._changes, self._attempt.scratch(), writable=False)

    @cached_property
    def commands(self) -> plan.Commands:
        calls = self.recording.record.calls if self.recording else ()
        return plan.Commands(calls, self._attempt.job.recipe, Includes(self.files))

    def compile(self, search: DependencySearch, unit: Unit, found: Found) -> UnitResult:
        attempt, runner = self._attempt, search.runner(found)
        if unit.path not in self.commands:
            unit = plan.for_pytorch(unit, runner.toolchain)
        made = self.recording.key if self.recording else ""
        contents = {path: file and file.blob_id for path, file in self._changes.items()}
        whole = cache_key(made or attempt.source_key, contents)
        results = Results(attempt.cache.results / runner.toolchain.key, self.files, made, whole)
        run = runner.describe(unit.argv, self.files, unit.folder)
        shared = sorted(path for path in attempt.job.touched if is_compiled(path) and not language(path))
        with disk.file_lock(results.lock_file(unit, shared), runner.stop):
            if known := results.get(unit):
                step = BuildStep(unit.path, run, known.code, known.errors)
                return UnitResult(unit, step, known.log, known.read, found)
            attempt.say(f"compiling {unit.path}")
            step, ended = runner.execute(unit.path, run)
            read = (unit.path,) if language(unit.path) == "python" else files_read(ended.report, unit.folder)
            read = None if step.code and unit.first else read
            if not step.trouble:
                results.put(unit, Compiled(code=step.code, log=ended.log, errors=step.errors, read=read))
            return UnitResult(unit, step, ended.log, read, found)


@dataclass(frozen=True)
class Compiler:
    attempt: Attempt
    search: DependencySearch
    tree: BuildTree
    pristine: BuildTree
    regenerate: Callable[[], BuildTree | None] = lambda: None
    """Returns the tree with its generated files made again, if a generator reads a changed source."""

    def compile_all(self, units: Sequence[Unit]) -> list[UnitResult]:
        _ = self.tree.commands, self.pristine.commands  # laid out once, before the threads start
        futures = [self.attempt.pool.submit(self.compile, unit) for unit in units]
        wait(futures)  # The tree must outlive every compiler, also when one of them raises.
        outcomes = [future.result() for future in futures]
        if any(it.step.code for it in outcomes) and (tree := self.regenerate()):
            return Compiler(self.attempt, self.search, tree, self.pristine).compile_all(units)
        return outcomes

    def compile(self, unit: Unit) -> UnitResult:
        outcome = self.tree.compile(self.search, unit, self.tree.found)
        while wanted := outcome.missing:
            more = (self._needs(it, outcome.found) for it in self._probe_units(unit, wanted[0]))
            if (found := next((it for it in more if it != outcome.found), None)) is None:
                toolchain, name = self.search.runner(outcome.found).toolchain, wanted[0].name
                # After a set-up that failed, the header may be one that it would have generated.
                is_complete = not (self.tree.recording and self.tree.recording.record.code)
                is_header = is_complete and wanted[0].kind == "header"
                is_broken = is_header and self.search.is_broken_include(name, toolchain)
                return outcome if is_broken else replace(outcome, lacks=wanted[0])
            outcome = self.tree.compile(self.search, unit, found)
        return outcome

    def fails_unpatched(self, outcome: UnitResult) -> bool:
        is_there = outcome.unit.path in self.pristine.files.files
        return is_there and not self.pristine.compile(self.search, outcome.unit, outcome.found).passed

    def _needs(self, unit: Unit, found: Found) -> Found:
        compile_it = partial(self.pristine.compile, self.search, unit)
        return self.search.until_found(found, compile_it, lambda it: it.missing)[1]

    def _probe_units(self, unit: Unit, wanted: missing.Missing) -> Iterable[Unit]:
        """Units of the unpatched release that may lack the same dependency."""
        commands = self.pristine.commands
        if unit.path in self.pristine.files.files:
            is_own = unit.path in commands and unit in self.tree.commands.variants(unit.path)
            variants = commands.variants(unit.path) if is_own else []
            yield variants[0] if is_own and unit not in variants else unit
        naming = commands.includes.naming(wanted.name)
        including = (*filter(language, naming), *commands.includes.includers(naming))
        others = [it for it in including if it != unit.path and (it in commands or not commands)]
        for path in [it for it in others if language(it) != "cuda" or unit.is_cuda][:_MOST_PROBES]:
            yield commands.variants(path)[0] if commands else commands.infer(path)
