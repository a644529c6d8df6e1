"""A stored package's patches on one release: which it gets, and each one's step in the walk.

A patch is judged on a tree with only the earlier patches that can affect it, and its cache key holds just
those. So the key is true whatever the engine reads, and selections that differ elsewhere share the verdict.
"""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Literal, cast

from patchhub.conditions.logic import Case, TooManyCasesError, cases, selections
from patchhub.conditions.syntax import NEVER, Condition
from patchhub.conditions.values import Axes
from patchhub.diff.tree import File, Files
from patchhub.errors import PatchhubError
from patchhub.files import digest
from patchhub.packaging.series import Earlier, is_glob, walk
from patchhub.rebase import ENGINE_VERSION
from patchhub.rebase.steps import Step
from patchhub.service.core.inputs import SOURCE_FORM
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.packages.mounts import Mount, mount
from patchhub.service.patches import branch_decisions, retirement, truncation
from patchhub.service.patches.variants import PatchVariants, Variants
from patchhub.service.patches.verdict_cache import VerdictCache
from patchhub.service.patches.verdicts import SERVED, VerdictInput, VerdictMaker
from patchhub.store import queries
from patchhub.store.tables import Anchor, Patch, Release, Revision, Verdict, Verification

StepStatus = Literal["clean", "rebased", "upstreamed", "review", "conflict", "blocked", "untested", "error"]

_FEW_CASES = 256
_ABOUT_NAMES = {Step.RENAMED_IDENTIFIER, Step.MISSING_IDENTIFIER, Step.CHANGED_ARGUMENTS, Step.DUPLICATE}


@dataclass(frozen=True)
class SeriesStep:
    patch: Patch
    status: StepStatus
    reason: str
    paths: frozenset[str]
    verdict: Verdict | None = None
    marks: frozenset[str] = frozenset()
    """What later patches find it by: its files before and after a move, its group and its condition."""
    needs: frozenset[str] = frozenset()
    """The keys of the earlier patches that it was judged after."""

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
        self.patches = project.patches
        self._mounts: dict[str, Mount | PatchhubError] = {}
        self._truncated: dict[Anchor, str] = {}
        self.variants = Variants(self)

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
        retired = (it for it in self.patches if self.project.is_retired(it, self.release.version))
        return {patch: retirement.holds(self, patch) for patch in retired}

    @cached_property
    def conditions(self) -> list[Condition]:
        """What decides, beside the version, whether this release gets each patch."""
        return [
            NEVER
            if self._retired.get(patch, False) is not False
            else retirement.active_condition(self.project, patch, self.release.version)
            for patch in self.patches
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

    def selections(self, axes: Axes | None = None) -> list[Case] | None:
        """The distinct selections of the whole series; None unless they are few."""
        try:
            return selections(self.conditions, axes, _FEW_CASES)
        except TooManyCasesError:
            return None

    @property
    def every_patch(self) -> Sequence[PatchVariants]:
        return self.variants.first(len(self.patches))

    def every_step(self) -> list[SeriesStep]:
        """The steps of every selection. If the cache computes, no verdict is missing afterwards."""
        return [step for it in self.every_patch for step in it.steps.values()]

    def selections_up_to(self, place: int) -> Iterator[list[bool]]:
        """For each step that a patch can take, a selection that leads to it, with many other patches."""
        found = self.variants.first(place + 1)[place]
        for chosen in found.steps:
            holds, axes = dict(zip(found.conditions, chosen, strict=True)), found.axes[chosen]
            for condition in self.conditions[: place + 1]:
                if condition not in holds:
                    holds[condition] = True
                    with suppress(TooManyCasesError):
                        case = max(cases([condition], axes), key=attrgetter("chosen"))
                        holds[condition], axes = case.chosen[0], case.axes
            yield [holds[it] for it in self.conditions[: place + 1]]

    def walk(self, chosen: Sequence[bool]) -> list[SeriesStep]:
        """The steps of one selection."""
        patches = [patch for patch, wanted in zip(self.patches, chosen, strict=False) if wanted]
        steps = walk(patches, self, self.earlier())
        while self.cache.flush():
            steps = walk(patches, self, self.earlier())
        return steps

    @staticmethod
    def earlier(steps: Iterable[SeriesStep] = ()) -> Earlier[SeriesStep]:
        """Only a served patch changes the tree, and it needs only the earlier changes to its own files."""
        found = Earlier[SeriesStep](lambda it: it.marks if it.served else (), attrgetter("paths"))
        for step in steps:
            found.append(step)
        return found

    def needs(self, patch: Patch) -> set[str]:
        """The files of a patch, or their globs, and its group."""
        named = (it for anchor in patch.anchors for it in self.files_named(patch, anchor))
        return {*named, *([f"\0group {patch.group}"] if patch.group else ())}

    def files_named(self, patch: Patch, anchor: Anchor) -> frozenset[str]:
        if not anchor.substitutions:
            return _paths(anchor)
        top = posixpath.join(
            self.project.package.sources.get(patch.source, {}).get("path", ""), anchor.directory
        )
        return frozenset(
            posixpath.normpath(posixpath.join(top, it))
            for rule in anchor.substitutions
            for it in rule["files"]
        )

    def anchor(self, patch: Patch, earlier: Sequence[SeriesStep]) -> Anchor:
        """The anchor on the nearest base at or below this release, made after the same patches if one is."""
        if len(patch.anchors) == 1:
            return patch.anchors[0]
        scheme, plain = self.project.scheme, self.project.plain
        keys = [scheme.key(plain(anchor.base)) for anchor in patch.anchors]
        nearest = max((key for key in keys if key <= scheme.key(self.release.version)), default=min(keys))
        under = overlapping(earlier, files_of(patch))
        return max(
            (anchor for anchor, key in zip(patch.anchors, keys, strict=True) if key == nearest),
            key=lambda anchor: (anchor.under == under, anchor.id),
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
        under = [it.name in anchor.under for it in self.patches[: self.patches.index(patch)]]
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
        self, patch: Patch, earlier: Earlier[SeriesStep]
    ) -> tuple[SeriesStep, Sequence[SeriesStep] | None]:
        needs = frozenset(self.needs(patch))
        anchor = self.anchor(patch, earlier.related(needs) if len(patch.anchors) > 1 else ())
        paths = self.files_named(patch, anchor)
        paths = frozenset() if anchor.substitutions and any(map(is_glob, paths)) else paths
        step = SeriesStep(
            patch, "untested", "No verdict yet.", paths, None, needs | {_when_key(patch.when)}, needs
        )
        if anchor.pending:
            status: StepStatus = "error" if anchor.problem else "untested"
            return replace(step, status=status, reason=anchor.problem or "Not fetched yet."), None
        is_retired = self.project.is_retired(patch, self.release.version)
        if is_retired and (problem := retirement.unknown_release(self.project, patch)):
            return replace(
                step, status="conflict", reason=f"{problem} Name one with `patchhub retire --from`."
            ), None
        return step, earlier.stuck

    def blocked(self, step: SeriesStep, by: SeriesStep) -> SeriesStep:
        reason = f"It waits for {by.patch.name}, which comes first."
        return replace(step, status="untested" if by.status == "untested" else "blocked", reason=reason)

    def decide(self, step: SeriesStep, earlier: Earlier[SeriesStep]) -> SeriesStep:
        """If a verdict shows that more of the earlier patches can affect it, it is judged again."""
        done, related = step, None
        while related != (related := earlier.related(step.needs)):
            done = self._after(step, related, earlier)
            hunks = done.verdict.evidence.get("hunks", ()) if done.verdict else ()
            reached = done.paths | {it["onto_path"] for it in hunks if it.get("onto_path")}
            # Another patch may supply a name that upstream took away.
            is_doubted = done.status != "clean" and any(it["step"] in _ABOUT_NAMES for it in hunks)
            suppliers = {_when_key(""), _when_key(step.patch.when)} if is_doubted else set()
            step = replace(step, marks=step.marks | reached, needs=step.needs | reached | suppliers)
        return replace(done, marks=step.marks, needs=step.needs)

    def _after(
        self, step: SeriesStep, earlier: Sequence[SeriesStep], every: Sequence[SeriesStep]
    ) -> SeriesStep:
        patch, paths = step.patch, step.paths
        if patch.group and (other := next((s for s in earlier if s.patch.group == patch.group), None)):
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
        if verdict.status in {"review", "conflict"} and (missing := self._left_out_below(anchor, every)):
            reason = f"It was made on top of {' and '.join(missing)}, which this series leaves out. {reason}"
        return SeriesStep(patch, status, reason, frozenset(verdict.paths) or paths, verdict)

    def _left_out_below(self, anchor: Anchor, earlier: Sequence[SeriesStep]) -> list[str]:
        """The patches that an anchor was made on top of, and that this selection leaves out."""
        if not anchor.under:
            return []
        selected = {step.patch for step in earlier}
        left_out = (it for it in self.patches if it.name in anchor.under and it not in selected)
        return [f"{it.name} (for `{it.when}`)" if it.when else it.name for it in left_out]


def _when_key(when: str) -> str:
    return f"\0when {when}"


def _paths(anchor: Anchor) -> frozenset[str]:
    return frozenset(anchor.revision.preimages if anchor.revision else ())
