"""`patchhub release`."""

from typing import Annotated

import typer

from patchhub.cli.backend import call
from patchhub.cli.confirming import DryRun, Yes, confirm
from patchhub.cli.options import (
    Package,
    Version,
    given_options,
    show,
    show_all,
    text_option,
)
from patchhub.cli.output import JsonFlag, examples

commands = typer.Typer()
release = typer.Typer(help="List, pin and drop a package's releases.", no_args_is_help=True)
commands.add_typer(release, name="release")


@release.command("list", epilog=examples("patchhub release list vmaf --refresh"))
def list_releases(
    name: Package,
    refresh: Annotated[bool, typer.Option("--refresh", help="Fetch the list from upstream first.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the known releases, newest first."""
    from patchhub.cli import formatting
    from patchhub.service.packages import releases

    items = call(releases.list_releases, name, ask_upstream=refresh)
    rows = []
    for it in items:
        marks = {
            "watched": it.watched,
            "pinned by hand": it.by_hand,
            "yanked": it.yanked,
            "gone": it.gone,
            f"moved to {(it.moved_to or '')[:12]}": it.moved_to,
        }
        rows.append(
            (
                it.version,
                it.kind,
                (it.sha256 or it.commit or "")[:12],
                ", ".join(mark for mark, on in marks.items() if on),
            )
        )
    show_all(
        "releases",
        items,
        formatting.table(rows, ("RELEASE", "KIND", "PIN", ""))
        or "No release is known. --refresh asks upstream.",
        as_json=as_json,
    )


@release.command(
    epilog=examples(
        "patchhub release pin vmaf 3.0.0-unstable-2025-06-01 --commit 8b2582db",
        "patchhub release pin vmaf 3.0.0    # follow a tag that upstream moved",
    )
)
def pin(
    name: Package,
    version: Version,
    commit: Annotated[str | None, text_option("REV", "A commit, tag or branch, as it is now.")] = None,
    sha256: Annotated[
        str | None, text_option("HASH", "The hash that the archive must have.", "--sha256")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Name a commit as a release, or follow a tag or archive that upstream has replaced."""
    from patchhub.service.core.inputs import PinnedRelease, validate
    from patchhub.service.packages import releases

    pinned = call(
        releases.pin,
        name,
        validate(PinnedRelease, given_options(version=version, commit=commit, sha256=sha256)),
    )
    show(pinned, f"{name} {pinned.version} is {pinned.sha256 or pinned.commit}.", as_json=as_json)


@release.command(epilog=examples("patchhub release drop vmaf 3.0.0-unstable-2025-06-01 --yes"))
def drop(
    name: Package, version: Version, yes: Yes = False, dry_run: DryRun = False, as_json: JsonFlag = False
) -> None:
    """Drop a release that was pinned by hand. If upstream has that version, it is upstream's again."""
    from patchhub.service.corrections import model, releases

    question = f"Drop the pin of {version}?"
    confirm(name, model.DropRelease(version=version), question, yes=yes, dry_run=dry_run, as_json=as_json)
    done = call(releases.drop_release, name, version)
    undo = f"patchhub undo {done.package} --release {version}"
    show(done, f"{done.message} To restore the pin: {undo}", as_json=as_json)
