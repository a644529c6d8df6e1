"""A line diff: patience where lines are unique, and Myers with a bounded cost where none are."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from io import BytesIO
from typing import NamedTuple

_MAX_DEPTH = 16
_MAX_COST = 96
_MAX_SLIDE = 100


class Edit(NamedTuple):
    """`a[a_start:a_end]` is replaced by `b[b_start:b_end]`. Either may be empty."""

    a_start: int
    a_end: int
    b_start: int
    b_end: int


def split_lines(data: bytes) -> list[bytes]:
    """Lines with their ends. Only LF ends a line, as for git and GNU patch."""
    return BytesIO(data).readlines()


def edits(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Edit]:
    """The edits that turn `a` into `b`, in order, with at least one common line between any two."""
    codes: dict[Hashable, int] = {}
    left, right = ([codes.setdefault(line, len(codes)) for line in side] for side in (a, b))
    found = []
    i = j = 0
    for x, y in (*_common(left, right, 0, 0, 0), (len(a), len(b))):
        if x > i or y > j:
            found.append(Edit(i, x, j, y))
        i, j = x + 1, y + 1
    return _slide_edits(found, a, b)


def _common_length(a: list[int], b: list[int], x: int, y: int) -> int:
    """How many lines agree from `a[x]` and `b[y]` on. Slices make a long run cheap."""
    length, step, most = 0, 1, min(len(a) - x, len(b) - y)
    while step and length < most:
        step = min(step, most - length)
        if a[x + length : x + length + step] == b[y + length : y + length + step]:
            length, step = length + step, step * 2
        else:
            step //= 2
    return length


def _common(a: list[int], b: list[int], x: int, y: int, depth: int) -> Iterator[tuple[int, int]]:
    """The index pairs of the common lines. `a` and `b` start at `x` and `y` in the whole files."""
    head = _common_length(a, b, 0, 0)
    yield from zip(range(x, x + head), range(y, y + head), strict=True)
    a, b, x, y = a[head:], b[head:], x + head, y + head
    tail = _common_length(a[::-1], b[::-1], 0, 0)
    a, b = a[: len(a) - tail], b[: len(b) - tail]
    if a and b:
        anchors = _unique_in_order(a, b) if depth < _MAX_DEPTH else []
        i = j = 0
        for p, q in anchors:
            if p > i and q > j:
                yield from _common(a[i:p], b[j:q], x + i, y + j, depth + 1)
            yield x + p, y + q
            i, j = p + 1, q + 1
        if anchors:
            yield from _common(a[i:], b[j:], x + i, y + j, depth + 1)
        else:
            yield from ((x + p, y + q) for p, q in _myers(a, b))
    yield from ((x + len(a) + n, y + len(b) + n) for n in range(tail))


def _unique_in_order(a: list[int], b: list[int]) -> list[tuple[int, int]]:
    """The longest increasing sequence of lines that occur exactly once on each side."""
    in_a, in_b = Counter(a), Counter(b)
    place = {line: j for j, line in enumerate(b) if in_b[line] == 1 and in_a[line] == 1}
    pairs = [(i, place[line]) for i, line in enumerate(a) if line in place]
    tops: list[int] = []
    heights = []
    for _, j in pairs:
        height = bisect_left(tops, j)
        tops[height : height + 1] = [j]
        heights.append(height)
    chain: list[tuple[int, int]] = []
    for pair, height in zip(reversed(pairs), reversed(heights), strict=True):
        if height == len(tops) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]


def _myers(a: list[int], b: list[int]) -> Iterator[tuple[int, int]]:
    shared = set(a) & set(b)
    rows, columns = ([n for n, line in enumerate(side) if line in shared] for side in (a, b))
    a, b = [a[n] for n in rows], [b[n] for n in columns]
    x = y = 0
    while x < len(a) and y < len(b):
        path = _furthest(a, b, x, y)
        x, y = path.x, path.y
        steps = []
        step: _Path | None = path
        while step:
            steps.append(step)
            step = step.parent
        for step in reversed(steps):
            yield from ((rows[step.x - n], columns[step.y - n]) for n in range(step.run, 0, -1))


class _Path(NamedTuple):
    x: int
    y: int
    run: int
    parent: "_Path | None"


def _furthest(a: list[int], b: list[int], x: int, y: int) -> _Path:
    """Myers' search from one point: to the end, or as far as `_MAX_COST` edits lead."""
    run = _common_length(a, b, x, y)
    front = {x - y: _Path(x + run, y + run, run, None)}
    goal = len(a) - len(b)
    for _ in range(_MAX_COST):
        if goal in front and front[goal].x == len(a):
            return front[goal]
        starts: dict[int, tuple[int, _Path]] = {}
        for diagonal, path in front.items():
            for k, i in ((diagonal + 1, path.x + 1), (diagonal - 1, path.x)):
                if i <= len(a) and i - k <= len(b) and (k not in starts or i > starts[k][0]):
                    starts[k] = i, path
        front = {}
        for k, (i, parent) in starts.items():
            run = _common_length(a, b, i, i - k)
            front[k] = _Path(i + run, i - k + run, run, parent)
    return max(front.values(), key=lambda path: (path.x + path.y, -abs(path.x - path.y - goal)))


def _slide_edits(found: list[Edit], a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Edit]:
    """Slide each pure insertion or deletion to join the previous edit, or else to end on a blank line."""
    tidy: list[Edit] = []
    for number, edit in enumerate(found):
        inserts = edit.a_start == edit.a_end
        if not inserts and edit.b_start != edit.b_end:
            tidy.append(edit)
            continue
        side, start, end = (b, edit.b_start, edit.b_end) if inserts else (a, edit.a_start, edit.a_end)
        above = edit.a_start - (tidy[-1].a_end if tidy else 0)
        below = (found[number + 1].a_start - 1 if number + 1 < len(found) else len(a)) - edit.a_end
        up = down = 0
        while up < min(above, _MAX_SLIDE) and side[start - up - 1] == side[end - up - 1]:
            up += 1
        while down < min(below, _MAX_SLIDE) and side[start + down] == side[end + down]:
            down += 1
        if tidy and up == above:
            tidy[-1] = tidy[-1]._replace(a_end=edit.a_end - up, b_end=edit.b_end - up)
        else:
            shift = max(range(-up, down + 1), key=lambda n: (_is_blank(side[end + n - 1]), n))
            tidy.append(Edit(*(bound + shift for bound in edit)))
    return tidy


def _is_blank(line: Hashable) -> bool:
    return isinstance(line, bytes) and not line.strip()
