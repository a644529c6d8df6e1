"""`meta.yaml`: selectors, then Jinja, then YAML, as conda-build reads it, but for all variants at once."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from patchhub.conditions.logic import both, negate
from patchhub.conditions.syntax import ALWAYS, Condition
from patchhub.errors import InputError
from patchhub.packaging.formats.conda.document import Document, Node, Text, YamlError, compose
from patchhub.packaging.formats.conda.expressions import Scope
from patchhub.packaging.formats.conda.values import (
    LimitError,
    Span,
    Unknown,
    Value,
    always,
    can_hold,
    combined,
    overridden,
)

_TAG = re.compile(r"(?s)\{\{[-+]?(.*?)-?(?:\}\}|\Z)|\{%[-+]?\s*(\w*)(.*?)[-+]?(?:%\}|\Z)|\{#.*?(?:#\}|\Z)")
_BLOCKS = {"if", "for", "macro", "call", "filter", "block", "raw", "with"}
_FIRST_HOLE = 0xF0000
_HOLE = re.compile("([\U000f0000-\U0010fffd])\\1*")
_MAX_HOLES = 0xFFF0
_MAX_DEPTH = 40


@dataclass
class _Tag:
    """`name` is a statement's, or `text` or `print`."""

    name: str
    source: str
    start: int
    body: list["_Tag"] = field(default_factory=list)


def read_meta(file: Text, scope: Scope) -> Document:
    template = _Template(file, scope)
    template.render(_tags(file, template.source), ALWAYS)
    text, root = "".join(template.output), Node("map", 0, len(file.text))
    document = Document(file, root, scope, template.pieces)
    # The branches of a section may not fit into one tree. That must not hide the other sections.
    indent = re.search(r"(?m)^( *)[\w\"']", text)
    keys = list(re.finditer(rf"(?m)^{indent[1] if indent else ''}[\"']?([\w-]+)[\"']? *:(?!\S)", text))
    for key, end in zip(keys, [*(it.start() for it in keys[1:]), None], strict=False):
        try:
            section = compose(text[key.start() : end], partial(template.locate, key.start()))
            root.children += section.children
        except YamlError as error:
            document.faults[key[1]] = error
    return document


def _selector(line: str) -> tuple[int, str] | None:
    """Where a line's selector starts, and its test. Without a `#`, it must be the line's end."""
    head, _, rest = line.rpartition("[")
    test, bracket, tail = rest.partition("]")
    if not (head and test and bracket) or re.search(r"[()]|[%}]\}", tail):
        return None
    if "#" in head:
        return head.index("#"), test
    is_list = head.rstrip().endswith((":", ",", "-")) or not head.strip()
    return None if tail.strip() or is_list or not head[-1].isspace() else (len(head), test)


def _tags(file: Text, source: str) -> list[_Tag]:
    stack, done = [_Tag("", "", 0)], 0
    for found in _TAG.finditer(source):
        stack[-1].body.append(_Tag("text", source[done : found.start()], done))
        name, done, place = found[2], found.end(), f"{file.shown}:{file.line(found.start())}"
        if not found[0].endswith(("}}", "%}", "#}")):
            raise InputError(f"{place}: {found[0][:2]} is never closed.", hint="Correct the template.")
        if found[1] is not None:
            stack[-1].body.append(_Tag("print", found[1], found.start()))
        elif name and name.startswith("end"):
            if stack.pop().name != name[3:] or not stack:
                raise InputError(f"{place}: `{name}` closes no block.", hint="Correct the template.")
        elif name:
            stack[-1].body.append(tag := _Tag(name, found[3], found.start(3)))
            stack += [tag] if name in _BLOCKS or (name == "set" and "=" not in tag.source) else []
        if len(stack) > _MAX_DEPTH:
            raise InputError(f"{place}: The blocks are nested too deeply.", hint="Simplify the recipe.")
    if len(stack) > 1:
        place = f"{file.shown}:{file.line(stack[-1].start)}"
        raise InputError(f"{place}: `{stack[-1].name}` is never closed.", hint="Correct the template.")
    return [*stack[0].body, _Tag("text", source[done:], done)]


class _Template:
    """Writes every branch. An expression leaves a hole: its length in one private-use character."""

    def __init__(self, file: Text, scope: Scope) -> None:
        self._file, self._scope = file, scope
        self._selectors: dict[int, Condition] = {}
        self.source = "".join(self._select(number, line) for number, line in enumerate(file.lines, start=1))
        self.output: list[str] = []
        self._size, self._holes = 0, list[Value]()
        self._offsets: list[int] = []
        self._origins: list[tuple[int, int, Condition]] = []
        self._line_when: Condition | None = None
        """The condition of the output's last line, once that has a key or an item."""

    def _select(self, number: int, line: str) -> str:
        """The line with spaces for its selector, or for all of it if it is a comment."""
        code = line.rstrip("\r\n")
        ending, kept = line[len(code) :], 0 if code.lstrip().startswith("#") else len(code)
        if kept and (found := _selector(code)):
            self._selectors[number], kept = self._scope.condition(found[1]), found[0]
        return _HOLE.sub(lambda it: "?" * len(it[0]), code[:kept]).ljust(len(code)) + (
            "\n" if ending == "\r" else ending
        )

    def _at(self, offset: int, when: Condition) -> Condition:
        selector = self._selectors.get(self._file.line(offset))
        return both(when, selector) if selector else when

    def render(self, tags: Sequence[_Tag], when: Condition) -> None:
        for tag in tags:
            self._scope.step()
            here = self._at(tag.start, when)
            if tag.name == "text":
                for line in re.finditer(r"[^\r\n]+|[\r\n]+", tag.source):
                    start = tag.start + line.start()
                    self._write(line[0], start, start + len(line[0]), self._at(start, when))
            elif tag.name == "print":
                self._forget_changed(tag.source)
                end = self.source.index("}}", tag.start + len(tag.source)) + 2
                self._write(self._scope.value(tag.source, is_plain=True), tag.start, end, here)
            elif tag.name == "if":
                self._if(tag, here)
            elif tag.name == "for":
                self._for(tag, here)
            elif tag.name == "set":
                self._set(tag, here)
            elif tag.name in {"do", "import", "from", "macro"}:
                self._forget_changed(tag.source)
            else:
                unknown = Value(always(Unknown(f"Jinja's `{tag.name}` is not read.")))
                self._write(unknown, tag.start, tag.start + 1, here)

    def _write(self, piece: str | Value, start: int, end: int, when: Condition) -> None:
        is_text = isinstance(piece, str)
        if is_text and not str(piece).strip():
            self._line_when = None if str(piece)[0] in "\r\n" else self._line_when
        elif not can_hold(when):
            return
        elif self._line_when is None:
            self._line_when = when
        elif when != self._line_when:  # a branch inside a line
            value = (
                Value(always(piece), (Span(self._file.path, start, end),))
                if isinstance(piece, str)
                else piece
            )
            piece = Value(overridden(always(""), when, value.choices), value.spans)
        if isinstance(piece, Value):
            if len(self._holes) > _MAX_HOLES:
                raise LimitError("It has too many expressions.")
            self._holes.append(piece)
            piece = chr(_FIRST_HOLE + len(self._holes) - 1) * max(end - start, 1)
        self._offsets.append(self._size)
        self._origins.append((start, end, when))
        self.output.append(piece)
        self._size += len(piece)
        if self._size > 4 * len(self.source) + 1_000_000:
            raise LimitError("Its loops write too much.")

    def _if(self, tag: _Tag, when: Condition) -> None:
        for test, body in _branches(tag):
            holds = ALWAYS if test is None else self._scope.condition(test)
            if can_hold(when, holds):
                self.render(body, both(when, holds))
            when = both(when, negate(holds))

    def _for(self, tag: _Tag, when: Condition) -> None:
        head = re.fullmatch(r"(?s)(.*?)\sin\s(.*)", tag.source)
        names, over = re.findall(r"\w+", head[1] if head else ""), self._scope.value(head[2] if head else "")
        outer = dict(self._scope.variables)
        for own, items in over.choices:
            is_known = isinstance(items, list | dict) and not any(it.name == "else" for it in tag.body)
            for item in (
                items if is_known else [Unknown(f"The loop over `{tag.source.strip()}` is not read.")]
            ):
                self._bind([*names], Value(always(item), over.spans), ALWAYS)
                self._scope.variables["loop"] = Value(always(Unknown("`loop` is not read.")))
                self.render([it for it in tag.body if it.name != "else"], both(when, own))
                self._scope.variables = dict(outer)
        for inner in _all(tag.body):
            self._forget_changed(inner.source if inner.name != "text" else "")

    def _set(self, tag: _Tag, when: Condition) -> None:
        target, _, source = tag.source.partition("=")
        names, value = re.findall(r"[\w.]+", target), self._scope.value(source)
        start = tag.start + len(tag.source) - len(source.lstrip())
        span = Span(self._file.path, start, start + len(source.strip()), " ".join(names))
        self._bind(names, Value(value.choices, (*value.spans, span)), when)
        self._forget_changed(source)

    def _bind(self, names: list[str], value: Value, when: Condition) -> None:
        def part(index: int, whole: object) -> object:
            fits = isinstance(whole, list | tuple) and len(whole) == len(names)
            return whole[index] if fits else Unknown(f"`{names[index]}` cannot be unpacked.")  # type: ignore[index]

        for index, name in enumerate(names):
            choices = value.choices if len(names) == 1 else combined([value.choices], partial(part, index))
            self._scope.assign(name, Value(choices, value.spans), when)

    def _forget_changed(self, source: str) -> None:
        for name in re.findall(r"\b(\w+)\.(?:append|extend|insert|update|pop|remove|sort|reverse)\(", source):
            self._scope.assign(name, Value(always(Unknown(f"`{name}` is changed in place."))))

    def locate(self, base: int, offset: int) -> tuple[int, Condition]:
        index = max(bisect_right(self._offsets, base + offset) - 1, 0)
        start, end, when = self._origins[index]
        return min(start + base + offset - self._offsets[index], end), when

    def pieces(self, text: str) -> list[str | Value]:
        return [self._holes[ord(it) - _FIRST_HOLE] if _HOLE.match(it) else it for it in _HOLE.split(text)]


def _branches(tag: _Tag) -> list[tuple[str | None, list[_Tag]]]:
    branches: list[tuple[str | None, list[_Tag]]] = [(tag.source, [])]
    for it in tag.body:
        if it.name in {"elif", "else"}:
            branches.append((it.source if it.name == "elif" else None, []))
        else:
            branches[-1][1].append(it)
    return branches


def _all(tags: Sequence[_Tag]) -> Iterator[_Tag]:
    for tag in tags:
        yield tag
        yield from _all(tag.body)
