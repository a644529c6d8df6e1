"""`patchhub bump`."""

from typing import Annotated

import typer

from patchhub.cli.backend import call, server_option
from patchhub.cli.options import AnyPackage, Limit, show, show_all
from patchhub.cli.output import JsonFlag, examples

commands = typer.Typer()
bump = typer.Typer(help="Show what is proposed to packaging repositories.", no_args_is_help=True)
commands.add_typer(bump, name="bump")

Package = Annotated[str, typer.Argument(metavar="PACKAGE", help="A followed package.", show_default=False)]
Version = Annotated[
    str | None, typer.Argument(metavar="[VERSION]", help="By default, the latest bump's.", show_default=False)
]


@bump.command("list", epilog=examples("patchhub bump list"))
def list_bumps(package: AnyPackage = None, limit: Limit = 100, as_json: JsonFlag = False) -> None:
    """List the bumps with their branches and pull requests, those under way first."""
    from patchhub.cli import formatting
    from patchhub.service.bot import bumps

    items = call(bumps.list_bumps, limit, package=package).items
    show_all("bumps", items, formatting.bumps(items) or "There are no bumps.", as_json=as_json)


@bump.command("show", epilog=examples("patchhub bump show pycuda"))
def show_bump(package: Package, version: Version = None, as_json: JsonFlag = False) -> None:
    """Show a bump's commit and the body of its pull request, pushed or not."""
    from patchhub.cli import formatting
    from patchhub.service.bot import bumps

    found = call(bumps.get, package, version)
    show(found, formatting.bump(found), as_json=as_json)


@bump.command(epilog=examples("patchhub bump retry pycuda", "patchhub bump retry pycuda --no-build"))
def retry(
    package: Package,
    version: Version = None,
    no_build: Annotated[bool, typer.Option("--no-build", help="Propose it with no build.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Have the next pass make a bump anew, even one whose request was closed."""
    from patchhub.service.bot import bumps

    it = call(bumps.retry, package, version, build=not no_build)
    step = f"patchhub nightly {it.package}{server_option()}"
    show(it, f"The next pass makes the bump to {it.version} anew. `{step}` runs one.", as_json=as_json)
