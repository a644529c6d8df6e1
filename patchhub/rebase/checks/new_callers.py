"""The patch replaces a name, removes it or changes its parameters, and upstream has written a new use.

new_uses.py looks for more of the patch's lines. This looks for its names, in the files that upstream changed.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from patchhub.diff.line_diff import edits
from patchhub.diff.memoize import memoize
from patchhub.rebase.checks.patched import KEYWORDS
from patchhub.rebase.code.languages import Language, Role, language_of
from patchhub.rebase.code.mentions import Mention
from patchhub.rebase.code.parsing import parsed
from patchhub.rebase.code.scopes import scopes
from patchhub.rebase.code.syntax import declares
from patchhub.rebase.code.text import Text, code_of, names
from patchhub.rebase.hunks import FileChange, Hunk, Placement
from patchhub.rebase.steps import Step
from patchhub.rebase.symbols.changes import Edit, declarations, has_in_code
from patchhub.rebase.symbols.sources import Sources, is_generated

_DOTTED = re.compile(rb"\w+(?:(?:\.|::)\w+)*")
_TOKEN = re.compile(rb'"(?:\\.|[^"\\\n])*"|%s|\S' % _DOTTED.pattern)
_FUNCTION = re.compile(rb"\b(?:def|fn|func|function)\b[ \t(]+(?:[^()\n]*\) )??(\w+)")
_NEVER_INCLUDED = (".c", ".cc", ".cpp", ".cxx", ".cu")
_DISTINCT = 5
_LARGEST_HUNK = 20_000


@dataclass(frozen=True, eq=False)
class Retired:
    """A name, such as `index` or `np.float`, that the patch leaves no use of as it was."""

    name: bytes
    language: Language
    hunk: Hunk
    folder: str = ""
    """Where new uses count."""
    replacement: bytes | None = None
    is_declared: bool = False
    """The hunk's file declares it, so only the files that see that one count."""

    @property
    def word(self) -> bytes:
        return re.split(rb"\W", self.name)[-1]


def retired_names(changes: Sequence[FileChange]) -> list[Retired]:
    changes = [change for change in changes if change.before and language_of(change.path)]
    swaps: defaultdict[bytes, list[tuple[bytes, Hunk]]] = defaultdict(list)
    found: dict[bytes, Retired] = {}
    for hunk in (hunk for change in changes for hunk in change.hunks if _is_small_edit(hunk)):
        for name, other in _swaps(hunk):
            swaps[name].append((other, hunk))
        found |= {name: it for name in sorted(names(hunk.removed)) if (it := _undeclared(name, hunk))}
    for name, made in swaps.items():
        (other, hunk), language = made[0], language_of(made[0][1].old.path)
        if not language or {it for it, _ in made} != {other} or (len(made) < 2 and name not in found):
            continue
        if not any(_rows(change.ours, name) for change in changes):
            folder = (
                ""
                if name in found
                else posixpath.commonpath([posixpath.dirname(h.old.path) for _, h in made])
            )
            hunk = found[name].hunk if name in found else hunk
            found[name] = Retired(name, language, hunk, folder, other, is_declared=name in found)
    return list(found.values())


def _is_small_edit(hunk: Hunk) -> bool:
    return bool(hunk.removed) and sum(map(len, (*hunk.removed, *hunk.added))) <= _LARGEST_HUNK


def _swaps(hunk: Hunk) -> Iterator[tuple[bytes, bytes]]:
    was, now = (_TOKEN.findall(b"".join(code_of(lines))) for lines in (hunk.removed, hunk.added))
    for a, a_end, b, b_end in edits(was, now):
        is_name = a_end - a == b_end - b == 1 and all(map(_DOTTED.fullmatch, (was[a], now[b])))
        if is_name and len(was[a]) >= _DISTINCT and not was[a][:1].isdigit() and was[a] not in KEYWORDS:
            yield was[a], now[b]


def _undeclared(name: bytes, hunk: Hunk) -> Retired | None:
    """The hunk removes a declaration that other files may use, or changes its parameters."""
    edit, language = Edit(hunk.old, hunk.ours), language_of(hunk.old.path)
    if not language or name in KEYWORDS or hunk.old.path.endswith(_NEVER_INCLUDED) or not hunk.ours.data:
        return None
    is_definition = name in _FUNCTION.findall(hunk.removed_text.data)
    if not is_definition and (
        scopes(hunk.old).around(hunk.start, hunk.end) or not declares(hunk.removed_text, name)
    ):
        return None
    if not edit.lost(name) and not edit.changed_brackets(name):
        return None
    declared = [it for it in declarations(hunk.old, name) if hunk.start <= it.row < hunk.end]
    if edit.lost(name):
        counts = any(it.role is not Role.IMPORT and not it.is_member for it in declared)
    else:
        counts = any(it.signature not in {None, *_signatures(hunk.ours, name)} for it in declared)
    return Retired(name, language, hunk, is_declared=True) if counts else None


def _signatures(text: Text, name: bytes) -> list[object]:
    return [it.signature for it in declarations(text, name)]


@memoize
def _rows(text: Text, name: bytes) -> list[int]:
    """The lines of code that have a name, and not just as a part of a longer one."""
    return [row for row in text.mentions(name) if name in _TOKEN.findall(b"".join(code_of(text.line(row))))]


def new_callers(
    retired: Sequence[Retired], reached: set[str], was: Sources, now: Sources
) -> Iterator[Placement]:
    """`reached` are the files that the merge has a hunk in."""
    swaps: defaultdict[tuple[Text, int], list[Retired]] = defaultdict(list)
    for it in retired:
        for old, new in now.changed_with(it.word, it.language, was, it.folder):
            if is_generated(new):
                continue
            if it.replacement:
                rows = _rows(new, it.name) if new.path not in reached and not _rows(old, it.name) else []
                for row in (
                    rows if rows and _concerns(it, new, now) and _was_every_use(it, reached, was) else ()
                ):
                    swaps[new, row].append(it)
            elif (use := next(_broken(it, old, new, reached), None)) and _concerns(it, new, now):
                what = "changes the parameters of" if has_in_code(it.hunk.ours, it.name) else "removes"
                evidence = (
                    f"the patch {what} {it.name.decode()}, and upstream has written a new use in {new.path}"
                )
                yield Placement(it.hunk, "review", Step.NEW_PLACE, evidence, new, range(use.row, use.row + 1))
    for (new, row), made in swaps.items():
        others, first = {it.name: it.replacement for it in made}, made[0]
        line = _TOKEN.sub(lambda token: others.get(token[0]) or token[0], new.lines[row])  # noqa: B023
        evidence = (
            f"the patch replaces every use of {first.name.decode()}, "
            f"and the proposal replaces upstream's new one in {new.path} too"
        )
        yield Placement(first.hunk, "review", Step.NEW_PLACE, evidence, new, range(row, row + 1), (line,))


def _concerns(retired: Retired, text: Text, now: Sources) -> bool:
    """Whether a file means the same thing by the name."""
    home = retired.hunk.old.path
    if retired.is_declared:
        return text.path == home or any(it.path == home for it in now.visible(text))
    own = (parsed(it) for it in (retired.hunk.old, text))
    return not any(
        it.role is not Role.IMPORT for code in own if code for it in code.declarations(retired.name)
    )


def _was_every_use(retired: Retired, reached: set[str], was: Sources) -> bool:
    inside = f"{retired.folder}/".lstrip("/")
    others = (it for it in was.holding(retired.word, retired.language) if it.path not in reached)
    return not any(
        it.path.startswith(inside) and not is_generated(it) and _rows(it, retired.name) for it in others
    )


def _broken(retired: Retired, old: Text, new: Text, reached: set[str]) -> Iterator[Mention]:
    """Upstream's new uses that worked without the patch, and do not with it."""
    name, hunk = retired.name, retired.hunk
    written = Counter(new.keys[row] for row in new.mentions(name))
    written -= Counter(old.keys[row] for row in old.mentions(name))
    code = parsed(new) if written else None
    if code is None or (
        new.path != hunk.old.path and any(it.role is not Role.IMPORT for it in code.declarations(name))
    ):
        return
    were, are = ([it.signature for it in declarations(text, name)] for text in (hunk.old, hunk.ours))
    for use in (it for it in code.mentions(name) if new.keys[it.row] in written):
        if not has_in_code(hunk.ours, name):
            if new.path not in reached and not has_in_code(old, name):
                yield use
        elif (call := use.arguments) and any(it and it.accepts(call) for it in were):
            yield from [use] if are and all(it and not it.accepts(call) for it in are) else []
