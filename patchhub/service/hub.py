"""What every use case works with: the store, the cache, and who is asking."""

import getpass
import hashlib
import json
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

from filelock import FileLock
from sqlalchemy.orm import Session

from patchhub import settings
from patchhub.errors import PatchhubError, StoppedError
from patchhub.store.columns import now
from patchhub.store.database import Database
from patchhub.store.tables import Change, Package

Progress = Callable[[str], None]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run as a user without a name
        return str(os.getuid())


@dataclass(frozen=True)
class Hub:
    db: Database
    home: Path
    cache: Path
    actor: str
    progress: Progress = lambda _: None
    pause: timedelta = timedelta()
    """How long to leave a remote alone after asking it. Anonymous readers must not drive downloads."""
    stopping: threading.Event = field(default_factory=threading.Event)
    """Set when the process is to end, so that long work stops early."""

    @classmethod
    def open(cls, progress: Progress = lambda _: None) -> "Hub":
        home = settings.home()
        try:
            home.mkdir(parents=True, exist_ok=True, mode=0o700)
            with FileLock(home / "database.lock"):
                db = Database(os.environ.get("PATCHHUB_DATABASE_URL") or f"sqlite:///{home / 'patchhub.db'}")
        except OSError as error:
            raise PatchhubError(
                f"Cannot use the data folder {home}: {error.strerror}.",
                hint="Set PATCHHUB_HOME to a folder that you can write to.",
            ) from None
        return cls(db, home, settings.cache(), f"user:{_user()}", progress)

    def acting(self, actor: str, pause: timedelta = timedelta()) -> "Hub":
        return replace(self, actor=actor, pause=pause)

    def stop_if_asked(self) -> None:
        if self.stopping.is_set():
            raise StoppedError

    def may_ask(self, last_asked: datetime | None) -> bool:
        return not self.pause or last_asked is None or now() - last_asked > self.pause

    def record(
        self, session: Session, package: Package | None, action: str, subject: str, **details: object
    ) -> None:
        """Note a change in the audit trail, in the transaction that makes it."""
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
