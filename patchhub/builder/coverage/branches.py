"""Parses the conditional branches of a source or a build file: `#ifdef`, `if()`, `ifeq` and the like.

Texts are decoded as Latin-1, so that every byte comes back as it was.
"""

import ast
import posixpath
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from patchhub.builder.languages import is_c_family, is_cython

Syntax = Literal["c", "cython", "cmake", "meson", "python", "shell", "make", "automake"]

_C_TEXT = r"""(?sx) //(?:\\\r?\n|[^\n])* | /\*.*?(?:\*/|\Z) | \bR"([^\s()\\]{0,16})\(.*?(?:\)\1"|\Z)
    | "(?:\\.|[^"\\\n])*" | (?<!\w)'(?:\\.|[^'\\\n])*' """
_CMAKE_TEXT = r"""(?sx) \#?\[(=*)\[.*?(?:\]\1\]|\Z) | \#[^\n]* | "(?:\\.|[^"\\])*" | \\. """
_MESON_TEXT = r"""(?sx) '''.*?(?:'''|\Z) | '(?:\\.|[^'\\\n])*' | \#[^\n]* """


@dataclass(frozen=True)
class _Grammar:
    """`text` matches comments and strings. A statement goes on while one of the `brackets` is open."""

    text: str
    opens: str
    turns: str
    closes: str
    brackets: str = ""


_GRAMMARS: dict[Syntax, _Grammar] = {
    "c": _Grammar(_C_TEXT, r"#\s*if(n?def)?\b", r"#\s*(else|elif(n?def)?)\b", r"#\s*endif\b"),
    "cmake": _Grammar(
        _CMAKE_TEXT,
        r"(?i)(if|foreach|while|function|macro)\s*\(",
        r"(?i)else(if)?\s*\(",
        r"(?i)end(if|foreach|while|function|macro)\s*\(",
        "()",
    ),
    "meson": _Grammar(_MESON_TEXT, r"(if|foreach)\b", r"(elif|else)\b", r"end(if|foreach)\b", "()[]{}"),
    "shell": _Grammar(
        r"(?m)^[ \t]*(?:#|dnl\b).*", r"if\s(?!.*\bfi\b)", r"(elif|else)\b(?!.*\bfi\b)", r"fi\b"
    ),
    "make": _Grammar(r"(?m)^ *#.*", r"if(n?eq|n?def)\b", r"else\b", r"endif\b"),
    "automake": _Grammar(r"(?m)^ *#.*", r"if\s+!?\w+$", r"else\b", r"endif\b"),
}


@dataclass(frozen=True)
class Statement:
    """`within` holds the statements that open the branches around it, outermost first.

    `earlier` are those that opened the other branches of its own conditional, if it is an `else`.
    """

    first: int
    last: int
    text: str
    within: tuple["Statement", ...] = ()
    earlier: tuple["Statement", ...] = ()
    role: Literal["opens", "turns", "closes", ""] = ""
    is_code: bool = True


def syntax_of(path: str) -> Syntax | None:
    name = posixpath.basename(path)
    if is_c_family(path) or is_cython(path):
        return "c" if is_c_family(path) else "cython"
    patterns: dict[Syntax, str] = {
        "cmake": r"CMakeLists\.txt|.*\.cmake",
        "meson": r"meson\.build",
        "python": r".*\.py",
        "shell": r"configure(\.ac|\.in)?",
        "automake": r".*\.am",
        "make": r"(GNUm|[Mm])akefile(\..*)?|.*\.(mk|mak|make)",
    }
    return next((syntax for syntax, pattern in patterns.items() if re.fullmatch(pattern, name)), None)


def statements(text: str, syntax: Syntax) -> list[Statement]:
    """A file's statements, in order. A Python file that does not parse has none."""
    if syntax == "python":
        return _python(text)
    if syntax == "cython":
        return list(_cython(text))
    grammar, found = _GRAMMARS[syntax], []
    within: list[Statement] = []
    for first, last, bare, shown in _logical_lines(text, grammar):
        is_recipe = "make" in syntax and bare.startswith("\t")
        start = "" if is_recipe else bare.strip()
        if re.match(grammar.opens, start):
            within.append(Statement(first, last, shown, tuple(within), role="opens"))
            found.append(within[-1])
        elif within and re.match(grammar.turns, start):
            before = within.pop()
            within.append(Statement(first, last, shown, tuple(within), (*before.earlier, before), "turns"))
            found.append(within[-1])
        elif within and re.match(grammar.closes, start):
            before = within.pop()
            found.append(Statement(first, last, shown, tuple(within), (*before.earlier, before), "closes"))
        else:
            found.append(Statement(first, last, shown, tuple(within), is_code=bool(bare.strip())))
    return found


def at_lines(found: Iterable[Statement], lines: Iterable[int]) -> dict[int, Statement]:
    """The innermost statement of each of these lines that has one."""
    wanted = {abs(line): line for line in lines}
    return {wanted[at]: it for it in found for at in range(it.first, it.last + 1) if at in wanted}


def branches_of(statement: Statement, line: int) -> tuple[Statement, ...]:
    """The branches around a changed line. A deletion just before `else` or `endif` belongs to that branch."""
    return (*statement.within, *statement.earlier[-1:]) if line < 0 else statement.within


def _logical_lines(text: str, grammar: _Grammar) -> Iterator[tuple[int, int, str, str]]:
    """Each statement's first and last line, its text without comments and strings, and its whole text."""
    # A line end inside a comment or a string becomes a continuation, so that the lines still pair up.
    source = text.removeprefix("\xef\xbb\xbf")
    bare = re.sub(grammar.text, lambda found: " " + "\\\n" * found[0].count("\n"), source)
    plain, depth, first, parts = text.split("\n"), 0, 1, []
    for number, line in enumerate(bare.split("\n"), 1):
        parts.append(line.rstrip("\r").removesuffix("\\"))
        depth += sum(map(line.count, grammar.brackets[::2])) - sum(map(line.count, grammar.brackets[1::2]))
        if depth <= 0 and not line.rstrip("\r").endswith("\\"):
            yield first, number, " ".join(parts), "\n".join(plain[first - 1 : number])
            depth, first, parts = 0, number + 1, []


def _python(text: str) -> list[Statement]:
    lines, found = text.split("\n"), []

    def visit(node: ast.AST, within: tuple[Statement, ...]) -> None:
        if isinstance(node, ast.stmt):
            first = min([node.lineno, *(it.lineno for it in getattr(node, "decorator_list", ()))])
            last = node.end_lineno or first
            test = node.test if isinstance(node, ast.If) else None
            shown = "\n".join(lines[first - 1 : (test and test.end_lineno) or last])
            starts_line = not lines[node.lineno - 1][: node.col_offset].strip()
            if starts_line and not re.match(r"\s*elif\b", shown):
                found.append(Statement(first, last, shown, within))
            within = (*within, Statement(first, last, shown)) if test else within
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                visit(child, within)

    try:
        with warnings.catch_warnings(action="ignore"):
            visit(ast.parse(text.encode("latin-1")), ())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    return found


def _cython(text: str) -> Iterator[Statement]:
    """Only `IF` keeps lines from the compiler."""
    within: list[tuple[int, Statement]] = []
    for number, line in enumerate(text.split("\n"), 1):
        depth = len(line) - len(line.lstrip())
        if line.strip() and not line.lstrip().startswith("#"):
            within = [it for it in within if it[0] < depth]
        yield (statement := Statement(number, number, line, tuple(it for _, it in within)))
        if re.match(r"\s*(IF|ELIF|ELSE)\b.*:", line):
            within.append((depth, statement))
