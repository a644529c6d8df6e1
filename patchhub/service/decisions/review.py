"""Accept or reject a proposal."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from patchhub.errors import InputError, PatchhubError, RefusedError
from patchhub.rebase.candidates.remembered import FileResolution
from patchhub.service.core.follow_up import follow_up
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import Origin
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import View, as_json
from patchhub.service.packages.mounts import source_of
from patchhub.service.patches import branch_decisions, candidates, patches, retirement
from patchhub.service.patches.revisions import Draft
from patchhub.service.patches.series import Series, SeriesStep, files_of, overlapping, proposal_mark
from patchhub.service.patches.series_loader import open_series
from patchhub.store.tables import Patch, Revision, Verdict


class Decision(View):
    package: str
    patch: str
    version: str
    sha256: str | None
    message: str


@dataclass(frozen=True)
class SeriesPosition:
    earlier: list[SeriesStep]
    step: SeriesStep


def _decision(series: Series, patch: Patch, outcome: str, sha256: str | None = None) -> Decision:
    name, version, message = series.project.name, series.release.version, f"{patch.name} {outcome}."
    return Decision(package=name, patch=patch.name, version=version, sha256=sha256, message=message)


def next_step(package: str, version: str, step: SeriesStep) -> str:
    where = f"{package} {step.patch.name} {version}"
    if step.status == "review":
        return f"patchhub accept {where}"
    if step.status == "conflict" and step.verdict:
        if step.patch.anchors[0].substitutions:
            return (
                f"patchhub patch revise {package} {step.patch.name} --base {version} --in FILE --old "
                "TEXT --new TEXT"
            )
        return f"patchhub edit {where}"
    return {"conflict": f"patchhub lint {package}", "error": f"patchhub nightly {package}"}.get(
        step.status, ""
    )


def positions_of(series: Series, patch_name: str) -> list[SeriesPosition]:
    """Each distinct outcome of the patch on this release, over all selections of the earlier patches."""
    project = series.project
    patch = project.patch(patch_name)
    index = project.patches.index(patch)
    found: dict[object, SeriesPosition] = {}
    for chosen in series.selections_up_to(index):
        *earlier, step = series.walk(chosen)
        outcome = step.verdict and step.verdict.revision_id
        found.setdefault(
            (step.status, outcome, *overlapping(earlier, step.paths)), SeriesPosition(earlier, step)
        )
    if not found:
        cause = (
            "is retired" if project.is_retired(patch, series.release.version) else f"is for `{patch.when}`"
        )
        raise InputError(
            f"{project.name} {series.release.version} never gets {patch.name}: it {cause}.",
            hint="Name another version.",
        )
    return list(found.values())


def pick_position(positions: Sequence[SeriesPosition], verdict_id: int | None) -> SeriesPosition:
    if verdict_id is not None:
        positions = [
            position
            for position in positions
            if position.step.verdict and position.step.verdict.id == verdict_id
        ]
        if not positions:
            raise RefusedError(
                f"Verdict {verdict_id} no longer waits for a decision.", hint="Look at the patch again."
            )
    if len(positions) > 1:
        ids = ", ".join(str(position.step.verdict.id) for position in positions if position.step.verdict)
        raise InputError(
            "This patch has several verdicts, depending on which earlier patches are selected.",
            hint=f"Choose one with --verdict: {ids}.",
        )
    return positions[0]


def _proposal(series: Series, patch_name: str, verdict_id: int | None) -> tuple[SeriesPosition, Verdict]:
    positions, version = positions_of(series, patch_name), series.release.version
    if waiting := [position for position in positions if position.step.status == "review"]:
        position = pick_position(waiting, verdict_id)
        if position.step.verdict:
            return position, position.step.verdict
    step = positions[0].step
    action = next_step(series.project.name, version, step)
    raise RefusedError(
        f"{step.patch.name} has no proposal on {version}: it is {step.status}.",
        hint=f"Run `{action}`." if action else "Nothing is to be done.",
    )


def _accept_candidate(series: Series, patch_name: str, verdict_id: int | None, which: str) -> Decision:
    waiting = [it for it in positions_of(series, patch_name) if candidates.needs_decision(it.step)]
    position = pick_position(waiting, verdict_id) if waiting else None
    offers = candidates.offers(position.step) if position else []
    chosen = next((it for it in offers if which in {it.id, it.name, it.sha256, *it.sources}), None)
    if not (position and chosen):
        known = ", ".join(f"{it.name} ({it.id})" if it.sha256 else it.id for it in offers)
        raise RefusedError(
            f"{patch_name} has no candidate {which!r} on {series.release.version}.",
            hint=f"It has {known}." if known else "It needs no decision there.",
        )
    if chosen.revision is None:
        return _drop(series, position.step)
    with series.project.hub.db.read() as session:
        revision = session.get_one(Revision, chosen.revision)
    return decide(series, position, revision, "accept proposal")


def accept(
    hub: Hub,
    name: str,
    patch_name: str,
    version: str,
    verdict_id: int | None = None,
    candidate: str | None = None,
) -> Decision:
    """Serve the verdict's proposal, or a named candidate, from this release on. A drop retires the patch."""
    with LoadedPackage.to_change(hub, name) as project:
        series = open_series(project, version, {})
        if candidate:
            return _accept_candidate(series, patch_name, verdict_id, candidate)
        position, verdict = _proposal(series, patch_name, verdict_id)
        if verdict.revision:
            return decide(series, position, verdict.revision, "accept proposal")
        return _drop(series, position.step)


def reject(
    hub: Hub, name: str, patch_name: str, version: str, verdict_id: int | None = None, why: str = ""
) -> Decision:
    """Reject a proposal. On every release with the same proposal, the patch is then in conflict."""
    with LoadedPackage.to_change(hub, name) as project:
        series = open_series(project, version, {})
        position, verdict = _proposal(series, patch_name, verdict_id)
    mark, version = proposal_mark(verdict), series.release.version
    with hub.db.write() as session:
        patch = patches.current(hub, session, position.step.patch)
        patch.rejected = [*patch.rejected, mark]
        details = as_json({"base": version, "mark": mark, "why": why})
        hub.record(session, project.package, "reject proposal", patch.name, **details)
        follow_up(hub, session, project.package)
    return _decision(series, patch, f"is in conflict on {version} until it is resolved or retired")


def _is_served(series: Series, patch: Patch) -> bool:
    return any(step.served and step.patch is patch for step in series.every_step())


def _drop(series: Series, step: SeriesStep) -> Decision:
    """Retire the patch. If a later release still gets it (this one may have a backport), narrow `when`."""
    project, patch, version = series.project, step.patch, series.release.version
    if not project.scheme.valid(version):
        raise RefusedError(
            f"A patch can be retired only from a version, and {version} is not one.",
            hint="Accept this on the first release that has the same code.",
        )
    if _is_served(series, patch):
        raise RefusedError(
            f"With other patches before it, {version} still gets {patch.name}.",
            hint="Narrow its condition with `patchhub patch set`, or retire it with `patchhub retire`.",
        )
    later = [it for it in project.watched() if project.scheme.key(it.version) > project.scheme.key(version)]
    again = next((it.release for it in Series.load(project, later) if _is_served(it, patch)), None)
    changes, message = {"retired_from": version, "retired_why": step.reason}, f"is retired from {version} on"
    if again:
        changes = {"when": retirement.with_gap(project, patch, version, again)}
        message = f"is now for `{changes['when']}`, since it applies again on {again.version}"
    with project.hub.db.write() as session:
        patches.alter(
            project.hub, session, project.package, patches.current(project.hub, session, patch), changes
        )
        follow_up(project.hub, session, project.package)
    return _decision(series, patch, message)


def carry_over(project: LoadedPackage) -> None:
    """Copy a decision made on the branch to the first release that has it, before it is replaced."""
    decided = [
        it
        for it in project.patches
        if any(branch_decisions.is_on_branch(project, one) for one in it.anchors[1:])
    ]
    for patch in decided:
        for version in [it.version for it in project.watched() if project.scheme.valid(it.version)]:
            with suppress(PatchhubError):  # the release's verdicts report the error
                _carry_over(project, patch.name, version)


def _carry_over(project: LoadedPackage, patch_name: str, version: str) -> None:
    series = open_series(project, version, {})
    for position in positions_of(series, patch_name):
        if position.step.served:
            anchor = series.verdict_input(position.step.patch, position.earlier).anchor
            if (
                branch_decisions.is_on_branch(project, anchor)
                and anchor is not position.step.patch.anchors[0]
            ):
                decide(series, position, position.step.served, "carry decision")
                project.reload()
                return


def decide(
    series: Series,
    position: SeriesPosition,
    result: Revision | Draft,
    action: str,
    resolutions: Sequence[FileResolution] = (),
) -> Decision:
    project, patch, version = series.project, position.step.patch, series.release.version
    hub = project.hub
    with hub.db.write() as session:
        patches.current(hub, session, patch)
        revision = result.store(session, patch, hub.actor) if isinstance(result, Draft) else result
        candidates.remember(hub, session, revision, resolutions)
        after = overlapping(position.earlier, {*revision.preimages, *files_of(patch)})
        # A revision's paths begin with its source's own folder, which a sync must not add a second time.
        strip = 2 + source_of(project, patch.source).path.count("/") if patch.source else None
        origin = Origin(base=version, sha256=revision.sha256, after=after, strip=strip)
        restore = patches.set_anchor(hub, session, patch, origin, revision)
        hub.record(
            session, project.package, action, patch.name, base=version, sha256=revision.sha256, **restore
        )
        follow_up(hub, session, project.package)
    outcome = f"is served as {revision.sha256[:12]} on {version}; later releases start from that"
    return _decision(series, patch, outcome, revision.sha256)
