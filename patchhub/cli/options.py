"""Arguments and helpers that the commands share."""

import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from patchhub.cli.output import answer
from patchhub.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel


def _require_name(value: str | None) -> str | None:
    """An unset shell variable must not be taken to mean every package."""
    if value is not None and not (value.strip() and value.strip().isprintable()):
        raise typer.BadParameter(f"{value!r} is not a valid name.")
    return value and value.strip()


def _name_argument(metavar: str, help_text: str) -> object:
    return typer.Argument(metavar=metavar, help=help_text, callback=_require_name, show_default=False)


Package = Annotated[str, _name_argument("PACKAGE", "From `package list`.")]
AnyPackage = Annotated[str | None, _name_argument("[PACKAGE]", "Every package if left out.")]
PatchName = Annotated[str, _name_argument("PATCH", "The patch's name.")]
AnyPatch = Annotated[str | None, _name_argument("[PATCH]", "The patch's name.")]
NewName = Annotated[str, _name_argument("NEW_NAME", "Letters, digits and . _ + -")]
Version = Annotated[str, _name_argument("VERSION", "A release, from `release list`.")]
Cuda = Annotated[list[str] | None, typer.Option("--cuda", metavar="V", help="A version, or `none`.")]
Cudnn = Annotated[list[str] | None, typer.Option("--cudnn", metavar="V", help="A version, or `none`.")]
With = Annotated[
    list[str] | None,
    typer.Option("--with", metavar="AXIS=V", help="Any other axis, or a bare flag. Repeat it."),
]
Limit = Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="How many to show, newest first.")]


def text_option(metavar: str, help_text: str, *names: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        *names, metavar=metavar, help=help_text, show_default=False
    )
    return option


def format_time(time: datetime) -> str:
    """In UTC, as the schedule is."""
    return f"{time:%Y-%m-%d %H:%M}"


def absolute_location(location: str | None) -> str | None:
    """Make a relative path absolute, since a server has a different working directory."""
    from patchhub.service.packages.packages import absolute_path

    return location and absolute_path(location.strip(), Path.cwd())


def axis_pairs(
    cuda: Sequence[str] | None, cudnn: Sequence[str] | None, more: Sequence[str] | None
) -> list[tuple[str, str]]:
    from patchhub.conditions.values import split_axis

    return [
        *(("cuda", it) for it in cuda or ()),
        *(("cudnn", it) for it in cudnn or ()),
        *map(split_axis, more or ()),
    ]


def given_options(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def show(outcome: "BaseModel", text: str, *, as_json: bool, needs_person: bool = False) -> None:
    answer(outcome.model_dump(mode="json"), text, as_json=as_json, needs_person=needs_person)


def show_all(key: str, items: Sequence["BaseModel"], text: str, *, as_json: bool) -> None:
    answer({key: [item.model_dump(mode="json") for item in items]}, text, as_json=as_json)


def open_input(path: Path) -> IO[bytes]:
    """A file, or standard input for `-`."""
    try:
        return sys.stdin.buffer if str(path) == "-" else path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", hint="Check the path.") from None


def read_input(path: Path) -> bytes:
    """Read a patch, up to one byte past the size limit."""
    from patchhub.diff.limits import MAX_BYTES

    with open_input(path) as stream:
        return stream.read(MAX_BYTES + 1)


def read_file(path: Path) -> bytes:
    with open_input(path) as stream:
        return stream.read()
