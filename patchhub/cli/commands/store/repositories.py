"""`patchhub packaging`."""

from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.backend import call, server_option
from patchhub.cli.confirming import Yes, ask
from patchhub.cli.options import absolute_location, format_time, given_options, show, show_all, text_option
from patchhub.cli.output import JsonFlag, examples

if TYPE_CHECKING:
    from patchhub.service.repositories.model import RepositoryView

commands = typer.Typer()
packaging = typer.Typer(help="Follow the patched packages of a packaging repository.", no_args_is_help=True)
commands.add_typer(packaging, name="packaging")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The repository's name here.", show_default=False)]
_GIT = text_option("URL_OR_PATH", "The git repository.", "--git")
Branch = Annotated[str | None, text_option("BRANCH", "The branch to follow; by default its own.", "--branch")]
Paths = Annotated[
    list[str] | None, text_option("GLOB", "Follow only these files or folders. Repeat it.", "--path")
]
Push = Annotated[
    bool | None,
    typer.Option("--push/--no-push", help="Push each finished bump to patchhub/PACKAGE.", show_default=False),
]
Fork = Annotated[str | None, text_option("URL_OR_PATH", "Push to this fork instead.", "--fork")]
Forge = Annotated[str | None, text_option("KIND", "github, gitlab, gitea or none.", "--forge")]
ForgeApi = Annotated[
    str | None, text_option("URL", "The forge's API, if the host does not tell.", "--forge-api")
]
TokenVariable = Annotated[
    str | None,
    text_option("NAME", "The variable with the forge's token: PATCHHUB_FORGE_TOKEN.", "--token-variable"),
]
MaxOpen = Annotated[int | None, text_option("N", "The most pull requests open at once: 10.", "--max-open")]


def _state(it: "RepositoryView") -> str:
    if it.problem or not (it.commit and it.checked_at):
        return it.problem or "Not read yet."
    return f"At {it.commit[:12]}, checked {format_time(it.checked_at)}."


@packaging.command(epilog=examples("patchhub packaging add overlay --git https://example.org/overlay.git"))
def add(
    name: Name,
    git: Annotated[str, _GIT],
    branch: Branch = None,
    paths: Paths = None,
    push: Push = None,
    fork: Fork = None,
    forge: Forge = None,
    forge_api: ForgeApi = None,
    token_variable: TokenVariable = None,
    max_open: MaxOpen = None,
    as_json: JsonFlag = False,
) -> None:
    """Register a repository. Each nightly pass then imports its patched packages."""
    from patchhub.service.core.inputs import validate
    from patchhub.service.repositories import repositories
    from patchhub.service.repositories.model import NewRepository

    given = given_options(
        git=absolute_location(git), branch=branch, paths=paths, push=push, fork=absolute_location(fork),
        forge=forge, forge_api=forge_api, token_variable=token_variable, max_open=max_open,
    )  # fmt: skip
    made = call(repositories.add, validate(NewRepository, given | {"name": name}))
    text = f"Added {made.name}. `patchhub nightly{server_option()}` imports its patched packages."
    show(made, f"{text}\nwarning: {made.problem}" if made.problem else text, as_json=as_json)


@packaging.command("set", epilog=examples("patchhub packaging set overlay --push --path 'pkgs/cuda*'"))
def set_repository(
    name: Name,
    git: Annotated[str | None, _GIT] = None,
    branch: Branch = None,
    paths: Paths = None,
    push: Push = None,
    fork: Fork = None,
    forge: Forge = None,
    forge_api: ForgeApi = None,
    token_variable: TokenVariable = None,
    max_open: MaxOpen = None,
    as_json: JsonFlag = False,
) -> None:
    """Change a repository's settings. An empty value clears one, as in --path ''."""
    from patchhub.service.repositories import repositories

    given = given_options(
        git=absolute_location(git), branch=branch, paths=paths, push=push, fork=absolute_location(fork),
        forge=forge, forge_api=forge_api, token_variable=token_variable, max_open=max_open,
    )  # fmt: skip
    now = call(repositories.update, name, {key: None if it == "" else it for key, it in given.items()})
    text = f"Changed {now.name}." if given else "Nothing to change. See --help."
    show(now, f"{text}\nwarning: {now.problem}" if now.problem else text, as_json=as_json)


@packaging.command("list", epilog=examples("patchhub packaging list"))
def list_repositories(as_json: JsonFlag = False) -> None:
    """List the repositories."""
    from patchhub.cli import formatting
    from patchhub.service.repositories import repositories

    items = call(repositories.list_repositories)
    rows = [(it.name, it.git, it.branch, str(it.loaded), str(it.held), _state(it)) for it in items]
    table = formatting.table(rows, ("REPOSITORY", "GIT", "BRANCH", "LOADED", "HELD", "STATE"))
    show_all("repositories", items, table or "There are no packaging repositories.", as_json=as_json)


@packaging.command("show", epilog=examples("patchhub packaging show overlay"))
def show_repository(name: Name, as_json: JsonFlag = False) -> None:
    """Show a repository's packages, and what could not be read, with file and line."""
    from patchhub.cli import formatting
    from patchhub.service.repositories import repositories

    it = call(repositories.get, name)
    rows = [(each.name, each.version, each.status, f"{each.file}:{each.line}") for each in it.packages]
    unread = [
        f"{each.file}:{each.line}: {each.package and f'{each.package}: '}{each.message}" for each in it.unread
    ]
    head = [
        f"{it.name}: {it.git} {it.branch}".rstrip(),
        *([f"Only {', '.join(it.paths)}."] if it.paths else []),
        f"Bumps are pushed to {it.fork or 'it'}." if it.push else "Nothing is pushed.",
        f"{_state(it)} {it.loaded} loaded, {it.held} held.",
    ]
    table = formatting.table(rows, ("PACKAGE", "VERSION", "STATUS", "DEFINITION"))
    parts = ("\n".join(head), table, "\n".join(["Not read:", *unread]) if unread else "")
    show(it, "\n\n".join(filter(None, parts)), as_json=as_json)


@packaging.command(epilog=examples("patchhub packaging remove overlay --yes"))
def remove(
    name: Name,
    keep: Annotated[
        bool, typer.Option("--keep-packages", help="Keep its packages, as ordinary ones.")
    ] = False,
    yes: Yes = False,
    as_json: JsonFlag = False,
) -> None:
    """Stop following a repository, and remove its packages. Served patches stay at their hashes."""
    from patchhub.service.repositories import repositories

    if not yes:
        count = sum(it.is_stored for it in call(repositories.get, name).packages)
        ask(f"Stop following {name}, and {'keep' if keep else 'remove'} its {count} packages?")
    gone = call(repositories.remove, name, keep_packages=keep)
    show(gone, f"Removed {gone.name}. Its packages {'stay' if keep else 'are removed'}.", as_json=as_json)
