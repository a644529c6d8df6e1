"""Removed packages, patches and releases stay in their tables, and every query leaves them out."""

from datetime import datetime
from typing import Any, ClassVar

from sqlalchemy import event
from sqlalchemy.orm import Mapped, ORMExecuteState, Session, with_loader_criteria

from patchhub.store.columns import Record, now

WITH_REMOVED = {"with_removed": True}
"""The execution options of a query that wants them too."""


class Removable(Record):
    __abstract__ = True

    named_by: ClassVar[str]
    """The unique column. Removing frees its value by adding a space, which no name has, and the id."""
    removed_at: Mapped[datetime | None]

    @property
    def plain_name(self) -> str:
        """The unique column's value, as it was before any removal."""
        return str(getattr(self, self.named_by)).partition(" ")[0]

    def remove(self) -> None:
        setattr(self, self.named_by, f"{self.plain_name} {self.id}")
        self.removed_at = now()

    def restore(self) -> None:
        setattr(self, self.named_by, self.plain_name)
        self.removed_at = None


class LiveSession(Session):
    def get(self, *args: Any, **options: Any) -> Any:  # noqa: ANN401
        """An id still finds its row, so that work under way can end."""
        options["execution_options"] = WITH_REMOVED
        return super().get(*args, **options)


def hide(*tables: type[Removable]) -> None:
    criteria = [
        with_loader_criteria(it, it.removed_at.is_(None), propagate_to_loaders=False) for it in tables
    ]

    @event.listens_for(LiveSession, "do_orm_execute")
    def leave_out(state: ORMExecuteState) -> None:
        is_query = state.is_select and not (state.is_column_load or state.is_relationship_load)
        if is_query and not state.execution_options.get("with_removed"):
            state.statement = state.statement.options(*criteria)
