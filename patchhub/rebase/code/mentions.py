"""One occurrence of a name, and what its path in the parse tree says about it."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING

from patchhub.rebase.code.languages import Language, Role
from patchhub.rebase.code.signatures import Arguments, Signature, arguments_of, signature_of, source_of

if TYPE_CHECKING:
    from tree_sitter import Node

_DECLARING = frozenset(
    (Role.PARAMETER, Role.FUNCTION, Role.PROTOTYPE, Role.DEFINITION, Role.ASSIGNMENT, Role.IMPORT)
)
_QUALIFIER = re.compile(rb"(\w*)(?:<[^<>]*>)?\s*(?:\.|::|->)\s*$")
_NAMING = re.compile(r"identifier|^(?:word|variable|variable_name|unquoted_argument|preproc_arg)$")


@cache
def _roles(language: Language) -> list[tuple[Role, re.Pattern[str]]]:
    paths = ((role, path.replace("…", r"((?:\S+ )*)")) for role, path in language.roles.items())
    return [(role, re.compile(rf"(?<!\S)(?:{path})$")) for role, path in paths]


def _refined(role: Role, node: "Node", language: Language) -> Role:
    """The cases that a path cannot tell apart."""
    if role is Role.PROTOTYPE and language.overloads and _constructs(node):
        return Role.DEFINITION
    is_init = node.type == "function_declaration" and source_of(node.child_by_field_name("name")) == b"init"
    if (is_init and language.grammar == "go") or any(
        it.type == "::" for it in node.children if node.type == "rule"
    ):
        return Role.ASSIGNMENT
    if node.type.endswith("_specifier") and not node.child_by_field_name("body"):  # `struct a *b`
        return Role.USE
    if node.type == "rule" and not any(it.type == "recipe" for it in node.children):
        return Role.ASSIGNMENT
    if node.type == "short_var_declaration" and node.children[0].named_child_count > 1:
        return Role.ASSIGNMENT
    return role


def _constructs(declaration: "Node") -> bool:
    """In a function, C++'s `Lock lock(mutex);` makes a variable, though it parses as a prototype."""
    in_body = declaration.parent is not None and declaration.parent.type == "compound_statement"
    return in_body and declaration.type == "declaration" and not source_of(declaration).startswith(b"extern")


class Mention:
    """One occurrence of a name."""

    def __init__(self, name: bytes, row: int, before: bytes, language: Language, nodes: "list[Node]",
                 steps: list[str]) -> None:  # fmt: skip
        self.name, self.row, self.language = name, row, language
        self._before, self._nodes, self._steps = before, nodes, steps
        self.role, self._top, self._named = self._classify()

    def _classify(self) -> "tuple[Role, int, Node]":
        """Its role, the depth of the construct that gives it that role, and the node of its full name."""
        nodes, path = self._nodes, "".join(self._steps)
        leaf, is_name = nodes[-1], bool(_NAMING.search(nodes[-1].type))
        for role, pattern in _roles(self.language) if "comment" not in leaf.type else ():
            if (found := pattern.search(path)) and (found.lastindex or is_name):
                top = path.count(" ", 0, found.start())
                named = nodes[path.count(" ", 0, found.start(found.lastindex))] if found.lastindex else leaf
                if named.is_named:
                    return _refined(role, nodes[top], self.language), top, named
        return Role.USE if is_name else Role.TEXT, len(nodes) - 1, leaf

    @property
    def node(self) -> "Node":
        """The whole declaration or call."""
        return self._nodes[self._top]

    @property
    def statement(self) -> bytes:
        """An import, with the module that it is from."""
        return self._nodes[self._top - (self.node.type == "import_clause")].text or b""

    @property
    def full_name(self) -> str:
        return source_of(self._named).decode(errors="replace")

    @property
    def is_sure(self) -> bool:
        """False where the grammar lost its way, as it does around some macros."""
        damaged = (
            self.role is Role.DEFINITION and self.node.type.endswith("declaration") and self.node.has_error
        )
        return not damaged and not any(node.is_error for node in self._nodes)

    @property
    def is_code(self) -> bool:
        """A string that is just the name counts, since Python exports names that way."""
        return self.role is not Role.TEXT or (not self.language.flat and self._named.text == self.name)

    @property
    def is_path(self) -> bool:
        """Whether it is part of an included file's name."""
        return self.role is Role.IMPORT and self.language.flat and self.node.type != "using_declaration"

    @property
    def declares(self) -> bool:
        return self.role in _DECLARING and (self.role is not Role.PARAMETER or self.is_local)

    @cached_property
    def qualifier(self) -> bytes | None:
        """The `a` of `a.b`, `a->b` or `a::b`. It is empty after an expression, as in `f().b`."""
        found = _QUALIFIER.search(self._before)
        return found[1] if found else None

    @cached_property
    def _scope(self) -> int:
        """The depth of the innermost scope. A function's body is one scope with its parameters."""
        language = self.language
        functions = language.functions.split()
        kinds = {*functions, *language.classes.split(), *language.blocks.split()}
        *_, outer, inner = 0, 0, *(n for n in range(self._top) if self._nodes[n].type in kinds)
        is_body = self._nodes[outer].type in functions and self._steps[outer].endswith(":body ")
        return outer if is_body and inner - outer <= 2 and self.role is not Role.KEY else inner

    @property
    def scope(self) -> "Node":
        return self._nodes[self._scope]

    @cached_property
    def function(self) -> "Node | None":
        """The outermost function around it."""
        kinds = self.language.functions.split()
        return next((node for node in self._nodes[: self._top] if node.type in kinds), None)

    @property
    def is_local(self) -> bool:
        return self.function is not None

    @property
    def is_member(self) -> bool:
        return self.scope.type in self.language.classes.split() or self.node.type == "method_declaration"

    @property
    def namespaces(self) -> list[bytes]:
        nodes = (node for node in self._nodes[: self._top] if node.type == "namespace_definition")
        return [name for node in nodes if (name := source_of(node.child_by_field_name("name")))]

    @property
    def ancestors(self) -> "Iterator[Node]":
        return reversed(self._nodes)

    @cached_property
    def branches(self) -> tuple[object, ...]:
        """The conditional parts of its scope that it is in, outermost first."""
        kinds = self.language.branches.split()
        depths = (n for n in range(self._scope + 1, self._top) if self._nodes[n].type in kinds)
        found: list[object] = [(self._nodes[n].id, self._branch(n)) for n in depths]
        above = self.node
        while self.language.grammar == "rust" and (before := above.prev_named_sibling):
            if before.type != "attribute_item" and "comment" not in before.type:
                break
            found += [source_of(before)] if re.match(rb"#.*cfg", source_of(before)) else []
            above = before
        return tuple(found)

    def _branch(self, depth: int) -> object:
        inner = self._nodes[depth + 1]
        return inner.id if self._steps[depth].endswith(":alternative ") or "else" in inner.type else None

    @cached_property
    def identity(self) -> tuple[object, ...]:
        """Equal for two declarations, labels or keys that one scope cannot both have."""
        name = source_of(self._named).strip(b"\"'<>")
        if self.role in {Role.LABEL, Role.KEY}:
            return self.role, name
        if self.role not in {Role.FUNCTION, Role.PROTOTYPE}:
            return "tag" if self.node.type.endswith("_specifier") else "name", name
        owner = source_of(self._receiver).lstrip(b"*") or self.qualifier or self._accessor
        by_types = (self.language.overloads or name.isupper()) and not self.node.type.startswith("preproc")
        types = self.types if by_types else None
        plain = self.role is Role.FUNCTION and owner is None and types is None
        return ("name", name) if plain else (self.role, name, owner, types)

    @property
    def types(self) -> tuple[bytes, ...] | None:
        return tuple(it.type for it in self.signature.parameters) if self.signature else None

    @property
    def _accessor(self) -> bytes | None:
        """In JavaScript, a getter, a setter and a static method may share a name."""
        words = (it.type for it in self.node.children if self.node.type == "method_definition")
        return " ".join(it for it in words if it in {"get", "set", "static"}).encode() or None

    @property
    def _receiver(self) -> "Node | None":
        """The type that a Go method belongs to."""
        listed = self.node.child_by_field_name("receiver")
        return (
            listed.named_children[0].child_by_field_name("type") if listed and listed.named_children else None
        )

    @cached_property
    def signature(self) -> Signature | None:
        for node in (
            reversed(self._nodes[self._top :]) if self.role in {Role.FUNCTION, Role.PROTOTYPE} else ()
        ):
            if listed := node if node.type == "argument_list" else node.child_by_field_name("parameters"):
                return signature_of(listed)
        return None

    @cached_property
    def arguments(self) -> Arguments | None:
        return arguments_of(self.node) if self.role is Role.CALL else None
