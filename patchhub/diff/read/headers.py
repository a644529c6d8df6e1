"""Read the headers that name a file: git's extended ones, and the pair of a plain diff."""

import re
from dataclasses import replace

from patchhub.diff.binary import read_binary
from patchhub.diff.filenames import FileName, are_two_trees, read_name, read_name_pair, unquote
from patchhub.diff.model import FilePatch
from patchhub.diff.paths import require_safe
from patchhub.diff.read.hunks import HUNK_START, Cursor, truncation_error
from patchhub.diff.tree import EXECUTABLE, REGULAR, SYMLINK
from patchhub.errors import InputError

_FIELD = re.compile(
    rb"(old mode|new mode|deleted file mode|new file mode|(?:rename|copy) (?:from|to|old|new)"
    rb"|(?:dis)?similarity index|index) (.*)"
)
_LOOSE_FIELD = re.compile(
    rb"(?:old|new|deleted file|new file) mode [0-7]{6}\s*$|index [0-9a-f]+\.\.[0-9a-f]+"
)
_INDEX = re.compile(rb"([0-9a-f]{4,64})\.\.([0-9a-f]{4,64})(?: +([0-7]{6}))?")
_REVISION = re.compile(rb"\((?:revision|working copy|nonexistent)|[^\t]*\t\d+\.[\d.]+$")
_SUBMODULE = 0o160000


def at_names(cursor: Cursor) -> bool:
    """Whether the cursor is at the two names of a unified or a context diff."""
    first, second = cursor.peek(), cursor.peek(1)
    if first.startswith(b"*** ") and second.startswith(b"--- "):
        return cursor.peek(2).startswith(b"********")
    return first.startswith((b"--- ", b"---\t")) and second.startswith((b"+++ ", b"+++\t"))


def read_names(cursor: Cursor) -> FilePatch:
    first, second = cursor.take(), cursor.take()
    cursor.portable &= first.startswith(b"--- ") and second.startswith(b"+++ ")
    part = _plain_part(cursor, read_name(first[4:]), read_name(second[4:]), crlf=second.endswith(b"\r\n"))
    if (cursor.peek().isspace() or cursor.peek().startswith(b"index ")) and HUNK_START.match(cursor.peek(1)):
        cursor.take()
        cursor.repair("skipped a line between a header and its hunk")
    return part


def read_lone_name(cursor: Cursor) -> FilePatch:
    """Read a header that has only one of its two lines."""
    line = cursor.take()
    name = read_name(line[4:])
    cursor.repair(f"read the header of {name.path}, which lacks one of its two lines")
    return _plain_part(cursor, name, name, crlf=line.endswith(b"\r\n"))


def _plain_part(cursor: Cursor, old: FileName, new: FileName, *, crlf: bool) -> FilePatch:
    if not old.path and not new.path:
        raise InputError(f"The header at line {cursor.at} names no file.", hint="Add the file's path.")
    cursor.portable &= old.portable and new.portable and "" not in {old.path, new.path}
    level = _prefix_level(old.path, new.path)
    if level is None and are_two_trees(old.path, new.path) and (old.absent or new.absent):
        level = 1
    if level is None and any(_REVISION.match(name.stamp) for name in (old, new)):
        level = 0
    return FilePatch(
        old_path=new.path if old.path == "" else old.path,
        new_path=old.path if new.path == "" else new.path,
        level=level,
        crlf=crlf,
        absent_old=old.absent,
        absent_new=new.absent,
    )


def _prefix_level(old: str | None, new: str | None) -> int | None:
    """1 where the names begin with the labels of two sides, as `a/` and `b/`."""
    tops = tuple(path.partition("/")[0] if path and "/" in path else path and "" for path in (old, new))
    known = {("a", "b"), ("b", "a"), ("a", None), (None, "b"), ("i", "w"), ("c", "w"), ("c", "i"), ("o", "w")}
    return 1 if tops in known else None


def read_git_header(cursor: Cursor) -> FilePatch | None:
    """Read from a `diff --git` line up to the hunks. None if no header follows that line."""
    first = cursor.take()
    if cursor.peek().startswith(b"b/") and b" b/" not in first:
        first = first.rstrip() + b" " + cursor.take()
        cursor.repair("joined a diff --git line that was wrapped")
    fields = _read_fields(cursor)
    verb = b"copy" if b"copy from" in fields else b"rename"
    source, target = (unquote(fields.get(verb + end, b"")) for end in (b" from", b" to"))
    pair = read_name_pair(first[len(b"diff --git ") :], source, target)
    _skip_to_names(cursor)
    if at_names(cursor):
        part = read_names(cursor)
    elif pair and (
        fields
        or HUNK_START.match(cursor.peek())
        or cursor.peek().startswith((b"--- ", b"+++ ", b"Binary files "))
    ):
        part = _part_without_names(cursor, first, pair)
    elif cursor.unended and not cursor.peek(1):
        raise truncation_error("it ends in a file's header")
    else:
        cursor.warnings.append(f"The diff --git line at line {cursor.at} has no change after it.")
        cursor.portable = False
        return None
    if bool(source) != bool(target):
        raise truncation_error(f"the {verb.decode()} at line {cursor.at} lacks one of its names")
    if source and not cursor.peek() and not fields.get(b"similarity index", b"100").startswith(b"100"):
        raise truncation_error(f"the {verb.decode()} of {source} lacks the edit that its header announces")
    if source:
        part = _with_move(cursor, part, source, target, copies=verb == b"copy")
    part = _with_fields(cursor, part, fields)
    _check_names(cursor, part, pair)
    if part.level is None and pair:
        part = replace(part, level=0 if pair[0] == pair[1] == part.paths[0] else _prefix_level(*pair))
    return _with_binary(cursor, replace(part, is_git=True))


def _read_fields(cursor: Cursor) -> dict[bytes, bytes]:
    fields: dict[bytes, bytes] = {}
    while found := _FIELD.match(cursor.peek()):
        key = found[1].replace(b"rename old", b"rename from").replace(b"rename new", b"rename to")
        fields[key] = found[2].removesuffix(b"\r")
        cursor.take()
    return fields


def read_loose_fields(cursor: Cursor) -> FilePatch | None:
    """Read a header that has git's modes or blob ids, but has lost its `diff --git` line."""
    count = next(ahead for ahead in range(4) if ahead == 3 or not _LOOSE_FIELD.match(cursor.peek(ahead)))
    if not (count and cursor.peek(count).startswith(b"--- ") and cursor.peek(count + 1).startswith(b"+++ ")):
        return None
    fields = _read_fields(cursor)
    part = _with_fields(cursor, read_names(cursor), fields)
    if fields.keys() != {b"index"} or part.new_mode == SYMLINK:
        cursor.repair(f"took the mode of {part.paths[0]} from a header with no diff --git line")
    return part


def _skip_to_names(cursor: Cursor) -> None:
    """Skip a few empty lines inside a git header."""
    start = cursor.at
    while cursor.at < start + 4 and cursor.peek().isspace():
        cursor.take()
    if cursor.at > start and at_names(cursor):
        cursor.portable = False
    else:
        cursor.at = start


def _part_without_names(cursor: Cursor, first: bytes, pair: tuple[str, str]) -> FilePatch:
    old, new = pair
    cursor.portable &= (
        not first.endswith(b"\r\n") and re.fullmatch(rb'diff --git( [^ "]+| "[^"]+"){2}\n', first) is not None
    )
    ahead = next((n for n in range(3) if HUNK_START.match(cursor.peek(n))), None)
    if ahead is not None and not any(cursor.peek(n).startswith(b"diff ") for n in range(ahead)):
        damaged = b"".join(cursor.take() for _ in range(ahead))
        cursor.repair(f"took the name of {new} from its diff --git line, as its --- or +++ line is damaged")
        if named := re.search(rb"(?m)^\+\+\+ (.*)", damaged):
            return FilePatch(old, read_name(named[1]).path, crlf=first.endswith(b"\r\n"))
    elif cursor.peek().startswith(b"--- ") and not cursor.peek(1):
        raise truncation_error(f"it ends in the header of {new}")
    return FilePatch(old, new, crlf=first.endswith(b"\r\n"))


def _with_move(cursor: Cursor, part: FilePatch, source: str, target: str, *, copies: bool) -> FilePatch:
    """Apply the `rename` or `copy` lines. They have no `a/` prefix, so it is taken from the other names."""
    old, new = part.old_path or "", part.new_path or ""
    for name in (source, target):
        if ".." in name.split("/"):
            require_safe(name)
    if not (f"/{old}".endswith(f"/{source}") and f"/{new}".endswith(f"/{target}")):
        if not (
            f"/{source}".endswith(f"/{old.partition('/')[2]}")
            and f"/{target}".endswith(f"/{new.partition('/')[2]}")
            and old.partition("/")[2] != new.partition("/")[2]
        ):
            old, new = f"a/{source}", f"b/{target}"
        cursor.repair(f"the headers of {target} disagree about its path; read it as {new}")
    cursor.portable &= (old.partition("/")[2], new.partition("/")[2]) == (source, target)
    level = 0 if old == source else part.level
    return replace(part, old_path=old, new_path=new, renames=not copies, copies=copies, level=level)


def _with_fields(cursor: Cursor, part: FilePatch, fields: dict[bytes, bytes]) -> FilePatch:
    index = _INDEX.match(fields.get(b"index", b""))
    old_id, new_id = (
        blob.decode() if blob.strip(b"0") else "" for blob in (index.groups()[:2] if index else (b"", b""))
    )
    same = index[3] if index else None
    created, deleted = b"new file mode" in fields, b"deleted file mode" in fields
    has_names = cursor.line(cursor.at - 1).startswith(b"+++")
    if has_names:
        cursor.portable &= (created, deleted) == (part.old_path is None, part.new_path is None)
    # GNU patch takes an id of zeros for a file that does not exist, whatever the other lines say.
    cursor.portable &= index is None or (created, deleted) == (not old_id, not new_id)
    old_path, new_path = None if created else part.old_path, None if deleted else part.new_path
    if (old_path is None and new_path is None) or ((part.renames or part.copies) and (created or deleted)):
        raise InputError(
            f"The header before line {cursor.at + 1} contradicts itself.", hint="Make the patch again."
        )
    return replace(
        part,
        old_path=old_path,
        new_path=new_path,
        old_id=old_id,
        new_id=new_id,
        old_mode=_mode(cursor, part, fields.get(b"old mode") or fields.get(b"deleted file mode") or same),
        new_mode=_mode(cursor, part, fields.get(b"new mode") or fields.get(b"new file mode") or same),
    )


def _mode(cursor: Cursor, part: FilePatch, text: bytes | None) -> int | None:
    if text is None:
        return None
    if not re.fullmatch(rb"[0-7]{6}", text.strip()):
        raise InputError(
            f"The file mode of {part.paths[0]} is malformed or truncated.", hint="Get the patch again."
        )
    mode = int(text, 8)
    if mode == _SUBMODULE:
        raise InputError(
            f"The patch moves the submodule {part.paths[0]}, which a patch cannot do.",
            hint="Remove that part, and pin the submodule's commit in the package.",
        )
    cursor.portable &= mode in {REGULAR, EXECUTABLE, SYMLINK}
    return SYMLINK if mode == SYMLINK else EXECUTABLE if mode & 0o100 else REGULAR


def _check_names(cursor: Cursor, part: FilePatch, pair: tuple[str, str] | None) -> None:
    """If the header's names disagree, git and GNU patch choose differently, so it is not portable."""
    if part.renames or part.copies:
        agree = pair == (part.old_path, part.new_path)
    else:
        agree = pair is not None and len({path.partition("/")[2] for path in (*pair, *part.paths)}) == 1
    cursor.portable &= agree
    if not agree and part.old_path is None:
        cursor.warnings.append(
            f"The diff --git line has another name for {part.new_path}; the +++ line was followed."
        )


def _with_binary(cursor: Cursor, part: FilePatch) -> FilePatch:
    if cursor.peek().startswith(b"Binary files "):
        cursor.take()
        return replace(part, binary=(None, None))
    if not cursor.peek().startswith(b"GIT binary patch"):
        return part
    cursor.take()
    blocks = []
    for _ in range(2):
        block, cursor.at = read_binary(cursor.lines, cursor.at, cursor.binary_bytes)
        cursor.binary_bytes += len(block.data) if block else 0
        blocks.append(block)
    if blocks[0] is None:
        raise truncation_error(f"the binary data of {part.paths[0]} is missing")
    return replace(part, binary=(blocks[0], blocks[1]))
