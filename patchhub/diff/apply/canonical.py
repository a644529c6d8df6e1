"""Apply a patch in memory, and find its canonical form: bytes that git and GNU patch both accept."""

from dataclasses import replace

from patchhub.diff.apply.exact import exact_result
from patchhub.diff.apply.patch import apply_patch
from patchhub.diff.model import Fit, MisfitError, Patch
from patchhub.diff.paths import parents
from patchhub.diff.rendering import binary_paths, render
from patchhub.diff.result import ApplyResult
from patchhub.diff.tree import Files, MemoryTree, Tree


def fit(
    patch: Patch, tree: Tree, *, strip: int | None = None, directory: str = "", reverse: bool = False
) -> Fit:
    """Apply the patch under `directory`, in memory. Raises MisfitError if it does not apply."""
    change = apply_patch(patch, tree, strip=strip, directory=directory, reverse=reverse)
    return canonical_fit(patch, tree, change, reverse=reverse)


def canonical_fit(patch: Patch, tree: Tree, change: ApplyResult, *, reverse: bool) -> Fit:
    """The patch keeps its bytes if they give the change with no fuzz and no repair."""
    before, after = change.before, change.after
    if exact_result(patch, tree) == after and _applies_standalone(patch, before, after):
        result = Fit(before, after, lambda: patch.data)
    else:
        result = rendered_fit(before, after, b"" if reverse else patch.message)
    return replace(
        result,
        repairs=tuple(change.repairs),
        warnings=tuple(dict.fromkeys([*change.warnings, *result.warnings])),
        alerts=tuple(dict.fromkeys(change.alerts)),
        doubts=tuple(dict.fromkeys(change.doubts)),
        cut=change.cut,
        fuzz=change.fuzz,
        is_mended=bool(change.damage),
    )


def rendered_fit(before: Files, after: Files, message: bytes) -> Fit:
    """A Fit whose canonical patch is rendered from the files. Unchanged paths are dropped."""
    after = {path: file for path, file in after.items() if file != before[path]}
    before = {path: before[path] for path in after}
    warnings = []
    if names := ", ".join(binary_paths(before, after)):
        warnings.append(
            f"GNU patch cannot apply binary data, so Nix would lose the change to {names}. Use git apply."
        )
    if swapped := sorted({folder for path in after for folder in parents(path)} & after.keys()):
        warnings.append(
            f"GNU patch cannot swap a file and a folder, so Nix would fail on {swapped[0]}. Use git apply."
        )
    return Fit(before, after, lambda: render(before, after, message), warnings=tuple(warnings))


def _applies_standalone(patch: Patch, before: Files, after: Files) -> bool:
    """Whether the patch also applies to its files alone, as a stored one must, with no other hint."""
    try:
        return apply_patch(patch, MemoryTree(before)).after == after
    except MisfitError:
        return False
