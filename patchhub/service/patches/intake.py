"""From an origin (bytes, a URL, a commit, a pull request) to a revision that fits its base."""

import hashlib
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from patchhub.conditions.logic import TooManyCasesError, given, possible
from patchhub.conditions.syntax import NEVER
from patchhub.diff import AlreadyAppliedError, MisfitError, change_id, fit, read_patch, render
from patchhub.diff.tree import MemoryTree
from patchhub.errors import ExistsError, InputError, PatchhubError, RefusedError
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import ALL_VERSIONS, Origin, of_row
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.trusted_locations import is_guarded
from patchhub.service.packages import ordering, releases
from patchhub.service.packages.mounts import mount, source_of
from patchhub.service.patches import filtering, validation
from patchhub.service.patches.revisions import Draft
from patchhub.service.patches.series import Series, SeriesStep, files_of, overlapping
from patchhub.service.patches.verdicts import apply_served
from patchhub.store import queries
from patchhub.store.columns import now
from patchhub.store.tables import Anchor, Blob, Patch, Revision
from patchhub.upstream.git.mirror import GitUpstream
from patchhub.upstream.git.pulls import (
    CommitRange,
    NoSuchPullError,
    download_request,
    read_commits,
    read_pull,
)
from patchhub.upstream.http import download
from patchhub.upstream.locations import forge_link, is_url, redact, same_repo


@dataclass(frozen=True)
class Intake:
    """A draft, and its origin with all that can move pinned: a download's hash, a request's head."""

    draft: Draft
    origin: Origin


def fetch_and_fit(
    project: LoadedPackage, patch: Patch, place: int, origin: Origin, data: bytes | None
) -> Intake:
    """Fetch a patch that stands at `place` in the series, and fit it to its base. Nothing is stored."""
    release = releases.find(project, origin.base)
    ordering.update_order(project, fetch=True)
    series = Series.load(project, [release])[0]
    link = forge_link(origin.url or "")
    span, is_own = None, False
    if link or origin.pull or origin.commit:
        upstream, is_own = repository(project, patch, link.repo if link else None)
        try:
            span, origin = _read_git(upstream, origin)
        except NoSuchPullError:
            if (data := download_request(upstream, (link.pull if link else origin.pull) or 0)) is None:
                raise
    if span:
        message = _with_link(span.message, origin)
        if is_own and not (
            origin.directory or origin.filters or origin.reverse or origin.strip not in {None, 1}
        ):
            tree = series.tree(patch.source)
            before = tree.to_package(span.before)
            data = render(before, tree.to_package(span.after), message)
            warnings = fit(read_patch(data), MemoryTree(before)).warnings
            draft = Draft("added", data, before, release.version, span.start, received=data, notes=warnings)
            intake = Intake(draft, origin)
        else:
            intake = _fitted(series, patch, place, origin, render(span.before, span.after, message))
        notes = (_summary(span), *span.notes, *intake.draft.notes)
    else:
        data = _bytes(project, origin, data)
        origin = origin.model_copy(update={"sha256": hashlib.sha256(data).hexdigest()})
        intake = _fitted(series, patch, place, origin, data)
        notes = intake.draft.notes
    validation.check_parameters(patch.parameters, intake.draft.data)
    return replace(intake, draft=replace(intake.draft, notes=(*notes, *_twins(project, patch, intake.draft))))


def _bytes(project: LoadedPackage, origin: Origin, data: bytes | None) -> bytes:
    if data is None and origin.sha256:
        with project.hub.db.read() as session:
            stored = session.get(Blob, origin.sha256)
            data = stored.data if stored else None
    if data is None:
        if not origin.url:
            raise InputError("The patch has no content.", hint="Give its text, a url, a pull or a commit.")
        if not origin.url.startswith(("https://", "http://")):
            raise InputError(f"{redact(origin.url)} is not a web address.", hint="Use http or https.")
        project.hub.progress(f"Downloading {redact(origin.url)}")
        data = download.read(origin.url, guarded=is_guarded(project.package, origin.url))
    found = hashlib.sha256(data).hexdigest()
    if origin.sha256 not in {None, found}:
        raise RefusedError(
            f"The patch has the SHA-256 {found}, but {origin.sha256} is on record.",
            hint="Read what changed; if it is sound, give the new hash.",
        )
    return data


def repository(project: LoadedPackage, patch: Patch, named: str | None) -> tuple[GitUpstream, bool]:
    """The repository to read a commit from, and whether it is the one that the patch applies to."""
    own = source_of(project, patch.source).git if patch.source else project.settings.upstream.git
    if named is None:
        if not own:
            raise InputError(
                f"{project.name} comes from archives, which have no commits or pull requests.",
                hint="Give the whole URL of the commit or pull request.",
            )
        return project.git(own), True
    if own:
        # A clone that names no remote is taken at its user's word.
        addresses = [own] if is_url(own) else project.git(own).remotes()
        if not addresses or any(same_repo(address, named) for address in addresses):
            return project.git(own), True
    return project.git(named), False


def _read_git(upstream: GitUpstream, origin: Origin) -> tuple[CommitRange, Origin]:
    link = forge_link(origin.url or "")
    if pull := (link.pull if link else origin.pull):
        span = read_pull(upstream, pull, origin.commit)
        pin = span.head
    else:
        asked = (link.commit if link else origin.commit) or ""
        span = read_commits(upstream, asked)
        pin = f"{span.start}..{span.head}" if ".." in asked else span.head
    return span, origin.model_copy(update={"commit": pin})


def _with_link(message: bytes, origin: Origin) -> bytes:
    return message + (f"\nUpstream: {redact(origin.url)}\n".encode() if origin.url else b"") + b"---\n"


def _summary(span: CommitRange) -> str:
    count = f"{len(span.commits)} commits" if len(span.commits) > 1 else "1 commit"
    return f"Read {count}, {span.start[:12]}..{span.head[:12]}."


def prefixes(series: Series, patch: Patch, place: int, origin: Origin) -> Iterator[list[SeriesStep]]:
    """What may lie under the patch: the patches that its origin names, or each selection that allows it."""
    names = [other.name for other in series.project.patches[:place]]
    if origin.after:
        yield series.walk([name in origin.after for name in names])
    condition = series.project.condition(patch, series.release.version)
    found = series.selections(count=place) or []
    for case in sorted(found, key=lambda case: given(condition, case.axes) == NEVER):
        yield series.walk(case.chosen)
    yield series.walk([other != NEVER for other in series.conditions[:place]])
    yield []


def _fitted(series: Series, patch: Patch, place: int, origin: Origin, data: bytes) -> Intake:
    parsed, level, folder = read_patch(data), origin.strip, origin.directory
    if origin.filters:
        origin = filtering.without_idle_globs(series.project.package, patch.name, origin, data)
        parsed, level, folder = read_patch(filtering.apply_filters(data, origin)), 1, ""
    misfits: list[MisfitError] = []
    tried = set()
    for steps in prefixes(series, patch, place, origin):
        if (below := tuple(step.served.id for step in steps if step.served)) in tried:
            continue
        tried.add(below)
        tree = series.tree(patch.source, steps)
        directory = posixpath.join(tree.path, folder).strip("/")
        try:
            done = fit(parsed, tree, strip=level, directory=directory, reverse=origin.reverse)
        except MisfitError as error:
            misfits.append(error)
            continue
        notes = (*done.repairs, *done.warnings)
        draft = Draft(
            "added",
            done.canonical,
            done.before,
            series.release.version,
            tree.commit,
            received=data,
            notes=notes,
        )
        return Intake(
            draft, origin.model_copy(update={"after": overlapping(steps, {*done.before, *files_of(patch)})})
        )
    where = f"{series.project.name} {series.release.version}"
    if isinstance(misfits[0], AlreadyAppliedError):
        raise RefusedError(f"{where} has this change: {misfits[0].message}", hint="Name an older base.")
    raise RefusedError(
        f"The patch does not fit {where}: {misfits[0].message}",
        hint="Name the release that it was made for; `patchhub range` finds that.",
    )


def _twins(project: LoadedPackage, patch: Patch, draft: Draft) -> Iterator[str]:
    """Refuse a change that a series could get twice; mention one that is kept apart by conditions."""
    identity = change_id(draft.data)
    for other in project.patches:
        alike = [it.revision for it in other.anchors if it.revision and it.revision.change_id == identity]
        if other.name != patch.name and not all(_fits_after(project, draft, it) for it in alike):
            if _may_meet(project, patch, other):
                raise ExistsError(
                    f"{project.name} has this change already, as {other.name}.",
                    hint="Widen that one's condition with `patchhub patch set`.",
                )
            yield f"{other.name} makes the same change, under another condition."


def _fits_after(project: LoadedPackage, draft: Draft, other: Revision) -> bool:
    """Equal lines are another change if they are at another place: then both patches apply."""
    with project.hub.db.read() as session:
        data, before = queries.blob(session, other.sha256), queries.files(session, other.preimages)
    try:
        fit(read_patch(draft.data), MemoryTree({**before, **apply_served(data, MemoryTree(before))}), strip=1)
    except MisfitError:
        return False
    return True


def _may_meet(project: LoadedPackage, *patches: Patch) -> bool:
    pairs = {
        tuple(project.condition(patch, release.version) for patch in patches) for release in project.releases
    }
    try:
        return any(possible(*pair) is not None for pair in pairs)
    except TooManyCasesError:
        return True


def fetch_pending(project: LoadedPackage, patches: Sequence[Patch]) -> None:
    """Fetch and fit what a sync left as an origin. A failure is kept as the anchor's problem."""
    hub = project.hub
    for name, anchor in [
        (patch.name, anchor) for patch in patches for anchor in patch.anchors if anchor.pending
    ]:
        if not hub.may_ask(anchor.tried_at):
            continue
        patch = project.patch(name)
        intake, problem = None, ""
        try:
            intake = fetch_and_fit(project, patch, project.patches.index(patch), of_row(Origin, anchor), None)
        except PatchhubError as error:
            problem = str(error)
        with hub.db.write() as session:
            stored = session.get(Anchor, anchor.id)
            if stored and stored.pending:
                stored.problem, stored.tried_at = problem, now()
                if intake:
                    revision = intake.draft.store(session, patch, hub.actor)
                    stored.revision_id, stored.under = revision.id, intake.origin.after
                    globs = {
                        it for it in filtering.GLOBS if getattr(intake.origin, it) != getattr(anchor, it)
                    }
                    stored.pins = intake.origin.model_dump(
                        include={"commit", "sha256", *globs}, exclude_none=True
                    )
                    hub.record(session, project.package, "fetch patch", name, sha256=revision.sha256)
        project.reload()


def look_for(project: LoadedPackage, versions: Collection[str]) -> None:
    """A folder with no index reveals a release only when asked for it."""
    for version in set(versions) - {"", ALL_VERSIONS} if project.settings.upstream.tarball else ():
        with suppress(PatchhubError):
            releases.find(project, version)


def pin_origins(hub: Hub, name: str) -> None:
    """Fetch the patches whose origin can still change, so that an export can say which bytes are meant."""
    with LoadedPackage(hub, name) as project:
        fetch_pending(project, [it for it in project.patches if any(map(can_change, it.anchors))])


def can_change(anchor: Anchor) -> bool:
    link = forge_link(anchor.url or "")
    commit = anchor.commit or (link and link.commit) or ""
    return anchor.pending and not (anchor.sha256 or re.fullmatch(r"[0-9a-f.]{7,}", commit))


def prepare(project: LoadedPackage) -> None:
    """Fetch all that the watched releases need. What fails shows in their verdicts."""
    active = [patch for patch in project.patches if patch.retired_from != ALL_VERSIONS]
    ordering.update_order(project)
    fetch_pending(project, active)
    look_for(
        project, {it.base for patch in active for it in patch.anchors} | {it.retired_from for it in active}
    )
    for release in project.watched():
        if release.commit is None:  # all archives first, so that a verdict can name the first with a fix
            with suppress(PatchhubError):
                mount(project, release)
