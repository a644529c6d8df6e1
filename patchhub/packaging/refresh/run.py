"""A refresh, from the definition to the report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from patchhub.diff import relocate
from patchhub.errors import InputError, NotFoundError, PatchhubError, RefusedError
from patchhub.packaging import fetch
from patchhub.packaging.carry import Bump, Carried, CarriedPatch, Resolution, carry
from patchhub.packaging.choices import read_choices
from patchhub.packaging.compiled import Compiled
from patchhub.packaging.files import PackageFiles, absolute
from patchhub.packaging.formats.adapter import Adapter, ByHandError, NewRelease, adapter_for
from patchhub.packaging.model import Definition, Reading, Source, patch_name
from patchhub.packaging.proposers import local_proposers, remember
from patchhub.packaging.refresh import journal, work_tree
from patchhub.packaging.refresh.built_source import as_built
from patchhub.packaging.refresh.current import is_current, keep_if_all_apply
from patchhub.packaging.refresh.edit import Editor
from patchhub.packaging.refresh.options import RefreshOptions
from patchhub.packaging.refresh.releases import Releases
from patchhub.packaging.refresh.report import PatchReport, RefreshReport
from patchhub.packaging.refresh.substitutions import check_texts
from patchhub.packaging.source_form import touches
from patchhub.rebase.candidates.remembered import resolutions_of
from patchhub.upstream.git.repo import Snapshot
from patchhub.upstream.listing import PLACEHOLDER
from patchhub.upstream.locations import is_url

Progress = Callable[[str], None]


def refresh(
    path: Path,
    options: RefreshOptions,
    progress: Progress = lambda _: None,
    files: PackageFiles | None = None,
) -> RefreshReport:
    files = files or PackageFiles()
    adapter = adapter_for(path, files)
    file = adapter.main_file(absolute(path))
    if journal.is_interrupted(file):
        if options.dry_run:
            raise RefusedError(
                "An earlier refresh was interrupted.", hint="Run it without --dry-run, to undo that."
            )
        journal.recover(file)
        progress("Undid an earlier refresh that was interrupted.")
    reading = adapter.read(file) if options.patches_only else adapter.read_main(file)
    if not (reading.definitions or options.package):
        if not options.patches_only:
            raise InputError(
                f"{files.shown(file)} defines no package that can be read.", hint="Name another file."
            )
        strays = [it for it in reading.remarks if it.kind == "unread"]
        return RefreshReport(files.shown(file), options.onto, options.onto, None, "", [], [], strays)
    with _Refresh(adapter, file, reading, options, progress) as run:
        return run.run()


class _Refresh(ExitStack):
    def __init__(
        self, adapter: Adapter, file: Path, reading: Reading, options: RefreshOptions, progress: Progress
    ) -> None:
        super().__init__()
        self._adapter, self._file, self._reading, self._progress = adapter, file, reading, progress
        self._main = _choose(reading, options.package)
        self._parts = [self._main, *adapter.further_sources(reading, self._main)]
        names = {entry.name for it in self._parts for entry in it.patches}
        self._accept = {
            it if it in names else patch_name(Path(it).name): which
            for it, which in read_choices(options.accept, names).items()
        }
        if unknown := self._accept.keys() - names:
            raise InputError(
                f"There is no patch {min(unknown)}.",
                hint=f"The patches are {', '.join(sorted(names)) or 'none'}.",
            )
        self._options = options
        is_accepting = bool(self._accept) or options.is_continued
        self._proposers = local_proposers(
            options.resolver, is_accepting=is_accepting, remembers=options.remembers
        )
        self._editor = Editor(adapter, file, reading, self._main, patches_only=options.patches_only)

    def run(self) -> RefreshReport:
        main, options, editor = self._main, self._options, self._editor
        releases = self._releases(main, options.repo)
        bump, release = releases.bump(options.onto, options.since)
        finishes = not options.patches_only and bool(release.version or not options.repo)
        strays = [it for it in self._reading.remarks if it.kind == "unread"]
        remarks = [it for part in self._parts for it in part.remarks if it.kind in {"unread", "left"}]
        onto = options.onto if options.onto != "latest" else release.version
        report = RefreshReport(
            main.name or main.file,
            bump.version,
            onto,
            release.commit or None,
            bump.base[0] if bump.base else "",
            [],
            [],
            remarks + strays,
        )
        steps, source = self._carry(main, releases, bump, report, has_archives=finishes)
        for part in self._parts[1:] if release.version else ():
            address = part.source.location + part.source.rev if part.source and part.patches else ""
            if address and (PLACEHOLDER in address or part.version == main.version):
                own = self._releases(part, None)
                steps += self._carry(
                    part, own, own.bump(release.version, None)[0], report, has_archives=True
                )[0]
        work_tree.require_taken(options, steps)
        self._remember(steps, report)
        editor.make(steps, report.patches)
        if not options.patches_only:
            editor.tidy()
        if finishes and not report.needs_person:
            try:
                editor.finish(release, releases.downloads)
                report.is_finished = True
            except ByHandError as error:
                report.problems.append(str(error))
        if options.verify:
            report.build = self._verify(report, source, steps)
            report.is_finished &= not report.build.stops
        is_held = any(it.is_stuck for it in report.patches) if options.patches_only else report.needs_person
        is_held = (is_held and not options.partial) or bool(report.build and report.build.stops)
        shown = self._adapter.files.shown
        report.planned = list(map(shown, editor.edits))
        report.todo += self._for_a_person(report, steps, release, is_held=is_held)
        report.todo += (
            ()
            if report.is_finished or (finishes and is_held)
            else _bump_steps(self._adapter, main, bump, release)
        )
        report.todo += _doubt_numbering(main, release) if report.is_finished and not bump.base else ()
        if not is_held:
            is_changed = bool(bump.base or (editor.edits and not options.decided))
            report.next_steps = [*self._adapter.next_steps(main, is_changed=is_changed), *editor.leftovers()]
            report.todo += report.next_steps
        if editor.edits and not (options.dry_run or is_held):
            journal.write(self._file, self._adapter.files.seen, editor.edits)
            report.written = [shown(it) for it, data in editor.edits.items() if data is not None]
            report.deleted = [shown(it) for it, data in editor.edits.items() if data is None]
        report.edits = editor.edits
        others = [
            it for it in self._reading.definitions if it.patches and all(it is not p for p in self._parts)
        ]
        if others:
            names = ", ".join(it.attribute or it.name for it in others)
            report.todo.append(f"The file also patches {names}; `--package` refreshes one of those.")
        return report

    def _releases(self, definition: Definition, repo: str | None) -> Releases:
        source_at = partial(self._source_at, definition)
        guarded, paths = self._options.guarded, self._options.may_name_paths
        return self.enter_context(
            Releases(definition, repo, source_at, self._progress, guarded=guarded, may_name_paths=paths)
        )

    def _source_at(self, definition: Definition, version: str) -> Source | None:
        """Set the version in memory and read again, for an address with parts such as `3.29/`."""
        with suppress(ByHandError, InputError):
            edited = self._adapter.edited(self._adapter.set_version(self._main, NewRelease(version)))
            return self._editor.again(edited, definition)[1].source
        return None

    def _carry(
        self,
        definition: Definition,
        releases: Releases,
        bump: Bump,
        report: RefreshReport,
        *,
        has_archives: bool,
    ) -> tuple[list[CarriedPatch], Snapshot]:
        """Carry one source's patches on the trees that the build has, and add them to the report.

        Also gives the new source, as the patches meet it.
        """
        options, source = self._options, definition.source
        archives: dict[str, Snapshot] = {}
        if has_archives and definition.patches and bump.git and source and source.kind != "git":
            archives[bump.version] = releases.archive(bump.version)
            if bump.base and not options.since:
                with suppress(NotFoundError):  # some servers keep only the newest, and git has the old one
                    archives[bump.base[0]] = releases.archive(bump.base[0])

        def prepare(paths: set[str]) -> Bump:
            def built(version: str, tree: Snapshot) -> Snapshot:
                return as_built(tree, definition, version, paths, archives.get(version))

            base = bump.base and (bump.base[0], built(*bump.base))
            return replace(bump, target=built(bump.version, bump.target), base=base)

        paths = {path for it in definition.replacements for path in it.files} | _local_paths(definition)
        prepared = prepare(paths)
        decided = {
            name: Resolution(None, data and relocate(data, "", definition.root))
            for name, data in options.decided.items()
            if any(it.name == name for it in definition.patches)
        }

        def whole(version: str, tree: Snapshot) -> tuple[str, Snapshot]:
            archive = archives.get(version)
            return version, as_built(archive, definition, version, paths, archive) if archive else tree

        def attempt(accept: Mapping[str, str]) -> Carried:
            nonlocal prepared
            while True:  # downloads and moved code add paths, which the build may have in another form too
                steps = carry(
                    definition,
                    prepared,
                    accept,
                    {**decided, **options.resolved},
                    guarded=options.guarded,
                    proposers=self._proposers,
                    paths=paths,
                )
                paths.update(*(it.paths for it in steps))
                if prepared == (prepared := prepare(paths)):
                    break
            if is_current(definition, bump, options.since):
                keep_if_all_apply(
                    steps,
                    prepared.target,
                    decided,
                    only_if_same=options.patches_only,
                    fuzz=definition.allows_fuzz,
                )
            _doubt_unknown_commands(steps, definition, prepared)
            return steps, whole(bump.version, prepared.target), prepared.base and whole(*prepared.base)

        steps = self._settle(definition, attempt)
        report.patches += map(PatchReport.of, steps)
        report.substitutions += check_texts(definition, prepared, steps)
        return steps, whole(bump.version, prepared.target)[1]

    def _settle(
        self, definition: Definition, attempt: Callable[[Mapping[str, str]], Carried]
    ) -> list[CarriedPatch]:
        options = self._options
        if not (options.verify and definition is self._main):
            return attempt(self._accept)[0]
        from patchhub.packaging.refresh.ranking import Ranker  # noqa: PLC0415 - the builder is slow to load

        return Ranker(definition, options, self._progress).settle(attempt, self._accept)

    def _remember(self, steps: Sequence[CarriedPatch], report: RefreshReport) -> None:
        for it in steps if self._options.remembers and not self._options.dry_run else ():
            if it.accepted and it.entry.name in self._options.resolved and it.outcome and it.tree:
                origin = f"in {it.entry.name} of {report.package} {report.onto}"
                remember(resolutions_of(it.outcome, it.tree, it.outcome.after, origin))

    def _verify(self, report: RefreshReport, source: Snapshot, steps: Sequence[CarriedPatch]) -> Compiled:
        from patchhub.packaging.refresh.verify import verify  # noqa: PLC0415 - the builder is slow to load

        if report.needs_person:
            return Compiled("untested", "The bump was not compiled, because it needs a person first.")
        return verify(self._main, report.version, source, steps, self._options, self._progress)

    def _for_a_person(
        self, report: RefreshReport, steps: Sequence[CarriedPatch], release: NewRelease, *, is_held: bool
    ) -> Iterator[str]:
        options, opened = self._options, None
        if options.work_tree and not options.dry_run:
            repo = options.repo and (
                options.repo if is_url(options.repo) else str(absolute(Path(options.repo)))
            )
            pinned = replace(options, onto=release.version or release.commit, repo=repo)
            opened = work_tree.open_first(options.work_tree, self._file, pinned, steps)
        if opened:
            yield opened
        for it in report.patches:
            if it.candidates[1:] and it.status == "review":
                choices = ", ".join(f"`--accept {it.name}:{one['name']}`" for one in it.candidates)
                yield f"Read the candidates for `{it.name}`, and take one: {choices}."
            elif it.status == "review" and not it.accepted:
                which = ":drop" if it.candidates and not it.proposal else ""
                yield f"Read the proposal for `{it.name}`. `--accept {it.name}{which}` takes it."
            elif it.status == "conflict" and not opened:
                yield f"Rebase `{it.name}`: add `--work-tree DIR` to open the conflict for editing."
        if report.build and report.build.stops:
            yield "Mend the build, or leave `--verify` out to write the bump as it is."
        elif is_held and report.planned:
            yield "`--partial` writes the safe changes now, and leaves the others as they are."


def _choose(reading: Reading, name: str | None) -> Definition:
    found = reading.named(name) if name else reading.definitions
    found = [it for it in found if it.attribute == name] or [it for it in found if it.is_main] or found
    found = [it for it in found if it.patches or it.replacements or it.unread] or found
    if len(found) > 1:
        names = ", ".join(f"{it.attribute or it.name} ({it.file}:{it.line})" for it in found)
        raise InputError(f"It defines several packages: {names}.", hint="Choose one with --package.")
    if len({version for _, version in found[0].versions}) > 1:
        raise InputError(
            f"The version of {found[0].name} depends on `{found[0].versions[0][0]}`, so no one release fits.",
            hint="Carry the patch of each version with `patchhub rebase`.",
        )
    return found[0]


def _local_paths(definition: Definition) -> set[str]:
    paths: set[str] = set()
    for entry in definition.patches:
        with suppress(PatchhubError):  # the walk reports it
            paths.update(
                fetch.patch_input(entry.name, entry.data, entry, definition.root).paths if entry.data else ()
            )
    return paths


def _doubt_unknown_commands(steps: Sequence[CarriedPatch], definition: Definition, bump: Bump) -> None:
    """A command that runs before the patches, and that we cannot follow, may change what a patch sees."""
    unknown = [it for it in definition.preparations if it.kind == "unknown"]
    for step in steps:
        command = next((it for it in unknown for path in step.paths if touches(it, path)), None)
        if command is None or step.status == "unused" or step.error or (step.new and step.new is step.old):
            continue
        if bump.base and all(bump.base[1].read(path) == bump.target.read(path) for path in step.paths):
            step.new = step.old
            step.conclude("clean", "Upstream has not changed its files.")
        elif step.status != "upstreamed" and not step.accepted:
            step.new = step.outcome = None
            step.conclude(
                "unchecked", f"The command at {command.file}:{command.line} changes its files first."
            )


def _doubt_numbering(definition: Definition, release: NewRelease) -> Iterator[str]:
    own, is_pinned = definition.version, bool(definition.source and definition.source.rev)
    if own and release.tag and not (is_pinned or definition.scheme.same(own, release.version)):
        yield f"No tag of upstream's is named after {own}. Check that {release.tag} continues that numbering."


def _bump_steps(adapter: Adapter, definition: Definition, bump: Bump, release: NewRelease) -> Iterator[str]:
    source, commit = definition.source, bump.target.commit
    if source and source.kind == "git" and PLACEHOLDER not in source.rev and not release.tag:
        if bump.base or not commit.startswith(source.rev):
            yield adapter.manual_step(definition, "", commit)
    elif not release.version:
        yield adapter.manual_step(definition, "", commit)
    elif definition.version != bump.version:
        yield adapter.manual_step(definition, bump.version, "")
