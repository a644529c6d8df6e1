"""A person's decisions: `accept`, `retire`, `edit` and `save`."""

from pathlib import Path
from typing import Annotated

import typer

from patchhub.cli.options import Package, PatchName, Version, open_hub, show, text
from patchhub.cli.output import JsonFlag, answer, examples
from patchhub.errors import InputError

commands = typer.Typer()

Verdict = Annotated[int | None, text("N", "The verdict that you read, from `patch show --on`.")]


@commands.command(
    epilog=examples(
        "patchhub patch show pycuda cuda-13 --on 2025.1.2", "patchhub accept pycuda cuda-13 2025.1.2"
    )
)
def accept(
    package: Package, name: PatchName, version: Version, verdict: Verdict = None, as_json: JsonFlag = False
) -> None:
    """Serve a proposal from this release on. A proposal to drop the patch retires it."""
    from patchhub.service import review

    decision = review.accept(open_hub(), package, name, version, verdict)
    show(decision, decision.message, as_json=as_json)


@commands.command(
    epilog=examples("patchhub retire pycuda cuda-13 --from 2025.1.2", "patchhub retire pycuda cuda-13 --undo")
)
def retire(
    package: Package,
    name: PatchName,
    since: Annotated[str | None, text("VERSION", "The first release without it, or `all`.", "--from")] = None,
    why: Annotated[str, text("TEXT", "For the record.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Serve it again.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Stop serving a patch from a release on. Its bytes stay."""
    from patchhub.service import patches

    if bool(since) == undo:
        raise InputError("Give either --from or --undo.", hint="`--from all` retires it from every release.")
    changed = patches.update(open_hub(), package, name, {"retired_from": since or "", "retired_why": why})
    show(
        changed,
        f"{changed.name} is " + ("served again." if undo else f"retired from {since}."),
        as_json=as_json,
    )


@commands.command(epilog=examples("patchhub edit apex cudnn-frontend 25.09 --dir work", "patchhub save work"))
def edit(
    package: Package,
    name: PatchName,
    version: Version,
    folder: Annotated[Path | None, text("DIR", "A new folder; by default PACKAGE-VERSION.", "--dir")] = None,
    verdict: Verdict = None,
    as_json: JsonFlag = False,
) -> None:
    """Open a git work tree with the earlier patches as commits, and this one's conflicts marked."""
    from patchhub.service import review

    folder = folder or Path(f"{package}-{version}".replace("/", "-"))
    conflicts = review.edit(open_hub(), package, name, version, folder, verdict)
    task = "Resolve the conflicts in:" + "".join(f"\n  {folder / path}" for path in conflicts) + "\nThen"
    words = f"{task if conflicts else f'Edit the files in {folder}, then'} run `patchhub save {folder}`."
    answer({"dir": str(folder.resolve()), "conflicts": conflicts}, words, as_json=as_json)


@commands.command(epilog=examples("patchhub save apex-25.09"))
def save(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The work tree from `edit`.")] = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Store what a work tree holds as the patch for its release. Later releases start from it."""
    from patchhub.service import review

    decision = review.save(open_hub(), folder)
    show(decision, decision.message, as_json=as_json)
