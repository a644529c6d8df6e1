"""Runs on threads of the server. A run whose process ends first is marked as interrupted."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from pydantic import BaseModel

from patchhub.errors import PatchhubError, StoppedError
from patchhub.service import runs
from patchhub.service.hub import Hub

_log = logging.getLogger(__name__)


class Background:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._threads: list[threading.Thread] = []

    def start(
        self,
        hub: Hub,
        kind: runs.Kind,
        package: str | None,
        asked: BaseModel,
        work: Callable[[Hub], BaseModel],
    ) -> runs.RunView:
        running = runs.Running(hub, kind, package, asked)

        def finish() -> None:
            try:
                with suppress(PatchhubError, StoppedError):  # the run's record has it
                    running.finish(work)
            except Exception:  # noqa: BLE001
                _log.exception("Run %d failed", running.id)

        thread = threading.Thread(target=finish, name=f"run-{running.id}", daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()
        return runs.get(hub, running.id)

    def stop(self) -> None:
        """Cancel builds and fetches, and wait until each run has noted that."""
        self._hub.stopping.set()
        for thread in self._threads:
            thread.join()
