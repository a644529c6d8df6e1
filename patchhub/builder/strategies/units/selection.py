"""Chooses the units to compile, and tracks the touched files that none has covered yet."""

from collections.abc import Iterable, Iterator, Sequence

from patchhub.builder.attempt import Attempt
from patchhub.builder.languages import is_compiled, language
from patchhub.builder.strategies.units import plan
from patchhub.builder.strategies.units.compiling import Compiler
from patchhub.builder.strategies.units.configuration import Configuration
from patchhub.builder.strategies.units.evidence import UnitEvidence


class Selection:
    """Chooses by the unpatched tree and the whole series, so a release's builds compile the same units."""

    def __init__(self, attempt: Attempt, evidence: UnitEvidence, files: Sequence[str]) -> None:
        self._attempt, self._evidence, self._recipe = attempt, evidence, attempt.job.recipe
        job, patterns = attempt.job, attempt.job.recipe.units
        attempt.notes += [
            f"No file matches the unit {it}." for it in patterns if not plan.matching(files, [it])
        ]
        self.named = [it for it in plan.matching(files, patterns) if language(it)]
        self.wanted = self._usable([*attempt.present, *self.named])
        gone = (it for changes in (job.series, job.changes) for it, file in changes.items() if file is None)
        self.deleted = sorted(set(filter(is_compiled, gone)))
        self._tried: set[str] = set()

    @property
    def pending(self) -> list[str]:
        done = self._tried | self._evidence.covered
        return [it for it in self.wanted if is_compiled(it) and it not in done]

    def recorded(self, build: Configuration) -> list[str]:
        """The touched units that the build compiles, and those that the series reaches in another way."""
        commands, pending = build.compiler.tree.commands, self.pending
        made = [it for each in self._evidence.products.values() for it in each]
        direct = [it for it in pending if it in commands]
        included = [it for it in (*pending, *made, *build.generated) if it not in commands]
        includers = self._includers(build.compiler, [*included, *self.deleted])
        near = [*made, *includers, *build.generated, *build.with_other_flags()]
        return self._take(direct, (it for it in near if it in commands))

    def unrecorded(self, compiler: Compiler, *, has_calls: bool) -> Iterator[list[str]]:
        """Units with no recorded command. An included source is first tried through its includer."""
        pending = self.pending
        alone = [
            it for it in pending if language(it) and (it in self.named or not self._includers(compiler, [it]))
        ]
        included = [*(it for it in pending if it not in alone), *(() if has_calls else self.deleted)]
        yield self._take(alone, (it for it in self._includers(compiler, included) if it not in pending))
        yield self._take([it for it in self.pending if language(it)], ())

    def _includers(self, compiler: Compiler, paths: Sequence[str]) -> list[str]:
        paths = [it for it in paths if language(it) or not self._recipe.units]
        found = compiler.pristine.commands.includes.includers(paths) if paths else []
        present = set(compiler.tree.files.files)
        return [it for it in found if it in present]

    def _take(self, certain: Sequence[str], near: Iterable[str]) -> list[str]:
        most = self._recipe.max_units
        self._tried.update(certain)
        usable = self._usable([it for it in near if it not in self._tried])
        self._tried.update(usable)
        if beyond := usable[most:]:
            self._attempt.left_out.update(beyond)
            self._attempt.notes.append(
                f"Past max_units = {most}, {len(beyond)} more that the series may affect were not compiled."
            )
        return [*certain, *usable[:most]]

    def _usable(self, paths: Sequence[str]) -> list[str]:
        skipped = plan.matching(paths, self._recipe.skip)
        has_cuda = "nvcc" in self._attempt.job.toolchain.tools
        self._attempt.left_out.update(skipped)
        return [
            it for it in dict.fromkeys(paths) if it not in skipped and (has_cuda or language(it) != "cuda")
        ]
