"""Records compiled units in the attempt, and tracks the changed lines that no compiler has read yet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from patchhub.builder.attempt import Attempt, format_names
from patchhub.builder.dependencies.search import DependencySearch, next_step
from patchhub.builder.languages import is_c_family, is_compiled
from patchhub.builder.steps import prompt
from patchhub.builder.strategies import reach
from patchhub.builder.strategies.calls import Unit
from patchhub.builder.strategies.units.compiling import Compiler, UnitResult
from patchhub.builder.strategies.units.plan import MOST_VARIANTS


class UnitEvidence:
    def __init__(self, attempt: Attempt, search: DependencySearch) -> None:
        self._attempt, self._search = attempt, search
        self._passed: list[tuple[Compiler, UnitResult, set[str]]] = []
        self._depths: set[str] = set()
        self.read: set[str] = set()
        self.waiting = {path: set(lines) for path, lines in attempt.changed.items() if is_compiled(path)}
        """The changed lines that are still to reach a compiler."""
        self.products: dict[str, list[str]] = {}
        """For each template, the generated files whose compilation checks it."""

    @property
    def covered(self) -> set[str]:
        return self.read | {path for path, made in self.products.items() if self.read.intersection(made)}

    def expect(self, products: Mapping[str, Mapping[str, set[int]]]) -> None:
        for path, made in products.items():
            self.products[path] = list(made)
            self.waiting = {**made, **self.waiting}

    def compile(
        self, compiler: Compiler, units: Sequence[Unit], *, optional: Iterable[str] = ()
    ) -> list[UnitResult]:
        """A unit that lacks a dependency is skipped if its flags are a guess, or if it is `optional`."""
        attempt, outcomes = self._attempt, compiler.compile_all(units)
        for outcome in outcomes:
            path = outcome.unit.path
            if outcome.lacks is None:
                self._record(compiler, outcome)
                continue
            self._log(outcome)
            step = next_step(outcome.lacks, attempt.job.toolchain)
            said = f"{path} needs {outcome.lacks}, which was not found. {step}"
            if outcome.unit.guess or path in optional:
                attempt.skipped.add(path)
                attempt.notes += [said] * (len(attempt.skipped) <= 3)
            else:
                attempt.steps.append(replace(outcome.step, code=0, errors=()))
                attempt.add_error(said)
        return outcomes

    def missed(self) -> dict[str, set[int]]:
        """The changed lines that were skipped in files that a compiler did read."""
        return {path: lines for path, lines in self.waiting.items() if lines and path in self.read}

    def try_other_commands(self) -> None:
        """A build may compile a file several times: for other types, processors or GPUs."""
        for compiler, outcome, read in self._readers():
            tried = [it.unit.flags for _, it, _ in self._passed if it.unit.path == outcome.unit.path]
            recorded = compiler.tree.commands.recorded(outcome.unit.path)
            others = [it for it in recorded if it.flags not in tried]
            for unit in others[:MOST_VARIANTS]:
                self._try(compiler, outcome, replace(unit, guess=outcome.unit.guess), read)

    def try_build(self, compiler: Compiler, guess: str) -> None:
        """The same units, as another configuration compiles them."""
        for _, outcome, read in self._readers():
            for unit in compiler.tree.commands.variants(outcome.unit.path):
                like = replace(outcome, found=compiler.tree.found)
                self._try(compiler, like, replace(unit, guess=guess), read)

    def macros(self) -> list[dict[str, bool]]:
        """The macro settings under which the missed lines would be compiled."""
        found = [
            it
            for compiler, _, read in self._readers()
            for path, lines in self.missed().items()
            if path in read and is_c_family(path)
            for it in reach.switches(compiler.tree.files.read(path) or b"", lines)
        ]
        return [it for at, it in enumerate(found) if it not in found[:at]][:MOST_VARIANTS]

    def try_macros(self) -> None:
        for setting in self.macros():
            flags = [it for name, on in setting.items() for it in (f"-U{name}", f"-D{name}=1")[: 1 + on]]
            guess = " ".join(f"-D{name}" if on else f"-U{name}" for name, on in setting.items())
            for compiler, outcome, read in self._readers()[:MOST_VARIANTS]:
                unit = replace(outcome.unit, flags=(*outcome.unit.flags, *flags), guess=guess)
                self._try(compiler, outcome, unit, read)

    def conclude(self) -> None:
        attempt = self._attempt
        attempt.read |= self.read.intersection([*attempt.present, *(it.name for it in attempt.steps)])
        attempt.missed |= self.missed()
        for path, made in self.products.items():
            if (read := self.read.intersection(made)) and path not in self.read:
                attempt.read.add(path)
                if all(self.waiting.get(it) for it in read):
                    attempt.missed[path] = attempt.changed.get(path, set())
        if self._depths:
            attempt.depth = "compile" if self._depths == {"compile"} else "syntax"
        guesses: dict[str, list[str]] = {}
        for _, outcome, _ in self._passed:
            guesses.setdefault(outcome.unit.guess, []).append(outcome.unit.path)
        attempt.notes += [
            f"{format_names(paths)} compiled with {guess}, which is a guess."
            for guess, paths in guesses.items()
            if guess
        ]

    def _readers(self) -> list[tuple[Compiler, UnitResult, set[str]]]:
        return [it for it in self._passed if not it[2].isdisjoint(self.missed())]

    def _try(self, compiler: Compiler, like: UnitResult, unit: Unit, read: set[str]) -> None:
        """Compile a variant if it reaches missed lines. A guess that also fails unpatched is ignored."""
        wanted = {path: lines for path, lines in self.missed().items() if path in read}
        runner, tree = self._search.runner(like.found), compiler.tree.files
        if not wanted or reach.passed_over(self._attempt, runner, tree, unit, wanted) == wanted:
            return
        (outcome,) = compiler.compile_all([unit])
        if outcome.passed or not (outcome.lacks or (unit.guess and compiler.fails_unpatched(outcome))):
            self._record(compiler, outcome)
        else:
            self._log(outcome)
            why = "it fails unpatched too."
            if outcome.lacks:
                why = f"it needs {outcome.lacks}. {next_step(outcome.lacks, self._attempt.job.toolchain)}"
            self._attempt.notes.append(f"{unit.path} was tried with {unit.guess or 'other flags'}, but {why}")

    def _record(self, compiler: Compiler, outcome: UnitResult) -> None:
        attempt, unit, tree = self._attempt, outcome.unit, compiler.tree
        self._log(outcome)
        self._search.report(outcome.found)
        is_variant = any(step.name == unit.path for step in attempt.steps) and unit.guess
        name = f"{unit.path} with {unit.guess}" if is_variant else unit.path
        attempt.steps.append(replace(outcome.step, name=name, guessed=bool(unit.guess)))
        if outcome.step.trouble:
            return
        self._depths.add(unit.depth)
        # A compiler that fails early lists no files, so use the include graph. A pass must list its files.
        seen = outcome.read or (tree.commands.includes.reach(unit.path) if outcome.step.code else ())
        read = {unit.path, *map(tree.files.real, seen)}
        self.read |= read
        wanted = {path: lines for path, lines in self.waiting.items() if lines and path in read}
        if outcome.passed:
            self._passed.append((compiler, outcome, read))
            runner = self._search.runner(outcome.found)
            self.waiting |= reach.passed_over(attempt, runner, tree.files, unit, wanted)
        else:
            self.waiting |= {path: set() for path in wanted}

    def _log(self, outcome: UnitResult) -> None:
        output = outcome.log and outcome.log.rstrip() + "\n"
        self._attempt.log.add(prompt(outcome.unit.argv) + output.encode())
