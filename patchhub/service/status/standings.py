"""How a patch stands on one release: its verdict, its candidates, and what to do next."""

from collections.abc import Sequence

from pydantic import Field

from patchhub.service.builds.verify import Report
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import VerdictView, View
from patchhub.service.decisions.review import SeriesPosition, next_step, positions_of
from patchhub.service.patches.series import Series, overlapping
from patchhub.service.patches.series_loader import open_series
from patchhub.service.status import candidates, status
from patchhub.service.status.candidates import CandidateView


class Standing(View):
    """A patch on a release, after one selection of the earlier patches."""

    after: list[str]
    status: str
    reason: str
    verdict: VerdictView | None
    next_step: str
    candidates: list[CandidateView] = Field(
        default=[], description="Best first. Empty unless there is more to say than the verdict's proposal."
    )


def standing_view(series: Series, position: SeriesPosition, reports: Sequence[Report]) -> Standing:
    step, name, version = position.step, series.project.name, series.release.version
    ranked = candidates.ranked(series, step, reports)
    step_text = next_step(name, version, step)
    if ranked and candidates.outranks_verdict(ranked[0], step):
        step_text = f"patchhub accept {name} {step.patch.name} {version} --candidate {ranked[0].id}"
    return Standing(
        after=overlapping(position.earlier, step.paths),
        status=step.status,
        reason=step.reason,
        verdict=VerdictView.model_validate(step.verdict) if step.verdict else None,
        next_step=step_text,
        candidates=ranked,
    )


def standings(hub: Hub, name: str, patch_name: str, version: str) -> list[Standing]:
    with LoadedPackage(hub, name) as project:
        series = open_series(project, version, {})
        positions = positions_of(series, patch_name)
        reports = status.load(project, [series.release])[0].reports
        return [standing_view(series, it, reports) for it in positions]
