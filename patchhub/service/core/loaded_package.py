"""One package, loaded for work: its settings, patches and releases, and its upstreams once needed."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Self

from sqlalchemy.orm import Session

from patchhub.conditions.logic import at_version
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import ALWAYS, NEVER, Condition
from patchhub.conditions.versions import SCHEMES, Ancestry, Scheme
from patchhub.errors import NotFoundError, PatchhubError
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import ALL_VERSIONS, PackageSettings, of_row
from patchhub.service.core.trusted_locations import is_guarded, place
from patchhub.store import queries
from patchhub.store.tables import Package, Patch, Pull, Release
from patchhub.upstream.archives.commits import Archives
from patchhub.upstream.git.mirror import GitUpstream


def _suggest(name: str, names: Sequence[str], otherwise: str) -> str:
    near = get_close_matches(name, names, n=1)
    return f"Did you mean {near[0]}?" if near else otherwise


def git_upstream(hub: Hub, package: Package, location: str) -> GitUpstream:
    return GitUpstream(location, hub.cache, hub.progress, hub.stopping, guarded=is_guarded(package, location))


def scheme_of(package: Package) -> Scheme:
    return SCHEMES[package.scheme].following(Ancestry(**package.ancestry))


class LoadedPackage:
    def __init__(self, hub: Hub, name: str) -> None:
        self.hub = hub
        self._name = name
        self._remotes: dict[str, GitUpstream] = {}
        self._archives: Archives | None = None
        self.order_failure: PatchhubError | None = None
        self.reload()

    def reload(self) -> None:
        with self.hub.db.read() as session:
            package = queries.one(session, Package, key=self._name.lower())
            if package is None:
                names = queries.names_around(session, self._name.lower())
                hint = _suggest(self._name, names, "Add it with `patchhub package add`.")
                raise NotFoundError(f"There is no package {self._name!r}.", hint=hint)
            self.package = package
            vars(self).pop("settings", None)
            self.name = package.name
            self.patches = queries.series(session, package)
            self._places = {patch.name.lower(): place for place, patch in enumerate(self.patches)}
            pulls = queries.select_all(session, Pull, Pull.patch_id.in_([patch.id for patch in self.patches]))
            self.pulls = {pull.patch_id: pull for pull in pulls}
            known = queries.select_all(session, Release, package_id=package.id)
        self.releases = [it for it in known if not it.is_foreign]
        self.sort()

    def reload_patch(self, name: str) -> None:
        """Read one patch again, in its place. The cost does not grow with the series."""
        old = self.patch(name)
        with self.hub.db.read() as session:
            new = queries.one(session, Patch, id=old.id)
        if new is None:
            self.reload()
        else:
            self.patches[self._places[name.lower()]] = new

    def sort(self) -> None:
        """Put the releases in the package's order, oldest first."""
        self.scheme = scheme_of(self.package)
        self.releases = sorted(self.releases, key=lambda it: (self.scheme.key(it.version), it.id))

    @classmethod
    def to_change(cls, hub: Hub, name: str) -> Self:
        project = cls(hub, name)
        hub.caller.require_maintainer(project.name)
        return project

    def is_current(self, session: Session) -> bool:
        """Whether nothing about the package has changed since it was loaded."""
        return session.get_one(Package, self.package.id).generation == self.package.generation

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for upstream in filter(None, (self._archives, *self._remotes.values())):
            upstream.close()

    @cached_property
    def settings(self) -> PackageSettings:
        return of_row(PackageSettings, self.package)

    @property
    def builds_nightly(self) -> bool:
        """Builds are expensive, so the nightly pass runs them only for a package with a matrix or recipe."""
        return bool(self.package.matrix or self.package.build)

    def git(self, location: str) -> GitUpstream:
        if location not in self._remotes:
            self._remotes[location] = git_upstream(self.hub, self.package, location)
        return self._remotes[location]

    @property
    def archives(self) -> Archives:
        if self._archives is None:
            hub, upstream = self.hub, self.settings.upstream
            guarded = is_guarded(self.package, place(upstream))
            self._archives = Archives(
                upstream.location,
                hub.cache,
                hub.progress,
                hub.stopping,
                guarded=guarded,
                any_packing=bool(upstream.tarball),
            )
        return self._archives

    def patch(self, name: str) -> Patch:
        if (place := self._places.get(name.lower())) is not None:
            return self.patches[place]
        names = [patch.name for patch in self.patches]
        hint = _suggest(name, names, f"`patchhub package show {self.name}` lists its patches.")
        raise NotFoundError(f"{self.name} has no patch {name!r}.", hint=hint)

    def known(self, version: str) -> Release | None:
        """The release with that exact version, or else with an equal one (3.0.0 for 3.0 or v3.0)."""
        for release in self.releases:
            if release.version == version:
                return release
        key = self.scheme.key(self.plain(version))
        equal = [release for release in self.releases if self.scheme.key(release.version) == key]
        return equal[0] if len({release.pin for release in equal}) == 1 else None

    def plain(self, version: str) -> str:
        """A version without the `v` of its tag."""
        return version[1:] if version.startswith(("v", "V")) and self.scheme.valid(version[1:]) else version

    def is_stable(self, release: Release) -> bool:
        return self.scheme.is_final(release.version) and not release.yanked

    def watched(self) -> list[Release]:
        """The final releases from the oldest base on, plus the bases, manual pins and the tracked branch."""
        active = [patch for patch in self.patches if patch.retired_from != ALL_VERSIONS]
        bases = {self.scheme.key(self.plain(anchor.base)) for patch in active for anchor in patch.anchors}
        bases |= {self.scheme.key(it) for it in map(self._substitute_base, active) if it}
        bound = parse(self.package.watch, self.package.scheme)

        def is_watched(release: Release) -> bool:
            key = self.scheme.key(release.version)
            if release.kind == "branch":
                return not release.gone
            if not (self.is_stable(release) or release.by_hand or key in bases):
                return False
            if self.package.watch:
                return at_version(bound, release.version, self.scheme) == ALWAYS
            return bool(key >= min(bases))

        return list(filter(is_watched, self.releases)) if bases else []

    def _substitute_base(self, patch: Patch) -> str | None:
        """If a patch's condition excludes its own base: the newest stable release that gets the patch."""
        if self.condition(patch, self.plain(patch.anchors[0].base)) != NEVER:
            return None
        stable = (it.version for it in self.releases[::-1] if self.is_stable(it))
        return next((it for it in stable if self.condition(patch, it) != NEVER), None)

    def is_retired(self, patch: Patch, version: str) -> bool:
        since = patch.retired_from
        if since in {"", ALL_VERSIONS}:
            return bool(since)
        return bool(self.scheme.key(version) >= self.scheme.key(since))

    def condition(self, patch: Patch, version: str) -> Condition:
        """The patch's condition on one release, with the version and any retirement already applied."""
        if self.is_retired(patch, version):
            return NEVER
        return at_version(parse(patch.when, self.package.scheme), version, self.scheme)


def names(hub: Hub, only: str | None = None) -> list[str]:
    """The stored spelling of one package's name, or all package names."""
    if only is not None:
        return [LoadedPackage(hub, only).name]
    with hub.db.read() as session:
        return [package.name for package in queries.packages(session)[0]]
