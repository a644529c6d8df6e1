"""`patchhub capture`: turn the edits in a vendored folder into a patch."""

from pathlib import Path
from typing import Annotated

import typer

from patchhub.cli.output import JsonFlag, answer, examples, progress
from patchhub.errors import RefusedError

commands = typer.Typer()

_SHOWN = 20


@commands.command(
    epilog=examples(
        "patchhub capture vendor/burn-cubecl --repo https://github.com/tracel-ai/burn --output fix.patch",
        "patchhub capture third_party/lib --repo ~/src/lib --subdir src --output fix.patch --json",
    )
)
def capture(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The vendored or edited copy.")],
    repo: Annotated[str, typer.Option("--repo", help="The upstream git repository: a path or a URL.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to write the -p1 patch.")],
    subdir: Annotated[
        str | None,
        typer.Option("--subdir", help="The folder of the repository that was copied. Found if not given."),
    ] = None,
    base: Annotated[
        str | None, typer.Option("--base", help="The upstream tag or commit. Found if not given.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Include every difference, even build output.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Find the release that a folder was copied from, and write its local edits as a patch."""
    import glob
    import os
    from dataclasses import asdict

    from patchhub.capture import capture as find
    from patchhub.cli import output_files
    from patchhub.upstream.git.mirror import open_repo

    output_files.require_patch(output)
    spares = output.parent.glob(f"{glob.escape(output.name)}.~*~")
    own = [os.path.relpath(it.resolve(), folder.resolve()) for it in (output, *spares)]
    with open_repo(repo) as upstream:
        found = find(
            folder, upstream, subdir=subdir, base=base, everything=everything, ignore=own, progress=progress
        )
    if not found.patch and output_files.has_content(output):
        raise RefusedError(
            f"{folder} has no local edits, so {output} would be emptied. It was not changed.",
            hint="Check the folder and --base. If the patch is no longer needed, remove it.",
        )
    kept = output_files.write({output: found.patch})
    left_out = [f"left out: {path} ({reason})" for path, reason in found.left_out.items()]
    rows = [
        f"Base: {found.base}{f', folder {found.subdir}' if found.subdir else ''}",
        f"Confidence: {found.confidence}; {found.evidence}",
        *([f"Equally close: {', '.join(found.equally_close)}"] if found.equally_close else []),
        *(f"edited: {path}" for path in found.files),
        *left_out[:_SHOWN],
        *([f"left out: {len(left_out) - _SHOWN} more, which --json lists"] if left_out[_SHOWN:] else []),
        *(f"warning: {warning}" for warning in found.warnings),
        *kept,
        f"Wrote {output}." if found.patch else f"The folder has no local edits, so {output} is empty.",
    ]
    data = {name: value for name, value in asdict(found).items() if name != "patch"} | {"output": str(output)}
    answer(data, "\n".join(rows), as_json=as_json, needs_person=found.confidence == "low")
