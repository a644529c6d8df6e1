"""A release's sources, each pinned to a commit and mounted at a path of the package.

Paths in stored and served patches are relative to the package; the engines' are relative to a repository.
"""

import posixpath
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal

from patchhub.diff.tree import File, Files
from patchhub.errors import InputError, NotFoundError, RefusedError
from patchhub.files import digest
from patchhub.packaging.model import Preparation
from patchhub.packaging.source_form import SourceForm
from patchhub.rebase import Outcome, PatchOnBase, Rebaser
from patchhub.service.core.inputs import Source, Upstream
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.packages import releases
from patchhub.store.tables import Release
from patchhub.upstream.git.repo import SUBMODULE, Repo, Snapshot
from patchhub.upstream.listing import PLACEHOLDER, tarball_offer


def _reroot(path: str, old: str, new: str) -> str | None:
    if old and not path.startswith(f"{old}/"):
        return None
    return posixpath.join(new, path[len(old) + 1 :] if old else path)


@dataclass(frozen=True)
class Mount:
    """The `folder` of a commit, seen at `path` in the package, with `changes` laid over it."""

    repo: Repo
    commit: str
    folder: str
    path: str
    changes: Files = field(default_factory=dict)
    form: SourceForm = field(default_factory=SourceForm)
    _formed: dict[tuple[str, str], Files] = field(default_factory=dict, compare=False, repr=False)

    def read(self, path: str) -> File | None:
        if path in self.changes:
            return self.changes[path]
        inner = _reroot(path, self.path, self.folder)
        return None if inner is None else self.unpatched([inner]).read(inner)

    def unpatched(self, paths: Collection[str]) -> Snapshot:
        """The commit, with these paths of the repository in the form that the build has."""
        tree = Snapshot(self.repo, self.commit)
        for path in paths if self.form else ():
            if (self.commit, path) not in self._formed:
                self._formed[self.commit, path] = self.form.changes(Snapshot(self.repo, self.commit), [path])
            tree = tree.changed(self._formed[self.commit, path])
        return tree

    def paths(self) -> Collection[str]:
        return [outer for path in self.snapshot().paths() if (outer := _reroot(path, self.folder, self.path))]

    def changed(self, files: Files) -> "Mount":
        return replace(self, changes={**self.changes, **files})

    def snapshot(self, paths: Collection[str] = ()) -> Snapshot:
        return self.unpatched(paths).changed(self.to_repo(self.changes))

    def carry(self, rebaser: Rebaser, patch: PatchOnBase) -> Outcome:
        """Moved code leads to further files, which the build may have in another form too."""
        paths, tree = set(patch.before), self.snapshot(patch.before)
        while True:
            outcome = rebaser.carry(patch, tree)
            paths |= {*outcome.after, *outcome.marked}
            if tree == (tree := self.snapshot(paths)):
                return outcome

    def to_repo(self, files: Files) -> Files:
        return {
            inner: file for path, file in files.items() if (inner := _reroot(path, self.path, self.folder))
        }

    def to_package(self, files: Files) -> Files:
        moved = {}
        for path, file in files.items():
            if (outer := _reroot(path, self.folder, self.path)) is None:
                raise InputError(
                    f"{path} lies outside the package's folder {self.folder}.",
                    hint=f"To leave that part out, add --relative {self.folder}.",
                )
            moved[outer] = file
        return moved


def source_of(project: LoadedPackage, name: str) -> Source:
    sources = project.settings.sources
    if name not in sources:
        known = f"It has {', '.join(sources)}." if sources else "Describe it under `sources` first."
        raise NotFoundError(f"{project.name} has no source {name!r}.", hint=known)
    return sources[name]


def mount(project: LoadedPackage, release: Release, source: str = "") -> Mount:
    """One source of a release, downloaded if need be. The empty name is the main source."""
    if source:
        return _mount_source(project, release, source)
    upstream = project.settings.upstream
    if upstream.git:
        git = project.git(upstream.git)
        return Mount(git.repo, git.commit(release.commit or ""), upstream.subdir, "", form=_form(upstream))
    commit = _import_archive(project, release)
    return Mount(project.archives.repo, commit, upstream.subdir, "", form=_form(upstream))


def _form(upstream: Upstream) -> SourceForm:
    """In a glob, `*` stays in its folder and `**` does not."""

    def command(kind: Literal["dos2unix", "unix2dos"], glob: str) -> Preparation:
        return Preparation(kind, (glob,), "", 0, is_shallow="*" in glob and "**" not in glob)

    commands = [command("dos2unix", it) for it in upstream.dos2unix]
    commands += [command("unix2dos", it) for it in upstream.unix2dos]
    return SourceForm(upstream.fetched_as if upstream.git else None, commands)


def _import_archive(project: LoadedPackage, release: Release) -> str:
    if not release.url:  # pinned by its hash alone, before the index was read
        releases.refresh(project)
        release.url = releases.find(project, release.version).url
    if not release.url and (pattern := project.settings.upstream.tarball):  # its folder has no index
        release.url = tarball_offer(pattern, release.version).url
    if not release.url:
        raise NotFoundError(f"Upstream has no archive of {release.version}.", hint="Check the version.")
    try:
        commit, sha256 = project.archives.commit(release.url, release.sha256)
    except RefusedError as error:
        with project.hub.db.write() as session:
            session.get_one(Release, release.id).moved_to = str(error.details["found"])
        raise
    if (commit, sha256) != (release.commit, release.sha256):
        with project.hub.db.write() as session:
            stored = session.get_one(Release, release.id)
            if stored.sha256 not in {None, sha256}:
                raise RefusedError(f"The archive of {release.version} changed just now.", hint="Try again.")
            stored.commit, stored.sha256 = release.commit, release.sha256 = commit, sha256
    return commit


def _mount_source(project: LoadedPackage, release: Release, name: str) -> Mount:
    source = source_of(project, name)
    git = project.git(source.git)
    rule = digest(source.path, source.tags, source.rev)
    pinned = release.sources.get(name, {})
    if pinned.get("rule") != rule:
        pinned = {"rule": rule, "commit": git.commit(_revision(project, release, source))}
        with project.hub.db.write() as session:
            stored = session.get_one(Release, release.id)
            is_same = stored.pin == release.pin  # a branch may have moved on during the fetch
            if is_same and stored.sources.get(name, {}).get("rule") == rule:
                pinned = stored.sources[name]  # another process pinned it first
            elif is_same:
                stored.sources = {**stored.sources, name: pinned}
                details = {"source": name, "commit": pinned["commit"]}
                project.hub.record(session, project.package, "pin source", release.version, **details)
        release.sources = {**release.sources, name: pinned}
    return Mount(git.repo, git.commit(pinned["commit"]), source.subdir, source.path)


def _revision(project: LoadedPackage, release: Release, source: Source) -> str:
    if source.rev or source.tags:
        return source.rev or (source.tags or "").replace(PLACEHOLDER, releases.as_tagged(project, release))
    main = mount(project, release)
    entry = main.repo.entry(main.commit, posixpath.join(main.folder, source.path))
    if entry is None or entry.mode != SUBMODULE:
        raise NotFoundError(
            f"{project.name} {release.version} has no submodule at {source.path}.",
            hint="Give the source a `tags` pattern or a `rev`.",
        )
    return entry.id
