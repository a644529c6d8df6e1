"""The first two steps of the bot's night: find the bumps that are due, and make them. Neither pushes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import cache

from sqlalchemy import and_, select
from sqlalchemy.orm import aliased

from patchhub.errors import UnreachableError
from patchhub.service.bot import bumps, making
from patchhub.service.bot.model import ANSWERED, BRANCH_PREFIX, ENDED, FINISHED, WAIVED
from patchhub.service.bot.plans import Plan, Planner
from patchhub.service.core.follow_up import RUN_ACTOR
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import as_json
from patchhub.service.records import runs
from patchhub.service.repositories.checkout import checkout, open_remote
from patchhub.service.serving.answer_cache import CACHE_VERSION
from patchhub.store import queries
from patchhub.store.columns import Json, now
from patchhub.store.tables import Bump, Change, Followed, Package, Repository

_BATCH = 8
"""Packages that share a task, and so a checkout."""
_WITH_SOURCES = "conda"
"""The format in which a version can have several patched sources: each a package, with one bump for all."""

Make = Callable[[LoadedPackage, Followed, Plan, Bump | None], Bump]


class _DueError(Exception):
    """A bump must be made, and this is only the search for them."""


def _only_look(*_: object) -> Bump:
    raise _DueError


def repositories(hub: Hub, package: str | None) -> list[int]:
    """Those that could be read; with `package`, only the one that has it."""
    found = select(Repository.id).where(Repository.commit != "", Repository.problem == "")
    own = select(Followed.repository_id).join(Package).where(Package.name == package)
    with hub.db.read() as session:
        return list(session.scalars(found.where(Repository.id.in_(own)) if package else found))


def beside(hub: Hub, names: Sequence[str]) -> list[str]:
    """These packages, and those that are further sources of the same recipes."""
    own = aliased(Followed)
    same = and_(own.repository_id == Followed.repository_id, own.file == Followed.file)
    asked = select(Package.id).where(Package.name.in_(names)).correlate(None)
    found = select(Package.name).join(Followed).join(own, same).where(own.package_id.in_(asked))
    with hub.db.read() as session:
        return sorted({*names, *session.scalars(found.where(Followed.format == _WITH_SOURCES))})


class _Night(ExitStack):
    def __init__(self, hub: Hub, repository: int, names: Sequence[str] | None, *, build: bool) -> None:
        super().__init__()
        self._hub, self._build = hub, build
        named = [] if names is None else [Package.name.in_(beside(hub, names))]
        with hub.db.read() as session:
            self._repository = session.get_one(Repository, repository)
            found = select(Package.name, Followed).join(Package).where(Followed.repository_id == repository)
            self.followed: dict[str, Followed] = dict(session.execute(found.where(*named)).all())
        self._parts: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name, it in sorted(self.followed.items(), key=lambda it: it[1].id):
            if it.format == _WITH_SOURCES and it.status == "loaded":
                self._parts[it.file, it.version].append(name)
        own = [] if names is None else [Bump.package_id.in_([it.package_id for it in self.followed.values()])]
        self._rows: dict[int | None, list[Bump]] = defaultdict(list)
        for row in bumps.rows(hub, self._repository, *own):
            self._rows[row.package_id].append(row)
        self._remote = self.enter_context(closing(open_remote(hub, self._repository)))
        commit = self._repository.commit
        self._tree = cache(lambda: self.enter_context(checkout(hub, self._repository, commit)))

    def drop_orphans(self) -> None:
        kept = {it.package_id for it in self.followed.values() if it.status in {"loaded", "held"}}
        for row in (row for package, rows in self._rows.items() if package not in kept for row in rows):
            self._drop(row, "The package is gone, or has no patches any more.")

    def unsettled(self) -> list[str]:
        """All but the packages that are at their newest release, with no bump under way and no decision."""
        summarized = select(Package.id, Package.overview).where(Package.summarized == CACHE_VERSION)
        by_people = select(Change.package_id).where(~Change.created_by.startswith(RUN_ACTOR)).distinct()
        with self._hub.db.read() as session:
            latest = {number: overview.get("latest") for number, overview in session.execute(summarized)}
            decided = set(session.scalars(by_people))
        return sorted(
            name
            for name, it in self.followed.items()
            if latest.get(it.package_id or 0) != it.version
            or it.package_id in decided
            or any(row.status not in ENDED for row in self._rows[it.package_id])
            or len(self._parts.get((it.file, it.version), ())) > 1
        )

    def _drop(self, row: Bump, reason: str) -> None:
        if row.status not in ENDED:
            bumps.save(self._hub, row, status="dropped", reason=reason, problem="", inputs="")

    def bring_up_to_date(self, name: str, make: Make) -> None:
        """A package has one branch, so the first plan that has or had a commit ends the search."""
        self._hub.stop_if_asked()
        followed = self.followed[name]
        rows = {(it.version, it.decisions): it for it in self._rows[followed.package_id]}
        if followed.status != "loaded":
            for it in (it for it in rows.values() if not it.sent):
                self._drop(it, "The definition cannot be read.")
            return
        first, *further = self._parts.get((followed.file, followed.version), [name])
        with ExitStack() as stack:
            project, *parts = (stack.enter_context(LoadedPackage(self._hub, it)) for it in (name, *further))
            planner = Planner(project, followed, [Planner(it, self.followed[it.name]) for it in parts])
            proposed = [it.version for it in rows.values() if it.sent and not it.decisions]
            for plan in planner.plans(proposed) if name == first else ():
                row = rows.pop(plan.key, None)
                if row is None or self._is_due(row, plan):
                    row = make(project, followed, plan, row)
                if row.status in FINISHED or (row.sent and row.status not in ENDED):
                    break
        for row in rows.values():
            self._drop(row, "The definition, upstream or a decision has changed since.")

    def _is_due(self, row: Bump, plan: Plan) -> bool:
        if row.status in ANSWERED:
            return False
        if row.status == "failed" or row.inputs != plan.inputs:
            return True
        if row.status not in FINISHED:
            return False
        commit = self._remote.commit(self._repository.commit)
        return (self._build and not row.build) or not making.fits(row, self._remote.repo, commit)

    def make(self, project: LoadedPackage, followed: Followed, plan: Plan, row: Bump | None) -> Bump:
        hub, is_waived = self._hub, bool(row and row.build == WAIVED)
        values: Json = {"build": WAIVED if is_waived else "", "problem": "", "inputs": plan.inputs}
        try:
            if plan.obstacles:
                values |= making.waiting(plan.obstacles)
            elif project.package.problem:
                raise UnreachableError(project.package.problem)  # noqa: TRY301
            else:
                hub.progress(f"{project.name}: refreshing {followed.file} onto {plan.version}")
                maker = making.Maker(project, self._repository, followed, self._tree())
                values |= maker.make(plan, build=self._build and not is_waived)
        except Exception as error:  # noqa: BLE001 - one package's error must not stop the others
            hub.stop_if_asked()
            values |= {"status": "failed", "reason": str(runs.as_failure(error))}
        return self._store(project, plan, as_json(values | {"old_version": followed.version}))

    def _store(self, project: LoadedPackage, plan: Plan, values: Json) -> Bump:
        key: Json = {"package_id": project.package.id, "repository_id": self._repository.id}
        key |= dict(zip(("version", "decisions"), plan.key, strict=True))
        with self._hub.db.write() as session:
            if not (row := queries.one(session, Bump, **key)):
                branch = BRANCH_PREFIX + project.name
                session.add(row := Bump(**key, branch=branch, created_by=self._hub.actor))
            if row.status not in ANSWERED:
                for column, value in (values | {"updated_at": now()}).items():
                    setattr(row, column, value)
        return row


def find_due(hub: Hub, repository: int, only: str | None, *, build: bool) -> list[list[str]]:
    """The packages whose bumps must be made, in batches. This reads no definition."""
    due = []
    with _Night(hub, repository, [only] if only else None, build=build) as night:
        night.drop_orphans()
        for name in night.unsettled():
            try:
                night.bring_up_to_date(name, _only_look)
            except Exception:  # noqa: BLE001 - `make_due` meets any error again, and reports it
                due.append(name)
    return [due[start : start + _BATCH] for start in range(0, len(due), _BATCH)]


def make_due(hub: Hub, repository: int, names: Sequence[str], *, build: bool) -> dict[str, str]:
    """Returns the errors that belong to no bump, by package."""
    faults = {}
    with _Night(hub, repository, names, build=build) as night:
        for name in (it for it in names if it in night.followed):
            try:
                night.bring_up_to_date(name, night.make)
            except Exception as error:  # noqa: BLE001 - one package's error must not stop the others
                faults[name] = str(runs.as_failure(error))
    return faults
