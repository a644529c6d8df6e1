"""Emulate `git apply` and `patch -p1 -F0` on a patch exactly as it is, with no repair."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache

from patchhub.diff.line_diff import split_lines
from patchhub.diff.model import EMPTY_BLOB, FilePatch, Hunk, Patch
from patchhub.diff.paths import may_create, parents, why_unsafe
from patchhub.diff.place.finder import FileIndex, Run
from patchhub.diff.read.parser import read_patch
from patchhub.diff.tree import REGULAR, SYMLINK, File, Files, Tree
from patchhub.errors import InputError

_SMALL = 2**14
_read_small = lru_cache(maxsize=256)(read_patch)
"""The nightly pass applies the same bytes to every release."""


class _DisagreeError(Exception):
    """One of the two tools would reject the patch, or their results might differ."""


def exact(data: bytes, tree: Tree) -> Files | None:
    """The touched files as both tools would leave them. None if either would refuse, or they might differ."""
    try:
        return exact_result((_read_small if len(data) < _SMALL else read_patch)(data), tree)
    except InputError:
        return None


def exact_result(patch: Patch, tree: Tree) -> Files | None:
    after: dict[str, File | None] = {}
    try:
        _require(patch.portable)
        for part in patch.files:
            _apply(part, tree, after)
    except _DisagreeError:
        return None
    clash = any(after.get(folder) or tree.read(folder) for path in after for folder in parents(path))
    return None if clash or any(folder in after for path in after for folder in parents(path)) else after


def _require(condition: object) -> None:
    if not condition:
        raise _DisagreeError


def _apply(part: FilePatch, tree: Tree, after: dict[str, File | None]) -> None:
    _require(part.binary is None)
    _require(
        (not part.absent_old or part.old_path is None) and (not part.absent_new or part.new_path is None)
    )
    source, target = _paths(part, tree)
    moves = part.renames or part.copies
    if source in after or target in after:
        # GNU patch holds back what git-style parts write, which is harmless for edits and changes of type.
        edits = after.get(source) and part.old_path and part.new_path and part.old_mode == part.new_mode
        gone = tree.read(source) if after.get(source) is None and part.old_path is None else None
        retypes = gone and part.is_git and (gone.mode == SYMLINK) != (part.new_mode == SYMLINK)
        _require(not moves and (edits or retypes))
    old = after[source] if source in after else tree.read(source)
    if old is None:
        _require(part.old_path is None or (may_create(part) and not part.is_git))
    else:
        _require(part.old_path and (old.mode == SYMLINK) == (part.old_mode == SYMLINK))
    _require(not moves or (tree.read(target) is None and old and old.mode != SYMLINK))
    _require(not (old and old.data and EMPTY_BLOB.startswith(part.old_id or "-")))
    data = _apply_hunks(split_lines(old.data) if old else [], part.hunks)
    if part.new_path is None:
        # Without hunks, GNU patch knows an empty file by its blob id.
        _require(not data and (part.hunks or EMPTY_BLOB.startswith(part.old_id or "-")))
        after[target] = None
        return
    mode = old.mode if old and part.old_mode == part.new_mode else part.new_mode or REGULAR
    _require(old is None or (old.mode == SYMLINK) == (mode == SYMLINK))
    _require(mode != SYMLINK or (data and b"\0" not in data))
    if part.renames or part.copies:
        after[source] = None if part.renames else old
    after[target] = File(data, mode)


def _paths(part: FilePatch, tree: Tree) -> tuple[str, str]:
    names = [name.partition("/")[2] for name in reversed(part.paths)]
    _require(all(name and not why_unsafe(name) for name in names))
    old, new = names[0], names[-1]
    if part.renames or part.copies or old == new:
        return old, new
    # git takes the new name unless the old one begins it. GNU patch takes the shorter of those that exist.
    chosen, other = (old, new) if new.startswith(old) else (new, old)
    _require(tree.read(chosen) and (other.startswith(chosen) or tree.read(other) is None))
    return chosen, chosen


def _apply_hunks(lines: list[bytes], hunks: Sequence[Hunk]) -> bytes:
    view = FileIndex(lines)
    result: list[bytes] = []
    starts: list[int] = []
    ends, growth = [0], [0]
    offset = 0
    for hunk in hunks:
        run = tuple(hunk.old)
        _require(hunk.leading < len(hunk.lines) and (run or not lines))
        at = _gnu_place(view, hunk, run, hunk.position + offset) if run else 0
        _require(at >= ends[-1] and (run or (len(hunks) == 1 and not hunk.old_start)))
        _require(_git_agrees(view, hunk, run, at, starts, ends, growth))
        offset = at - hunk.position
        result += lines[ends[-1] : at] + hunk.new
        starts.append(at)
        ends.append(at + len(run))
        growth.append(growth[-1] + len(hunk.new) - len(run))
    result += lines[ends[-1] :]
    _require(all(line.endswith(b"\n") for line in result[:-1]) and all(result[-1:]))
    return b"".join(result)


def _gnu_place(view: FileIndex, hunk: Hunk, run: Run, guess: int) -> int:
    """The nearest match, a later one winning a tie. Uneven context ties a hunk to an end of the file."""
    if hunk.leading < hunk.trailing and hunk.old_start <= 1:
        guess = 0
    elif hunk.trailing < hunk.leading:
        guess = len(view.lines) - len(run)
    elif view.at(run, guess) is None:
        later = next(view.find(run, guess), None)
        low = 0 if later is None else 2 * guess - later + 1
        guess = next(view.find(run, low, guess, backward=True), -1 if later is None else later)
    _require(view.at(run, guess) is not None)
    return guess


def _git_agrees(
    view: FileIndex, hunk: Hunk, run: Run, at: int, starts: list[int], ends: list[int], growth: list[int]
) -> bool:
    """Git searches the half-patched file from the hunk's new line number, and skips what it has patched."""
    at_start, at_end = hunk.old_start <= 1, not hunk.trailing
    if at_start or at_end:
        return (not at_start or at == 0) and (not at_end or at + len(run) == len(view.lines))
    guess = min(max(hunk.new_start - 1, 0), len(view.lines) + growth[-1])
    ours = at + growth[-1] - guess
    if not ours:
        return True
    nearest = guess - abs(ours)
    passed = bisect_left(range(len(starts)), nearest, key=lambda n: starts[n] + growth[n])
    low = max(ends[passed], nearest - growth[passed])
    for other in view.find(run, low, max(at, guess + abs(ours) - growth[-1])):
        passed = bisect_right(starts, other + len(run) - 1)
        theirs = other + growth[passed] - guess
        if other >= ends[passed] and (abs(theirs), -theirs) < (abs(ours), -ours):
            return False
    return True
