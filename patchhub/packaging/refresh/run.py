"""`nix refresh`, from the file to the report."""

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.carry import Carrier
from patchhub.packaging.formats.nix.entries import patch_name
from patchhub.packaging.formats.nix.reading import Reading, read_path
from patchhub.packaging.formats.nix.syntax import NixFiles
from patchhub.packaging.model import Definition
from patchhub.packaging.refresh.edit import Changes
from patchhub.packaging.refresh.releases import Bump, opened
from patchhub.packaging.refresh.report import RefreshReport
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
    file, workspace = Path(os.path.abspath(path)), NixFiles()  # noqa: PTH100
    if file.is_dir():
        file /= "package.nix" if (file / "package.nix").exists() else "default.nix"
    reading = read_path(file, workspace)
    strays = [it for it in reading.remarks if it.kind == "unread"]
    if not reading.derivations and not options.package:
        return RefreshReport(workspace.shown(file), options.onto, options.onto, None, "", [], [], strays)
    derivation = _chosen(reading, options.package)
    names = {diff.name for diff in derivation.diffs}
    accept = {it if it in names else patch_name(Path(it).name) for it in options.accept}
    if unknown := accept - names:
        raise InputError(
            f"There is no patch {min(unknown)}.", hint=f"The patches are {', '.join(sorted(names))}."
        )
    with opened(derivation, options.onto, options.since, options.repo, progress) as bump:
        steps = Carrier(derivation, bump, accept).run()
        texts = list(check_texts(derivation, bump, steps))
    changes = Changes(file, reading)
    changes.make(steps)
    report = RefreshReport(
        derivation.name,
        bump.version,
        options.onto,
        bump.target.commit if bump.git else None,
        bump.base[0] if bump.base else "",
        [step.report for step in steps],
        texts,
        [it for it in derivation.remarks if it.kind in {"unread", "left"}] + strays,
        planned=[workspace.shown(it) for it in (*changes.files, *changes.deleted)],
    )
    is_held = any(it.is_stuck for it in report.patches) and not options.partial
    report.todo = [*_next_steps(report, is_held=is_held), *_bump_steps(derivation, bump)]
    report.todo += () if is_held else changes.leftovers()
    if not (options.dry_run or is_held):
        changes.write()
        report.written = list(map(workspace.shown, changes.files))
        report.deleted = list(map(workspace.shown, changes.deleted))
    if others := [it.name for it in reading.derivations if it is not derivation and it.diffs]:
        report.todo.append(f"The file also patches {', '.join(others)}; `--package` refreshes one of those.")
    return report


def _chosen(reading: Reading, name: str | None) -> Definition:
    found = (
        reading.named(name)
        if name
        else [it for it in reading.derivations if it.is_main] or reading.derivations
    )
    if len(found) > 1:
        names = ", ".join(f"{it.attribute or it.name} ({it.place})" for it in found)
        raise InputError(f"Several derivations have patches: {names}.", hint="Choose one with --package.")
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


def _bump_steps(derivation: Definition, bump: Bump) -> Iterator[str]:
    origin = derivation.origin
    if origin and origin.kind == "git" and PLACEHOLDER not in origin.rev:
        if bump.base or not bump.target.commit.startswith(origin.rev):
            yield f"Set the source's `rev` to `{bump.target.commit}`, with its hash and `version`."
    elif bump.version.endswith("-unstable"):
        yield f"Point the source at `{bump.target.commit}`, and set `version` and the source's hash."
    elif derivation.version != bump.version:
        yield f"Set `version` to `{bump.version}`, and update the source's hash."
