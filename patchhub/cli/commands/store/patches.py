"""`patchhub add`, and the commands of `patchhub patch` that change one. See also `show_patches.py`."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.backend import call
from patchhub.cli.commands.store import show_patches
from patchhub.cli.confirming import DryRun, Yes, confirm, show_preview
from patchhub.cli.options import NewName, Package, PatchName, given_options, read_input, show, text_option
from patchhub.cli.output import JsonFlag, examples
from patchhub.errors import InputError

if TYPE_CHECKING:
    from patchhub.service.core.inputs import Origin
    from patchhub.service.core.views import PatchView

commands = typer.Typer()
patch = typer.Typer(help="Show and change stored patches.", no_args_is_help=True)
patch.add_typer(show_patches.commands)
commands.add_typer(patch, name="patch")

Source = Annotated[
    str | None,
    typer.Argument(
        metavar="SOURCE",
        help="A file, - for standard input, a URL, a pull request's number, a commit, or a range A..B.",
        show_default=False,
    ),
]
Base = Annotated[str, text_option("VERSION", "The release that it is made for.")]
Strip = Annotated[int | None, text_option("N", "As `patch -p`; found if left out.", "--strip", "-p")]
Directory = Annotated[str | None, text_option("PATH", "The folder that it applies in.")]
Sha256 = Annotated[str | None, text_option("HASH", "The hash that the bytes must have.", "--sha256")]
Files = Annotated[
    list[str] | None, text_option("GLOB", "In place of a diff: the files of a substitution.", "--in")
]
Old = Annotated[str | None, text_option("TEXT", "The text to replace; @version@ is the package's version.")]
New = Annotated[str | None, text_option("TEXT", "What replaces it.")]
When = Annotated[str | None, text_option("CONDITION", "Such as 'version < 26 and cuda >= 12.8'.")]
Why = Annotated[str | None, text_option("TEXT", "By default, what the patch's header says.")]
Purpose = Annotated[str | None, text_option("KIND", "build, runtime, packaging, security or unknown.")]
Link = Annotated[str | None, text_option("URL", "Where upstream discusses it.")]
Symptoms = Annotated[list[str] | None, text_option("TEXT", "An error that it fixes. Repeat it.", "--symptom")]
Group = Annotated[str | None, text_option("NAME", "Variants of one fix share a group.")]
Parameters = Annotated[
    list[str] | None, text_option("NAME", "An @NAME@ that the packager fills in.", "--parameter")
]


def _origin(given: str | None, rule: dict[str, object], **values: object) -> tuple["Origin", bytes | None]:
    from patchhub.service.core.inputs import Origin, validate

    if bool(given) == bool(rule):
        raise InputError(
            "Give either a patch or a substitution.", hint="Name a file, or use --in, --old and --new."
        )
    fields, data = given_options(**values), None
    if given is None:
        fields["substitutions"] = [rule]
    elif re.match(r"https?://", given):
        fields["url"] = given
    elif given == "-" or os.path.lexists(given):
        data = read_input(Path(given))
    elif number := re.fullmatch(r"[#!](\d+)|(\d{1,6})", given):
        fields["pull"] = number[1] or number[2]
    elif re.fullmatch(r"[0-9a-f]{7,64}|[\w.~^/-]*[\w~^]\.\.\.?\w[\w.~^/-]*", given):
        fields["commit"] = given
    else:
        data = read_input(Path(given))
    return validate(Origin, fields), data


def _summary(view: "PatchView", verb: str, base: int) -> str:
    anchor = view.anchors[base]
    if anchor.revision is None:
        return f"{verb} {view.name} for {anchor.base}."
    return "\n".join(
        [f"{verb} {view.name} for {anchor.base}: {anchor.revision.sha256}", *anchor.revision.notes]
    )


@commands.command(
    epilog=examples(
        "patchhub add pycuda fix.patch --name cuda-13 --base 2025.1.1 --when 'cuda >= 13' --purpose build",
        "patchhub add vmaf https://github.com/Netflix/vmaf/pull/1397 --name ptx --base 3.0.0 --when cuda",
        "patchhub add tvm --name no-werror --base 0.7.0 --in CMakeLists.txt --old=-Werror --new=",
    )
)
def add(
    package: Package,
    given: Source = None,
    *,
    name: Annotated[str, text_option("NAME", "Its name in the series.", "--name")],
    base: Base,
    when: When = None,
    why: Why = None,
    purpose: Purpose = None,
    link: Link = None,
    symptoms: Symptoms = None,
    group: Group = None,
    parameters: Parameters = None,
    source: Annotated[
        str | None, text_option("NAME", "Apply it to this extra source of the package.")
    ] = None,
    directory: Directory = None,
    strip: Strip = None,
    relative: Annotated[
        str | None, text_option("PATH", "Keep only the files under this folder, and strip it.")
    ] = None,
    include: Annotated[list[str] | None, text_option("GLOB", "Keep only these files. Repeat it.")] = None,
    exclude: Annotated[list[str] | None, text_option("GLOB", "Leave these files out. Repeat it.")] = None,
    reverse: Annotated[bool, typer.Option("--reverse", help="Undo the change.")] = False,
    sha256: Sha256 = None,
    files: Files = None,
    old: Old = None,
    new: New = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace the patch of this name.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Add a patch at the end of a package's series. It must fit its base."""
    from patchhub.service.core.inputs import NewPatch, validate
    from patchhub.service.patches import patches

    rule = given_options(files=files, old=old, new=new)
    origin, data = _origin(
        given,
        rule,
        base=base,
        directory=directory,
        strip=strip,
        sha256=sha256,
        relative=relative,
        include=include,
        exclude=exclude,
        reverse=reverse,
    )
    settings = given_options(
        name=name,
        when=when,
        why=why,
        purpose=purpose,
        link=link,
        symptoms=symptoms,
        group=group,
        parameters=parameters,
        source=source,
    )
    added = call(patches.add, package, validate(NewPatch, settings), origin, data, again=replace)
    show(added, _summary(added, "Added", 0), as_json=as_json)


@patch.command(epilog=examples("patchhub patch revise pycuda cuda-13 for-2026.patch --base 2026.1"))
def revise(
    package: Package,
    name: PatchName,
    given: Source = None,
    *,
    base: Base,
    directory: Directory = None,
    strip: Strip = None,
    files: Files = None,
    old: Old = None,
    new: New = None,
    as_json: JsonFlag = False,
) -> None:
    """Add a revision of a patch for another base. It is used from that release on."""
    from patchhub.service.patches import patches

    origin, data = _origin(
        given, given_options(files=files, old=old, new=new), base=base, directory=directory, strip=strip
    )
    revised = call(patches.revise, package, name, origin, data)
    show(revised, _summary(revised, "Revised", -1), as_json=as_json)


@patch.command("set", epilog=examples("patchhub patch set pycuda cuda-13 --when 'cuda >= 13'"))
def change(
    package: Package,
    name: PatchName,
    when: When = None,
    why: Why = None,
    purpose: Purpose = None,
    link: Link = None,
    symptoms: Symptoms = None,
    group: Group = None,
    parameters: Parameters = None,
    before: Annotated[str | None, text_option("PATCH", "Move it before this patch.")] = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Change a patch's condition or description, or its position in the series."""
    from patchhub.cli import formatting
    from patchhub.service.core.inputs import PatchSettings, validate
    from patchhub.service.corrections.model import ChangePatch
    from patchhub.service.patches import patches

    lists = {"symptoms": symptoms, "parameters": parameters}
    changes = given_options(when=when, why=why, purpose=purpose, link=link, group=group)
    changes |= {key: list(filter(None, values)) for key, values in lists.items() if values}
    validate(PatchSettings, changes)
    if dry_run:
        show_preview(package, ChangePatch(patch=name, changes=changes, before=before), as_json=as_json)
    changed = call(patches.update, package, name, changes, before)
    show(changed, formatting.patch(changed), as_json=as_json)


@patch.command(epilog=examples("patchhub patch rename pycuda cdua-13 cuda-13"))
def rename(
    package: Package, name: PatchName, to: NewName, dry_run: DryRun = False, as_json: JsonFlag = False
) -> None:
    """Rename a patch. Its bytes, verdicts, builds and history stay with it."""
    from patchhub.service.core.inputs import validate
    from patchhub.service.corrections import model, patches

    if dry_run:
        show_preview(package, validate(model.RenamePatch, {"patch": name, "to": to}), as_json=as_json)
    done = call(patches.rename_patch, package, name, to)
    show(done, done.message, as_json=as_json)


@patch.command(epilog=examples("patchhub patch reorder pycuda no-werror cuda-13 --dry-run"))
def reorder(
    package: Package,
    order: Annotated[
        list[str], typer.Argument(metavar="PATCH...", help="First to last.", show_default=False)
    ],
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Put some patches in this order, within the places that they hold now."""
    from patchhub.service.corrections import model, patches

    if dry_run:
        show_preview(package, model.ReorderPatches(order=order), as_json=as_json)
    done = call(patches.reorder_patches, package, order)
    show(done, done.message, as_json=as_json)


@patch.command(
    epilog=examples("patchhub patch replace pycuda cuda-13 better.patch --base 2025.1.1 --dry-run")
)
def replace(
    package: Package,
    name: PatchName,
    given: Source = None,
    *,
    base: Base,
    directory: Directory = None,
    strip: Strip = None,
    files: Files = None,
    old: Old = None,
    new: New = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Give a patch other content. It keeps its settings and its place, and loses its accepted revisions."""
    from patchhub.service.corrections import model, patches

    origin, data = _origin(
        given, given_options(files=files, old=old, new=new), base=base, directory=directory, strip=strip
    )
    if dry_run:
        show_preview(package, model.ReplacePatch(patch=name, origin=origin, base64=data), as_json=as_json)
    replaced = call(patches.replace_patch, package, name, origin, data)
    show(replaced, _summary(replaced, "Replaced", 0), as_json=as_json)


@patch.command(
    epilog=examples("patchhub patch remove pycuda oops", "patchhub patch remove pycuda oops --yes")
)
def remove(
    package: Package, name: PatchName, yes: Yes = False, dry_run: DryRun = False, as_json: JsonFlag = False
) -> None:
    """Remove a patch from every release, and free its name. What was served stays at its hash."""
    from patchhub.service.corrections import model, patches

    confirm(
        package, model.RemovePatch(patch=name), f"Remove {name}?", yes=yes, dry_run=dry_run, as_json=as_json
    )
    done = call(patches.remove_patch, package, name)
    show(done, f"{done.message} To restore it: patchhub undo {done.package} {name}", as_json=as_json)
