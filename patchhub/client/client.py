import math
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

from pydantic import ValidationError

from patchhub import errors
from patchhub.client import connection
from patchhub.client.connection import API, Connection, segment
from patchhub.client.models import Answer, Package, Patch, Resolution, Run
from patchhub.errors import InputError, RefusedError
from patchhub.files import write_files
from patchhub.quilt_output import as_series, require_empty

_Model = TypeVar("_Model", bound=Answer)
_CACHE_SIZE = 1024
_SLOWEST_POLL = 1.0


class _Line(Answer):
    id: int
    text: str
    is_output: bool


class _Log(Answer):
    items: list[_Line]
    ended: bool


class Client:
    """One server. Threads may share a client."""

    def __init__(
        self, url: str | None = None, *, token: str | None = None, timeout: float | None = connection.TIMEOUT
    ) -> None:
        """With no `url`, PATCHHUB_URL names the server; only then is the token taken from the environment."""
        if url is None:
            url, token = os.environ.get("PATCHHUB_URL"), token or connection.token_from_environment()
            if not url:
                raise InputError("No server is named.", hint="Give its address, or set PATCHHUB_URL.")
        self._server = Connection(url, token, timeout)
        self._cache: OrderedDict[object, tuple[str, Resolution]] = OrderedDict()
        self._lock = threading.Lock()

    def close(self) -> None:
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, model: type[_Model], data: object) -> _Model:
        try:
            return model.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            raise self._server.unreadable(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None

    def _ask(self, model: type[_Model], method: str, path: str, **request: object) -> _Model:
        return self._read(model, self._server.json(self._server.send(method, API + path, **request)))

    def _all(self, model: type[_Model], path: str) -> list[_Model]:
        return [self._read(model, it) for page in self._server.pages(API + path, {}) for it in page["items"]]

    def packages(self) -> list[Package]:
        return self._all(Package, "/packages")

    def patches(self, package: str) -> list[Patch]:
        """In the order of the series, retired ones too."""
        return self._all(Patch, f"/packages/{segment(package)}/patches")

    def resolve(
        self,
        package: str,
        version: str,
        axes: Mapping[str, str] | None = None,
        *,
        require_verified: bool = False,
    ) -> Resolution:
        """The whole series, or a RefusedError. A cached answer is revalidated by its ETag on every call."""
        _require_text(version, *(axes or {}).values())
        query = [
            ("version", version),
            *(("with", f"{axis}={it}") for axis, it in sorted((axes or {}).items())),
        ]
        query += [("require_verified", "true")] * bool(require_verified)
        key = (path := f"{API}/packages/{segment(package)}/resolve", *query)
        with self._lock:
            cached = self._cache.pop(key, None)
        response = self._server.send(
            "GET", path, params=query, headers={"If-None-Match": cached[0]} if cached else {}
        )
        if not (cached and response.status_code == 304):
            cached = response.headers.get("ETag", ""), self._read(Resolution, self._server.json(response))
        if cached[0]:
            with self._lock:
                self._cache[key] = cached
                if len(self._cache) > _CACHE_SIZE:
                    self._cache.popitem(last=False)
        return cached[1]

    def content(self, sha256: str) -> bytes:
        """A patch's bytes, checked against the hash."""
        return self._server.blob(sha256)

    def download(self, resolution: Resolution, folder: str | os.PathLike[str]) -> list[Path]:
        """Write numbered patches and a quilt `series` file, all or none. Returns the patches, in order."""
        require_empty(top := Path(folder))
        files = as_series((it.name, self.content(it.sha256)) for it in resolution.patches)
        write_files({top / name: data for name, data in files.items()})
        return [top / name for name in files][:-1]

    def start_nightly(self, package: str | None = None, *, build: bool = True) -> Run:
        return self._ask(Run, "POST", "/runs", json={"package": package, "build": build})

    def start_verify(
        self, package: str, version: str, axes: Mapping[str, str | Sequence[str]] | None = None
    ) -> Run:
        """Several values give several builds. An axis that is left out takes the package's matrix."""
        values = {
            axis: list(it) if isinstance(it, list | tuple) else [it] for axis, it in (axes or {}).items()
        }
        _require_text(version, *(it for each in values.values() for it in each))
        asked = {"version": version, "axes": values}
        return self._ask(Run, "POST", f"/packages/{segment(package)}/verify", json=asked)

    def run(self, number: int) -> Run:
        return self._ask(Run, "GET", f"/runs/{segment(number)}")

    def cancel(self, number: int) -> Run:
        return self._ask(Run, "POST", f"/runs/{segment(number)}/cancel")

    def follow(self, number: int) -> Iterator[str]:
        """The run's progress from its first line, until it ends. This survives a restart of the server."""
        seen, pause = 0, 0.0

        def ask() -> _Log:
            return self._ask(_Log, "GET", f"/runs/{segment(number)}/lines", params={"after": seen})

        while True:
            log = connection.retry(ask, connection.RETRY_SECONDS)
            yield from (line.text for line in log.items if not line.is_output)
            if log.ended:
                return
            seen = log.items[-1].id if log.items else seen
            time.sleep(pause := 0.25 if log.items else min(_SLOWEST_POLL, pause + 0.1))

    def wait(self, number: int, timeout: float | None = None) -> Run:
        """The run, once it is done. A failed one raises its error, and a cancelled one a RefusedError.

        After `timeout` seconds this raises TimeoutError, and the run continues.
        """
        until, pause = time.monotonic() + (math.inf if timeout is None else timeout), 0.0
        while True:
            run = connection.retry(
                lambda: self.run(number), min(connection.RETRY_SECONDS, until - time.monotonic())
            )
            if run.status == "done":
                return run
            if run.status == "failed":
                raise errors.from_json(run.result)
            if run.finished_at:
                raise RefusedError(f"Run {number} is {run.status}.", hint="Ask for it again.")
            if (left := until - time.monotonic()) <= 0:
                raise TimeoutError(f"Run {number} is still {run.status}.")
            time.sleep(min(left, pause := min(_SLOWEST_POLL, pause + 0.1)))


def _require_text(*values: object) -> None:
    for value in values:
        if not isinstance(value, str):
            raise TypeError(f"{value!r} must be text: as a number, the version 9.10 would be 9.1.")
