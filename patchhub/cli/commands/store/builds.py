"""Commands that compile, or show the results of builds."""

from pathlib import Path
from typing import Annotated

import typer

from patchhub.cli.backend import call
from patchhub.cli.commands.store.packages import absolute_nix_path, read_recipe
from patchhub.cli.options import (
    Cuda,
    Cudnn,
    Package,
    PatchName,
    Version,
    With,
    axis_pairs,
    given_options,
    read_file,
    show,
    text_option,
)
from patchhub.cli.output import JsonFlag, answer, examples

commands = typer.Typer()

Recipe = Annotated[Path | None, text_option("FILE", "Recipe keys in TOML, added to the package's own.")]
Includes = Annotated[list[str] | None, text_option("DIR", "An include folder. Repeat it.", "--include", "-I")]
Flags = Annotated[list[str] | None, text_option("FLAG", "A flag for the C++ compiler. Repeat it.", "--flag")]
Conda = Annotated[list[str] | None, text_option("SPEC", "A conda-forge package. Repeat it.")]
PyPI = Annotated[list[str] | None, text_option("SPEC", "A wheel, for its headers. Repeat it.", "--pypi")]
Command = Annotated[str | None, text_option("SHELL", "A full build, in place of the touched files.")]
Nix = Annotated[str | None, text_option("FILE_OR_FLAKE#ATTR", "A Nix derivation, as the full build.")]


def _recipe(file: Path | None, **options: object) -> dict[str, object]:
    from patchhub.service.builds.verify import extend_recipe

    return extend_recipe(read_recipe(file) if file else {}, given_options(**options))


@commands.command(
    epilog=examples(
        "patchhub verify pycuda 2025.1.1 --cuda 13.0",
        "patchhub verify pycuda 2025.1.1 --cuda 12.9 --cuda 13.0 --flag=-std=c++17",
        "patchhub verify oven 1.0 --nix ./default.nix#oven",
    )
)
def verify(
    package: Package,
    version: Version,
    cuda: Cuda = None,
    cudnn: Cudnn = None,
    more: With = None,
    recipe: Recipe = None,
    includes: Includes = None,
    flags: Flags = None,
    conda: Conda = None,
    pypi: PyPI = None,
    command: Command = None,
    nix: Nix = None,
    as_json: JsonFlag = False,
) -> None:
    """Compile a release with and without its patches, in a container.

    An axis that is repeated gives several builds; one that is left out takes the package's matrix.
    """
    from patchhub.cli.live_runs import execute, print_and_exit
    from patchhub.service.builds import verify as service
    from patchhub.service.core.inputs import validate

    axes: dict[str, list[str]] = {}
    for axis, value in axis_pairs(cuda, cudnn, more):
        axes.setdefault(axis, []).append(value)
    additions = _recipe(
        recipe,
        includes=includes,
        flags=flags,
        conda=conda,
        pypi=pypi,
        command=command,
        nix=nix and absolute_nix_path(nix, Path.cwd()),
    )
    request = validate(service.BuildRequest, given_options(version=version, axes=axes, recipe=additions))
    print_and_exit(execute(package, request), as_json=as_json)


@commands.command(
    epilog=examples(
        "patchhub bisect pycuda cuda-13 --axis cuda", "patchhub bisect p fix --axis cudnn --values 8.9,9.10"
    )
)
def bisect(
    package: Package,
    name: PatchName,
    axis: Annotated[str, typer.Option("--axis", metavar="AXIS", help="The axis to search.")] = "cuda",
    version: Annotated[
        str | None,
        text_option("VERSION", "The release to compile; by default the patch's base.", "--version"),
    ] = None,
    values: Annotated[
        str | None, text_option("V,V", "The values to search; by default all that can be installed.")
    ] = None,
    cuda: Cuda = None,
    cudnn: Cudnn = None,
    more: With = None,
    recipe: Recipe = None,
    as_json: JsonFlag = False,
) -> None:
    """Find by compiling which values of an axis need a patch, and suggest its condition."""
    from patchhub.cli.live_runs import execute, print_and_exit
    from patchhub.conditions.values import read_axes
    from patchhub.service.builds import bisect as service
    from patchhub.service.core.inputs import validate

    asked = given_options(
        patch=name,
        axis=axis,
        version=version,
        values=values.split(",") if values else [],
        axes=read_axes(axis_pairs(cuda, cudnn, more)),
        recipe=_recipe(recipe),
    )
    print_and_exit(execute(package, validate(service.BisectRequest, asked)), as_json=as_json)


@commands.command(
    epilog=examples(
        "patchhub build 12", "patchhub build 12 --log", "patchhub build 12 --recipe > recipe.toml"
    )
)
def build(
    number: Annotated[int, typer.Argument(metavar="NUMBER", min=1, max=2**31 - 1, show_default=False)],
    log: Annotated[bool, typer.Option("--log", help="Print the whole log.")] = False,
    recipe: Annotated[
        bool, typer.Option("--recipe", help="Print the dependencies that it found, as a recipe.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show a build: its errors, what it checked, and the commands that reproduce it."""
    from patchhub.builder.dependencies.recipe import as_recipe
    from patchhub.cli import formatting
    from patchhub.service.builds import results

    found = call(results.get, number)
    if recipe:
        written = as_recipe(found.build.dependencies)
        answer(
            {"recipe": written},
            written.rstrip() or "# The build needed no dependency beyond its recipe.",
            as_json=as_json,
        )
        return
    if log:
        found.build = found.build.model_copy(update={"log": call(results.log, number)})
    checked = ", ".join(found.build.checked) or "nothing"
    summary = f"{formatting.build(found, found.label, most=None)}\n    checked: {checked}"
    show(found, found.build.log if log else f"{summary}\n\n{found.build.reproduce}".rstrip(), as_json=as_json)


@commands.command(epilog=examples("patchhub diagnose build.log", "nix log .#pycuda | patchhub diagnose -"))
def diagnose(
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="A file, or - for standard input.", show_default=False)
    ],
    as_json: JsonFlag = False,
) -> None:
    """Rank the stored patches whose symptoms appear in a build or crash log."""
    from patchhub.service.builds import diagnose as service

    found = call(service.diagnose, read_file(log))
    lines = [
        f"{it.package} {it.patch}  (score {it.score:.2f}; when {it.when or 'always'}"
        f"{it.retired_from and '; retired from '}{it.retired_from})\n    {it.line[:200]}"
        for it in found.matches
    ]
    show(found, "\n".join(lines) or "No stored patch has these symptoms.", as_json=as_json)
