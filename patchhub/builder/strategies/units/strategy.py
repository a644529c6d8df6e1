"""Asks the package's own build for its commands, and replays those that the series touches.

What the likeliest set-up leaves out is looked for with options turned on, then in the other set-ups, and
is last compiled with its neighbours' flags.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from patchhub.builder.attempt import Attempt
from patchhub.builder.config import BuildConfig
from patchhub.builder.dependencies.search import Search
from patchhub.builder.languages import is_compiled, is_template, language
from patchhub.builder.strategies.command import run_check
from patchhub.builder.strategies.units import plan, setups
from patchhub.builder.strategies.units.compiling import Compiler, Tree
from patchhub.builder.strategies.units.configuration import Configuration
from patchhub.builder.strategies.units.evidence import Evidence
from patchhub.builder.strategies.units.options import Options
from patchhub.builder.toolchains.model import Toolchain
from patchhub.builder.toolchains.provision import Provisioner


class Units:
    def toolchain(self, axes: Mapping[str, str], recipe: BuildConfig, provisioner: Provisioner) -> Toolchain:
        return provisioner.toolchain(axes, recipe)

    def run(self, attempt: Attempt) -> None:
        _Run(attempt).run()
        if attempt.job.recipe.check and attempt.is_sound:
            run_check(
                attempt,
                attempt.runner,
                attempt.pristine.changed(attempt.job.changes, attempt.scratch(), writable=True),
            )


class _Run:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._recipe, job = attempt, attempt.job.recipe, attempt.job
        self._search = Search(attempt)
        self._evidence = Evidence(attempt, self._search)
        self._has_cuda = "nvcc" in job.toolchain.tools
        self._bare = Compiler(
            attempt, self._search, Tree(attempt, None, job.changes), Tree(attempt, None, {})
        )
        files = self._bare.tree.files.files
        self._named = [it for it in plan.matching(files, job.recipe.units) if language(it)]
        attempt.notes += [
            f"No file matches the unit {it}." for it in job.recipe.units if not plan.matching(files, [it])
        ]
        self._wanted = self._usable([*attempt.present, *self._named])
        self._tried: set[str] = set()
        self._products: dict[str, list[str]] = {}
        self._used: list[tuple[Configuration, Options]] = []

    def run(self) -> None:
        attempt = self._attempt
        if "python" in attempt.job.toolchain.tools:
            self._evidence.compile(
                self._bare, [plan.parse_python(it) for it in self._wanted if language(it) == "python"]
            )
        paths = [*attempt.job.touched, *self._named]
        found = setups.find(attempt.pristine, paths, self._recipe)
        unread = {path for path in attempt.job.touched if any(_is_input(attempt, it, path) for it in found)}
        without_cuda = ""
        for setup in found:
            if self._goes_on and (self._pending() or any(_is_input(attempt, setup, it) for it in unread)):
                without_cuda = self._use(setup, unread) or without_cuda
        is_all_cuda = all(language(it) == "cuda" for it in self._pending())
        if (
            without_cuda
            and not any(it.own.record.calls for it, _ in self._used)
            and (unread or not is_all_cuda)
        ):
            attempt.fall_short(without_cuda, "set-up")
        if self._goes_on:
            self._make_up()
        if self._goes_on:
            self._reach_further()
        self._evidence.conclude(self._products)
        for path in unread.intersection(attempt.changed):
            if posixpath.basename(path) == "setup.py":  # Parsing it is not enough.
                attempt.read.discard(path)

    @property
    def _goes_on(self) -> bool:
        """A unit that fails stops no other, so that builds with and without a patch compile the same."""
        return not any(it.trouble or (it.code and it.phase == "set-up") for it in self._attempt.steps)

    def _usable(self, paths: Sequence[str]) -> list[str]:
        skipped = plan.matching(paths, self._recipe.skip)
        self._attempt.left_out.update(skipped)
        return [
            it
            for it in dict.fromkeys(paths)
            if it not in skipped and (self._has_cuda or language(it) != "cuda")
        ]

    def _pending(self) -> list[str]:
        done = (
            self._evidence.read
            | self._tried
            | {it for it, made in self._products.items() if self._evidence.read.intersection(made)}
        )
        return [it for it in self._wanted if is_compiled(it) and it not in done]

    def _use(self, setup: setups.SetUp, unread: set[str]) -> str:
        """Returns why the set-up is of no use, if it would not build for CUDA."""
        attempt, given = self._attempt, self._recipe.configure_flags
        options = Options(attempt.pristine, setup, given)
        flags = [*options.for_cuda(wanted=self._has_cuda), *given]
        plain = Configuration(attempt, self._search, setup, flags)
        if (
            self._has_cuda
            and options.compiles_cuda
            and plain.pristine.record.calls
            and not (plain.uses_cuda or given)
        ):
            hint = "Name its option under `configure_flags` in the recipe."
            return f"{setup.name} has a CUDA build, which patchhub could not turn on. {hint}"
        changed = {*plain.own.changes, *plain.series.changes}
        is_decisive = not changed.isdisjoint([*unread, *(() if self._used else plain.pristine.record.inputs)])
        plain.judge(decisive=is_decisive or self._recipe.configure != "auto")
        self._used.append((plain, options))
        self._replay(plain, unread)
        if self._goes_on and not plain.pristine.record.code:
            missed = {
                path: (plain.series.changes[path], it)
                for path, it in plain.series.record.missed.items()
                if it
            }
            if guess := [*options.for_files([*self._pending(), *sorted(unread)]), *options.for_lines(missed)]:
                wider = Configuration(attempt, self._search, setup, flags, list(dict.fromkeys(guess)))
                if not wider.pristine.record.code:
                    wider.judge(decisive=is_decisive)
                    self._replay(wider, unread)
        return ""

    def _replay(self, build: Configuration, unread: set[str]) -> None:
        attempt, evidence, own = self._attempt, self._evidence, build.own
        if own.record.code and not (own.record.calls and self._goes_on):
            is_judged = any(it.code for it in attempt.steps if it.name == build.setup.name)
            attempt.read |= {it for it in attempt.present if is_judged and build.setup.owns(it)}
            attempt.depth = "syntax" if is_judged else attempt.depth
            unread -= attempt.read
            return
        for path in {*own.record.missed, *build.series.record.missed}.intersection(attempt.present):
            if path in own.record.missed or path not in attempt.changed:
                missed = set(own.record.missed.get(path, ()))
                attempt.missed[path] = attempt.missed.get(path, missed) & missed
                attempt.read.add(path)
                attempt.depth = "syntax"
                unread.discard(path)
        for path in {*own.changes, *build.series.changes}:
            if (is_template(path) or path in build.pristine.record.inputs) and (
                products := build.products(path)
            ):
                self._products[path] = list(products)
                evidence.waiting |= {
                    it: lines for it, lines in products.items() if it not in evidence.waiting
                }
            if not build.setup.owns(path):
                unread.discard(path)
        if commands := build.compiler.tree.commands:
            pending, made = self._pending(), [it for each in self._products.values() for it in each]
            direct = [it for it in pending if it in commands]
            generated = [*made, *build.generated]
            included = [it for it in (*pending, *generated) if it not in commands]
            near = [*made, *self._includers(build.compiler, included), *generated, *build.with_other_flags()]
            near = [it for it in near if it in commands and it not in direct and it not in self._tried]
            chosen = [*direct, *self._at_most(near)]
            self._tried.update(chosen)
            guess = " ".join(build.guess)
            evidence.compile(
                build.compiler, [replace(commands.recorded(it)[0], guess=guess) for it in chosen]
            )

    def _includers(self, compiler: Compiler, paths: Sequence[str]) -> list[str]:
        """From the unpatched tree too, so that builds with and without a patch compile the same."""
        paths = [it for it in paths if language(it) or not self._recipe.units]
        found = compiler.pristine.commands.includes.includers(paths) if paths else []
        return [it for it in found if it in compiler.tree.files.files]

    def _at_most(self, paths: Sequence[str]) -> list[str]:
        usable = self._usable(paths)
        self._attempt.left_out.update(usable[self._recipe.max_units :])
        return usable[: self._recipe.max_units]

    def _make_up(self) -> None:
        """What no set-up compiles. A source that another includes is compiled as part of that one."""
        builds = [it for it, _ in self._used]
        build = next((it for it in builds if it.own.record.calls), builds[0] if builds else None)
        compiler = build.compiler if build else self._bare
        for paths in self._rounds(compiler):
            self._tried.update(paths)
            units = [compiler.tree.commands.made_up(it) for it in paths]
            if build and not (self._recipe.includes or self._recipe.units):
                units = [replace(it, guess=it.guess or "default flags") for it in units]
            outcomes = self._evidence.compile(compiler, units, optional=set(paths) - set(self._wanted))
            if (
                build
                and build.own.missing
                and not build.own.record.calls
                and not all(it.passed for it in outcomes)
            ):
                self._attempt.fall_short(build.complaint)

    def _rounds(self, compiler: Compiler) -> Iterator[list[str]]:
        pending = self._pending()
        alone = [
            it
            for it in pending
            if language(it) and (it in self._named or not self._includers(compiler, [it]))
        ]
        near = self._includers(compiler, [it for it in pending if it not in alone])
        yield [*alone, *self._at_most([it for it in near if it not in (*alone, *self._tried, *pending)])]
        yield [it for it in self._pending() if language(it)]

    def _reach_further(self) -> None:
        evidence = self._evidence
        evidence.try_other_commands()
        for build, options in self._used[:1]:
            macros = {name for setting in evidence.macros() for name, on in setting.items() if on}
            if macros and (guess := options.for_macros(macros)):
                wider = Configuration(self._attempt, self._search, build.setup, build.flags, guess)
                if not wider.own.record.code:
                    evidence.try_build(wider.compiler, " ".join(guess))
        evidence.try_macros()


def _is_input(attempt: Attempt, setup: setups.SetUp, path: str) -> bool:
    """Whether it takes a set-up to check a file that no compiler reads."""
    if setup.owns(path) or is_template(path):
        return True
    module = re.escape(posixpath.relpath(path, setup.folder).removesuffix(".py").partition("/")[0])
    script = (
        attempt.pristine.text(f"{setup.folder}/setup.py") if setup.has_script and path.endswith(".py") else ""
    )
    return bool(re.search(rf"(?m)^\s*(from|import)\s+{module}\b", script))
