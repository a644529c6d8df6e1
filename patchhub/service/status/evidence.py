"""What stored results say about one patch. Nothing here runs git or asks an upstream."""

from collections.abc import Collection

from sqlalchemy import select

from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import VERSION, Comparison
from patchhub.errors import NotFoundError
from patchhub.service.builds.bisect import Bisection
from patchhub.service.builds.verify import Report
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import PatchView, ReleaseView, RevisionView, View, patch_view, release_view
from patchhub.service.decisions.review import positions_of
from patchhub.service.patches import retirement
from patchhub.service.patches.series import Series
from patchhub.service.status import status
from patchhub.service.status.standings import Standing, standing_view
from patchhub.service.status.status import Cell
from patchhub.store import queries
from patchhub.store.tables import Patch, Release, Revision, Run

_RUNS = 200


class Way(Standing):
    anchor: RevisionView | None
    """The revision that it was rebased from."""


class Evidence(View):
    package: str
    patch: PatchView
    release: ReleaseView
    cell: Cell
    ways: list[Way]
    """The patch's distinct outcomes, worst first. Empty if the release never gets the patch."""
    builds: list[Report]
    can_retire: bool
    """False for a branch or an invalid version, which no retirement or condition can name."""
    narrowed: str | None
    """The condition without this release, if retiring would also affect a later release that needs it."""


def _release(project: LoadedPackage, version: str) -> Release:
    if release := project.known(version):
        return release
    raise NotFoundError(
        f"{project.name} has no known release {version}.", hint="The next pass lists upstream's releases."
    )


def builds(hub: Hub, name: str, version: str) -> list[Report]:
    """The build reports of a release's current series."""
    project = LoadedPackage(hub, name)
    return status.load(project, [_release(project, version)])[0].reports


def _narrowed(series: Series, patch: Patch) -> str | None:
    project, release = series.project, series.release
    own = project.scheme.key(release.version)
    bases = [project.scheme.key(project.plain(anchor.base)) for anchor in patch.anchors]
    if not project.scheme.valid(release.version):
        return None
    if max(bases) <= own and not retirement.first_without_fix(series, patch):
        return None
    test = Comparison(VERSION, ">" if own < min(bases) else "!=", release.version)
    return str(parse(f"({patch.when}) and {test}" if patch.when else str(test), project.package.scheme))


def on_release(hub: Hub, name: str, patch_name: str, version: str) -> Evidence:
    project = LoadedPackage(hub, name)
    patch, release = project.patch(patch_name), _release(project, version)
    (stored,) = status.load(project, [release])
    series = stored.series
    cell = status.cells(series)[project.patches.index(patch)]
    places = [] if cell.status in {"retired", "not applicable"} else positions_of(series, patch.name)
    return Evidence(
        package=project.name,
        patch=patch_view(patch),
        release=release_view(release, project.watched()),
        cell=cell,
        ways=[
            Way.model_validate(
                dict(standing_view(series, it, stored.reports))
                | {"anchor": series.anchor(patch, it.earlier).revision}
            )
            for it in sorted(places, key=lambda it: status.WORST_FIRST.index(it.step.status))
        ],
        builds=stored.reports,
        can_retire=project.scheme.valid(release.version),
        narrowed=_narrowed(series, patch),
    )


def sources(hub: Hub, way: Way, paths: Collection[str]) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """The contents of these files in the anchor's base, and in the release."""
    verdict = way.verdict
    with hub.db.read() as session:
        old, new = (
            session.get_one(Revision, it.id).preimages if it else {}
            for it in (way.anchor, verdict.revision if verdict else None)
        )
        new = new or (verdict.evidence.get("files", {}) if verdict else {})
        both = [path for path in paths if old.get(path) and new.get(path)]
        first, second = ({path: queries.blob(session, it[path][0]) for path in both} for it in (old, new))
    return first, second


def suggestion(hub: Hub, package: str, patch: PatchView) -> tuple[int, Bisection] | None:
    """The newest bisection and its run id, if it suggests a change to the patch's current condition."""
    done = select(Run).filter_by(kind="bisect", package=package, status="done").order_by(Run.id.desc())
    with hub.db.read() as session:
        for run in session.scalars(done.limit(_RUNS)):
            if run.request["patch"].lower() == patch.name.lower():
                found = Bisection.model_validate(run.result)
                is_open = found.when == patch.when and found.suggested not in {None, patch.when}
                return (run.id, found) if is_open else None
    return None
