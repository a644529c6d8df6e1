"""`patchhub toolchain`: what the builder has installed."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from patchhub import settings
from patchhub.cli.output import JsonFlag, answer, examples, progress

if TYPE_CHECKING:
    from patchhub.builder.toolchains.cache import CachedToolchain

commands = typer.Typer()
toolchain = typer.Typer(help="List the toolchains that builds have installed.", no_args_is_help=True)
commands.add_typer(toolchain, name="toolchain")


@toolchain.command("list", epilog=examples("patchhub toolchain list", "patchhub toolchain list --axis cuda"))
def list_toolchains(
    axis: Annotated[
        str,
        typer.Option("--axis", metavar="AXIS", help="List the versions of this axis that can be installed."),
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """List the installed toolchains, last used first."""
    from patchhub.builder import Builder
    from patchhub.builder.toolchains.cache import Cache

    if axis:
        versions = Builder(settings.cache(), progress=progress).versions(axis)
        answer({"axis": axis, "versions": versions}, "\n".join(versions), as_json=as_json)
        return
    entries = Cache(settings.cache()).entries()
    text = _table(entries) if entries else "No toolchain is installed. A build installs what it needs."
    answer({"toolchains": [_data(entry) for entry in entries]}, text, as_json=as_json)


def _data(entry: "CachedToolchain") -> dict[str, object]:
    used = datetime.fromtimestamp(entry.used, UTC).isoformat(timespec="seconds")
    return entry.toolchain.model_dump(exclude={"asked", "libraries", "mounts", "links", "env"}) | {
        "used": used,
        "bytes": entry.size,
    }


def _table(entries: "list[CachedToolchain]") -> str:
    rows = [f"{'KEY':12}  {'LAST USED':10}  {'SIZE':>8}  {'CONTAINER':10}  {'GCC':7}  AXES"]
    for entry in entries:
        it, used = entry.toolchain, datetime.fromtimestamp(entry.used, UTC)
        rows.append(
            f"{it.key[:12]}  {used:%Y-%m-%d}  {entry.size / 1e6:5.0f} MB  {it.container:10}  "
            f"{it.tools.get('gcc', ''):7}  {it.title}"
        )
    return "\n".join(rows)
