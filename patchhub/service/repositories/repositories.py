"""Adding, changing, showing and removing packaging repositories."""

from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from patchhub.errors import ExistsError, InputError, NotFoundError, UnreachableError
from patchhub.files import digest
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import validate
from patchhub.service.core.trusted_locations import require_usable
from patchhub.service.corrections import packages
from patchhub.service.packages.packages import absolute_path
from patchhub.service.repositories import tokens
from patchhub.service.repositories.checkout import open_remote
from patchhub.service.repositories.model import (
    TOKEN_VARIABLE,
    FollowedView,
    NewRepository,
    RepositoryDetails,
    RepositorySettings,
    RepositoryView,
    Unread,
)
from patchhub.store import queries
from patchhub.store.tables import Bump, Followed, Package, Repository
from patchhub.upstream.git.repo import Repo
from patchhub.upstream.locations import is_url, redact, redact_json

MANAGE = "manage packaging repositories"
_ADDRESSES = ("git", "fork", "forge_api")


def find(session: Session, name: str) -> Repository:
    if found := _named(session, name):
        return found
    raise NotFoundError(
        f"There is no packaging repository {name!r}.", hint="`patchhub packaging list` names them."
    )


def _named(session: Session, name: str) -> Repository | None:
    return session.scalar(select(Repository).where(func.lower(Repository.name) == name.lower()))


def _require_own_token(hub: Hub, new: Repository, site: str, old: Repository | None) -> None:
    """One variable must not hand one forge's token to another."""
    with hub.db.read() as session:
        alike = queries.select_all(session, Repository, token_variable=new.token_variable, push=True)
    for other in (it for it in alike if not (old and it.id == old.id)):
        if (place := tokens.forge_of(other)) and place.site != site:
            raise InputError(
                f"{new.token_variable} holds the token for {place.site}, where {other.name} is.",
                hint=f"Name another with --token-variable, such as {TOKEN_VARIABLE}_2.",
            )


def _checked(hub: Hub, values: Mapping[str, object], old: Repository | None = None) -> dict[str, object]:
    """The columns for these settings, with the branch as the repository names it."""
    new = validate(RepositorySettings, values)
    new.git, new.fork = (it and absolute_path(it, Path.cwd()) for it in (new.git, new.fork))
    new.paths = [] if "" in new.paths else new.paths
    vouched = set(old.vouched if old else ())
    for key in _ADDRESSES:
        if (location := getattr(new, key)) and not (old and location == getattr(old, key)):
            require_usable(hub, location)
            if not is_url(location):
                Repo(Path(location))
            vouched = vouched | {digest(location)} if hub.caller.local else vouched - {digest(location)}
    moved = not old or any(getattr(new, it) != getattr(old, it) for it in (*_ADDRESSES, "token_variable"))
    if moved and not (hub.caller.local or new.token_variable.startswith(TOKEN_VARIABLE)):
        raise InputError(
            f"The server may not send {new.token_variable} to a forge that is named through the API.",
            hint=f"Use a variable whose name starts with {TOKEN_VARIABLE}.",
        )
    asked = Repository(**new.model_dump())
    is_asked_now = moved or not old or (new.push, new.forge) != (old.push, old.forge)
    if new.push and (place := tokens.forge_of(asked)) and hub.caller.local and is_asked_now:
        _require_own_token(hub, asked, place.site, old)
        vouched.add(tokens.grant(asked, place))
    columns = new.model_dump() | {"vouched": sorted(vouched)}
    if old and (new.git, new.branch) == (old.git, old.branch):
        return columns
    try:
        with closing(open_remote(hub, Repository(**columns))) as remote:
            return columns | {"branch": remote.head(new.branch)[0], "problem": ""}
    except UnreachableError as error:
        return columns | {"problem": str(error)}


def add(hub: Hub, new: NewRepository) -> RepositoryView:
    """Register a repository. The next nightly pass imports its packages."""
    hub.caller.require_admin(MANAGE)
    columns = _checked(hub, new.model_dump(exclude={"name"}))
    with hub.db.write() as session:
        if existing := _named(session, new.name):
            raise ExistsError(
                f"The packaging repository {existing.name} exists.",
                hint="Change it with `patchhub packaging set`.",
            )
        session.add(row := Repository(name=new.name, created_by=hub.actor, **columns))
        hub.record(session, None, "add repository", new.name, git=redact(row.git))
        session.flush()
        return RepositoryView.model_validate(row)


def update(hub: Hub, name: str, changes: Mapping[str, object]) -> RepositoryView:
    """None puts a setting back to its default. An address that is sent back as shown keeps its login."""
    hub.caller.require_admin(MANAGE)
    with hub.db.read() as session:
        old = find(session, name)
    before = {key: getattr(old, key) for key in RepositorySettings.model_fields}
    is_whole = changes.keys() >= {"git", "branch", "paths", "push"}
    given = {k: v for k, v in changes.items() if not (is_whole and v and v == redact_json(before.get(k)))}
    columns = _checked(hub, {key: it for key, it in (before | given).items() if it is not None}, old)
    with hub.db.write() as session:
        row = find(session, name)
        changed = {key: it for key, it in columns.items() if it != getattr(old, key)}
        for key, value in changed.items():
            setattr(row, key, value)
        if changed.keys() & {*_ADDRESSES, "branch", "forge"}:
            _forget_requests(session, row)
        details = {key: {"old": before[key], "new": changed[key]} for key in changed.keys() & before.keys()}
        if details:
            hub.record(session, None, "change repository", row.name, **redact_json(details))
    return next(it for it in list_repositories(hub) if it.name == row.name)


def _forget_requests(session: Session, repository: Repository) -> None:
    """Their numbers mean nothing in another place. The next pass finds those that are still there."""
    for bump in queries.select_all(session, Bump, Bump.commit != "", repository_id=repository.id):
        if bump.status not in {"merged", "closed"}:
            bump.number, bump.url, bump.sent, bump.commit = None, "", "", ""
            bump.status = "ready" if bump.status in {"open", "held"} else bump.status


def list_repositories(hub: Hub) -> list[RepositoryView]:
    group = (Followed.repository_id, Followed.status)
    with hub.db.read() as session:
        counts = {
            (it[0], it[1]): it[2] for it in session.execute(select(*group, func.count()).group_by(*group))
        }
        return [
            RepositoryView.model_validate(row).model_copy(
                update={status: counts.get((row.id, status), 0) for status in ("loaded", "held")}
            )
            for row in session.scalars(select(Repository).order_by(Repository.name))
        ]


def get(hub: Hub, name: str) -> RepositoryDetails:
    with hub.db.read() as session:
        row = find(session, name)
        followed = queries.select_all(session, Followed, Followed.status != "gone", repository_id=row.id)
        unread = [Unread(**it) for it in row.unread]
    unread += [Unread(**it, package=each.name) for each in followed for it in each.problems]
    shown = FollowedView.model_fields.keys() - {"is_stored"}
    counts = Counter(it.status for it in followed)
    return RepositoryDetails(
        **dict(
            RepositoryView.model_validate(row).model_copy(
                update={it: counts[it] for it in ("loaded", "held")}
            )
        ),
        packages=[
            FollowedView(is_stored=it.package_id is not None, **{key: getattr(it, key) for key in shown})
            for it in sorted(followed, key=lambda it: it.name.lower())
        ],
        unread=sorted(unread, key=lambda it: (it.file, it.line)),
    )


def remove(hub: Hub, name: str, *, keep_packages: bool = False) -> RepositoryView:
    """Stop following it. Its packages are removed too, or stay as ordinary ones."""
    hub.caller.require_admin(MANAGE)
    with hub.db.write() as session:
        row = find(session, name)
        view = RepositoryView.model_validate(row)
        for each in queries.select_all(session, Followed, Followed.status != "gone", repository_id=row.id):
            if each.package_id and not keep_packages:
                packages.discard(hub, session, session.get_one(Package, each.package_id))
            each.status = "gone"
        hub.record(session, None, "remove repository", row.name)
        row.git, row.fork = redact(row.git), redact(row.fork)
        row.remove()
    return view
