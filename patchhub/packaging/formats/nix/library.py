"""The functions of `lib` and `builtins` that lists of patches and scripts are built with."""

from collections.abc import Callable
from functools import partial

from patchhub.packaging.formats.nix.strings import literal
from patchhub.packaging.formats.nix.syntax import Expr
from patchhub.packaging.formats.nix.values import (
    Attrs,
    Call,
    Choice,
    Items,
    Joined,
    Lazy,
    PathValue,
    String,
    Value,
    apply,
    attrs_of,
    choose,
    is_unset,
    items_of,
    update_attrs,
    with_default,
)


def call(place: Expr, function: Value, argument: Lazy) -> Value:
    value = apply(place, function, argument)
    if (
        isinstance(value, Call)
        and value.place is place
        and (known := _KNOWN.get((value.name, len(value.args))))
    ):
        return known(place, *value.args) or value
    return value


def _optional(place: Expr, test: Lazy, item: Lazy) -> Value:
    return choose(place, test(), Lazy.of(Items(place, (item,))), Lazy.of(Items(place)))


def _or_empty(empty: Callable[[Expr], Value], place: Expr, test: Lazy, value: Lazy) -> Value:
    return choose(place, test(), value, Lazy.of(empty(place)))


def _map(place: Expr, function: Lazy, values: Lazy) -> Value | None:
    def over(value: Value) -> Value:
        if isinstance(value, Choice):
            return value.each(over)
        if isinstance(value, Joined):
            return Joined(place, tuple(part.then(over) for part in value.parts))
        if isinstance(value, Items):
            return Items(
                place, tuple(Lazy(it.place, partial(call, it.place, function(), it)) for it in value.items)
            )
        return value

    return over(with_default(values()))


def _concat(place: Expr, lists: Lazy) -> Value | None:
    items = items_of(lists())
    return None if items is None else Joined(place, tuple(items))


def _concat_strings(place: Expr, separator: Lazy | None, texts: Lazy) -> Value | None:
    items = items_of(texts())
    if items is None:
        return None
    return String(
        place, tuple(part for item in items for part in (separator, item) if part)[bool(separator) :]
    )


def _default_to(_: Expr, default: Lazy, value: Lazy) -> Value:
    return default() if is_unset(with_default(value())) else value()


def _without(place: Expr, attrs: Lazy, names: Lazy) -> Value | None:
    items, found = items_of(names()), attrs_of(attrs())
    gone = {literal(item()) for item in items or ()}
    if items is None or None in gone:
        return None
    return Attrs(place, {name: it for name, it in found.fields.items() if name not in gone}, found.is_open)


def _path(_: Expr, arguments: Lazy) -> Value | None:
    given = attrs_of(arguments())
    return path if isinstance(path := given.get("path"), PathValue) else None


def _files(place: Expr, folder: Lazy) -> Value | None:
    top = folder()
    found = place.document.workspace.files.files_under(top.path) if isinstance(top, PathValue) else None
    return None if found is None else Items(place, tuple(Lazy.of(PathValue(place, path)) for path in found))


_KNOWN: dict[tuple[str, int], Callable[..., Value | None]] = {
    ("optional", 2): _optional,
    ("optionals", 2): partial(_or_empty, Items),
    ("optionalString", 2): partial(_or_empty, String),
    ("optionalAttrs", 2): partial(_or_empty, lambda place: Attrs(place, {})),
    ("singleton", 1): lambda place, item: Items(place, (item,)),
    ("map", 2): _map,
    ("forEach", 2): lambda place, values, function: _map(place, function, values),
    ("concatLists", 1): _concat,
    ("flatten", 1): _concat,
    ("concatStrings", 1): lambda place, texts: _concat_strings(place, None, texts),
    ("concatStringsSep", 2): _concat_strings,
    ("defaultTo", 2): _default_to,
    ("removeAttrs", 2): _without,
    ("mergeAttrs", 2): lambda place, left, right: update_attrs(place, left(), right()),
    ("path", 1): _path,
    ("listFilesRecursive", 1): _files,
    **dict.fromkeys([("makeOverridable", 1), ("lowPrio", 1), ("hiPrio", 1)], lambda _, value: value()),
    ("warnIf", 3): lambda *args: args[-1](),
    ("throwIf", 3): lambda *args: args[-1](),
    ("throwIfNot", 3): lambda *args: args[-1](),
}
