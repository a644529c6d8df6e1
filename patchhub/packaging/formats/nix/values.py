"""What an expression stands for while its arguments are unknown. Both sides of a condition are kept."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from patchhub.packaging.formats.nix.syntax import Expr


@dataclass(frozen=True, eq=False)
class Value:
    """Equal only to itself, which is how the package's `version` is known wherever it is used."""

    place: Expr


class Lazy:
    def __init__(self, place: Expr, compute: Callable[[], Value]) -> None:
        self.place = place
        self._compute = compute
        self._value: Value | None = None

    @classmethod
    def of(cls, value: Value) -> "Lazy":
        return cls(value.place, lambda: value)

    def __call__(self) -> Value:
        self.place.document.workspace.step()
        if self._value is None:
            self._value = Unknown(self.place, "It refers to itself.")
            self._value = self._compute()
        return self._value

    def then(self, function: Callable[[Value], Value]) -> "Lazy":
        return Lazy(self.place, lambda: function(self()))


class Chunk(NamedTuple):
    text: str
    line: int


@dataclass(frozen=True, eq=False)
class Unknown(Value):
    why: str = ""


class Absent(Value):
    """An attribute that its set does not have."""


@dataclass(frozen=True, eq=False)
class Const(Value):
    value: bool | int | None


@dataclass(frozen=True, eq=False)
class String(Value):
    parts: tuple[Chunk | Lazy, ...] = ()

    @classmethod
    def of(cls, place: Expr, text: str) -> "String":
        return cls(place, (Chunk(text, place.line),))


@dataclass(frozen=True, eq=False)
class PathValue(Value):
    path: Path


@dataclass(frozen=True, eq=False)
class Items(Value):
    items: tuple[Lazy, ...] = ()


@dataclass(frozen=True, eq=False)
class Joined(Value):
    """Lists joined by `++`."""

    parts: tuple[Lazy, ...]


@dataclass(frozen=True, eq=False)
class Attrs(Value):
    fields: Mapping[str, Lazy]
    is_open: bool = False
    """It may have more attributes, which cannot be read."""

    def get(self, name: str) -> Value:
        return self.fields[name]() if name in self.fields else Absent(self.place)


@dataclass(frozen=True, eq=False)
class Free(Value):
    """An argument of the file, or an attribute of one: `cudaPackages.cudnn.version`."""

    path: tuple[str, ...]
    default: Lazy | None = None


@dataclass(frozen=True, eq=False)
class Call(Value):
    """A call of a function that is defined elsewhere."""

    function: Value
    args: tuple[Lazy, ...]

    @property
    def name(self) -> str:
        return self.function.path[-1] if isinstance(self.function, Free) else ""


@dataclass(frozen=True, eq=False)
class Override(Value):
    """The `overrideAttrs` of a derivation that is written in the files."""

    base: Call


@dataclass(frozen=True, eq=False)
class Function(Value):
    enter: Callable[[Lazy], Value]


@dataclass(frozen=True, eq=False)
class Choice(Value):
    test: Value
    yes: Lazy
    no: Lazy

    def each(self, function: Callable[[Value], Value]) -> "Choice":
        return Choice(self.place, self.test, self.yes.then(function), self.no.then(function))


@dataclass(frozen=True, eq=False)
class Operation(Value):
    operator: str
    operands: tuple[Lazy, ...]


def choose(place: Expr, test: Value, yes: Lazy, no: Lazy) -> Value:
    if isinstance(test, Const):
        return yes() if test.value else no()
    return Choice(place, test, yes, no)


def with_default(value: Value) -> Value:
    """An argument's default, where it has one."""
    while isinstance(value, Free) and value.default:
        value = value.default()
    return value


def is_unset(value: Value) -> bool:
    return isinstance(value, Absent) or (isinstance(value, Const) and value.value is None)


def otherwise(value: Value, default: Lazy) -> Value:
    if isinstance(value, Choice):
        return value.each(lambda side: otherwise(side, default))
    return default() if isinstance(value, Absent) else value


def items_of(value: Value) -> list[Lazy] | None:
    """The elements of a list that no condition changes."""
    value = with_default(value)
    if isinstance(value, Joined):
        lists = [items_of(part()) for part in value.parts]
        return None if None in lists else [item for items in lists for item in items or ()]
    return list(value.items) if isinstance(value, Items) else None


def attrs_of(value: Value) -> Attrs:
    """Any value as a set. A choice between sets becomes a set of choices."""
    if isinstance(value, Choice):
        place, test, yes, no = value.place, value.test, attrs_of(value.yes()), attrs_of(value.no())
        absent = Lazy.of(Absent(place))
        fields = {
            name: Lazy.of(Choice(place, test, yes.fields.get(name, absent), no.fields.get(name, absent)))
            for name in {**yes.fields, **no.fields}
        }
        return Attrs(place, fields, yes.is_open or no.is_open)
    return value if isinstance(value, Attrs) else Attrs(value.place, {}, is_open=True)


def update_attrs(place: Expr, left: Value, right: Value) -> Attrs:
    """`left // right`."""
    old, new = attrs_of(left), attrs_of(right)

    def over(name: str) -> Lazy:
        if name not in old.fields or isinstance(right, Attrs):
            return new.fields[name]
        return new.fields[name].then(lambda value: otherwise(value, old.fields[name]))

    return Attrs(
        place, {**old.fields, **{name: over(name) for name in new.fields}}, old.is_open or new.is_open
    )


def select(place: Expr, value: Value, name: str) -> Value:
    if isinstance(value, Choice):
        return value.each(lambda side: select(place, side, name))
    if isinstance(value, Attrs) and (name in value.fields or not value.is_open):
        return value.fields[name]() if name in value.fields else Absent(place)
    if isinstance(value, Free):
        default = with_default(value)
        inner = default.fields.get(name) if isinstance(default, Attrs) else None
        return Free(place, (*value.path, name), inner)
    if isinstance(value, Call) and (found := _of_result(place, value, name)):
        return found
    return value if isinstance(value, Absent) or is_throw(value) else Unknown(place, why_unknown(value))


def _of_result(place: Expr, call: Call, name: str) -> Value | None:
    """A builder's or a fetcher's result has the attributes that it was given."""
    given = call.args[-1]()
    if name in {"overrideAttrs", "overridePythonAttrs"} and isinstance(given, Attrs | Function):
        return None if call.function.place.text.endswith(".override") else Override(place, call)
    if isinstance(given, Attrs) and name in given.fields:
        return given.fields[name]()
    return String.of(place, "source") if name == "name" and call.name.startswith("fetchFrom") else None


def is_throw(value: Value) -> bool:
    return isinstance(value, Call) and value.name in {"throw", "abort"}


def why_unknown(value: Value) -> str:
    return value.why if isinstance(value, Unknown) else ""


def apply(place: Expr, function: Value, argument: Lazy) -> Value:
    """Apply a function that is written in the files. A call of any other is kept as it is."""
    if isinstance(function, Function):
        return function.enter(argument)
    if isinstance(function, Choice) and isinstance(function.yes(), Function | Override):
        return function.each(lambda side: apply(place, side, argument))
    if isinstance(function, Call):
        return Call(place, function.function, (*function.args, argument))
    return Call(place, function, (argument,))
