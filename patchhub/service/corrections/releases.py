"""Drop a release that was pinned by hand, and restore it."""

from contextlib import suppress

from patchhub.errors import ExistsError, NotFoundError, PatchhubError, RefusedError, StaleError
from patchhub.service.core.follow_up import follow_up
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.corrections.outcome import Corrected
from patchhub.service.packages import releases
from patchhub.store import queries
from patchhub.store.tables import Package, Release

REMOVAL = "drop release"


def _require_unused(project: LoadedPackage, release: Release) -> None:
    for patch in project.patches:
        if any(
            project.known(it) is release for it in (patch.retired_from, *(it.base for it in patch.anchors))
        ):
            raise RefusedError(
                f"{patch.name} was made for {release.version} or is retired from it, "
                "and upstream has no such release.",
                hint="First replace or remove that patch, or undo its decision for this release.",
            )


def drop_release(hub: Hub, name: str, version: str) -> Corrected:
    """If upstream lists the version too, it is upstream's release again."""
    with LoadedPackage.to_change(hub, name) as project:
        loaded = project.known(version)
        if loaded is None:
            raise NotFoundError(
                f"{project.name} has no release {version}.",
                hint=f"`patchhub release list {project.name}` lists them.",
            )
        if not loaded.by_hand:
            raise RefusedError(
                f"{loaded.version} comes from upstream's list, and was not pinned by hand.",
                hint=f"To stop watching it, run `patchhub package set {project.name} --watch CONDITION`.",
            )
        if not (loaded.ref or loaded.url):
            _require_unused(project, loaded)
        with hub.db.write() as session:
            release = session.get_one(Release, loaded.id)
            if (release.version, release.pin) != (loaded.version, loaded.pin):
                raise StaleError(f"{loaded.version} was changed meanwhile.", hint="Look at it again.")
            release.remove()
            session.get_one(Package, project.package.id).listing = ""
            hub.record(session, project.package, REMOVAL, loaded.version, old=loaded.pin)
            follow_up(hub, session, project.package)
        with suppress(PatchhubError):  # `refresh` stores it as the package's problem
            releases.refresh(project)
        listed = project.known(loaded.version)
    instead = f" Upstream's own is {(listed.pin or 'not downloaded yet')[:18]}." if listed else ""
    return Corrected(package=project.name, message=f"Dropped the pin of {loaded.version}.{instead}")


def restore_release(hub: Hub, name: str, version: str) -> Corrected:
    """Undo the newest drop of this version, unless it was pinned again."""
    project = LoadedPackage.to_change(hub, name)
    with hub.db.write() as session:
        package, version = session.get_one(Package, project.package.id), project.plain(version)
        dropped = queries.removed(session, Release, version, package_id=package.id, by_hand=True)
        if not dropped:
            raise NotFoundError(f"No pin of {project.name} {version} was dropped.", hint="Check the version.")
        if (dropped[0].kind == "archive") == bool(package.upstream.get("git")):
            raise RefusedError(f"That pin of {version} is for another kind of upstream.", hint="Pin it anew.")
        if listed := queries.one(session, Release, package_id=package.id, version=dropped[0].plain_name):
            if listed.by_hand:
                raise ExistsError(f"{version} was pinned again.", hint="Drop that pin first.")
            listed.remove()
            session.flush()
        dropped[0].restore()
        package.listing = ""
        hub.record(session, package, "restore release", version, new=dropped[0].pin)
        follow_up(hub, session, package)
    return Corrected(package=project.name, message=f"Restored the pin of {version}.")
