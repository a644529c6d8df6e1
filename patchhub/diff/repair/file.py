"""Apply one file's hunks, repairing them against that file and checking the result by its blob id."""

import html
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from patchhub.diff.line_diff import split_lines
from patchhub.diff.memoize import memoize
from patchhub.diff.model import ADDED, CONTEXT, UNMARKED, FilePatch, Hunk, Line
from patchhub.diff.place.finder import FileIndex, squeeze_spaces, without_end
from patchhub.diff.place.placement import HunkError, NoMatchError, TruncatedHunkError, place
from patchhub.diff.repair.alignment import (
    HunkAlignment,
    align,
    may_be_cut,
    with_dashes_as_context,
    without_page_text,
)
from patchhub.diff.repair.candidates import UNIFORM_OPTIONS, choices, join_pieces, pieces_of
from patchhub.diff.repair.whitespace import EXPANDED, FLATTENED, REINDENTED, Damage
from patchhub.diff.tree import File

ESCAPED = "decoded HTML entities"
GAINED_CRS = "gave the added lines CRLF line ends"

_MAX_TRIES = 5000
_MAX_HASHED_BYTES = 50 * 2**20
_COMPARISONS: tuple[tuple[Callable[[bytes], bytes], bool], ...] = (
    (bytes, False),
    (without_end, False),
    (squeeze_spaces, False),
    (squeeze_spaces, True),
)
"""The comparisons to try, strictest first: a key for each line, and whether blank lines are skipped."""
_RECODINGS: tuple[tuple[str, Callable[[bytes], bytes]], ...] = (
    (ESCAPED, lambda text: html.unescape(text.decode()).encode()),
    ("turned UTF-8 back into the file's 8-bit encoding", lambda text: text.decode().encode("cp1252")),
    ("turned Latin-1 into the file's UTF-8", lambda text: text.decode("cp1252").encode()),
    ("undid a Windows console's code page", lambda text: text.decode().encode("cp437")),
    ("undid a Windows console's code page", lambda text: text.decode().encode("cp850")),
)


@dataclass
class Patched:
    data: bytes
    verified: bool
    """The result has the blob id that the patch names."""
    repairs: list[str]
    blocks: int
    """How many runs of lines were changed."""
    stops_early: bool = False


def has_id(data: bytes, blob_id: str) -> bool:
    return bool(blob_id) and File(data).blob_id.startswith(blob_id)


def _has_id_as_lf(data: bytes, blob_id: str) -> bool:
    """A Windows checkout has CRLF throughout, where the blob has LF."""
    return data.count(b"\r\n") == data.count(b"\n") and has_id(data.replace(b"\r\n", b"\n"), blob_id)


def patch_file(part: FilePatch, data: bytes) -> Patched:
    """The file after its hunks. Raises HunkError."""
    target = _Target(part, data)
    first: Patched | HunkError | None = None
    for how, hunks in _readings(part, target):
        try:
            result = target.apply(hunks)
        except HunkError as error:
            if first is None or (isinstance(first, NoMatchError) and not isinstance(error, NoMatchError)):
                first = error
            continue
        result.repairs += [how] if how else []
        if result.verified or (not target.can_verify and (first is None or isinstance(first, NoMatchError))):
            return result
        first = result if first is None or isinstance(first, NoMatchError) else first
    if isinstance(first, Patched):
        return first
    raise first or NoMatchError(0, "does not match the file")


def _readings(part: FilePatch, target: "_Target") -> Iterator[tuple[str, list[Hunk]]]:
    """The hunks as parsed, and then with each repair that only the target file can confirm."""
    hunks = list(part.hunks)
    if any(hunk.surplus for hunk in hunks):
        yield from _surplus_readings(hunks, target)
        return
    yield "", hunks
    is_plain = all(text.isascii() and b"&" not in text for hunk in hunks for _, text in hunk.lines)
    for how, recode in () if is_plain else _RECODINGS:
        with suppress(ValueError):
            recoded = [
                replace(h, lines=tuple(Line(kind, recode(text)) for kind, text in h.lines)) for h in hunks
            ]
            if recoded != hunks:
                yield how, recoded
    for glue in (b" ", b""):
        whole = [_join_wrapped(hunk, glue, verifiable=target.can_verify) for hunk in hunks]
        if whole != hunks:
            yield "joined lines that a mail program had wrapped", whole


def _surplus_readings(hunks: list[Hunk], target: "_Target") -> Iterator[tuple[str, list[Hunk]]]:
    """Lines beyond a hunk's counts belong to it if the file has them, or are prose if the blob id says so."""
    index, doubtful = next((n, hunk) for n, hunk in enumerate(hunks) if hunk.surplus)
    whole = [replace(hunk, lines=hunk.lines + hunk.surplus) for hunk in hunks]
    has_old_lines = any(kind != ADDED and text.strip() for kind, text in doubtful.surplus)
    for how, reading in (
        ("read lines past a hunk's counts as prose", hunks),
        ("applied lines past a hunk's counts", whole),
    ):
        with suppress(HunkError):
            if target.apply(reading).verified or (reading is whole and has_old_lines):
                yield how, reading
                return
    raise HunkError(
        index,
        "is ambiguous: the lines after it may be more changes, or prose. Correct its @@ line, or remove them",
    )


def _join_wrapped(hunk: Hunk, glue: bytes, *, verifiable: bool) -> Hunk:
    """Join unmarked lines to the lines before them, if that makes the counts right."""
    if all(line.kind != UNMARKED for line in hunk.lines):
        return hunk
    parts: list[tuple[str, bytearray]] = []
    for kind, text in hunk.lines:
        if kind == UNMARKED and parts:
            head = parts[-1][1]
            while head.endswith((b"\r", b"\n")):
                head.pop()
            if parts[-1][0] == ADDED and not verifiable and not head.endswith(b" ") and not glue:
                return hunk
            head += (b"" if head.endswith(b" ") else glue) + text
        else:
            parts.append((kind, bytearray(text)))
    whole = replace(hunk, lines=tuple(Line(kind, bytes(text)) for kind, text in parts))
    is_whole = (len(whole.old), len(whole.new)) == (hunk.old_count, hunk.new_count)
    return whole if is_whole and any(kind == CONTEXT for kind, _ in parts) else hunk


class _Target:
    def __init__(self, part: FilePatch, data: bytes) -> None:
        self.part = part
        self.lines = split_lines(data)
        self.is_base = has_id(data, part.old_id) or (part.old_path is None and not data)
        self.gained_crs = not self.is_base and _has_id_as_lf(data, part.old_id)
        self.is_base |= self.gained_crs
        self.can_verify = self.is_base and len(part.new_id) >= 7

    def apply(self, hunks: list[Hunk]) -> Patched:
        order = sorted(range(len(hunks)), key=lambda n: hunks[n].position)
        try:
            return self._assemble(self._locate([hunks[n] for n in order]))
        except HunkError as error:
            error.index = order[error.index]
            raise

    @memoize
    def _view(self, comparison: int) -> FileIndex:
        key, skips_blanks = _COMPARISONS[comparison]
        return FileIndex(self.lines, key, skips_blanks=skips_blanks)

    def _locate(self, hunks: list[Hunk]) -> list[HunkAlignment]:
        """Try each comparison in turn, until every hunk's lines are found in the file."""
        failure = NoMatchError(0, "does not match the file")
        lacks_lines = any(
            len(h.old) < h.old_count or any(line.kind == UNMARKED for line in h.lines) for h in hunks
        )
        comparisons = range(len(_COMPARISONS) - (not lacks_lines))
        views = map(self._view, comparisons[-1:] if any(hunk.is_bare for hunk in hunks) else comparisons)
        for view in views:
            trimmed = [without_page_text(with_dashes_as_context(hunk, view), view) for hunk in hunks]
            try:
                rows = place(trimmed, view, is_base=self.is_base if self.part.old_id else None)
                return [
                    align(n, hunk, view, row) for n, (hunk, row) in enumerate(zip(trimmed, rows, strict=True))
                ]
            except NoMatchError as error:
                failure = error
        raise failure

    def _assemble(self, found: list[HunkAlignment]) -> Patched:
        damage = Damage(found, self.lines)
        pieces, doubts = pieces_of(found, damage, every=False)
        doubts = sorted([*self._truncations(found), *doubts], key=lambda doubt: doubt.index)
        starts, ends = (
            [0, *(piece.end for piece in pieces)],
            [*(piece.start for piece in pieces), len(self.lines)],
        )
        kept = [b"".join(self.lines[start:end]) for start, end in zip(starts, ends, strict=True)]
        data = join_pieces(kept, pieces, [0] * len(pieces))
        if self.can_verify and self._has_new_id(data):
            return Patched(data, verified=True, repairs=list(damage.repairs), blocks=damage.blocks)
        if self.can_verify:
            pieces, _ = pieces_of(found, damage, every=True)
            tries = min(
                _MAX_TRIES, _MAX_HASHED_BYTES // (len(data) + 500 * len(pieces) + 1) + UNIFORM_OPTIONS
            )
            for choice in islice(choices(pieces), tries):
                other = join_pieces(kept, pieces, choice)
                if self._has_new_id(other):
                    only_crs = other.replace(b"\r\n", b"\n") == data != b"".join(self.lines)
                    how = GAINED_CRS if only_crs else "chose whitespace by the blob id"
                    repairs = [*damage.repairs, how]
                    return Patched(other, verified=True, repairs=repairs, blocks=damage.blocks)
            if damage.repairs.keys() & {FLATTENED, EXPANDED, REINDENTED}:
                doubts.append(
                    HunkError(0, "has lost whitespace, and no repair gives the blob id on its index line")
                )
        if self.part.unended and self._is_cut(found[-1]):
            doubts.append(
                TruncatedHunkError(len(found) - 1, "is truncated: the patch ends in the middle of a line")
            )
        stops_early = self._stops_early(found[-1])
        if self.can_verify and stops_early:
            doubts.append(
                TruncatedHunkError(
                    len(found) - 1,
                    "is truncated: it stops early, and does not give the blob id on its index line",
                )
            )
        if doubts:
            raise doubts[0]
        return Patched(
            data, verified=False, repairs=list(damage.repairs), blocks=damage.blocks, stops_early=stops_early
        )

    def _truncations(self, found: list[HunkAlignment]) -> Iterator[HunkError]:
        for index, one in enumerate(found):
            if may_be_cut(one, suspect=self.can_verify or (self.part.unended and not one.hunk.trailing)):
                yield TruncatedHunkError(
                    index, "is truncated or incomplete: it lacks lines that may have been changes"
                )

    def _stops_early(self, last: HunkAlignment) -> bool:
        """Whether the text ends within the hunk's last context lines. An editor may strip only empty ones."""
        hunk = last.hunk
        is_short = hunk.open_ended and hunk.old_count - len(hunk.old) == hunk.new_count - len(hunk.new) > 0
        return is_short and any(map(bytes.strip, self.lines[last.end : last.start + hunk.old_count]))

    def _has_new_id(self, data: bytes) -> bool:
        return (_has_id_as_lf if self.gained_crs else has_id)(data, self.part.new_id)

    def _is_cut(self, last: HunkAlignment) -> bool:
        """Whether a patch with no final newline, unconfirmed by a blob id, has lost more than that."""
        lacks_text = any(map(bytes.strip, self.lines[last.end : last.start + last.hunk.old_count]))
        if self.can_verify:
            return lacks_text or not last.hunk.trailing
        return lacks_text and last.hunk.lines[-1].kind == ADDED
