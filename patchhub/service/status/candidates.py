"""A patch's candidates, best first, with what their builds have shown."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from patchhub.packaging import candidate_builds
from patchhub.rebase.candidates import ranking
from patchhub.rebase.candidates.ranking import CandidateBuild, Rank
from patchhub.service.builds import necessity, results
from patchhub.service.builds.necessity import PatchNeed
from patchhub.service.builds.verify import Report
from patchhub.service.core.views import View
from patchhub.service.patches.candidates import Offer, offers
from patchhub.service.patches.series import Series, SeriesStep
from patchhub.store.tables import Failure


class CandidateView(View):
    """A whole patch that a person may accept. None is served before that."""

    id: str = Field(description="The start of its hash, or `drop`.")
    name: str = Field(description="`steps`, `resolver`, `remembered` or `drop`.")
    reason: str
    doubts: list[str]
    revision: int | None
    sha256: str | None
    is_proposed: bool = Field(description="False for a drop that neither a proposer nor a build speaks for.")
    result: str = Field(description="The worst of its builds, or `untested`.")
    summary: str
    builds: list[CandidateBuild]


def ranked(series: Series, step: SeriesStep, reports: Sequence[Report]) -> list[CandidateView]:
    """Empty if neither a further proposer nor a build has added anything to the verdict."""
    found, project = offers(step), series.project
    if not found:
        return []
    needs = [
        (report.axes, it)
        for report in reports
        for it in report.patches
        if step.verdict and it.verdict == step.verdict.id
    ]
    if not needs and all(set(it.sources) <= {"steps"} for it in found):
        return []
    known = necessity.package_failures(project, project.settings.build)
    own = project.scheme.key(series.release.version)
    failures = [it for it in known if it.patch_id == step.patch.id]
    # An error that a later release has again is not cured.
    earlier = failures if all(project.scheme.key(it.version) < own for it in failures) else []
    views = []
    for offer in found:
        builds = [
            replace(_build(series, step, offer, need, failures if offer.sha256 else earlier, axes), axes=axes)
            for axes, need in needs
        ]
        rank = ranking.rank(builds, is_drop=not offer.sha256, is_suggested=bool(offer.sources))
        view = CandidateView(
            **{key: getattr(offer, key) for key in ("id", "name", "reason", "doubts", "revision", "sha256")},
            is_proposed=rank < Rank.UNFOUNDED,
            result=ranking.result_of(builds),
            summary=ranking.summary(builds, is_drop=not offer.sha256),
            builds=builds,
        )
        views.append((rank, view))
    return [view for _, view in sorted(views, key=lambda it: it[0])]


def _build(
    series: Series,
    step: SeriesStep,
    offer: Offer,
    need: PatchNeed,
    failures: Sequence[Failure],
    axes: dict[str, str],
) -> CandidateBuild:
    hub, alike = series.project.hub, [it for it in failures if it.axes == axes]
    if need.without is None or (offer.sha256 and offer.id not in need.candidates):
        return CandidateBuild("untested", "It came after this build.")
    without = results.get(hub, need.without).build
    symptoms = list(dict.fromkeys(symptom for it in alike for symptom in it.symptoms))
    if not offer.sha256:
        found = candidate_builds.of_drop(without, step.paths, symptoms)
        return replace(found, build=need.without, compared_with=alike[0].build_id if found.cures else None)
    number = need.candidates[offer.id]
    found = candidate_builds.of_patch(results.get(hub, number).build, without, symptoms)
    return replace(found, build=number, compared_with=need.without if found.cures else None)


def outranks_verdict(best: CandidateView, step: SeriesStep) -> bool:
    """Whether the best candidate is another than the one that a plain `accept` takes."""
    own = step.verdict.revision if step.verdict else None
    return best.is_proposed and (step.status != "review" or best.sha256 != (own and own.sha256))
