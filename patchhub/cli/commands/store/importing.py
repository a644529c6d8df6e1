"""`patchhub import`: load package definitions into the store."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.backend import call
from patchhub.cli.commands.files.refresh import DryRun, Package, Repo
from patchhub.cli.options import absolute_location, given_options, show, text_option
from patchhub.cli.output import JsonFlag, examples

if TYPE_CHECKING:
    from patchhub.packaging.model import Remark
    from patchhub.service.importing.model import Imported, ImportedPackage

commands = typer.Typer()


@commands.command(
    "import",
    epilog=examples(
        "patchhub import pkgs/development/python-modules/apex/default.nix",
        "patchhub import pkgs/development/cuda-modules --dry-run",
        "patchhub import vmaf-feedstock",
        "patchhub import buildroot/package/busybox",
        "patchhub nix import default.nix --git ~/src/vmaf",
        "patchhub import debian/patches --name tvm --base 0.7.0 --git https://github.com/apache/tvm",
    ),
)
def import_(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="FILE_OR_TREE",
            help="A Nix file, conda recipe, Buildroot package or quilt series, or a folder of them.",
            show_default=False,
        ),
    ],
    package: Package = None,
    name: Annotated[
        str | None, text_option("NAME", "The name for the package. By default its own.", "--name")
    ] = None,
    git: Repo = None,
    pypi: Annotated[str | None, text_option("NAME", "A PyPI project as the source.", "--pypi")] = None,
    tarball: Annotated[
        str | None, text_option("URL", "An address with {version} as the source.", "--tarball")
    ] = None,
    base: Annotated[
        str | None, text_option("VERSION", "The release that the patches are for.", "--base")
    ] = None,
    substitutions: Annotated[bool, typer.Option(help="Import literal substituteInPlace commands.")] = True,
    partial: Annotated[
        bool, typer.Option("--partial", help="Load a package even without its unreadable patches.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Let the files win wherever the store differs.")
    ] = False,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Load packages with their patches and conditions. It runs none of their code, and needs no network."""
    from patchhub.service.core.inputs import validate
    from patchhub.service.importing.load import import_path
    from patchhub.service.importing.model import ImportOptions

    named = given_options(
        package=package,
        name=name,
        git=absolute_location(git),
        pypi=pypi,
        tarball=absolute_location(tarball),
        base=base,
    )
    flags = given_options(substitutions=substitutions, partial=partial, force=force, dry_run=dry_run)
    done = call(import_path, path, validate(ImportOptions, named | flags))
    show(done, "\n".join(_imported(done)), as_json=as_json, needs_person=done.needs_person)


def _imported(done: "Imported") -> Iterator[str]:
    for package in done.packages:
        yield from _package(package)
    yield from _remarks(done.remarks, "")
    remarks = [*done.remarks, *(it for package in done.packages for it in package.remarks)]
    counts = {
        "loaded": sum(len(it.patches) for it in done.packages if it.status == "loaded"),
        "ready to load": sum(len(it.patches) for it in done.packages if it.status == "ready"),
        "held": sum(len(it.patches) for it in done.packages if it.status == "held"),
        "unread": sum(it.kind == "unread" for it in remarks),
        "left in the expression": sum(it.kind == "left" for it in remarks),
    }
    totals = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    yield f"Entries: {totals}." if totals else "No patch was found."


def _package(it: "ImportedPackage") -> Iterator[str]:
    changes = ", ".join(["added"] if "added" in it.changes else it.changes) or "no change"
    state = {"loaded": changes, "ready": "ready to load", "held": "not loaded", "empty": "nothing to load"}
    yield f"{' '.join(filter(None, (it.name, it.version)))} ({it.file}): {state[it.status]}"
    for patch in it.patches:
        yield f"  {patch.name}{f'  when {patch.when}' if patch.when else ''}"
    yield from _remarks(it.remarks, "  ")
    for title, lines in (("note", it.notes), ("clash", it.clashes), ("held", it.problems)):
        yield from (f"  {title}: {line}" for line in lines)
    if it.clashes:
        yield "  The store's side of each clash stands. --force takes the file's."


def _remarks(remarks: Sequence["Remark"], indent: str) -> Iterator[str]:
    return (f"{indent}{it.file}:{it.line}: {it.kind}: {it.message}" for it in remarks)
