"""`patchhub package`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from patchhub.cli.backend import call
from patchhub.cli.confirming import DryRun, Yes, confirm, show_preview
from patchhub.cli.options import (
    Cuda,
    Cudnn,
    NewName,
    Package,
    With,
    absolute_location,
    axis_pairs,
    given_options,
    read_file,
    show,
    show_all,
    text_option,
)
from patchhub.cli.output import JsonFlag, examples
from patchhub.errors import InputError

commands = typer.Typer()
package = typer.Typer(help="Add, change, remove and show packages.", no_args_is_help=True)
commands.add_typer(package, name="package")

Git = Annotated[str | None, text_option("URL_OR_PATH", "A git repository. A local one is only read.")]
PyPI = Annotated[str | None, text_option("NAME", "A PyPI project with sdists.", "--pypi")]
Tarball = Annotated[str | None, text_option("URL", "An archive's address, with {version} in it.")]
Tags = Annotated[
    str | None,
    text_option("PATTERN", "Release tags, such as 'rel/{version}'. By default v1.2, 1.2 and NAME-1.2."),
]
Branch = Annotated[str | None, text_option("NAME", "A branch to watch beside the releases.")]
Subdir = Annotated[str | None, text_option("PATH", "The package's folder in a monorepo.")]
Scheme = Annotated[
    str | None, text_option("NAME", "dotted, pep440 (the default for PyPI), conda, debian, buildroot or nix.")
]
Description = Annotated[str | None, text_option("TEXT", "What the package is.")]
Maintainers = Annotated[list[str] | None, text_option("NAME", "Repeat it for each.", "--maintainer")]
Watch = Annotated[str | None, text_option("CONDITION", "The releases to watch, such as 'version >= 2'.")]
Manual = Annotated[
    bool | None,
    typer.Option(
        "--manual-accept/--auto-accept", help="Serve a rebased patch only once accepted.", show_default=False
    ),
]
Matrix = Annotated[
    list[str] | None, text_option("AXIS=V,V", "What the nightly pass builds; `AXIS=` removes one.")
]
Recipe = Annotated[Path | None, text_option("FILE", "A build recipe in TOML.")]


def read_recipe(path: Path) -> dict[str, object]:
    """Read a recipe file. Its keys may be at the top level or under [build]."""
    from patchhub.service.catalog.reading import read_toml

    table = read_toml(read_file(path))
    recipe: dict[str, object] = table["build"] if isinstance(table.get("build"), dict) else table
    if (nix := recipe.get("nix")) and isinstance(nix, str):
        recipe["nix"] = absolute_nix_path(nix, path.absolute().parent)
    return recipe


def absolute_nix_path(definition: str, folder: Path) -> str:
    """Make a relative path absolute. As in Nix, a bare word such as `nixpkgs` is a flake's name."""
    scheme, place, rest = re.split(r"^(path:|)([^#?]*)", definition.strip(), maxsplit=1)[1:]
    is_path = scheme or not place or place.startswith((".", "~")) or place.endswith(".nix")
    if ":" in place or not (is_path or ("/" in place and (folder / place).exists())):
        return definition.strip()
    return f"{scheme}{os.path.normpath(folder / os.path.expanduser(place))}{rest}"  # noqa: PTH111


def _matrix(options: list[str]) -> dict[str, list[str] | None]:
    if bare := [option for option in options if "=" not in option]:
        raise InputError(f"--matrix {bare[0]} has no values.", hint="Write it as in cuda=12.8,13.0.")
    pairs = (option.partition("=") for option in options)
    return {axis.strip().lower(): values.split(",") if values else None for axis, _, values in pairs}


@package.command(
    "add",
    epilog=examples(
        "patchhub package add vmaf --git https://github.com/Netflix/vmaf",
        "patchhub package add pycuda --pypi pycuda --matrix cuda=12.8,13.0",
        "patchhub package add zlib --tarball 'https://zlib.net/fossils/zlib-{version}.tar.gz'",
    ),
)
def add(
    name: Annotated[str, typer.Argument(metavar="NAME", show_default=False)],
    git: Git = None,
    pypi: PyPI = None,
    tarball: Tarball = None,
    tags: Tags = None,
    branch: Branch = None,
    subdir: Subdir = None,
    scheme: Scheme = None,
    description: Description = None,
    maintainers: Maintainers = None,
    watch: Watch = None,
    manual_accept: Manual = None,
    matrix: Matrix = None,
    recipe: Recipe = None,
    as_json: JsonFlag = False,
) -> None:
    """Add a package, and list its releases."""
    from patchhub.service.core.inputs import NewPackage, validate
    from patchhub.service.packages import packages, releases

    settings = given_options(
        name=name,
        upstream=given_options(
            git=absolute_location(git),
            pypi=pypi,
            tarball=absolute_location(tarball),
            tags=tags,
            branch=branch,
            subdir=subdir,
        ),
        scheme=scheme,
        description=description,
        maintainers=maintainers,
        watch=watch,
        manual_accept=manual_accept,
        matrix=matrix and _matrix(matrix),
        build=recipe and read_recipe(recipe),
    )
    added = call(packages.add, validate(NewPackage, settings))
    found = call(releases.list_releases, added.name)
    state = (
        f"Its newest release is {found[0].version}, of {len(found)}." if found else "It lists no release yet."
    )
    if added.upstream.git and not found:
        state += (
            f"\nTrack a branch: patchhub package set {added.name} --branch NAME"
            f"\nOr pin a commit: patchhub release pin {added.name} VERSION --commit REV"
        )
    show(added, f"Added {added.name}. {added.problem or state}", as_json=as_json)


@package.command(
    "set",
    epilog=examples(
        "patchhub package set vmaf --git ~/src/vmaf", "patchhub package set pycuda --matrix cuda=12.9,13.0"
    ),
)
def change(
    name: Package,
    git: Git = None,
    pypi: PyPI = None,
    tarball: Tarball = None,
    tags: Tags = None,
    branch: Branch = None,
    subdir: Subdir = None,
    scheme: Scheme = None,
    description: Description = None,
    maintainers: Maintainers = None,
    watch: Watch = None,
    manual_accept: Manual = None,
    matrix: Matrix = None,
    recipe: Recipe = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Change a package's settings. An empty value removes one."""
    from patchhub.builder.config import BuildConfig
    from patchhub.service.corrections.model import ChangePackage
    from patchhub.service.packages import packages

    places = {"git": absolute_location(git), "pypi": pypi, "tarball": absolute_location(tarball)}
    places = places if given_options(**places) else {}
    rest = {
        key: value or None for key, value in given_options(tags=tags, branch=branch, subdir=subdir).items()
    }
    changes = given_options(
        upstream=places | rest or None,
        scheme=scheme,
        description=description,
        maintainers=maintainers and list(filter(None, maintainers)),
        watch=watch,
        manual_accept=manual_accept,
        matrix=matrix and _matrix(matrix),
        build=recipe and dict.fromkeys(BuildConfig.model_fields) | read_recipe(recipe),
    )
    if dry_run:
        show_preview(name, ChangePackage(changes=changes), as_json=as_json)
    changed = call(packages.update, name, changes)
    show(changed, f"{changed.name} is up to date. {changed.problem}".strip(), as_json=as_json)


@package.command(epilog=examples("patchhub package rename pycdua pycuda"))
def rename(name: Package, to: NewName, dry_run: DryRun = False, as_json: JsonFlag = False) -> None:
    """Rename a package. Its tokens, webhooks and history follow."""
    from patchhub.service.core.inputs import validate
    from patchhub.service.corrections import model, packages

    if dry_run:
        show_preview(name, validate(model.RenamePackage, {"to": to}), as_json=as_json)
    done = call(packages.rename_package, name, to)
    show(done, done.message, as_json=as_json)


@package.command(epilog=examples("patchhub package remove pycdua", "patchhub package remove pycdua --yes"))
def remove(name: Package, yes: Yes = False, dry_run: DryRun = False, as_json: JsonFlag = False) -> None:
    """Remove a package, and free its name. Patches that were served stay at their hashes."""
    from patchhub.service.corrections import model, packages

    confirm(name, model.RemovePackage(), f"Remove {name}?", yes=yes, dry_run=dry_run, as_json=as_json)
    done = call(packages.remove_package, name)
    show(done, f"{done.message} To restore it: patchhub undo {done.package}", as_json=as_json)


@package.command(epilog=examples("patchhub package dismiss pycuda --cuda 11.0"))
def dismiss(
    name: Package, cuda: Cuda = None, cudnn: Cudnn = None, more: With = None, as_json: JsonFlag = False
) -> None:
    """Dismiss a trial: the builds and findings of a toolchain that is not in the matrix."""
    from patchhub.conditions.values import read_axes
    from patchhub.service.corrections import trials

    done = call(trials.dismiss_trial, name, read_axes(axis_pairs(cuda, cudnn, more), stored=True))
    show(done, done.message, as_json=as_json)


@package.command("list", epilog=examples("patchhub package list"))
def list_packages(as_json: JsonFlag = False) -> None:
    """List the packages."""
    from patchhub.cli import formatting
    from patchhub.service.packages import packages

    items = call(packages.list_packages).items
    rows = [(it.name, it.upstream.kind, it.upstream.location, it.problem and "unreachable") for it in items]
    show_all(
        "packages",
        items,
        formatting.table(rows, ("PACKAGE", "KIND", "UPSTREAM", "")) or "There are no packages.",
        as_json=as_json,
    )


@package.command("show", epilog=examples("patchhub package show pycuda"))
def show_package(name: Package, as_json: JsonFlag = False) -> None:
    """Show the watched releases against the patches and toolchains, and what needs a person."""
    from patchhub.cli import formatting
    from patchhub.service.status import status

    found = call(status.status, name)
    show(found, formatting.status(found), as_json=as_json)
