"""What adding a patch would store, and which releases it would fit. The patch itself is not stored."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from patchhub.conditions.syntax import NEVER
from patchhub.diff import relocate
from patchhub.errors import PatchhubError, RefusedError
from patchhub.rebase import PatchOnBase, Rebaser
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import NewPatch, Origin
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.packages import releases
from patchhub.service.patches import patches
from patchhub.service.patches.revisions import Draft
from patchhub.service.patches.series import Series
from patchhub.service.patches.verdicts import SERVED
from patchhub.store.tables import Patch, Release

_SECONDS = 20
_OLDER_ARCHIVES = 3
"""How many archives older than the base are tried. Each may need a download."""


@dataclass(frozen=True)
class ReleaseFit:
    version: str
    status: str
    reason: str


@dataclass(frozen=True)
class Preview:
    origin: Origin
    """The origin with its base set, and its commit or hash pinned."""
    data: bytes
    notes: Sequence[str]
    fits: list[ReleaseFit]
    """Oldest first, starting at the nearest release before the base that the patch does not fit."""


def newest_base(hub: Hub, name: str, new: NewPatch, origin: Origin, data: bytes) -> str:
    """The newest release that gets a patch, and that it fits."""
    with LoadedPackage.to_change(hub, name) as project:
        if not project.releases:
            releases.refresh(project)
        deadline, tried = time.monotonic() + _SECONDS, []
        patch = Patch(**new.model_dump())
        stable = list(filter(project.is_stable, project.releases)) or project.releases
        wanted = [it for it in project.releases if project.condition(patch, it.version) != NEVER]
        # If the condition selects only future releases, try the existing ones.
        for release in reversed([it for it in wanted if it in stable] or wanted or stable):
            try:
                patches.draft_patch(project, new, origin.model_copy(update={"base": release.version}), data)
            except RefusedError as error:
                tried.append(error)
                if time.monotonic() > deadline:
                    break
            else:
                return release.version
    raise RefusedError(
        f"It fits none of the {len(tried)} newest releases. {tried[0].message if tried else ''}".strip(),
        hint="Name the release that it was made for.",
    )


class _Previewer:
    def __init__(self, project: LoadedPackage, patch: Patch, origin: Origin, draft: Draft) -> None:
        self.project, self.patch, self.origin, self.draft = project, patch, origin, draft
        self._rebaser: Rebaser | None = None

    def _on(self, release: Release) -> tuple[str, str]:
        project, patch, draft = self.project, self.patch, self.draft
        if project.condition(patch, release.version) == NEVER:
            return "not applicable", f"It is for `{patch.when}`."
        (series,) = Series.load(project, [release])
        below = zip(project.patches, series.conditions, strict=True)
        steps = series.walk([it.name in self.origin.after and when != NEVER for it, when in below])
        if stuck := next((step for step in steps if step.stuck), None):
            return "blocked", f"It waits for {stuck.patch.name}, which comes first."
        tree = series.tree(patch.source, steps)
        self._rebaser = self._rebaser or Rebaser(tree.repo, verdicts_only=True)
        data, base = relocate(draft.data, tree.path, tree.folder), tree.repo.find(draft.base_commit)
        outcome = tree.carry(self._rebaser, PatchOnBase(data, tree.to_repo(draft.before), base))
        return outcome.status, outcome.reason

    def on(self, release: Release) -> ReleaseFit:
        try:
            return ReleaseFit(release.version, *self._on(release))
        except PatchhubError as error:
            return ReleaseFit(release.version, "error", error.message)

    def fits(self) -> list[ReleaseFit]:
        base = releases.find(self.project, self.origin.base)
        listed = [it for it in self.project.releases if it is base or self.project.is_stable(it)]
        at, deadline = listed.index(base), time.monotonic() + _SECONDS
        late = "The preview timed out. The next pass checks it."
        found = [
            self.on(it) if time.monotonic() < deadline else ReleaseFit(it.version, "untested", late)
            for it in listed[at:]
        ]
        for release in listed[:at][::-1][: _OLDER_ARCHIVES if base.kind == "archive" else None]:
            if time.monotonic() > deadline or found[0].status not in SERVED:
                break
            found.insert(0, self.on(release))
        return found


def preview(hub: Hub, name: str, new: NewPatch, origin: Origin, data: bytes | None) -> Preview:
    with LoadedPackage.to_change(hub, name) as project:
        origin, draft = patches.draft_patch(project, new, origin, data)
        if draft is None:
            return Preview(origin, b"", (), [])
        fits = _Previewer(project, Patch(**new.model_dump()), origin, draft).fits()
    return Preview(origin, draft.data, draft.notes, fits)
