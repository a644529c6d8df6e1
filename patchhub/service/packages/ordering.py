"""Keep a package's release order up to date. Upstream's history is read when the releases change."""

import re
from contextlib import suppress
from dataclasses import asdict

from patchhub.conditions.versions import SCHEMES, Ancestry
from patchhub.errors import NotFoundError, PatchhubError, StoreError
from patchhub.files import digest
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.store.tables import Package, Release
from patchhub.upstream.git.ancestry import read_ancestry
from patchhub.upstream.locations import is_url

_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d[-.]?[01]\d[-.]?[0-3]\d")


def _is_snapshot(project: LoadedPackage, release: Release) -> bool:
    """Whether this is a commit that a packager named. A plain version number is ordered by number."""
    is_plain = project.scheme.is_final(release.version) and not _DATE.search(release.version)
    return release.kind == "commit" and not release.ref and not is_plain


def _commits(project: LoadedPackage) -> dict[str, str]:
    return {it.version: it.commit for it in project.releases if it.commit and it.kind in {"tag", "commit"}}


def _state(project: LoadedPackage) -> str:
    commits = _commits(project)
    return digest(project.package.scheme, commits) if len(commits) > 1 else ""


def is_due(project: LoadedPackage) -> bool:
    """Whether the order is out of date, and the package has patches whose selection may depend on it."""
    return bool(project.patches) and project.package.ordered != _state(project)


def update_order(project: LoadedPackage, *, needed: Release | None = None, fetch: bool = False) -> None:
    """Recompute the order. A remote upstream is fetched only if the package has patches, or with `fetch`.

    If upstream is unreachable, the stored order is kept. That raises only if `needed` is a snapshot that the
    stored order lacks.
    """
    location, state = project.package.upstream.get("git", ""), _state(project)
    if project.package.ordered == state or (is_url(location) and not (fetch or project.patches)):
        return
    try:
        found = _read(project, location) if state else Ancestry()
    except PatchhubError as error:
        project.hub.stop_if_asked()
        project.order_failure = error
        if needed and _is_snapshot(project, needed) and needed.version not in project.scheme.ancestry.beside:
            raise
        return
    ancestry = {key: value for key, value in asdict(found).items() if value}
    if found.beside:
        ancestry["beside"] = {version: list(place) for version, place in found.beside.items()}
    with suppress(StoreError), project.hub.db.write() as session:  # still answer on a full disk
        package = session.get_one(Package, project.package.id)
        package.ancestry, package.ordered = ancestry, state
    project.package.ancestry, project.package.ordered = ancestry, state
    project.sort()


def _read(project: LoadedPackage, location: str) -> Ancestry:
    if project.order_failure:  # do not wait for the same timeout again
        raise project.order_failure
    git = project.git(location)
    snapshots = {it.version for it in project.releases if _is_snapshot(project, it)}
    current = [it for it in project.releases if it.kind == "tag" and not (it.gone or it.moved_to)]
    if not git.local and not all(git.repo.find(it.commit or "") for it in current):
        git.update()
    for release in project.releases:
        if release.kind == "commit":
            with suppress(NotFoundError):  # it gets no verdict either
                git.commit(release.commit or "")
    return read_ancestry(git.repo, SCHEMES[project.package.scheme], _commits(project), snapshots)
