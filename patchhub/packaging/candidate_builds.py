"""What builds show about one candidate. The store and `--verify` both judge by this."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from patchhub.builder import Build, cured_errors, judge
from patchhub.builder.symptoms import normalize_message, rank
from patchhub.rebase.candidates.ranking import CandidateBuild

_SHOWN = 5


def of_patch(build: Build, without: Build, symptoms: Sequence[str] = ()) -> CandidateBuild:
    """`symptoms` are the errors that the patch is known to have been made for."""
    remains = _shows(build, symptoms)
    cures = cured(build, without) if not remains else []
    old = {normalize_message(it.message) for it in without.diagnostics}
    is_old = bool(build.diagnostics) and all(normalize_message(it.message) in old for it in build.diagnostics)
    return replace(_result(build), cures=cures[:_SHOWN], is_to_blame=remains or not is_old)


def of_drop(without: Build, files: Collection[str], symptoms: Sequence[str]) -> CandidateBuild:
    """`symptoms` are the errors that the patch has cured with this same toolchain and recipe."""
    found = _result(without)
    if found.result == "failed" or without.result != "passed":
        return found
    if judge(without, without, purpose="build", reproduced=True, files=files) != "not needed here":
        return CandidateBuild("untested", "No compiler read the files that the patch changes.")
    return CandidateBuild("passed", cures=list(symptoms[:_SHOWN]))


def cured(with_patch: Build, without: Build) -> list[str]:
    if judge(with_patch, without, purpose="build", reproduced=False) != "needed":
        return []
    return cured_errors(with_patch, without) or [without.reason]


def _shows(build: Build, symptoms: Sequence[str]) -> bool:
    return bool(rank("\n".join(it.message for it in build.diagnostics), {0: symptoms}))


def _result(build: Build) -> CandidateBuild:
    if build.is_guess:
        return CandidateBuild("untested", "It fails, but only under guessed flags or options.")
    if build.is_unchecked or build.waiting:
        return CandidateBuild("untested", build.reason or "No compiler read some of the changed lines.")
    errors = [f"{it.file}:{it.line}: " * bool(it.file) + it.message for it in build.diagnostics[:_SHOWN]]
    return CandidateBuild(build.result, build.reason, errors=errors if build.result == "failed" else ())
