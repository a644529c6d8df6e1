"""Releases against patches or toolchains, with runs of equal releases folded into one row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from patchhub.service.builds.verify import Report
from patchhub.service.status.status import PackageStatus, Row
from patchhub.web.rendering import patch_url, url, with_query


@dataclass(frozen=True)
class GridCell:
    state: str
    note: str
    reason: str
    checked_at: datetime | None
    url: str


@dataclass(frozen=True)
class GridRow:
    """Consecutive releases with the same states, newest first. The cells are those of the oldest."""

    versions: list[str]
    warning: str
    cells: list[GridCell]


def build_state(report: Report | None) -> str:
    if report is None:
        return "untested"
    flags = {"unavailable": report.unavailable, "blocked": report.refused, "waiting": report.waiting}
    own = report.patched_build.build.state if report.patched_build else report.patched
    return next((state for state, holds in flags.items() if holds), own)


def _warning(row: Row) -> str:
    release = row.release
    flags = {"moved": release.moved_to, "gone": release.gone, "yanked": release.yanked}
    return next(
        (word for word, is_on in flags.items() if is_on), "branch" if release.kind == "branch" else ""
    )


def _fold(rows: Iterable[tuple[Row, list[GridCell]]], *, fold: bool) -> list[GridRow]:
    def key(entry: tuple[Row, list[GridCell]]) -> object:
        row, cells = entry
        return (_warning(row), [(it.state, it.note) for it in cells]) if fold else row.release.version

    runs = [list(run) for _, run in groupby(rows, key)]
    return [GridRow([row.release.version for row, _ in run], _warning(run[0][0]), run[-1][1]) for run in runs]


def of_patches(status: PackageStatus, *, fold: bool, only: str | None = None) -> list[GridRow]:
    def cells(row: Row) -> list[GridCell]:
        return [
            GridCell(
                it.status, "", it.reason, it.checked_at, patch_url(name, it.patch, "on", row.release.version)
            )
            for it in row.cells
            if only in {None, it.patch}
        ]

    name = status.package.name
    return _fold(((row, cells(row)) for row in status.releases), fold=fold)


def _build_cell(name: str, version: str, axes: Mapping[str, str], reports: Sequence[Report]) -> GridCell:
    report = next((it for it in reports if it.axes == axes), None)
    state, address = build_state(report), with_query(url("packages", name, "builds", version), axes)
    if report is None:
        return GridCell(state, "", "Not built yet.", None, address)
    notes, unpatched = {"passed": "passes unpatched", "failed": "fails unpatched"}, report.unpatched_build
    note = notes.get(unpatched.build.state, "") if unpatched and unpatched != report.patched_build else ""
    return GridCell(state, note, report.reason, report.checked_at, address)


def of_builds(status: PackageStatus, *, fold: bool) -> list[GridRow]:
    name = status.package.name
    rows = (
        (row, [_build_cell(name, row.release.version, axes, row.builds) for axes in status.toolchains])
        for row in status.releases
    )
    return _fold(rows, fold=fold)
