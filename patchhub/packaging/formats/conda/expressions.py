"""Work out a recipe's expressions and selectors from their syntax trees. None of them is run."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes

from patchhub.conditions.logic import both, either, negate
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import ALWAYS, NEVER, Condition, Flag, axes_of
from patchhub.errors import InputError
from patchhub.packaging.formats.conda import axes, library
from patchhub.packaging.formats.conda.values import (
    Choices,
    LimitError,
    Span,
    Unknown,
    Value,
    Variant,
    always,
    combined,
    merged,
    narrowed,
    overridden,
)
from patchhub.packaging.model import UnreadableError

MAX_STEPS = 50_000
_MAX_LENGTH = 20_000
_PARSER = Environment(autoescape=True)
_COMPARISONS = {"eq": "==", "ne": "==", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">="}
_MIRRORED = {"==": "==", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_FAULTS = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError)


@lru_cache(maxsize=4096)
def syntax(source: str) -> nodes.Expr:
    """Selectors are Python, of which they use only what Jinja has too."""
    try:
        match _PARSER.parse(f"{{{{ {source} }}}}").body if len(source) < _MAX_LENGTH else None:
            case [nodes.Output(nodes=[expression])]:
                return expression
    except (TemplateSyntaxError, RecursionError, ValueError):
        pass
    raise UnreadableError("It is no expression that can be read.")


class Scope:
    """A recipe's variables. `variants` gives the values of a name that the recipe does not set."""

    def __init__(self, variants: Callable[[str], Value | None], *, knows_all: bool = False) -> None:
        """With `knows_all`, no build has a variant that `variants` lacks."""
        self._knows_all = knows_all
        self.variables: dict[str, Value] = {}
        self.unread: dict[Condition, str] = {}
        """The tests that could not be read, by the flags that stand for them."""
        self._variants, self._steps = variants, 0
        self._spans: dict[Span, None] = {}

    def step(self, count: int = 1) -> None:
        self._steps += count
        if self._steps > MAX_STEPS:
            raise LimitError(f"Its templates take over {MAX_STEPS:,} steps.")

    def assign(self, name: str, value: Value, when: Condition = ALWAYS) -> None:
        old = self.variables.get(name, Value([]))
        if when != ALWAYS and name not in self.variables:  # as in `if x is not defined`, it may be a default
            is_tested = not {_is_set_flag(name).axis, name.replace("_", "-")}.isdisjoint(axes_of(when))
            old = Value(always(Variant(name))) if is_tested or self._variants(name) else old
        try:
            choices = overridden(old.choices, when, value.choices)
        except UnreadableError as error:
            choices = always(Unknown(f"`{name}`: {error}"))
        self.step(len(value.spans))
        kept = () if when == ALWAYS else old.spans
        self.variables[name] = Value(choices, tuple(dict.fromkeys((*kept, *value.spans))))

    def value(self, source: str, *, is_plain: bool = False) -> Value:
        """With `is_plain`, variants are replaced by the values that they are known to have."""
        self._spans = {}
        try:
            choices = self._plain(syntax(source)) if is_plain else self._choices(syntax(source))
        except (UnreadableError, RecursionError, *_FAULTS) as error:
            cause = error if isinstance(error, UnreadableError) else ""
            choices = always(Unknown(f"`{source.strip()[:80]}` cannot be worked out. {cause}".strip()))
        return Value(choices, tuple(self._spans))

    def condition(self, source: str) -> Condition:
        """A test that cannot be read becomes a flag of its own."""
        try:
            return self._condition(syntax(source), source)
        except (UnreadableError, RecursionError):
            return self._flag(source, source)

    def _condition(self, node: nodes.Node, source: str) -> Condition:
        if isinstance(node, nodes.And | nodes.Or):
            join = both if isinstance(node, nodes.And) else either
            return join(self._condition(node.left, source), self._condition(node.right, source))
        if isinstance(node, nodes.Not):
            return negate(self._condition(node.node, source))
        try:
            found = self._truth(node)
        except (UnreadableError, *_FAULTS):
            return self._flag(repr(node), source)
        try:
            return found if found in {ALWAYS, NEVER} else parse(str(found), "conda") and found
        except InputError:
            return self._flag(repr(node), source)

    def _flag(self, identity: str, source: str) -> Flag:
        flag = Flag(f"conda-test-{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:6]}")
        self.unread.setdefault(flag, source.strip())
        return flag

    def _truth(self, node: nodes.Node) -> Condition:
        return either(*(both(when, _truth(thing)) for when, thing in self._choices(node)))

    def _plain(self, node: nodes.Node) -> Choices:
        return merged(
            it for when, thing in self._choices(node) for it in narrowed(when, self._spelled(thing))
        )

    def _spelled(self, thing: object) -> Choices:
        if isinstance(thing, Condition):
            return overridden(always(False), thing, always(True))  # noqa: FBT003
        if not isinstance(thing, Variant):
            return always(thing)
        if not (known := self._variants(thing.name)):
            return always(Unknown(f"Neither the recipe nor its variants set `{thing.name}`."))
        self._spans.update(dict.fromkeys(known.spans))
        if thing.form:
            index = 0 if thing.form == "major" else slice(None)
            return combined([known.choices], lambda text: text.split(".")[index])
        return known.choices

    def _choices(self, node: nodes.Node | None) -> Choices:  # noqa: C901, PLR0911, PLR0912
        self.step()
        match node:
            case None:
                return always(None)
            case nodes.Const():
                return always(node.value)
            case nodes.Name():
                return self._name(node.name)
            case nodes.List() | nodes.Tuple():
                return combined([self._choices(it) for it in node.items], lambda *items: list(items))
            case nodes.Dict():
                sides = [side for it in node.items for side in (it.key, it.value)]
                return self._apply(lambda *it: dict(zip(it[::2], it[1::2], strict=True)), sides)
            case nodes.Not():
                return always(negate(self._truth(node.node)))
            case nodes.And() | nodes.Or():
                return self._and_or(node)
            case nodes.CondExpr():
                other = self._choices(node.expr2) if node.expr2 else always("")
                return overridden(other, self._truth(node.test), self._choices(node.expr1))
            case nodes.Compare():
                sides = [node.expr, *(it.expr for it in node.ops)]
                tests = (self._compare(left, it) for left, it in zip(sides, node.ops, strict=False))
                return always(both(*tests))
            case nodes.Concat():
                return self._apply(lambda *parts: "".join(map(str, parts)), node.nodes)
            case nodes.BinExpr():
                return self._apply(_known(library.OPERATORS, node.operator), [node.left, node.right])
            case nodes.Neg():
                return self._apply(lambda number: -number, [node.node])
            case nodes.Slice():
                return self._apply(
                    slice, [it or nodes.Const(None) for it in (node.start, node.stop, node.step)]
                )
            case nodes.Getitem():
                return self._call("item", lambda whole, key: whole[key], [node.node, node.arg])
            case nodes.Getattr():
                return self._apply(lambda table: table[node.attr], [node.node])
            case nodes.Filter() | nodes.Test() | nodes.Call():
                return self._called(node)
        raise UnreadableError

    def _name(self, name: str) -> Choices:
        if known := self.variables.get(name):
            self._spans.update(dict.fromkeys(known.spans))
            return known.choices
        if name in {"environ", "env", "os"}:
            raise UnreadableError("Only the build knows its environment.")
        if not name.islower() and axes.selector(name.lower()):
            raise UnreadableError(f"Selectors are in lower case, and `{name}` is not.")
        return always(None if name == "undefined" else axes.selector(name) or Variant(name))

    def _and_or(self, node: nodes.And | nodes.Or) -> Choices:
        left, right, is_and = self._choices(node.left), self._choices(node.right), isinstance(node, nodes.And)
        if (
            not is_and
            and right in (always(""), always("None"))
            and all(type(it) is Variant for _, it in left)
        ):
            return left
        if all(isinstance(it, Condition | bool) for _, it in (*left, *right)):
            return always((both if is_and else either)(self._truth(node.left), self._truth(node.right)))
        holds = self._truth(node.left)
        return overridden(left, holds if is_and else negate(holds), right)

    def _compare(self, left: nodes.Node, operand: nodes.Operand) -> Condition:
        """`!=` is the negation of `==`, so it holds too where a variable is not set."""
        op, sides = _COMPARISONS.get(operand.op, "in"), (left, operand.expr)
        try:
            results = combined([self._choices(it) for it in sides], lambda a, b: _compare(a, op, b))
        except UnreadableError:
            results = self._apply(library.OPERATORS[op], sides)
        found = either(*(both(when, _truth(it)) for when, it in results))
        return negate(found) if operand.op in {"ne", "notin"} else found

    def _called(self, node: nodes.Filter | nodes.Test | nodes.Call) -> Choices:
        arguments: list[Any] = [node.node, *node.args]
        if node.kwargs or node.dyn_args or node.dyn_kwargs:
            raise UnreadableError
        if not isinstance(node, nodes.Call):
            table = library.FILTERS if isinstance(node, nodes.Filter) else library.TESTS
            return self._call(node.name, _known(table, node.name.lower()), arguments)
        if isinstance(node.node, nodes.Getattr):
            name = node.node.attr
            return self._call(name, _known(library.METHODS, name), [node.node.node, *node.args])
        name = node.node.name if isinstance(node.node, nodes.Name) else ""
        return self._call(name, _known(library.FUNCTIONS, name), node.args)

    def _call(self, name: str, function: Callable[..., Any], arguments: Sequence[nodes.Node]) -> Choices:
        """A few functions keep a variant open. The others need its values."""
        first = self._choices(arguments[0]) if arguments else []
        if any(isinstance(it, Variant) for _, it in first):
            operands = [first, *map(self._plain, arguments[1:])]
            results = combined(
                operands,
                lambda it, *rest: self._on_variant(name, it, *rest) if isinstance(it, Variant) else None,
            )
            if all(it is not None for _, it in results):
                return results
        spelled = merged(it for when, thing in first for it in narrowed(when, self._spelled(thing)))
        return combined([spelled, *map(self._plain, arguments[1:])], function)

    def _on_variant(self, name: str, variant: Variant, *rest: object) -> object:
        if name not in {"defined", "undefined", "default"}:
            with suppress(UnreadableError):
                return axes.derived(name, variant, *rest)
            return None
        is_set: Condition = NEVER if self._knows_all else _is_set_flag(variant.name)
        is_set = ALWAYS if variant.name in axes.ALWAYS_SET or self._variants(variant.name) else is_set
        if name == "default":
            return variant if is_set == ALWAYS else rest[0] if is_set == NEVER else None
        return is_set if name == "defined" else negate(is_set)

    def _apply(self, function: Callable[..., Any], arguments: Sequence[nodes.Node]) -> Choices:
        return combined([self._plain(it) for it in arguments], function)


def _known(table: Mapping[str, Callable[..., Any]], name: str) -> Callable[..., Any]:
    if name not in table:
        raise UnreadableError(f"`{name}` is not among the functions that are read.")
    return table[name]


def _is_set_flag(name: str) -> Flag:
    return Flag(f"has-{name.lower().replace('_', '-')}")


def _truth(thing: object) -> Condition:
    if isinstance(thing, Unknown):
        raise UnreadableError(thing.why)
    if isinstance(thing, Variant):
        return axes.is_on(thing)
    return thing if isinstance(thing, Condition) else ALWAYS if thing else NEVER


def _compare(left: object, op: str, right: object) -> Condition:
    if op == "in" and isinstance(right, list):
        return either(*(_compare(left, "==", it) for it in right))
    if op != "in" and isinstance(left, Variant):
        return axes.compare(left, op, right)
    if op != "in" and isinstance(right, Variant):
        return axes.compare(right, _MIRRORED[op], left)
    if isinstance(left, Variant | Condition) or isinstance(right, Variant | Condition):
        raise UnreadableError
    return _truth(library.OPERATORS[op](left, right))
