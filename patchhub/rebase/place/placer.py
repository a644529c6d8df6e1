"""Places one file's hunks: tries the safe steps, then the proposing steps, and else reports a conflict."""

from dataclasses import replace
from functools import cached_property

from patchhub.diff.memoize import memoize
from patchhub.rebase.code.scopes import Scope, is_labelled, scopes
from patchhub.rebase.code.syntax import nesting
from patchhub.rebase.code.text import Text, is_distinctive, keys_of, names_in
from patchhub.rebase.hunks import FileChange, Hunk, Placement
from patchhub.rebase.place.proposals import propose
from patchhub.rebase.place.safe_steps import place_safely, untouched
from patchhub.rebase.place.site import Site
from patchhub.rebase.steps import Step

_RADII = ((3, 3), (2, 2), (3, 0), (0, 3), (1, 1), (1, 0), (0, 1), (0, 0))
_SUBSTANTIAL = 60  # this many characters, in at least two lines, do not repeat by chance
_FEW_HUNKS = 64  # with more, one diff of the file is cheaper than a search for each
_FOLDED = 8  # this many lines of a removed function show that it was merged into another
_SUGGESTIVE = 20  # characters that are enough for a proposal


class FilePlacer:
    def __init__(self, change: FileChange, new: Text) -> None:
        self.change, self.new = change, new

    @cached_property
    def whole(self) -> Site:
        texts = (self.change.old, self.change.ours, self.new)
        return Site(*texts, *(range(len(text.lines)) for text in texts))

    def place(self, hunk: Hunk) -> Placement:
        found, doubt = self._fitting(hunk)
        if found and not doubt and (found.status != "review" or found.step != Step.MOVED):
            return found
        home = self.home(hunk)
        if proposal := propose(hunk, home):
            return proposal
        if found and found.lines is not None:
            return found.with_doubt(Step.OTHER_FUNCTION, doubt) if doubt else found
        was, span = home.diff.gap_around(hunk.start, hunk.end)
        evidence = f"upstream {'removed' if self.new.is_blank(span) else 'rewrote'} the code here"
        return Placement(hunk, "conflict", Step.REWRITTEN, evidence, self.new, span, was=was)

    def safe_place(self, hunk: Hunk) -> Placement | None:
        found, doubt = self._fitting(hunk)
        return None if doubt else found

    def _fitting(self, hunk: Hunk) -> tuple[Placement | None, str | None]:
        """The result of the safe steps, and any reason to think that it is in the wrong function."""
        quick = len(self.change.hunks) <= _FEW_HUNKS or self.new.data == hunk.old.data
        if quick and (found := untouched(hunk, self.new)):
            return found, None
        home = self.home(hunk)
        if home is not self.whole and (found := place_safely(hunk, home)):
            return found, None
        found = place_safely(hunk, self.whole) or find_moved(hunk, self.new)
        return found, wrong_function(found, self.new) if found else None

    def home(self, hunk: Hunk) -> Site:
        """The hunk's own function, if each file has exactly one of that name; else the whole file."""
        scope = scopes(hunk.old).around(hunk.start, hunk.end)
        return self._site(scope) if scope else self.whole

    @memoize
    def _site(self, scope: Scope) -> Site:
        change = self.change
        old, new = (scopes(text).named(scope.names) for text in (change.old, self.new))
        start, stop = (change.in_ours(edge) for edge in (scope.lines.start, scope.lines.stop))
        if len(old) != 1 or len(new) != 1 or start is None or stop is None:
            return self.whole
        return Site(change.old, change.ours, self.new, scope.lines, range(start, stop), new[0].lines)


def find_moved(hunk: Hunk, new: Text, was: Text | None = None) -> Placement | None:
    """Find the hunk's lines and their neighbours, patched or not, anywhere in `new`.

    This is safe when they occur once in each file and are too long to repeat by chance. If `new` is another
    file, `was` is its old content, since lines that were always there have not moved.
    """
    for radius in () if hunk.blank else _RADII:
        old = _window(hunk.old, hunk.start, hunk.end, radius)
        ours = _window(hunk.ours, hunk.ours_start, hunk.ours_end, radius)
        for text, window in ((hunk.ours, ours), (hunk.old, old)):
            keys = keys_of(text.cut(window))
            distinctive = [key for key in keys if is_distinctive(key)]
            size = sum(map(len, distinctive))
            if size < _SUGGESTIVE or not (runs := new.find(keys)):
                continue
            if len(hunk.old.find(keys)) != (text is hunk.old):
                continue
            if was and any(was.find(lines) for lines in (keys, keys_of(hunk.old.cut(old))) if lines):
                continue
            if (found := _at(hunk, new, old, ours, runs[0])) is None:
                continue
            if (len(distinctive) < 2 or size < _SUBSTANTIAL) and not _function_moved_whole(found):
                evidence = "the code seems to have moved here, but little of it is the same"
                return found.with_doubt(Step.MOVED, evidence)
            return found if len(runs) == 1 else ambiguous(found)
    return None


def _function_moved_whole(found: Placement) -> bool:
    """Whether the place is in the hunk's own function, with its name and every line as they were."""
    hunk, new = found.hunk, found.new
    was = scopes(hunk.old).around(hunk.start, hunk.end)
    now = scopes(new).around(found.span.start, found.span.stop)
    return bool(was and now and _is_same(new, now, hunk.old, was))


@memoize
def _is_same(new: Text, now: Scope, old: Text, was: Scope) -> bool:
    return keys_of(old.cut(was.lines)) == keys_of(new.cut(now.lines))


def ambiguous(found: Placement) -> Placement:
    evidence = "these lines now occur in several places, and the proposal changes the first"
    return found.with_doubt(Step.AMBIGUOUS_PLACE, evidence)


def _at(hunk: Hunk, new: Text, old: range, ours: range, run: range) -> Placement | None:
    found = place_safely(hunk, Site(hunk.old, hunk.ours, new, old, ours, run))
    if found is None or found.status != "rebased":
        return found
    found = replace(found, placed_by=Step.MOVED, why="the code moved, and to this one place only")
    open_above, open_below = old.start == hunk.start, old.stop == hunk.end
    inserts_above, inserts_below = hunk.inserts
    closes, opens = nesting(new.path, hunk.added)
    if not hunk.removed_keys and ((open_above and closes) or (open_below and opens)):
        return None  # the code that the added lines enclosed did not move here
    if (open_above and inserts_above) or (open_below and inserts_below):
        evidence = "the code on only one side of this insertion moved here"
        return found.with_doubt(Step.MOVED, evidence)
    return found


def _window(text: Text, start: int, end: int, radius: tuple[int, int]) -> range:
    for _ in range(radius[0]):
        start = max(text.nonblank(start - 1, -1), 0)
    for _ in range(radius[1]):
        end = min(text.nonblank(end, 1) + 1, len(text.lines))
    return range(start, end)


def wrong_function(found: Placement, home: Text | None) -> str | None:
    """Why a placement is in the wrong function, if it is. `home` is upstream's version of the old file."""
    old, new = found.hunk.old, found.new
    was = scopes(old).around(found.hunk.start, found.hunk.end)
    now = scopes(new).around(found.span.start, found.span.stop)
    if was is None or now is None or was.names == now.names or _follows(new, now, old, was, home):
        return None
    return f"the same lines are in {now}, but the patch was made for {was}"


@memoize
def _follows(new: Text, now: Scope, old: Text, was: Scope, home: Text | None) -> bool:
    """Whether the code of the function `was` has moved into the function `now`."""
    earlier = scopes(old).named(now.names)
    fork = next((n for n, name in enumerate(was.names) if now.names[n : n + 1] != (name,)), None)
    outer = scopes(home).named(was.names[: fork + 1]) if home and fork is not None else []
    if is_labelled(old.path):  # the same keys under a new parent, or under one that was renamed
        remaining = iter(now.names)
        wrapped = all(name in remaining for name in was.names)
        renamed = fork is not None and not outer and was.names[fork + 1 :] == now.names[fork + 1 :]
        follows = not earlier and (renamed or (wrapped and not (home and scopes(home).named(was.names))))
    elif home and (survivors := scopes(home).named(was.names)):
        helper = now.names[-1].rpartition(b":")[2]  # upstream may have made a helper of these lines
        follows = not earlier and any(helper in names_in(home, scope.lines[1:]) for scope in survivors)
    else:  # or renamed the function, or folded it into another
        body = _body(old, was.lines)
        for scope in earlier:
            body -= _body(old, scope.lines)
        brought = len(body & _body(new, now.lines))
        renamed = was.names[-1] == now.names[-1] or 2 * brought > len(body)
        follows = brought >= _FOLDED or (renamed and not earlier)
        if home and outer and len(now.names) > 1:  # its class is still there, and must use the other one
            follows = follows and any(now.names[-2] in names_in(home, scope.lines) for scope in outer)
    return follows


@memoize
def _body(text: Text, lines: range) -> frozenset[bytes]:
    return frozenset(filter(is_distinctive, keys_of(text.cut(lines[1:]))))
