"""What a function takes and what a call passes, read from parse trees of any language."""

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

_ANY_NUMBER = re.compile(r"variadic|list_splat|spread|rest_pattern|pack_expansion|^\.\.\.$")
_OPTIONAL = re.compile(r"default|optional|assignment_pattern")
_IGNORED = re.compile(r"comment|attribute_item|self_parameter|positional_separator")
_NAME = re.compile(rb"\w+")


class Parameter(NamedTuple):
    name: bytes
    type: bytes
    required: bool = True
    by_position: bool = True


class Arguments(NamedTuple):
    positional: int
    keywords: frozenset[bytes] = frozenset()
    by_path: bool = False
    """As in Rust's `Pool::flush(&pool)`, where a method's first argument is its `self`."""


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...]
    any_number: bool = False
    any_keyword: bool = False
    has_self: bool = False

    def without_self(self, call: Arguments) -> Arguments:
        return call._replace(positional=max(call.positional - (self.has_self and call.by_path), 0))

    def accepts(self, call: Arguments) -> bool:
        call = self.without_self(call)
        positions = sum(it.by_position for it in self.parameters)
        rest = self.parameters[min(call.positional, positions) :]
        return (
            (self.any_number or call.positional <= positions)
            and (self.any_keyword or call.keywords <= {it.name for it in rest})
            and all(it.name in call.keywords for it in rest if it.required)
        )

    def means_the_same(self, old: "Signature", call: Arguments) -> bool:
        """False if a position of the call now belongs to another parameter. A new name alone is harmless."""
        names = {it.name for it in self.parameters}
        return not any(
            was.name
            and now.name
            and was.name != now.name
            and (was.name in names or (was.type and now.type and was.type != now.type))
            for was, now in zip(
                old.parameters[: old.without_self(call).positional], self.parameters, strict=False
            )
        )


def source_of(node: "Node | None") -> bytes:
    """A node's text without whitespace."""
    return b"".join((node.text or b"").split()) if node else b""


def signature_of(parameters: "Node") -> Signature | None:
    if parameters.has_error:
        return None
    if parameters.type == "argument_list":  # CMake: the function's name, then parameters; more may be passed
        named = [source_of(it) for it in parameters.named_children if it.type == "argument"]
        return Signature(tuple(Parameter(name, b"") for name in named[1:]), any_number=True)
    found: list[Parameter] = []
    any_number = any_keyword = keyword_only = False
    for node in parameters.children:
        text = source_of(node)
        if text.startswith(b"**"):
            any_keyword = True
        elif text.startswith(b"*") or _ANY_NUMBER.search(node.type):
            any_number, keyword_only = any_number or text != b"*", True
        elif node.is_named and not _IGNORED.search(node.type) and text != b"void":
            required, kind = not _OPTIONAL.search(node.type), source_of(node.child_by_field_name("type"))
            declarator = source_of(node.child_by_field_name("declarator"))
            kind += b"*" * declarator.count(b"*")
            found += (Parameter(name, kind, required, not keyword_only) for name in _names(node))
    bound = parameters.type == "parameters" and found and found[0].name in {b"self", b"cls"}
    has_self = any(it.type == "self_parameter" for it in parameters.children)
    return Signature(tuple(found[1:] if bound else found), any_number, any_keyword, has_self)


def _names(parameter: "Node") -> list[bytes]:
    """Go declares several in one. C may give none."""
    fields = ("name", "declarator", "pattern", "left")
    nodes = [node for field in fields for node in parameter.children_by_field_name(field)]
    if not nodes and parameter.type in {"identifier", "typed_parameter"}:
        nodes = [parameter]
    return [found[0] if (found := _NAME.search(node.text or b"")) else b"" for node in nodes] or [b""]


def arguments_of(call: "Node") -> Arguments | None:
    """None if the call unpacks a list, so that its arguments cannot be counted."""
    listed = call.child_by_field_name("arguments")
    listed = listed or next((it for it in call.named_children if it.type == "argument_list"), None)
    if listed is None:
        return Arguments(0)
    if listed.has_error:
        return None
    nodes = [it for it in listed.named_children if "comment" not in it.type]
    if listed.type == "generator_expression":
        return Arguments(1)
    if any(_ANY_NUMBER.search(it.type) or it.type == "dictionary_splat" or _is_list(it) for it in nodes):
        return None
    keywords = [source_of(it.child_by_field_name("name")) for it in nodes if it.type == "keyword_argument"]
    by_path = (function := call.child_by_field_name("function")) and function.type == "scoped_identifier"
    return Arguments(len(nodes) - len(keywords), frozenset(keywords), bool(by_path))


def _is_list(argument: "Node") -> bool:
    """In CMake, a variable outside quotes may stand for any number of arguments."""
    return argument.type == "argument" and source_of(argument).startswith(b"${")
