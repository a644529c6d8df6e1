"""Whether a patch's retirement also applies to a later release.

A patch retired because upstream has the fix is left out only of releases that have the fix. A later release
may lack it, after a backport or a revert. Verdicts decide this: git ancestry cannot, since many upstreams tag
each release on its own branch.
"""

from typing import TYPE_CHECKING

from patchhub.conditions.logic import at_version
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import NEVER, Condition
from patchhub.service.core.inputs import ALL_VERSIONS
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.patches.verdicts import SERVED
from patchhub.store.tables import Patch, Release

if TYPE_CHECKING:
    from patchhub.service.patches.series import Series, SeriesStep

_OPEN = {"untested", "error"}


def active_condition(project: LoadedPackage, patch: Patch, version: str) -> Condition:
    """The patch's condition on a release, unless it is retired from all."""
    if patch.retired_from == ALL_VERSIONS:
        return NEVER
    return at_version(parse(patch.when, project.package.scheme), version, project.scheme)


def unknown_release(project: LoadedPackage, patch: Patch) -> str:
    """A message if `retired_from` names no release. A catalog is synced offline, so that can happen."""
    since, package = patch.retired_from, project.package
    if since in {"", ALL_VERSIONS} or not package.listed_at or package.problem or project.known(since):
        return ""
    return f"It is retired from {since}, which is no release."


def _alone(series: "Series", patch: Patch) -> "SeriesStep":
    """The patch's step, with only the earlier patches that it was made on top of."""
    project, under = series.project, series.anchor(patch, []).under
    earlier = project.patches[: project.patches.index(patch)]
    chosen = [it.name in under and project.condition(it, series.release.version) != NEVER for it in earlier]
    return series.walk([*chosen, True])[-1]


def lacks_fix(series: "Series", patch: Patch, since: Release) -> bool | None:
    """Whether a release lacks the fix that replaced the patch in `since`. None until both have verdicts.

    If the patch still applied to `since`, a person dropped it on purpose, and the result is False.
    """
    then = _alone(series.at(since), patch)
    if then.verdict is None or then.status in _OPEN:
        return None if then.status in _OPEN else False
    if then.verdict.status in SERVED:
        return False
    here = _alone(series, patch)
    if here.verdict is None or here.status in _OPEN:
        return None if here.status in _OPEN else False
    status = here.verdict.status
    if status in SERVED or status == "upstreamed" or then.status != "upstreamed":
        return status in SERVED
    # With git history the engine finds the fix even if it was rewritten later. With archives it may not.
    hunks = here.verdict.evidence.get("hunks", ())
    return series.release.kind != "archive" or any(it["status"] in SERVED for it in hunks)


def holds(series: "Series", patch: Patch) -> bool | None:
    """Whether the retirement applies to this release. None until the verdicts exist."""
    project, release = series.project, series.release
    if active_condition(project, patch, release.version) == NEVER:
        return True
    since = project.known(patch.retired_from)
    if since is None:
        # A branch counts as the next release.
        return release.kind == "branch" or not unknown_release(project, patch)
    lacks = since.id != release.id and lacks_fix(series, patch, since)
    return None if lacks is None else not lacks


def first_without_fix(series: "Series", patch: Patch) -> Release | None:
    """The first later release that would lack the fix if the patch were retired from this one."""
    project, since = series.project, series.release
    for release in project.watched():
        if (
            project.scheme.key(release.version) > project.scheme.key(since.version)
            and active_condition(project, patch, release.version) != NEVER
            and lacks_fix(series.at(release), patch, since)
        ):
            return release
    return None


def with_gap(project: LoadedPackage, patch: Patch, version: str, again: Release) -> str:
    """The patch's condition, without the releases from `version` up to `again`."""
    gap = f"(version < {version} or version >= {again.version})"
    if again.kind == "branch":
        gap = f"version != {version}"
    return str(parse(f"({patch.when}) and {gap}" if patch.when else gap, project.package.scheme))


def lapse_reason(patch: Patch, version: str) -> str:
    return f"It is retired from {patch.retired_from}, but {version} lacks the fix, and so gets it."
