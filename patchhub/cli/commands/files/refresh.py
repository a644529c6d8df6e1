"""`patchhub nix refresh` and `patchhub nix import`: the commands that read Nix expressions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.backend import call
from patchhub.cli.options import absolute_location, given_options, show, text_option
from patchhub.cli.output import JsonFlag, answer, examples, progress

if TYPE_CHECKING:
    from patchhub.packaging.model import Remark
    from patchhub.service.importing.model import Imported, ImportedPackage

commands = typer.Typer()

DryRun = Annotated[bool, typer.Option("--dry-run", help="Report, and change nothing.")]
Derivation = Annotated[
    str | None, text_option("NAME", "The derivation, by its pname or attribute.", "--package")
]
Repo = Annotated[
    str | None, text_option("URL_OR_PATH", "A git repository, such as a clone, in place of `src`.")
]


@commands.command(
    epilog=examples(
        "patchhub nix refresh pkgs/by-name/li/libvmaf/package.nix --onto 3.1.0",
        "patchhub nix refresh default.nix --repo ~/src/apex --onto master --dry-run",
        "patchhub nix refresh default.nix --from 1.4 --onto 1.5 --accept fix-build",
    )
)
def refresh(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The package's Nix file.", show_default=False)],
    onto: Annotated[
        str, text_option("VERSION", "The version, tag or commit to carry the patches to.", "--onto")
    ],
    since: Annotated[
        str | None,
        text_option("VERSION", "What they were made for. By default the file's version, or found.", "--from"),
    ] = None,
    repo: Repo = None,
    package: Derivation = None,
    accept: Annotated[
        list[str] | None, text_option("PATCH", "Take this patch's proposal. Repeat it.", "--accept")
    ] = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="Write the safe changes even if a patch needs a person.")
    ] = False,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Rebase an expression's patches in place, and print a Markdown summary. It needs no database."""
    from patchhub.packaging.refresh import run

    options = run.RefreshOptions(onto, since, repo, package, accept or (), partial, dry_run)
    report = run.refresh(file, options, progress)
    answer(report.as_json(), report.markdown(), as_json=as_json, needs_person=report.needs_person)


@commands.command(
    "import",
    epilog=examples(
        "patchhub nix import pkgs/development/python-modules/apex/default.nix",
        "patchhub nix import pkgs/development/cuda-modules --dry-run",
        "patchhub nix import default.nix --git ~/src/vmaf",
        "patchhub nix import debian/patches --name tvm --base 0.7.0 --git https://github.com/apache/tvm",
    ),
)
def import_(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="FILE_OR_TREE",
            help="A Nix file, a folder of them, or a quilt series.",
            show_default=False,
        ),
    ],
    package: Derivation = None,
    name: Annotated[
        str | None, text_option("NAME", "The name for the package. By default its pname.", "--name")
    ] = None,
    git: Repo = None,
    pypi: Annotated[str | None, text_option("NAME", "A PyPI project in place of `src`.", "--pypi")] = None,
    tarball: Annotated[
        str | None, text_option("URL", "An address with {version} in place of `src`.", "--tarball")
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
    """Load packages with their patches and conditions. It runs no Nix code, and needs no network."""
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
