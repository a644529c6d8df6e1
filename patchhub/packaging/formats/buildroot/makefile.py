"""The assignments of a makefile, with the conditionals around them. Nothing is expanded here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from patchhub.packaging.model import UnreadableError

_LINE = re.compile(r"(?:[^\\\n]|\\\r?\n|\\.?)*\n?")
_ASSIGNMENT = re.compile(r"\s*(?:(?:override|export)\s+)*([^\s:#=+?!]+)\s*(:{0,2}=|[+?!]=)[ \t]*")
_DEFINE = re.compile(r"\s*(?:(?:override|export)\s+)*define\s+([^\s#=]+)")
_DIRECTIVE = re.compile(r"\s*(else\b)?\s*(ifn?eq\b.*|ifn?def\b.*|endif\b)?", re.DOTALL)
_COMMENT = re.compile(r"(?<!\\)#.*", re.DOTALL)
_CONTINUATION = re.compile(r"\s*\\\r?\n\s*")


@dataclass(frozen=True)
class Guard:
    """An `ifeq` or its like, and whether the branch is the one where it holds."""

    test: str
    line: int
    holds: bool = True


@dataclass(frozen=True)
class Assignment:
    name: str
    operator: str
    text: str
    path: Path
    line: int
    last_line: int
    start: int
    """Where `text` begins in the file."""
    guards: tuple[Guard, ...]


@dataclass
class Makefile:
    path: Path
    text: str
    assignments: dict[str, list[Assignment]] = field(default_factory=dict)


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def is_text(data: bytes) -> bool:
    """Not UTF-16, and not with CR alone as the line end."""
    return b"\0" not in data and (b"\n" in data or b"\r" not in data)


def lines_of(text: str) -> list[str]:
    """With their ends. A form feed ends no line, as it would for `splitlines`."""
    return re.findall(r".*\n|.+", text)


def parse(path: Path, data: bytes) -> Makefile:
    if not is_text(data):
        raise UnreadableError("It is not UTF-8 text with LF line ends. Save it as that.")
    makefile = Makefile(path, decode(data))
    branches: list[list[Guard]] = []
    lines = _logical_lines(makefile.text)
    for number, start, line in lines:
        code = _COMMENT.sub("", line)
        last = number + line.rstrip("\n").count("\n")
        if found := _ASSIGNMENT.match(code):
            name, operator, text = found[1], found[2], _CONTINUATION.sub(" ", code[found.end() :]).strip()
        elif found := _DEFINE.match(code):
            name, operator, (text, last) = found[1], "=", _body(lines, number)
        else:
            _follow(branches, _CONTINUATION.sub(" ", code).strip(), number)
            continue
        guards = tuple(guard for branch in branches for guard in branch)
        made = Assignment(name, operator, text, path, number, last, start + found.end(), guards)
        makefile.assignments.setdefault(name, []).append(made)
    if branches:
        raise UnreadableError(f"The conditional on line {branches[-1][0].line} has no endif.")
    return makefile


def _logical_lines(text: str) -> Iterator[tuple[int, int, str]]:
    """Each line with those that continue it, after its number and its offset."""
    number = 1
    for found in _LINE.finditer(text, int(text.startswith("\ufeff"))):
        if found[0].strip():
            yield number, found.start(), found[0]
        number += found[0].count("\n")


def _body(lines: Iterator[tuple[int, int, str]], first: int) -> tuple[str, int]:
    body: list[str] = []
    depth = 1
    for number, _, line in lines:
        depth += bool(_DEFINE.match(line)) - bool(re.match(r"\s*endef\b", line))
        if not depth:
            return "\n".join(body), number
        body.append(_CONTINUATION.sub(" ", line).strip())
    raise UnreadableError(f"The define on line {first} has no endef.")


def _follow(branches: list[list[Guard]], code: str, number: int) -> None:
    found = _DIRECTIVE.match(code)
    is_else, test = found.groups() if found else (None, None)
    if (is_else or test == "endif") and not branches:
        raise UnreadableError(f"Line {number} ends a conditional that was not begun.")
    if test == "endif":
        branches.pop()
    elif is_else:
        branches[-1] = [Guard(it.test, it.line, holds=False) for it in branches[-1]]
        branches[-1] += [Guard(test, number)] if test else []
    elif test:
        branches.append([Guard(test, number)])
