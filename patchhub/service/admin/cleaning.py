"""Free disk space. Nothing that an answer or a report depends on is removed."""

from datetime import timedelta

from sqlalchemy import delete, select

from patchhub import builder
from patchhub.service.core.hub import Hub
from patchhub.service.core.views import View
from patchhub.store.columns import now
from patchhub.store.tables import Line, Run
from patchhub.upstream.git.pruning import prune

_AT_ONCE = 5000


class Cleaned(View):
    removed: list[str]
    """The cache entries that were removed."""
    bytes: int
    lines: int
    """The number of live log lines that were deleted."""


def _delete_old_lines(hub: Hub, days: int) -> int:
    """Delete in short transactions, so that other writers are not blocked for long."""
    ended = select(Run.id).where(Run.finished_at < now() - timedelta(days=days))
    old, total = select(Line.id).where(Line.run_id.in_(ended)).limit(_AT_ONCE), 0
    while True:
        with hub.db.write() as session:
            gone = len(session.scalars(delete(Line).where(Line.id.in_(old)).returning(Line.id)).all())
        total += gone
        if gone < _AT_ONCE:
            return total


def clean(hub: Hub, days: int) -> Cleaned:
    """Clean the cache first: on a full disk, even deleting rows needs free space."""
    mirrors, freed = prune(hub.cache, days)
    built = builder.clean(hub.cache, days)
    hub.db.migrate()
    return Cleaned(
        removed=[*mirrors, *(it.name for it in built)],
        bytes=freed + sum(it.bytes for it in built),
        lines=_delete_old_lines(hub, days),
    )
