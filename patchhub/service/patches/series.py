"""A selection of patches on one release, in order.

A verdict's key holds the bytes applied before it and nothing else of the selection, so selections
with an equal prefix share its verdicts.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, cast

from patchhub.conditions.logic import Case, TooManyCasesError, selections
from patchhub.conditions.syntax import NEVER, Condition
from patchhub.conditions.values import Axes
from patchhub.diff.tree import File, Files
from patchhub.errors import PatchhubError
from patchhub.files import digest
from patchhub.rebase import ENGINE_VERSION
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.packages.mounts import Mount, mount
from patchhub.service.patches import branch_decisions, retirement, truncation
from patchhub.service.patches.verdicts import SERVED, VerdictInput, VerdictMaker, apply_served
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
    """Without a judge, only stored verdicts are read, and a missing one is `untested`."""

    def __init__(
        self,
        project: LoadedPackage,
        release: Release,
        verdicts: Iterable[Verdict],
        judge: VerdictMaker | None,
    ) -> None:
        self.project = project
        self.release = release
        self.judge = judge
        self._others = {release.id: self}
        self._patches = project.patches
        self._verdicts = {verdict.key: verdict for verdict in verdicts}
        self._mounts: dict[str, Mount | PatchhubError] = {}
        self._changes: dict[str, Files] = {}
        self._cuts: dict[Anchor, str] = {}
        self._failed: set[str] = set()
        self._unkept: list[Verdict] = []

    @classmethod
    def load(
        cls, project: LoadedPackage, releases: Sequence[Release], *, compute: bool = True
    ) -> list["Series"]:
        stored: dict[int, list[Verdict]] = {release.id: [] for release in releases}
        with project.hub.db.read() as session:
            for verdict in queries.of_releases(session, Verdict, releases):
                stored[verdict.release_id].append(verdict)
        judge = VerdictMaker(project) if compute else None
        loaded = {release.id: cls(project, release, stored[release.id], judge) for release in releases}
        for series in loaded.values():
            series._others = loaded  # noqa: SLF001
        return [loaded[release.id] for release in releases]

    def at(self, release: Release) -> "Series":
        """The same package on another release."""
        if release.id not in self._others:
            (other,) = Series.load(self.project, [release], compute=False)
            other.judge, other._others = self.judge, self._others  # noqa: SLF001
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
        """An error or a missing verdict is tried again, so nothing that is worked out from it is kept."""
        return None not in self._retired.values() and all(
            it.status not in {"error", "untested"} for it in steps
        )

    @cached_property
    def verifications(self) -> Sequence[Verification]:
        """The release's, with the package's own recipe, whatever series they built."""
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
        """The steps of every selection. With a judge, this leaves no verdict of the release missing."""
        return [step for steps in self.every_walk.values() for step in steps]

    @cached_property
    def every_walk(self) -> dict[tuple[bool, ...], list[SeriesStep]]:
        return {chosen: self.walk(chosen) for chosen in self.every_selection()}

    def walk(self, chosen: Sequence[bool]) -> list[SeriesStep]:
        """A stuck patch blocks the later ones that touch its files. The others are judged without it."""
        steps: list[SeriesStep] = []
        for patch, wanted in zip(self._patches, chosen, strict=False):
            if wanted:
                steps.append(self._step(patch, steps))
        if self.judge and self._unkept:
            self._verdicts |= {it.key: it for it in self.judge.keep(self.release, self._unkept)}
            self._unkept = []
            return self.walk(chosen)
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
        return self._mount(source).changed(self.changes(steps))

    def changes(self, steps: Sequence[SeriesStep]) -> Files:
        """What the served steps do to the release, with paths from the package's top."""
        files: dict[str, File | None] = {}
        for step in steps:
            if step.verdict and (revision := step.served):
                if step.verdict.key not in self._changes:
                    with self.project.hub.db.read() as session:
                        data = queries.blob(session, revision.sha256)
                    self._changes[step.verdict.key] = apply_served(
                        data, self._mount(step.patch.source).changed(files)
                    )
                files |= self._changes[step.verdict.key]
        return files

    def question(self, patch: Patch, earlier: Sequence[SeriesStep]) -> VerdictInput:
        anchor, tree = self.anchor(patch, earlier), self.tree(patch.source, earlier)
        if rivals := branch_decisions.unordered_anchors(self.project, patch, anchor):
            anchor = branch_decisions.latest(tree, [anchor, *rivals], overlapping(earlier, files_of(patch)))
        question = VerdictInput(patch, anchor, self.release, tree)
        if former := self._former(patch, anchor):
            return replace(question, former=former, decided_on=self._decided_on(patch, anchor))
        return question

    def _former(self, patch: Patch, anchor: Anchor) -> tuple[Anchor, ...]:
        """The forms of a patch that this one took the place of."""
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
        )

    def _step(self, patch: Patch, earlier: Sequence[SeriesStep]) -> SeriesStep:
        anchor = self.anchor(patch, earlier)
        paths = _paths(anchor)
        if anchor.pending:
            return SeriesStep(
                patch, "error" if anchor.problem else "untested", anchor.problem or "Not fetched yet.", paths
            )
        if self.project.is_retired(patch, self.release.version) and (
            slip := retirement.unknown_release(self.project, patch)
        ):
            return SeriesStep(patch, "conflict", f"{slip} Name one with `patchhub retire --from`.", paths)
        for other in earlier:
            # With either side's files unknown, an overlap cannot be ruled out.
            if other.stuck and not (paths and other.paths and paths.isdisjoint(other.paths)):
                status: StepStatus = "untested" if other.status == "untested" else "blocked"
                return SeriesStep(
                    patch, status, f"It waits for {other.patch.name}, which comes first.", paths
                )
        if patch.group and (
            twin := next((s for s in earlier if s.served and s.patch.group == patch.group), None)
        ):
            reason = f"It and {twin.patch.name} are variants of {patch.group}, and both conditions hold."
            return SeriesStep(patch, "conflict", reason, paths)
        return self._judged(patch, anchor, earlier)

    def _judged(self, patch: Patch, anchor: Anchor, earlier: Sequence[SeriesStep]) -> SeriesStep:
        paths, verdict = _paths(anchor), self._verdict(patch, anchor, earlier)
        if verdict is None:
            return SeriesStep(patch, "untested", "No verdict yet.", paths)
        if anchor not in self._cuts:
            self._cuts[anchor] = truncation.cut_of(self.project, patch, anchor)
        if self._cuts[anchor] and verdict.status in SERVED:
            return SeriesStep(patch, "conflict", self._cuts[anchor], paths, verdict)
        status, reason = cast("StepStatus", verdict.status), verdict.reason
        if status == "rebased" and self.project.package.manual_accept:
            status, reason = "review", f"The package asks for manual acceptance. {reason}"
        if status == "review" and proposal_mark(verdict) in patch.rejected:
            status, reason = "conflict", f"Its proposal was rejected. {reason}"
        if verdict.status in {"review", "conflict"} and (lacking := self._lacking(anchor, earlier)):
            reason = f"It was made on top of {' and '.join(lacking)}, which this series leaves out. {reason}"
        return SeriesStep(patch, status, reason, frozenset(verdict.paths) or paths, verdict)

    def _lacking(self, anchor: Anchor, earlier: Sequence[SeriesStep]) -> list[str]:
        """The patches that lay under an anchor, and that their conditions keep out of a selection."""
        selected = {step.patch for step in earlier}
        left_out = (it for it in self._patches if it.name in anchor.under and it not in selected)
        return [f"{it.name} (for `{it.when}`)" if it.when else it.name for it in left_out]

    def _verdict(self, patch: Patch, anchor: Anchor, earlier: Sequence[SeriesStep]) -> Verdict | None:
        key = self._key(patch, anchor, earlier)
        known = self._verdicts.get(key)
        retry = known and known.status == "error" and self.project.hub.may_ask(known.created_at)
        if self.judge and (known is None or retry) and key not in self._failed:
            try:
                question = self.question(patch, earlier)
                key = self._key(patch, anchor, earlier)  # the first download pins an archive
                verdict, files = self.judge.verdict(question, key)
                self._verdicts[key] = verdict
                if verdict.id is None:
                    self._unkept.append(verdict)
                if files is not None:
                    self._changes[key] = files
            except PatchhubError as error:
                self._failed.add(key)
                self._verdicts[key] = self.judge.failed(patch, self.release, key, error)
        return self._verdicts.get(key)


def _paths(anchor: Anchor) -> frozenset[str]:
    return frozenset(anchor.revision.preimages if anchor.revision else ())
