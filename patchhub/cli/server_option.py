"""`--server`, which this module adds to every command, so that none has to declare it."""

import copy
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any

import typer

from patchhub.cli import backend

NO_STORE = frozenset({"apply", "rebase", "range", "capture", "refresh", "check", "nix refresh"})
LOCAL = frozenset({"serve", "worker", "toolchain list", "doctor", "clean", "backup", "restore", "migrate"})
"""These work on a machine's own data folder or cache. Every other command works through a server too."""

_HELP = "Use this server's store; PATCHHUB_URL does the same. The token is PATCHHUB_TOKEN."


def command_in(words: Sequence[str]) -> str:
    rest = iter(words)
    for word in rest:
        if word == "--server":
            next(rest, None)
        elif not word.startswith("--server="):
            return word
    return ""


def walk_commands(command: Any, path: str = "") -> Iterator[tuple[str, Any]]:  # noqa: ANN401
    """Yield a group and all its subcommands, each with its full name, such as `patch show`."""
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from walk_commands(inner, f"{path} {name}".strip())


def _option() -> Any:  # noqa: ANN401
    def holder(
        _server: Annotated[
            str | None, typer.Option("--server", metavar="URL", help=_HELP, expose_value=False)
        ] = None,
    ) -> None: ...

    app = typer.Typer(add_completion=False)
    app.command()(holder)
    return typer.main.get_command(app).params[0]


def _take(path: str, _context: object, _parameter: object, url: str | None) -> None:
    backend.set_server(url)
    if path in NO_STORE | LOCAL:
        backend.require_local(f"`patchhub {path}`", has_store=path in LOCAL)


def with_server_option(app: typer.Typer) -> Any:  # noqa: ANN401
    top, model = typer.main.get_command(app), _option()
    for path, command in walk_commands(top):
        option = copy.copy(model)
        option.callback, option.hidden = partial(_take, path), path in NO_STORE | LOCAL
        command.params.append(option)
        # Typer truncates a summary that it derives itself, but wraps an explicit one.
        command.short_help = re.split(r"(?<=\.)\s", command.help or "")[0]
    return top
