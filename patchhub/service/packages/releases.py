"""A package's releases: listed from upstream, and pinned when first seen."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy.orm import Session

from patchhub.conditions.versions import SCHEMES, dashes_to_dots
from patchhub.errors import InputError, NotFoundError, PatchhubError, RefusedError, UnreachableError
from patchhub.files import digest
from patchhub.service.core.follow_up import follow_up
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import PinnedRelease, Upstream
from patchhub.service.core.loaded_package import LoadedPackage, git_upstream
from patchhub.service.core.trusted_locations import is_guarded
from patchhub.service.core.views import ReleaseView, release_view
from patchhub.service.packages import ordering
from patchhub.store import queries
from patchhub.store.columns import now
from patchhub.store.tables import Package, Release
from patchhub.upstream.listing import Offer, pypi_offers, tag_offers, tarball_offer, tarball_offers
from patchhub.upstream.locations import is_url


@dataclass(frozen=True)
class Listing:
    """Upstream's current releases. `offers` is None if upstream has no index or did not answer."""

    offers: Sequence[Offer] | None = None
    branch: Offer | None = None
    refs: Mapping[str, str] = field(default_factory=dict)
    failure: PatchhubError | None = None
    at: datetime = field(default_factory=now)

    @property
    def digest(self) -> str:
        return digest(repr(self.offers), repr(self.branch), str(self.failure))


def fetch_listing(hub: Hub, package: Package, pulls: Collection[int] = ()) -> Listing:
    """List upstream's releases, without downloading any source."""
    upstream = Upstream.model_validate(package.upstream)
    try:
        if upstream.pypi:
            return Listing(pypi_offers(upstream.pypi))
        if not upstream.git:
            return Listing(tarball_offers(upstream.location, guarded=is_guarded(package, upstream.location)))
        with closing(git_upstream(hub, package, upstream.git)) as git:
            refs = git.refs(pulls)
    except PatchhubError as error:
        return Listing(failure=error)
    ref = f"refs/heads/{upstream.branch}"
    branch = Offer(upstream.branch, ref=ref, commit=refs[ref]) if upstream.branch and ref in refs else None
    return Listing(tag_offers(refs, upstream.tags, package.name), branch, refs)


def _version(package: Package, offer: Offer) -> str:
    """The tag release-74-2 is version 74.2. Dates, and versions in the nix scheme, keep their dashes."""
    keeps = not offer.ref or package.scheme == "nix" or re.match(r"\d{4}-\d\d-\d\d", offer.version)
    return offer.version if keeps else dashes_to_dots(offer.version)


def as_tagged(project: LoadedPackage, release: Release) -> str:
    """A release's version with the dashes that its tag has."""
    offers = tag_offers({release.ref or "": ""}, project.settings.upstream.tags, project.name)
    return offers[0].version if offers else release.version


def _best(package: Package, known: Sequence[Release], listing: Listing) -> dict[str, Offer]:
    """One offer per version: the pinned one, or else the first listed. A tag takes priority over a branch."""
    pinned = {release.ref or release.url for release in known}
    names = {release.version for release in known}
    best: dict[str, Offer] = {}
    for offer in sorted(listing.offers or (), key=lambda offer: (offer.ref or offer.url) not in pinned):
        version = offer.version if offer.version in names else _version(package, offer)
        if SCHEMES[package.scheme].valid(version):
            best.setdefault(version, replace(offer, version=version))
    return ({listing.branch.version: listing.branch} if listing.branch else {}) | best


def _kind(offer: Offer) -> str:
    return "archive" if offer.url else "branch" if (offer.ref or "").startswith("refs/heads/") else "tag"


def _new_release(hub: Hub, package: Package, offer: Offer) -> Release:
    return Release(package_id=package.id, kind=_kind(offer), created_by=hub.actor, **vars(offer))


def _compare(hub: Hub, session: Session, package: Package, release: Release, offer: Offer | None) -> None:
    """Record how upstream's offer differs from the pin. Only a branch's pin follows upstream."""
    if offer is None:
        if not release.gone and (not release.by_hand or (release.kind == "tag" and release.is_unlisted)):
            release.gone = True
            hub.record(session, package, "release gone", release.version)
        return
    release.gone, release.yanked, release.url = False, offer.yanked, offer.url or release.url
    release.ref = release.ref or offer.ref
    offered = offer.sha256 if offer.url else offer.commit
    if release.kind == "branch":
        release.kind, release.ref = _kind(offer), offer.ref
        if offered != release.commit:
            hub.record(session, package, "branch moved", release.version, old=release.commit, new=offered)
            release.commit, release.sources = offered, {}
    elif release.kind == "archive" and not release.sha256:
        release.sha256 = offered
    elif offered and release.kind != "commit":
        moved_to = None if offered == release.pin else offered
        if moved_to and moved_to != release.moved_to:
            hub.record(session, package, "release moved", release.version, pinned=release.pin, now=offered)
        release.moved_to = moved_to


def store_listing(hub: Hub, session: Session, asked: Package, listing: Listing) -> None:
    """Store a listing, unless the upstream changed or a newer listing was stored since `asked` was read."""
    package = session.get_one(Package, asked.id)
    is_overtaken = (
        package.listed_at and package.listed_at != asked.listed_at and package.listed_at > listing.at
    )
    if is_overtaken or package.upstream != asked.upstream:
        return
    if package.listed_at is None:
        package.summarized = ""
    package.listed_at = listing.at
    if package.listing == listing.digest:
        return
    package.listing, package.problem = listing.digest, str(listing.failure or "")
    if listing.offers is not None:
        known = queries.select_all(session, Release, package_id=package.id)
        unseen = _best(package, known, listing)
        for release in known:
            _compare(hub, session, package, release, unseen.pop(release.version, None))
        session.add_all(_new_release(hub, package, offer) for offer in unseen.values())


def refresh(project: LoadedPackage) -> None:
    """Ask upstream for its releases."""
    listing = fetch_listing(project.hub, project.package)
    with project.hub.db.write() as session:
        store_listing(project.hub, session, project.package, listing)
    project.reload()
    if listing.failure:
        raise listing.failure
    ordering.update_order(project)


def confirm(project: LoadedPackage) -> None:
    """List an upstream that was never listed: the stored releases may be from the previous upstream."""
    if project.package.listed_at is None and project.releases:
        with suppress(PatchhubError):  # `refresh` stores it as the package's problem
            refresh(project)


def find(project: LoadedPackage, version: str) -> Release:
    """Find a version's release, asking upstream if it is unknown, and update the release order."""
    release = _find(project, version)
    ordering.update_order(project, needed=release)
    return release


def _find(project: LoadedPackage, version: str) -> Release:
    if release := project.known(version):
        return release
    upstream = project.settings.upstream
    is_remote = upstream.pypi or is_url(upstream.location)
    if not is_remote or project.hub.may_ask(project.package.listed_at):
        refresh(project)
        if upstream.tarball and not project.known(version) and project.scheme.valid(project.plain(version)):
            _try_tarball(project, tarball_offer(upstream.tarball, project.plain(version)))
    elif project.package.problem:
        raise UnreachableError(project.package.problem)
    if release := project.known(version):
        return release
    latest = ", ".join(release.version for release in project.releases[-5:])
    hint = f"Its newest are {latest}." if latest else "None was found upstream: check the package's settings."
    if upstream.git:
        hint += (
            f" To name a commit as a release, run `patchhub release pin {project.name} VERSION --commit REV`."
        )
    elif upstream.pypi:
        hint += " A version with only wheels has no source, and is no release."
    raise NotFoundError(f"{project.name} has no release {version}.", hint=hint)


def _try_tarball(project: LoadedPackage, offer: Offer) -> None:
    """Try the tarball's URL directly: the file may exist though its folder has no index."""
    try:
        commit, sha256 = project.archives.commit(offer.url or "", None)
    except NotFoundError:
        return
    with project.hub.db.write() as session:
        if not queries.one(session, Release, package_id=project.package.id, version=offer.version):
            release = _new_release(project.hub, project.package, offer)
            release.commit, release.sha256 = commit, sha256
            session.add(release)
    project.reload()


def set_pin(hub: Hub, session: Session, package: Package, pinned: PinnedRelease) -> None:
    """Record a release by hand, from a full commit id or an archive's hash."""
    is_git = package.upstream.get("git")
    if not (re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", pinned.commit or "") if is_git else pinned.sha256):
        needs = "a `commit` with all its digits" if is_git else "the `sha256` of its archive"
        raise InputError(f"The release {pinned.version} of {package.name} needs {needs}.", hint="Add it.")
    release = queries.one(session, Release, package_id=package.id, version=pinned.version)
    if release is None:
        url = (
            package.upstream.get("tarball") and tarball_offer(package.upstream["tarball"], pinned.version).url
        )
        release = Release(package_id=package.id, version=pinned.version, url=url, created_by=hub.actor)
        release.kind = "commit" if is_git else "archive"
        session.add(release)
    old = release.pin
    if old != (pinned.commit or pinned.sha256):
        if release.kind == "tag" and release.moved_to != pinned.commit:
            release.kind = "commit"
        release.commit, release.sha256 = pinned.commit, pinned.sha256
        release.sources, release.moved_to = {}, None
    elif release.moved_to or release.is_unlisted:  # the user keeps the pin despite upstream's change
        release.kind, release.moved_to = "commit" if is_git else "archive", None
    release.by_hand, release.gone = True, False
    session.get_one(Package, package.id).listing = ""
    hub.record(session, package, "pin release", pinned.version, old=old, new=release.pin)


def pin(hub: Hub, name: str, wanted: PinnedRelease) -> ReleaseView:
    """Name a commit as a release, or follow a tag or archive that upstream has replaced."""
    with LoadedPackage.to_change(hub, name) as project:
        upstream = project.settings.upstream
        known = project.known(wanted.version)
        version = known.version if known else project.plain(wanted.version)
        if not project.scheme.valid(version):
            raise InputError(
                f"{version!r} is not a version in the {project.scheme.name} scheme.",
                hint="Write it as in 1.2-unstable-2025-01-31, or for pep440 as in 1.2.post1.",
            )
        if wanted.sha256 if upstream.git else wanted.commit:
            raise InputError(
                "A git release has a commit, and an archive a SHA-256.", hint="Give the other one."
            )
        commit = sha256 = None
        if upstream.git and wanted.commit:
            commit = project.git(upstream.git).commit(wanted.commit)
        elif upstream.tarball:
            url = (known and known.url) or tarball_offer(upstream.tarball, version).url or ""
            sha256 = project.archives.commit(url, wanted.sha256)[1]
        else:
            refresh(project)
            release = find(project, version)
            offered = release.moved_to or release.pin
            if wanted.sha256 not in {None, offered}:
                raise RefusedError(
                    f"Upstream's archive of {version} has the SHA-256 {offered}.", hint="Check the hash."
                )
            commit, sha256 = (offered, None) if upstream.git else (None, offered)
        with hub.db.write() as session:
            set_pin(
                hub, session, project.package, PinnedRelease(version=version, commit=commit, sha256=sha256)
            )
            follow_up(hub, session, project.package)
        project.reload()
        return release_view(find(project, version), project.watched())


def list_releases(hub: Hub, name: str, *, ask_upstream: bool = False) -> list[ReleaseView]:
    """Newest first."""
    with LoadedPackage(hub, name) as project:
        if ask_upstream:
            hub.caller.require_maintainer(project.name)
            refresh(project)
        watched = project.watched()
        return [release_view(release, watched) for release in reversed(project.releases)]
