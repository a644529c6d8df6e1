"""Find the release that the patches are for, and the one that they go to."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from patchhub import settings
from patchhub.conditions.versions import Scheme
from patchhub.errors import InputError, NotFoundError, PatchhubError
from patchhub.packaging.carry import Bump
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


@contextmanager
def open_bump(
    definition: Definition, onto: str, since: str | None, repo: str | None, progress: Callable[[str], None]
) -> Iterator[Bump]:
    source = definition.source
    if source and source.kind != "git" and not repo:
        archives = Archives(source.location, settings.cache(), progress)
        with archives.repo:
            yield _of_archives(
                archives, source, definition.scheme, onto, since or definition.version, is_named=bool(since)
            )
        return
    location = repo or (source and source.location)
    if not location:
        raise InputError(
            f"{definition.file}:{definition.line}: {definition.no_source}",
            hint="Name the upstream's git repository with --repo.",
        )
    if path := local_path(location):
        Repo(path)  # a wrong path is the caller's mistake, and no fault of the network
    upstream = GitUpstream(str(path or location), settings.cache(), progress)
    try:
        upstream.update()
        yield _of_git(upstream, definition, onto, since)
    finally:
        upstream.close()


def _of_git(upstream: GitUpstream, definition: Definition, onto: str, since: str | None) -> Bump:
    repo, rev = upstream.repo, definition.source.rev if definition.source else ""
    tags = repo.refs("refs/tags")
    offers = tag_offers(tags, rev, definition.name) if PLACEHOLDER in rev else []
    offers += tag_offers(tags, None, definition.name)

    def commit(name: str) -> str:
        found = next((offer.commit for offer in offers if offer.version == name), None)
        return found or repo.find(name) or upstream.commit(name)

    target, own = commit(onto), None
    with suppress(NotFoundError):
        if named := definition.version if PLACEHOLDER in rev else rev or definition.version:
            own = commit(named)
    base = (
        (since, commit(since))
        if since
        else (definition.version or rev, own)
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
        definition.version if own == target else None,
        *at_target,
        *earlier,
        definition.version,
    )
    return Bump(Snapshot(repo, target), next(filter(None, names), onto), base, releases, upstream)


def _of_archives(
    archives: Archives, source: Source, scheme: Scheme, onto: str, since: str, *, is_named: bool
) -> Bump:
    onto = re.sub(r"^v(?=\d)", "", onto)

    def offers() -> list[Offer]:
        return (
            pypi_offers(source.location) if source.kind == "pypi" else tarball_offers(source.location) or []
        )

    def commit(version: str) -> str:
        found = offers() if source.kind == "pypi" else [tarball_offer(source.location, version)]
        for offer in found:
            if offer.version == version and offer.url:
                return archives.commit(offer.url, offer.sha256)[0]
        raise NotFoundError(
            f"PyPI has no sdist of {source.location} {version}.", hint="Check the version, or give --repo."
        )

    target = commit(onto)
    if since == onto and not is_named:  # the file is bumped already: the release before is the likely base
        with suppress(PatchhubError):
            older = [
                it.version
                for it in offers()
                if scheme.is_final(it.version) and scheme.key(it.version) < scheme.key(onto)
            ]
            since = max(older, key=scheme.key, default=onto)
    base = (since, commit(since)) if since and since != onto else None
    return Bump(Snapshot(archives.repo, target), onto, base, [*filter(None, [base]), (onto, target)])
