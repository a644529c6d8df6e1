"""`mkManyVariants`: one builder, called with each set of arguments in a table."""

from functools import partial

from patchhub.packaging.formats.nix.conditions import Terms
from patchhub.packaging.formats.nix.evaluate import call_package, imported
from patchhub.packaging.formats.nix.syntax import Expr
from patchhub.packaging.formats.nix.values import (
    Attrs,
    Call,
    Free,
    Function,
    Lazy,
    Operation,
    Value,
    apply,
    attrs_of,
)


def expand_variants(value: Value) -> Value:
    """The variants that have a version of their own, by name, and the default one under the empty name.

    The arguments that a variant leaves out stay unknown, so the other variants' switches become conditions.
    """
    if not (isinstance(value, Call) and value.name == "mkManyVariants"):
        return value
    place, given = value.place, attrs_of(value.args[0]())
    table = attrs_of(call_package(imported(given.get("variants")), Attrs(place, {})))
    default = attrs_of(apply(place, given.get("defaultSelector"), Lazy.of(table)))
    builder = imported(given.get("genericBuilder"))
    if "version" not in default.fields or not isinstance(builder, Function):
        return value

    def build(variant: Attrs) -> Value:
        version = variant.fields["version"]
        arguments = {**default.fields, **variant.fields, **_comparisons(place, version)}
        function = builder.enter(Lazy.of(Attrs(place, arguments, is_open=True)))
        return call_package(Terms(version()).today(function), Attrs(place, {}))

    variants = {name: attrs_of(it()) for name, it in table.fields.items()} | {"": default}
    return Attrs(
        place,
        {name: Lazy(place, partial(build, it)) for name, it in variants.items() if "version" in it.fields},
    )


def _comparisons(place: Expr, version: Lazy) -> dict[str, Lazy]:
    def test(name: str, *bound: Lazy) -> Lazy:
        return Lazy.of(Call(place, Free(place, (name,)), (version, *bound)))

    def between(lower: Lazy) -> Value:
        at_least = test("versionAtLeast", lower)
        return Function(place, lambda upper: Operation(place, "&&", (at_least, test("versionOlder", upper))))

    return {
        "packageOlder": test("versionOlder"),
        "packageAtLeast": test("versionAtLeast"),
        "packageBetween": Lazy.of(Function(place, between)),
    }
