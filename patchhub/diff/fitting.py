from dataclasses import replace

from patchhub.diff.binary import apply_binary
from patchhub.diff.lines import split_lines
from patchhub.diff.model import AlreadyAppliedError, Fit, MisfitError, Patch
from patchhub.diff.paths import folder_prefix, levels, located, require_safe
from patchhub.diff.placement import Finder
from patchhub.diff.rendering import render
from patchhub.diff.strict import exact_result
from patchhub.diff.tree import REGULAR, File, Files, Tree


def rendered_fit(before: Files, after: Files, message: bytes) -> Fit:
    return Fit(before, after, render(before, after, message))


def fit(
    patch: Patch, tree: Tree, *, strip: int | None = None, directory: str = "", reverse: bool = False
) -> Fit:
    prefix = folder_prefix(directory)
    parts = [part.reversed() for part in reversed(patch.files)] if reverse else list(patch.files)
    level = levels(parts, prefix, tree)[0] if strip is None else strip
    after = {}
    for raw in parts:
        part = located(raw, level, prefix, tree)
        source, target = require_safe(part.paths[-1]), require_safe(part.paths[0])
        old = after[source] if source in after else tree.read(source)
        if old is None and part.old_path:
            raise MisfitError(f"{source} does not exist.")
        lines = split_lines(old.data) if old else []
        finder, out, end = Finder(lines), [], 0
        for number, hunk in enumerate(part.hunks, 1):
            found = list(finder.find(hunk.old, end)) if hunk.old else [hunk.position]
            if not found:
                if hunk.new and any(True for _ in finder.find(hunk.new)):
                    raise AlreadyAppliedError("The patch is already applied.")
                raise MisfitError(f"Hunk {number} of {source} does not fit.")
            at = min(found, key=lambda at: abs(at - hunk.position))
            out += lines[end:at] + hunk.new
            end = at + len(hunk.old)
        data = (
            apply_binary(part.binary[0], old.data if old else b"")
            if part.binary
            else b"".join(out + lines[end:])
        )
        mode = old.mode if old and part.old_mode == part.new_mode else part.new_mode or REGULAR
        after[source] = old if part.copies else None
        after[target] = File(data, mode) if part.new_path else None
    before = {path: tree.read(path) for path in after}
    if exact_result(patch, tree) == after:
        return Fit(before, after, patch.data)
    return replace(rendered_fit(before, after, patch.message), repairs=patch.repairs)
