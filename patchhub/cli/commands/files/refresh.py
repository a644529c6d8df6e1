"""`patchhub refresh` and `patchhub nix refresh`: edit a package definition in place, with no database."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.commands.files.rebase import ResolverOption
from patchhub.cli.options import text_option
from patchhub.cli.output import JsonFlag, answer, examples, progress
from patchhub.errors import InputError, PatchhubError

if TYPE_CHECKING:
    from patchhub.packaging.refresh.options import RefreshOptions

commands = typer.Typer()
nix_commands = typer.Typer()

DryRun = Annotated[bool, typer.Option("--dry-run", help="Report, and change nothing.")]
Package = Annotated[str | None, text_option("NAME", "Which package, if the file has several.", "--package")]
Repo = Annotated[
    str | None, text_option("URL_OR_PATH", "A git repository, such as a clone, in place of the source.")
]
Since = Annotated[
    str | None,
    text_option("VERSION", "What the patches are for. By default the definition's version.", "--from"),
]
Accept = Annotated[
    list[str] | None,
    text_option(
        "PATCH", "Take this patch's proposal, or with PATCH:NAME that candidate. Repeat it.", "--accept"
    ),
]
Partial = Annotated[
    bool, typer.Option("--partial", help="Write the safe changes even if a patch needs a person.")
]
WorkTree = Annotated[
    Path | None,
    typer.Option("--work-tree", metavar="DIR", help="Open a patch that needs a person in this new folder."),
]
_ONTO = "The version, tag or commit to go to; `latest` is the newest final release."


@commands.command(
    epilog=examples(
        "patchhub refresh pkgs/by-name/li/libvmaf --onto latest",
        "patchhub refresh recipe/meta.yaml --onto 2.28.7 --repo ~/src/nccl --dry-run",
        "patchhub refresh recipe/meta.yaml --onto latest --verify --cuda 12.9",
        "patchhub refresh package/busybox --onto 1.37.0 --work-tree /tmp/conflict",
        "patchhub refresh --continue /tmp/conflict",
    )
)
def refresh(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="PATH",
            help="A package definition or its folder. With --continue, the work tree.",
            show_default=False,
        ),
    ],
    onto: Annotated[str | None, text_option("VERSION", _ONTO, "--onto")] = None,
    since: Since = None,
    repo: Repo = None,
    package: Package = None,
    accept: Accept = None,
    resolver: ResolverOption = None,
    partial: Partial = False,
    work_tree: WorkTree = None,
    resume: Annotated[
        bool, typer.Option("--continue", help="Take the edits in a work tree, and go on with its refresh.")
    ] = False,
    verify: Annotated[
        bool,
        typer.Option(
            "--verify", help="Compile the bump or the candidates first; write nothing if that fails."
        ),
    ] = False,
    cuda: Annotated[
        str | None, text_option("V", "The CUDA version for --verify, or `none`.", "--cuda")
    ] = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Finish a version bump in place: the patches, the version and the hash. It needs no database."""
    from dataclasses import replace

    from patchhub.conditions.values import read_axes
    from patchhub.packaging.refresh.options import RefreshOptions

    if resume:
        from patchhub.packaging.refresh.work_tree import resume as read_work_tree

        if onto or since or repo or package or work_tree:
            raise InputError("--continue takes its options from the work tree.", hint="Leave the others out.")
        path, options = read_work_tree(path)
        options = replace(options, accept=[*options.accept, *(accept or ())], dry_run=dry_run)
        options = replace(options, partial=options.partial or partial)
    elif onto:
        options = RefreshOptions(
            onto, since, repo, package, accept or (), partial, dry_run, work_tree=work_tree
        )
    else:
        raise InputError("The release to go to is missing.", hint="Add --onto VERSION, or --onto latest.")
    options = replace(options, verify=options.verify or verify, remembers=True)
    options = options if resolver is None else replace(options, resolver=resolver)
    if cuda is not None:
        if not options.verify:
            raise InputError("--cuda chooses the toolchain of a build.", hint="Add --verify.")
        options = replace(options, axes=read_axes([("cuda", cuda)]))
    _refresh(path, options, as_json=as_json)


@nix_commands.command(
    "refresh",
    epilog=examples(
        "patchhub nix refresh pkgs/by-name/li/libvmaf/package.nix --onto 3.1.0",
        "patchhub nix refresh default.nix --repo ~/src/apex --onto master --dry-run",
        "patchhub nix refresh default.nix --from 1.4 --onto 1.5 --accept fix-build",
    ),
)
def refresh_patches(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The package's Nix file.", show_default=False)],
    onto: Annotated[str, text_option("VERSION", _ONTO, "--onto")],
    since: Since = None,
    repo: Repo = None,
    package: Package = None,
    accept: Accept = None,
    partial: Partial = False,
    work_tree: WorkTree = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Rebase an expression's patches in place, and leave its version and hash alone. It needs no database."""
    from patchhub.packaging.refresh.options import RefreshOptions

    options = RefreshOptions(
        onto, since, repo, package, accept or (), partial, dry_run, patches_only=True, work_tree=work_tree
    )
    _refresh(file, options, as_json=as_json)


def _refresh(path: Path, options: "RefreshOptions", *, as_json: bool) -> None:
    from patchhub.packaging.refresh import run

    report = run.refresh(path, options, progress)
    is_fault = bool(report.build and report.build.result == "error")
    answer(
        report.as_json(),
        report.markdown(),
        as_json=as_json,
        needs_person=report.needs_person and not is_fault,
    )
    if is_fault:
        raise typer.Exit(PatchhubError.exit_code)
