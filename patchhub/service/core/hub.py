"""The context of every use case: the database, the cache and the caller."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

from filelock import FileLock
from sqlalchemy.orm import Session

from patchhub import settings
from patchhub.errors import PatchhubError, StaleError, StoppedError
from patchhub.service.core.callers import Caller, shell_user
from patchhub.store.columns import now
from patchhub.store.database import Database
from patchhub.store.tables import Change, Package

Progress = Callable[[str], None]

_PAUSE = timedelta(minutes=1)


@dataclass(frozen=True)
class Hub:
    db: Database
    home: Path
    cache: Path
    caller: Caller
    progress: Progress = lambda _: None
    output: Progress = lambda _: None
    """Receives the output of build commands as they run."""
    expects: str | None = None
    """The `etag` that the caller last saw. A change is refused if the stored one differs."""
    stopping: threading.Event = field(default_factory=threading.Event)
    """Set on shutdown or when the run is cancelled, so that long work stops early."""

    @classmethod
    def open(cls, progress: Progress = lambda _: None, *, migrate: bool = True) -> "Hub":
        home = settings.home()
        try:
            home.mkdir(parents=True, exist_ok=True, mode=0o700)
            with FileLock(home / "database.lock"):
                url = os.environ.get("PATCHHUB_DATABASE_URL") or f"sqlite:///{home / 'patchhub.db'}"
                db = Database(url, migrate=migrate)
        except OSError as error:
            raise PatchhubError(
                f"Cannot use the data folder {home}: {error.strerror}.",
                hint="Set PATCHHUB_HOME to a folder that you can write to.",
            ) from None
        return cls(db, home, settings.cache(), shell_user(), progress)

    @property
    def actor(self) -> str:
        return self.caller.name

    def acting(self, caller: Caller, expects: str | None = None) -> "Hub":
        return replace(self, caller=caller, expects=expects)

    def require_unchanged(self, what: str, etag: str, loaded: str | None = None) -> None:
        """Raise if `etag` is not the caller's, or the one `loaded` earlier. Call inside the transaction."""
        if {self.expects, loaded} - {None, etag}:
            raise StaleError(f"{what} was changed meanwhile.", hint="Look at it again, then repeat this.")

    def stop_if_asked(self) -> None:
        if self.stopping.is_set():
            raise StoppedError

    def may_ask(self, last_asked: datetime | None) -> bool:
        """Whether to contact an upstream again. Readers can trigger that only once a minute."""
        return (
            self.caller.role in {"maintainer", "admin"} or last_asked is None or now() - last_asked > _PAUSE
        )

    def record(
        self, session: Session, package: Package | None, action: str, subject: str, **details: object
    ) -> None:
        """Add a change to the audit trail, in the transaction that makes it."""
        if package and package.id is None:
            session.flush()
        session.add(
            Change(
                package_id=package and package.id,
                action=action,
                subject=subject,
                details=details,
                created_by=self.actor,
            )
        )
