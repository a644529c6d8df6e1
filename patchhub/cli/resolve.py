"""`patchhub resolve`."""

from pathlib import Path
from typing import Annotated

import typer

from patchhub.cli.options import Cuda, Cudnn, Package, Version, With, axis_pairs, open_hub, show, text
from patchhub.cli.output import JsonFlag, examples, progress
from patchhub.errors import InputError

commands = typer.Typer()


@commands.command(
    epilog=examples(
        "patchhub resolve pycuda 2025.1.1 --cuda 13.0",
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
        Path | None, text("DIR", "Write numbered patches and a quilt series file here.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the patches that a version needs with a toolchain: the whole series, or a refusal."""
    from patchhub.cli import words
    from patchhub.conditions.values import read_axes
    from patchhub.service import resolve as service

    if output and output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(
            f"{output} is not an empty folder.", hint="Name a new one, so that no stale patch is mixed in."
        )
    hub = open_hub()
    found = service.resolve(hub, package, version, read_axes(axis_pairs(cuda, cudnn, more)))
    if output:
        output.mkdir(parents=True, exist_ok=True)
        for name, data in service.as_files(hub, found).items():
            (output / name).write_bytes(data)
    if not as_json:
        notes = [*found.warnings, *(f"Left out {it.name}. {it.reason}" for it in found.left_out)]
        for note in notes + [f"{found.package} {found.version} needs no patch."] * (not found.patches):
            progress(note)
    show(found, words.resolution(found), as_json=as_json)
