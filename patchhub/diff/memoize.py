"""A cache that lives as long as the object that it belongs to."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar, TypeVarTuple, cast

_Owner = TypeVar("_Owner")
_Args = TypeVarTuple("_Args")
_Result = TypeVar("_Result")


def memoize(function: Callable[[_Owner, *_Args], _Result]) -> Callable[[_Owner, *_Args], _Result]:
    """Like `functools.cache`, but the results are stored on the first argument, and freed with it."""
    name = f"{function.__module__}.{function.__qualname__}"

    @wraps(function)
    def cached(owner: _Owner, *args: *_Args) -> _Result:
        known: dict[object, _Result] = vars(owner).setdefault(name, {})
        if args not in known:
            known[args] = function(owner, *args)
        return known[args]

    return cast("Callable[[_Owner, *_Args], _Result]", cached)
