"""A person's decisions: `accept`, `reject`, `undo`, `retire`, `edit` and `save`."""

from pathlib import Path
from typing import Annotated

import typer

from patchhub.cli.backend import call, server
from patchhub.cli.options import AnyPatch, Package, PatchName, Version, show, text_option
from patchhub.cli.output import JsonFlag, answer, examples
from patchhub.errors import InputError

commands = typer.Typer()

Verdict = Annotated[int | None, text_option("N", "The verdict that you read, from `patch show --on`.")]
Why = Annotated[str, text_option("TEXT", "The reason, which is stored.")]


@commands.command(
    epilog=examples(
        "patchhub patch show pycuda cuda-13 --on 2025.1.2", "patchhub accept pycuda cuda-13 2025.1.2"
    )
)
def accept(
    package: Package,
    name: PatchName,
    version: Version,
    verdict: Verdict = None,
    candidate: Annotated[
        str | None,
        text_option("ID", "Take this candidate, from `patch show --on`, in place of the proposal."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Serve a proposal from this release on. A proposal to drop the patch retires it."""
    from patchhub.service.decisions import review

    decision = call(review.accept, package, name, version, verdict, candidate)
    show(decision, decision.message, as_json=as_json)


@commands.command(
    epilog=examples("patchhub reject pycuda cuda-13 2025.1.2 --why 'It lands in the wrong function.'")
)
def reject(
    package: Package,
    name: PatchName,
    version: Version,
    verdict: Verdict = None,
    why: Why = "",
    as_json: JsonFlag = False,
) -> None:
    """Reject a proposal. The patch is then a conflict on every release with the same proposal."""
    from patchhub.service.decisions import review

    decision = call(review.reject, package, name, version, verdict, why)
    step = f"Next: patchhub edit {decision.package} {decision.patch} {decision.version}"
    show(decision, f"{decision.message}\n{step}", as_json=as_json)


@commands.command(
    epilog=examples(
        "patchhub undo pycuda cuda-13",
        "patchhub undo pycuda cuda-13 --change 41",
        "patchhub undo pycuda    # restore the removed package",
    )
)
def undo(
    package: Package,
    name: AnyPatch = None,
    change: Annotated[
        int | None, text_option("N", "From `patchhub history PACKAGE PATCH`; by default the newest decision.")
    ] = None,
    release: Annotated[str | None, text_option("VERSION", "Restore this release's dropped pin.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Undo a decision about a patch, or the removal of a patch, a pin or a package."""
    from patchhub.service.corrections import packages, releases
    from patchhub.service.decisions import undo as service

    if (release is not None) if name else (change is not None):
        raise InputError("--change needs a patch, and --release takes none.", hint="See --help.")
    if name:
        undone = call(service.undo, package, name, change)
        show(undone, undone.message, as_json=as_json)
        return
    done = (
        call(packages.restore_package, package)
        if release is None
        else call(releases.restore_release, package, release)
    )
    show(done, done.message, as_json=as_json)


@commands.command(
    epilog=examples("patchhub retire pycuda cuda-13 --from 2025.1.2", "patchhub retire pycuda cuda-13 --undo")
)
def retire(
    package: Package,
    name: PatchName,
    since: Annotated[
        str | None, text_option("VERSION", "The first release without it, or `all`.", "--from")
    ] = None,
    why: Why = "",
    undo: Annotated[bool, typer.Option("--undo", help="Serve it again.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Stop serving a patch from a release on. Its revisions stay downloadable."""
    from patchhub.service.patches import patches

    if bool(since) == undo:
        raise InputError("Give either --from or --undo.", hint="`--from all` retires it from every release.")
    changed = call(patches.update, package, name, {"retired_from": since or "", "retired_why": why})
    releases = "every release" if since == "all" else f"{changed.retired_from} on"
    state = "served again" if undo else f"retired from {releases}"
    show(changed, f"{changed.name} is {state}.", as_json=as_json)


@commands.command(epilog=examples("patchhub edit apex cudnn-frontend 25.09 --dir work", "patchhub save work"))
def edit(
    package: Package,
    name: PatchName,
    version: Version,
    folder: Annotated[
        Path | None, text_option("DIR", "A new folder; by default PACKAGE-VERSION.", "--dir")
    ] = None,
    verdict: Verdict = None,
    as_json: JsonFlag = False,
) -> None:
    """Open a git work tree with the earlier patches as commits, and this one's conflicts marked."""
    from patchhub.service.decisions import work_tree
    from patchhub.upstream.git import worktree

    folder = folder or Path(f"{package}-{version}".replace("/", "-"))
    worktree.require_free(folder)
    tree = call(work_tree.edit, package, name, version, verdict)
    work_tree.write_work_tree(tree, folder, server())
    conflicts = tree.conflicts
    task = "Resolve the conflicts in:" + "".join(f"\n  {folder / path}" for path in conflicts) + "\nThen"
    words = f"{task if conflicts else f'Edit the files in {folder}, then'} run `patchhub save {folder}`."
    words += "".join(f"\nLeft out unless you make its change elsewhere: {it}" for it in tree.left_out)
    answer(
        {"dir": str(folder.resolve()), "conflicts": conflicts, "left_out": tree.left_out},
        words,
        as_json=as_json,
    )


@commands.command(epilog=examples("patchhub save apex-25.09"))
def save(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The work tree from `edit`.")] = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Store a work tree's changes as the patch for its release. Later releases start from it."""
    from patchhub.service.decisions import work_tree
    from patchhub.upstream.git import worktree

    note, edited = work_tree.collect(folder)
    if note.server and not server():
        raise InputError(f"{folder} came from a server.", hint=f"Add --server {note.server}.")
    decision = call(work_tree.save, note.package, note.patch, edited)
    work_tree.keep_note(folder, note.model_copy(update={"stamp": decision.stamp}))
    if ignored := worktree.ignored_files(folder):
        decision.message += (
            f"\nLeft out, because git ignores them: {', '.join(ignored[:10])}. "
            "To keep one, run `git add -f` on it and save again."
        )
    show(decision, decision.message, as_json=as_json)
