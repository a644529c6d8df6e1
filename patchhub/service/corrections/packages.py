"""Rename, remove and restore a package. Like adding one, these are for admins."""

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from patchhub.errors import ExistsError, NotFoundError, StaleError
from patchhub.service.core.follow_up import follow_up
from patchhub.service.core.followed import require_unfollowed
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import NewName, validate
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import RESTORE, package_etag
from patchhub.service.corrections.outcome import Corrected
from patchhub.service.records import runs
from patchhub.store import queries
from patchhub.store.tables import Answer, Change, Item, Package, Run, Token, Webhook

REMOVAL = "remove package"


def _vacate(hub: Hub, session: Session, loaded: Package) -> Package:
    """Reload a package that is giving up its name. Its findings, cached answers and active runs end."""
    package = session.get_one(Package, loaded.id)
    if package.key != loaded.key:
        raise StaleError(f"{loaded.name} was renamed or removed meanwhile.", hint="Look at it again.")
    hub.require_unchanged(package.name, package_etag(package))
    session.execute(delete(Answer).filter_by(package=package.key))
    session.execute(delete(Item).filter_by(package_id=package.id))
    for run in queries.select_all(session, Run, Run.status.in_(runs.ACTIVE), package=package.name):
        runs.close(run, "cancelled", {}, f"Cancelled, since {package.name} was renamed or removed.")
    return package


def _naming(session: Session, table: type[Token | Webhook], package: Package) -> list[Token | Webhook]:
    rows: list[Token | Webhook] = [*queries.select_all(session, table)]
    return [it for it in rows if package.key in map(str.lower, it.packages)]


def rename_package(hub: Hub, name: str, to: str) -> Corrected:
    """Its tokens, webhooks and runs follow. The old name is free at once."""
    hub.caller.require_admin("rename packages")
    loaded, to = LoadedPackage(hub, name).package, validate(NewName, {"to": to}).to
    require_unfollowed(hub, loaded.name, "its name")
    if to == loaded.name:
        return Corrected(package=to, message=f"{to} has that name already.")
    with hub.db.write() as session:
        if (other := queries.one(session, Package, key=to.lower())) and other.id != loaded.id:
            raise ExistsError(f"The package {other.name} exists.", hint="Choose another name.")
        package = _vacate(hub, session, loaded)
        for row in (*_naming(session, Token, package), *_naming(session, Webhook, package)):
            row.packages = [to if it.lower() == package.key else it for it in row.packages]
        session.execute(update(Run).filter_by(package=package.name).values(package=to))
        package.former_names = [*package.former_names, package.name]
        package.name, package.key = to, to.lower()
        hub.record(session, package, "rename package", to, old=loaded.name)
        follow_up(hub, session, package)
    return Corrected(package=to, message=f"Renamed {loaded.name} to {to}.")


def discard(hub: Hub, session: Session, loaded: Package) -> None:
    package = _vacate(hub, session, loaded)
    tokens = _naming(session, Token, package)
    for token in tokens:
        token.packages = [it for it in token.packages if it.lower() != package.key]
    package.remove()
    hub.record(session, package, REMOVAL, package.name, **{RESTORE: {"tokens": [it.id for it in tokens]}})


def bring_back(hub: Hub, session: Session, package: Package) -> None:
    package.restore()
    removal = queries.select_all(session, Change, package_id=package.id, action=REMOVAL)[-1]
    for token in queries.select_all(session, Token, Token.id.in_(removal.details[RESTORE]["tokens"])):
        token.packages = [*token.packages, package.name]
    hub.record(session, package, "restore package", package.name)


def remove_package(hub: Hub, name: str) -> Corrected:
    """Its patches' bytes stay at their hashes. Its maintainers' tokens get no right to a namesake."""
    hub.caller.require_admin("remove packages")
    loaded = LoadedPackage(hub, name).package
    require_unfollowed(hub, loaded.name, "whether it exists")
    with hub.db.write() as session:
        discard(hub, session, loaded)
    return Corrected(package=loaded.name, message=f"Removed {loaded.name}.")


def restore_package(hub: Hub, name: str) -> Corrected:
    """Undo the newest removal of a package of this name, unless the name is in use again."""
    hub.caller.require_admin("restore packages")
    with hub.db.write() as session:
        package = next(iter(queries.removed(session, Package, name)), None)
        if package is None:
            raise NotFoundError(
                f"No package {name!r} was removed.", hint="To undo a decision about a patch, name the patch."
            )
        if queries.one(session, Package, key=name.lower()):
            raise ExistsError(f"The name {name} is in use again.", hint="Rename that package first.")
        bring_back(hub, session, package)
        follow_up(hub, session, package)
    return Corrected(package=package.name, message=f"Restored {package.name}.")
