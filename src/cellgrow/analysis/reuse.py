"""Work that several parts of one answer need is done once.

Nothing is kept between calls of a verb, as a result may be edited in between, and holds much memory.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, Concatenate

# Each value is kept with its source, so that no other object can take the source's id.
_kept: ContextVar[dict[Hashable, tuple[object, Any]] | None] = ContextVar("kept", default=None)


@contextmanager
def reusing() -> Iterator[None]:
    """Until the outermost such block ends, `reused` functions keep their values. It can decorate, too."""
    kept = _kept.get()
    token = _kept.set({} if kept is None else kept)
    try:
        yield
    finally:
        _kept.reset(token)


def reused[Source, **Rest, Value](
    function: Callable[Concatenate[Source, Rest], Value],
) -> Callable[Concatenate[Source, Rest], Value]:
    """Within `reusing`, compute it once for the very same source and equal further arguments.

    Its callers share the value, so they must not change it.
    """

    @wraps(function)
    def once(source: Source, /, *args: Rest.args, **kwargs: Rest.kwargs) -> Value:
        if (kept := _kept.get()) is None:
            return function(source, *args, **kwargs)
        key = function, id(source), args, tuple(kwargs.items())
        if key not in kept:
            kept[key] = source, function(source, *args, **kwargs)
        return kept[key][1]

    return once
