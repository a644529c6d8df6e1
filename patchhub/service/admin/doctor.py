"""Health checks of an installation. They change nothing and download nothing."""

import difflib
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import timedelta
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from sqlalchemy import select, text

from patchhub import builder, logs, settings
from patchhub.errors import ExplainedError
from patchhub.service.admin import metrics
from patchhub.service.core.hub import Hub
from patchhub.service.core.views import View
from patchhub.service.nightly import start
from patchhub.service.records import runs, workers
from patchhub.service.repositories.model import TOKEN_VARIABLE
from patchhub.store import queries
from patchhub.store.columns import now
from patchhub.store.database import SCHEMA, require_known
from patchhub.store.tables import Blob, Mark, Run
from patchhub.upstream.git.process import require_git
from patchhub.upstream.locations import redact

CheckStatus = Literal["ok", "warning", "failed"]

_NUMBERS = """BUILD_CACHE_MB BUILD_CORES BUILD_MEMORY_MB FETCH_LIMIT_MB RATE_LIMIT
    RESOLVER_TIMEOUT TIMEOUT UPSTREAM_TIMEOUT WORKER_TIMEOUT"""
_TEXTS = """ALLOW CACHE CONDA_URL DATABASE_URL FORGE_TOKEN FORGE_TOKEN_HOST HOME HOSTS
    PROXIES PYPI_URL RESOLVER TOKEN TOKEN_FILE URL"""
SETTINGS: dict[str, Callable[[], object]] = {
    **{f"PATCHHUB_{it}": partial(settings.number, f"PATCHHUB_{it}", 0) for it in _NUMBERS.split()},
    **{f"PATCHHUB_{it}": lambda: None for it in _TEXTS.split()},
    "PATCHHUB_COMMIT_AUTHOR": settings.commit_author,
    "PATCHHUB_LOG_FORMAT": logs.chosen_format,
    "PATCHHUB_PRIVATE": settings.is_private,
    "PATCHHUB_PUBLIC_URL": settings.public_url,
    "PATCHHUB_SCHEDULE": lambda: (line := settings.schedule()) and start.next_night(line, now()),
}
"""Every setting, with a function that raises on a bad value."""

_FULL_MB, _TIGHT_MB = 256, 2000
"""Free space: no build starts below the first, and one toolchain may take half of the second."""
_LATE = timedelta(minutes=10)
_LONG_NIGHT = timedelta(hours=12)


class Check(View):
    name: str
    status: CheckStatus
    message: str
    next_step: str


class Checkup(View):
    ok: bool
    """No check failed. There may be warnings."""
    checks: list[Check]


_Result = tuple[CheckStatus, str, str]


def _git() -> Iterator[_Result]:
    yield "ok", require_git(), ""


def _settings() -> Iterator[_Result]:
    given, all_valid = sorted(name for name in os.environ if name.startswith("PATCHHUB_")), True
    for name in given:
        if name not in SETTINGS and name.startswith(TOKEN_VARIABLE):  # each forge may have its own
            continue
        if name not in SETTINGS:
            like = difflib.get_close_matches(name, SETTINGS, 1, 0.8)
            yield (
                "warning",
                f"{name} is not a known setting.",
                f"Did you mean {like[0]}?" if like else "Unset it.",
            )
            continue
        try:
            SETTINGS[name]()
        except ExplainedError as error:
            all_valid = False
            yield "failed", error.message, error.hint
    if all_valid:
        yield "ok", ", ".join(name for name in given if name in SETTINGS) or "All are at their defaults.", ""


def _folder(path: Path, setting: str) -> Iterator[_Result]:
    existing = next(it for it in (path, *path.parents) if os.path.lexists(it))
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        yield "failed", f"Cannot write in {existing}: {error.strerror}.", f"Fix that, or set {setting}."
        return
    free = shutil.disk_usage(existing).free // 10**6
    status: CheckStatus = "failed" if free < _FULL_MB else "warning" if free < _TIGHT_MB else "ok"
    step = f"Run `patchhub clean`, or set {setting} to a larger disk."
    yield status, f"{path} has {free:,} MB free.", "" if status == "ok" else step


def _home() -> Iterator[_Result]:
    yield from _folder(home := settings.home(), "PATCHHUB_HOME")
    if home.is_dir() and home.stat().st_mode & (stat.S_IXGRP | stat.S_IXOTH):
        yield "warning", "Other users can enter it; the database may hold passwords.", f"chmod 700 {home}"


def _containers() -> Iterator[_Result]:
    """Only a warning: a machine that just serves or rebases needs no container runtime."""
    found = builder.runtimes(settings.cache())
    for it in found:
        if it.works:
            yield "ok", f"{it.name} works. {it.detail}".rstrip(), ""
    if not (default := next(it for it in found if it.name == "bubblewrap")).works:
        yield "warning", default.detail, default.hint


def _database(hub: Hub) -> Iterator[_Result]:
    shown = str(hub.db.file or redact(hub.db.engine.url.render_as_string()))
    if hub.db.version() is None:
        step = "If that is the right place, `patchhub migrate` or any other command makes it."
        yield "warning", f"{shown} has not been set up.", step
        return
    if hub.db.is_sqlite:
        with hub.db.read() as session:
            found = session.scalar(text("PRAGMA quick_check(1)"))
        if found != "ok":
            yield "failed", f"{shown} is damaged: {found}", "Restore a backup into a new data folder."
            return
    with hub.db.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = version_num WHERE 0 = 1"))
    yield "ok", shown, ""
    if hub.db.file and hub.db.file.parent != hub.home:
        yield from _folder(hub.db.file.parent, "PATCHHUB_DATABASE_URL")


def _schema(hub: Hub) -> Iterator[_Result]:
    if (found := hub.db.version()) == SCHEMA:
        yield "ok", SCHEMA, ""
    elif found:
        require_known(found)
        yield "failed", f"It is {found}, and not yet {SCHEMA}.", "Make a backup, then run `patchhub migrate`."


def _workers(hub: Hub) -> Iterator[_Result]:
    alive = [it for it in workers.alive(hub) if it.queues]
    if not alive:
        step = "Start `patchhub serve` or `patchhub worker`, or run `patchhub nightly` from cron."
        yield "warning", "None is running.", step
        return
    queues = {queue for it in alive for queue in it.queues}
    yield "ok", f"{len(alive)}, for {', '.join(sorted(queues))}", ""
    for queue in sorted({"rebase", "build"} - queues):
        yield "failed", f"No worker takes {queue} tasks.", f"Start `patchhub worker --queue {queue}`."
    for it in alive:
        if it.version != version("patchhub"):
            yield "failed", f"{it.name} runs patchhub {it.version}.", "Run the same version everywhere."


def _schedule(hub: Hub) -> Iterator[_Result]:
    with hub.db.read() as session:
        mark, night = session.get(Mark, "schedule"), metrics.last_night(session)
        newest, _ = queries.newest(session, Run, 1, 0, kind="nightly", package=None)
    for run in newest:
        if run.status == "failed":
            yield "failed", f"The last pass failed: {run.summary}", f"patchhub run retry {run.id}"
        elif run.status in runs.ACTIVE and now() - run.created_at > _LONG_NIGHT:
            since = f"{run.created_at:%Y-%m-%d %H:%M} UTC"
            yield "failed", f"The pass of {since} has not ended.", f"patchhub run show {run.id}"
    ended = night and night.finished_at
    last = f"The last pass ended {ended:%Y-%m-%d %H:%M} UTC." if ended else "No pass has ended yet."
    if not (line := settings.schedule()):
        yield "ok", f"It is off. {last}", ""
    elif mark and (due := start.next_night(line, max(mark.at, ended or mark.at))) < now() - _LATE:
        step = "Start a worker, which runs the missed pass; or set PATCHHUB_SCHEDULE to off."
        yield "failed", f"The pass of {due:%Y-%m-%d %H:%M} UTC never started. {last}", step
    else:
        yield "ok", f"The next is at {start.next_night(line, now()):%Y-%m-%d %H:%M} UTC. {last}", ""


def _blobs(hub: Hub) -> Iterator[_Result]:
    count, damaged = 0, []
    with hub.db.read() as session:
        for sha256, data in session.execute(select(Blob.sha256, Blob.data).execution_options(yield_per=32)):
            count += 1
            if hashlib.sha256(data).hexdigest() != sha256:
                damaged.append(sha256)
    if damaged:
        step = "Check the disk, and restore a backup that `patchhub restore --check` accepts."
        yield "failed", f"{len(damaged)} of {count:,} do not have their hash, such as {damaged[0]}.", step
    else:
        yield "ok", f"All {count:,} have their hash.", ""


def examine() -> Checkup:
    """Run all checks. A failed check skips only the checks that depend on it."""
    checks: list[Check] = []

    def run_check(name: str, check: Callable[[], Iterator[_Result]]) -> bool:
        try:
            results = list(check())
        except ExplainedError as error:
            results = [("failed", error.message, error.hint)]
        except OSError as error:
            results = [("failed", f"{error}.", "Check the path and its permissions.")]
        checks.extend(Check(name=name, status=it[0], message=it[1], next_step=it[2]) for it in results)
        return bool(results) and all(it[0] != "failed" for it in results)

    def of_store() -> Iterator[_Result]:
        with closing((hub := Hub.open(migrate=False)).db):
            hub.db.version()  # an unreachable database fails here, once
            run_check("database", partial(_database, hub))
            if run_check("schema", partial(_schema, hub)):
                for name, check in {"workers": _workers, "schedule": _schedule, "blobs": _blobs}.items():
                    run_check(name, partial(check, hub))
        yield from ()

    run_check("git", _git)
    run_check("settings", _settings)
    run_check("database", of_store)
    run_check("data folder", _home)
    run_check("cache", lambda: _folder(settings.cache(), "PATCHHUB_CACHE"))
    run_check("containers", _containers)
    return Checkup(ok=all(it.status != "failed" for it in checks), checks=checks)
