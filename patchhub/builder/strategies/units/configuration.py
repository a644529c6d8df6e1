"""One set-up with its flags, recorded for the unpatched tree, for this job and for the whole series."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, zip_longest

from patchhub.builder import stand_ins
from patchhub.builder.attempt import Attempt
from patchhub.builder.coverage.lines import changed_lines
from patchhub.builder.dependencies.missing import Missing
from patchhub.builder.dependencies.search import DependencySearch, Found, next_step
from patchhub.builder.diagnostics import SOURCE
from patchhub.builder.languages import is_compiled, is_template
from patchhub.builder.steps import BuildStep, prompt
from patchhub.builder.strategies.units.compiling import BuildTree, Compiler
from patchhub.builder.strategies.units.recording import Recorder, Recording
from patchhub.builder.strategies.units.setups import SetUp
from patchhub.builder.symptoms import normalize_message
from patchhub.builder.toolchains.model import name_of

# Errors that occur only because the stand-in compilers write empty objects.
_OF_STAND_INS = re.compile(
    r"undefined symbol|PyInit_|invalid ELF|undefined reference|module export function"
    r"|cannot open shared object|file format not recognized|not a valid object|not an ELF|RPATH_CHANGE"
)
_OF_RULES = re.compile(r"No rule to make target|no known rule to make it")
_FAILED_TARGET = re.compile(r"(?m)^(?:g?make\S*: \*\*\* |FAILED: ).*")
_LAST_LINES = 25


class Configuration:
    def __init__(
        self,
        attempt: Attempt,
        search: DependencySearch,
        setup: SetUp,
        flags: Sequence[str],
        guess: Sequence[str] = (),
        found: Found | None = None,
    ) -> None:
        """`guess` are the options that were turned on to reach more of the series."""
        self._attempt, self._search, self.setup, self.flags, self.guess = attempt, search, setup, flags, guess
        self._recorder = recorder = Recorder(attempt, search, setup, [*flags, *guess], found)
        self.pristine, self.found = recorder.pristine, recorder.found
        self.own = recorder.after(attempt.job.changes)
        self.series = recorder.after(attempt.job.series or attempt.job.changes)

    def with_options(self, guess: Iterable[str]) -> "Configuration":
        options = list(dict.fromkeys(guess))
        return Configuration(self._attempt, self._search, self.setup, self.flags, options, self.found)

    @cached_property
    def compiler(self) -> Compiler:
        attempt = self._attempt
        tree, pristine = (
            BuildTree(attempt, recording if recording.record.calls else None, changes, self.found)
            for recording, changes in ((self.own, attempt.job.changes), (self.pristine, {}))
        )
        return Compiler(attempt, self._search, tree, pristine, lambda: self._regenerated)

    @cached_property
    def _regenerated(self) -> BuildTree | None:
        changes = self._attempt.job.changes
        again = self._recorder.after(changes, thorough=True)
        differs = again.key != self.own.key and again.record.calls
        return BuildTree(self._attempt, again, changes, self.found) if differs else None

    @property
    def is_without_cuda(self) -> bool:
        calls = self.pristine.record.calls
        return bool(calls) and not any(re.search(r"(?i)^nvcc|cuda", " ".join(it.argv)) for it in calls)

    def depends_on_series(self, unread: Collection[str], *, is_first: bool) -> bool:
        """Whether the series can affect the set-up's success."""
        if len({bool(it.record.code) for it in (self.pristine, self.own, self.series)}) > 1:
            return True
        inputs = [*unread, *(self.pristine.record.inputs if is_first else ())]
        return not {*self.own.changes, *self.series.changes}.isdisjoint(inputs)

    @property
    def failure(self) -> str:
        """Why the set-up failed, and what to do about it."""
        if missing := self.own.missing:
            hint = next_step(missing[0], self._attempt.job.toolchain)
            return f"{self.setup.name} lacks {missing[0]}. {hint}"
        said = "; ".join(error.message.rstrip(".") for error in self.own.record.errors[:1])
        return f"{self.setup.name} failed: {said}."

    def record_result(self, *, decisive: bool) -> None:
        """Add the set-up to the attempt. Its failure fails the build only if it is `decisive`."""
        attempt, record = self._attempt, self.own.record
        self._search.report(self.found)
        attempt.log.add(prompt(self.own.run.argv) + record.log.rstrip().encode() + b"\n")
        if self.guess:
            attempt.notes.append(f"To reach more of the series, {' '.join(self.guess)} was added.")
        elif self.flags:
            attempt.notes.append(f"{self.setup.name} ran with {' '.join(self.flags)}.")
        counts = bool(record.code) and decisive and not self._is_stand_in_failure()
        if added := self._new_requirements():
            hint = "Name it under `requires` in the recipe."
            attempt.add_error(f"The patched pyproject.toml needs {added[0]}. {hint}")
        elif counts and self.own.missing:
            attempt.add_error(self.failure)
        elif record.code and not counts:
            used = " The commands recorded until then were used." if record.calls else ""
            attempt.notes.append(self.failure + used)
        elif not record.code:
            self._try_linking()
        is_named = attempt.job.recipe.configure != "auto"
        guessed = decisive and (bool(self.guess) or (bool(self.pristine.record.code) and not is_named))
        code, errors = (record.code, record.errors) if counts and not self.own.missing else (0, ())
        step = BuildStep(self.setup.name, self.own.run, code, errors, phase="set-up", guessed=guessed)
        attempt.steps.append(step)

    def record_files(self, *, has_failed: bool) -> set[str]:
        """Record the touched files that the set-up read, and return those that need no other set-up."""
        attempt, own = self._attempt, self.own.record
        missed: dict[str, tuple[int, ...]]
        if has_failed or (own.code and not own.calls):
            missed = {it: () for it in attempt.present if has_failed and self.setup.owns(it)}
        else:
            unchanged = {it: () for it in self.series.record.missed if it not in attempt.changed}
            missed = {it: lines for it, lines in {**unchanged, **own.missed}.items() if it in attempt.present}
        for path, lines in missed.items():
            attempt.missed[path] = attempt.missed.get(path, {*lines}) & {*lines}
            attempt.read.add(path)
            attempt.depth = "syntax"
        return {*missed, *(it for it in self.series.changes if own.calls and not self.setup.owns(it))}

    def _is_stand_in_failure(self) -> bool:
        """Whether the set-up began to compile, then failed on an empty object or equally with every patch."""
        own, pristine, series = (_failures(it) for it in (self.own, self.pristine, self.series))
        last = "\n".join(self.own.record.log.splitlines()[-_LAST_LINES:])
        is_artefact = bool(_OF_STAND_INS.search(last)) and not _OF_RULES.search(self.own.record.log)
        return bool(self.own.record.calls) and (is_artefact or (bool(own) and own == pristine == series))

    def _try_linking(self) -> None:
        """Run the real linker on the libraries and linker options that only the patched build uses."""
        attempt, runner = self._attempt, self._search.runner(self.found)
        known = {word for link in self.pristine.record.links for word in link}
        for folder, *link in self.own.record.links:
            if not (new := [it for it in link if it not in known and not it.startswith("-L")]):
                continue
            known.update(new)
            argv = ["gcc", "-shared", "-o", "/tmp/linked", f"{SOURCE}/{stand_ins.STATE}/empty.o"]  # noqa: S108
            argv += [*(it for it in link if it.startswith("-L")), *new]
            step, ended = runner.execute("The link", runner.describe(argv, self.own.tree, folder))
            attempt.log.add(prompt(argv) + ended.log.encode())
            if library := re.search(r"cannot find -l([^\s:]+)", ended.log):
                lacks = Missing("library", library[1])
                attempt.add_error(f"The patched build links to {lacks}. {next_step(lacks, runner.toolchain)}")
            elif step.trouble or "unrecognized option" in ended.log:
                attempt.steps.append(replace(step, guessed=bool(self.guess)))

    def _new_requirements(self) -> list[str]:
        if (patched := self.setup.after(self._attempt.job.changes)) is self.setup:
            return []
        toolchain = self._search.runner(self.found).toolchain
        old, new = (it.pyproject.requirements(toolchain.tools["python"]) for it in (self.setup, patched))
        have = {*toolchain.libraries, *(name_of(it.spec) for it in old)}
        return [it.spec for it in new if name_of(it.spec) not in have]

    @cached_property
    def generated(self) -> list[str]:
        """The generated sources that differ with the series applied."""
        if self.series is self.pristine:
            return []
        old, new, shipped = self.pristine.tree, self.series.tree, {*self._attempt.job.touched}
        made = (it for it in new.files if is_compiled(it) and it not in shipped and not _is_scratch(it))
        return [path for path in made if new.read(path) != old.read(path)]

    @property
    def products(self) -> dict[str, dict[str, set[int]]]:
        """The files generated from each changed template or input, with the lines that this job changes."""
        old, new, found = self.pristine.tree, self.own.tree, {}
        for path in {*self.own.changes, *self.series.changes}:
            stem = posixpath.basename(path).partition(".")[0]
            named = [it for it in self.generated if stem in posixpath.basename(it).split(".")]
            if (is_template(path) or path in self.pristine.record.inputs) and named:
                found[path] = {it: changed_lines(old.read(it) or b"", new.read(it) or b"") for it in named}
        return found

    def with_other_flags(self) -> list[str]:
        """The units whose commands the series changes or adds. One of each kind of change comes first."""
        old, new = _commands(self.pristine), _commands(self.series)
        kinds = defaultdict(list)
        for path, flags in new.items() if old else ():
            if flags != old.get(path):
                kinds[frozenset(flags ^ old.get(path, set()))].append(path)
        return [path for path in chain(*zip_longest(*kinds.values())) if path]


def _failures(recording: Recording) -> set[tuple[str, ...]]:
    record = recording.record
    messages = [*(it.message for it in record.errors), *_FAILED_TARGET.findall(record.log)]
    return set(map(normalize_message, messages))


def _commands(recording: Recording) -> dict[str, set[str]]:
    flags: dict[str, set[str]] = defaultdict(set)
    for call in recording.record.calls:
        flags[call.path].update(it for it in call.argv if "/tmp/" not in it)  # noqa: S108
    return flags


def _is_scratch(path: str) -> bool:
    return bool(re.search(r"(^|/)(CMakeFiles|meson-private|\.patchhub|build/lib[.\w-]*)/", path))
