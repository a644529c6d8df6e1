"""Rename, reorder, replace and remove patches. `decisions/undo.py` undoes the last two."""

import json
from collections.abc import Sequence

from sqlalchemy.orm import Session

from patchhub.errors import ExistsError, InputError, StaleError
from patchhub.service.catalog import facts
from patchhub.service.core.follow_up import follow_up
from patchhub.service.core.followed import require_unfollowed
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import NewName, NewPatch, Origin, validate
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import PatchView
from patchhub.service.corrections.outcome import Corrected
from patchhub.service.decisions.undo import REMOVAL, RENAMING, known_as
from patchhub.service.patches import patches
from patchhub.service.patches.series import Series
from patchhub.service.serving.resolve import fingerprint
from patchhub.store import queries
from patchhub.store.tables import Package, Patch, Verification


def _relabel(series: Sequence[Patch], old: str, new: str) -> None:
    for patch in series:
        patch.name = new if patch.name == old else patch.name
        for anchor in patch.anchors:
            anchor.after, anchor.under = (
                [new if it == old else it for it in names] for names in (anchor.after, anchor.under)
            )


def _fingerprints(project: LoadedPackage) -> dict[int, list[str]]:
    """For each stored build report: the two hashes that it has if it is of the present series."""
    with project.hub.db.read() as session:
        rows = queries.of_releases(session, Verification, project.releases)
    built = [it for it in project.releases if any(row.release_id == it.id for row in rows)]
    series = {it.release.id: it for it in Series.load(project, built, compute=False)}
    return {row.id: fingerprint(series[row.release_id], json.loads(row.axes)).split(":") for row in rows}


def _carried_hashes(hub: Hub, name: str, old: str, new: str) -> dict[str, str]:
    """Those hashes include the patches' names. A series that breaks the build must stay refused."""
    project = LoadedPackage(hub, name)
    before = _fingerprints(project)
    _relabel(project.patches, old, new)
    after = _fingerprints(project)
    return {
        was: now for row in before.keys() & after for was, now in zip(before[row], after[row], strict=True)
    }


def rename_patch(hub: Hub, name: str, patch_name: str, to: str) -> Corrected:
    """Its bytes, verdicts, builds and history stay with it."""
    project = LoadedPackage.to_change(hub, name)
    require_unfollowed(hub, project.name, "the names of its patches")
    loaded, to = project.patch(patch_name), validate(NewName, {"to": to}).to
    if (old := loaded.name) == to:
        return Corrected(package=project.name, message=f"{to} has that name already.")
    hashes = _carried_hashes(hub, name, old, to)
    with hub.db.write() as session:
        patch, package = patches.current(hub, session, loaded), session.get_one(Package, project.package.id)
        series = queries.series(session, package)
        if any(it.name.lower() == to.lower() for it in series if it is not patch):
            raise ExistsError(f"{package.name} has a patch {to} already.", hint="Choose another name.")
        _relabel(series, old, to)
        patch.former_names = [*patch.former_names, old]
        facts.rename_patch(package, old, to)
        for row in queries.of_releases(session, Verification, project.releases):
            needs = [it | {"name": to} if it["name"] == old else it for it in row.report["patches"]]
            row.report = row.report | {"patches": needs}
            row.series = ":".join(hashes.get(it, it) for it in row.series.split(":"))
        hub.record(session, package, RENAMING, to, old=old, **known_as(patch, old))
    return Corrected(package=project.name, message=f"Renamed {old} to {to}.")


def reorder_patches(hub: Hub, name: str, order: Sequence[str]) -> Corrected:
    """Put the named patches in this order, within the places that they hold. The others stay."""
    project = LoadedPackage.to_change(hub, name)
    require_unfollowed(hub, project.name, "the order of its patches")
    named = [project.patch(it) for it in order]
    if len(set(named)) < max(len(named), 2):
        raise InputError("An order needs two patches or more, each once.", hint="Name them first to last.")
    if named != sorted(named, key=lambda it: bool(it.anchors[0].substitutions)):
        raise InputError("Substitutions are always applied after the diffs.", hint="Name them last.")
    with hub.db.write() as session:
        if not {it.name for it in named} <= {it.name for it in queries.series(session, project.package)}:
            raise StaleError("A patch was renamed or removed meanwhile.", hint="Look at the series again.")
        patches.reorder(hub, session, project.package, [it.name for it in named])
        follow_up(hub, session, project.package)
        names = ", ".join(it.name for it in queries.series(session, project.package))
    return Corrected(package=project.name, message=f"The order is {names}.")


def replace_patch(hub: Hub, name: str, patch_name: str, origin: Origin, data: bytes | None) -> PatchView:
    """Give a patch other content. It keeps its settings and its place, and loses its accepted revisions."""
    patch = LoadedPackage.to_change(hub, name).patch(patch_name)
    return patches.add(hub, name, NewPatch(name=patch.name), origin, data, again=True)


def discard_patch(hub: Hub, session: Session, package: Package, patch: Patch) -> None:
    hub.record(session, package, REMOVAL, patch.name, **known_as(patch, patch.name))
    patch.remove()


def remove_patch(hub: Hub, name: str, patch_name: str) -> Corrected:
    """Its bytes stay at their hashes, and its name is free at once."""
    project = LoadedPackage.to_change(hub, name)
    loaded = project.patch(patch_name)
    require_unfollowed(hub, project.name, "its patches")
    with hub.db.write() as session:
        discard_patch(hub, session, project.package, patches.current(hub, session, loaded))
        follow_up(hub, session, project.package)
    return Corrected(package=project.name, message=f"Removed {loaded.name} from {project.name}.")
