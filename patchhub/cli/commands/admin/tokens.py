"""`patchhub token`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.backend import call
from patchhub.cli.options import format_time, given_options, show, show_all, text_option
from patchhub.cli.output import JsonFlag, examples, progress

if TYPE_CHECKING:
    from patchhub.service.records.tokens import TokenView

commands = typer.Typer()
token = typer.Typer(help="Make, list and revoke a server's tokens.", no_args_is_help=True)
commands.add_typer(token, name="token")

Name = Annotated[str, typer.Argument(metavar="NAME", help="Who or what uses it.", show_default=False)]


@token.command(
    epilog=examples(
        "patchhub token create ci --days 90",
        "patchhub token create cuda-team --role maintainer --package pycuda --package apex",
    )
)
def create(
    name: Name,
    role: Annotated[
        str | None, text_option("ROLE", "reader (the default), maintainer or admin.", "--role")
    ] = None,
    packages: Annotated[
        list[str] | None, text_option("PACKAGE", "A package that it maintains. Repeat it.", "--package")
    ] = None,
    days: Annotated[
        int | None, text_option("N", "It expires after this many days. By default, never.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Create a token and print it. It cannot be shown again."""
    from patchhub.service.core.inputs import validate
    from patchhub.service.records import tokens

    new = validate(tokens.NewToken, given_options(name=name, role=role, packages=packages, days=days))
    secret = call(tokens.create, new)
    if not as_json:
        progress(f"The {new.role} token {name}. Keep it now: it cannot be shown again.")
    show(secret, secret.token, as_json=as_json)


def _state(it: "TokenView") -> str:
    if it.revoked_at:
        return f"revoked {format_time(it.revoked_at)}"
    if it.expires_at is None:
        return "valid"
    return f"{'valid until' if it.expires_at > datetime.now(UTC) else 'expired'} {format_time(it.expires_at)}"


@token.command("list", epilog=examples("patchhub token list"))
def list_tokens(as_json: JsonFlag = False) -> None:
    """List the tokens, with their roles and whether they still work."""
    from patchhub.cli import formatting
    from patchhub.service.records import tokens

    items = call(tokens.list_tokens)
    rows = [
        (it.name, it.role, ", ".join(it.packages), _state(it), format_time(it.created_at), it.created_by)
        for it in items
    ]
    head = ("TOKEN", "ROLE", "PACKAGES", "STATE", "MADE", "BY")
    show_all("tokens", items, formatting.table(rows, head) or "There are no tokens.", as_json=as_json)


@token.command(epilog=examples("patchhub token revoke ci"))
def revoke(name: Name, as_json: JsonFlag = False) -> None:
    """Revoke a token, so that it no longer works."""
    from patchhub.service.records import tokens

    show(call(tokens.revoke, name), f"Revoked {name}.", as_json=as_json)
