"""Asks a file's parse tree what a name is at each place where it occurs.

The tree is never walked as a whole: the text is searched, and only the path to each hit is looked at.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from patchhub.diff.memoize import memoize
from patchhub.rebase.code.languages import Language, language_of
from patchhub.rebase.code.mentions import Mention
from patchhub.rebase.code.signatures import source_of
from patchhub.rebase.code.text import Text

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node
    from tree_sitter_language_pack import SupportedLanguage

MAX_PARSED = 2 << 20
MAX_LINE = 2000
"""A longer line is data or minified code, and its names are not looked at."""
_TOKEN = re.compile(rb"\w+|'[^\w'\n]{1,2}'")
_DEEPEST = 200


@lru_cache(maxsize=16)
def _parse(grammar: "SupportedLanguage", data: bytes) -> "tree_sitter.Tree":
    from tree_sitter_language_pack import get_parser  # noqa: PLC0415 - most rebases parse nothing

    return get_parser(grammar).parse(data)


def parse_error(path: str, data: bytes) -> str | None:
    """Where the grammar first rejects a file, if it does."""
    language = language_of(path)
    if language is None or len(data) > MAX_PARSED:
        return None
    node = _parse(language.grammar, data).root_node
    if not node.has_error:
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    line = data.count(b"\n", 0, node.start_byte) + 1
    return f"line {line} lacks '{node.type}'" if node.is_missing else f"line {line} has a syntax error"


class Code:
    """A parsed file."""

    def __init__(self, text: Text, language: Language) -> None:
        self.text, self.language = text, language
        self._tree = _parse(language.grammar, text.data)

    @memoize
    def mentions(self, name: bytes) -> Sequence[Mention]:
        """Where the code, as opposed to a comment or a string, has this name."""
        found = (it for row in self.text.mentions(name) for it in self.on(row, name))
        return [it for it in found if it.is_code]

    @memoize
    def declarations(self, name: bytes) -> Sequence[Mention]:
        return [it for it in self.mentions(name) if it.declares and not it.is_path]

    def resolve(self, use: Mention) -> Mention | None:
        """The innermost declaration in this file whose scope holds a use."""
        by_scope = self._by_scope(use.name)
        return next((by_scope[node.id] for node in use.ancestors if node.id in by_scope), None)

    @memoize
    def _by_scope(self, name: bytes) -> dict[int, Mention]:
        return {it.scope.id: it for it in self.declarations(name)}

    def rows(self, node: "Node") -> range:
        return range(node.start_point[0], node.end_point[0] + bool(node.end_point[1]))

    def on(self, row: int, name: bytes) -> Iterator[Mention]:
        line = self.text.lines[row]
        for token in _TOKEN.finditer(line) if len(line) <= MAX_LINE else ():
            if token[0] == name:
                before = line[max(token.start() - 80, 0) : token.start()]
                path = self._path(self.text.starts[row] + token.start())
                yield Mention(token[0], row, before, self.language, *path)

    def _path(self, offset: int) -> "tuple[list[Node], list[str]]":
        cursor, commands = self._tree.walk(), self.language.commands.split()
        nodes, steps = [self._tree.root_node], []
        while len(nodes) < _DEEPEST and cursor.goto_first_child_for_byte(offset) is not None:
            parent, node = nodes[-1], cursor.node
            if node is None or node.start_byte > offset:
                break
            kind = parent.type
            if kind in commands:
                kind += "/" + source_of(parent.named_child(0))[:40].decode(errors="replace").lower()
            is_first = not cursor.field_name and parent.named_child_count and parent.named_child(0) == node
            steps.append(f"{kind}:{'first' if is_first else cursor.field_name or ''} ")
            nodes.append(node)
        return nodes, steps


@memoize
def parsed(text: Text) -> Code | None:
    """None if there is no grammar for the file, or it is too large."""
    language = language_of(text.path)
    return Code(text, language) if language and len(text.data) <= MAX_PARSED else None
