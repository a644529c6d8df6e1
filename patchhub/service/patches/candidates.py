"""The candidates for a patch that needs a person, from the operator's resolver and people's resolutions.

Only a run asks the proposers, so no request can start the resolver. What they give is kept in the verdict's
evidence, and leaves its status and its own proposal as they are.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from patchhub import settings
from patchhub.diff import relocate
from patchhub.diff.tree import Files
from patchhub.errors import InputError, PatchhubError
from patchhub.files import digest
from patchhub.rebase import Outcome
from patchhub.rebase.candidates.propose import Proposer
from patchhub.rebase.candidates.remembered import FileResolution, Remembered, resolutions_of
from patchhub.rebase.candidates.resolver import Resolver
from patchhub.rebase.outcome import DROP, Candidate
from patchhub.service.core.hub import Hub
from patchhub.service.core.views import as_json
from patchhub.service.patches.revisions import Draft
from patchhub.service.patches.series import Series, SeriesStep
from patchhub.service.patches.verdicts import VerdictInput, VerdictMaker
from patchhub.store import queries
from patchhub.store.tables import Anchor, Patch, Resolution, Revision, Verdict

_OFFERS, _ASKED = "candidates", "candidates_from"


@dataclass(frozen=True)
class Offer:
    """A stored candidate. Without a revision, it drops the patch."""

    sources: Sequence[str]
    reason: str
    doubts: Sequence[str] = ()
    revision: int | None = None
    sha256: str | None = None
    paths: Sequence[str] = ()

    @property
    def id(self) -> str:
        return self.sha256[:12] if self.sha256 else DROP.name

    @property
    def name(self) -> str:
        return self.sources[0] if self.sha256 else DROP.name


def needs_decision(step: SeriesStep) -> bool:
    return bool(step.verdict) and step.status in {"review", "conflict"}


def offers(step: SeriesStep) -> list[Offer]:
    """In their order before any build. The drop is one of them; a rejected one is not."""
    verdict = step.verdict
    if not (verdict and needs_decision(step)):
        return []
    found = [Offer(**it) for it in verdict.evidence.get(_OFFERS, ())]
    if not found and step.status == "review":
        sha256 = verdict.revision.sha256 if verdict.revision else None
        found = [Offer(["steps"], verdict.reason, (), verdict.revision_id, sha256, verdict.paths)]
    found += [Offer((), DROP.reason)] * all(it.sha256 for it in found)
    return [it for it in found if (it.sha256 or DROP.name) not in step.patch.rejected]


def _standing_resolutions(session: Session, keys: Collection[str]) -> Sequence[Resolution]:
    """Newest first. One that was undone, replaced or removed with its patch is left out."""
    in_use = select(Anchor.revision_id).join(Patch).where(Patch.removed_at.is_(None))
    where = Resolution.key.in_(keys), Resolution.revision_id.in_(in_use)
    return queries.select_all(session, Resolution, *where)[::-1] if keys else []


def _inputs(session: Session, verdict: Verdict) -> str:
    """A hash of what the proposers have for this verdict; empty if they have nothing."""
    keys = verdict.evidence.get("conflicts", ())
    known = [it.id for it in _standing_resolutions(session, keys)]
    return digest(settings.resolver(), known) if known or (keys and settings.resolver()) else ""


def any_is_due(session: Session, verdicts: Collection[int]) -> bool:
    found = queries.select_all(session, Verdict, Verdict.id.in_(verdicts)) if verdicts else ()
    return any(_inputs(session, it) != it.evidence.get(_ASKED, "") for it in found)


def _recall(hub: Hub, key: str) -> list[FileResolution]:
    with hub.db.read() as session:
        return [
            FileResolution(
                key, it.path, queries.files(session, it.before), queries.files(session, it.after), it.origin
            )
            for it in _standing_resolutions(session, [key])
        ]


def _proposers(hub: Hub) -> Iterator[Proposer]:
    yield Remembered(partial(_recall, hub))
    if command := settings.resolver():
        # It reads upstream's text, so it gets none of the service's secrets.
        kept = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
        yield Resolver(command, kept, hub.cache / "resolver", replays=True, stopping=hub.stopping)


def propose(series: Series) -> None:
    """Bring the candidates of this release's undecided patches up to date."""
    hub = series.project.hub
    maker = VerdictMaker(series.project, list(_proposers(hub)))
    for place in sorted({series.patches.index(it.patch) for it in series.every_step() if needs_decision(it)}):
        for chosen in series.selections_up_to(place):
            *earlier, step = series.walk(chosen)
            if not (step.verdict and needs_decision(step)):
                continue
            with hub.db.read() as session:
                inputs = _inputs(session, step.verdict)
            if inputs != step.verdict.evidence.get(_ASKED, ""):
                hub.progress(f"looking for candidates for {step.patch.name} on {series.release.version}")
                given = series.verdict_input(step.patch, series.earlier(earlier).related(step.needs))
                _store(hub, step.verdict, given, maker.outcome(given), inputs)


def _store(hub: Hub, verdict: Verdict, given: VerdictInput, outcome: Outcome, inputs: str) -> None:
    notes, found = list(outcome.notes), []
    with hub.db.write() as session:
        for candidate in outcome.candidates:
            try:
                found.append(asdict(_offer(hub, session, given, candidate)))
            except InputError as error:
                notes.append(error.message)
        row = session.get_one(Verdict, verdict.id)
        row.evidence = verdict.evidence = row.evidence | as_json(
            {_OFFERS: found, _ASKED: inputs, "notes": notes}
        )


def _offer(hub: Hub, session: Session, given: VerdictInput, it: Candidate) -> Offer:
    if not it.patch:
        return Offer(it.sources, it.reason, it.doubts)
    tree = given.tree
    data, before = relocate(it.patch, tree.folder, tree.path), tree.to_package(it.before)
    draft = Draft("proposed", data, before, given.release.version, tree.commit, given.anchor.revision)
    revision = draft.store(session, given.patch, hub.actor)
    return Offer(it.sources, it.reason, it.doubts, revision.id, revision.sha256, sorted(before))


def resolutions(series: Series, given: VerdictInput, after: Files) -> list[FileResolution]:
    """What a person's result makes of each conflict. `after` has paths from the package's top."""
    try:
        outcome = VerdictMaker(series.project).outcome(given)
    except PatchhubError:  # a patch that the engine refuses can still be resolved by hand
        return []
    tree = given.tree
    result = tree.to_repo(after)
    origin = f"in {given.patch.name} of {series.project.name} {series.release.version}"
    return list(resolutions_of(outcome, tree.snapshot({*result, *outcome.draft}), result, origin))


def remember(hub: Hub, session: Session, revision: Revision, made: Sequence[FileResolution]) -> None:
    for it in made:
        before, after = (as_json(queries.put_files(session, side)) for side in (it.before, it.after))
        facts = as_json({"key": it.key, "path": it.path, "origin": it.origin})
        session.add(
            Resolution(revision_id=revision.id, before=before, after=after, created_by=hub.actor, **facts)
        )
