"""A downloaded patch, narrowed and moved as nixpkgs' `fetchpatch` does it."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import TypedDict

from patchhub.diff import FilePatch, read_patch
from patchhub.diff.model import CONTEXT, UNMARKED, Line
from patchhub.diff.rendering import write_patch
from patchhub.diff.tree import REGULAR
from patchhub.errors import InputError
from patchhub.packaging.model import Fetcher


class Moves(TypedDict):
    relative: str
    strip: int
    prefix: str


def _moved(path: str | None, *, relative: str, strip: int, prefix: str) -> str | None:
    folder, names = [name for name in relative.split("/") if name], (path or "").split("/")
    cut = strip + (1 + len(folder) if folder else 0 if prefix else 1)
    return prefix + "/".join(names[cut:]) if names[1 : 1 + len(folder)] == folder and names[cut:] else None


def resulting_paths(data: bytes, *, relative: str, strip: int, prefix: str) -> list[str]:
    """The paths that the globs of `narrowed` see."""
    paths = (path for part in read_patch(data).files for path in part.paths)
    moved = (_moved(path, relative=relative, strip=strip, prefix=prefix) for path in paths)
    return list(dict.fromkeys(filter(None, moved)))


def as_fetched(data: bytes, fetcher: Fetcher | None) -> bytes:
    """What the fetcher keeps of a download: the parts that have hunks. If that is all, the same bytes."""
    if fetcher is None:
        return data
    patch = read_patch(data)
    kept = [_without_git_header(it) if fetcher == "fetchpatch" else it for it in patch.files if it.hunks]
    if tuple(kept) == patch.files or not any(it.is_git for it in patch.files):
        return data
    if not kept:
        raise InputError(
            f"{fetcher} keeps nothing of the patch, which changes no line of text.", hint="Use fetchurl."
        )
    return write_patch(map(_writable, kept), patch.message)


def _without_git_header(part: FilePatch) -> FilePatch:
    """Without it, GNU patch changes no mode, and edits a file that was to be renamed where it is."""
    if part.renames or part.copies:
        old = part.paths[-1].partition("/")[2]
        part = replace(part, new_path=f"b/{old}", renames=False, copies=False)
    if part.new_path and part.new_mode not in {None, mode := part.old_mode or REGULAR}:
        part = replace(part, new_mode=mode)
    return part


def filter_patch(
    data: bytes,
    *,
    relative: str = "",
    strip: int = 0,
    prefix: str = "",
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
) -> bytes:
    """The chosen files of a -p1 patch, as a -p1 patch. With nothing asked, the same bytes.

    `relative` keeps only the files under a folder, and takes that folder off. `strip` is `stripLen`:
    with a `prefix` (`extraPrefix`) it counts the leading `a/` too, so `extraPrefix = ""` with
    `stripLen = n` is `strip = n - 1` here. The globs see the paths that result, and `*` matches `/`.
    """
    if not (relative or strip or prefix or include or exclude):
        return data
    moved = partial(_moved, relative=relative, strip=strip, prefix=prefix)

    def wanted(path: str | None) -> bool:
        if path is None or any(fnmatchcase(path, glob) for glob in exclude):
            return False
        return not include or any(fnmatchcase(path, glob) for glob in include)

    patch, kept = read_patch(data), []
    for part in patch.files:
        paths = list(map(moved, part.paths))
        if not relative.strip("/") and None in paths:
            raise InputError(f"{part.paths[0]} has too few folders to strip.", hint="Strip fewer.")
        if any(map(wanted, paths)):
            if None in paths:
                raise InputError(
                    f"The patch moves {part.paths[0]} across {relative}.", hint="Add it as a file."
                )
            old, new = moved(part.old_path), moved(part.new_path)
            old = new if old and new and not (part.renames or part.copies) else old  # not FILE.orig
            kept.append(_writable(replace(part, old_path=old and f"a/{old}", new_path=new and f"b/{new}")))
    if not kept:
        raise InputError("No file of the patch is left.", hint="Check `relative`, `include` and `exclude`.")
    return write_patch(kept, patch.message)


def _writable(part: FilePatch) -> FilePatch:
    """What only the target tree can make sense of must not be written out anew: it would be lost."""
    unclear = part.unended or part.absent_old or part.absent_new or (part.binary and not part.binary[0])
    if unclear or any(hunk.surplus or not hunk.numbered for hunk in part.hunks):
        raise InputError(
            f"The part for {part.paths[0]} cannot be filtered without its target.",
            hint="Cut the patch by hand, and add it as a file.",
        )
    hunks = (
        replace(
            hunk,
            lines=tuple(Line(CONTEXT, line.text) if line.kind == UNMARKED else line for line in hunk.lines),
        )
        for hunk in part.hunks
    )
    return replace(part, hunks=tuple(hunks))
