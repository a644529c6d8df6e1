"""Dismiss a trial: the builds with a toolchain that is not in the package's matrix."""

from patchhub.conditions.values import Axes, read_axes
from patchhub.errors import NotFoundError, RefusedError
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.corrections.outcome import Corrected
from patchhub.service.serving.build_evidence import describe_toolchain
from patchhub.store import queries
from patchhub.store.tables import Verification


def dismiss_trial(hub: Hub, name: str, axes: Axes) -> Corrected:
    """Its column and its findings go. The builds stay cached, so asking for it again brings them back."""
    project, axes = LoadedPackage.to_change(hub, name), read_axes(axes.items(), stored=True)
    toolchain = describe_toolchain(axes)
    if not project.settings.is_trial(axes):
        raise RefusedError(
            f"The nightly pass builds {project.name} with {toolchain}, so that is no trial.",
            hint=f"Take it out of the matrix with `patchhub package set {project.name} --matrix AXIS=V,V`.",
        )
    with hub.db.write() as session:
        rows = queries.of_releases(session, Verification, project.releases)
        if not (trials := [row for row in rows if row.report["axes"] == axes]):
            raise NotFoundError(
                f"{project.name} was not built with {toolchain}.",
                hint=f"`patchhub package show {project.name}` lists its toolchains.",
            )
        for row in trials:
            session.delete(row)
        hub.record(session, project.package, "dismiss trial", toolchain)
    return Corrected(package=project.name, message=f"Dismissed the trial with {toolchain}.")
