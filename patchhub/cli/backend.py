"""The store that a command works on: the local one, or a server's.

A command names a use case and its arguments, as in `call(patches.get, package, name)`. With a server,
`routes.py` says which request does the same.
"""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar, cast, get_type_hints

from patchhub.cli.output import progress
from patchhub.errors import InputError

if TYPE_CHECKING:
    from patchhub.cli.remote import ServerBackend
    from patchhub.service.core.hub import Hub

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


@dataclass
class _State:
    url: str | None = None
    hub: "Hub | None" = None
    remote: "ServerBackend | None" = None


_state = _State()


@contextmanager
def one_command() -> Iterator[None]:
    try:
        yield
    finally:
        if _state.remote:
            _state.remote.connection.close()
        _state.url = _state.hub = _state.remote = None


def set_server(url: str | None) -> None:
    if url is not None and not url.strip():  # an unset shell variable must not mean the local store
        raise InputError("--server is empty.", hint="Write it as in https://patches.example.org.")
    _state.url = url or _state.url


def server() -> str | None:
    return _state.url or os.environ.get("PATCHHUB_URL", "").strip() or None


def server_option() -> str:
    """The `--server` option to append to a suggested command, if one was given."""
    return f" --server {shlex.quote(_state.url)}" if _state.url else ""


def require_local(command: str = "This command", *, has_store: bool = True) -> None:
    """Refuse to run if a server is named. A command that uses no store ignores PATCHHUB_URL."""
    if _state.url or (has_store and server()):
        step = "Leave out --server" if _state.url else "Unset PATCHHUB_URL"
        raise InputError(
            f"{command} works only on this machine, and not through a server.",
            hint=f"{step}, and run it where the data folder is." if has_store else f"{step}.",
        )


def open_hub() -> "Hub":
    """The local store."""
    from patchhub.service.core.hub import Hub

    require_local()
    _state.hub = _state.hub or Hub.open(progress)
    return _state.hub


def call(
    use_case: "Callable[Concatenate[Hub, Arguments], Answer]",
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> Answer:
    if (url := server()) is None:
        return use_case(open_hub(), *args, **kwargs)
    from patchhub.cli import remote, routes

    _state.remote = _state.remote or remote.ServerBackend(url)
    if special := routes.SPECIAL_CASES.get(use_case):
        return cast("Answer", special(_state.remote, *args, **kwargs))
    returns = get_type_hints(use_case)["return"]
    return cast("Answer", _state.remote.call(routes.ROUTES[use_case], returns, *args, **kwargs))


def with_retries(ask: Callable[[], Answer]) -> Answer:
    """Retry a read while the server restarts. The first call of a command is not retried."""
    if _state.remote is None:
        return ask()
    from patchhub.client import connection

    return connection.retry(ask, connection.RETRY_SECONDS, progress)
