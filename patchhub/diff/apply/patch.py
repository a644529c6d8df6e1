"""Apply a whole patch to a tree in memory, or raise an error that names the cause."""

from collections.abc import Sequence
from dataclasses import replace

from patchhub.diff.apply.files import Applier
from patchhub.diff.model import AlreadyAppliedError, FilePatch, MisfitError, Patch
from patchhub.diff.paths import folder_prefix, levels
from patchhub.diff.repair.file import GAINED_CRS
from patchhub.diff.repair.tabs import with_terminal_tabs
from patchhub.diff.repair.whitespace import EXPANDED
from patchhub.diff.result import ApplyResult
from patchhub.diff.tree import Tree


def apply_patch(
    patch: Patch, tree: Tree, *, strip: int | None = None, directory: str = "", reverse: bool = False
) -> ApplyResult:
    prefix = folder_prefix(directory)
    parts = _reversed(patch.files) if reverse else list(patch.files)
    changes, errors = [], []
    for level in levels(parts, prefix, tree) if strip is None else [strip]:
        try:
            changes.append((level, _apply_or_explain(parts, level, prefix, tree)))
        except AlreadyAppliedError as error:
            if not reverse:
                raise
            raise AlreadyAppliedError(
                "The patch is not applied here, so there is nothing to undo."
            ) from error
        except MisfitError as error:
            errors.append(error)
    if len(changes) > 1 and changes[0][1].after != changes[1][1].after:
        one, other = (min(change.after) for _, change in changes)
        raise MisfitError(
            f"The patch is ambiguous: it fits both {one} and {other}.",
            hint=f"Say which with --strip {changes[0][0]} or --strip {changes[1][0]}.",
        )
    if not changes:
        raise errors[0]
    level, change = changes[0]
    is_undamaged = not any(part.crlf for part in parts)
    if is_undamaged and change.damage == {GAINED_CRS}:
        change = _apply_with_lf(parts, level, prefix, tree)
    change.repairs[:0] = [f"found the strip level -p{level}"] if strip is None and level != 1 else []
    change.inherit(patch)
    return change


def _apply_with_lf(parts: Sequence[FilePatch], level: int, prefix: str, tree: Tree) -> ApplyResult:
    """Keep the patch's LF. Distributions convert patches to LF on purpose, and no old line needs CRLF."""
    change = Applier(tree, level, prefix).run(
        [replace(part, new_id="") if part.hunks else part for part in parts]
    )
    change.warnings.append("Added lines end in LF, as in the patch, though its blob id is for CRLF.")
    return change


def _reversed(parts: Sequence[FilePatch]) -> list[FilePatch]:
    return [part.reversed() for part in reversed(parts)]


def _apply_or_explain(parts: Sequence[FilePatch], level: int, prefix: str, tree: Tree) -> ApplyResult:
    applier = Applier(tree, level, prefix)
    try:
        change = applier.run(parts)
        if applier.shared_damage.untabbed:
            change = _apply_with_tabs(parts, applier, Applier(tree, level, prefix))
    except MisfitError as error:
        if _is_applied(parts, level, prefix, tree):
            raise _already_applied() from None
        failed = [applier.current] if applier.current else []
        index = error.details.get("hunk")
        if failed and isinstance(index, int) and failed[0].old_path and failed[0].new_path:
            failed = [replace(failed[0], hunks=failed[0].hunks[index - 1 : index], old_id="", new_id="")]
        if _is_applied(failed, level, prefix, tree):
            error.hint = f"That part is already applied, but not the whole patch. {error.hint}"
        raise
    if change.after == change.before and not any(part.hunks for part in parts):
        raise _already_applied()
    if change.after == change.before:
        raise MisfitError(
            "The patch changes nothing in this tree.", hint="Its whitespace may have been lost."
        )
    return change


def _apply_with_tabs(parts: Sequence[FilePatch], first: Applier, second: Applier) -> ApplyResult:
    """Apply again, restoring tabs in the files where only the added lines show that they were expanded."""
    change = second.run(
        [
            replace(part, hunks=tuple(map(with_terminal_tabs, part.hunks)))
            if part.hunks in first.shared_damage.untabbed
            else part
            for part in parts
        ]
    )
    for path in first.shared_damage.untabbed.values():
        change.repairs.append(f"{path}: {EXPANDED}")
        change.damage.add(EXPANDED)
        change.warnings.append(f"No blob id confirms the whitespace of the lines added to {path}.")
    return change


def _already_applied() -> AlreadyAppliedError:
    return AlreadyAppliedError(
        "The patch is already applied: the tree has all of its changes.", hint="Nothing was changed."
    )


def _is_applied(parts: Sequence[FilePatch], level: int, prefix: str, tree: Tree) -> bool:
    """Whether the patch applies in reverse. Deletions with no context always would, so they do not count."""
    if not any(
        not part.hunks or part.new_path is None or part.new_id or any(h.new for h in part.hunks)
        for part in parts
    ):
        return False
    try:
        change = Applier(tree, level, prefix).run(_reversed(parts))
    except MisfitError:
        return False
    return change.after != change.before
