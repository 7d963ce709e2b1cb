"""Lets one thread divert the calls of Triton's `_build` for the length of a block."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps

Function = Callable[..., object]
# Runs in place of `_build`. It gets that function, with the arguments and keywords of the call.
Substitute = Callable[[Function, tuple[object, ...], dict[str, object]], object]


class _ThisThread(threading.local):
    substitute: Substitute | None = None


_this_thread = _ThisThread()


def divertible(build: Function) -> Function:
    """Wrap Triton's `_build`. Outside a `diverted` block, the wrapper only passes the call on."""

    @wraps(build)
    def build_module(*args: object, **kwargs: object) -> object:
        if _this_thread.substitute is None:
            return build(*args, **kwargs)
        return _this_thread.substitute(build, args, kwargs)

    return build_module


@contextmanager
def diverted(substitute: Substitute) -> Iterator[None]:
    """Send this thread's calls of `_build` to the substitute. Other threads are not affected."""
    outer = _this_thread.substitute
    _this_thread.substitute = substitute
    try:
        yield
    finally:
        _this_thread.substitute = outer
