"""The answer cache: each release's `resolve` results as JSON, so that most requests cost one query.

Changing a package clears its cached answers in the same transaction (see `store/freshness.py`).
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from importlib.metadata import version
from typing import Any, TypedDict

from pydantic_core import from_json
from sqlalchemy.orm import Session

from patchhub.builder.config import BUILDER_VERSION
from patchhub.conditions.logic import given
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import ALWAYS, NEVER
from patchhub.conditions.values import Axes, describe
from patchhub.errors import RefusedError
from patchhub.files import digest
from patchhub.nix.lock import sri
from patchhub.rebase import ENGINE_VERSION
from patchhub.service.core.hub import Hub
from patchhub.service.core.views import View, as_json
from patchhub.service.patches import retirement
from patchhub.service.patches.series import Series, SeriesStep
from patchhub.service.serving import build_evidence
from patchhub.store.tables import Answer, Release
from patchhub.upstream.locations import redact_json

CACHE_VERSION = f"{version('patchhub')}/{ENGINE_VERSION}/{BUILDER_VERSION}"
"""An upgrade changes this, which invalidates cached answers and summaries."""

MAX_WALKS = 64


class Served(View):
    name: str
    sha256: str
    sri: str
    """The same hash, as Nix writes it."""
    path: str
    """The URL path of the patch's bytes."""
    status: str
    when: str
    parameters: list[str]
    verdict: int
    checked_at: datetime


class CachedAnswers(TypedDict):
    head: dict[str, Any]
    warning: str
    conditions: list[str | None]
    """Each patch's condition with this release's version filled in; None if it never holds."""
    absent: dict[str, str]
    """For each patch, the reason to give when it is not selected."""
    steps: dict[str, dict[str, Any]]
    walks: dict[str, list[str]]
    """For each selection (one digit per patch, such as 0110), its keys in `steps`."""
    witnesses: dict[str, list[dict[str, Any]]]
    """For each selection that was built, its builds as `Witness` JSON."""
    matrix: list[str]
    is_moved: bool


def release_warning(release: Release) -> str:
    if release.moved_to:
        return (
            f"Upstream has moved {release.version} to {release.moved_to[:12]}, "
            f"but {(release.pin or '')[:12]} is on record."
        )
    if release.gone:
        return f"Upstream no longer lists {release.version}."
    return f"Upstream has yanked {release.version}." if release.yanked else ""


def _binary_warning(step: SeriesStep) -> str:
    if step.served and step.served.binary:
        return f"{step.patch.name} has binary data: `git apply` takes it, GNU patch and so Nix do not."
    return ""


def _warnings(series: Series, step: SeriesStep) -> list[str]:
    """Warnings for a served patch. Parser warnings are repeated, since `sync` never showed them."""
    patch, version = step.patch, series.release.version
    ids = {patch.anchors[0].revision_id, *((step.served.id, step.served.parent_id) if step.served else ())}
    messages = [
        text for it in patch.anchors if it.revision and it.revision_id in ids for text in it.revision.alerts
    ]
    if series.project.is_retired(patch, version):
        messages.append(retirement.lapse_reason(patch, version))
    return [_binary_warning(step), *(f"{patch.name}: {it}" for it in messages)]


def warnings(release: Release, steps: Iterable[SeriesStep]) -> list[str]:
    return list(filter(None, dict.fromkeys([release_warning(release), *map(_binary_warning, steps)])))


def _problem(step: SeriesStep) -> dict[str, Any]:
    verdict = step.verdict and step.verdict.id
    return {"name": step.patch.name, "status": step.status, "reason": step.reason, "verdict": verdict}


def _refusal_error(
    name: str, release: str, problems: Sequence[Mapping[str, Any]], axes: Axes
) -> RefusedError:
    lines = "".join(f"\n  {it['name']} ({it['status']}): {it['reason']}" for it in problems)
    return RefusedError(
        f"The series for {name} {release}{f' ({describe(axes)})' if axes else ''} is refused:{lines}",
        hint=f"`patchhub patch show {name} {problems[0]['name']} --on {release}` has the evidence "
        "and the next step.",
        details={"package": name, "version": release, "problems": problems},
    )


def _moved_error(answers: CachedAnswers) -> RefusedError:
    """Refuse a moved release: fetching it now gives other code than the patches were checked against."""
    name, release = answers["head"]["package"], answers["head"]["version"]
    return RefusedError(
        f"The series for {name} {release} is refused. {answers['warning']}",
        hint=f"Read what changed. `patchhub release pin {name} {release}` follows the move; "
        "with --commit or --sha256, it keeps the pin.",
        details={"package": name, "version": release, "problems": []},
    )


def _breaking_problems(build: dict[str, Any], steps: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    verdicts = {step["name"]: step["served"]["verdict"] for step in steps if "served" in step}
    reason = build_evidence.describe_failure(build)
    return [
        {"name": name, "status": build_evidence.BREAKS, "reason": reason, "verdict": verdicts[name]}
        for name in build["breakers"]
    ]


def refusal(series: Series, steps: Sequence[SeriesStep], axes: Axes) -> RefusedError | None:
    problems = [_problem(step) for step in steps if step.stuck]
    return _refusal_error(series.project.name, series.release.version, problems, axes) if problems else None


def _step_json(series: Series, step: SeriesStep) -> dict[str, Any]:
    name = step.patch.name
    if step.stuck:
        return {"name": name, "problem": _problem(step)}
    if not (step.served and step.verdict):
        return {"name": name, "left_out": f"Upstreamed. {step.reason}"}
    served = Served(
        name=name,
        sha256=step.served.sha256,
        sri=sri(step.served.sha256),
        path=f"/blobs/{step.served.sha256}.patch",
        status=step.status,
        when=step.patch.when,
        parameters=step.patch.parameters,
        verdict=step.verdict.id,
        checked_at=step.verdict.created_at,
    )
    return {"name": name, "served": served.model_dump(mode="json"), "warnings": _warnings(series, step)}


def label(chosen: Iterable[bool]) -> str:
    return "".join("1" if it else "0" for it in chosen)


def compute(series: Series, walks: Mapping[tuple[bool, ...], Sequence[SeriesStep]]) -> CachedAnswers:
    project, release = series.project, series.release
    answers = CachedAnswers(
        head={
            "package": project.name,
            "version": release.version,
            "commit": release.commit if release.kind != "archive" else None,
            "source_sha256": release.sha256,
        },
        warning=release_warning(release),
        conditions=[None if it == NEVER else str(it) for it in series.conditions],
        absent={
            patch.name: f"Retired. {redact_json(patch.retired_why)}".strip()
            if project.is_retired(patch, release.version)
            else f"It is for `{patch.when}`."
            for patch in project.patches
        },
        steps={},
        walks={},
        witnesses={},
        matrix=list(project.package.matrix),
        is_moved=bool(release.moved_to),
    )
    keys: dict[SeriesStep, str] = {}
    for chosen, steps in walks.items():
        for step in set(steps) - keys.keys():
            plain = _step_json(series, step)
            keys[step] = digest(plain)[:16]
            answers["steps"][keys[step]] = plain
        answers["walks"][label(chosen)] = [keys[step] for step in steps]
        if built := build_evidence.builds_of(series, steps):
            answers["witnesses"][label(chosen)] = built
    return answers


def answer(answers: CachedAnswers, selection: str, axes: Axes) -> dict[str, Any]:
    """The JSON of a resolution, or its refusal."""
    head, steps = answers["head"], [answers["steps"][key] for key in answers["walks"][selection]]
    if answers["is_moved"]:
        raise _moved_error(answers)
    built = [
        it
        for it in answers["witnesses"].get(selection, ())
        if build_evidence.speaks_for(it, axes, answers["matrix"])
    ]
    problems = [step["problem"] for step in steps if "problem" in step]
    if not problems and (build := build_evidence.breaking_build(built, axes)):
        problems = _breaking_problems(build, steps)
    if problems:
        raise _refusal_error(head["package"], head["version"], problems, axes)
    reasons = answers["absent"] | {step["name"]: step.get("left_out", "") for step in steps}
    messages = [
        answers["warning"],
        *(it for step in steps for it in step.get("warnings", ())),
        *map(build_evidence.warning, built),
    ]
    return head | {
        "axes": axes,
        "patches": [step["served"] for step in steps if "served" in step],
        "left_out": [{"name": name, "reason": reason} for name, reason in reasons.items() if reason],
        "warnings": list(filter(None, messages)),
        "build": None,
        "builds": built,
    }


@lru_cache(maxsize=16384)
def _holds(condition: str | None, axes: tuple[tuple[str, str], ...]) -> str:
    left = NEVER if condition is None else given(parse(condition), dict(axes))
    return "1" if left == ALWAYS else "0" if left == NEVER else "?"


def _load(hub: Hub, name: str, release: str) -> CachedAnswers | None:
    text = hub.db.cached_answers(name.lower(), release, CACHE_VERSION)
    return from_json(text) if text else None


def is_stored(hub: Hub, answers: CachedAnswers) -> bool:
    """Whether the cache has these selections already, or is full for this release."""
    old = _load(hub, answers["head"]["package"], answers["head"]["version"])
    return old is not None and (
        len(old["walks"]) >= MAX_WALKS or answers["walks"].keys() <= old["walks"].keys()
    )


def look_up(hub: Hub, name: str, release: str, axes: Axes) -> dict[str, Any] | None:
    """The cached answer for these axis values, if there is one."""
    if (answers := _load(hub, name, release)) is None:
        return None
    pairs = tuple(axes.items())
    selection = "".join([_holds(condition, pairs) for condition in answers["conditions"]])
    return answer(answers, selection, axes) if selection in answers["walks"] else None


def store(session: Session, answers: CachedAnswers) -> None:
    """Merge answers into the cache. The caller must have checked that the package is unchanged."""
    identity = {"package": answers["head"]["package"].lower(), "version": answers["head"]["version"]}
    if (row := session.get(Answer, identity)) and row.program == CACHE_VERSION:
        old: CachedAnswers = json.loads(row.sheet)
        if len(old["walks"]) >= MAX_WALKS:
            return
        answers = answers.copy()
        answers["steps"], answers["walks"] = old["steps"] | answers["steps"], old["walks"] | answers["walks"]
        answers["witnesses"] = old["witnesses"] | answers["witnesses"]
    row = row or Answer(**identity)
    row.program, row.sheet = CACHE_VERSION, json.dumps(as_json(answers), separators=(",", ":"))
    session.add(row)
