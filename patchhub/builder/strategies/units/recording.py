"""Runs a package's configure and build steps with stand-in compilers, and caches the tree and the calls."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from patchhub.builder import disk, stand_ins
from patchhub.builder.attempt import Attempt
from patchhub.builder.config import Frozen, cache_key
from patchhub.builder.containers.base import ContainerRun
from patchhub.builder.coverage.lines import changed_lines
from patchhub.builder.coverage.marks import MarkReader, add_marks
from patchhub.builder.dependencies import missing
from patchhub.builder.dependencies.search import DependencySearch, Found
from patchhub.builder.diagnostics import SOURCE, relative
from patchhub.builder.languages import is_c_family, is_compiled, is_prose, is_template
from patchhub.builder.outcome import Dependency, Diagnostic
from patchhub.builder.steps import Runner
from patchhub.builder.strategies.calls import CompilerCall, read_calls, read_links
from patchhub.builder.strategies.units.reuse import files_read
from patchhub.builder.strategies.units.setups import SetUp
from patchhub.builder.toolchains import system
from patchhub.builder.toolchains.axes import PYTHON
from patchhub.builder.workspace import Workspace
from patchhub.diff.tree import File, Files
from patchhub.errors import PatchhubError

_THEN = 1_600_000_000
"""The mtime given to every source, so that no build regenerates a file that the release ships."""
_MOST_CORES = 4
_FOR_WHEEL = re.compile(r"(?:.*/)?build/lib[.\w-]*/(.*)")


class SetupResult(Frozen):
    """What a set-up did.

    `inputs` are the sources that it ran, read as data, compiled for real, copied or rewrote. `scanned` are
    the C-family files that it read.
    `missed` has each changed build file that was read, with its changed lines that were passed over.
    """

    code: int
    log: str
    errors: tuple[Diagnostic, ...]
    calls: tuple[CompilerCall, ...]
    inputs: tuple[str, ...]
    scanned: tuple[str, ...]
    links: tuple[tuple[str, ...], ...]
    missed: dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Recording:
    key: str
    record: SetupResult
    folder: Path
    run: ContainerRun
    changes: Files

    @cached_property
    def tree(self) -> Workspace:
        return Workspace.of(self.folder / "src")

    @property
    def missing(self) -> list[missing.Missing]:
        return missing.from_setup_log(self.record.log) if self.record.code else []


class Recorder:
    """Records one set-up of one release, with fixed flags."""

    def __init__(
        self,
        attempt: Attempt,
        search: DependencySearch,
        setup: SetUp,
        flags: Sequence[str],
        found: Found | None,
    ) -> None:
        """`found` is what the same set-up needed with fewer options."""
        self._attempt, self._search, self.setup, self.flags = attempt, search, setup, flags
        job = attempt.job  # An image or an installed toolchain brings its own libraries.
        namesake = (setup.pyproject.name or job.release.name) if job.toolchain.links else ""
        self.pristine, self.found = search.until_found(
            search.installable(self._declared(), namesake) if found is None else found,
            lambda found: self._record(found, {}),
            lambda it: it.missing,
        )

    def after(self, changes: Files, *, thorough: bool = False) -> Recording:
        """The recording for these changes. The set-up runs again only if they can alter what it does.

        Many generators scan every source, so a change to a scanned file counts only if `thorough` is set.
        """
        files, record = set(self._attempt.pristine.files), self.pristine.record
        inputs = {*record.inputs, *(record.scanned if thorough else ())}
        altering = {
            path
            for path, file in changes.items()
            if self.setup.owns(path)
            or is_template(path)
            or path in inputs
            or (is_compiled(path) and not (file and path in files))
        }
        # A patched set-up may well read what the unpatched one did not.
        laid = {path: file for path, file in changes.items() if path in altering or not is_compiled(path)}
        return self._record(self.found, laid) if altering else self.pristine

    def _declared(self) -> list[Dependency]:
        setup, job = self.setup, self._attempt.job
        tools = job.toolchain.tools
        default = setup.pyproject.default_python
        python = (
            tools.get("python", default) if default == PYTHON or "python" in job.toolchain.axes else default
        )
        wanted = [
            it
            for it in setup.needs(".".join(python.split(".")[:2]))
            if it.key != "tools" or it.spec.partition("<")[0] not in tools
        ]
        why = "the set-up runs it"
        if "programs" not in tools:
            wanted += [Dependency(key="tools", spec=it, why=why) for it in system.PROGRAMS]
        if "python" not in tools:
            wanted.append(Dependency(key="axis", spec=f"python={python}", why=why))
        return wanted

    def _record(self, found: Found, changes: Files) -> Recording:
        attempt, runner = self._attempt, self._search.runner(found)
        script = f". {stand_ins.INSIDE}/begin.sh\n{self.setup.after(changes).script(self.flags)}"
        contents = {path: file and (file.blob_id, file.mode) for path, file in changes.items()}
        key = cache_key(
            "recording", attempt.source_key, runner.toolchain.key, script, self._variables, contents
        )

        def fill(folder: Path) -> None:
            attempt.say(f"running {self.setup.name[0].lower()}{self.setup.name[1:]}")
            record = self._run(runner, script, changes, folder, with_marks=True)
            if record.code and any(map(self.setup.owns, changes)):  # The marks shifted its line numbers.
                disk.remove(folder / "src")
                unmarked = self._run(runner, script, changes, folder, with_marks=False)
                record = unmarked.model_copy(update={"missed": record.missed})
            if record.code and not record.calls:
                disk.remove(folder / "src")
                (folder / "src").mkdir()
            (folder / "record.json").write_text(record.model_dump_json())

        folder = attempt.held.enter_context(attempt.cache.tree(key, fill, runner.stop))
        record = SetupResult.model_validate_json((folder / "record.json").read_bytes())
        return Recording(key, record, folder, self._describe(runner, script, attempt.pristine), changes)

    @property
    def _variables(self) -> dict[str, str]:
        """Version variables for builds that would ask git, since an exported tree has no repository."""
        version = re.search(r"\d+(\.\d+)*", self._attempt.job.release.version)
        if "PKG-INFO" in self._attempt.pristine.files:
            return {}
        names = ("SETUPTOOLS_SCM_PRETEND_VERSION", "PBR_VERSION")
        return dict.fromkeys(names, version[0] if version else "0")

    def _describe(self, runner: Runner, script: str, tree: Workspace) -> ContainerRun:
        cores = max(runner.limits.cores, _MOST_CORES)
        run = runner.describe(["/bin/sh", "-ec", script], tree, writable=True, cores=cores)
        links = dict(run.links)
        if system.CUDA in links:
            links[system.CUDA] = f"{SOURCE}/{stand_ins.STATE}/cuda"
        jobs = dict.fromkeys(("CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS"), run.env["JOBS"])
        return replace(run, env={**run.env, **jobs, **self._variables}, links=links)

    def _run(
        self, runner: Runner, script: str, changes: Files, folder: Path, *, with_marks: bool
    ) -> SetupResult:
        pristine, shown = self._attempt.pristine, MarkReader()
        marks = {
            path: add_marks(path, file.data, changed_lines(pristine.read(path) or b"", file.data), whole=True)
            for path, file in changes.items()
            if file and with_marks and self.setup.owns(path)
        }
        laid = {
            path: File(marks[path].data, file.mode) if file and path in marks else file
            for path, file in changes.items()
        }
        tree = pristine.changed({stand_ins.STATE: None, **laid}, folder, writable=True)
        for path in tree.files:
            is_changed_template = path in changes and is_template(path) and not self.setup.owns(path)
            is_newer = path.endswith(".pyx") or is_changed_template
            os.utime(tree.root / path, (_THEN + is_newer,) * 2, follow_symlinks=False)
        step, ended = runner.execute(self.setup.name, self._describe(runner, script, tree), shown)
        if step.trouble:
            raise PatchhubError(step.trouble)
        left = Workspace.of(tree.root)
        opened = {it for it in {*tree.files} & {*left.files} if (left.root / it).lstat().st_atime > _THEN + 1}
        copied = {found[1] for it in left.files if (found := _FOR_WHEEL.match(it))}
        opened = {it for it in opened if it.isprintable() and it.partition("/")[2] not in copied} - copied
        calls = tuple(read_calls(left))
        data = {it for it in opened if calls and not (is_compiled(it) or is_prose(it) or it.endswith(".py"))}
        for path in left.files:
            if path.endswith(".gch"):  # A precompiled header would hide a change.
                (left.root / path).unlink()
        read = {path: it for path, it in marks.items() if not it.whole or it.whole in shown.marks}
        return SetupResult(
            code=step.code,
            log=ended.log,
            errors=step.errors,
            calls=calls,
            inputs=tuple(sorted(filter(str.isprintable, data | _inputs(tree, left)))),
            scanned=tuple(sorted(filter(is_c_family, opened))),
            links=tuple(read_links(left)),
            missed={path: tuple(sorted(it.missed(shown.marks))) for path, it in read.items()},
        )


def _inputs(before: Workspace, after: Workspace) -> set[str]:
    found = {relative(line) for line in after.text(f"{stand_ins.STATE}/ran").splitlines()}
    sources, by_name = set(before.files), defaultdict(list)
    for path in filter(is_compiled, before.files):
        by_name[posixpath.basename(path)].append(path)
    for path in after.files:
        if path.startswith(f"{stand_ins.STATE}/real/") and path.endswith(".d"):
            name = "-".join(posixpath.basename(path)[:-2].split("-")[:2])
            call = after.text(f"{stand_ins.STATE}/calls/{name}")
            found.update(map(after.real, files_read(after.text(path), call.partition("\0")[0]) or ()))
        elif path in sources:
            if is_compiled(path) and (after.root / path).lstat().st_mtime > _THEN + 1:
                found.add(path)
        elif is_compiled(path):
            is_for_wheel = _FOR_WHEEL.match(path) or path in after.links
            twins = () if is_for_wheel else by_name.get(posixpath.basename(path), ())
            found.update(it for it in twins if after.read(it) == after.read(path))
    return found & sources
