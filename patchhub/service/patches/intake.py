"""From an origin (bytes, a URL, a commit, a pull request) to a revision that fits its base."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from patchhub.conditions.logic import TooManyCasesError, given, possible
from patchhub.conditions.syntax import NEVER
from patchhub.diff import AlreadyAppliedError, Fit, MisfitError, change_id, fit, read_patch, render
from patchhub.diff.model import TruncatedError
from patchhub.diff.tree import MemoryTree
from patchhub.errors import ExistsError, InputError, PatchhubError, RefusedError
from patchhub.packaging import fetch
from patchhub.packaging.fetchpatch import as_fetched
from patchhub.packaging.series import apply_served
from patchhub.rebase.history.find_base import PatchInput
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import ALL_VERSIONS, Origin, of_row
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.trusted_locations import is_guarded
from patchhub.service.packages import ordering, releases
from patchhub.service.packages.mounts import Mount, mount, source_of
from patchhub.service.patches import filtering, validation
from patchhub.service.patches.revisions import Draft
from patchhub.service.patches.series import Series, SeriesStep, files_of, overlapping
from patchhub.store import queries
from patchhub.store.columns import now
from patchhub.store.tables import Anchor, Blob, Patch, Revision
from patchhub.upstream.git.cross_check import check_with_git
from patchhub.upstream.git.mirror import GitUpstream
from patchhub.upstream.git.pulls import (
    CommitRange,
    NoSuchPullError,
    download_request,
)
from patchhub.upstream.locations import ForgeLink, forge_link, redact


@dataclass(frozen=True)
class Intake:
    """A draft, and its origin with the download's hash or the pull request's head pinned."""

    draft: Draft
    origin: Origin


def fetch_and_fit(
    project: LoadedPackage,
    patch: Patch,
    place: int,
    origin: Origin,
    data: bytes | None,
    loaded: dict[int, Series] | None = None,
) -> Intake:
    """Fetch the patch for position `place` of the series, and fit it to its base. Nothing is stored.

    `loaded` keeps each base's series for the patches that follow.
    """
    release = releases.find(project, origin.base)
    ordering.update_order(project, fetch=True)
    loaded = {} if loaded is None else loaded
    if release.id not in loaded or loaded[release.id].patches is not project.patches:
        loaded[release.id] = Series.load(project, [release])[0]
    series = loaded[release.id]
    link, found, is_own = forge_link(origin.url or ""), None, False
    if link or origin.pull or origin.commit:
        upstream, is_own = repository(project, patch, link.repo if link else None)
        link = link or ForgeLink("", origin.pull, origin.commit)
        try:
            found = fetch.read_from_git(upstream, link, origin.url or "", origin.commit)
        except NoSuchPullError:
            if (data := download_request(upstream, link.pull or 0)) is None:
                raise
    if found:
        origin, commits = origin.model_copy(update={"commit": found.pin}), found.commits
        is_plain = not (origin.directory or origin.filters or origin.reverse) and origin.strip in {None, 1}
        if is_own and is_plain and as_fetched(found.data, origin.fetcher) == found.data:
            tree = series.tree(patch.source)
            before = tree.to_package(commits.before)
            data = render(before, tree.to_package(commits.after), found.message)
            check_with_git(data, before, tree.to_package(commits.after))
            warnings = fit(read_patch(data), MemoryTree(before)).warnings
            draft = Draft(
                "added", data, before, release.version, commits.start, received=data, notes=warnings
            )
            intake = Intake(draft, origin)
        else:
            intake = _fit_to_base(series, patch, place, origin, found.data)
        notes = (_summary(commits), *commits.notes, *intake.draft.notes)
    else:
        data = fetch.check_hash(_content(project, origin) if data is None else data, origin.sha256)
        origin = origin.model_copy(update={"sha256": hashlib.sha256(data).hexdigest()})
        intake = _fit_to_base(series, patch, place, origin, data)
        notes = intake.draft.notes
    validation.check_parameters(patch.parameters, intake.draft.data)
    return replace(
        intake, draft=replace(intake.draft, notes=(*notes, *_duplicates(project, patch, intake.draft)))
    )


def _content(project: LoadedPackage, origin: Origin) -> bytes:
    with project.hub.db.read() as session:
        if origin.sha256 and (stored := session.get(Blob, origin.sha256)):
            return stored.data
    if not origin.url:
        raise InputError("The patch has no content.", hint="Give its text, a url, a pull or a commit.")
    project.hub.progress(f"Downloading {redact(origin.url)}")
    return fetch.download_patch(origin.url, guarded=is_guarded(project.package, origin.url))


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
    if own and fetch.is_clone_of(project.git(own), named):
        return project.git(own), True
    return project.git(named), False


def _summary(commits: CommitRange) -> str:
    count = f"{len(commits.commits)} commits" if len(commits.commits) > 1 else "1 commit"
    return f"Read {count}, {commits.start[:12]}..{commits.head[:12]}."


def prefixes(
    series: Series, patch: Patch, place: int, origin: Origin, paths: Collection[str]
) -> Iterator[list[SeriesStep]]:
    """What it may be made on top of: what its origin names, each choice for its `paths`, all, and none."""
    if origin.after:
        yield series.walk([other.name in origin.after for other in series.patches[:place]])
    condition = series.project.condition(patch, series.release.version)
    found = series.variants.choices(place, paths)
    for choice in sorted(found, key=lambda choice: given(condition, choice.axes) == NEVER):
        yield choice.earlier
    yield series.walk([other != NEVER for other in series.conditions[:place]])
    yield []


def _fit_to_base(series: Series, patch: Patch, place: int, origin: Origin, data: bytes) -> Intake:
    if origin.filters:
        origin = filtering.without_idle_globs(series.project.package, patch.name, origin, data)
    given_patch = fetch.patch_input(patch.name, data, origin, series.tree(patch.source).path)
    given_patch = replace(given_patch, packaged=origin.packaged)
    paths = {*given_patch.paths, *files_of(patch)}
    while True:  # a guessed strip level may lead to other files
        steps, tree, done = _best_fit(
            series, patch, prefixes(series, patch, place, origin, paths), given_patch
        )
        if paths >= (reached := {*done.before, *done.after}):
            break
        paths |= reached
    if done.cut and not origin.packaged:
        raise TruncatedError(
            done.cut, hint="Get the whole patch. If it is whole, write it anew with `git diff`."
        )
    draft = Draft(
        "added",
        done.canonical,
        done.before,
        series.release.version,
        tree.commit,
        received=data,
        notes=(*done.repairs, *done.warnings),
        alerts=done.alerts,
    )
    under = overlapping(steps, {*done.before, *files_of(patch)})
    return Intake(draft, origin.model_copy(update={"after": under}))


def _best_fit(
    series: Series, patch: Patch, choices: Iterable[list[SeriesStep]], given_patch: PatchInput
) -> tuple[list[SeriesStep], Mount, Fit]:
    """After the first choice of earlier patches that it fits exactly, or else the one with the least fuzz."""
    misfits: list[MisfitError] = []
    tried, fuzzy = set(), []
    for steps in choices:
        if (below := tuple(step.served.id for step in steps if step.served)) in tried:
            continue
        tried.add(below)
        tree = series.tree(patch.source, steps)
        try:
            done = given_patch.fit_on_base(tree)
        except MisfitError as error:
            misfits.append(error)
            continue
        if not (done.fuzz or done.doubts):
            return steps, tree, done
        fuzzy.append((steps, tree, done))
    if fuzzy:
        return min(fuzzy, key=lambda it: it[2].fuzz)
    where = f"{series.project.name} {series.release.version}"
    if isinstance(misfits[0], AlreadyAppliedError):
        raise RefusedError(f"{where} has this change: {misfits[0].message}", hint="Name an older base.")
    raise RefusedError(
        f"The patch does not fit {where}: {misfits[0].message}",
        hint="Name the release that it was made for; `patchhub range` finds that.",
    )


def _duplicates(project: LoadedPackage, patch: Patch, draft: Draft) -> Iterator[str]:
    """Refuse a change that a series could get twice; mention one that is kept apart by conditions."""
    identity = change_id(draft.data)
    for other in project.patches:
        same = [it.revision for it in other.anchors if it.revision and it.revision.change_id == identity]
        if other.name != patch.name and not all(_fits_after(project, draft, it) for it in same):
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
    """Fetch and fit the patches that `sync` stored only as origins. A failure is stored on the anchor."""
    hub, loaded = project.hub, dict[int, Series]()
    pending = [(patch.name, it) for patch in patches for it in patch.anchors if it.pending]
    pending = [(name, it) for name, it in pending if hub.may_ask(it.tried_at)]
    for name, anchor in pending:
        patch = project.patch(name)
        intake, problem = None, ""
        try:
            intake = fetch_and_fit(
                project, patch, project.patches.index(patch), of_row(Origin, anchor), None, loaded
            )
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
        project.reload_patch(name)
        if patch.retired_from:  # its verdicts decide which releases get it
            loaded.clear()
    if pending:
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
