"""Nix files as syntax trees, and places in them."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import tree_sitter_nix
from tree_sitter import Language, Node, Parser, Query, QueryCursor, Tree

from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles, absolute

MAX_STEPS = 300_000

_NIX = Language(tree_sitter_nix.language())


class TooLongError(Exception):
    """Following an expression took more than MAX_STEPS."""


class NixFiles:
    """The parsed files of one reading, and the count of its evaluation steps."""

    def __init__(self, files: PackageFiles | None = None) -> None:
        self.files = files or PackageFiles()
        self._documents: dict[Path, NixFile] = {}
        self.steps = 0

    def document(self, path: Path) -> "NixFile":
        path = path / "default.nix" if path.is_dir() else path
        if path not in self._documents:
            self._documents[path] = NixFile(self, path, self.files.read(path))
        return self._documents[path]

    @property
    def paths(self) -> set[Path]:
        return set(self._documents)

    def step(self) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise TooLongError


@cache
def _query(types: tuple[str, ...]) -> Query:
    return Query(_NIX, " ".join(f"({name}) @it" for name in types))


def _parse(data: bytes) -> Tree:
    """The grammar lacks the comma after a last argument, `{ lib, }:`, so those are parsed as spaces."""
    tree, plain = Parser(_NIX).parse(data), bytearray(data)
    stack = [tree.root_node]
    while stack:
        node = stack.pop()
        stack += [child for child in node.children if child.has_error]
        if node.type == "formals":
            tokens = [it for it in node.children if it.type != "comment" and it.end_byte > it.start_byte]
            if len(tokens) > 3 and data[tokens[-2].start_byte : tokens[-2].end_byte] == b",":
                plain[tokens[-2].start_byte] = ord(" ")
    return tree if plain == data else Parser(_NIX).parse(bytes(plain))


class NixFile:
    def __init__(self, workspace: NixFiles, path: Path, data: bytes) -> None:
        self.workspace, self.path, self.data = workspace, path, data
        self.name = workspace.files.shown(path)
        self._tree = _parse(data)
        self._breaks = [found.end() for found in re.finditer(rb"\n", data)]
        self.root = Expr(self, self._tree.root_node)
        if self.root.node.has_error or self.root.find("expression") is None:
            line = [*self.root.every("ERROR", "MISSING"), self.root][0].line
            raise InputError(
                f"{self.name}:{line} is not valid Nix.",
                hint="`nix-instantiate --parse` names the mistake.",
                details={"line": line},
            )

    def line(self, offset: int) -> int:
        return bisect_right(self._breaks, offset) + 1

    def beside(self, path: str) -> Path:
        return absolute(self.path.parent / path)


@dataclass(frozen=True)
class Expr:
    document: NixFile
    node: Node

    def __str__(self) -> str:
        return f"{self.document.name}:{self.line}"

    @property
    def kind(self) -> str:
        return self.node.type.removesuffix("_expression")

    @property
    def start(self) -> int:
        return self.node.start_byte

    @property
    def end(self) -> int:
        return self.node.end_byte

    @property
    def line(self) -> int:
        return self.document.line(self.start)

    @property
    def text(self) -> str:
        return self.document.data[self.start : self.end].decode(errors="replace")

    @property
    def brief(self) -> str:
        text = " ".join(self.text.split())
        return text if len(text) <= 80 else f"{text[:77]}..."

    @property
    def parent(self) -> "Expr | None":
        return Expr(self.document, self.node.parent) if self.node.parent else None

    @property
    def children(self) -> list["Expr"]:
        """Without punctuation and comments."""
        return [Expr(self.document, node) for node in self.node.named_children if node.type != "comment"]

    @property
    def operator(self) -> str:
        return self["operator"].text if self.kind in {"binary", "unary"} else ""

    def find(self, field: str) -> "Expr | None":
        node = self.node.child_by_field_name(field)
        return Expr(self.document, node) if node else None

    def __getitem__(self, field: str) -> "Expr":
        if found := self.find(field):
            return found
        raise KeyError(field)

    def ancestors(self) -> Iterator["Expr"]:
        place = self.parent
        while place:
            yield place
            place = place.parent

    def every(self, *types: str) -> list["Expr"]:
        """The nodes of these types in it, in the order of the text."""
        found = QueryCursor(_query(types)).captures(self.node).get("it", [])
        return [
            Expr(self.document, node) for node in sorted(found, key=lambda it: (it.start_byte, -it.end_byte))
        ]

    def holds(self, other: "Expr") -> bool:
        return self.document is other.document and self.start <= other.start and other.end <= self.end


def string_pieces(string: Expr) -> list[tuple[str, int] | Expr]:
    """A string's texts with their lines, and its interpolated expressions. Indentation is taken off."""
    parts = [part for part in string.children if part.kind != "dollar_escape"]
    indented = string.kind == "indented_string"
    skeleton = "".join(part.text if part.kind == "string_fragment" else "x" for part in parts)
    indent = min(map(len, re.findall(r"(?m)^ *(?=[^ \r\n])", skeleton)), default=len(skeleton))
    pieces: list[tuple[str, int] | Expr] = []
    for part in parts:
        text, line = part.text.replace("\r\n", "\n"), part.line
        if part.kind == "interpolation":
            pieces.append(part["expression"])
            continue
        if part.kind == "escape_sequence":
            text = "''" if text == "'''" else {"n": "\n", "r": "\r", "t": "\t"}.get(text[-1], text[-1])
        elif indented:
            if part.start == string.start + 2:
                text, skipped = re.subn(r"\A *\n", "", text)
                text, line = re.sub(rf"\A {{0,{indent}}}", "", text), line + skipped
            text = re.sub(rf"\n {{0,{indent}}}", "\n", text)
            if part.end == string.end - 2:
                text = re.sub(r"\n *\Z", "\n", text)
        pieces.append((text, line))
    return pieces
