"""`patchhub rebase` and `patchhub range`: carry patches across a git repository, with no database."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.options import read_input, text_option
from patchhub.cli.output import JsonFlag, answer, examples, progress
from patchhub.errors import InputError

if TYPE_CHECKING:
    from patchhub.diff import Fit
    from patchhub.packaging.carry import Bump, CarriedPatch
    from patchhub.packaging.model import Definition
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
ResolverOption = Annotated[
    str | None,
    typer.Option(
        "--resolver",
        metavar="COMMAND",
        help="Run this for each file in conflict, as a git merge driver: %O %A %B %P. It gives a proposal.",
    ),
]


@commands.command(
    epilog=examples(
        "patchhub rebase fix.patch --repo https://github.com/NVIDIA/apex --onto 25.09 --output new.patch",
        "patchhub rebase fix.patch --repo ~/src/tvm --from v0.7.0 --onto v0.8.0 --json",
        "patchhub rebase debian/patches --repo . --from v1.0 --onto v2.0 --output new-patches",
        "patchhub rebase fix.patch --repo . --onto v2.0 --resolver 'wiggle --merge --replace %A %O %B'",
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
        typer.Option(
            "--accept", help="In a series, take this patch's proposal, or with PATCH:NAME that candidate."
        ),
    ] = None,
    work_tree: Annotated[
        Path | None,
        typer.Option(
            "--work-tree", help="If a person is needed, open the conflict or proposal in this new folder."
        ),
    ] = None,
    resolver: ResolverOption = None,
    verify: Annotated[
        bool,
        typer.Option("--verify", help="If a person is needed, compile each candidate and propose the best."),
    ] = False,
    cuda: Annotated[
        str | None, text_option("V", "The CUDA version for --verify, or `none`.", "--cuda")
    ] = None,
    strip: StripOption = None,
    directory: DirectoryOption = "",
    as_json: JsonFlag = False,
) -> None:
    """Carry a patch or a series to another release. Exit code 1 means a review or a conflict."""
    from patchhub.cli import output_files
    from patchhub.diff import read_patch
    from patchhub.packaging.carry import Bump
    from patchhub.packaging.choices import read_choices
    from patchhub.packaging.files import PackageFiles
    from patchhub.packaging.formats.quilt import SERIES, Quilt
    from patchhub.packaging.model import Definition, PatchEntry
    from patchhub.rebase.history.find_base import PatchInput, find_base, given_base, paths_of
    from patchhub.upstream.git.mirror import open_repo
    from patchhub.upstream.git.repo import Snapshot
    from patchhub.upstream.git.tags import Tags

    if cuda is not None and not verify:
        raise InputError("--cuda chooses the toolchain of a build.", hint="Add --verify.")
    quilt = Quilt(PackageFiles())
    series = quilt.main_file(patch) if patch.is_dir() or patch.name == SERIES else None
    if series:
        sources = [it.as_packaged() for it in quilt.inputs(series, strip, directory)]
    else:
        sources = [PatchInput(patch.name, read_patch(read_input(patch)), strip, directory)]
    names = {source.name for source in sources if series}
    if unknown := (choices := read_choices(accept or (), names)).keys() - names:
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
        fitted = [
            PatchEntry(name=it.name, data=fit.canonical, doubts=fit.doubts)
            for it, fit in zip(sources, base.fits, strict=True)
        ]
        bump = Bump(target, onto, (base.name, Snapshot(upstream, base.commit)), tags.up_to(target.commit))
        definition = Definition(format="quilt", name="", path=patch, file=str(patch), patches=fitted)
        paths = {path for fit in base.fits for path in fit.after}
        steps = _carry(definition, bump, paths, choices, resolver, verify=verify, cuda=cuda)
        for step, fit in zip(steps, base.fits, strict=True):
            if step.error:
                raise step.error
            if step.status == "clean" and fit.repairs:
                step.conclude("rebased", "The patch applies once it is repaired.")
        stuck = next((step for step in steps if step.stuck), None)
        files = _output_files(output, patch, series, steps) if output else {}
        notes = [*output_files.write(files, inputs), *(f"Wrote {path}." for path in files)]
        if stuck and work_tree:
            notes.append(_open(work_tree, target, steps[: steps.index(stuck) + 1]))
    data, text = _series_answer(steps, base) if series else _patch_answer(steps[0], base.fits[0])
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


def _carry(
    definition: "Definition",
    bump: "Bump",
    paths: set[str],
    accept: Mapping[str, str],
    resolver: str | None,
    *,
    verify: bool,
    cuda: str | None,
) -> list["CarriedPatch"]:
    from patchhub.packaging.carry import carry
    from patchhub.packaging.proposers import local_proposers

    proposers = local_proposers(resolver, is_accepting=bool(accept))
    if not verify:
        return carry(definition, bump, accept, proposers=proposers, paths=paths)
    from patchhub.conditions.values import read_axes
    from patchhub.packaging.refresh.options import RefreshOptions
    from patchhub.packaging.refresh.ranking import Ranker

    asked = RefreshOptions(bump.version, axes=read_axes([] if cuda is None else [("cuda", cuda)]))
    ranker = Ranker(definition, asked, progress)
    target = bump.version, bump.target
    return ranker.settle(
        lambda it: (carry(definition, bump, it, proposers=proposers, paths=paths), target, bump.base), accept
    )


def _output_files(
    output: Path, patch: Path, series: Path | None, steps: Sequence["CarriedPatch"]
) -> dict[Path, bytes]:
    from patchhub.packaging.files import PackageFiles
    from patchhub.packaging.formats.quilt import SERIES, Quilt

    stuck = next((step for step in steps if step.stuck), None)
    patches = {it.entry.name: it.outcome.patch for it in steps if it.outcome and it.outcome.patch is not None}
    if series and not stuck:
        kept = {name: data for name, data in patches.items() if data}
        listing = Quilt(PackageFiles()).for_p1(series, list(kept))
        return {output / name: data for name, data in kept.items()} | {output / SERIES: listing}
    if (name := (stuck or steps[0]).entry.name) not in patches:
        return {}
    path = output / name if series else output
    is_beside = stuck and (series or output.resolve() == patch.resolve())
    return {path.with_name(f"{path.name}.proposal") if is_beside else path: patches[name]}


def _patch_answer(step: "CarriedPatch", found: "Fit") -> tuple[dict[str, object], str]:
    from patchhub.packaging.choices import describe_candidate
    from patchhub.rebase import describe

    data: dict[str, object] = {"status": step.status, "reason": step.reason}
    if step.outcome is None:
        return data, f"{step.status}: {step.reason}"
    data = step.outcome.evidence() | data | {"repairs": found.repairs, "warnings": found.warnings}
    rows = [describe(data), *(f"  repair: {text}" for text in found.repairs)]
    rows += (f"  warning: {text}" for text in found.warnings)
    if step.outcome.patch == b"":
        rows.append("  The proposal is to drop the patch.")
    data["candidates"] = candidates = [it.as_json() for it in step.candidates]
    for place, it in enumerate(candidates, start=1):
        rows.append(f"  candidate {place}, {it['name']}: {it['result']}")
        rows += (f"    {line}" for line in describe_candidate(it))
    return data, "\n".join(rows)


def _series_answer(steps: Sequence["CarriedPatch"], base: "Base") -> tuple[dict[str, object], str]:
    """The status is the first that needs a person, else the one that all share, else "rebased"."""
    patches, rows = [], []
    for step, found in zip(steps, base.fits, strict=True):
        name, (data, text) = step.entry.name, _patch_answer(step, found)
        patches.append({"name": name, "accepted": step.accepted} | data)
        rows.append(f"{name}: {'accepted ' if step.accepted else ''}{text}")
        if step.status == "review" and not step.accepted:
            which = f":{step.candidates[0].candidate.name}" if step.candidates else ""
            rows.append(f"  To take the proposal, add --accept {name}{which}")
    statuses = {"rebased" if step.accepted else step.status for step in steps}
    status = next(
        (it.status for it in steps if it.stuck), statuses.pop() if len(statuses) == 1 else "rebased"
    )
    return {"status": status, "patches": patches}, "\n".join(rows)


def _require_own(output: Path, series: Path | None, sources: Sequence["PatchInput"]) -> None:
    """What --output names may be an earlier result, but nothing else."""
    from patchhub.cli import output_files
    from patchhub.packaging.files import PackageFiles
    from patchhub.packaging.formats.quilt import SERIES, Quilt

    if series is None:
        output_files.require_patch(output)
    elif others := set(Quilt(PackageFiles()).names(output / SERIES)) - {source.name for source in sources}:
        raise InputError(
            f"{output} holds another series, with {min(others)}. Nothing was written.",
            hint="Name another --output.",
        )


def _open(folder: Path, target: "Snapshot", steps: Sequence["CarriedPatch"]) -> str:
    from patchhub.upstream.git import worktree

    *earlier, (_, last) = [(step.entry.name, step.outcome) for step in steps if step.outcome]
    commits = [(name, outcome.after) for name, outcome in earlier if outcome.patch]
    worktree.create(folder, target, commits, last.marked or last.after)
    return f"Edit the files in {folder}. `git diff HEAD` there gives the new patch."
