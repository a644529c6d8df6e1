"""Load the series of one release, and fetch what it needs from upstream."""

from patchhub.conditions.logic import given
from patchhub.conditions.syntax import NEVER
from patchhub.conditions.values import Axes
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.packages import releases
from patchhub.service.patches import intake, retirement
from patchhub.service.patches.series import Series


def open_series(project: LoadedPackage, version: str, axes: Axes) -> Series:
    """A release's series. Every patch that these axis values may select is fetched first."""
    release = releases.find(project, version)
    wanted = [
        place
        for place, patch in enumerate(project.patches)
        if given(retirement.active_condition(project, patch, release.version), axes) != NEVER
    ]
    intake.fetch_pending(project, project.patches[: max(wanted, default=-1) + 1])
    intake.look_for(
        project, {it.retired_from for it in project.patches if project.is_retired(it, release.version)}
    )
    return Series.load(project, [releases.find(project, version)])[0]
