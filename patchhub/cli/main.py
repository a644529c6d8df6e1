"""The command line. Command modules import the engines and the service only when they run."""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from patchhub.cli import backend
from patchhub.cli.output import answer, progress
from patchhub.cli.server_option import command_in, with_server_option
from patchhub.errors import ExplainedError, InputError, PatchhubError

COMMANDS = {
    "files.apply": ("apply",),
    "files.refresh": ("refresh",),
    "files.check": ("check",),
    "files.rebase": ("rebase", "range"),
    "files.capture": ("capture",),
    "store.packages": ("package",),
    "store.releases": ("release",),
    "store.patches": ("add", "patch"),
    "store.resolve": ("resolve",),
    "store.review": ("accept", "reject", "undo", "retire", "edit", "save"),
    "store.builds": ("verify", "bisect", "build", "diagnose"),
    "admin.toolchains": ("toolchain",),
    "store.catalog": ("sync", "export", "lint"),
    "store.importing": ("import",),
    "store.repositories": ("packaging",),
    "store.bumps": ("bump",),
    "store.nix": ("nix",),
    "store.runs": ("nightly", "runs", "run", "workers"),
    "store.search": ("history", "search"),
    "admin.tokens": ("token",),
    "admin.webhooks": ("webhook",),
    "admin.serve": ("serve", "worker"),
    "admin.maintenance": ("migrate", "doctor", "clean", "backup", "restore"),
}
"""Each module's commands. Typer is slow to set up options, so only the module in use is loaded."""


def _print_version(wanted: bool) -> None:  # noqa: FBT001
    if wanted:
        from importlib.metadata import version

        typer.echo(f"patchhub {version('patchhub')}")
        raise typer.Exit


def create_app(command: str = "") -> typer.Typer:
    def top(
        _: Annotated[
            bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
        ] = False,
    ) -> None:
        """Keep a packager's patches current across upstream, CUDA and cuDNN releases."""

    app = typer.Typer(
        callback=top,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        epilog="Exit codes: 0 done, 1 needs a person, 2 bad input, 3 a fault of patchhub or of the machine.",
    )
    for module in [module for module, names in COMMANDS.items() if command in names] or COMMANDS:
        app.add_typer(import_module(f"patchhub.cli.commands.{module}").commands)
    return app


def _fail(error: ExplainedError, *, is_printed: bool = False) -> int:
    from patchhub.upstream.locations import redact_json

    answer(redact_json(error.as_json()), "", as_json="--json" in sys.argv)
    if not is_printed:
        progress(redact_json(f"patchhub: {error.message}\n{error.hint}".rstrip()))
    return error.exit_code


def _run() -> int:
    try:
        with backend.one_command():
            return with_server_option(create_app(command_in(sys.argv[1:])))(standalone_mode=False) or 0
    except typer.TyperException as error:
        error.show()  # type: ignore[attr-defined]
        return _fail(InputError(error.format_message(), hint="See --help."), is_printed=True)
    except ExplainedError as error:
        return _fail(error)
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except OSError as error:
        return _fail(PatchhubError(f"{error}.", hint="Check the path, its permissions and the free space."))
    except Exception as error:  # noqa: BLE001
        sys.excepthook(type(error), error, error.__traceback__)
        return _fail(
            PatchhubError(f"Unexpected {type(error).__name__}.", hint="Please report the lines above.")
        )


def main() -> None:
    gc.set_threshold(20_000)  # by default, garbage collection takes a tenth of the time
    atexit.register(gc.freeze)  # and as much again at exit, only to free memory
    if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII terminal gets escapes, not a crash
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(int(_run()))
