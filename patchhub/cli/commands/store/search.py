"""Looking things up: `history` and `search`."""

from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.backend import call
from patchhub.cli.options import AnyPackage, Limit, format_time, show_all
from patchhub.cli.output import JsonFlag, answer, examples, progress

if TYPE_CHECKING:
    from patchhub.service.core.views import ChangeView
    from patchhub.service.packages.packages import AuditEntry

commands = typer.Typer()

_SEARCHED_AT_ONCE = 200


def _subject(change: "AuditEntry", *, with_package: bool) -> str:
    elsewhere = with_package and change.package not in {None, change.subject}
    return f"{change.action} {change.subject}" + f" in {change.package}" * elsewhere


def _detail(change: "ChangeView") -> str:
    """The settings that changed, or the release that a decision is for."""
    if change.action.startswith("change "):
        return ", ".join(change.details)
    if change.action.startswith("rename "):
        return f"from {change.details['old']}"
    return str(change.details.get("summary") or change.details.get("base") or "")


@commands.command(epilog=examples("patchhub history pycuda", "patchhub history pycuda cuda-13"))
def history(
    package: AnyPackage = None,
    name: Annotated[
        str | None, typer.Argument(metavar="[PATCH]", help="Only this patch, marking what can be undone.")
    ] = None,
    limit: Limit = 50,
    as_json: JsonFlag = False,
) -> None:
    """List who changed what, and when."""
    from patchhub.cli import formatting
    from patchhub.service.decisions import undo
    from patchhub.service.packages import packages

    if package and name:
        entries = call(undo.history, package, name)[:limit]
        items: list[ChangeView] = [*entries]
        said = [
            (it.summary, f"undone by {it.undone_by}" if it.undone_by else "can be undone" * it.undoable)
            for it in entries
        ]
    else:
        items = [*(changes := call(packages.history, package, limit).items)]
        said = [(_subject(it, with_package=not package), _detail(it)) for it in changes]
    rows = [
        (it.id, format_time(it.created_at), it.created_by, *what)
        for it, what in zip(items, said, strict=True)
    ]
    table = formatting.table(rows, ("CHANGE", "WHEN", "BY", "WHAT", ""))
    show_all("changes", items, table or "Nothing has changed yet.", as_json=as_json)


@commands.command(epilog=examples("patchhub search CVE-2025-1234", "patchhub search pycuda cuCtxCreate"))
def search(
    terms: Annotated[
        list[str],
        typer.Argument(
            metavar="WORD...", help="From a name, path, CVE, description or diff.", show_default=False
        ),
    ],
    limit: Annotated[
        int, typer.Option(min=1, max=100_000, metavar="N", help="The most patches to show.")
    ] = 50,
    as_json: JsonFlag = False,
) -> None:
    """Find the packages and patches that contain every word."""
    from patchhub.cli import formatting
    from patchhub.service.packages import search as service

    found = call(service.search, " ".join(terms), min(limit, _SEARCHED_AT_ONCE))
    while found.next is not None and (left := limit - len(found.patches)):
        more = call(service.search, " ".join(terms), min(left, _SEARCHED_AT_ONCE), found.next)
        found.patches, found.next = found.patches + more.patches, more.next
    rows = [(it.name, "", "package", it.description.partition("\n")[0]) for it in found.packages]
    rows += [(it.package, it.patch, it.place, it.excerpt) for it in found.patches]
    table = formatting.table(rows, ("PACKAGE", "PATCH", "FOUND IN", ""))
    if found.next is not None and not as_json:
        progress(f"The search stopped at {limit} patches; there may be more. Add a word, or raise --limit.")
    answer(found.model_dump(mode="json"), table or "Nothing contains all these words.", as_json=as_json)
