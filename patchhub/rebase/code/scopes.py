"""Finds the function or type that a line belongs to. It goes by indentation, so it works in any language."""

import re
from operator import sub
from typing import NamedTuple

from patchhub.diff.memoize import memoize
from patchhub.rebase.code.syntax import kind
from patchhub.rebase.code.text import Text

_KEYWORD = re.compile(
    rb"(?:[\w()]+\s+){0,3}(?:def|class|fn|func|function|sub|struct|union|enum|interface|impl)\s+"
    rb"(?:\([^()]*\)\s*)?([A-Za-z_][\w:.]*\w|[A-Za-z_])\s*(?:[({:<]|$)"
)
_SIGNATURE = re.compile(rb"([\w\s:<>,*&\[\]~.\"]*?)([A-Za-z_~][\w:~]*)\s*\(")
_MACRO = re.compile(rb"[A-Z][A-Z0-9_]*\s*\(\s*\[?(\w+)\]?(?:\s*,\s*(\w+))?")
_STATEMENT = re.compile(
    rb"(?:if|else|elif|elseif|for|foreach|while|do|switch|case|catch|try|except|with|return|new|throw"
    rb"|await|yield|raise|assert|match|print|not|and|or)\b",
    re.IGNORECASE,
)
# The indentation of comments, preprocessor lines, labels and continued signatures is ignored.
_ASIDE = re.compile(rb"[#*{)%]|//|/\*|(?!(?:else|try|finally|except):)\w++:\s*$")
_LABEL = re.compile(rb"(?:- +(?:name|id): *(.+)|([^\s:=#-][^:=]*):(?:\s|$))")
_COMMENT = re.compile(rb"#")
_LONGEST_SIGNATURE = 400


class Scope(NamedTuple):
    """A function or type: its name, preceded by those of the enclosing definitions, and its lines."""

    names: tuple[bytes, ...]
    lines: range

    def __str__(self) -> str:
        return self.names[-1].decode(errors="replace")


class Scopes:
    def __init__(self, text: Text) -> None:
        self._outer: dict[Scope, Scope | None] = {}
        self._by_name: dict[tuple[bytes, ...], list[Scope]] = {}
        self._by_line: list[Scope | None] = [None] * len(text.lines)
        for scope in sorted(_definitions(text), key=lambda found: found.lines.start):
            self._by_name.setdefault(scope.names, []).append(scope)
            self._outer[scope] = self._by_line[scope.lines.start]
            self._by_line[scope.lines.start : scope.lines.stop] = [scope] * len(scope.lines)

    def around(self, start: int, end: int) -> Scope | None:
        """The innermost definition whose body holds these lines, or this point between two lines."""
        scope = self._at(start)
        while scope and not (scope.lines.start < start and end <= scope.lines.stop):
            scope = self._at(start - 1) if scope.lines.start == start else self._outer[scope]
        return scope

    def _at(self, index: int) -> Scope | None:
        return self._by_line[index] if 0 <= index < len(self._by_line) else None

    def defined(self) -> set[bytes]:
        return {names[-1] for names in self._by_name}

    def named(self, names: tuple[bytes, ...]) -> list[Scope]:
        return self._by_name.get(names, [])


@memoize
def scopes(text: Text) -> Scopes:
    return Scopes(text)


def is_labelled(path: str) -> bool:
    """Whether the file's scopes are labels, such as YAML keys and make targets, and not definitions."""
    return kind(path) in {".yml", ".yaml", ".mk"}


def _definitions(text: Text) -> list[Scope]:
    found = []
    labelled = is_labelled(text.path)
    aside = (_COMMENT if labelled else _ASIDE).match
    stack: list[tuple[int, int, tuple[bytes, ...], bool]] = []  # depth, line, names, whether it defines
    above, above_depth = -1, 0
    lines = [*(text.data.expandtabs().split(b"\n")[:-1] if b"\t" in text.data else text.lines), b"."]
    codes = list(map(bytes.lstrip, lines))
    for index, depth in enumerate(map(sub, map(len, lines), map(len, codes))):
        if (depth == above_depth and depth) or not (code := codes[index]) or aside(code):
            continue
        if above >= 0:  # find the last of the lines that were skipped for having the same depth
            above = index - 1
            while not codes[above] or aside(codes[above]):
                above -= 1
        if depth > above_depth and above >= 0:
            outer = stack[-1][2] if stack else ()
            head = text.lines[above].strip()[:_LONGEST_SIGNATURE]
            name = _label(head) if labelled else _defined(head, nested=bool(stack))
            stack.append((above_depth, above, (*outer, name) if name else outer, bool(name)))
        while stack and depth <= stack[-1][0]:
            opened, first, names, defines = stack.pop()
            if defines:
                closed = depth == opened and code.startswith(b"}")
                found.append(Scope(names, range(first, (index if closed else above) + 1)))
        above, above_depth = index, depth
    return found


def _label(code: bytes) -> bytes | None:
    found = _LABEL.match(code)
    return found and (found[1] or found[2])


def _defined(code: bytes, *, nested: bool) -> bytes | None:
    """The name that a line defines, given that deeper lines follow it."""
    if b"(" not in code and not code.endswith((b":", b"{")) and nested:
        return None
    if _STATEMENT.match(code) or code.endswith(b";"):
        return None
    if keyword := _KEYWORD.match(code):
        return keyword[1]
    if not nested and (macro := _MACRO.match(code)):
        return b".".join(filter(None, macro.groups()))
    signature = _SIGNATURE.match(code)
    if signature is None or (nested and not signature[1].endswith((b" ", b"*", b"&"))):
        return None
    return signature[2]
