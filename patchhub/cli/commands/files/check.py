"""`patchhub check`: audit the patches of a packaging tree, with no database."""

import json
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from patchhub.cli.options import text_option
from patchhub.cli.output import JsonFlag, answer, examples, progress
from patchhub.errors import InputError

commands = typer.Typer()


class Format(StrEnum):
    TEXT = "text"
    GITHUB = "github"
    GITLAB = "gitlab"


@commands.command(
    epilog=examples(
        "patchhub check .",
        "patchhub check . --since origin/main --format github",
        "patchhub check package --offline",
        "patchhub check package/busybox --repo ~/src/busybox --latest",
    )
)
def check(
    path: Annotated[
        Path,
        typer.Argument(metavar="PATH", help="A packaging repository, or a part of one.", show_default=False),
    ],
    changed: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]...", help="Only the packages that these files touch.", show_default=False
        ),
    ] = None,
    since: Annotated[
        str | None, text_option("REV", "Only the packages touched since the branch left REV.", "--since")
    ] = None,
    repo: Annotated[
        list[str] | None,
        text_option("[NAME=]REPO", "A clone in place of a package's source. Repeat it.", "--repo"),
    ] = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Download nothing: try patches only on a local --repo.")
    ] = False,
    latest: Annotated[
        bool, typer.Option("--latest", help="Also say which patches the newest release has.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 for warnings, and for what was not checked.")
    ] = False,
    trust: Annotated[
        bool, typer.Option("--trust", help="Let definitions name private hosts, and files outside the tree.")
    ] = False,
    jobs: Annotated[int, typer.Option("--jobs", min=1, max=64, help="How many packages at once.")] = 4,
    form: Annotated[
        Format, typer.Option("--format", help="Annotations for GitHub, or Code Quality JSON for GitLab.")
    ] = Format.TEXT,
    as_json: JsonFlag = False,
) -> None:
    """Find patches that do not apply, that upstream has, or that no build uses. It needs no database."""
    from patchhub.packaging.check import run

    if as_json and form != Format.TEXT:
        raise InputError(f"--json and --format {form} both choose the output.", hint="Leave one out.")
    if since == "":
        raise InputError("--since is empty.", hint="Name a commit, or leave the option out.")
    options = run.CheckOptions(since, changed or (), _repos(repo or []), offline, latest, trust, jobs)
    # GitHub reads commands from standard error too, and a progress line quotes the tree's addresses.
    report = run.check(path, options, (lambda _: None) if form == Format.GITHUB else progress)
    code = report.exit_code(strict=strict)
    if form == Format.GITLAB:
        progress(report.text())
        text = json.dumps(report.gitlab(), indent=2)
    else:
        text = report.github() if form == Format.GITHUB else report.text()
    answer(report.as_json() | {"needs_person": code == 1}, text, as_json=as_json)
    raise typer.Exit(code)


def _repos(options: list[str]) -> dict[str, str]:
    repos: dict[str, str] = {}
    for option in options:
        named = re.fullmatch(r"([\w.+-]+)=(.+)", option)
        name, repo = named.groups() if named else ("", option)
        if name in repos:
            raise InputError("--repo is given twice for one package.", hint="Write each as NAME=REPO.")
        repos[name] = str(Path(repo).expanduser()) if repo.startswith("~") else repo
    return repos
