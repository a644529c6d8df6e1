"""Outcomes as terminal text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent, shorten
from typing import TYPE_CHECKING

from patchhub.builder.toolchains.model import name_of
from patchhub.conditions.values import describe
from patchhub.service.status.findings import format_versions

if TYPE_CHECKING:
    from patchhub.service.bot.model import BumpDetails, BumpView
    from patchhub.service.builds.bisect import Bisection
    from patchhub.service.builds.results import BuildView
    from patchhub.service.builds.verify import Report, Verified
    from patchhub.service.catalog.sync import Synced
    from patchhub.service.core.views import PatchView
    from patchhub.service.nightly.stages import Night
    from patchhub.service.repositories.model import RepositoryNight
    from patchhub.service.serving.resolve import Resolution
    from patchhub.service.status.findings import Finding
    from patchhub.service.status.status import PackageStatus


def table(rows: Iterable[Sequence[object]], head: Sequence[str] = ()) -> str:
    """Align the columns. With no rows, the header is left out too."""
    cells = [[str(cell) for cell in row] for row in rows]
    cells = [list(head), *cells] if head and cells else cells
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def finding(it: Finding) -> str:
    lines = [it.message, *([f"Next: {it.next_step}"] if it.next_step and it.kind != "unreachable" else [])]
    return f"{it.kind}: {it.subject}\n" + indent("\n".join(lines), "    ")


def _repository(it: RepositoryNight) -> str:
    more = f" `patchhub packaging show {it.name}` says why." if it.held and not it.problem else ""
    removed = f" Removed: {', '.join(it.removed)}." if it.removed else ""
    return f"Repository {it.name}: {it.summary}{more}{removed}"


def _bump_status(it: BumpView) -> str:
    return "draft" if it.steps and it.number and it.status == "open" else it.status


def bumps(items: Iterable[BumpView]) -> str:
    return table((it.subject, _bump_status(it), shorten(it.standing, 120)) for it in items)


def bump(it: BumpDetails) -> str:
    parts = [f"{it.subject}: {_bump_status(it)}. {it.standing}"]
    if it.is_made:
        request = f"The pull request{', a draft' * bool(it.steps)}: {it.title}"
        parts += [f"The commit for {it.branch}:", indent(it.message, "    "), it.diff]
        parts += [request, indent(it.body, "    ")]
    return "\n\n".join(part.rstrip("\n") for part in parts)


def night(it: Night) -> str:
    findings = [each for package in it.packages for each in package.findings]
    rows = [
        (
            package.name,
            package.status,
            f"{package.watched} watched",
            (package.new_releases and f"new: {format_versions(package.new_releases)}") or "",
        )
        for package in it.packages
    ]
    parts = [table(rows) or "There are no packages. Add one with `patchhub package add`."]
    if it.repositories:
        parts = [*parts[: len(rows)], "\n".join(map(_repository, it.repositories))]
    if it.bumps:
        parts.append("Bumps:\n" + indent(bumps(it.bumps), "  "))
    if new := [each for each in findings if each.new]:
        parts.append("New:\n" + indent("\n".join(map(finding, new)), "  "))
    if old := [each for each in findings if each.needs_person and not each.new]:
        parts.append("Still waiting for a person:\n" + indent("\n".join(map(finding, old)), "  "))
    if waiting := [package.name for package in it.packages if package.builds_wait]:
        names = ", ".join(waiting[:20]) + (" and more" if waiting[20:] else "")
        parts.append(f"Built only when you ask, with `patchhub verify` or on the package's page: {names}")
    return "\n\n".join([*parts, *map(bump, it.unpushed)])


def _build_cell(report: Report | None) -> str:
    if report and report.waiting:
        return "waiting"
    if report is None or report.unpatched_build is None:
        return "untested" if report is None else "unavailable" if report.unavailable else "error"
    if report.unchecked:
        return "unchecked"
    if report.patched_build is None or report.patched_build.id == report.unpatched_build.id:
        return f"unpatched {report.unpatched}"
    return f"patched {report.patched}, unpatched {report.unpatched}"


def series(patches: Iterable[PatchView]) -> str:
    rows = [
        (it.name, it.when or "always", it.purpose, it.retired_from and f"retired from {it.retired_from}")
        for it in patches
    ]
    return table(rows, ("PATCH", "WHEN", "PURPOSE", ""))


def status(it: PackageStatus) -> str:
    upstream, watched = it.package.upstream, f"{len(it.releases)} of {it.known_releases} releases watched"
    place = f"{upstream.location} /{upstream.subdir}" if upstream.subdir else upstream.location
    parts = [f"{it.package.name}  {upstream.kind}: {place}  ({watched})"]
    if it.patches:
        parts.append(series(it.patches))
    if it.releases:
        head = [
            "RELEASE",
            *(patch.name for patch in it.patches),
            *(describe(axes) or "build" for axes in it.toolchains),
        ]
        grid = [
            [
                row.release.version,
                *(cell.status for cell in row.cells),
                *(
                    _build_cell(next((each for each in row.builds if each.axes == axes), None))
                    for axes in it.toolchains
                ),
            ]
            for row in it.releases
        ]
        parts.append(table([head, *grid]))
    if waiting := [each for each in it.findings if each.kind not in {"rebased", "upstreamed"}]:
        parts.append("\n".join(map(finding, waiting)))
    return "\n\n".join(parts)


def patch(it: PatchView) -> str:
    facts = [
        ("patch", it.name),
        ("when", it.when or "always"),
        ("purpose", it.purpose),
        ("group", it.group),
        ("source", it.source),
        ("author", it.author),
        ("link", it.link),
        ("CVEs", ", ".join(it.cves)),
        ("parameters", ", ".join(it.parameters)),
        *(("symptom", symptom) for symptom in it.symptoms),
        *(("cures", symptom) for symptom in it.cured),
        ("retired", it.retired_from and f"from {it.retired_from}. {it.retired_why}"),
    ]
    for anchor in it.anchors:
        state = "substitutions" if anchor.substitutions else anchor.problem or "not fetched yet"
        facts.append((f"base {anchor.base}", anchor.revision.sha256 if anchor.revision else state))
        facts += [("note", note) for note in (anchor.revision.notes if anchor.revision else ())]
    return table(fact for fact in facts if fact[1]) + (f"\n\n{it.why}" if it.why else "")


def resolution(it: Resolution) -> str:
    rows = [
        (each.sha256, each.name, (each.parameters and f"(fill in {', '.join(each.parameters)})") or "")
        for each in it.patches
    ]
    return table(rows)


def _errors(view: BuildView, most: int | None) -> Iterator[str]:
    found = view.build.diagnostics
    for error in found[:most]:
        yield f"{error.file}:{error.line}: {error.message}" if error.file else error.message
    if most and len(found) > most:
        yield f"and {len(found) - most} more: patchhub build {view.id}"


def build(view: BuildView, label: str, most: int | None = 5) -> str:
    it = view.build
    result = "unchecked" if it.is_unchecked else it.result
    where = f"depth {it.depth}" if it.phase == "none" else f"phase {it.phase}"
    lines = [*_errors(view, most)]
    lines += [f"not checked: {', '.join(it.unchecked)}"] * bool(it.unchecked)
    found = [f"{name_of(each.spec)} {each.version}".strip() for each in it.dependencies]
    lines += [f"found: {', '.join(found)}"] * bool(found)
    lines += [f"run-time check: {it.check}"] * (it.check != "none")
    lines += [f"limits not enforced: {', '.join(it.unenforced)}"] * bool(it.unenforced)
    return "\n".join(
        [
            f"{label}: {result} (build {view.id}, {where}). {it.reason}",
            *(f"    {line}" for line in lines),
        ]
    )


def verified(it: Verified) -> str:
    parts = []
    for report in it.builds:
        lines = (
            []
            if report.patched_build
            else [f"{'unavailable' if report.unavailable else 'patched: not built'}. {report.reason}"]
        )
        same = report.patched_build == report.unpatched_build
        if report.patched_build:
            lines.append(build(report.patched_build, "no patch is served" if same else "patched"))
        if report.unpatched_build and not same:
            lines.append(build(report.unpatched_build, "unpatched"))
        lines += [f"{need.name}: {need.need}{need.note and '. '}{need.note}" for need in report.patches]
        found = describe(report.toolchain or report.axes) or "the default compiler"
        parts.append(f"{it.package} {it.version} with {found}\n" + indent("\n".join(lines), "  "))
    return "\n\n".join(parts)


def bisection(it: Bisection) -> str:
    rows = [
        (f"{it.axis} {probe.value}", probe.need or "unavailable", "".join(probe.symptoms[:1]))
        for probe in it.probes
    ]
    return f"{table(rows)}\n{it.message}"


def synced(it: Synced) -> str:
    lines = []
    for package in it.packages:
        changes = ["added"] if "added" in package.changes else package.changes
        lines.append(f"{package.name}: {', '.join(changes) or 'no change'}")
        lines += [f"  clash: {clash}" for clash in package.clashes] + [
            f"  note: {note}" for note in package.notes
        ]
    if any(package.clashes for package in it.packages):
        lines.append(
            "For each clash, the store's version was kept. "
            "`export --force` writes it to the files; `sync --force` loads the files' version."
        )
    return "\n".join(lines)
