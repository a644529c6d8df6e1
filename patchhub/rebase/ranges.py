"""Tries one patch on every release, to find where it applies, where it breaks, and where upstream has it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from patchhub.rebase.engine import Rebaser
from patchhub.rebase.history.find_base import Base
from patchhub.rebase.outcome import PatchOnBase
from patchhub.upstream.git.repo import MissingObjectError, Repo, Snapshot
from patchhub.upstream.git.tags import Tags

_FITS = {"clean", "rebased"}


@dataclass(frozen=True)
class ReleaseVerdict:
    """The status is "error" if the repository lacks a file's content. That says nothing about the patch."""

    release: str
    commit: str
    status: str
    reason: str


@dataclass(frozen=True)
class Range:
    """`fits` is the unbroken run of releases around the base. The breaks are the nearest on each side."""

    releases: Sequence[ReleaseVerdict]
    fits: tuple[str, str] | None
    breaks_before: str | None
    breaks_after: str | None
    upstream_from: str | None
    upstream_commit: str | None

    def runs(self) -> list[list[ReleaseVerdict]]:
        """Neighbouring releases with the same verdict."""
        return [list(run) for _, run in groupby(self.releases, lambda v: (v.status, v.reason))]


def survey(repo: Repo, base: Base, tags: Tags) -> Range:
    releases = tags.releases
    carried = PatchOnBase(base.fits[0].canonical, base.fits[0].before, base.commit)
    rebaser = Rebaser(repo, releases, verdicts_only=True)
    verdicts, first_upstream = [], None
    for name, commit in releases:
        try:
            outcome = rebaser.carry(carried, Snapshot(repo, commit))
        except MissingObjectError as error:
            verdicts.append(ReleaseVerdict(name, commit, "error", error.message))
            continue
        verdicts.append(ReleaseVerdict(name, commit, outcome.status, outcome.reason))
        if outcome.status == "upstreamed" and first_upstream is None:
            first_upstream = (name, outcome.origin.commit if outcome.origin else None)
    own = {release for release in releases if release[1] == base.commit}
    earlier = own or set(tags.up_to(base.commit))
    start = max((n for n, release in enumerate(releases, start=1) if release in earlier), default=0)
    before, after = verdicts[:start][::-1], verdicts[start:]
    stops = [
        next((n for n, v in enumerate(side) if v.status not in _FITS), len(side)) for side in (before, after)
    ]
    fitting = [*reversed(before[: stops[0]]), *after[: stops[1]]]
    breaks = [
        next((v.release for v in side if v.status in {"review", "conflict"}), None)
        for side in (before, after)
    ]
    fits = (fitting[0].release, fitting[-1].release) if fitting else None
    return Range(verdicts, fits, breaks[0], breaks[1], *(first_upstream or (None, None)))
