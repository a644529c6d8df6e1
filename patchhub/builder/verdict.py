"""Decides from two builds, with and without a patch, whether the patch is needed."""

from collections.abc import Collection
from typing import Literal

from patchhub.builder.languages import is_code
from patchhub.builder.outcome import Build
from patchhub.builder.symptoms import normalize_message

Need = Literal["needed", "not needed here", "no evidence", "breaks the build", "fails either way", "error"]


def judge(
    with_patch: Build, without: Build, *, purpose: str, reproduced: bool, files: Collection[str] | None = None
) -> Need:
    """What a pair of builds shows.

    `reproduced`: the same recipe has shown this patch's failure on another release or toolchain.
    `files`: the paths that this patch touches. Without them, any source that went unchecked is
    taken to be the patch's.
    """
    if "error" in (with_patch.result, without.result):
        return "error"
    if with_patch.result == "failed" and not with_patch.is_guess:
        if without.result == "failed" and not without.is_guess:
            return "fails either way"
        return "no evidence" if _ran_alone(with_patch, without) else "breaks the build"
    if "failed" in (with_patch.result, without.result):
        return "needed" if _cures(with_patch, without) else "no evidence"
    dispensable = purpose == "build" and reproduced and _covers(without, files) and _covers(with_patch, files)
    return "not needed here" if dispensable else "no evidence"


def cured_errors(with_patch: Build, without: Build) -> list[str]:
    """The distinct error messages that go away with the patch: its symptoms."""
    if without.result != "failed" or with_patch.result == "error" or with_patch.depth == "nothing":
        return []
    if without.check == "failed" and with_patch.check == "untested":
        return []
    remaining = {normalize_message(error.message) for error in with_patch.diagnostics}
    gone: dict[tuple[str, ...], str] = {}
    for error in without.diagnostics:
        gone.setdefault(normalize_message(error.message), error.message)
    return [message for form, message in gone.items() if form not in remaining]


def _cures(with_patch: Build, without: Build) -> bool:
    """Whether something that failed without the patch was tried with it, and nothing new failed."""
    if without.result != "failed" or with_patch.depth == "nothing" or _ran_alone(without, with_patch):
        return False
    still, before = set(with_patch.failed), set(without.failed)
    # Where only the patch brings a file into the build, its failure under our own flags means nothing.
    untried = {*with_patch.skipped, *({*without.guessed} - {*with_patch.guessed})}
    return still <= before and (not before or bool(before - still - untried))


def _ran_alone(failed: Build, other: Build) -> bool:
    return failed.check == "failed" and other.check == "untested"


def _covers(build: Build, files: Collection[str] | None) -> bool:
    """Whether a passing build checked the files that the patch changes."""
    missed = [path for path in build.unchecked if files is None or path in files]
    if build.depth == "nothing" or any(map(is_code, missed)):
        return False
    return not missed or any(files is None or path in files for path in build.checked)
