"""Records the compiler commands of the package's own build, and replays those that the series touches.

If the likeliest set-up does not compile a file, more options are turned on, then the other set-ups are tried,
and last the file is compiled with a neighbour's flags.
"""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from patchhub.builder.attempt import Attempt
from patchhub.builder.dependencies.declared import Pyproject
from patchhub.builder.dependencies.search import DependencySearch
from patchhub.builder.languages import is_compiled, is_prose, is_template, language
from patchhub.builder.outcome import Dependency
from patchhub.builder.strategies.base import Strategy
from patchhub.builder.strategies.command import run_check
from patchhub.builder.strategies.units import plan, setups
from patchhub.builder.strategies.units.compiling import BuildTree, Compiler
from patchhub.builder.strategies.units.configuration import Configuration
from patchhub.builder.strategies.units.evidence import UnitEvidence
from patchhub.builder.strategies.units.options import BuildOptions
from patchhub.builder.strategies.units.selection import Selection
from patchhub.builder.toolchains.axes import PYTHON


class UnitsStrategy(Strategy):
    def run(self, attempt: Attempt) -> None:
        _Run(attempt).run()
        if attempt.job.recipe.check and attempt.is_passing:
            tree = attempt.pristine.changed(attempt.job.changes, attempt.scratch(), writable=True)
            run_check(attempt, attempt.runner, tree)


class _Run:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._recipe, job = attempt, attempt.job.recipe, attempt.job
        self._search = DependencySearch(attempt)
        self._evidence = UnitEvidence(attempt, self._search)
        self._has_cuda = "nvcc" in job.toolchain.tools
        self._bare = Compiler(
            attempt, self._search, BuildTree(attempt, None, job.changes), BuildTree(attempt, None, {})
        )
        self._selection = Selection(attempt, self._evidence, self._bare.tree.files.files)
        self._setups = setups.find(attempt.pristine, [*job.touched, *self._selection.named], job.recipe)
        self._unread = {
            path for path in job.touched for it in self._setups if it.owns(path) or is_template(path)
        }
        """The touched build files and templates that no set-up has read yet."""
        self._used: list[tuple[Configuration, BuildOptions]] = []
        self._cuda_left_off: setups.SetUp | None = None

    def run(self) -> None:
        attempt = self._attempt
        self._parse_python()
        for setup in self._setups:
            if self._continues and self._is_worth(setup):
                self._use(setup)
        needs_build = self._unread or any(language(it) != "cuda" for it in self._selection.pending)
        if self._cuda_left_off and needs_build and not self._recorded:
            hint = "Name its option under `configure_flags` in the recipe."
            said = f"{self._cuda_left_off.name} has a CUDA build, which patchhub could not turn on. {hint}"
            attempt.add_error(said, "set-up")
        if self._continues:
            self._compile_unrecorded()
        if self._continues:
            self._reach_further()
        self._evidence.conclude()
        # A setup.py that was parsed but never ran is unchecked.
        attempt.read -= {it for it in self._unread if posixpath.basename(it) == "setup.py"}

    @property
    def _continues(self) -> bool:
        """Only errors and failed set-ups stop a run, so builds with and without a patch compile the same."""
        return not any(it.trouble or (it.code and it.phase == "set-up") for it in self._attempt.steps)

    @property
    def _recorded(self) -> Configuration | None:
        return next((it for it, _ in self._used if it.own.record.calls), None)

    def _parse_python(self) -> None:
        attempt, toolchain = self._attempt, self._attempt.job.toolchain
        units = [plan.parse_python(it) for it in self._selection.wanted if language(it) == "python"]
        if not units or "python" not in toolchain.tools:
            return
        folder = next((it.folder for it in self._setups if it.tool == "python"), ".")
        python, compiler = Pyproject.read(attempt.pristine, folder).default_python, self._bare
        if python != PYTHON and toolchain.links and "python" not in toolchain.axes:
            found = (Dependency(key="axis", spec=f"python={python}", why="requires-python asks for it"),)
            compiler = replace(compiler, tree=BuildTree(attempt, None, attempt.job.changes, found))
        self._evidence.compile(compiler, units)

    def _is_worth(self, setup: setups.SetUp) -> bool:
        """Whether to run a set-up. Once another has compiled something, a Makefile counts as a wrapper."""
        if setup.tool == "make" and self._recorded:
            return False
        if self._selection.pending or any(setup.owns(it) or is_template(it) for it in self._unread):
            return True
        # Any other file may be a generator or its data. Only a recording can tell.
        touched = self._attempt.job.touched
        others = [it for it in touched if not (is_prose(it) or is_compiled(it) or it in self._unread)]
        may_matter = others or self._selection.deleted
        return bool(may_matter) and not self._used and any(map(is_compiled, self._attempt.pristine.files))

    def _use(self, setup: setups.SetUp) -> None:
        attempt, given = self._attempt, self._recipe.configure_flags
        options = BuildOptions(attempt.pristine, setup, given)
        flags = [*options.for_cuda(wanted=self._has_cuda), *given]
        plain = Configuration(attempt, self._search, setup, flags)
        if self._has_cuda and options.compiles_cuda and plain.is_without_cuda and not given:
            self._cuda_left_off = setup
            return
        is_named = self._recipe.configure != "auto"
        is_decisive = is_named or plain.depends_on_series(self._unread, is_first=not self._used)
        self._used.append((plain, options))
        self._replay(plain, decisive=is_decisive)
        if self._continues and not plain.pristine.record.code:
            series = plain.series
            missed = {path: (series.changes[path], it) for path, it in series.record.missed.items() if it}
            guess = options.for_files([*self._selection.pending, *sorted(self._unread)])
            guess += options.for_lines(missed)
            if wider := self._wider(plain, guess):
                self._replay(wider, decisive=is_decisive)

    def _wider(self, plain: Configuration, guess: Sequence[str]) -> Configuration | None:
        """The configuration with more options, if the unpatched release can be set up with them."""
        if not guess:
            return None
        wider = plain.with_options(guess)
        if wider.pristine.record.code:
            self._attempt.notes.append(f"{' '.join(wider.guess)} could not be turned on. {wider.failure}")
            return None
        return wider

    def _replay(self, build: Configuration, *, decisive: bool) -> None:
        build.record_result(decisive=decisive)
        self._unread -= build.record_files(has_failed=not self._continues)
        if self._continues and (commands := build.compiler.tree.commands):
            self._evidence.expect(build.products)
            guess = " ".join(build.guess)
            units = [unit for it in self._selection.recorded(build) for unit in commands.variants(it)]
            self._evidence.compile(build.compiler, [replace(it, guess=guess) for it in units])

    def _compile_unrecorded(self) -> None:
        """Compile what no set-up does. Default flags count as a guess if the tree has a build system."""
        attempt, recipe = self._attempt, self._recipe
        build = self._recorded or next((it for it, _ in self._used), None)
        compiler = build.compiler if build else self._bare
        is_told = recipe.includes or recipe.units or recipe.configure == "none"
        guess = "default flags" if setups.has_build(attempt.pristine) and not is_told else ""
        for paths in self._selection.unrecorded(compiler, has_calls=bool(self._recorded)):
            units = [replace(it, guess=it.guess or guess) for it in map(compiler.tree.commands.infer, paths)]
            outcomes = self._evidence.compile(compiler, units, optional={*paths} - {*self._selection.wanted})
            if build and build.own.missing and not self._recorded and not all(it.passed for it in outcomes):
                attempt.add_error(build.failure)

    def _reach_further(self) -> None:
        evidence = self._evidence
        evidence.try_other_commands()
        macros = {name for setting in evidence.macros() for name, on in setting.items() if on}
        for build, options in self._used[:1] if macros else ():
            if wider := self._wider(build, options.for_macros(macros)):
                evidence.try_build(wider.compiler, " ".join(wider.guess))
        evidence.try_macros()
