"""The two ends of a refresh: the release that the patches are for, and the one that they go to."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from patchhub import settings
from patchhub.errors import InputError, NotFoundError, PatchhubError
from patchhub.packaging.formats.nix.conditions import NIX
from patchhub.packaging.model import Definition, Source
from patchhub.upstream.archives.commits import Archives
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
)
from patchhub.upstream.locations import local_path


@dataclass(frozen=True)
class Bump:
    target: Snapshot
    version: str
    """The target's version, which decides conditions. For a commit, the release before it, `-unstable`."""
    base: tuple[str, str] | None
    """A name and a commit. None if the file is at the target already, or its source was not found."""
    releases: list[tuple[str, str]]
    git: GitUpstream | None = None

    @property
    def repo(self) -> Repo:
        return self.target.repo


@contextmanager
def opened(
    derivation: Definition, onto: str, since: str | None, repo: str | None, progress: Callable[[str], None]
) -> Iterator[Bump]:
    origin = derivation.origin
    if origin and origin.kind != "git" and not repo:
        archives = Archives(origin.location, settings.cache(), progress)
        with archives.repo:
            yield _of_archives(archives, origin, onto, since or derivation.version, is_named=bool(since))
        return
    location = repo or (origin and origin.location)
    if not location:
        notes = " ".join(it.message for it in derivation.remarks if "source" in it.message)
        raise InputError(
            f"{derivation.place}: {notes}", hint="Name the upstream's git repository with --repo."
        )
    if path := local_path(location):
        Repo(path)  # a wrong path is the caller's mistake, and no fault of the network
    upstream = GitUpstream(str(path or location), settings.cache(), progress)
    try:
        upstream.update()
        yield _of_git(upstream, derivation, onto, since)
    finally:
        upstream.close()


def _of_git(upstream: GitUpstream, derivation: Definition, onto: str, since: str | None) -> Bump:
    repo, rev = upstream.repo, derivation.origin.rev if derivation.origin else ""
    tags = repo.refs("refs/tags")
    offers = tag_offers(tags, rev, derivation.name) if PLACEHOLDER in rev else []
    offers += tag_offers(tags, None, derivation.name)

    def commit(name: str) -> str:
        found = next((offer.commit for offer in offers if offer.version == name), None)
        return found or repo.find(name) or upstream.commit(name)

    target, own = commit(onto), None
    with suppress(NotFoundError):
        if named := derivation.version if PLACEHOLDER in rev else rev or derivation.version:
            own = commit(named)
    base = (
        (since, commit(since))
        if since
        else (derivation.version or rev, own)
        if own and own != target
        else None
    )
    tagged = [it.ref or "" for wanted in (target, own) for it in offers if it.commit == wanted]
    releases = Tags(repo, [*tagged, onto, *(it.ref or "" for it in offers[:1])]).up_to(target)
    versions = {offer.ref: offer.version for offer in reversed(offers)}
    at_target = [offer.version for offer in offers if offer.commit == target]
    earlier = [
        f"{versions[ref]}-unstable"
        for tag, _ in reversed(releases)
        if (ref := f"refs/tags/{tag}") in versions
    ]
    names = (
        *([onto] if onto in at_target else []),
        versions.get(f"refs/tags/{onto}"),
        derivation.version if own == target else None,
        *at_target,
        *earlier,
        derivation.version,
    )
    return Bump(Snapshot(repo, target), next(filter(None, names), onto), base, releases, upstream)


def _of_archives(archives: Archives, origin: Source, onto: str, since: str, *, is_named: bool) -> Bump:
    onto = re.sub(r"^v(?=\d)", "", onto)

    def offers() -> list[Offer]:
        return (
            pypi_offers(origin.location) if origin.kind == "pypi" else tarball_offers(origin.location) or []
        )

    def commit(version: str) -> str:
        found = offers() if origin.kind == "pypi" else [tarball_offer(origin.location, version)]
        for offer in found:
            if offer.version == version and offer.url:
                return archives.commit(offer.url, offer.sha256)[0]
        raise NotFoundError(
            f"PyPI has no sdist of {origin.location} {version}.", hint="Check the version, or give --repo."
        )

    target = commit(onto)
    if since == onto and not is_named:  # the file is bumped already: the release before is the likely base
        with suppress(PatchhubError):
            older = [
                it.version
                for it in offers()
                if NIX.is_final(it.version) and NIX.key(it.version) < NIX.key(onto)
            ]
            since = max(older, key=NIX.key, default=onto)
    base = (since, commit(since)) if since and since != onto else None
    return Bump(Snapshot(archives.repo, target), onto, base, [*filter(None, [base]), (onto, target)])
