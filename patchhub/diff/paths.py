"""Map a patch's names to files of a tree: find the strip level, and reject unsafe paths."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from patchhub.diff.filenames import are_two_trees
from patchhub.diff.limits import MAX_PATH_BYTES
from patchhub.diff.model import FilePatch, MisfitError
from patchhub.diff.tree import Tree
from patchhub.errors import InputError

JOURNAL = ".patchhub-apply"
"""The folder in which `apply` stages its work."""

_BACKUP = re.compile(r"(?:[._-](?:orig(?:inal)?|org|old|bak|new|save|patched)|~)$")
_WRAPPER = re.compile(r"[-_.]v?\d|^(?:a|b|new)$|[-_.](?:new|patched)$")
_REMARK = re.compile(r"  | (?=\(.*\)$|\d+[-/.]\d+[-/.]\d|\w{3} +\d.*\d{4})")
_GIT = re.compile(r"(?:\.git|git~1)[. ]*(?:[:\\].*)?", re.IGNORECASE)
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def why_unsafe(path: str) -> str:
    """Why a path may not be written; empty if it may."""
    names = path.split("/")
    if path.startswith("/") or ".." in re.split(r"[/\\]", path):
        return "it leads outside the tree"
    if any(_GIT.fullmatch(_INVISIBLE.sub("", name)) for name in names):
        return "it leads into .git"
    if names[0].lower() == JOURNAL or "\0" in path or "" in names or "." in names:
        return "it is not a name that a patch may use"
    return "it is too long" if len(path) > MAX_PATH_BYTES else ""


def require_safe(path: str) -> str:
    if reason := why_unsafe(path):
        raise InputError(
            f"The path {path} is unsafe: {reason}.", hint="Only files inside the tree can be patched."
        )
    return path


def folder_prefix(directory: str) -> str:
    """A folder of the tree as the start of a path: empty, or ending in a slash."""
    folder = posixpath.normpath(directory)
    return "" if folder == "." else require_safe(folder) + "/"


@lru_cache(maxsize=4096)
def parents(path: str) -> tuple[str, ...]:
    """The folders above a path, outermost first."""
    return tuple(path[: slash.start()] for slash in re.finditer("/", path))


def strip_path(name: str, level: int) -> str | None:
    """A header's name without its first folders, or None if it has too few."""
    names = re.split("/+", name)[level:]
    return "/".join(name for name in names if name != ".") or None


def _in_tree(name: str, level: int, prefix: str, tree: Tree) -> str | None:
    """The stripped name. If the tree lacks it, try it with slashes for backslashes, or without a date."""
    spellings = dict.fromkeys((name, name.replace("\\", "/"), _REMARK.split(name, maxsplit=1)[0]))
    paths = [strip_path(spelling, level) for spelling in spellings]
    present = (path for path in paths if path and not why_unsafe(path) and tree.read(prefix + path))
    return next(present, paths[0]) if len(paths) > 1 else paths[0]


def locate(part: FilePatch, level: int, prefix: str, tree: Tree) -> FilePatch | None:
    """The part with paths from the tree's root. A pair such as `x.orig` and `x` becomes one path."""
    moves = part.renames or part.copies or part.uncopies
    is_edit = not (moves or may_create(part) or part.new_path is None)
    old, new = (
        name and (_in_tree(name, level, prefix, tree) if is_edit else strip_path(name, level))
        for name in (part.old_path, part.new_path)
    )
    if moves:
        return replace(part, old_path=prefix + old, new_path=prefix + new) if old and new else None
    names = [name for name in dict.fromkeys((new, old)) if name]
    if not names:
        return None
    names.sort(key=lambda name: (bool(why_unsafe(name)), _BACKUP.search(name) is not None))
    if len(names) == 2 and names[0].startswith(names[1]) and not why_unsafe(names[1]):
        names.reverse()
    present = (name for name in names if not why_unsafe(name) and tree.read(prefix + name))
    path = prefix + (next(present, names[0]) if len(names) > 1 else names[0])
    return replace(part, old_path=part.old_path and path, new_path=part.new_path and path)


def may_create(part: FilePatch) -> bool:
    """A plain diff can create a file without saying so."""
    return part.old_path is None or (
        len(part.hunks) == 1 and not part.hunks[0].old and not part.hunks[0].old_start
    )


def levels(parts: Sequence[FilePatch], prefix: str, tree: Tree) -> list[int]:
    """The most likely strip levels. If there is more than one, the hunks must decide."""
    _require_one_origin(parts)
    stated = {part.level for part in parts} - {None}
    usual = stated.pop() if len(stated) == 1 else None
    needed = list(_with_existing_files(parts))
    if usual is not None and (not needed or _found(needed, usual, prefix, tree)):
        return [usual]
    deepest = min(max(len(re.split("/+", name)) for name in part.paths) for part in parts)
    if not needed:
        return [_level_for_new_files(parts, deepest, prefix, tree)]
    found = {level: _found(needed, level, prefix, tree) for level in range(deepest)}
    best = [level for level, count in found.items() if count and count == max(found.values())]
    default = min(1, deepest - 1) if usual is None else usual
    if best and best[0] > default and not _may_strip_more(needed, default, prefix, tree):
        best = []
    if not best:
        for part in needed:
            if all(map(_starts_outside, part.paths)):
                require_safe(part.paths[0])
    return best[: 2 if best[:1] == [0] else 1] or [default]


def _starts_outside(name: str) -> bool:
    return name.startswith(("/", "../"))


def _require_one_origin(parts: Sequence[FilePatch]) -> None:
    """Reject an absolute or `..` name among ordinary ones, even if the strip level would remove its start."""
    if any(not any(map(_starts_outside, part.paths)) for part in parts):
        for part in parts:
            if all(map(_starts_outside, part.paths)):
                require_safe(part.paths[0])


def _with_existing_files(parts: Sequence[FilePatch]) -> Iterator[FilePatch]:
    """The parts whose files must exist in the tree, because no earlier part creates them."""
    made = set()
    for part in parts:
        if not may_create(part) and part.new_path not in made:
            yield part
        made.add(part.new_path or "")


def _found(parts: Sequence[FilePatch], level: int, prefix: str, tree: Tree) -> int:
    """How many of the files that the patch changes exist at this level."""
    count = 0
    for part in parts:
        names = [_in_tree(name, level, prefix, tree) for name in part.paths]
        count += any(name and not why_unsafe(name) and tree.read(prefix + name) for name in names)
    return count


def _folders(tree: Tree) -> set[str]:
    return {folder for path in tree.paths() for folder in parents(path)}


def _may_strip_more(parts: Sequence[FilePatch], default: int, prefix: str, tree: Tree) -> bool:
    """If `tools/` exists and `tools/Makefile` is gone, the top `Makefile` is not the file that is meant."""
    if not any(part.hunks and part.new_path for part in parts):
        return False
    folders = _folders(tree)
    names = ((part, strip_path(part.paths[0], default) or "") for part in parts)
    return not any(
        prefix + posixpath.dirname(name) in folders or (part.level is not None and why_unsafe(name))
        for part, name in names
    )


def _level_for_new_files(parts: Sequence[FilePatch], deepest: int, prefix: str, tree: Tree) -> int:
    """The strip level of a patch that only creates files, from the tree's folders or a name like `x-1.0/`."""
    names = [part.paths[0] for part in parts]
    for name in names:
        require_safe(strip_path(name, 0) or name)
    if deepest == 1 or all(name.startswith("./") for name in names):
        return min(1, deepest - 1)
    folders = _folders(tree)
    tops = {name.partition("/")[0] for name in names}
    has_top = any(prefix + top in folders for top in tops)
    has_inner = any(prefix + name.split("/")[1] in folders for name in names if name.count("/") > 1)
    if has_top != has_inner:
        return int(has_inner)
    are_pairs = any(are_two_trees(part.old_path, part.new_path) for part in parts)
    if are_pairs or (not has_top and all(_WRAPPER.search(top) for top in tops)):
        return 1
    raise MisfitError(
        f"The place of {names[0]} is ambiguous: it could be created with or without its first folder.",
        hint="Say which with --strip 0 or --strip 1.",
    )
