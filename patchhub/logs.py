"""Logging for `serve` and `worker`, libraries included: text or JSON lines, with credentials redacted."""

import json
import logging
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from patchhub.errors import InputError
from patchhub.upstream.locations import redact

log = logging.getLogger("patchhub")

_SECRET = re.compile(r"\b(ph_)[\w-]{43}|\b((?:Bearer|Basic) |password=)(?!TOKEN\b)[\w.~+/=%-]{4,}")
_about: ContextVar[dict[str, object]] = ContextVar("about")


def chosen_format() -> str:
    value = os.environ.get("PATCHHUB_LOG_FORMAT", "").strip().lower() or "text"
    if value not in {"text", "json"}:
        raise InputError(f"PATCHHUB_LOG_FORMAT is {value!r}.", hint="Set it to text or json.")
    return value


@contextmanager
def about(**fields: object) -> Iterator[None]:
    """Add these fields to everything that this thread logs inside the block."""
    token = _about.set({name: value for name, value in fields.items() if value})
    try:
        yield
    finally:
        _about.reset(token)


def _safe(text: str) -> str:
    return _SECRET.sub(r"\1\2***", redact(text))


class _Handler(logging.Handler):
    def __init__(self, write: Callable[[str], None]) -> None:
        super().__init__()
        self._write, self._as_json = write, chosen_format() == "json"

    def format(self, record: logging.LogRecord) -> str:
        message, fields = _safe(record.getMessage()).rstrip(), _about.get({})
        trace = _safe(logging.Formatter().formatException(record.exc_info)) if record.exc_info else ""
        level = record.levelname.lower()
        if self._as_json:
            time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            line = {"time": time, "level": level, "logger": record.name, "message": message} | fields
            return json.dumps(line | ({"traceback": trace} if trace else {}))
        start = f"{level}: " if record.levelno > logging.INFO else ""
        run = f"run {fields['run']}: " if "run" in fields else ""
        return f"{start}{run}{message}\n{trace}".rstrip()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._write(self.format(record))
        except Exception:  # noqa: BLE001 - a log on a full disk must not stop the work
            self.handleError(record)


def _thread_failed(args: threading.ExceptHookArgs) -> None:
    if isinstance(args.exc_value, Exception):
        log.error("A thread failed", exc_info=args.exc_value)


@contextmanager
def written_to(write: Callable[[str], None]) -> Iterator[None]:
    """Inside the block, send patchhub's progress and all libraries' warnings to `write`."""
    handler, hook = _Handler(write), threading.excepthook
    logging.root.addHandler(handler)
    logging.captureWarnings(capture=True)
    log.setLevel(logging.INFO)
    threading.excepthook = _thread_failed
    try:
        yield
    finally:
        threading.excepthook = hook
        logging.captureWarnings(capture=False)
        logging.root.removeHandler(handler)
