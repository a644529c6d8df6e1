"""`patchhub patch`: the commands that show stored patches."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.backend import call
from patchhub.cli.options import Package, PatchName, format_time, show, show_all, text_option
from patchhub.cli.output import JsonFlag, examples
from patchhub.errors import InputError

if TYPE_CHECKING:
    from patchhub.service.patches.pull_requests import PullView
    from patchhub.service.status.candidates import CandidateView
    from patchhub.service.status.standings import Standing

commands = typer.Typer()


def _content(sha256: str) -> str:
    from patchhub.service.patches import patches

    return call(patches.content, sha256).decode(errors="replace").rstrip("\n")


@commands.command("list", epilog=examples("patchhub patch list pycuda"))
def list_patches(package: Package, as_json: JsonFlag = False) -> None:
    """List a package's patches, in the order of the series."""
    from patchhub.cli import formatting
    from patchhub.service.patches import patches

    items = call(patches.list_patches, package)
    show_all("patches", items, formatting.series(items) or f"{package} has no patches.", as_json=as_json)


def _candidate(place: int, it: "CandidateView") -> list[str]:
    from patchhub.conditions.values import describe

    lines = [*[it.reason] * bool(it.sha256), *(f"doubt: {text}" for text in it.doubts)]
    for build in it.builds:
        number = f" (build {build.build})" * bool(build.build)
        lines.append(f"{describe(build.axes) or 'the default compiler'}: {build.result}{number}")
        lines += [
            *(f"  error: {text}" for text in build.errors),
            *(f"  cured: {text}" for text in build.cures),
        ]
    name = f"{it.name} ({it.id})" if it.sha256 else it.name
    content = [_content(it.sha256)] if it.sha256 else []
    return [f"Candidate {place}, {name}: {it.summary}", *(f"  {line}" for line in lines), *content]


def _standing(it: "Standing") -> list[str]:
    from patchhub.rebase import describe

    verdict = it.verdict
    lines = [f"After {', '.join(it.after)}:"] * bool(it.after)
    explained = verdict and verdict.evidence and verdict.evidence | {"status": it.status, "reason": it.reason}
    lines.append(describe(explained) if explained else f"{it.status}: {it.reason}")
    for place, each in enumerate(it.candidates, start=1):
        lines += _candidate(place, each)
    if verdict and it.status == "review" and not it.candidates:
        proposal = f"\n{_content(verdict.revision.sha256)}" if verdict.revision else " drop the patch."
        lines.append(f"Proposal (verdict {verdict.id}):{proposal}")
    elif verdict and verdict.revision and it.status in {"clean", "rebased"}:
        lines.append(f"Served as {verdict.revision.sha256}")
    return lines + [f"Next: {it.next_step}"] * bool(it.next_step)


@commands.command(
    "show",
    epilog=examples("patchhub patch show pycuda cuda-13", "patchhub patch show pycuda cuda-13 --on 2025.1.2"),
)
def show_patch(
    package: Package,
    name: PatchName,
    on: Annotated[
        str | None, text_option("VERSION", "Show its verdict on this release, with the evidence.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a patch: why it exists, its condition and its bases; or its verdict on a release."""
    from patchhub.cli import formatting
    from patchhub.service.patches import patches
    from patchhub.service.status.standings import standings

    if on is None:
        found = call(patches.get, package, name)
        show(found, formatting.patch(found), as_json=as_json)
        return
    ways = call(standings, package, name, on)
    show_all("verdicts", ways, "\n".join(line for it in ways for line in _standing(it)), as_json=as_json)


@commands.command(epilog=examples("patchhub patch revisions pycuda cuda-13"))
def revisions(package: Package, name: PatchName, as_json: JsonFlag = False) -> None:
    """List every revision that a patch has had."""
    from patchhub.cli import formatting
    from patchhub.service.patches import patches

    items = call(patches.revisions, package, name)
    rows = [(it.sha256, it.kind, it.base, format_time(it.created_at), it.created_by) for it in items]
    table = formatting.table(rows, ("SHA256", "KIND", "BASE", "MADE", "BY"))
    show_all("revisions", items, table or f"{name} has no revision yet.", as_json=as_json)


@commands.command(epilog=examples("patchhub patch cat SHA256 > fix.patch"))
def cat(sha256: Annotated[str, typer.Argument(metavar="SHA256", show_default=False)]) -> None:
    """Write a revision's exact bytes to standard output."""
    from patchhub.service.patches import patches

    sys.stdout.buffer.write(call(patches.content, sha256))


def _origin(it: "PullView", command: str) -> str:
    from patchhub.cli import formatting

    facts = [
        ("pull request", it.number),
        ("state", f"merged as {it.merged_as}" if it.merged_as else it.state),
        ("patch made from", it.taken),
        ("head", it.head),
        ("checked", format_time(it.checked_at)),
        ("problem", it.problem),
    ]
    parts = [formatting.table(fact for fact in facts if fact[1])]
    take, dismiss = (f"{command} --{verb} {it.head[:12]}" for verb in ("take", "dismiss"))
    if it.proposal:
        parts.append(f"With its new commits, the patch would be:\n{_content(it.proposal.sha256)}")
        parts.append(
            f"That was dismissed. To take it: {take}" if it.dismissed else f"Next: {take}\n  or: {dismiss}"
        )
    elif it.problem and it.taken not in {"", it.head} and it.head:
        parts.append(f"To keep the patch as it is: {dismiss}")
    return "\n\n".join(parts)


@commands.command(
    epilog=examples("patchhub patch origin vmaf ptx", "patchhub patch origin vmaf ptx --take 8b2582db61ad")
)
def origin(
    package: Package,
    name: PatchName,
    take: Annotated[
        str | None, text_option("HEAD", "Remake the patch from this head commit, once reviewed.")
    ] = None,
    dismiss: Annotated[str | None, text_option("HEAD", "Ignore this head; keep the patch as it is.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the pull request that a patch came from; take or dismiss its new commits."""
    from patchhub.service.core.inputs import validate
    from patchhub.service.patches import pull_requests

    if take is not None and dismiss is not None:
        raise InputError("Both --take and --dismiss are given.", hint="Give one.")
    if (head := dismiss if take is None else take) is None:
        found = call(pull_requests.get, package, name)
        show(found, _origin(found, f"patchhub patch origin {package} {name}"), as_json=as_json)
        return
    decision = validate(pull_requests.PullDecision, {"head": head, "take": take is not None})
    found = call(pull_requests.decide, package, name, decision)
    said = "stays as it is, despite" if take is None else "is now made from"
    show(found, f"{name} {said} pull request {found.number} at {found.head[:12]}.", as_json=as_json)
