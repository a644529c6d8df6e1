"""Previewing a correction, and asking before a removal."""

import sys
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from patchhub.cli.backend import call
from patchhub.cli.options import show
from patchhub.cli.output import progress
from patchhub.errors import InputError, RefusedError

if TYPE_CHECKING:
    from patchhub.service.corrections.model import Correction
    from patchhub.service.corrections.preview import CorrectionPreview

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what it would do to the served series.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]


def _preview(package: str, correction: "Correction") -> tuple["CorrectionPreview", str]:
    from patchhub.service.corrections.preview import preview_correction
    from patchhub.service.status.findings import format_versions

    seen = call(preview_correction, package, correction)
    lines = [f"{format_versions(it.versions)}: {' '.join(it.changes)}" for it in seen.effects]
    for versions, state in ((seen.unchanged, "The series stays as it is."), (seen.untested, "Not compared.")):
        lines += [f"{format_versions(versions)}: {state}"] if versions else []
    return seen, "\n".join(
        [*(lines or ["No release is watched."]), *(f"warning: {it}" for it in seen.warnings)]
    )


def show_preview(package: str, correction: "Correction", *, as_json: bool) -> NoReturn:
    seen, text = _preview(package, correction)
    show(seen, f"{text}\nNothing was changed.", as_json=as_json)
    raise typer.Exit


def confirm(
    package: str, correction: "Correction", question: str, *, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Returns only if the correction is to be made."""
    if dry_run:
        show_preview(package, correction, as_json=as_json)
    if yes:
        return
    progress(_preview(package, correction)[1])
    ask(question)


def ask(question: str) -> None:
    if not sys.stdin.isatty():
        raise InputError("This needs confirmation. Nothing was changed.", hint="Add --yes.")
    if not typer.confirm(question, err=True):
        raise RefusedError("Nothing was changed.")
