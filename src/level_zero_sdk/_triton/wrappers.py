"""The objects in which Triton holds a loaded helper. Each unloads its library when it is freed."""

import traceback


def file_of(wrapper: object) -> str | None:
    return getattr(getattr(wrapper, "shared_library", None), "_name", None)


def keep_loaded(wrapper: object) -> None:
    kind = type(wrapper)
    if hasattr(kind, "__del__"):
        wrapper.__class__ = type(kind.__name__, (kind,), {"__del__": lambda _: None})


def silence(error: BaseException | None) -> None:
    """One whose library did not load would print a traceback of its own when it is freed."""
    while error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_name == "__init__":
                wrapper = frame.f_locals.get("self")
                if getattr(wrapper, "__dict__", None) == {}:
                    keep_loaded(wrapper)
        error = error.__cause__
