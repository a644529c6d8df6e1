"""`recipe.yaml`: YAML first, then its `context` and each `${{ }}`, as rattler-build reads it."""

import re
from functools import partial

from patchhub.errors import InputError
from patchhub.packaging.formats.conda.document import Document, Node, Text, YamlError, compose
from patchhub.packaging.formats.conda.expressions import Scope
from patchhub.packaging.formats.conda.values import Span, Unknown, Value, always, combined
from patchhub.packaging.model import UnreadableError

_EXPRESSION = re.compile(r"(?s)\$\{\{-?(.*?)-?(?:\}\}|\Z)")


def read_recipe(file: Text, scope: Scope) -> Document:
    try:
        root = compose(file.text)
    except YamlError as error:
        raise InputError(f"{file.shown}:{file.line(error.offset)}: {error}", hint="Correct it.") from None
    document = Document(file, root, scope, partial(_pieces, scope))
    for node in (it for context in root.under("context") for it in context.children):
        if node.key:
            value = _variable(document, node)
            own = Span(file.path, node.start, node.end, node.key.text)
            scope.assign(node.key.text, Value(value.choices, (*value.spans, own)))
    return document


def _pieces(scope: Scope, text: str) -> list[str | Value]:
    if "{%" in text:
        return [Value(always(Unknown("Jinja statements in a value are not read.")))]
    parts = _EXPRESSION.split(text)
    return [scope.value(it, is_plain=True) if index % 2 else it for index, it in enumerate(parts)]


def _variable(document: Document, node: Node) -> Value:
    if node.kind == "list" and all(it.kind == "scalar" for it in node.children):
        items = [_variable(document, it) for it in node.children]
        try:
            choices = combined([it.choices for it in items], lambda *things: list(things))
        except UnreadableError as error:
            choices = always(Unknown(str(error)))
        return Value(choices, tuple(span for it in items for span in it.spans))
    match _EXPRESSION.split(node.text.strip()):
        case ["", source, ""]:
            return document.scope.value(source)
    value = document.value(node)
    choices = [(when, it if node.is_quoted else _typed(it)) for when, it in value.choices]
    return Value(choices, value.spans[:-1])


def _typed(text: object) -> object:
    """A plain 1.10 stays a text, so that it keeps its zero."""
    if isinstance(text, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    return {"true": True, "false": False}.get(text.lower(), text) if isinstance(text, str) else text
