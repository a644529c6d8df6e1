"""Which of a series' changed lines a build compiled, from stored results only."""

from dataclasses import dataclass

from patchhub.builder.outcome import Span
from patchhub.diff import render
from patchhub.diff.tree import File, MemoryTree
from patchhub.packaging.series import apply_served
from patchhub.service.builds.verify import Report
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.patches.series import Series
from patchhub.service.serving.resolve import choose
from patchhub.store import queries


@dataclass(frozen=True)
class CompiledLines:
    diff: bytes
    """The whole series as one patch, so that its line numbers are those of the tree that was built."""
    checked: frozenset[str]
    unreached: dict[str, tuple[Span, ...]]

    def is_unreached(self, path: str, line: int | None) -> bool:
        return any(first <= (line or 0) <= last for first, last in self.unreached.get(path, ()))


def compiled_lines(hub: Hub, name: str, version: str, report: Report) -> CompiledLines | None:
    """For a report of the present series. None unless its build passed, since a failure ends the evidence."""
    if not report.patched_build or (build := report.patched_build.build).result != "passed":
        return None
    project = LoadedPackage(hub, name)
    if (release := project.known(version)) is None:
        return None
    (series,) = Series.load(project, [release], compute=False)
    served = [step.served for step in series.walk(choose(series, report.axes)) if step.served]
    before, after = dict[str, File | None](), dict[str, File | None]()
    with hub.db.read() as session:
        for revision in served:
            files = {**queries.files(session, revision.preimages), **after}
            before = files | before
            after |= apply_served(queries.blob(session, revision.sha256), MemoryTree(files))
    changed = {path: file for path, file in after.items() if file != before.get(path)}
    if not changed:
        return None
    diff = render({path: before.get(path) for path in changed}, changed)
    return CompiledLines(diff, frozenset(build.checked), build.unreached)
