"""`patchhub nix`."""

import typer

from patchhub.cli import nix_files

commands = typer.Typer()
nix = typer.Typer(help="Refresh and import Nix expressions, and lock series for Nix.", no_args_is_help=True)
nix.add_typer(nix_files.commands)
commands.add_typer(nix, name="nix")
