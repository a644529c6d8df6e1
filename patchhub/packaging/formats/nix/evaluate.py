"""From syntax to values: names are followed through `let`, `rec`, `with`, functions and imported files."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.formats.nix.library import call
from patchhub.packaging.formats.nix.strings import literal
from patchhub.packaging.formats.nix.syntax import Expr, string_pieces
from patchhub.packaging.formats.nix.values import (
    Absent,
    Attrs,
    Call,
    Choice,
    Chunk,
    Const,
    Free,
    Function,
    Items,
    Joined,
    Lazy,
    Operation,
    PathValue,
    String,
    Unknown,
    Value,
    attrs_of,
    choose,
    otherwise,
    select,
    update_attrs,
    why_unknown,
)

_CONSTANTS = {"true": True, "false": False, "null": None}


@dataclass(frozen=True)
class Environment:
    names: Mapping[str, Lazy] = field(default_factory=dict)
    outer: "Environment | None" = None
    opened: Lazy | None = None
    """The set of a `with`."""

    def look_up(self, place: Expr, name: str) -> Value:
        scope: Environment | None = self
        opened = []
        while scope:
            if name in scope.names:
                return scope.names[name]()
            opened += [scope.opened] if scope.opened else []
            scope = scope.outer
        if name in _CONSTANTS:
            return Const(place, _CONSTANTS[name])
        for attrs in opened:
            if isinstance(found := attrs(), Attrs) and name in found.fields:
                return found.fields[name]()
        return Free(place, (name,))


def thunk(place: Expr, scope: Environment) -> Lazy:
    return Lazy(place, lambda: value_of(place, scope))


def value_of(place: Expr, scope: Environment) -> Value:
    follow = _KINDS.get(place.kind)
    return follow(place, scope) if follow else Unknown(place)


def scope_at(place: Expr) -> Environment:
    """The names that a place sees, with the arguments of the functions around it unknown."""
    scope = Environment()
    for outer in reversed(list(place.ancestors())):
        if outer.kind in {"let", "rec_attrset"}:
            scope = _recursive(outer, scope)[0]
        elif outer.kind == "with" and outer["body"].holds(place):
            scope = Environment(outer=scope, opened=thunk(outer["environment"], scope))
        elif outer.kind == "function":
            scope = _entered(outer, scope, None)
    return scope


def call_package(function: Value, given: Attrs) -> Value:
    """As `callPackage` does it: what is not given is unknown, whatever its default."""
    if not isinstance(function, Function):
        return function
    return function.enter(Lazy.of(Attrs(given.place, given.fields, is_open=True)))


def bindings(place: Expr) -> list[Expr]:
    return [binding for child in place.children if child.kind == "binding_set" for binding in child.children]


def _name(attr: Expr, scope: Environment) -> str | None:
    return attr.text if attr.kind == "identifier" else literal(value_of(attr, scope))


def _bind(place: Expr, inner: Environment, outer: Environment, fields: dict[str, Lazy]) -> bool:
    """Fill `fields`, and say whether a name could not be read."""
    is_open = False
    for binding in bindings(place):
        if binding.kind == "binding":
            names = [_name(attr, outer) for attr in binding["attrpath"].children]
            value = thunk(binding["expression"], inner)
            for name in reversed(names[1:]):
                value = Lazy.of(Attrs(binding, {name: value} if name else {}, is_open=not name))
            if names[0] in fields:
                value = Lazy(binding, partial(_united, binding, fields[names[0]], value))
            fields |= {names[0]: value} if names[0] else {}
            is_open |= not names[0]
            continue
        source = thunk(binding["expression"], inner) if binding.kind == "inherit_from" else None
        for attr in binding["attrs"].children:
            if name := _name(attr, outer):
                fields[name] = Lazy(attr, partial(_inherited, attr, name, source or outer))
    return is_open


def _united(place: Expr, first: Lazy, second: Lazy) -> Value:
    return update_attrs(place, first(), second())


def _inherited(place: Expr, name: str, source: Lazy | Environment) -> Value:
    return source.look_up(place, name) if isinstance(source, Environment) else select(place, source(), name)


def _recursive(place: Expr, scope: Environment) -> tuple[Environment, Attrs]:
    fields: dict[str, Lazy] = {}
    inner = Environment(fields, scope)
    return inner, Attrs(place, fields, _bind(place, inner, scope, fields))


def _attrset(place: Expr, scope: Environment) -> Value:
    fields: dict[str, Lazy] = {}
    return Attrs(place, fields, _bind(place, scope, scope, fields))


def _entered(function: Expr, scope: Environment, argument: Lazy | None) -> Environment:
    names: dict[str, Lazy] = {}
    inner = Environment(names, scope)

    def parameter(formal: Expr) -> Value:
        name, default = formal["name"].text, formal.find("default")
        given = attrs_of(argument() if argument else Unknown(formal))
        if name in given.fields:
            return given.fields[name]()
        if default and not given.is_open:
            return value_of(default, inner)
        return Free(formal, (name,), thunk(default, inner) if default else None)

    formals = function.find("formals")
    for formal in formals.children if formals else ():
        if formal.kind == "formal":
            names[formal["name"].text] = Lazy(formal, partial(parameter, formal))
    if whole := function.find("universal"):
        unknown = Free(whole, ("args" if formals else whole.text,))
        names[whole.text] = (argument or Lazy.of(unknown)).then(
            lambda it: unknown if isinstance(it, Attrs) and it.is_open and not it.fields else it
        )
    return inner


def _function(place: Expr, scope: Environment) -> Value:
    return Function(place, lambda argument: value_of(place["body"], _entered(place, scope, argument)))


def _apply(place: Expr, scope: Environment) -> Value:
    value = call(place, value_of(place["function"], scope), thunk(place["argument"], scope))
    if not isinstance(value, Call) or (value.name, len(value.args)) not in {
        ("import", 1),
        ("callPackage", 2),
    }:
        return value
    target = imported(given := value.args[0]())
    if not isinstance(given, PathValue | Function) or isinstance(target, Unknown):
        return Unknown(place, why_unknown(target))
    return call_package(target, attrs_of(value.args[1]())) if value.args[1:] else target


def imported(value: Value) -> Value:
    """What the file holds, for a path. Any other value as it is."""
    if not isinstance(value, PathValue):
        return value
    try:
        root = value.place.document.workspace.document(value.path).root
    except InputError as error:
        return Unknown(value.place, error.message)
    return value_of(root["expression"], Environment())


def _select(place: Expr, scope: Environment) -> Value:
    value = value_of(place["expression"], scope)
    for attr in place["attrpath"].children:
        key = String.of(attr, attr.text) if attr.kind == "identifier" else value_of(attr, scope)
        name = literal(key)
        if isinstance(value, Attrs) and "${" in attr.text and not value.is_open:
            value = _keyed(place, key, list(value.fields.items()))
        else:
            value = select(place, value, name) if name else Unknown(place)
    default = place.find("default")
    return otherwise(value, thunk(default, scope)) if default else value


def _keyed(place: Expr, key: Value, fields: Sequence[tuple[str, Lazy]]) -> Value:
    """`{ a = x; b = y; }.${key}` is a chain of tests of the key."""
    if not fields:
        return Absent(place)
    name, value = fields[0]
    test = Operation(place, "==", (Lazy.of(key), Lazy.of(String.of(place, name))))
    return Choice(place, test, value, Lazy(place, lambda: _keyed(place, key, fields[1:])))


def _string(place: Expr, scope: Environment) -> Value:
    pieces = string_pieces(place)
    return String(place, tuple(thunk(it, scope) if isinstance(it, Expr) else Chunk(*it) for it in pieces))


def _path(place: Expr, scope: Environment) -> Value:
    texts = [it.text if it.kind == "path_fragment" else literal(value_of(it, scope)) for it in place.children]
    if None in texts:
        return Unknown(place, "Its path is computed.")
    return PathValue(place, place.document.beside("".join(filter(None, texts))))


def _binary(place: Expr, scope: Environment) -> Value:
    left, right = thunk(place["left"], scope), thunk(place["right"], scope)
    if place.operator == "++":
        return Joined(place, (left, right))
    if place.operator == "//":
        return update_attrs(place, left(), right())
    if place.operator != "+":
        return Operation(place, place.operator, (left, right))
    if isinstance(folder := left(), PathValue):
        rest = literal(right())
        if rest is None:
            return Unknown(place, "Its path is computed.")
        return PathValue(place, Path(os.path.normpath(f"{folder.path}{rest}")))
    return Unknown(place) if isinstance(folder, Const) else String(place, (left, right))


def _if(place: Expr, scope: Environment) -> Value:
    yes, no = thunk(place["consequence"], scope), thunk(place["alternative"], scope)
    return choose(place, value_of(place["condition"], scope), yes, no)


def _inner(place: Expr, scope: Environment) -> Value:
    return value_of(place["expression"], scope)


_KINDS: dict[str, Callable[[Expr, Environment], Value]] = {
    "apply": _apply,
    "assert": lambda place, scope: value_of(place["body"], scope),
    "attrset": _attrset,
    "binary": _binary,
    "function": _function,
    "if": _if,
    "indented_string": _string,
    "integer": lambda place, _: Const(place, int(place.text[:19])),
    "interpolation": _inner,
    "let": lambda place, scope: value_of(place["body"], _recursive(place, scope)[0]),
    "list": lambda place, scope: Items(place, tuple(thunk(item, scope) for item in place.children)),
    "parenthesized": _inner,
    "path": _path,
    "rec_attrset": lambda place, scope: _recursive(place, scope)[1],
    "select": _select,
    "string": _string,
    "unary": lambda place, scope: Operation(place, place.operator, (thunk(place["argument"], scope),)),
    "uri": lambda place, _: String.of(place, place.text),
    "variable": lambda place, scope: scope.look_up(place, place.text),
    "with": lambda place, scope: value_of(
        place["body"], Environment(outer=scope, opened=thunk(place["environment"], scope))
    ),
}
