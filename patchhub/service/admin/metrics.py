"""Readiness and Prometheus metrics. They come from the database, so every server gives the same."""

from collections import Counter
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from itertools import product
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from patchhub.errors import StoreError
from patchhub.service.core.hub import Hub
from patchhub.service.records import runs, workers
from patchhub.service.records.workers import QUEUES
from patchhub.service.status import findings
from patchhub.store.columns import now
from patchhub.store.database import SCHEMA
from patchhub.store.tables import Item, Package, Run


def require_ready(hub: Hub) -> None:
    """Readiness needs no token, so its errors name no host and no path."""
    try:
        found = hub.db.version()
    except StoreError:
        raise StoreError("The database does not answer.", hint="`patchhub doctor` says why.") from None
    if found != SCHEMA:
        raise StoreError(
            f"The database has schema {found}, and this patchhub needs {SCHEMA}.",
            hint="Run the same version of patchhub everywhere.",
        )


def last_night(session: Session) -> Run | None:
    """The newest completed nightly pass over all packages."""
    nights = select(Run).filter_by(kind="nightly", package=None, status="done")
    return session.scalars(nights.order_by(Run.id.desc()).limit(1)).first()


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"patchhub_{name}", meaning, value=value)


def _gauges(name: str, meaning: str, labels: str, values: Mapping[Any, int]) -> Metric:
    family = GaugeMetricFamily(f"patchhub_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        family.add_metric(key, value)
    return family


class _Store(Collector):
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    def collect(self) -> Iterator[Metric]:
        """Emit every label value, even at zero, so that no alert depends on a missing time series."""
        alive = [it for it in workers.alive(self._hub) if it.queues]
        with self._hub.db.read() as session:
            packages = session.scalar(select(func.count(Package.id))) or 0
            by_kind = select(Item.kind, Item.needs_person, func.count())
            items = session.execute(by_kind.group_by(Item.kind, Item.needs_person)).all()
            counts = session.execute(
                select(Run.kind, Run.status, func.count()).group_by(Run.kind, Run.status)
            )
            by_status = {(kind, status): count for kind, status, count in counts}
            oldest = session.scalar(select(func.min(Run.created_at)).where(Run.status.in_(runs.ACTIVE)))
            night = last_night(session)
        kinds = Counter({(kind,): 0 for kind in get_args(findings.Kind)})
        for kind, _, count in items:
            kinds[kind,] += count
        every_run = dict.fromkeys(product(get_args(runs.Kind), get_args(runs.RunStatus)), 0) | by_status
        ended = night and night.finished_at
        waiting = max(alive, key=lambda it: it.seen_at).waiting if alive else {}

        yield _gauges("info", "The running version.", "version schema", {(version("patchhub"), SCHEMA): 1})
        yield _gauge("packages", "Packages in the store.", packages)
        yield _gauges("findings", "Open findings.", "kind", kinds)
        yield _gauge(
            "inbox", "Findings that need a person.", sum(count for _, needs, count in items if needs)
        )
        yield _gauges("runs", "Runs on record.", "kind status", every_run)
        yield _gauge(
            "oldest_active_run_age_seconds",
            "Age of the oldest unfinished run; 0 if there is none.",
            (now() - oldest).total_seconds() if oldest else 0,
        )
        yield _gauge(
            "last_night_age_seconds",
            "Since the last pass over every package ended; +Inf if none has.",
            (now() - ended).total_seconds() if ended else float("inf"),
        )
        yield _gauge(
            "last_night_duration_seconds",
            "How long that pass took.",
            (ended - night.created_at).total_seconds() if night and ended else 0,
        )
        yield _gauges(
            "workers",
            "Live workers per queue.",
            "queue",
            {(queue,): sum(queue in it.queues for it in alive) for queue in QUEUES},
        )
        yield _gauges(
            "tasks_waiting",
            "Tasks in a queue at the last heartbeat, up to 1,000.",
            "queue",
            {(queue,): waiting.get(queue, 0) for queue in QUEUES},
        )
        yield _gauge("tasks_running", "Tasks that workers are doing.", sum(len(it.doing) for it in alive))


def exposition(hub: Hub) -> bytes:
    """In Prometheus' text format."""
    return generate_latest(_Store(hub))
