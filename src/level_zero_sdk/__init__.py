"""Gets `torch.compile` working on an Intel GPU: finds or downloads what Intel's Triton needs.

Nothing is imported until a name is used. The hook loads modules of this package inside other
people's imports, and must not pay for the public functions there.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._api import activate, arm, doctor, ensure, explain, find, has_intel_gpu
    from ._errors import SdkError
    from ._results import Check, Finding
    from ._sdk import Sdk
else:  # Hidden from type checkers, which would take any name for one of ours.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _api

        return getattr(_api, name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]


__all__ = [
    "Check",
    "Finding",
    "Sdk",
    "SdkError",
    "activate",
    "arm",
    "doctor",
    "ensure",
    "explain",
    "find",
    "has_intel_gpu",
]
__version__ = "0.6.0"
