"""Add, revise and read patches, and change their settings."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from patchhub.conditions.lint import require_plain
from patchhub.conditions.parser import parse
from patchhub.conditions.versions import SCHEMES
from patchhub.errors import ExistsError, InputError, NotFoundError, RefusedError, StaleError
from patchhub.service.core.follow_up import follow_up
from patchhub.service.core.followed import home, require_unfollowed
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import ALL_VERSIONS, NewPatch, Origin, PatchSettings, of_row, validate
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.trusted_locations import admit
from patchhub.service.core.views import RESTORE, PatchView, RevisionView, VerdictView, patch_etag, patch_view
from patchhub.service.packages import releases
from patchhub.service.packages.mounts import source_of
from patchhub.service.patches import intake, retirement, validation
from patchhub.service.patches.revisions import Draft
from patchhub.service.patches.series import Series
from patchhub.service.patches.verdicts import VerdictInput, substitution_outcome
from patchhub.store import queries
from patchhub.store.columns import Json
from patchhub.store.tables import Anchor, Change, Failure, Package, Patch, Revision, Verdict
from patchhub.upstream.locations import forge_link, restore_logins

_DEFINED = ("when", "why", "group", "parameters")
"""The settings that a package definition gives."""


class OverwriteError(ExistsError):
    """The change would replace a patch or a revision, and the caller has not asked for that."""


def current(hub: Hub, session: Session, loaded: Patch) -> Patch:
    """Reload a patch for writing. Raises if it changed since `loaded` or since the caller's etag."""
    patch = session.get_one(Patch, loaded.id)
    if patch.name != loaded.name or session.get_one(Package, patch.package_id).removed_at:
        raise StaleError(
            f"{loaded.name} was renamed or removed meanwhile.", hint="Look at its package again."
        )
    hub.require_unchanged(patch.name, patch_etag(patch), patch_etag(loaded))
    return patch


def check(settings: PatchSettings, scheme: str) -> None:
    require_plain(parse(settings.when, scheme))
    if settings.retired_from not in {"", ALL_VERSIONS} and not SCHEMES[scheme].valid(settings.retired_from):
        raise InputError(
            f"A patch cannot be retired from {settings.retired_from!r}: that is no {scheme} version.",
            hint=f"Give a version such as 1.2, or `{ALL_VERSIONS}`.",
        )


def create(hub: Hub, session: Session, package: Package, news: Sequence[NewPatch]) -> list[Patch]:
    """Append patches to the series. The same transaction must add their first anchors."""
    others = session.execute(select(Patch.name, Patch.position).filter_by(package_id=package.id)).all()
    taken, last = {it.name.lower() for it in others}, max((it.position for it in others), default=0)
    made = []
    for position, new in enumerate(news, last + 1):
        if new.name.lower() in taken:
            raise _exists(package.name, new.name)
        taken.add(new.name.lower())
        validation.check_condition(package, new.name, new.when)
        values = new.model_dump(include=set(NewPatch.model_fields))
        made.append(Patch(package_id=package.id, position=position, created_by=hub.actor, **values))
        hub.record(session, package, "add patch", new.name, when=new.when)
    session.add_all(made)
    session.flush()
    return made


def assign(package: Package, patch: Patch, changes: Mapping[str, object]) -> Json:
    """Validate and set the values. Returns the old and new value of each that changed."""
    old = of_row(PatchSettings, patch).model_dump()
    settings = validate(PatchSettings, old | restore_logins(dict(changes), old))
    check(settings, package.scheme)
    changed = {name: value for name, value in settings.model_dump().items() if value != old[name]}
    for name, value in changed.items():
        setattr(patch, name, value)
    return {name: {"old": old[name], "new": value} for name, value in changed.items()}


def alter(hub: Hub, session: Session, package: Package, patch: Patch, changes: Mapping[str, object]) -> None:
    if details := assign(package, patch, changes):
        if "when" in details:
            validation.check_condition(package, patch.name, patch.when)
        hub.record(session, package, "change patch", patch.name, **details)


def reorder(hub: Hub, session: Session, package: Package, names: Sequence[str]) -> None:
    """Put the named patches in this order, within the positions that they hold now."""
    moving = {
        patch.name: patch
        for patch in queries.select_all(session, Patch, package_id=package.id)
        if patch.name in names
    }
    places = sorted(patch.position for patch in moving.values())
    if places != [moving[name].position for name in names]:
        for name, place in zip(names, places, strict=True):
            moving[name].position = place
        hub.record(session, package, "reorder patches", package.name, order=list(names))


def _addresses(origin: Origin) -> list[str]:
    link = forge_link(origin.url or "")
    return [link.repo] if link else [origin.url] if origin.url else []


def add_anchor(hub: Hub, session: Session, patch: Patch, origin: Origin, revision: Revision | None) -> None:
    admit(hub, session.get_one(Package, patch.package_id), _addresses(origin))
    values = origin.model_dump(include=set(Origin.model_fields))
    session.add(
        Anchor(
            patch_id=patch.id,
            revision_id=revision and revision.id,
            under=origin.after,
            created_by=hub.actor,
            **values,
        )
    )


def _as_json(anchor: Anchor) -> Json:
    row = {column.key: getattr(anchor, column.key) for column in Anchor.__table__.columns}
    return row | {"created_at": anchor.created_at.isoformat(), "tried_at": None}


def set_anchor(hub: Hub, session: Session, patch: Patch, origin: Origin, revision: Revision | None) -> Json:
    """Add an anchor, replacing any other for the same base and earlier patches, except the original.

    Returns the details that the audit trail needs to undo this.
    """
    replaced = []
    for old in queries.select_all(session, Anchor, patch_id=patch.id)[1:]:
        if old.base == origin.base and origin.after in (old.after, old.under):
            replaced.append(_as_json(old))
            session.delete(old)
    add_anchor(hub, session, patch, origin, revision)
    anchors = [anchor.id for anchor in queries.select_all(session, Anchor, patch_id=patch.id)]
    return {RESTORE: {"anchors": anchors, "replaced": replaced}}


def drop_anchors(session: Session, patch: Patch) -> Json:
    """Delete all anchors before a replacement, so that revisions of the old content are not served.

    Returns the details for the audit trail.
    """
    anchors = queries.select_all(session, Anchor, patch_id=patch.id)
    for anchor in anchors:
        session.delete(anchor)
    old = [
        {"base": anchor.base, "revision": anchor.revision_id, "substitutions": anchor.substitutions}
        for anchor in anchors
    ]
    settings = {"source": patch.source, "rejected": patch.rejected}
    return {"old": old, RESTORE: {"replaced": list(map(_as_json, anchors)), "settings": settings}}


def _exists(package: str, name: str) -> OverwriteError:
    return OverwriteError(
        f"{package} has a patch {name} already.", hint="Choose another name, or add --replace."
    )


def add(
    hub: Hub, name: str, new: NewPatch, origin: Origin, data: bytes | None, *, again: bool = False
) -> PatchView:
    """Nothing is stored unless the patch fits its base. `again` replaces the patch of that name."""
    with LoadedPackage.to_change(hub, name) as project:
        require_unfollowed(hub, project.name, "its patches")
        old = next((patch for patch in project.patches if patch.name.lower() == new.name.lower()), None)
        if old and not again:
            raise _exists(project.name, old.name)
        stated = new.model_dump(include=new.model_fields_set & set(NewPatch.model_fields))
        new = validate(
            NewPatch, of_row(NewPatch, old).model_dump() | stated | {"name": old.name} if old else stated
        )
        check(new, project.package.scheme)
        diffs = [patch for patch in project.patches if not patch.anchors[0].substitutions]
        place = diffs.index(old) if old in diffs else len(diffs)
        origin, draft = _fetch_draft(project, Patch(**new.model_dump()), place, origin, data)
        with hub.db.write() as session:
            if old:
                patch = current(hub, session, old)
                settings = new.model_dump(include=set(PatchSettings.model_fields))
                alter(hub, session, project.package, patch, settings)
                dropped = drop_anchors(session, patch)
                patch.source, patch.rejected = new.source, []
            else:
                hub.require_unchanged(new.name, "")
                (patch,) = create(hub, session, project.package, [new])
            if draft and old:
                draft = replace(draft, parent=old.anchors[0].revision)
            revision = draft.store(session, patch, hub.actor) if draft else None
            made = set_anchor(hub, session, patch, origin, revision)
            if old:
                dropped[RESTORE]["anchors"] = made[RESTORE]["anchors"]
                hub.record(session, project.package, "replace patch", patch.name, **dropped)
                follow_up(hub, session, project.package)
    return get(hub, name, new.name)


def draft_patch(
    project: LoadedPackage, new: NewPatch, origin: Origin, data: bytes | None
) -> tuple[Origin, Draft | None]:
    """What `add` would store for a new patch."""
    require_unfollowed(project.hub, project.name, "its patches")
    if any(patch.name.lower() == new.name.lower() for patch in project.patches):
        raise _exists(project.name, new.name)
    check(new, project.package.scheme)
    validation.check_condition(project.package, new.name, new.when)
    place = sum(not patch.anchors[0].substitutions for patch in project.patches)
    return _fetch_draft(project, Patch(**new.model_dump()), place, origin, data)


def _fetch_draft(
    project: LoadedPackage, patch: Patch, place: int, origin: Origin, data: bytes | None
) -> tuple[Origin, Draft | None]:
    if data is not None and not origin.is_bytes:
        raise InputError("The patch has both content and another origin.", hint="Give one of them.")
    if patch.source:
        source_of(project, patch.source)
    release = releases.find(project, origin.base)
    origin = origin.model_copy(update={"base": release.version})
    intake.fetch_pending(project, project.patches[:place])
    admit(project.hub, project.package, _addresses(origin))
    if not origin.substitutions:
        taken = intake.fetch_and_fit(project, patch, place, origin, data)
        return taken.origin, taken.draft
    series = Series.load(project, [release])[0]
    anchor = Anchor(**origin.model_dump(include=set(Origin.model_fields)))
    outcomes = (
        substitution_outcome(VerdictInput(patch, anchor, release, series.tree(patch.source, steps)))
        for steps in intake.prefixes(
            series, patch, len(project.patches), origin, series.files_named(patch, anchor)
        )
    )
    first = next(outcomes)
    if first.status == "conflict" and all(outcome.status == "conflict" for outcome in outcomes):
        raise RefusedError(
            f"The substitution does not fit {project.name} {release.version}: {first.reason}",
            hint="Check the text and the files.",
        )
    return origin, None


def revise(
    hub: Hub, name: str, patch_name: str, origin: Origin, data: bytes | None, *, again: bool = True
) -> PatchView:
    """Add a revision for another base, to be used from that base on. Only `again` replaces one."""
    with LoadedPackage.to_change(hub, name) as project:
        patch = project.patch(patch_name)
        release = project.known(origin.base)
        defined = home(hub, name)
        if defined and project.scheme.key(project.plain(origin.base)) <= project.scheme.key(defined.version):
            raise defined.refusal(project.name, f"its patches up to {defined.version}")
        if not again and any(
            it.base == (release.version if release else origin.base) for it in patch.anchors
        ):
            raise OverwriteError(f"{patch.name} has a revision for {origin.base} already.")
        if bool(origin.substitutions) != bool(patch.anchors[0].substitutions):
            raise InputError("A patch is either substitutions or a diff.", hint="Add a second patch.")
        origin, draft = _fetch_draft(project, patch, project.patches.index(patch), origin, data)
        with hub.db.write() as session:
            current(hub, session, patch)
            edited = replace(draft, kind="edited", parent=patch.anchors[0].revision) if draft else None
            revision = edited.store(session, patch, hub.actor) if edited else None
            restore = set_anchor(hub, session, patch, origin, revision)
            details = {"base": origin.base, "sha256": revision and revision.sha256}
            hub.record(session, project.package, "revise patch", patch.name, **details, **restore)
            follow_up(hub, session, project.package)
    return get(hub, name, patch_name)


def check_parameters(session: Session, patch: Patch, parameters: Sequence[str]) -> None:
    """Check the parameters against the patch's bytes. An unfetched patch is checked when it is fetched."""
    if revision := patch.anchors[0].revision:
        validation.check_parameters(parameters, queries.blob(session, revision.sha256))


def _first_retired(project: LoadedPackage, patch_name: str, version: str) -> str:
    """Resolve the version to retire from. Refused if a later release would then lack the fix."""
    check(PatchSettings(retired_from=project.plain(version)), project.package.scheme)
    since = releases.find(project, version).version
    intake.fetch_pending(project, project.patches[: project.patches.index(project.patch(patch_name)) + 1])
    (series,) = Series.load(project, [releases.find(project, since)])
    patch = project.patch(patch_name)
    if later := retirement.first_without_fix(series, patch):
        when = shlex.quote(retirement.with_gap(project, patch, since, later))
        raise RefusedError(
            f"{later.version} lacks the fix, so {patch.name} cannot be retired from {since} on.",
            hint="Retire it from a later release, or leave it out only until then: "
            f"`patchhub patch set {project.name} {patch.name} --when {when}`.",
        )
    return since


def update(
    hub: Hub, name: str, patch_name: str, changes: Mapping[str, object], before: str | None = None
) -> PatchView:
    """Change settings, and move the patch `before` another."""
    with LoadedPackage.to_change(hub, name) as project:
        patch = project.patch(patch_name)
        wanted = validate(PatchSettings, of_row(PatchSettings, patch).model_dump() | dict(changes))
        if before or any(getattr(wanted, it) != getattr(patch, it) for it in _DEFINED):
            require_unfollowed(hub, project.name, "the order, conditions and comments of its patches")
        if wanted.retired_from not in {"", ALL_VERSIONS, patch.retired_from}:
            changes = {**changes, "retired_from": _first_retired(project, patch.name, wanted.retired_from)}
    with hub.db.write() as session:
        last = queries.last_id(session, Change)
        alter(hub, session, project.package, current(hub, session, patch), changes)
        if wanted.parameters != patch.parameters:
            check_parameters(session, patch, wanted.parameters)
        if before and (follower := project.patch(before)).id != patch.id:
            names = [it.name for it in queries.series(session, project.package) if it.id != patch.id]
            names.insert(names.index(follower.name), patch.name)
            reorder(hub, session, project.package, names)
        if queries.last_id(session, Change) != last:
            follow_up(hub, session, project.package)
    return get(hub, name, patch_name)


def get(hub: Hub, name: str, patch_name: str) -> PatchView:
    patch = LoadedPackage(hub, name).patch(patch_name)
    with hub.db.read() as session:
        failures = queries.select_all(session, Failure, patch_id=patch.id)
    cured = dict.fromkeys(symptom for failure in failures for symptom in failure.symptoms)
    return patch_view(patch).model_copy(update={"cured": list(cured)})


def list_patches(hub: Hub, name: str) -> list[PatchView]:
    return list(map(patch_view, LoadedPackage(hub, name).patches))


def revisions(hub: Hub, name: str, patch_name: str) -> list[RevisionView]:
    patch = LoadedPackage(hub, name).patch(patch_name)
    with hub.db.read() as session:
        return list(
            map(RevisionView.model_validate, queries.select_all(session, Revision, patch_id=patch.id))
        )


def verdict(hub: Hub, verdict_id: int) -> VerdictView:
    with hub.db.read() as session:
        row = queries.one(session, Verdict, id=verdict_id)
    if row is None:
        raise NotFoundError(
            f"There is no verdict {verdict_id}.", hint="A package's status lists its verdicts."
        )
    return VerdictView.model_validate(row)


def content(hub: Hub, sha256: str) -> bytes:
    with hub.db.read() as session:
        data = queries.patch_bytes(session, sha256)
    if data is None:
        raise NotFoundError(f"No patch has the SHA-256 {sha256}.", hint="Take the hash from `resolve`.")
    return data
