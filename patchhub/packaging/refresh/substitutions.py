"""Whether each text that a `substituteInPlace` looks for is still there."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace

from patchhub.conditions.logic import at_version, possible
from patchhub.conditions.syntax import ALWAYS, Condition
from patchhub.diff import MisfitError, Substitution, substitute
from patchhub.diff.apply.substitution import TextNotFoundError
from patchhub.diff.paths import parents
from patchhub.diff.tree import SYMLINK
from patchhub.packaging.carry import Bump, CarriedPatch, with_patches
from patchhub.packaging.model import Definition, Replacement
from patchhub.packaging.refresh.report import TextReport, TextStatus
from patchhub.upstream.git.repo import SUBMODULE, Snapshot

_MOST_LINKS = 40
_UNKNOWN = "(a text from the build)"


def check_texts(definition: Definition, bump: Bump, steps: Sequence[CarriedPatch]) -> Iterator[TextReport]:
    """Each command is tried after as many of the patches and earlier commands as a build can have."""
    earlier: list[tuple[Condition, Replacement]] = []
    for command in definition.replacements:
        chosen = [at_version(command.when, bump.version, definition.scheme)]
        if possible(*chosen) is None:
            continue
        patches = [it for it in steps if not command.is_early and _add_if_possible(chosen, it.when)]
        start = replace(bump.target, overlay={}) if command.is_early else bump.target  # it has run on that
        tree = with_patches(start, [it.new for it in patches])
        for when, other in earlier:
            if (
                set(other.files) & set(command.files)
                and other.is_early == command.is_early
                and _add_if_possible(chosen, when)
            ):
                tree = _run(other, tree, bump.version)[0]
        earlier.append((chosen[0], command))
        unsettled = {path for it in patches if it.stuck for path in it.paths}
        for report in _run(command, tree, bump.version)[1]:
            excuse = report.status == "gone" and _why_unchecked(command, report, bump, unsettled)
            if report.status == "gone" and chosen[0] != ALWAYS and _was_gone(command, report, bump, patches):
                excuse = f"It is missing today too, so the package does not build if `{chosen[0]}`."
            yield replace(report, status="unchecked", reason=excuse) if excuse else report


def _was_gone(command: Replacement, report: TextReport, bump: Bump, patches: Sequence[CarriedPatch]) -> bool:
    """A build that is broken already does not hold the bump of the others."""
    if not bump.base or command.is_early:
        return False
    version, tree = bump.base[0], with_patches(bump.base[1], [it.old for it in patches])
    return report in _run(command, tree, version)[1]


def _add_if_possible(chosen: list[Condition], condition: Condition) -> bool:
    """Add a condition to the chosen ones, if it can hold with them."""
    if possible(*chosen, condition) is None:
        return False
    chosen.append(condition)
    return True


def _run(command: Replacement, tree: Snapshot, version: str) -> tuple[Snapshot, list[TextReport]]:
    reports = []
    for rule in command.rules:
        blank = TextReport(
            command.file, command.line, "", (rule.old or "").replace("@version@", version), "present"
        )
        if not (rule.old and command.files):
            reports.append(
                replace(blank, status="unchecked", reason="Only the build knows its text or its file.")
            )
            continue
        new = rule.new if rule.new not in {None, rule.old, blank.old} else _UNKNOWN
        for file in command.files:
            try:
                done = substitute(
                    [Substitution((_follow_links(tree, file),), rule.old, new or "")], tree, version=version
                )
            except MisfitError as error:
                is_gone = isinstance(error, TextNotFoundError)
                reason = "The file no longer has this text." if is_gone else "There is no such file."
                if is_gone and rule.is_optional:
                    reason += " The build goes on without it."
                status: TextStatus = "absent" if is_gone and rule.is_optional else "gone"
                reports.append(replace(blank, target=file, status=status, reason=reason))
            else:
                tree = tree.changed(done.after)
                reports.append(replace(blank, target=file))
    return tree, reports


def _follow_links(tree: Snapshot, path: str) -> str:
    """The file that a command opens by this path."""
    for _ in range(_MOST_LINKS):
        found = ((it, tree.read(it)) for it in (*parents(path), path))
        link, file = next(((it, file) for it, file in found if file and file.mode == SYMLINK), (path, None))
        if file is None:
            break
        target = posixpath.join(posixpath.dirname(link), os.fsdecode(file.data))
        path = posixpath.normpath(target + path[len(link) :])
    return path


def _why_unchecked(command: Replacement, report: TextReport, bump: Bump, unsettled: set[str]) -> str:
    """Why a text that was not found may be there in the build all the same."""
    entries = (bump.target.repo.entry(bump.target.commit, folder) for folder in parents(report.target))
    if any(entry and entry.mode == SUBMODULE for entry in entries):
        return "The file is in a submodule."
    if report.target in unsettled:
        return "It was not found, but a patch that needs a person changes the file."
    if not command.is_checkable:
        return "It was not found, but other commands may put it there."
    never_there = bump.base and not any(
        tree.repo.entry(tree.commit, _follow_links(tree, report.target))
        for tree in (bump.base[1], bump.target)
    )
    return (
        "Neither release has the file; the build may make it."
        if never_there and "*" not in report.target
        else ""
    )
