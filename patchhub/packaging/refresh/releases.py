"""Find the release that the patches are for, and the one that they go to."""

import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property

from patchhub import settings
from patchhub.conditions.versions import COMMIT, REPACK, SCHEMES, dotted, far_apart
from patchhub.errors import InputError, NotFoundError, PatchhubError
from patchhub.packaging.carry import Bump
from patchhub.packaging.downloads import Downloads
from patchhub.packaging.formats.adapter import NewRelease
from patchhub.packaging.formats.urls import other_spelling, with_placeholder
from patchhub.packaging.model import Definition, Source
from patchhub.upstream.git.mirror import GitUpstream
from patchhub.upstream.git.repo import Repo, Snapshot
from patchhub.upstream.git.tags import Tags
from patchhub.upstream.listing import (
    PLACEHOLDER,
    Offer,
    pypi_offers,
    tag_offers,
    tarball_offer,
    tarball_offers,
    with_other_suffixes,
)
from patchhub.upstream.locations import local_path, redact

LATEST = "latest"
_MOST_SERIES = 3
_GIVE_REPO = "name upstream's git repository with --repo."


class Releases(ExitStack):
    """The upstream of one definition. `repo` is a git repository to read in place of its source.

    `source_at` gives the source that the definition would name at another version, if that can be told.
    """

    def __init__(
        self,
        definition: Definition,
        repo: str | None,
        source_at: Callable[[str], Source | None],
        progress: Callable[[str], None],
        *,
        guarded: bool = False,
        may_name_paths: bool = False,
    ) -> None:
        super().__init__()
        self._definition, self._source, self._source_at = definition, definition.source, source_at
        self._progress = progress
        if not (location := repo or (self._source and self._source.location)):
            raise InputError(
                f"{definition.file}:{definition.line}: {definition.no_source}",
                hint="Name the upstream's git repository with --repo.",
            )
        self._git_location = location if repo or not self._source or self._source.kind == "git" else None
        named = self._source.location if self._source else location
        self.downloads = self.enter_context(
            Downloads(named, progress, guarded=guarded, may_name_paths=may_name_paths)
        )
        self._guards = self.downloads.guards

    def _open_git(self, location: str) -> GitUpstream:
        if (path := local_path(location)) and not self._guards(location):
            Repo(path)  # a wrong path is the caller's mistake, and no fault of the network
        git = GitUpstream(
            str(path or location), settings.cache(), self._progress, guarded=self._guards(location)
        )
        self.callback(git.close)
        return git

    @cached_property
    def _git(self) -> GitUpstream | None:
        return self._open_git(self._git_location) if self._git_location else None

    @cached_property
    def offers(self) -> list[Offer]:
        """Upstream's releases, with the package's names for them. Listing them downloads no source."""
        source = self._source
        git = self._git or (self._open_git(source.repo) if source and source.repo else None)
        if git:
            tags = {ref: commit for ref, commit in git.refs().items() if ref.startswith("refs/tags/")}
            found = [*self._own_tags(tags), *tag_offers(tags, None, self._definition.name)]
            if self._definition.scheme.name == "debian":  # the packaging's own tags, as upstream/1.2+dfsg
                found = [replace(it, version=REPACK.sub("", it.version)) for it in found]
            return [it if "/upstream/" in (it.ref or "") else self._named(it) for it in found]
        return self._archives

    def _named(self, offer: Offer) -> Offer:
        tail = (offer.ref or "")[-len(offer.version) :]
        spelled = tail if tail.replace("_", ".") == offer.version else offer.version
        own = self._definition.version_of(spelled)
        return offer if own == spelled else replace(offer, version=own.replace("_", "."))

    @cached_property
    def _archives(self) -> list[Offer]:
        source, version = self._source, self._definition.version
        assert source  # noqa: S101
        if source.kind == "pypi":
            return list(map(self._named, pypi_offers(source.location)))
        if PLACEHOLDER not in source.location:
            if not (sign := other_spelling(source.location, version)):
                return []
            pattern = with_placeholder(source.location, version.replace(".", sign))
            found = tarball_offers(pattern, guarded=self._guards(pattern)) or []
            return [replace(it, version=dotted(it.version)) for it in found]
        patterns = [source.location, *self._later_series(source.location)]
        return [
            self._named(it)
            for each in patterns
            for it in tarball_offers(each, guarded=self._guards(each)) or ()
        ]

    def _later_series(self, pattern: str) -> list[str]:
        """For `2.41/oven-{version}.tar.xz`: the patterns of the newest folders after this release's own."""
        numbers, key = self._definition.version.split("."), SCHEMES["dotted"].key
        for own in (".".join(numbers[:2]), numbers[0]):
            if own and (found := re.search(rf"[^/]/[A-Za-z-]*({re.escape(own)})/", pattern)):
                start, end = pattern[: found.start(1)], pattern[found.end(1) :]
                listed = tarball_offers(f"{start}{PLACEHOLDER}/", guarded=self._guards(pattern)) or []
                names = (it.version for it in listed if re.fullmatch(r"\d+(?:\.\d+)?", it.version))
                later = sorted((it for it in names if key(it) > key(own)), key=key)
                return [start + it + end for it in later[-_MOST_SERIES:]]
        return []

    def _own_tags(self, tags: dict[str, str]) -> list[Offer]:
        """The tags of the definition's own pattern, which may spell 74.2 as 74-2."""
        rev, version = self._source.rev if self._source else "", self._definition.version
        if PLACEHOLDER in rev:
            return tag_offers(tags, rev, self._definition.name)
        spelled = re.search("[-.]".join(map(re.escape, version.split("."))), rev) if "." in version else None
        if not spelled or spelled[0] == version:
            return []
        found = tag_offers(tags, rev.replace(spelled[0], PLACEHOLDER), self._definition.name)
        return [Offer(dotted(it.version), it.ref, it.commit) for it in found]

    def latest(self) -> str:
        """The newest final release, and never one below the definition's own."""
        scheme, own = self._definition.scheme, self._definition.version
        offers = self.offers
        if self._git or (self._source and self._source.repo):
            offers = self._own_tags({it.ref or "": it.commit or "" for it in offers}) or offers
        finals = [
            it.version
            for it in offers
            if not it.yanked and scheme.valid(it.version) and SCHEMES["dotted"].is_final(it.version)
            if scheme.is_final(it.version)
        ]
        if not finals:
            raise NotFoundError(
                "Upstream lists no final release that patchhub can read.",
                hint="Name the version with --onto.",
            )
        if not scheme.valid(own):  # it may be a commit after the last release
            newest = max(finals, key=scheme.key)
            return newest if not own or self._is_later(newest, own) else own
        # A tag such as 20190101 beside 1.2 is of an older numbering, unless git says that it is newer.
        newer = [it for it in finals if scheme.key(it) > scheme.key(own)]
        newer = [it for it in newer if not far_apart(own, it) or self._is_later(it, own)]
        return max(newer, key=scheme.key, default=own)

    def _is_later(self, version: str, own: str) -> bool:
        if self._git is None:
            return True
        with suppress(PatchhubError):
            later, earlier = (self._day(self._commit(it)) for it in (version, own))
            return later >= earlier
        return True

    def _day(self, commit: str) -> str:
        seconds = self._repo.run("log", "-1", "--format=%ct", commit)
        return datetime.fromtimestamp(int(seconds), UTC).date().isoformat()

    @cached_property
    def _repo(self) -> Repo:
        assert self._git  # noqa: S101
        self._git.update()
        return self._git.repo

    def _commit(self, name: str) -> str:
        found = next((offer.commit for offer in self.offers if offer.version == name), None)
        same = self._definition.scheme.same
        found = found or next((offer.commit for offer in self.offers if same(offer.version, name)), None)
        repo = self._repo
        return found or repo.find(name) or (self._git.commit(name) if self._git else name)

    def _not_before_own_commit(self, version: str) -> str:
        """A definition that pins a commit may be ahead of the newest release."""
        rev = self._source.rev if self._git and self._source else ""
        if not re.fullmatch(r"[0-9a-f]{7,}", rev) or not (own := self._repo.find(rev)):
            return version
        is_ahead = version == self._definition.version or self._repo.is_ancestor(self._commit(version), own)
        return own if is_ahead else version

    def bump(self, onto: str, since: str | None) -> tuple[Bump, NewRelease]:
        onto = self._not_before_own_commit(self.latest()) if onto == LATEST else onto
        onto, since = self._own_name(onto), since and self._own_name(since)
        bump, release = self._in_git(onto, since) if self._git else self._in_archives(onto, since)
        is_new = bool(since and bump.base and bump.base[1].commit != bump.target.commit)
        return bump, replace(release, is_new=is_new)

    def _own_name(self, name: str) -> str:
        """A release may be given by upstream's name for it, where the package has another."""
        own = self._definition.version_of(re.sub(r"^v(?=\d)", "", name))
        if name in {own, f"v{own}"} or name in (listed := {it.version for it in self.offers}):
            return name
        if own not in listed and not self._git:
            raise NotFoundError(f"Upstream lists no release {name}.", hint="Check the version.")
        return own if own in listed else name

    def _in_git(self, onto: str, since: str | None) -> tuple[Bump, NewRelease]:
        definition, repo, offers = self._definition, self._repo, self.offers
        rev = self._source.rev if self._source and self._source.kind == "git" else ""
        own = None
        with suppress(NotFoundError):
            if named := definition.version if PLACEHOLDER in rev else rev or definition.version:
                own = self._commit(named)
        # A definition may pin its version to another commit than the tag's.
        target = own if own and onto == definition.version else self._commit(onto)
        base = (since, self._commit(since)) if since else None
        base = base or ((definition.version or rev, own) if own and own != target else None)
        tagged = [it.ref or "" for wanted in (target, own) for it in offers if it.commit == wanted]
        releases = Tags(repo, [*tagged, onto, *(it.ref or "" for it in offers[:1])]).up_to(target)
        versions = {offer.ref: offer.version for offer in reversed(offers)}
        at_target = [offer.version for offer in offers if offer.commit == target]
        names = (
            onto if onto in at_target else None,
            versions.get(f"refs/tags/{onto}"),
            definition.version if own == target else None,
            *at_target,
        )
        version = next(filter(None, names), "")
        earlier = next(
            (versions[it] for tag, _ in reversed(releases) if (it := f"refs/tags/{tag}") in versions), ""
        )
        ref = next((it.ref for it in offers if (it.version, it.commit) == (version, target)), None)
        snapshot = Snapshot(repo, target)
        release = NewRelease(
            version, snapshot, target, (ref or "").removeprefix("refs/tags/"), earlier, self._day(target)
        )
        shown = version or (earlier and f"{earlier}-unstable") or definition.version or onto
        bump = Bump(snapshot, shown, base and (base[0], Snapshot(repo, base[1])), releases, self._git)
        return bump, release

    def _in_archives(self, onto: str, since: str | None) -> tuple[Bump, NewRelease]:
        onto, scheme = re.sub(r"^v(?=\d)", "", onto), self._definition.scheme
        is_commit = COMMIT.fullmatch(onto) or not scheme.valid(onto)
        hint = (
            f"For a commit or a branch, {_GIVE_REPO}" if is_commit else "Check the version, or try `latest`."
        )
        target, older = self._archive_or(onto, hint), since or self._definition.version
        if older == onto and not since:  # the file is bumped already: the release before is the likely base
            with suppress(PatchhubError):
                finals = (it.version for it in self.offers if scheme.is_final(it.version))
                older = max(
                    (it for it in finals if scheme.key(it) < scheme.key(onto)), key=scheme.key, default=onto
                )
        hint = f"The patches are for that release, so {_GIVE_REPO}"
        base = (older, self._archive_or(older, hint)) if older and older != onto else None
        releases = [(name, it.commit) for name, it in (*filter(None, [base]), (onto, target))]
        return Bump(target, onto, base, releases), NewRelease(onto, target)

    def _archive_or(self, version: str, hint: str) -> Snapshot:
        try:
            return self.archive(version)
        except NotFoundError as error:
            raise NotFoundError(f"There is no archive of {version}. {error.message}", hint=hint) from None

    def archive(self, version: str) -> Snapshot:
        """The files of a release's archive."""
        source = self._source
        assert source  # noqa: S101
        if source.kind == "pypi":
            if url := self._listed(version):
                return self.downloads.tree(url)
            raise NotFoundError(
                f"PyPI has no sdist of {source.location} {version}.",
                hint="Check the version, or give --repo.",
            )
        if not source.url:  # a pattern may not say how the version is spelled
            with suppress(PatchhubError):
                if url := self._listed(version):
                    return self.downloads.tree(url, source.strip_components)
        by_pattern = tarball_offer(source.location, version).url or ""
        exact = source if version == self._definition.version else self._source_at(version)
        if exact and exact.url and (exact is source or exact.url != source.url):
            url = self.downloads.first([exact.url, *exact.mirrors])
            return self.downloads.tree(url, source.strip_components)
        if PLACEHOLDER not in source.location:
            raise InputError(
                f"{self._definition.file}:{self._definition.line}: The address of {version} cannot be told "
                f"from {redact(source.location)}.",
                hint="Use the version in the address, or give --repo and a commit.",
            )
        for url in (
            () if source.url else with_other_suffixes(by_pattern)
        ):  # a pattern may not say how it is packed
            with suppress(NotFoundError):
                return self.downloads.tree(url, source.strip_components)
        return self.downloads.tree(by_pattern, source.strip_components)

    def _listed(self, version: str) -> str | None:
        found = [it for it in self._archives if self._definition.scheme.same(it.version, version)]
        return next((it.url for it in sorted(found, key=lambda it: it.version != version)), None)
