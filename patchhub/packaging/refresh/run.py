"""`nix refresh`, from the file to the report."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.carry import Bump, carry
from patchhub.packaging.files import PackageFiles, absolute
from patchhub.packaging.formats.adapter import adapter_for
from patchhub.packaging.model import Definition, Reading, patch_name
from patchhub.packaging.refresh.edit import Editor
from patchhub.packaging.refresh.releases import open_bump
from patchhub.packaging.refresh.report import PatchReport, RefreshReport
from patchhub.packaging.refresh.substitutions import check_texts
from patchhub.upstream.listing import PLACEHOLDER


@dataclass(frozen=True)
class RefreshOptions:
    onto: str
    since: str | None = None
    repo: str | None = None
    package: str | None = None
    accept: Collection[str] = ()
    partial: bool = False
    dry_run: bool = False


def refresh(
    path: Path, options: RefreshOptions, progress: Callable[[str], None] = lambda _: None
) -> RefreshReport:
    files = PackageFiles()
    adapter = adapter_for(path, files)
    file = adapter.main_file(absolute(path))
    reading = adapter.read(file)
    strays = [it for it in reading.remarks if it.kind == "unread"]
    if not reading.definitions and not options.package:
        return RefreshReport(files.shown(file), options.onto, options.onto, None, "", [], [], strays)
    definition = _chosen(reading, options.package)
    names = {entry.name for entry in definition.patches}
    accept = {it if it in names else patch_name(Path(it).name) for it in options.accept}
    if unknown := accept - names:
        raise InputError(
            f"There is no patch {min(unknown)}.", hint=f"The patches are {', '.join(sorted(names))}."
        )
    with open_bump(definition, options.onto, options.since, options.repo, progress) as bump:
        steps = carry(definition, bump, accept)
        texts = list(check_texts(definition, bump, steps))
    editor, patches = Editor(adapter, file, reading, definition), list(map(PatchReport.of, steps))
    editor.make(steps, patches)
    report = RefreshReport(
        definition.name,
        bump.version,
        options.onto,
        bump.target.commit if bump.git else None,
        bump.base[0] if bump.base else "",
        patches,
        texts,
        [it for it in definition.remarks if it.kind in {"unread", "left"}] + strays,
        planned=list(map(files.shown, editor.edits)),
    )
    is_held = any(it.is_stuck for it in report.patches) and not options.partial
    report.todo = [*_next_steps(report, is_held=is_held), *_bump_steps(definition, bump)]
    report.todo += () if is_held else editor.leftovers()
    if not (options.dry_run or is_held):
        editor.write()
        report.written = [files.shown(it) for it, data in editor.edits.items() if data is not None]
        report.deleted = [files.shown(it) for it, data in editor.edits.items() if data is None]
    if others := [it.name for it in reading.definitions if it is not definition and it.patches]:
        report.todo.append(f"The file also patches {', '.join(others)}; `--package` refreshes one of those.")
    return report


def _chosen(reading: Reading, name: str | None) -> Definition:
    found = (
        reading.named(name)
        if name
        else [it for it in reading.definitions if it.is_main] or reading.definitions
    )
    if len(found) > 1:
        names = ", ".join(f"{it.attribute or it.name} ({it.file}:{it.line})" for it in found)
        raise InputError(f"Several packages have patches: {names}.", hint="Choose one with --package.")
    if len({version for _, version in found[0].versions}) > 1:
        raise InputError(
            f"The version of {found[0].name} depends on `{found[0].versions[0][0]}`, so no one release fits.",
            hint="Carry the patch of each version with `patchhub rebase`.",
        )
    return found[0]


def _next_steps(report: RefreshReport, *, is_held: bool) -> Iterator[str]:
    for it in report.patches:
        if it.status == "review" and not it.accepted:
            yield f"Read the proposal for `{it.name}`. `--accept {it.name}` takes it."
        elif it.status == "conflict":
            yield f"Rebase `{it.name}`: `patchhub rebase --work-tree DIR` opens the conflict for editing."
    if is_held and report.planned:
        yield "`--partial` writes the safe changes now, and leaves the others as they are."


def _bump_steps(definition: Definition, bump: Bump) -> Iterator[str]:
    source = definition.source
    if source and source.kind == "git" and PLACEHOLDER not in source.rev:
        if bump.base or not bump.target.commit.startswith(source.rev):
            yield f"Set the source's `rev` to `{bump.target.commit}`, with its hash and `version`."
    elif bump.version.endswith("-unstable"):
        yield f"Point the source at `{bump.target.commit}`, and set `version` and the source's hash."
    elif definition.version != bump.version:
        yield f"Set `version` to `{bump.version}`, and update the source's hash."
