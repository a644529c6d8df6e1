"""A hook's script as commands and words, as far as that is known before the build."""

import re
import shlex
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

from patchhub.conditions.syntax import ALWAYS, Condition
from patchhub.packaging.formats.nix import comments
from patchhub.packaging.formats.nix.conditions import Terms
from patchhub.packaging.formats.nix.strings import literal
from patchhub.packaging.formats.nix.syntax import Expr
from patchhub.packaging.formats.nix.values import (
    Call,
    Choice,
    Chunk,
    Free,
    String,
    Value,
    is_unset,
    with_default,
)

HOLE = "\0"
"""Stands in a word for what only the build knows."""
VERSION_MARK = "\1"

_EXPANSION = r"\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\$\{[^}]*\}|\$[\w@*#?$!-]+|`[^`]*`"
_PIECE = rf"""\$?'[^']*'|"(?>(?:\\.|{_EXPANSION}|[^"\\])*)"|\\.|{_EXPANSION}|[^\s;&|()<>'"\\]"""
_TOKEN = re.compile(
    r"(?P<space>[ \t\r]+|\\\n)|(?P<comment>#[^\n]*)|(?P<here><<(?!<)-?[ \t]*\\?['\"]?(?P<tag>\w+)['\"]?)"
    rf"|(?P<end>\n|&&|\|\||[;&|()])|(?P<redirect><<<|[<>]+&?)|(?P<word>(?>(?:{_PIECE})+))|(?P<broken>.)",
    re.DOTALL,
)
_OPENS = {"if", "for", "while", "until", "case", "{"}
_CLOSES = {"fi", "done", "esac", "}"}


@dataclass(frozen=True)
class _Atom:
    text: str
    when: Condition
    place: Expr
    line: int
    value: Value | None = None


@dataclass
class Command:
    place: Expr
    line: int
    when: Condition
    why: str
    is_plain: bool
    """It runs once and as it stands: in no loop, test, pipe or subshell, and under one condition."""
    is_redirected: bool = False
    words: list[str] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    """The Nix values in it that have no text."""


def _atoms(value: Value, when: Condition, terms: Terms) -> Iterator[_Atom]:
    place = value.place
    if value is terms.version:
        yield _Atom(VERSION_MARK, when, place, place.line)
    elif isinstance(value, Choice):
        for holds, side in terms.branches(value, when):
            yield from _atoms(side, holds, terms)
    elif isinstance(value, String):
        for part in value.parts:
            if isinstance(part, Chunk):
                yield _Atom(part.text, when, place, part.line)
            else:
                yield from _atoms(part(), when, terms)
    elif isinstance(value, Free) and literal(with_default(value)) == "":
        return
    elif not is_unset(value):
        text = terms.fixed(value)
        if isinstance(value, Call) and value.name == "escapeShellArg" and text is None:
            text = shlex.quote(HOLE)
        yield _Atom(HOLE if text is None else text, when, place, place.line, value)


def _unquoted(word: str) -> str:
    def in_quotes(found: re.Match[str]) -> str:
        return HOLE if found[1] is None else found[1].strip("\n")

    pieces = []
    for piece in re.findall(_PIECE, word, re.DOTALL):
        if piece[0] == "'":
            pieces.append(piece[1:-1])
        elif piece[0] == '"':
            pieces.append(re.sub(rf'\\([$`"\\\n])|{_EXPANSION}', in_quotes, piece[1:-1]))
        elif piece[0] == "\\":
            pieces.append(piece[1].strip("\n"))
        else:
            pieces.append(HOLE if piece[0] in "$`" and piece != "$" else piece)
    bare = re.sub(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", "", word)
    return "".join(pieces) + (HOLE if re.search(r"\{.*(?:,|\.\.).*\}", bare) and HOLE not in pieces else "")


def _expanded(word: str) -> list[str]:
    """`a/{b,c}.h` is two words."""
    found = re.fullmatch(r"([\w./*-]*)\{([\w./*-]*,[\w./*,-]*)\}([\w./*{},-]*)", word)
    if not found:
        return [_unquoted(word)]
    return [it for middle in found[2].split(",")[:64] for it in _expanded(found[1] + middle + found[3])[:64]]


class _Script:
    def __init__(self, atoms: list[_Atom]) -> None:
        self._atoms, self.text = atoms, "".join(atom.text for atom in atoms)
        self._starts = [0]
        for atom in atoms:
            self._starts.append(self._starts[-1] + len(atom.text))

    def within(self, start: int, end: int) -> list[_Atom]:
        return self._atoms[bisect_right(self._starts, start) - 1 : bisect_right(self._starts, end - 1)]

    def line(self, offset: int) -> int:
        index = bisect_right(self._starts, offset) - 1
        return self._atoms[index].line + self.text.count("\n", self._starts[index], offset)

    def tokens(self) -> Iterator[re.Match[str]]:
        """Without spaces and here-documents."""
        at, tags = 0, []
        while token := _TOKEN.match(self.text, at):
            at = token.end()
            tags += [token["tag"]] if token["here"] else []
            while token[0] == "\n" and tags:
                closing = re.compile(rf"(?m)^\s*{tags.pop(0)}$").search(self.text, at)
                at = closing.end() if closing else len(self.text)
            if not token["space"]:
                yield token


def commands(script: Value, terms: Terms) -> list[Command]:
    source = _Script([atom for atom in _atoms(script, ALWAYS, terms) if atom.text])
    found: list[Command] = []
    command, said, depth, last = None, list[str](), 0, "\n"
    for token in source.tokens():
        if token["comment"]:
            said.append(token[0].lstrip("# "))
        elif token["end"]:
            depth = max(
                depth + (token[0] == "(") - (token[0] == ")" and "case" not in _heads(found, depth)), 0
            )
            if command and token[0] in {"|", "||", "&"}:
                command.is_plain = False
            said = [] if command else said
            command, last = None, token[0] if command or token[0] != "\n" else last
        else:
            atoms = source.within(token.start(), token.end())
            if command is None:
                first = atoms[0]
                why = "\n".join(said) or comments.reason(first.place)
                is_plain = not depth and (last in {"\n", ";", ")"} or _follows_cd(found, last))
                command = Command(first.place, source.line(token.start()), first.when, why, is_plain)
                found.append(command)
                depth = max(depth + (token[0] in _OPENS) - (token[0] in _CLOSES), 0)
            elif token[0] == "{" and command.words[0] == "function":
                depth += 1
            command.is_redirected |= ">" in (token["redirect"] or "")
            is_whole = not token["broken"] and all(atom.when == command.when for atom in atoms)
            command.words += _expanded(token[0]) if is_whole and token["word"] else [HOLE]
            command.values += [atom.value for atom in atoms if atom.value]
    return found


def _heads(found: list[Command], depth: int) -> list[str]:
    """The compound commands that are open. A `case` has closing brackets of its own."""
    heads: list[str] = []
    for command in found if depth else ():
        if command.words[0] in _OPENS:
            heads.append(command.words[0])
        elif command.words[0] in _CLOSES:
            heads = heads[:-1]
    return heads


def _follows_cd(found: list[Command], separator: str) -> bool:
    return separator == "&&" and bool(found) and found[-1].is_plain and found[-1].words[0] in {"cd", "pushd"}
