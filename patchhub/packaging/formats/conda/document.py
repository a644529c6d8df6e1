"""A recipe as a tree of YAML nodes, each with its condition and its place in the file."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import yaml

from patchhub.conditions.logic import both, negate
from patchhub.conditions.syntax import ALWAYS, Condition
from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.conda.expressions import Scope
from patchhub.packaging.formats.conda.values import (
    MAX_CHOICES,
    Span,
    Unknown,
    Value,
    always,
    can_hold,
    combined,
)
from patchhub.packaging.model import UnreadableError

MAX_RECIPE = 1 << 20
_MAX_DEPTH = 40
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_BOM = "\ufeff"
_NOT_FOR_YAML = re.compile("[\x85\u2028\u2029\ufeff\ud800-\udfff]")


class Text:
    """A file's text, without its byte order mark."""

    def __init__(self, path: Path, files: PackageFiles) -> None:
        self.path, self.shown, data = path, files.shown(path), files.read(path)
        if len(data) > MAX_RECIPE:
            raise InputError(f"{self.shown} is larger than {MAX_RECIPE >> 20} MB.", hint="Name a recipe.")
        if b"\0" in data:
            raise InputError(f"{self.shown} is not UTF-8 text.", hint="Save it as UTF-8, which conda needs.")
        whole = data.decode(errors="surrogateescape")
        self.text, self._mark = whole.removeprefix(_BOM), _BOM * whole.startswith(_BOM)

    @cached_property
    def starts(self) -> list[int]:
        return line_starts(self.text)

    @cached_property
    def lines(self) -> list[str]:
        return [self.text[a:b] for a, b in zip(self.starts, [*self.starts[1:], None], strict=True)]

    def line(self, offset: int) -> int:
        return bisect_right(self.starts, offset)

    def encoded(self, text: str) -> bytes:
        return utf8(self._mark + text)


def utf8(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def line_starts(text: str) -> list[int]:
    return [0, *(it.end() for it in re.finditer(r"\r\n?|\n", text))]


@dataclass(eq=False)
class Node:
    kind: Literal["scalar", "list", "map"]
    start: int
    end: int
    when: Condition = ALWAYS
    """For its line to be there at all."""
    text: str = ""
    is_quoted: bool = False
    is_flow: bool = False
    children: list["Node"] = field(default_factory=list, repr=False)
    """A map's are its values."""
    key: "Node | None" = field(default=None, repr=False)
    parent: "Node | None" = field(default=None, repr=False)

    def under(self, *names: str) -> list["Node"]:
        return [it for it in self.children if it.key and it.key.text in names]

    @property
    def is_null(self) -> bool:
        return self.kind == "scalar" and not self.is_quoted and self.text in {"", "~", "null"}


Locate = Callable[[int], tuple[int, Condition]]
"""From an offset in the text that is parsed to the offset in the file, and the condition there."""


class YamlError(UnreadableError):
    def __init__(self, offset: int, problem: str) -> None:
        super().__init__(f"It is no valid YAML: {problem}.")
        self.offset = offset


def compose(text: str, locate: Locate = lambda offset: (offset, ALWAYS)) -> Node:
    """Repeated keys are kept, since selectors choose between them."""
    starts, top = line_starts(text), Node("list", 0, 0)
    stack, anchors = [top], dict[str, Node]()

    def offset(mark: yaml.Mark | None) -> int:
        return (
            min(starts[mark.line] + mark.column, len(text)) if mark and mark.line < len(starts) else len(text)
        )

    try:
        for event in yaml.parse(_NOT_FOR_YAML.sub("?", text), _LOADER):
            first, last = offset(event.start_mark), offset(event.end_mark)  # type: ignore[arg-type]
            (start, when), end = locate(first), locate(last - 1)[0] + 1
            if isinstance(event, yaml.CollectionEndEvent):
                _close(stack.pop(), end)
            elif isinstance(event, yaml.NodeEvent):
                node = _node(event, Node("scalar", start, max(start, end), when, parent=stack[-1]), anchors)
                stack[-1].children.append(node)
                stack += [node] if isinstance(event, yaml.CollectionStartEvent) else []
                if len(stack) > _MAX_DEPTH:
                    raise YamlError(start, "it is nested too deeply")
    except yaml.YAMLError as error:
        place = locate(offset(getattr(error, "problem_mark", None)))[0]
        raise YamlError(place, getattr(error, "problem", None) or getattr(error, "reason", "")) from None
    return top.children[0] if top.children else Node("map", 0, 0)


def _node(event: yaml.NodeEvent, node: Node, anchors: dict[str, Node]) -> Node:
    if isinstance(event, yaml.AliasEvent):
        known = anchors.get(event.anchor or "")
        if known is None or (known.kind != "scalar" and known.end <= known.start):
            raise YamlError(node.start, f"the anchor {event.anchor} is not defined before")
        node.kind, node.text, node.children = known.kind, known.text, known.children
        return node
    if isinstance(event, yaml.ScalarEvent):
        node.text, node.is_quoted = event.value, bool(event.style)
    elif isinstance(event, yaml.CollectionStartEvent):
        node.kind = "map" if isinstance(event, yaml.MappingStartEvent) else "list"
        node.is_flow, node.end = bool(event.flow_style), node.start
    if event.anchor:
        anchors[event.anchor] = node
    return node


def _close(node: Node, end: int) -> None:
    node.end = end if node.is_flow else max((it.end for it in node.children), default=node.start)
    if node.kind == "map":
        keys, node.children = node.children[::2], node.children[1::2]
        for key, value in zip(keys, node.children, strict=True):
            value.key = key


Found = tuple[Condition, Node]


@dataclass
class Document:
    """`pieces` splits a scalar's text into plain texts and the values of its expressions."""

    file: Text
    root: Node
    scope: Scope
    pieces: Callable[[str], Sequence[str | Value]]
    faults: dict[str, YamlError] = field(default_factory=dict)
    """The sections that could not be parsed."""

    def get(self, found: Found, *names: str) -> list[Found]:
        """A key's values. Of repeated keys, the last that is there wins."""
        values = [((node.key or node).when, node) for node in found[1].under(*names)]
        merges = [(ALWAYS, it) for node in found[1].under("<<") for it in node.under(*names)]
        return last_wins(found[0], values or merges)

    def at(self, *path: str, start: Found | None = None) -> list[Found]:
        found = [start or (ALWAYS, self.root)]
        for name in path:
            found = [it for parent in found for item in self.items(parent) for it in self.get(item, name)]
        return found

    def items(self, found: Found) -> Iterator[Found]:
        """A list's items, with `if`, `then` and `else` resolved. Anything else is a list of itself."""
        when, node = found
        self.scope.step()
        if node.kind == "list":
            for item in node.children:
                if can_hold(when, item.when):
                    yield from self.items((both(when, item.when), item))
        elif tests := node.under("if"):
            holds = self.scope.condition(re.sub(r"(?s)^\$\{\{(.*)\}\}$", r"\1", tests[0].text.strip()))
            for name, side in (("then", holds), ("else", negate(holds))):
                for branch in node.under(name) if can_hold(when, side) else ():
                    yield from self.items((both(when, side), branch))
        elif not node.is_null:
            yield found

    def value(self, node: Node) -> Value:
        """A scalar's texts."""
        if node.kind != "scalar":
            return Value(always(Unknown("A text is expected here.")))
        parts = [Value(always(it)) if isinstance(it, str) else it for it in self.pieces(node.text)]
        spans = (*(span for it in parts for span in it.spans), Span(self.file.path, node.start, node.end))
        try:
            choices = combined([it.choices for it in parts], lambda *texts: "".join(map(str, texts)).strip())
        except UnreadableError as error:
            choices = always(Unknown(str(error)))
        return Value(choices, tuple(dict.fromkeys(spans)))


def last_wins(when: Condition, values: Sequence[Found]) -> list[Found]:
    if len(values) > MAX_CHOICES:
        raise UnreadableError(f"A key is repeated over {MAX_CHOICES} times.")
    found = []
    for index, (own, node) in enumerate(values):
        later = (negate(it) for it, _ in values[index + 1 :] if can_hold(own, it))
        if can_hold(left := both(when, own, *later)):
            found.append((left, node))
    return found
