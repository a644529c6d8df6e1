"""Make a bump: refresh the definition in a checkout, and keep its edits, message and body."""

import os
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from patchhub import settings
from patchhub.diff import render
from patchhub.diff.tree import REGULAR, File
from patchhub.errors import InputError, PatchhubError, UnreachableError
from patchhub.packaging.compiled import Compiled
from patchhub.packaging.files import Edits
from patchhub.packaging.formats.adapter import adapter_named
from patchhub.packaging.model import Definition
from patchhub.packaging.refresh.options import RefreshOptions
from patchhub.packaging.refresh.report import PatchReport, RefreshReport
from patchhub.packaging.refresh.run import refresh
from patchhub.rebase.candidates.ranking import worst_of
from patchhub.service.bot import bodies, messages
from patchhub.service.bot.plans import Decision, Plan
from patchhub.service.builds.verify import UNASKED_MB
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.repositories.checkout import Checkout, may_name_paths
from patchhub.service.repositories.tokens import forge_of
from patchhub.store import queries
from patchhub.store.columns import Json
from patchhub.store.tables import Bump, Followed, Repository
from patchhub.upstream.git.repo import Repo, Snapshot

_NOTHING = {"status": "dropped", "reason": "The definition needs no change."}


def files_of(bump: Bump) -> dict[str, File | None]:
    return {path: new and File(b64decode(new[1]), new[0]) for path, (_, new) in bump.files.items()}


def fits(bump: Bump, repo: Repo, commit: str) -> bool:
    """Whether the files that it changes are still as it found them."""
    return all(_state(repo, commit, path) == old for path, (old, _) in bump.files.items())


def _state(repo: Repo, commit: str, path: str) -> str:
    entry = repo.entry(commit, path)
    return f"{entry.mode:o} {entry.id}" if entry else ""


def waiting(reasons: Sequence[str]) -> Json:
    reason = " ".join(reasons)[:2000]
    return {"status": "waiting", "reason": reason, "body": bodies.waiting(reason)}


def _obstacles(report: RefreshReport) -> Iterator[str]:
    for it in report.patches:
        if it.is_stuck or it.status == "unchecked":
            yield f"{it.name}: {it.status}. {it.reason}"
    for text in report.substitutions:
        if text.status == "gone":
            yield f"{text.file}:{text.line}: its text is gone from {text.target}. Edit the definition."
    yield from (f"{it.file}:{it.line}: {it.message}" for it in report.remarks if it.kind == "unread")
    yield from report.problems


def _is_ignored(decided: PatchReport) -> bool:
    return not decided.accepted and decided.status != "unused"


class Maker:
    def __init__(
        self, project: LoadedPackage, repository: Repository, followed: Followed, tree: Checkout
    ) -> None:
        self._project, self._repository, self._followed, self._tree = project, repository, followed, tree
        self._file = tree.top / followed.file

    def make(self, plan: Plan, *, build: bool) -> Json:
        """The columns of its row. Trouble that may pass by itself is raised."""
        definition, *further = self._definitions()
        decisions = {it.name: it for it in plan.decisions}
        entries = (it for part in (definition, *further) for it in part.patches)
        own = {it.name: decisions[it.name] for it in entries if it.name in decisions}
        if not (plan.is_bump or own):
            return _NOTHING
        options, builds = self._options(plan, definition, own), list[Compiled]()
        for axes in self._project.settings.toolchains() if build else [{}]:
            asked = replace(options, verify=build, axes=axes)
            report = refresh(self._file, asked, self._project.hub.progress, self._tree.files())
            if lost := next((it for it in report.patches if it.error == UnreachableError.code), None):
                raise UnreachableError(f"{lost.name}: {lost.reason}")
            if reasons := list(_obstacles(report)):
                return waiting(reasons)
            if not report.edits:
                return _NOTHING
            if report.build and report.build.stops:
                return self._stopped(report.build)
            builds += filter(None, [report.build])
        unused = [it.name for it in report.patches if it.name in own and _is_ignored(it)]
        if unused or (plan.is_bump and not report.is_finished):
            misfits = [f"What was settled for {it} does not fit the source that is built." for it in unused]
            return waiting(misfits or report.todo)
        steps = report.next_steps + [
            f"Remove the substitution at {it.file}:{it.line}: it was retired."
            for it in definition.replacements
            if it.name in decisions
        ]
        steps += [] if plan.is_bump else messages.STEPS_WITHOUT_BUMP.get(definition.format, [])
        return self._texts(plan, report, own, builds, steps) | self._files(report.edits)

    def _definitions(self) -> list[Definition]:
        """The package's own, and its further sources."""
        followed = self._followed
        adapter = adapter_named(followed.format, self._tree.files())
        reading = adapter.read_main(adapter.main_file(self._file))
        for it in reading.definitions:
            if (it.name, it.attribute) == (followed.defined_name, followed.attribute):
                return [it, *adapter.further_sources(reading, it)]
        raise InputError(
            f"{followed.file} does not define {followed.name} by itself.", hint="Bump it by hand."
        )

    def _options(self, plan: Plan, definition: Definition, decisions: dict[str, Decision]) -> RefreshOptions:
        project = self._project
        with project.hub.db.read() as session:
            decided = {
                name: queries.blob(session, it.sha256) if it.sha256 else b"" for name, it in decisions.items()
            }
        git, recipe = project.settings.upstream.git, project.settings.build
        return RefreshOptions(
            plan.version if plan.is_bump else definition.version,
            since=None if plan.is_bump or git else definition.version,
            repo=git,
            package=definition.attribute or definition.name,
            dry_run=True,
            decided=decided,
            guarded=True,
            may_name_paths=may_name_paths(self._repository),
            recipe={} if recipe.nix or definition.root else project.package.build,
            budget_mb=UNASKED_MB,
        )

    def _stopped(self, build: Compiled) -> Json:
        waive = f"`patchhub bump retry {self._project.name} --no-build` proposes it with no build."
        if build.result == "error":
            raise PatchhubError(f"It could not be compiled. {build.reason}", hint=waive)
        where = f" with CUDA {build.toolchain['cuda']}" if "nvcc" in build.toolchain else ""
        bare = " It fails without the patches too." * (build.unpatched == "failed")
        return waiting([f"The build fails{where}: {build.reason}{bare}", waive]) | {"build": "failed"}

    def _texts(
        self,
        plan: Plan,
        report: RefreshReport,
        decisions: dict[str, Decision],
        builds: Sequence[Compiled],
        steps: list[str],
    ) -> Json:
        project, it = self._project, self._followed
        old, new = (it.version, report.version) if plan.is_bump else ("", "")
        subject = messages.Subject(it.format, it.defined_name or it.name, PurePosixPath(it.file), old, new)
        listed = [] if forge_of(self._repository) else steps  # a branch has no body to list them in
        upstream = project.settings.upstream.location
        return {
            "status": "ready",
            "reason": "",
            "title": messages.title(subject, report.patches),
            "message": messages.message(subject, report.patches, decisions, listed, settings.commit_author()),
            "body": bodies.body(project.name, old, report, upstream, decisions, builds, steps),
            "steps": steps,
        } | ({"build": worst_of(it.result for it in builds)} if builds else {})

    def _files(self, edits: Edits) -> Json:
        """An edit goes through links, as on a disk. A deletion removes the link itself."""
        top, repo, commit = self._tree.top, self._tree.repo, self._tree.commit
        before, after = dict[str, File | None](), dict[str, File | None]()
        for path, data in sorted(edits.items()):
            real = Path(os.path.realpath(path.parent), path.name) if data is None else path.resolve()
            if not real.is_relative_to(top):
                raise InputError(f"{path.name} lies outside the repository.", hint="Bump it by hand.")
            name = real.relative_to(top).as_posix()
            before[name] = old = Snapshot(repo, commit).read(name)
            after[name] = None if data is None else File(data, old.mode if old else REGULAR)
        return {
            "files": {
                name: [_state(repo, commit, name), new and [new.mode, b64encode(new.data).decode()]]
                for name, new in after.items()
            },
            "diff": render(before, after).decode(errors="replace"),
        }
