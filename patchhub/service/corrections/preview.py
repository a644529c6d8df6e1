"""What a correction would do to the served series. It is made on a scratch copy, and the two are compared."""

import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import groupby

from pydantic import Field

from patchhub.conditions.syntax import ALWAYS
from patchhub.errors import PatchhubError
from patchhub.files import digest
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import View, package_etag, patch_etag
from patchhub.service.corrections import model
from patchhub.service.patches.series import Series
from patchhub.service.patches.series_loader import open_series
from patchhub.service.serving.nix_lock import locked_series
from patchhub.store import scratch
from patchhub.upstream.locations import redact_json

_SECONDS = 20


class Effect(View):
    """The same change to the series of some consecutive releases."""

    versions: list[str] = Field(description="Oldest first.")
    before: list[str] | None = Field(description="The patches that some toolchain gets. Null: no release.")
    after: list[str] | None
    refused: bool = Field(description="Afterwards the series is refused, for some toolchain or for all.")
    changes: list[str]


class CorrectionPreview(View):
    package: str
    effects: list[Effect] = Field(description="For the releases that are watched before or after.")
    unchanged: list[str]
    untested: list[str] = Field(description=f"The releases that were not reached in {_SECONDS} seconds.")
    known_releases: int = Field(description="How many the package has afterwards, watched or not.")
    warnings: list[str]
    pins: dict[str, str] = Field(description="For a new patch: the `commit` or `sha256` that was read.")
    stamp: str = Field(description="A hash of the settings, patches and pins that this started from.")


@dataclass(frozen=True)
class _Outcome:
    when: str
    sha256: str
    refused: str


_Served = dict[str, list[_Outcome]]
_WHOLE = ""
"""In place of a patch's name: the series is refused for a cause that lies in no patch."""


def stamp_of(hub: Hub, name: str) -> str:
    project = LoadedPackage(hub, name)
    pins = [(it.version, it.pin) for it in project.releases if it.by_hand]
    return digest(package_etag(project.package), [(it.name, patch_etag(it)) for it in project.patches], pins)


def _served(project: LoadedPackage | None, version: str, *, compute: bool = True) -> _Served | None:
    if not (project and (release := project.known(version))):
        return None
    found: _Served = {}
    try:
        (series,) = (
            [open_series(project, version, {})] if compute else Series.load(project, [release], compute=False)
        )
        for it in locked_series(series):
            when = "" if it.when == ALWAYS else str(it.when)
            is_whole = release.moved_to or all(patch.name != it.name for patch in project.patches)
            found.setdefault(_WHOLE if is_whole else it.name, []).append(
                _Outcome(when, it.sha256, it.refused)
            )
    except PatchhubError:
        return {_WHOLE: [_Outcome("", "", "error")]}
    return found


def _change(name: str, old: Sequence[_Outcome], new: Sequence[_Outcome]) -> str:
    if not new:
        return f"{name} is no longer in the series."
    when = " or ".join(f"`{it.when}`" for it in new) if all(it.when for it in new) else ""
    if refusal := next((it for it in new if it.refused), None):
        return (
            f"The series is refused{refusal.when and f' when `{refusal.when}`'}: {name} ({refusal.refused})."
        )
    if not old or any(it.refused for it in old):
        return f"{name} is served{when and f' when {when}'}."
    if {it.sha256 for it in old} != {it.sha256 for it in new}:
        return f"{name} is served with other bytes."
    return f"{name} is served {f'when {when}' if when else 'for every toolchain'}."


def _changes(before: _Served | None, after: _Served | None) -> Iterator[str]:
    if after is None:
        yield "No series is served any more."
        return
    if _WHOLE in after:
        still = "still " * (after == before)
        yield f"The series is {still}refused: {after[_WHOLE][0].refused}."
        return
    if before is None or _WHOLE in before:
        yield "It becomes a release." if before is None else "Its refusal ends."
        before = {}
    gone, new = (
        [name for name in one if name not in other] for one, other in ((before, after), (after, before))
    )
    if len(gone) == len(new) == 1 and before[gone[0]] == after[new[0]]:
        yield f"{gone[0]} is named {new[0]}, with the same bytes."
        return
    for name in before | after:
        if before.get(name) != after.get(name):
            yield _change(name, before.get(name, ()), after.get(name, ()))
    if [it for it in before if it in after] != [it for it in after if it in before]:
        yield f"The order is {', '.join(after)}."


def _effect(old: LoadedPackage, new: LoadedPackage | None, version: str, watched: Sequence[bool]) -> Effect:
    after = _served(new, version)
    before = _served(old, version, compute=after is not None and not old.package.problem)
    changes = list(_changes(before, after))
    if before is not None and after is not None and watched[0] != watched[1]:
        changes.append("The nightly pass now watches it." if watched[1] else "It is no longer watched.")
    return Effect(
        versions=[version],
        before=None if before is None else list(filter(None, before)),
        after=None if after is None else list(filter(None, after)),
        refused=any(it.refused for each in (after or {}).values() for it in each),
        changes=changes,
    )


def _compare(old: LoadedPackage, new: LoadedPackage | None) -> tuple[list[Effect], list[str]]:
    """Each release's effect, newest first; and the releases that there was no time for."""
    watched = [{it.version for it in side.watched()} if side else set() for side in (old, new)]
    pinned = {it.version for it in old.releases if it.by_hand}
    left = sorted(watched[0] | watched[1] | pinned, key=(new or old).scheme.key)
    effects, deadline = [], time.monotonic() + _SECONDS
    while left and time.monotonic() < deadline:
        version = left.pop()
        effects.append(_effect(old, new, version, [version in it for it in watched]))
    return effects, left


def _fold(effects: Sequence[Effect]) -> Iterator[Effect]:
    for _, group in groupby(effects, lambda it: it.model_dump(exclude={"versions"})):
        equal = list(group)
        if equal[0].changes:
            yield equal[0].model_copy(update={"versions": [it.versions[0] for it in reversed(equal)]})


def _warnings(old: LoadedPackage, new: LoadedPackage | None, correction: model.Correction) -> Iterator[str]:
    if new is None or new.name != old.name:
        yield f"Scripts and lock files that ask for {old.name} will find no such package."
    if new and new.package.problem:
        yield f"Upstream does not answer. {redact_json(new.package.problem)}"
    elif new and new.package.listed_at and not new.releases:
        yield "Upstream lists no release."
    if new and isinstance(correction, model.ReplacePatch):
        if revision := new.patch(correction.patch).anchors[0].revision:
            yield from revision.notes
        if later := old.patch(correction.patch).anchors[1:]:
            yield f"Its revisions for {', '.join(it.base for it in later)} are no longer used."


def _pins(new: LoadedPackage | None, correction: model.Correction) -> dict[str, str]:
    if not (new and isinstance(correction, model.ReplacePatch)):
        return {}
    anchor = new.patch(correction.patch).anchors[0]
    return {key: value for key in ("commit", "sha256") if (value := getattr(anchor, key))}


def preview_correction(hub: Hub, name: str, correction: model.Correction) -> CorrectionPreview:
    """Nothing is changed. The rights and the errors are those of the correction itself."""
    with LoadedPackage.to_change(hub, name) as old:
        stamp, to = stamp_of(hub, name), model.name_after(correction, old.name)
        with scratch.copy_of(hub.db, {old.name, to}) as db:
            trial, is_gone = replace(hub, db=db), isinstance(correction, model.RemovePackage)
            correction.make(trial, old.name)
            with nullcontext() if is_gone else LoadedPackage(trial, to) as new:
                effects, untested = _compare(old, new)
                return CorrectionPreview(
                    package=old.name,
                    effects=list(_fold(effects)),
                    unchanged=[it.versions[0] for it in reversed(effects) if not it.changes],
                    untested=untested,
                    known_releases=len(new.releases) if new else 0,
                    warnings=list(_warnings(old, new, correction)),
                    pins=_pins(new, correction),
                    stamp=stamp,
                )
