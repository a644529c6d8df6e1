"""Adding, changing and listing packages."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from patchhub.conditions.parser import parse
from patchhub.conditions.values import Axes, read_axes
from patchhub.conditions.versions import SCHEMES
from patchhub.errors import ExistsError, InputError, PatchhubError
from patchhub.service.core.follow_up import follow_up
from patchhub.service.core.followed import DEFINED_SETTINGS, home_of
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import NewPackage, PackageSettings, of_row, validate
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.trusted_locations import admit, locations, may_use
from patchhub.service.core.views import ChangeView, PackageView, Page, package_etag, package_view
from patchhub.service.packages import releases
from patchhub.store import queries
from patchhub.store.removed import WITH_REMOVED
from patchhub.store.tables import Change, Package, Release, Verdict, Verification
from patchhub.upstream.git.repo import Repo
from patchhub.upstream.locations import is_url, restore_logins

_PLACES = ("git", "pypi", "tarball", "tags")


def absolute_path(location: str, folder: Path) -> str:
    return location if is_url(location) else os.path.realpath(folder / os.path.expanduser(location))  # noqa: PTH111


def with_absolute_paths(settings: PackageSettings, folder: Path) -> PackageSettings:
    """The settings with local paths made absolute, as seen from `folder`."""
    settings = settings.model_copy(deep=True)
    upstream = settings.upstream
    upstream.git = upstream.git and absolute_path(upstream.git, folder)
    upstream.tarball = upstream.tarball and absolute_path(upstream.tarball, folder)
    for source in settings.sources.values():
        source.git = absolute_path(source.git, folder)
    return settings


def columns(settings: PackageSettings) -> dict[str, object]:
    """Nested tables leave their defaults out, so that a later release can add keys to them."""
    plain = settings.model_dump(mode="json", include=set(PackageSettings.model_fields))
    return plain | {
        "upstream": settings.upstream.model_dump(mode="json", exclude_defaults=True),
        "sources": {
            name: it.model_dump(mode="json", exclude_defaults=True) for name, it in settings.sources.items()
        },
        "build": settings.build.model_dump(mode="json", exclude_defaults=True),
    }


def _check_matrix(settings: PackageSettings) -> None:
    for axes in settings.toolchains():
        read_axes(axes.items())


def create(hub: Hub, session: Session, name: str, settings: PackageSettings) -> Package:
    if existing := queries.one(session, Package, key=name.lower()):
        raise ExistsError(
            f"The package {existing.name} exists.", hint="Change it with `patchhub package set`."
        )
    _check_matrix(settings)
    package = Package(name=name, key=name.lower(), created_by=hub.actor, **columns(settings))
    admit(hub, package, locations(settings))
    session.add(package)
    hub.record(session, package, "add package", name)
    return package


def _forget_releases(session: Session, package: Package) -> None:
    """The kind of upstream changes, and commits say nothing of archives. The patches keep their revisions."""
    for release in queries.select_all(session, Release, package_id=package.id):
        release.by_hand = False
        release.remove()


def _refit_patches(session: Session, package: Package) -> None:
    """The subdir changes, and with it every path. Each patch is fitted to its base again at its next use."""
    for release in queries.select_all(session, Release, package_id=package.id):
        release.sources = {}
        for table in (Verdict, Verification):
            queries.forget(session, table, release_id=release.id)
    for patch in queries.series(session, package):
        for anchor in patch.anchors:
            anchor.commit = anchor.pins.get("commit", anchor.commit)
            anchor.sha256 = anchor.pins.get("sha256", anchor.sha256)
            anchor.revision_id, anchor.problem, anchor.tried_at = None, "", None


def _unlist_releases(session: Session, package: Package) -> None:
    """Mark the releases as unconfirmed until the new upstream lists them. Pins and results are kept."""
    for release in queries.select_all(session, Release, package_id=package.id):
        if release.kind == "tag":
            release.ref = None
        elif release.kind == "archive":
            release.url = release.commit = release.moved_to = None


def _check_fits(session: Session, package: Package, settings: PackageSettings) -> None:
    """Refuse settings that would invalidate stored releases or patches."""
    for release in queries.select_all(session, Release, package_id=package.id):
        if release.kind != "branch" and not SCHEMES[settings.scheme].valid(release.version):
            raise InputError(
                f"The release {release.version} is no {settings.scheme} version.", hint="Keep the scheme."
            )
    places = {name: (source.path, source.subdir) for name, source in settings.sources.items()}
    for patch in queries.series(session, package):
        parse(patch.when, settings.scheme)
        old = package.sources.get(patch.source)
        if old and (old["path"], old.get("subdir", "")) != places.get(patch.source):
            raise InputError(
                f"{patch.name} applies in the source {patch.source} at {old['path']}.",
                hint="Keep that source, its path and its subdir.",
            )


def _forget_failures(session: Session, package: Package, toolchains: Sequence[Axes]) -> None:
    """Delete failed reports of toolchains that left the matrix: no later build would clear them."""
    known = queries.select_all(session, Release, package_id=package.id)
    for row in queries.of_releases(session, Verification, known):
        if row.report["axes"] in toolchains and row.report["patched"] != "passed":
            session.delete(row)


def alter(hub: Hub, session: Session, package: Package, settings: PackageSettings) -> None:
    old = package_view(package)
    changed = {name: value for name, value in columns(settings).items() if value != getattr(package, name)}
    if changed.keys() & {"upstream", "sources", "build", "dependencies"}:
        hub.caller.require_admin("set upstreams, sources and build recipes")
    admit(hub, package, locations(settings) - locations(of_row(PackageSettings, package)))
    if old.upstream.kind != settings.upstream.kind:
        _forget_releases(session, package)
    else:
        if old.upstream.subdir != settings.upstream.subdir:
            _refit_patches(session, package)
        if any(package.upstream.get(it) != getattr(settings.upstream, it) for it in _PLACES):
            _unlist_releases(session, package)
    _check_fits(session, package, settings)
    if "matrix" in changed:
        _check_matrix(settings)
        _forget_failures(session, package, [it for it in old.toolchains() if it not in settings.toolchains()])
    before = old.model_dump(mode="json")
    for name, value in changed.items():
        setattr(package, name, value)
    if "upstream" in changed:
        package.listed_at, package.problem = None, ""
    if changed:
        package.listing = ""
        after = package_view(package).model_dump(mode="json")
        details = {name: {"old": before[name], "new": after[name]} for name in changed}
        hub.record(session, package, "change package", package.name, **details)


def check_locations(hub: Hub, settings: PackageSettings) -> PackageSettings:
    """Refuse a local path that is no repository. An API caller can probe only the allowed folders."""
    settings = with_absolute_paths(settings, Path.cwd())
    git = settings.upstream.git
    if git and not is_url(git) and hub.caller.role == "admin" and may_use(hub, git):
        Repo(Path(git))
    return settings


def _with_releases(hub: Hub, name: str) -> PackageView:
    with LoadedPackage(hub, name) as project:
        if project.package.listed_at is None:
            with suppress(PatchhubError):  # `refresh` stores it as the package's problem
                releases.refresh(project)
        return package_view(project.package)


def add(hub: Hub, new: NewPackage) -> PackageView:
    hub.caller.require_admin("add packages")
    settings = check_locations(hub, new)
    with hub.db.write() as session:
        create(hub, session, new.name, settings)
    return _with_releases(hub, new.name)


def _merge_patch(old: Mapping[str, object], changes: Mapping[str, object]) -> dict[str, object]:
    """A JSON merge patch (RFC 7396): tables merge, and None removes a key."""
    merged = dict(old)
    for key, value in changes.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            inner = merged.get(key)
            merged[key] = _merge_patch(inner if isinstance(inner, dict) else {}, value)
        else:
            merged[key] = value
    return merged


def _count(changes: object) -> int:
    return sum(map(_count, changes.values())) if isinstance(changes, dict) else int(changes is not None)


def _defined(settings: PackageSettings) -> object:
    return settings.model_dump(
        include={*DEFINED_SETTINGS, "upstream"}, exclude={"upstream": {"tags", "branch"}}
    )


def update(hub: Hub, name: str, changes: Mapping[str, object]) -> PackageView:
    package_id = LoadedPackage.to_change(hub, name).package.id
    with hub.db.write() as session:
        package = session.get_one(Package, package_id)
        hub.require_unchanged(package.name, package_etag(package))
        old = columns(of_row(PackageSettings, package))
        new = _merge_patch(old, changes)
        # Settings sent back with redacted URLs keep their credentials. A single changed value is literal.
        settings = validate(PackageSettings, restore_logins(new, old) if _count(changes) > 1 else new)
        if (home := home_of(session, name)) and _defined(settings) != _defined(
            validate(PackageSettings, old)
        ):
            raise home.refusal(package.name, "its upstream, sources, description and dependencies")
        if "upstream" in changes:
            check_locations(hub, settings)
        alter(hub, session, package, with_absolute_paths(settings, Path.cwd()))
        if any(old[key] != getattr(package, key) for key in old.keys() - {"description", "maintainers"}):
            follow_up(hub, session, package)
    return _with_releases(hub, name)


def get(hub: Hub, name: str) -> PackageView:
    return package_view(LoadedPackage(hub, name).package)


def list_packages(hub: Hub, limit: int | None = None, offset: int = 0) -> Page[PackageView]:
    with hub.db.read() as session:
        rows, total = queries.packages(session, limit, offset)
    return Page[PackageView].of(list(map(package_view, rows)), total, offset)


class AuditEntry(ChangeView):
    package: str | None = Field(description="Null for a change to tokens or webhooks.")


def history(hub: Hub, name: str | None, limit: int, offset: int = 0) -> Page[AuditEntry]:
    """Who changed what, newest first."""
    only = [Change.package_id == LoadedPackage(hub, name).package.id] if name else []
    if hub.caller.role != "admin":  # the rest is about tokens and webhooks
        only.append(Change.package_id.is_not(None))
    with hub.db.read() as session:
        rows, total = queries.newest(session, Change, limit, offset, *only)
        named = select(Package.id, Package.name).where(Package.id.in_({row.package_id for row in rows}))
        names = {it.id: it.name for it in session.execute(named, execution_options=WITH_REMOVED)}
    items = [
        AuditEntry(**dict(ChangeView.model_validate(it)), package=names.get(it.package_id)) for it in rows
    ]
    return Page[AuditEntry].of(items, total, offset)
