"""The output of every command: one JSON object or text, progress lines, and an exit code."""

import json
import sys
from collections.abc import Mapping
from typing import Annotated

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]


def examples(*commands: str) -> str:
    """The end of a command's --help."""
    return "\b\nExamples:\n" + "\n".join(f"  {command}" for command in commands)


def answer(data: Mapping[str, object], text: str, *, as_json: bool, needs_person: bool = False) -> None:
    if as_json or text:
        sys.stdout.write((json.dumps(data, indent=2) if as_json else printable(text)) + "\n")
        sys.stdout.flush()
    if needs_person:
        raise typer.Exit(1)


def progress(message: str) -> None:
    """Print to standard error, so that standard output holds only the result."""
    sys.stderr.write(printable(message) + "\n")
    sys.stderr.flush()


def printable(text: str) -> str:
    """Escape control characters and invalid bytes, so that upstream's text cannot control the terminal."""
    return "".join(
        char if char.isprintable() or char in "\n\t" else char.encode("unicode_escape").decode()
        for char in text
    )
