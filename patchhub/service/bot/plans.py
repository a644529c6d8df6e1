"""What a followed package should be changed to, told from the store alone."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from patchhub import settings
from patchhub.conditions.logic import at_version
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import ALWAYS, NEVER
from patchhub.conditions.versions import SCHEMES
from patchhub.files import digest
from patchhub.rebase import ENGINE_VERSION
from patchhub.service.core.follow_up import RUN_ACTOR
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.patches.series import Series
from patchhub.service.serving.answer_cache import release_warning
from patchhub.store import queries
from patchhub.store.tables import Change, Followed, Patch, Release


@dataclass(frozen=True)
class Decision:
    """What a person made of a patch."""

    name: str
    sha256: str
    """Of the revision to use; empty to drop the patch."""
    by: str
    why: str = ""


@dataclass
class Plan:
    version: str
    is_bump: bool
    decisions: list[Decision] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    """What a person must settle first."""
    inputs: str = ""

    @property
    def key(self) -> tuple[str, str]:
        """The `version` and `decisions` of its row."""
        decided = digest([(it.name, it.sha256) for it in self.decisions])[:12]
        return self.version, "" if self.is_bump else decided


class Planner:
    """`parts` are the further sources of the same definition."""

    def __init__(self, project: LoadedPackage, followed: Followed, parts: Sequence["Planner"] = ()) -> None:
        self._project, self._followed, self._parts = project, followed, parts
        self._own = project.plain(followed.version)

    def plans(self, proposed: Collection[str]) -> Iterator[Plan]:
        """The best first: the newest release, one of those `proposed` already, and then decisions alone."""
        ahead = self._ahead()
        for release in ahead[::-1]:
            if release is ahead[-1] or release.version in proposed:
                yield self._plan(release, is_bump=True)
        own = self._project.known(self._own)
        if own and (self._deciders or self._parts) and (plan := self._plan(own, is_bump=False)).decisions:
            yield plan

    def _ahead(self) -> list[Release]:
        """The final releases after the definition's, as far as the package's `watch` allows."""
        project, scheme = self._project, self._project.scheme
        if not scheme.valid(self._own):
            return []
        bound = parse(project.package.watch, project.package.scheme)
        return [
            it
            for it in project.releases
            if it.kind in {"tag", "archive"} and not it.gone and scheme.valid(it.version)
            if scheme.key(it.version) > scheme.key(self._own)
            if project.is_stable(it) and SCHEMES["dotted"].is_final(it.version)
            if at_version(bound, it.version, scheme) == ALWAYS
        ]

    @cached_property
    def _deciders(self) -> dict[str, str]:
        """The last person who changed each patch."""
        found = {}
        with self._project.hub.db.read() as session:
            for it in queries.select_all(session, Change, package_id=self._project.package.id):
                if not it.created_by.startswith(RUN_ACTOR):
                    found[it.subject] = it.created_by
        return {it.name: found[it.name] for it in self._project.patches if it.name in found}

    def _plan(self, release: Release, *, is_bump: bool) -> Plan:
        package, plan = self._project.package, Plan(release.version, is_bump)
        more = [it.add_to(plan) for it in (self, *self._parts)]
        plan.inputs = digest(
            ENGINE_VERSION,
            more,
            [(it.name, it.sha256) for it in plan.decisions],
            plan.obstacles,
            [package.upstream, package.matrix, package.build, settings.commit_author()],
        )
        return plan

    def add_to(self, plan: Plan) -> tuple[str, str | None]:
        """Add this source's decisions and obstacles. Returns what else of it the bump depends on."""
        project, package = self._project, self._project.package
        if release := project.known(plan.version):
            if plan.is_bump and release.moved_to:
                plan.obstacles.append(release_warning(release))
            if self._deciders or package.overview.get("waiting") or not package.summarized:
                (series,) = Series.load(project, [release], compute=not plan.is_bump)
                for patch in project.patches:
                    self._judge(plan, series, patch)
        return self._followed.fingerprint, release.pin if release else None

    def _judge(self, plan: Plan, series: Series, patch: Patch) -> None:
        name, by = patch.name, self._deciders.get(patch.name, "")
        if series.conditions[series.patches.index(patch)] == NEVER:
            plan.decisions += [Decision(name, "", by, patch.retired_why)] if by else []
            return
        steps = [it for it in series.every_step() if it.patch is patch]
        anchor = series.anchor(patch, [])
        is_decided = not (anchor.packaged or anchor.substitutions)
        stuck = [it for it in steps if it.status in {"review", "conflict"} or (is_decided and it.stuck)]
        served = {it.served.change_id: it.served.sha256 for it in steps if it.served}
        if stuck:
            if plan.is_bump or is_decided:
                plan.obstacles.append(f"{patch.name}: {stuck[0].status}. {stuck[0].reason}")
        elif is_decided and len(served) > 1:
            plan.obstacles.append(f"{patch.name} needs different contents after different patches.")
        elif is_decided:
            plan.decisions.append(Decision(name, next(iter(served.values()), ""), by or anchor.created_by))
