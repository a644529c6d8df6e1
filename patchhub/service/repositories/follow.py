"""The first stage of the nightly pass: bring a repository's packages up to date with its branch."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from patchhub.errors import PatchhubError, StaleError
from patchhub.files import digest
from patchhub.packaging.model import Definition, Remark
from patchhub.service.core.followed import home_of
from patchhub.service.core.hub import Hub
from patchhub.service.core.views import as_json
from patchhub.service.corrections import packages
from patchhub.service.importing.load import package_names
from patchhub.service.records import runs
from patchhub.service.repositories import loading, matching, repositories
from patchhub.service.repositories.checkout import Checkout, checkout, may_name_paths, open_remote
from patchhub.service.repositories.loading import HeldError
from patchhub.service.repositories.model import RepositoryNight
from patchhub.service.repositories.reading import fingerprint, read_tree, remark_of
from patchhub.service.serving.answer_cache import CACHE_VERSION
from patchhub.store import queries
from patchhub.store.columns import Json, now
from patchhub.store.tables import Followed, Package, Repository
from patchhub.upstream.git.cache import try_lock
from patchhub.upstream.locations import redact, redact_json

_CLASH = "clash"
"""In place of a fingerprint: the definition is read again as soon as its name is free."""
_MOST_PROBLEMS = 50
_MOST_UNREAD = 5000


def due(hub: Hub, package: str | None) -> list[str]:
    """The repositories to follow: all, or that of one package."""
    with hub.db.read() as session:
        if package:
            return [it.repository] if (it := home_of(session, package)) else []
        return list(session.scalars(select(Repository.name).order_by(Repository.id)))


def follow(hub: Hub, repository: str) -> RepositoryNight:
    """An unchanged branch costs one listing. If it cannot be read, its packages stay as they are."""
    night = RepositoryNight(name=repository)
    with hub.db.read() as session:
        number = repositories.find(session, repository).id
    (turn := hub.home / "locks" / f"repository-{number}").mkdir(parents=True, exist_ok=True)
    with try_lock(turn):
        with hub.db.read() as session:
            row = session.get_one(Repository, number)
        try:
            _catch_up(hub, row, night)
        except StaleError as error:
            hub.progress(f"{repository}: {error.message}")
        except (PatchhubError, OSError) as error:
            night.problem = redact(str(runs.as_failure(error)))
            hub.progress(f"{repository}: not read. {night.problem}")
            with hub.db.write() as session:
                session.get_one(Repository, number).problem = night.problem
    view = next((it for it in repositories.list_repositories(hub) if it.name == repository), None)
    return night.model_copy(update=view.model_dump(include={"commit", "loaded", "held"}) if view else {})


def _rules(row: Repository) -> str:
    """A hash of what decides how a definition is read, besides the files."""
    return digest(CACHE_VERSION, may_name_paths(row), os.environ.get("PATCHHUB_ALLOW", ""))


def _catch_up(hub: Hub, row: Repository, night: RepositoryNight) -> None:
    with closing(open_remote(hub, row)) as remote:
        row.branch, head = remote.head(row.branch)
    read_with, started = digest(_rules(row), row.paths), now()
    is_free = ~exists().where(Package.key == func.lower(Followed.name), Package.removed_at.is_(None))
    with hub.db.write() as session:
        waiting = queries.select_all(session, Followed, is_free, repository_id=row.id, fingerprint=_CLASH)
        stored = session.get_one(Repository, row.id)
        is_quiet = (head, read_with) == (stored.commit, stored.read_with) and not waiting
        stored.problem, stored.branch = "", stored.branch or row.branch
        stored.checked_at, stored.read_with = started, read_with if is_quiet else ""
    if not is_quiet:
        hub.progress(f"Reading {row.name} at {head[:12]}")
        with checkout(hub, row, head) as tree:
            _Pass(hub, row, tree, started, night).run(read_with)


def _as_json(remarks: Sequence[Remark]) -> list[Json]:
    rows = [{"file": it.file, "line": it.line, "message": it.message} for it in dict.fromkeys(remarks)]
    return list(as_json(redact_json(rows)))


class _Pass:
    """Each package is stored with its row in one transaction, so a pass can end anywhere."""

    def __init__(
        self, hub: Hub, repository: Repository, head: Checkout, started: datetime, night: RepositoryNight
    ) -> None:
        self._hub, self._repository, self._head = hub, repository, head
        self._started, self._night = started, night
        self._rules = _rules(repository)
        self._tree = read_tree(head.top, repository.paths)

    @contextmanager
    def _writing(self) -> Iterator[Session]:
        self._hub.stop_if_asked()
        with self._hub.db.write() as session:
            stored = session.get_one(Repository, self._repository.id)
            if stored.removed_at or stored.checked_at != self._started:
                raise StaleError("It was removed, or a later pass is reading it.")
            yield session

    def run(self, read_with: str) -> None:
        tree, head = self._tree, self._head
        with self._hub.db.read() as session:
            rows = queries.select_all(session, Followed, repository_id=self._repository.id)
        matched = matching.match(tree, rows)
        for row in sorted(set(rows) - set(matched.values()), key=lambda it: it.id):  # this frees names
            self._unmatched(row)
        for place, (definition, name) in enumerate(
            zip(tree.definitions, package_names(tree.definitions), strict=True)
        ):
            self._load(definition, name, matched.get(place))
        inside = (it for it in head.submodules if not tree.roots.isdisjoint((head.top / it / "_").parents))
        submodules = [Remark("unread", it, 1, "A submodule is not read. Add it by itself.") for it in inside]
        with self._writing() as session:
            stored = session.get_one(Repository, self._repository.id)
            stored.commit, stored.read_with = head.commit, read_with
            stored.unread = _as_json([*tree.unread, *submodules][:_MOST_UNREAD])

    def _unmatched(self, row: Followed) -> None:
        if row.status == "gone":
            return
        fate = matching.fate(self._tree, row) if row.package_id else None
        if isinstance(fate, Definition):
            self._load(fate, row.name, row)
            return
        with self._writing() as session:
            row = session.get_one(Followed, row.id)
            if fate:
                row.status, row.problems, row.fingerprint = "held", _as_json([fate]), ""
            elif row.package_id:
                packages.discard(self._hub, session, session.get_one(Package, row.package_id))
                row.status, row.problems, row.fingerprint = "gone", [], ""
                self._night.removed.append(row.name)
            else:
                session.delete(row)

    def _load(self, definition: Definition, name: str, known: Followed | None) -> None:
        tree, is_stored = self._tree, bool(known and known.package_id)
        name = known.name if known and is_stored else name
        mark = fingerprint(definition, self._head.top, self._rules, name)
        if known and known.fingerprint == mark and known.status != "held":
            return
        file = tree.files.shown(definition.own_path)
        facts = as_json({"name": name, "file": file, "format": definition.format})
        facts |= as_json({"attribute": definition.attribute, "defined_name": definition.name})
        facts |= {"line": definition.line if file == definition.file else 1}
        try:
            self._store(definition, known, facts, mark)
        except HeldError as held:
            self._hold(definition, known, facts, held.remarks, _CLASH if held.is_clash else "")
        except (StaleError, OSError):
            raise
        except Exception as error:  # noqa: BLE001 - a definition may hold anything
            remark = remark_of(error, file)
            self._hold(definition, known, facts, [Remark("unread", file, facts["line"], remark.message)], "")

    def _row(self, session: Session, known: Followed | None, facts: Json) -> Followed:
        if known is None:
            made = {"repository_id": self._repository.id, "created_by": self._hub.actor}
            session.add(row := Followed(status="held", version="", **made, **facts))
            return row
        row = session.get_one(Followed, known.id)
        for key, value in facts.items():
            setattr(row, key, value)
        return row

    def _store(self, definition: Definition, known: Followed | None, facts: Json, mark: str) -> None:
        is_live = bool(known and known.package_id and known.status != "gone")
        is_patched = bool(definition.patches or definition.unread)
        try:
            paths = may_name_paths(self._repository)
            draft = loading.translate(self._tree, definition, facts["name"], may_name_paths=paths)
            is_patched = bool(draft.report.patches)
        except HeldError:
            if is_live or is_patched:
                raise
        if not (is_live or is_patched):  # it has only edits that stay its own job
            if known and not known.package_id:
                with self._writing() as session:
                    session.delete(session.get_one(Followed, known.id))
            return
        with self._writing() as session:
            row = self._row(session, known, facts)
            is_changed = loading.store(self._hub, session, self._tree, row, draft)
            row.status = "loaded" if is_patched else "unpatched"
            row.version, row.problems, row.fingerprint = draft.report.version, [], mark
        if is_changed:
            (self._night.changed if is_live else self._night.added).append(row.name)

    def _hold(
        self, definition: Definition, known: Followed | None, facts: Json, why: Sequence[Remark], mark: str
    ) -> None:
        with self._writing() as session:
            row = self._row(session, known, facts)
            if row.status == "gone":
                row.package_id = None
            row.version = row.version if row.package_id else definition.version
            row.status, row.problems, row.fingerprint = "held", _as_json(why[:_MOST_PROBLEMS]), mark
