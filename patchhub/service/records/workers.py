"""Track live processes: by heartbeat, and on this machine also by a file lock that a kill releases."""

import platform
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Literal, get_args

from pydantic import Field
from sqlalchemy import select

from patchhub import settings
from patchhub.builder.disk import try_lock
from patchhub.errors import StoreError
from patchhub.service.core.hub import Hub
from patchhub.service.core.views import View
from patchhub.store.columns import now
from patchhub.store.tables import Worker

Queue = Literal["rebase", "build", "gpu"]
QUEUES: tuple[Queue, ...] = get_args(Queue)


class WorkerView(View):
    name: str
    version: str
    queues: list[str] = Field(description="Empty for a command that does only its own run.")
    doing: list[str]
    waiting: dict[str, int] = Field(description="The tasks that wait in each queue, up to 1,000.")
    started_at: datetime
    seen_at: datetime


def _lock(hub: Hub, name: str) -> Path:
    return hub.home / "workers" / f"{name}.lock"


def _is_alive(hub: Hub, worker: Worker) -> bool:
    with suppress(OSError), _lock(hub, worker.name).open() as file:
        if try_lock(file, shared=True):
            return False
    return now() - worker.seen_at < timedelta(seconds=settings.worker_timeout())


def alive(hub: Hub) -> list[WorkerView]:
    with hub.db.read() as session:
        rows = session.scalars(select(Worker).order_by(Worker.started_at)).all()
    return [WorkerView.model_validate(row) for row in rows if _is_alive(hub, row)]


def queues(hub: Hub) -> set[str]:
    """The queues that some live worker serves."""
    return {queue for worker in alive(hub) for queue in worker.queues}


def list_workers(hub: Hub) -> list[WorkerView]:
    hub.caller.require_admin("see the workers")
    return alive(hub)


class Heartbeat:
    """The current process's row in the table of workers."""

    def __init__(self, hub: Hub, queues: Sequence[str]) -> None:
        self._hub, self._queues, self._version = hub, list(queues), version("patchhub")
        self.name = f"{platform.node() or 'worker'}-{secrets.token_hex(4)}"
        _lock(hub, self.name).parent.mkdir(exist_ok=True)
        self._held = _lock(hub, self.name).open("w")
        try_lock(self._held)
        try:
            self.beat()
        except StoreError:
            self._held.close()
            _lock(hub, self.name).unlink()
            raise

    def beat(self, doing: Sequence[str] = (), waiting: Mapping[str, int] | None = None) -> None:
        """Update this process's heartbeat, and delete the rows of dead processes."""
        hub = self._hub
        with hub.db.write() as session:
            rows = {row.name: row for row in session.scalars(select(Worker))}
            own = rows.pop(self.name, None) or Worker(
                name=self.name, version=self._version, queues=self._queues
            )
            own.doing, own.waiting, own.seen_at = list(doing), dict(waiting or {}), now()
            session.add(own)
            dead = [row for row in rows.values() if not _is_alive(hub, row)]
            for row in dead:
                session.delete(row)
        for row in dead:
            _lock(hub, row.name).unlink(missing_ok=True)

    def leave(self) -> None:
        """Deregister, so that other workers take over the unfinished work."""
        with self._held, suppress(StoreError):
            with self._hub.db.write() as session:
                if row := session.get(Worker, self.name):
                    session.delete(row)
            _lock(self._hub, self.name).unlink(missing_ok=True)
