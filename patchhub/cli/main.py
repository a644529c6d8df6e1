"""The command line. Command modules import the engines and the service only when they run."""

import json
import sys

import typer

from patchhub.cli import apply, capture, rebase, toolchains
from patchhub.cli.output import printable
from patchhub.errors import PatchhubError

app = typer.Typer(
    help="Keep a packager's patches current across upstream, CUDA and cuDNN releases.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (apply, rebase, capture, toolchains):
    app.add_typer(module.commands)


def main() -> None:
    try:
        app()
    except PatchhubError as error:
        if "--json" in sys.argv:
            problem = {"error": error.code, "message": error.message, "hint": error.hint} | error.details
            typer.echo(json.dumps(problem, indent=2))
        typer.echo(printable(f"patchhub: {error.message}\n{error.hint}".rstrip()), err=True)
        sys.exit(error.exit_code)
