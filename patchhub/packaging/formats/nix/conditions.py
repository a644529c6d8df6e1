"""Nix's tests as conditions over named axes. A test that cannot be read becomes a flag of its own."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from patchhub.conditions.logic import at_version, both, either, negate
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import (
    ALWAYS,
    NEVER,
    VERSION,
    All,
    Comparison,
    Condition,
    Contains,
    Flag,
    Not,
)
from patchhub.conditions.versions import COMPARE, SCHEMES
from patchhub.errors import InputError
from patchhub.packaging.formats.nix.strings import literal
from patchhub.packaging.formats.nix.syntax import Expr
from patchhub.packaging.formats.nix.values import (
    Call,
    Choice,
    Const,
    Free,
    Lazy,
    Operation,
    String,
    Value,
    is_throw,
    is_unset,
    items_of,
    with_default,
)

NIX = SCHEMES["nix"]

_CUDA_FLAG = re.compile(r"(?i)cuda_?support|(?:enable|with|use)_?cuda|cudaEnabled")
_CUDA_WIDTHS = {
    "cudaMajorVersion": 1,
    "cudaMajorMinorVersion": 2,
    "cudaVersion": 2,
    "cudaMajorMinorPatchVersion": 3,
}
_WIDTHS = {"cuda": 2, "python": 2}
_HOLDER = re.compile(r"(?i).*stdenv.*|hostPlatform|cudaPackages|pkgs|config|args|inputs")
_ORDERS = {"versionAtLeast": ">=", "versionOlder": "<"}
_MIRRORED = {">=": "<=", "<=": ">=", "<": ">", ">": "<", "==": "=="}


def kebab_case(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", text).lower()))


def _axis_name(path: tuple[str, ...]) -> str:
    """`stdenv.hostPlatform.isDarwin` is `is-darwin`; `stdenv.buildPlatform.isDarwin`, `build-is-darwin`."""
    if _CUDA_FLAG.fullmatch(path[-1]):
        return "cuda"
    kept = [name for name in path[:-1] if not _HOLDER.fullmatch(name)]
    return kebab_case("-".join(name.removesuffix("Platform") for name in (*kept, path[-1])))


@dataclass(frozen=True)
class _Axis:
    name: str
    width: int = 0
    """How many numbers of its version Nix sees; 0 for all."""


class Terms:
    """Reads the tests and texts of one derivation, whose `version` and `src` are the given values."""

    def __init__(self, version: Value | None = None, source: Value | None = None) -> None:
        self.version, self.source = version, source
        self.current = literal(version) if version else None
        self.flags: dict[str, Expr] = {}
        """The tests that could not be read, by the flags that stand for them."""
        self._made: dict[Value, str] = {}

    def branches(self, value: Value, when: Condition = ALWAYS) -> Iterator[tuple[Condition, Value]]:
        """Each thing that a value may be, with the condition for it."""
        if not isinstance(value, Choice):
            yield when, value
            return
        test = self.condition(value.test)
        for side, holds in ((value.yes, test), (value.no, negate(test))):
            if (narrower := _narrowed(when, holds)) != NEVER:
                yield from self.branches(side(), narrower)

    def today(self, value: Value) -> Value:
        """The value for the version that the file has now, and the defaults of its arguments."""
        value = with_default(value)
        while isinstance(value, Choice):
            test = self.condition(value.test)
            test = at_version(test, self.current, NIX) if self.current else test
            if test not in {ALWAYS, NEVER}:
                break
            value = with_default(value.yes() if test == ALWAYS else value.no())
        return value

    def text(self, value: Value) -> str | None:
        return literal(value, self.today)

    def pattern(self, value: Value, mark: str) -> str | None:
        """The text, with `mark` wherever the version itself is used."""

        def settle(it: Value) -> Value:
            if it is self.version or (it := self.today(it)) is self.version:
                return String.of(it.place, mark)
            made = self.text(it) if isinstance(it, Call) else None  # a function gets the real version
            return it if made is None else String.of(it.place, made)

        return literal(value, settle)

    def fixed(self, value: Value) -> str | None:
        """The text, if neither the version nor an argument can change it."""
        return literal(value, lambda it: Free(it.place, (VERSION,)) if it is self.version else it)

    def condition(self, value: Value) -> Condition:
        try:
            found = self._read(value)
            if found is not None and found != NEVER:
                parse(str(found), NIX.name)
        except InputError:
            found = None
        return self._flag(value) if found is None else found

    def _flag(self, value: Value) -> Flag:
        if value not in self._made:
            text = " ".join(value.place.text.split())
            if value.place in self.flags.values():  # one test in a function, called with other arguments
                text += str(len(self._made))
            words = kebab_case(re.sub(r"\b(?:lib|builtins|stdenv|hostPlatform)\.", "", text))[:32].strip("-")
            self._made[value] = f"nix-{words}-{hashlib.sha256(text.encode()).hexdigest()[:4]}"
            self.flags.setdefault(self._made[value], value.place)
        return Flag(self._made[value])

    def _read(self, value: Value) -> Condition | None:
        if isinstance(value, Const):
            return ALWAYS if value.value else NEVER
        if isinstance(value, Free):
            return Flag(_axis_name(value.path))
        if isinstance(value, Choice):
            sides = [(when, self.condition(it)) for when, it in self.branches(value) if not is_throw(it)]
            same = {side for _, side in sides}
            return same.pop() if len(same) == 1 else either(*(both(*side) for side in sides))
        if isinstance(value, Operation):
            return self._operation(value.operator, [operand() for operand in value.operands])
        return self._call(value, [argument() for argument in value.args]) if isinstance(value, Call) else None

    def _operation(self, operator: str, operands: list[Value]) -> Condition | None:
        if operator in {"==", "!="}:
            equal = self._compare(operands[0], "==", operands[1])
            return negate(equal) if equal and operator == "!=" else equal
        if operator not in {"!", "&&", "||", "->"}:
            return None
        first, *rest = map(self.condition, operands)
        first = negate(first) if operator in {"!", "->"} else first
        return both(first, *rest) if operator == "&&" else either(first, *rest)

    def _call(self, call: Call, args: list[Value]) -> Condition | None:
        if call.name in _ORDERS and len(args) == 2:
            return self._compare(args[0], _ORDERS[call.name], args[1])
        if (short := re.fullmatch(r"([a-z]+)(AtLeast|Older)", call.name)) and len(args) == 1:
            bound = self.fixed(args[0])
            axis = _Axis(short[1], _WIDTHS.get(short[1], 0))
            return (
                _bounded(axis, _ORDERS[f"version{short[2]}"], bound)
                if bound and axis.name != VERSION
                else None
            )
        if call.name != "elem" or len(args) != 2:
            return None
        if isinstance(args[1], Free):
            member = self.fixed(args[0])
            return Contains(_axis_name(args[1].path), member) if member else None
        items = items_of(args[1])
        tests = [self._compare(args[0], "==", item()) for item in items or ()]
        return None if items is None or None in tests else either(*filter(None, tests))

    def _compare(self, left: Value, op: str, right: Value) -> Condition | None:
        for one, way, other in ((left, op, right), (right, _MIRRORED[op], left)):
            if isinstance(one, Choice) and one is not self.version:
                sides = [(when, self._compare(it, way, other)) for when, it in self.branches(one)]
                known = [(when, side) for when, side in sides if side]
                same = {side for _, side in known}
                if len(known) < len(sides):
                    return None
                return same.pop() if len(same) == 1 else either(*(both(*side) for side in known))
        return self._compare_plain(left, op, right)

    def _compare_plain(self, left: Value, op: str, right: Value) -> Condition | None:
        texts = self.fixed(left), self.fixed(right)
        if texts[0] is not None and texts[1] is not None:
            if op != "==" and not (NIX.valid(texts[0]) and NIX.valid(texts[1])):
                return None
            holds = texts[0] == texts[1] if op == "==" else COMPARE[op](NIX.key(texts[0]), NIX.key(texts[1]))
            return ALWAYS if holds else NEVER
        for one, way, other, text in ((left, op, right, texts[1]), (right, _MIRRORED[op], left, texts[0])):
            if (axis := self._axis(one)) and text is not None:
                return _bounded(axis, way, text)
            if (
                isinstance(one, Free)
                and isinstance(other, Const)
                and op == "=="
                and type(other.value) is not int
            ):
                flag = Flag(_axis_name(one.path))
                return flag if other.value else Not(flag)
        platforms = {it.path[-1] for it in (left, right) if isinstance(it, Free)}
        if platforms == {"hostPlatform", "buildPlatform"}:
            return Not(Flag("cross"))
        return ALWAYS if is_unset(left) and is_unset(right) else None

    def _axis(self, value: Value) -> _Axis | None:
        if value is self.version:
            return _Axis(VERSION)
        if isinstance(value, String) and len(value.parts) == 1 and isinstance(value.parts[0], Lazy):
            return self._axis(value.parts[0]())
        if isinstance(value, Call) and len(value.args) == 1:
            inner, width = self._axis(value.args[0]()), {"major": 1, "majorMinor": 2}.get(value.name)
            if inner and width:
                return _Axis(inner.name, min(width, inner.width or width))
            return inner if value.name in {"getName", "getVersion"} else None
        return _argument_axis(value.path) if isinstance(value, Free) else None


def _argument_axis(path: tuple[str, ...]) -> _Axis | None:
    if path[-1] in _CUDA_WIDTHS:
        return _Axis("cuda", _CUDA_WIDTHS[path[-1]])
    if path[-1] == "pythonVersion":
        return _Axis("python", 2)
    name = _axis_name(path[:-1] if path[-1] in {"version", "pname"} and path[1:] else path)
    if name == VERSION:  # an argument of that name which is not the package's version
        return None
    return _Axis("cuda", 3) if name == "cudatoolkit" else _Axis(name, 4 if name == "cudnn" else 0)


def _bounded(axis: _Axis, op: str, bound: str) -> Condition | None:
    """Nix ranks 12.8 below 12.8.0, while on an axis 12.8 stands for every version that it begins."""
    if axis == _Axis(VERSION):
        return Comparison(VERSION, op, bound)
    if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,12})*", bound):
        return Comparison(axis.name, op, bound) if op == "==" and not axis.width else None
    numbers = bound.split(".")
    if not axis.width:
        return Comparison(axis.name, op, bound if op in {">=", "<"} else f"{bound}.0")
    if op == "==":
        if len(numbers) != axis.width:
            return NEVER
        return Comparison(axis.name, op, f"{bound}.*" if axis.name == VERSION else bound)
    if len(numbers) > axis.width or (len(numbers) == axis.width and op in {">", "<="}):
        bound = ".".join([*numbers[: axis.width - 1], str(int(numbers[axis.width - 1]) + 1)])
    return Comparison(axis.name, ">=" if ">" in op else "<", bound)


def _narrowed(when: Condition, test: Condition) -> Condition:
    """Both conditions, less what the test makes needless: `cuda == 13.0` needs no `not cuda == 12.9`."""

    def needless(part: Condition) -> bool:
        return (
            isinstance(test, Comparison)
            and isinstance(part, Not)
            and isinstance(part.part, Comparison)
            and (part.part.axis, part.part.op, test.op) == (test.axis, "==", "==")
            and not (test.value.startswith(part.part.value) or part.part.value.startswith(test.value))
        )

    parts = when.parts if isinstance(when, All) else (when,)
    return NEVER if negate(test) in parts else both(*(part for part in parts if not needless(part)), test)
