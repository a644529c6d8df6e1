"""`patchhub resolve`."""

from pathlib import Path
from typing import Annotated

import typer

from patchhub.cli.backend import call
from patchhub.cli.options import Cuda, Cudnn, Package, Version, With, axis_pairs, show, text_option
from patchhub.cli.output import JsonFlag, examples, progress

commands = typer.Typer()


@commands.command(
    epilog=examples(
        "patchhub resolve pycuda 2025.1.1 --cuda 13.0",
        "patchhub resolve pycuda 2025.1.1 --cuda 13.0 --require-verified --server https://patches.example.org",
        "patchhub resolve apex 25.09 --with cudnn-frontend=1.16 --output series",
    )
)
def resolve(
    package: Package,
    version: Version,
    cuda: Cuda = None,
    cudnn: Cudnn = None,
    more: With = None,
    output: Annotated[
        Path | None, text_option("DIR", "Write numbered patches and a quilt series file here.")
    ] = None,
    require_verified: Annotated[
        bool,
        typer.Option(
            "--require-verified", help="Refuse a series that has passed no build with these values."
        ),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the patches that a version needs with a toolchain: the whole series, or a refusal."""
    from patchhub.cli import formatting
    from patchhub.conditions.values import read_axes
    from patchhub.files import write_files
    from patchhub.quilt_output import as_series, require_empty
    from patchhub.service.patches import patches
    from patchhub.service.serving import resolve as service

    if output:
        require_empty(output)
    axes = read_axes(axis_pairs(cuda, cudnn, more))
    found = call(service.resolve, package, version, axes, require_verified=require_verified)
    if output:
        series = as_series((it.name, call(patches.content, it.sha256)) for it in found.patches)
        write_files({output / name: data for name, data in series.items()})
    if not as_json:
        notes = [*found.warnings, *(f"Left out {it.name}. {it.reason}" for it in found.left_out)]
        notes += [f"This series passed build {found.build}."] * bool(found.build)
        for note in notes + [f"{found.package} {found.version} needs no patch."] * (not found.patches):
            progress(note)
    show(found, formatting.resolution(found), as_json=as_json)
