"""Compile a tree with some patches, with no store."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path, PurePosixPath

from patchhub import settings
from patchhub.builder import Build, BuildConfig, Builder, Job, SourceInfo, UnavailableError
from patchhub.builder.coverage.lines import changed_lines, spans
from patchhub.builder.languages import is_code
from patchhub.diff.tree import EXECUTABLE, SYMLINK, File, Files
from patchhub.errors import InputError, PatchhubError
from patchhub.files import digest
from patchhub.packaging.compiled import Compiled, CompileResult, Lines
from patchhub.packaging.series import apply_served
from patchhub.upstream.git.export import export
from patchhub.upstream.git.repo import SUBMODULE, Snapshot

_LAST_SECOND = 2**33
_NOT_FOUND = re.compile(
    r"(?i)no such file|not found|not exist|cannot find|could not find|no rule to make|does not contain"
)
_NOTHING = "No patch changes a file, so there is nothing to compile."


@dataclass(frozen=True)
class CompileOptions:
    axes: Mapping[str, str] = field(default_factory=dict)
    """The toolchain, such as `{"cuda": "12.8"}`."""
    release: SourceInfo = field(default_factory=SourceInfo)
    recipe: BuildConfig = field(default_factory=BuildConfig)
    also: Collection[str] = ()
    """Files to compile though no patch touches them, such as those of a dropped patch."""
    absent: Collection[str] = ()
    """What the real build has from other sources."""
    has_submodules: bool = False
    """The real build has the tree's submodules."""
    budget_mb: int = 0
    """The largest download that it may start; 0 is no limit."""


def compile_patched(
    tree: Snapshot,
    patches: Sequence[bytes],
    options: CompileOptions,
    progress: Callable[[str], None] = lambda _: None,
) -> Compiled:
    """Apply -p1 patches that fit exactly, in order, and compile what they touch.

    A toolchain that does not exist raises `UnavailableError` or `InputError`. Any other trouble is a result.
    """
    changes, touched = _changes(tree, patches, options)
    if not touched:
        return Compiled("untested", _NOTHING)
    builder = Builder(settings.cache(), progress=progress)
    try:
        with _job(builder, tree, changes, touched, options) as (job, missing):
            ((_, build),) = builder.build([job])
            if build.result != "failed":
                doubt = _doubt_failure if build.result == "error" else _doubt_pass
                return doubt(_report(tree, job, build), tree, options)
            ((_, bare),) = builder.build([replace(job, changes={}, label="unpatched")])
    except (InputError, UnavailableError):
        raise
    except (PatchhubError, OSError) as error:
        return Compiled("error", str(error))
    report = replace(_report(tree, job, build), unpatched=_result(bare))
    lacking = [path for path in missing if os.fsencode(PurePosixPath(path).name) in build.whole_log]
    if lacking:
        return replace(report, result="error", reason=f"The build lacked {lacking[0]}. {build.reason}")
    return _doubt_failure(report, tree, options)


def _doubt_failure(report: Compiled, tree: Snapshot, options: CompileOptions) -> Compiled:
    """What a build misses may lie in a part of the source that is not here."""
    errors = "\n".join(str(it["message"]) for it in report.errors) or report.log
    is_doubtful = report.unpatched not in {None, "passed"} or _NOT_FOUND.search(errors)
    if is_doubtful and (absent := [*options.absent, *_submodules(tree)]):
        reason = f"The build failed, but it lacked {absent[0]}, which is not fetched. {report.reason}"
        return replace(report, result="untested", reason=reason)
    return report


def _doubt_pass(report: Compiled, tree: Snapshot, options: CompileOptions) -> Compiled:
    """Without a bundled library, a build may take another copy of it, or leave a feature out."""
    absent = absent_sources(tree, options)
    if not absent or report.result != "passed":
        return report
    reason = f"The changed lines compile, but without {absent[0]}, which the real build has."
    return replace(report, result="untested", reason=reason)


def absent_sources(tree: Snapshot, options: CompileOptions) -> list[str]:
    return [*options.absent, *(_submodules(tree) if options.has_submodules else ())]


def _submodules(tree: Snapshot) -> list[str]:
    return [path for path, entry in tree.repo.entries(tree.commit).items() if entry.mode == SUBMODULE]


def build_patched(
    tree: Snapshot, patches: Sequence[bytes], options: CompileOptions, progress: Callable[[str], None]
) -> Build:
    """One build as the builder reports it, for comparing with others."""
    changes, touched = _changes(tree, patches, options)
    if not touched:
        return Build(result="passed", reason=_NOTHING)
    builder = Builder(settings.cache(), progress=progress)
    with _job(builder, tree, changes, touched, options) as (job, _):
        ((_, build),) = builder.build([job])
    return build


def _changes(
    tree: Snapshot, patches: Sequence[bytes], options: CompileOptions
) -> tuple[Files, tuple[str, ...]]:
    """The changed files, and the paths to compile."""
    changes: dict[str, File | None] = {}
    for patch in patches:
        changes |= apply_served(patch, tree.changed(changes))
    changes = {path: file for path, file in changes.items() if file != tree.read(path)}
    return changes, tuple(sorted({*changes, *filter(tree.read, options.also)}))


@contextmanager
def _job(
    builder: Builder, tree: Snapshot, changes: Files, touched: tuple[str, ...], options: CompileOptions
) -> Iterator[tuple[Job, list[str]]]:
    """The job, and the paths whose content the clone lacks."""
    overlay = {path: file and (file.blob_id, file.mode) for path, file in sorted(tree.overlay.items())}
    key = digest(str(tree.repo.git_dir), tree.commit, overlay)
    toolchain = builder.toolchain(options.axes, options.recipe, options.budget_mb)
    with builder.source(key, partial(_export, tree)) as folder:
        release = replace(options.release, key=key, day=options.release.day or _day(tree))
        job = Job(folder / "src", changes, touched, options.recipe, toolchain, "patched", changes, release)
        yield replace(job, budget_mb=options.budget_mb), json.loads((folder / "missing.json").read_text())


def _day(tree: Snapshot) -> date | None:
    """The commit of an archive has no parent, and no real date."""
    seconds, _, parents = tree.repo.run("log", "-1", "--format=%ct %P", tree.commit).strip().partition(b" ")
    return datetime.fromtimestamp(min(int(seconds), _LAST_SECOND), UTC).date() if parents else None


def _export(tree: Snapshot, folder: Path) -> None:
    """The files under `src`, and a list of those whose content the clone lacks."""
    top = folder.resolve() / "src"
    missing = export(tree.repo, tree.commit, "", top)
    for path, file in tree.overlay.items():
        place = top / path
        if place.parent.resolve() != place.parent:
            raise InputError(f"Upstream's {path} lies behind a symbolic link.", hint="It cannot be built.")
        place.unlink(missing_ok=True)
        place.parent.mkdir(parents=True, exist_ok=True)
        if file and file.mode == SYMLINK:
            place.symlink_to(os.fsdecode(file.data))
        elif file:
            place.write_bytes(file.data)
            place.chmod(0o755 if file.mode == EXECUTABLE else 0o644)
    (folder / "missing.json").write_text(json.dumps(missing))


def _result(build: Build) -> CompileResult:
    return "untested" if build.is_unchecked else build.result


def _report(tree: Snapshot, job: Job, build: Build) -> Compiled:
    compiled: dict[str, Lines] = {}
    others = []
    for path, file in sorted(job.changes.items()):
        if not (file and is_code(path)):
            others += [path] * (path not in build.checked)
        elif build.result == "passed" and build.depth != "nothing":
            old = tree.read(path)
            lines = set(map(abs, changed_lines(old.data if old else b"", file.data)))
            lines -= {n for first, last in build.unreached.get(path, ()) for n in range(first, last + 1)}
            compiled |= {path: spans(lines)} if lines else {}
    return Compiled(
        _result(build),
        build.reason,
        toolchain={it: job.toolchain.tools[it] for it in ("gcc", "nvcc") if it in job.toolchain.tools}
        | build.axes,
        compiled=compiled,
        not_compiled=build.unreached if build.result == "passed" else {},
        not_code=others if build.result == "passed" else [],
        errors=[it.model_dump() for it in build.diagnostics],
        dependencies=[f"{it.spec} {it.version}".strip() for it in build.dependencies],
        log="" if build.result == "passed" else build.log,
    )
