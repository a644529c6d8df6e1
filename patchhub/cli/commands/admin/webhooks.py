"""`patchhub webhook`."""

from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.backend import call
from patchhub.cli.options import format_time, given_options, show, show_all, text_option
from patchhub.cli.output import JsonFlag, examples, progress

if TYPE_CHECKING:
    from patchhub.service.nightly.webhooks import WebhookView

commands = typer.Typer()
webhook = typer.Typer(help="Send each night's new findings to a URL.", no_args_is_help=True)
commands.add_typer(webhook, name="webhook")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The webhook's name.", show_default=False)]


@webhook.command(
    epilog=examples("patchhub webhook add chat https://chat.example.org/hooks/KEY --package pycuda")
)
def add(
    name: Name,
    url: Annotated[
        str, typer.Argument(metavar="URL", help="Each notice is POSTed here.", show_default=False)
    ],
    packages: Annotated[
        list[str] | None, text_option("PACKAGE", "Send only for this package. Repeat it.", "--package")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Add a webhook, and print its signing key. The key cannot be shown again."""
    from patchhub.service.core.inputs import validate
    from patchhub.service.nightly import webhooks

    made = call(
        webhooks.add, validate(webhooks.NewWebhook, given_options(name=name, url=url, packages=packages))
    )
    if not as_json:
        progress(f"The signing key of {name}. Save it now. `patchhub webhook ping {name}` tests the URL.")
    show(made, made.secret, as_json=as_json)


def _state(it: "WebhookView") -> str:
    last = it.last_error or (
        f"Delivered {format_time(it.delivered_at)}." if it.delivered_at else "Not used yet."
    )
    waiting = f" {it.waiting} waiting; next try {format_time(it.next_try)}." if it.next_try else ""
    return last + waiting + (f" {it.given_up} given up." if it.given_up else "")


@webhook.command("list", epilog=examples("patchhub webhook list"))
def list_webhooks(as_json: JsonFlag = False) -> None:
    """List the webhooks, each with its pending deliveries and its last error."""
    from patchhub.cli import formatting
    from patchhub.service.nightly import webhooks

    items = call(webhooks.list_webhooks)
    rows = [(it.name, it.url, ", ".join(it.packages) or "all", _state(it)) for it in items]
    table = formatting.table(rows, ("WEBHOOK", "URL", "PACKAGES", "STATE"))
    show_all("webhooks", items, table or "There are no webhooks.", as_json=as_json)


@webhook.command(epilog=examples("patchhub webhook ping chat"))
def ping(name: Name, as_json: JsonFlag = False) -> None:
    """Send a test message now. If it arrives, pending deliveries are retried at once."""
    from patchhub.service.nightly import webhooks

    tried = call(webhooks.ping, name)
    show(tried, tried.last_error or f"{name} received the test message.", as_json=as_json)
    raise typer.Exit(bool(tried.last_error))


@webhook.command(epilog=examples("patchhub webhook remove chat"))
def remove(name: Name, as_json: JsonFlag = False) -> None:
    """Remove a webhook, and its pending deliveries."""
    from patchhub.service.nightly import webhooks

    show(call(webhooks.remove, name), f"Removed {name}.", as_json=as_json)
