"""A cache that lives as long as the object that it belongs to."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar, TypeVarTuple, cast

_Owner = TypeVar("_Owner")
_Args = TypeVarTuple("_Args")
_Answer = TypeVar("_Answer")


def memoize(work: Callable[[_Owner, *_Args], _Answer]) -> Callable[[_Owner, *_Args], _Answer]:
    """Like `functools.cache`, but the results are stored on the first argument, and freed with it."""
    name = f"{work.__module__}.{work.__qualname__}"

    @wraps(work)
    def recall(owner: _Owner, *args: *_Args) -> _Answer:
        known: dict[object, _Answer] = vars(owner).setdefault(name, {})
        if args not in known:
            known[args] = work(owner, *args)
        return known[args]

    return cast("Callable[[_Owner, *_Args], _Answer]", recall)
