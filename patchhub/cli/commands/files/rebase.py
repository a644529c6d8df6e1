"""`patchhub rebase` and `patchhub range`: carry patches across a git repository, with no database."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.options import read_input
from patchhub.cli.output import JsonFlag, answer, examples
from patchhub.errors import InputError

if TYPE_CHECKING:
    from patchhub.packaging.formats.quilt import Entry
    from patchhub.rebase.history.find_base import Base, PatchInput
    from patchhub.upstream.git.repo import Snapshot

commands = typer.Typer()

RepoOption = Annotated[str, typer.Option("--repo", help="The upstream git repository: a path or a URL.")]
FromOption = Annotated[
    str | None,
    typer.Option("--from", help="The tag or commit that the patch was made for. Found if not given."),
]
StripOption = Annotated[
    int | None,
    typer.Option("--strip", "-p", min=0, help="Folders to drop from each path. Found if not given."),
]
DirectoryOption = Annotated[
    str, typer.Option("--directory", help="The folder of the repository that the patch's paths start in.")
]


@commands.command(
    epilog=examples(
        "patchhub rebase fix.patch --repo https://github.com/NVIDIA/apex --onto 25.09 --output new.patch",
        "patchhub rebase fix.patch --repo ~/src/tvm --from v0.7.0 --onto v0.8.0 --json",
        "patchhub rebase debian/patches --repo . --from v1.0 --onto v2.0 --output new-patches",
    )
)
def rebase(
    patch: Annotated[
        Path,
        typer.Argument(
            help="A patch, - for standard input, or a folder with a quilt series.", allow_dash=True
        ),
    ],
    repo: RepoOption,
    onto: Annotated[str, typer.Option("--onto", help="The tag, branch or commit to carry it to.")],
    since: FromOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The file for the -p1 patch, or the folder for a series."),
    ] = None,
    accept: Annotated[
        list[str] | None,
        typer.Option("--accept", help="In a series, take this patch's proposal. May be repeated."),
    ] = None,
    work_tree: Annotated[
        Path | None,
        typer.Option(
            "--work-tree", help="If a person is needed, open the conflict or proposal in this new folder."
        ),
    ] = None,
    strip: StripOption = None,
    directory: DirectoryOption = "",
    as_json: JsonFlag = False,
) -> None:
    """Carry a patch or a series to another release. Exit code 1 means a review or a conflict."""
    from patchhub.cli import output_files
    from patchhub.diff import read_patch
    from patchhub.packaging.formats import quilt
    from patchhub.rebase import Rebaser
    from patchhub.rebase.history.find_base import PatchInput, find_base, given_base, paths_of
    from patchhub.upstream.git.mirror import open_repo
    from patchhub.upstream.git.repo import Snapshot
    from patchhub.upstream.git.tags import Tags

    series = quilt.series_file(patch)
    if series:
        sources = quilt.read_series(series, strip, directory)
    else:
        sources = [PatchInput(patch.name, read_patch(read_input(patch)), strip, directory)]
    if unknown := set(accept or ()) - {source.name for source in sources if series}:
        raise InputError(
            f"No series here has a patch {min(unknown)}.", hint="Give a name from the series file."
        )
    if output:
        _require_own(output, series, sources)
    inputs = [series, *(series.parent / source.name for source in sources)] if series else [patch]
    with open_repo(repo) as upstream:
        target = Snapshot(upstream, upstream.commit(onto))
        tags = Tags(upstream, [onto, *filter(None, [since])], paths_of(sources))
        base = (
            given_base(upstream, sources, since)
            if since
            else find_base(upstream, sources, target.commit, tags)
        )
        rebaser = Rebaser(upstream, tags.up_to(target.commit))
        entries = quilt.carry_series(rebaser, sources, base, target, accept or ())
        stuck = next((entry for entry in entries if not entry.settled), None)
        files = {}
        if output and series:
            files = {output / name: data for name, data in quilt.series_output(series, entries).items()}
        elif output and entries[0].outcome and entries[0].outcome.patch is not None:
            in_place = stuck and output.resolve() == patch.resolve()
            files = {
                output.with_name(f"{output.name}.proposal") if in_place else output: entries[0].outcome.patch
            }
        notes = [*output_files.write(files, inputs), *(f"Wrote {path}." for path in files)]
        if stuck and work_tree:
            notes.append(_open(work_tree, target, entries))
    data, text = _series_answer(entries, base) if series else _patch_answer(entries[0], base)
    data |= {"from": base.commit, "base": base.name, "onto": target.commit, "written": list(map(str, files))}
    notes[:0] = [] if since else [f"Base: {base.name}, found by {base.found_by}."]
    answer(data, "\n".join([text, *notes]), as_json=as_json, needs_person=stuck is not None)


@commands.command(
    "range",
    epilog=examples(
        "patchhub range fix.patch --repo https://github.com/NVIDIA/apex",
        "patchhub range fix.patch --repo ~/src/vmaf --from v3.0.0 --tags 'v*' --json",
    ),
)
def range_(
    patch: Annotated[Path, typer.Argument(help="The patch, or - for standard input.", allow_dash=True)],
    repo: RepoOption,
    since: FromOption = None,
    tags: Annotated[str, typer.Option("--tags", help="Only the tags that match this shell pattern.")] = "*",
    strip: StripOption = None,
    directory: DirectoryOption = "",
    as_json: JsonFlag = False,
) -> None:
    """Try a patch on every release: where it fits, where it breaks, and where upstream has it."""
    from dataclasses import asdict

    from patchhub.diff import read_patch
    from patchhub.rebase.history.find_base import PatchInput, find_base, given_base, paths_of
    from patchhub.rebase.ranges import survey
    from patchhub.upstream.git.mirror import open_repo
    from patchhub.upstream.git.tags import Tags

    sources = [PatchInput(patch.name, read_patch(read_input(patch)), strip, directory)]
    with open_repo(repo) as upstream:
        tagged = Tags(upstream, [since] if since else [], paths_of(sources), tags)
        if not tagged.releases:
            raise InputError(
                f"No tag with a version number matches {tags!r}.",
                hint="Check --tags, or use `patchhub rebase --onto` with a branch or a commit.",
            )
        base = given_base(upstream, sources, since) if since else find_base(upstream, sources, None, tagged)
        found = survey(upstream, base, tagged)
    runs = [(run[0].release + (f" .. {run[-1].release}" if run[1:] else ""), run[0]) for run in found.runs()]
    room = max(len(label) for label, _ in runs)
    rows = [f"{label:<{room}}  {verdict.status:<10}  {verdict.reason}" for label, verdict in runs]
    facts = {
        "Base": base.name if since else f"{base.name}, found by {base.found_by}",
        "Fits": found.fits and " to ".join(dict.fromkeys(found.fits)),
        "Breaks going back at": found.breaks_before,
        "Breaks going forward at": found.breaks_after,
        "Upstream from": found.upstream_from,
        "Upstream commit": found.upstream_commit,
    }
    rows += ["", *(f"{name}: {value}" for name, value in facts.items() if value)]
    answer({"base": base.name, "from": base.commit} | asdict(found), "\n".join(rows), as_json=as_json)


def _patch_answer(entry: "Entry", base: "Base", index: int = 0) -> tuple[dict[str, object], str]:
    from patchhub.rebase import describe

    if entry.outcome is None:
        return {"status": entry.status}, "blocked: an earlier patch needs a person first."
    found = base.fits[index]
    data = entry.outcome.evidence() | {"repairs": found.repairs, "warnings": found.warnings}
    rows = [describe(data), *(f"  repair: {text}" for text in found.repairs)]
    rows += (f"  warning: {text}" for text in found.warnings)
    if entry.outcome.patch == b"":
        rows.append("  The proposal is to drop the patch.")
    return data, "\n".join(rows)


def _series_answer(entries: Sequence["Entry"], base: "Base") -> tuple[dict[str, object], str]:
    from patchhub.packaging.formats.quilt import series_status

    patches, rows = [], []
    for index, entry in enumerate(entries):
        data, text = _patch_answer(entry, base, index)
        patches.append({"name": entry.name, "accepted": entry.accepted} | data)
        rows.append(f"{entry.name}: {'accepted ' if entry.accepted else ''}{text}")
        if entry.status == "review" and not entry.accepted:
            rows.append(f"  To take the proposal, add --accept {entry.name}")
    return {"status": series_status(entries), "patches": patches}, "\n".join(rows)


def _require_own(output: Path, series: Path | None, sources: Sequence["PatchInput"]) -> None:
    """What --output names may be an earlier result, but nothing else."""
    from patchhub.cli import output_files
    from patchhub.packaging.formats import quilt

    if series is None:
        output_files.require_patch(output)
    elif others := quilt.listed(output / quilt.SERIES) - {source.name for source in sources}:
        raise InputError(
            f"{output} holds another series, with {min(others)}. Nothing was written.",
            hint="Name another --output.",
        )


def _open(folder: Path, target: "Snapshot", entries: Sequence["Entry"]) -> str:
    from patchhub.upstream.git import worktree

    *earlier, (_, last) = [(entry.name, entry.outcome) for entry in entries if entry.outcome]
    commits = [(name, outcome.after) for name, outcome in earlier if outcome.patch]
    worktree.create(folder, target, commits, last.marked or last.after)
    return f"Edit the files in {folder}. `git diff HEAD` there gives the new patch."
