"""Lets one thread intercept its calls of Triton's `_build`, which runs the compiler."""

import threading
from collections.abc import Callable
from functools import partial, wraps

# While `this_thread.intercept_build` is set, that function gets this thread's calls of `_build`.
this_thread = threading.local()


def wrap_build(original: Callable[..., object]) -> Callable[..., object]:
    """Wrap Triton's `_build`. Unless this thread has set an interceptor, the call is passed on."""

    @wraps(original)
    def build_module(*args: object, **kwargs: object) -> object:
        intercept = getattr(this_thread, "intercept_build", None)
        if intercept is None:
            return original(*args, **kwargs)
        return intercept(partial(original, *args, **kwargs))

    return build_module
