"""Decide whether a patch is needed, from builds with and without it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from patchhub.builder import BuildConfig, Need, Toolchain, cured_errors, judge
from patchhub.builder.symptoms import rank
from patchhub.conditions.values import Axes, describe
from patchhub.diff import MisfitError
from patchhub.packaging.series import apply_served
from patchhub.service.builds.results import BuildCache, BuildInput, BuildView
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import View
from patchhub.service.patches.candidates import offers
from patchhub.service.patches.series import Series, SeriesStep
from patchhub.store import queries
from patchhub.store.tables import Failure, Patch


class PatchNeed(View):
    name: str
    selected: bool
    """Whether its condition holds here."""
    need: Need
    note: str = ""
    with_patch: int | None = None
    """The ids of the builds with and without the patch."""
    without: int | None = None
    symptoms: list[str] = []
    verdict: int | None = None
    candidates: dict[str, int] = {}
    """If it needs a person: its verdict's id, and the build of each candidate by that one's id."""


def touched_files(series: Series) -> list[str]:
    """The files to compile on a release: the same for every toolchain, so that results are comparable."""
    project, version = series.project, series.release.version
    paths: set[str] = set()
    for patch in project.patches:
        if not project.is_retired(patch, version) and (revision := series.anchor(patch, []).revision):
            paths |= revision.preimages.keys()
    steps = series.every_step()
    return sorted(
        paths.union(*(it.paths for it in steps), *(it.paths for one in steps for it in offers(one)))
    )


@dataclass
class ReleaseTrees:
    """The trees of one release for one toolchain."""

    series: Series
    axes: Axes
    toolchain: Toolchain
    chosen: tuple[bool, ...]
    steps: list[SeriesStep] = field(init=False)
    whole: BuildInput = field(init=False)

    def __post_init__(self) -> None:
        self.steps = self.series.walk(self.chosen)
        self.whole = self.build_input(
            self.steps, "patched" if any(step.served for step in self.steps) else "unpatched"
        )

    def build_input(self, steps: Sequence[SeriesStep], what: str) -> BuildInput:
        title = ", ".join(
            filter(
                None, [f"{self.series.project.name} {self.series.release.version}", describe(self.axes), what]
            )
        )
        return BuildInput(self.series.changes(steps), self.toolchain, title)

    def step(self, patch: Patch) -> SeriesStep | None:
        return next((step for step in self.steps if step.patch is patch), None)

    def toggle(self, patch: Patch) -> BuildInput | None:
        """The series with this patch removed or added; None if that changes which other patches apply."""
        place = self.series.project.patches.index(patch)
        steps = self.series.walk([wanted != (at == place) for at, wanted in enumerate(self.chosen)])
        before, after = ({step.patch.name for step in each if step.served} for each in (self.steps, steps))
        if before ^ after != {patch.name}:
            return None
        return self.build_input(steps, f"{'without' if self.chosen[place] else 'with'} {patch.name}")

    def with_candidates(self, step: SeriesStep) -> dict[str, BuildInput]:
        """The series with each candidate of an undecided patch, by the candidate's hash."""
        inputs, own = {}, step.verdict and step.verdict.revision_id
        for it in offers(step):
            if it.sha256:
                with self.series.project.hub.db.read() as session:
                    data = queries.blob(session, it.sha256)
                with suppress(MisfitError):  # it reaches a file that a later patch changes too
                    files = apply_served(data, self.series.tree(step.patch.source, self.steps))
                    which = "the proposal" if it.revision == own else f"the candidate {it.name}"
                    label = self.build_input([], f"with {which} for {step.patch.name}").label
                    inputs[it.sha256] = BuildInput({**self.whole.changes, **files}, self.toolchain, label)
        return inputs


@dataclass(frozen=True)
class BuildPair:
    """Builds with and without a patch. `with_patch` is None if it does not apply or was skipped."""

    patch: Patch
    trees: ReleaseTrees
    with_patch: BuildView | None
    without: BuildView
    candidates: Mapping[str, BuildView] = field(default_factory=dict)
    """By hash."""

    @property
    def symptoms(self) -> list[str]:
        return cured_errors(self.with_patch.build, self.without.build) if self.with_patch else []

    def need(self, failures: Sequence[Failure]) -> Need:
        """`failures` are the failed builds that the patch is known to fix under this recipe."""
        without, step = self.without.build, self.trees.step(self.patch)
        if self.with_patch is None and without.result == "failed":
            known = [symptom for failure in failures for symptom in failure.symptoms]
            errors = "\n".join(error.message for error in without.diagnostics)
            return "needed" if rank(errors, {0: known}) else "no evidence"
        revision = self.trees.series.anchor(self.patch, []).revision
        files = step.paths if step else revision.preimages if revision else None
        return judge(
            (self.with_patch or self.without).build,
            without,
            purpose=self.patch.purpose,
            reproduced=bool(failures),
            files=files,
        )


def failures_of(cache: BuildCache, patch: Patch) -> Sequence[Failure]:
    with cache.project.hub.db.read() as session:
        return queries.select_all(session, Failure, patch_id=patch.id, recipe=cache.recipe.key)


def package_failures(project: LoadedPackage, recipe: BuildConfig) -> Sequence[Failure]:
    with project.hub.db.read() as session:
        own = Failure.patch_id.in_([patch.id for patch in project.patches])
        return queries.select_all(session, Failure, own, recipe=recipe.key)


def record_failure(cache: BuildCache, pair: BuildPair) -> None:
    """Record a failed build that the patch fixes, and its errors as the patch's symptoms."""
    if pair.with_patch is None or pair.need([]) != "needed":
        return
    hub, version = cache.project.hub, pair.trees.series.release.version
    with hub.db.write() as session:
        identity = {"patch_id": pair.patch.id, "build_id": pair.without.id, "version": version}
        if not queries.one(session, Failure, **identity):
            facts = {"recipe": cache.recipe.key, "axes": dict(pair.trees.axes), "symptoms": pair.symptoms}
            session.add(Failure(created_by=hub.actor, **identity, **facts))
