"""Run builds, and cache their results in the store by tree, toolchain and recipe."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path, PurePosixPath

from patchhub import builder
from patchhub.builder import BuildConfig, Job, SourceInfo, Toolchain, can_check
from patchhub.conditions.values import Axes
from patchhub.diff.tree import Files
from patchhub.errors import InputError, NotFoundError
from patchhub.files import digest
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import Made, View, as_json
from patchhub.service.packages.mounts import Mount, mount
from patchhub.store import queries, tables
from patchhub.upstream.git.export import export
from patchhub.upstream.locations import redact_json

WINDOW = 48_000
_LONG_LINE = 4000
_LAST_SECOND = 2**33


class BuildView(Made):
    id: int
    label: str
    build: builder.Build
    """Without its log, which can be large."""


class Excerpt(View):
    text: str
    start: int
    end: int
    size: int
    line: int
    error_line: int | None


@dataclass(frozen=True, eq=False)
class BuildInput:
    changes: Files
    toolchain: Toolchain
    label: str


def _view(row: tables.Build) -> BuildView:
    build = builder.Build.model_validate(redact_json(row.details))
    return BuildView(
        id=row.id, label=row.label, build=build, created_by=row.created_by, created_at=row.created_at
    )


def _row(hub: Hub, build_id: int) -> tables.Build:
    with hub.db.read() as session:
        row = queries.one(session, tables.Build, id=build_id)
    if row is None:
        raise NotFoundError(
            f"There is no build {build_id}.", hint="`verify` prints the numbers of its builds."
        )
    return row


def get(hub: Hub, build_id: int) -> BuildView:
    return _view(_row(hub, build_id))


def package_of(hub: Hub, build_id: int) -> str | None:
    """The present name of the package that it was first built for; None if that was removed."""
    with hub.db.read() as session:
        package = queries.one(session, tables.Package, id=_row(hub, build_id).package_id)
    return package.name if package else None


def _log(hub: Hub, row: tables.Build) -> bytes:
    with hub.db.read() as session:
        return _without_logins(queries.blob(session, row.log))


def log(hub: Hub, build_id: int) -> str:
    return _log(hub, _row(hub, build_id)).decode(errors="replace")


def excerpt(hub: Hub, build_id: int, start: int | None = None) -> Excerpt:
    """Part of a log, from byte `start`. The default is around the first error, or else the log's end."""
    row = _row(hub, build_id)
    data, errors = _log(hub, row), _view(row).build.diagnostics
    first = data.find(errors[0].message.partition("\n")[0].encode(errors="replace")) if errors else -1
    if start is None:
        start = len(data) - WINDOW if first < 0 or len(data) <= WINDOW else first - WINDOW // 8
    start = _line_start(data, min(max(start, 0), len(data)))
    end = start + WINDOW
    end = len(data) if end + _LONG_LINE >= len(data) else _line_start(data, end)
    return Excerpt(
        text=data[start:end].decode(errors="replace"),
        start=start,
        end=end,
        size=len(data),
        line=data.count(b"\n", 0, start) + 1,
        error_line=data.count(b"\n", 0, first) + 1 if first >= 0 else None,
    )


def _line_start(data: bytes, at: int) -> int:
    """The start of the line that contains `at`; `at` itself within a very long line."""
    return data.rfind(b"\n", max(at - _LONG_LINE, 0), at) + 1 or (at if at > _LONG_LINE else 0)


class BuildCache:
    def __init__(self, project: LoadedPackage, recipe: BuildConfig, budget_mb: int = 0) -> None:
        self.project, self.recipe, self._budget_mb = project, recipe, budget_mb
        self.builder = builder.Builder(
            project.hub.cache, progress=project.hub.progress, output=project.hub.output
        )
        self._done: dict[str, BuildView] = {}

    def toolchain(self, axes: Axes) -> Toolchain:
        return self.builder.toolchain(axes, self.recipe, self._budget_mb)

    def run(
        self, release: tables.Release, touched: Sequence[str], series: Files, inputs: Sequence[BuildInput]
    ) -> dict[BuildInput, BuildView]:
        """Build what is not cached. `series`, the whole series' changes, decides what is checked."""
        if not inputs:
            return {}
        mounts, series = self._mounts(release), {} if self.recipe.is_full_build else series
        source = [(it.path, it.repo.entry(it.commit, it.folder)) for it in mounts]
        named = tuple(self.project.package.dependencies)

        def key_of(build_input: BuildInput, *, checked: bool) -> str:
            changes, whole = (
                {path: file and (file.blob_id, file.mode) for path, file in it.items()}
                for it in (build_input.changes, series)
            )
            return digest(
                source, changes, whole, touched, build_input.toolchain.key, self.recipe.key, checked, *named
            )

        keys = {build_input: key_of(build_input, checked=True) for build_input in inputs}
        with self.project.hub.db.read() as session:
            if not can_check(self.recipe):  # prefer a result that a worker with a GPU has checked
                unchecked = [it for it in inputs if not queries.reusable_build(session, keys[it])]
                keys |= {build_input: key_of(build_input, checked=False) for build_input in unchecked}
            for key in set(keys.values()) - self._done.keys():
                if row := queries.reusable_build(session, key):
                    self._done[key] = _view(row)
        if wanted := {
            key: build_input for build_input, key in reversed(keys.items()) if key not in self._done
        }:
            upstream = self.project.settings.upstream
            with self._export(mounts, digest(source, upstream.location)) as (folder, missing):
                name, day = upstream.pypi or self.project.name, self._release_date(release, mounts)
                known = SourceInfo(name, release.version, day, digest(source, missing), named)
                job_of = partial(Job, folder, series=series, release=known, budget_mb=self._budget_mb)
                jobs = {
                    job_of(it.changes, tuple(touched), self.recipe, it.toolchain, it.label): key
                    for key, it in wanted.items()
                }
                for job, build in self.builder.build(list(jobs), cancel=self.project.hub.stopping):
                    self.project.hub.stop_if_asked()
                    self._done[jobs[job]] = self._store(jobs[job], job, _blame_missing_files(build, missing))
        return {build_input: self._done[key] for build_input, key in keys.items()}

    def _mounts(self, release: tables.Release) -> list[Mount]:
        mounts = [mount(self.project, release)]
        for name, source in self.project.settings.sources.items():
            is_submodule = not (source.tags or source.rev)
            main = mounts[0]
            if not is_submodule or main.repo.entry(main.commit, str(PurePosixPath(main.folder, source.path))):
                mounts.append(mount(self.project, release, name))
        return sorted(mounts, key=lambda it: it.path)

    def _release_date(self, release: tables.Release, mounts: Sequence[Mount]) -> date | None:
        """The release date; None for a tarball."""
        upstream = self.project.settings.upstream
        if upstream.pypi:
            return self.builder.released(upstream.pypi, release.version)
        if not upstream.git:
            return None
        seconds = mounts[0].repo.run("log", "-1", "--format=%ct", mounts[0].commit)
        return datetime.fromtimestamp(min(int(seconds.strip() or 0), _LAST_SECOND), UTC).date()

    @contextmanager
    def _export(self, mounts: Sequence[Mount], key: str) -> Iterator[tuple[Path, list[str]]]:
        """A folder with the release's files, and the paths whose content is missing from the clone."""

        def fill(folder: Path) -> None:
            top, missing = folder.resolve() / "src", []
            for it in mounts:
                if (top / it.path).resolve() != top / it.path:
                    raise InputError(
                        f"Upstream has a symbolic link at {it.path}.", hint="Mount the source elsewhere."
                    )
                missing += export(it.repo, it.commit, it.folder, top / it.path)
            (folder / "missing.json").write_text(json.dumps(missing))

        with self.builder.source(key, fill) as folder:
            yield folder / "src", json.loads((folder / "missing.json").read_text())

    def _store(self, key: str, job: Job, build: builder.Build) -> BuildView:
        hub, toolchain = self.project.hub, job.toolchain
        hub.progress(f"{job.label}: {build.result} in {build.seconds:.0f} s")
        with hub.db.write() as session:
            if build.result != "error" and (earlier := queries.reusable_build(session, key)):
                return _view(earlier)  # another worker stored it first
            locked = queries.one(session, tables.Toolchain, key=toolchain.key)
            if locked is None:
                locked = tables.Toolchain(
                    key=toolchain.key, axes=toolchain.axes, packages=toolchain.packages, created_by=hub.actor
                )
                session.add(locked)
                session.flush()
            row = tables.Build(
                key=key,
                package_id=self.project.package.id,
                toolchain_id=locked.id,
                label=job.label,
                result=build.result,
                details=as_json(build.model_dump(exclude={"log"})),
                log=queries.put_blob(session, build.whole_log),
                created_by=hub.actor,
            )
            session.add(row)
        return _view(row)


def _without_logins(log: bytes) -> bytes:
    """Redact credentials in URLs. Starting the pattern at `://` keeps this fast on a large log."""

    def shown(found: re.Match[bytes]) -> bytes:
        return str(redact_json(f"https{found[0].decode(errors='replace')}")).removeprefix("https").encode()

    return re.sub(rb"://\S{1,2000}", shown, log)


def _blame_missing_files(build: builder.Build, missing: Sequence[str]) -> builder.Build:
    """Turn a failure into an error if its log names a file that is missing from the clone."""
    needed = [path for path in missing if os.fsencode(PurePosixPath(path).name) in build.whole_log]
    if build.result != "failed" or not needed:
        return build
    reason = (
        f"The local clone lacks the content of {needed[0]}. Use a clone that has it, or the upstream's URL."
    )
    return build.model_copy(update={"result": "error", "reason": reason})
