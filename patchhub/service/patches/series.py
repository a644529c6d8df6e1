"""A stored package's patches on one release: which it gets, and each one's step in the walk.

A verdict's cache key holds the patches applied before it and nothing else of the selection, so selections
with an equal prefix share their verdicts.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, cast

from patchhub.conditions.logic import Case, TooManyCasesError, selections
from patchhub.conditions.syntax import NEVER, Condition
from patchhub.conditions.values import Axes
from patchhub.diff.tree import File, Files
from patchhub.errors import PatchhubError
from patchhub.files import digest
from patchhub.packaging.series import walk
from patchhub.rebase import ENGINE_VERSION
from patchhub.service.core.inputs import SOURCE_FORM
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.packages.mounts import Mount, mount
from patchhub.service.patches import branch_decisions, retirement, truncation
from patchhub.service.patches.verdict_cache import VerdictCache
from patchhub.service.patches.verdicts import SERVED, VerdictInput, VerdictMaker
from patchhub.store import queries
from patchhub.store.tables import Anchor, Patch, Release, Revision, Verdict, Verification

StepStatus = Literal["clean", "rebased", "upstreamed", "review", "conflict", "blocked", "untested", "error"]


@dataclass(frozen=True)
class SeriesStep:
    patch: Patch
    status: StepStatus
    reason: str
    paths: frozenset[str]
    verdict: Verdict | None = None

    @property
    def served(self) -> Revision | None:
        return self.verdict.revision if self.verdict and self.status in SERVED else None

    @property
    def stuck(self) -> bool:
        """Whether it keeps the whole series from being served."""
        return self.status not in {*SERVED, "upstreamed"}


def overlapping(steps: Iterable[SeriesStep], paths: Collection[str]) -> list[str]:
    """The names of the applied patches that change any of these paths."""
    return [step.patch.name for step in steps if step.served and not step.paths.isdisjoint(paths)]


def proposal_mark(verdict: Verdict) -> str:
    """The same for every release on which the same thing is proposed."""
    return verdict.revision.sha256 if verdict.revision else "drop"


def files_of(patch: Patch) -> set[str]:
    """The paths that any of a patch's anchors touches."""
    return {path for anchor in patch.anchors for path in _paths(anchor)}


class Series:
    """A verdict that the cache neither has nor computes is `untested`."""

    def __init__(self, project: LoadedPackage, release: Release, cache: VerdictCache) -> None:
        self.project, self.release, self.cache = project, release, cache
        self._others = {release.id: self}
        self._patches = project.patches
        self._mounts: dict[str, Mount | PatchhubError] = {}
        self._truncated: dict[Anchor, str] = {}

    @classmethod
    def load(
        cls, project: LoadedPackage, releases: Sequence[Release], *, compute: bool = True
    ) -> list["Series"]:
        stored: dict[int, list[Verdict]] = {release.id: [] for release in releases}
        with project.hub.db.read() as session:
            for verdict in queries.of_releases(session, Verdict, releases):
                stored[verdict.release_id].append(verdict)
        maker = VerdictMaker(project) if compute else None
        loaded = {
            it.id: cls(project, it, VerdictCache(project.hub, it, stored[it.id], maker)) for it in releases
        }
        for series in loaded.values():
            series._others = loaded  # noqa: SLF001
        return [loaded[release.id] for release in releases]

    def at(self, release: Release) -> "Series":
        """The same package on another release."""
        if release.id not in self._others:
            (other,) = Series.load(self.project, [release], compute=False)
            other.cache.maker, other._others = self.cache.maker, self._others  # noqa: SLF001
            self._others[release.id] = other
        return self._others[release.id]

    @cached_property
    def _retired(self) -> dict[Patch, bool | None]:
        """Whether each retirement holds here."""
        retired = (it for it in self._patches if self.project.is_retired(it, self.release.version))
        return {patch: retirement.holds(self, patch) for patch in retired}

    @cached_property
    def conditions(self) -> list[Condition]:
        """What decides, beside the version, whether this release gets each patch."""
        return [
            NEVER
            if self._retired.get(patch, False) is not False
            else retirement.active_condition(self.project, patch, self.release.version)
            for patch in self._patches
        ]

    def is_final(self, steps: Iterable[SeriesStep]) -> bool:
        """An error or a missing verdict is tried again, so no answer based on one is cached."""
        return None not in self._retired.values() and all(
            it.status not in {"error", "untested"} for it in steps
        )

    @cached_property
    def verifications(self) -> Sequence[Verification]:
        """The builds of this release with the package's own recipe, of any series."""
        recipe = self.project.settings.build.key
        with self.project.hub.db.read() as session:
            return queries.select_all(session, Verification, release_id=self.release.id, recipe=recipe)

    def selections(self, axes: Axes | None = None, *, count: int | None = None) -> list[Case] | None:
        """The distinct selections among the first `count` patches; None if they are too many to list."""
        try:
            return selections(self.conditions[:count], axes)
        except TooManyCasesError:
            return None

    def every_selection(self, count: int | None = None) -> list[tuple[bool, ...]]:
        """As `selections`; where those are too many, the one with every patch that the release may get."""
        found = self.selections(count=count)
        return (
            [case.chosen for case in found]
            if found
            else [tuple(it != NEVER for it in self.conditions[:count])]
        )

    def every_step(self) -> list[SeriesStep]:
        """The steps of every selection. If the cache computes, no verdict is missing afterwards."""
        return [step for steps in self.every_walk.values() for step in steps]

    @cached_property
    def every_walk(self) -> dict[tuple[bool, ...], list[SeriesStep]]:
        return {chosen: self.walk(chosen) for chosen in self.every_selection()}

    def walk(self, chosen: Sequence[bool]) -> list[SeriesStep]:
        """The steps of one selection."""
        patches = [patch for patch, wanted in zip(self._patches, chosen, strict=False) if wanted]
        steps = walk(patches, self)
        while self.cache.flush():
            steps = walk(patches, self)
        return steps

    def anchor(self, patch: Patch, earlier: Sequence[SeriesStep]) -> Anchor:
        """The anchor on the nearest base at or below this release, made after the same patches if one is."""
        scheme, plain = self.project.scheme, self.project.plain
        keys = [scheme.key(plain(anchor.base)) for anchor in patch.anchors]
        nearest = max((key for key in keys if key <= scheme.key(self.release.version)), default=min(keys))
        return max(
            (anchor for anchor, key in zip(patch.anchors, keys, strict=True) if key == nearest),
            key=lambda anchor: (anchor.under == overlapping(earlier, files_of(patch)), anchor.id),
        )

    def tree(self, source: str, steps: Sequence[SeriesStep] = ()) -> Mount:
        """A source with the served steps applied."""
        return self._with_changes(source, self.changes(steps))

    def _with_changes(self, source: str, files: Files) -> Mount:
        return self._mount(source).changed(files)

    def changes(self, steps: Sequence[SeriesStep]) -> Files:
        """What the served steps do to the release, with paths from the package's top."""
        files: dict[str, File | None] = {}
        for step in steps:
            if step.verdict and (revision := step.served):
                before = partial(self._with_changes, step.patch.source, files)
                files |= self.cache.changes(step.verdict, revision, before)
        return files

    def verdict_input(self, patch: Patch, earlier: Sequence[SeriesStep]) -> VerdictInput:
        anchor, tree = self.anchor(patch, earlier), self.tree(patch.source, earlier)
        if unordered := branch_decisions.unordered_anchors(self.project, patch, anchor):
            anchor = branch_decisions.latest(
                tree, [anchor, *unordered], overlapping(earlier, files_of(patch))
            )
        given = VerdictInput(patch, anchor, self.release, tree)
        if former := self._former(patch, anchor):
            return replace(given, former=former, decided_on=self._decided_on(patch, anchor))
        return given

    def _former(self, patch: Patch, anchor: Anchor) -> tuple[Anchor, ...]:
        """The earlier anchors that this one replaced."""
        if anchor is patch.anchors[0]:
            return ()
        keys = {it: self.project.scheme.key(self.project.plain(it.base)) for it in patch.anchors}
        return tuple(
            it for it in patch.anchors if it.revision and (it is patch.anchors[0] or keys[it] < keys[anchor])
        )

    def _decided_on(self, patch: Patch, anchor: Anchor) -> Mount | None:
        """The tree that an anchor was made for, if it can still be had."""
        release = self.project.known(anchor.base)
        if release is None or anchor.revision is None:
            return None
        there = self if release.id == self.release.id else Series.load(self.project, [release])[0]
        under = [it.name in anchor.under for it in self._patches[: self._patches.index(patch)]]
        tree = there.tree(patch.source, there.walk(under))
        commit = tree.repo.find(anchor.revision.base_commit)
        return replace(tree, commit=commit) if commit else None

    def _mount(self, source: str) -> Mount:
        if source not in self._mounts:
            try:
                self._mounts[source] = mount(self.project, self.release, source)
            except PatchhubError as error:  # asking again for each patch would only wait again
                self._mounts[source] = error
        found = self._mounts[source]
        if isinstance(found, PatchhubError):
            raise found
        return found

    def _key(self, patch: Patch, anchor: Anchor, earlier: Sequence[SeriesStep]) -> str:
        source = self.project.package.sources.get(patch.source, {})
        return digest(
            ENGINE_VERSION,
            self.release.pin,
            [source.get(rule) for rule in ("path", "tags", "rev")],
            [step.served.sha256 for step in earlier if step.served],
            patch.id,
            anchor.revision_id or [anchor.substitutions, anchor.directory],
            [it.revision_id for it in self._former(patch, anchor)],
            *(it.revision_id for it in branch_decisions.unordered_anchors(self.project, patch, anchor)),
            *([key, value] for key in SOURCE_FORM if (value := self.project.package.upstream.get(key))),
        )

    def begin(
        self, patch: Patch, earlier: Sequence[SeriesStep]
    ) -> tuple[SeriesStep, Sequence[SeriesStep] | None]:
        anchor = self.anchor(patch, earlier)
        step = SeriesStep(patch, "untested", "No verdict yet.", _paths(anchor))
        if anchor.pending:
            status: StepStatus = "error" if anchor.problem else "untested"
            return replace(step, status=status, reason=anchor.problem or "Not fetched yet."), None
        is_retired = self.project.is_retired(patch, self.release.version)
        if is_retired and (problem := retirement.unknown_release(self.project, patch)):
            return replace(
                step, status="conflict", reason=f"{problem} Name one with `patchhub retire --from`."
            ), None
        return step, earlier

    def blocked(self, step: SeriesStep, by: SeriesStep) -> SeriesStep:
        reason = f"It waits for {by.patch.name}, which comes first."
        return replace(step, status="untested" if by.status == "untested" else "blocked", reason=reason)

    def decide(self, step: SeriesStep, earlier: Sequence[SeriesStep]) -> SeriesStep:
        patch, paths = step.patch, step.paths
        if patch.group and (
            other := next((s for s in earlier if s.served and s.patch.group == patch.group), None)
        ):
            reason = f"It and {other.patch.name} are variants of {patch.group}, and both conditions hold."
            return SeriesStep(patch, "conflict", reason, paths)
        anchor = self.anchor(patch, earlier)
        verdict = self.cache.get(
            patch, partial(self._key, patch, anchor, earlier), partial(self.verdict_input, patch, earlier)
        )
        if verdict is None:
            return step
        if anchor not in self._truncated:
            self._truncated[anchor] = truncation.cut_of(self.project, patch, anchor)
        if self._truncated[anchor] and verdict.status in SERVED:
            return SeriesStep(patch, "conflict", self._truncated[anchor], paths, verdict)
        status, reason = cast("StepStatus", verdict.status), verdict.reason
        if status == "rebased" and self.project.package.manual_accept:
            status, reason = "review", f"The package asks for manual acceptance. {reason}"
        if status == "review" and proposal_mark(verdict) in patch.rejected:
            status, reason = "conflict", f"Its proposal was rejected. {reason}"
        if verdict.status in {"review", "conflict"} and (missing := self._left_out_below(anchor, earlier)):
            reason = f"It was made on top of {' and '.join(missing)}, which this series leaves out. {reason}"
        return SeriesStep(patch, status, reason, frozenset(verdict.paths) or paths, verdict)

    def _left_out_below(self, anchor: Anchor, earlier: Sequence[SeriesStep]) -> list[str]:
        """The patches that an anchor was made on top of, and that this selection leaves out."""
        selected = {step.patch for step in earlier}
        left_out = (it for it in self._patches if it.name in anchor.under and it not in selected)
        return [f"{it.name} (for `{it.when}`)" if it.when else it.name for it in left_out]


def _paths(anchor: Anchor) -> frozenset[str]:
    return frozenset(anchor.revision.preimages if anchor.revision else ())
