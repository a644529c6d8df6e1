"""Write a change as a git-style -p1 patch that git and GNU patch both accept."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from patchhub.diff.binary import write_binary
from patchhub.diff.cross_check import check_file, check_message
from patchhub.diff.filenames import quote
from patchhub.diff.line_diff import Edit, edits, split_lines
from patchhub.diff.message import quote_diff_lines
from patchhub.diff.model import ADDED, CONTEXT, REMOVED, USUAL_CONTEXT, BinaryData, FilePatch, Hunk, Line
from patchhub.diff.tree import REGULAR, SYMLINK, File, Files

_HEADING = re.compile(rb"[A-Za-z_$]")
_MAX_RENAME_PAIRS = 2500
_ID_LENGTH = 12


def render(before: Files, after: Files, message: bytes = b"") -> bytes:
    """The patch from `before` to `after`. A path that only `before` lists stays as it is."""
    parts = (_compare(*pair) for pair in _pairs(before, after))
    return write_patch(parts, message, (before, after))


def binary_paths(before: Files, after: Files) -> list[str]:
    """The paths for which `render` writes binary data."""
    if not any(map(is_binary, (*before.values(), *after.values()))):
        return []
    return list(dict.fromkeys(path for _, path, old, new in _pairs(before, after) if _needs_binary(old, new)))


def _pairs(before: Files, after: Files) -> Iterator[tuple[str, str, File | None, File | None]]:
    """The old and new path, and the old and new file, of each part of the patch."""
    changed = {path: file for path, file in sorted(after.items()) if file != before.get(path)}
    sources = _renames(
        {path: old for path, file in changed.items() if file is None and (old := before[path])},
        {path: file for path, file in changed.items() if file and before.get(path) is None},
    )
    moved = set(sources.values())
    for path, new in changed.items():
        source = sources.get(path, path)
        old = before.get(source)
        if old and new and (old.mode == SYMLINK) != (new.mode == SYMLINK):
            yield from ((path, path, old, None), (path, path, None, new))
        elif path not in moved:
            yield source, path, old, new


def write_patch(
    parts: Iterable[FilePatch], message: bytes, change: tuple[Files, Files] | None = None
) -> bytes:
    """Every patch that we write passes here, and is read back by unidiff. Paths start with `a/` and `b/`."""
    texts = [quote_diff_lines(message)]
    check_message(texts[0])
    for part in parts:
        texts.append(_write_file(part))
        check_file(texts[-1], part, change)
    return b"".join(texts)


def is_binary(file: File | None) -> bool:
    return file is not None and b"\0" in file.data


def _needs_binary(old: File | None, new: File | None) -> bool:
    return (is_binary(old) or is_binary(new)) and not (old and new and old.data == new.data)


def is_heading(line: bytes) -> bool:
    """Whether git, with no language driver, would name this line in the `@@` of a later hunk."""
    return _HEADING.match(line) is not None


def _renames(deleted: dict[str, File], created: dict[str, File]) -> dict[str, str]:
    """The source of each created file that is mostly the same as a deleted one."""
    deleted, created = (
        {path: file for path, file in side.items() if file.data and file.mode != SYMLINK}
        for side in (deleted, created)
    )
    by_content: dict[bytes, list[str]] = {}
    for path in reversed(deleted):
        by_content.setdefault(deleted[path].data, []).append(path)
    sources = {path: same.pop() for path, file in created.items() if (same := by_content.get(file.data))}
    taken = set(sources.values())
    if not 0 < (len(deleted) - len(taken)) * (len(created) - len(taken)) <= _MAX_RENAME_PAIRS:
        return sources
    olds = {path: Counter(split_lines(file.data)) for path, file in deleted.items() if path not in taken}
    news = {path: Counter(split_lines(file.data)) for path, file in created.items() if path not in sources}
    pairs = (
        (
            -(a & b).total() / max(a.total(), b.total()),
            PurePosixPath(old).name != PurePosixPath(new).name,
            old,
            new,
        )
        for old, a in olds.items()
        for new, b in news.items()
    )
    for score, _, old, new in sorted(pairs):
        if -score > 0.5 and old not in taken and new not in sources:
            sources[new] = old
            taken.add(old)
    return sources


def _compare(old_path: str, new_path: str, old: File | None, new: File | None) -> FilePatch:
    old_data, new_data = (file.data if file else b"" for file in (old, new))
    differs = old is None or new is None or old_data != new_data
    binary = _needs_binary(old, new)
    length = None if binary else _ID_LENGTH
    return FilePatch(
        old_path=f"a/{old_path}" if old else None,
        new_path=f"b/{new_path}" if new else None,
        old_id=old.blob_id[:length] if old and differs else "",
        new_id=new.blob_id[:length] if new and differs else "",
        old_mode=old.mode if old else None,
        new_mode=new.mode if new else None,
        renames=old_path != new_path,
        is_git=True,
        hunks=() if binary else tuple(_hunks(split_lines(old_data), split_lines(new_data))),
        binary=(BinaryData(is_delta=False, data=new_data), BinaryData(is_delta=False, data=old_data))
        if binary
        else None,
    )


def _hunks(a: Sequence[bytes], b: Sequence[bytes]) -> Iterator[Hunk]:
    groups: list[list[Edit]] = []
    for edit in edits(a, b):
        if groups and edit.a_start - groups[-1][-1].a_end <= 2 * USUAL_CONTEXT:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    heading, searched = b"", 0
    for group in groups:
        start = max(group[0].a_start - USUAL_CONTEXT, 0)
        end = min(group[-1].a_end + USUAL_CONTEXT, len(a))
        heading = next((line for line in reversed(a[searched:start]) if is_heading(line)), heading)
        searched = at = start
        lines = []
        for edit in group:
            lines += [Line(CONTEXT, text) for text in a[at : edit.a_start]]
            lines += [Line(REMOVED, text) for text in a[edit.a_start : edit.a_end]]
            lines += [Line(ADDED, text) for text in b[edit.b_start : edit.b_end]]
            at = edit.a_end
        lines += [Line(CONTEXT, text) for text in a[at:end]]
        new_start = start + group[0].b_start - group[0].a_start
        new_count = end + group[-1].b_end - group[-1].a_end - new_start
        yield Hunk(
            old_start=start + (end > start),
            old_count=end - start,
            new_start=new_start + (new_count > 0),
            new_count=new_count,
            heading=heading[:80].decode(errors="ignore").encode().split(b"\r")[0].rstrip(),
            lines=tuple(lines),
        )


def _write_file(part: FilePatch) -> bytes:
    old, new = (path.partition("/")[2] for path in (part.paths[-1], part.paths[0]))
    rows = list(_git_header(part, old, new)) if part.is_git or part.old_mode != part.new_mode else []
    if part.binary:
        blocks = b"".join(write_binary(block) for block in part.binary if block)
        return b"\n".join([*rows, b"GIT binary patch", blocks])
    if part.hunks:
        for sign, path, name in ((b"---", part.old_path, f"a/{old}"), (b"+++", part.new_path, f"b/{new}")):
            spelled = _in_quotes(name) if name.endswith(" ") else quote(name) + b"\t" * (" " in name)
            rows.append(b"%s %s" % (sign, spelled if path else b"/dev/null"))
    return b"\n".join([*rows, b"".join(_write_hunks(part.hunks))])


def _in_quotes(name: str) -> bytes:
    spelled = quote(name)
    return b'"%s"' % spelled if " " in name and not spelled.startswith(b'"') else spelled


def _git_header(part: FilePatch, old: str, new: str) -> Iterator[bytes]:
    # GNU patch cannot split the first line at a space, and has nothing else to go by without hunks.
    spell = quote if (part.hunks or part.binary) and old == new and not old.endswith(" ") else _in_quotes
    yield b"diff --git %s %s" % (spell(f"a/{old}"), spell(f"b/{new}"))
    if part.old_path is None:
        yield b"new file mode %o" % (part.new_mode or REGULAR)
    elif part.new_path is None:
        yield b"deleted file mode %o" % (part.old_mode or REGULAR)
    elif part.old_mode and part.new_mode and part.old_mode != part.new_mode:
        yield b"old mode %o\nnew mode %o" % (part.old_mode, part.new_mode)
    if part.renames or part.copies:
        verb = b"rename" if part.renames else b"copy"
        yield b"%s from %s\n%s to %s" % (verb, quote(old), verb, quote(new))
    if length := len(part.old_id or part.new_id):
        ids = (os.fsencode(blob or "0" * length) for blob in (part.old_id, part.new_id))
        mode = b" %o" % part.old_mode if part.old_mode and part.old_mode == part.new_mode else b""
        yield b"index %s..%s%s" % (*ids, mode)


def _write_hunks(hunks: Iterable[Hunk]) -> Iterator[bytes]:
    for hunk in hunks:
        old, new = (
            b"%d" % start if count == 1 else b"%d,%d" % (start, count)
            for start, count in ((hunk.old_start, hunk.old_count), (hunk.new_start, hunk.new_count))
        )
        yield (b"@@ -%s +%s @@ %s" % (old, new, hunk.heading)).rstrip() + b"\n"
        for kind, text in hunk.lines:
            yield (
                kind.encode() + text + (b"" if text.endswith(b"\n") else b"\n\\ No newline at end of file\n")
            )
