"""The tables. A change here needs a migration under `migrations/versions/`."""

from sqlalchemy import event

from patchhub.store import removed
from patchhub.store.columns import Table
from patchhub.store.tables.access import SignIn, Token
from patchhub.store.tables.builds import Build, Failure, Toolchain, Verification
from patchhub.store.tables.bumps import Bump
from patchhub.store.tables.notices import Delivery, Notice, Webhook
from patchhub.store.tables.packages import Blob, Change, Package, Release
from patchhub.store.tables.patches import Anchor, Patch, Pull, Resolution, Revision, Verdict
from patchhub.store.tables.repositories import Followed, Repository
from patchhub.store.tables.runs import Line, Mark, Run, Worker
from patchhub.store.tables.summaries import Answer, Item

__all__ = [
    "Anchor", "Answer", "Blob", "Build", "Bump", "Change", "Delivery", "Failure", "Followed", "Item", "Line",
    "Mark", "Notice", "Package", "Patch", "Pull", "Release", "Repository", "Resolution", "Revision", "Run",
    "SignIn", "Token", "Toolchain", "Verdict", "Verification", "Webhook", "Worker",
]  # fmt: skip


def _refuse_change(_mapper: object, _connection: object, row: Table) -> None:
    raise TypeError(f"A row of {row.__tablename__} never changes")


for _table in (Blob, Revision, Change):
    event.listen(_table, "before_update", _refuse_change)
    event.listen(_table, "before_delete", _refuse_change)

removed.hide(Package, Patch, Release, Repository)
