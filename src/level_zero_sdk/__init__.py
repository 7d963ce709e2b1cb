"""Finds or fetches the Level Zero SDK that Intel's Triton compiles against."""

from __future__ import annotations

from ._errors import SdkError
from ._sdk import Sdk

__all__ = ["Sdk", "SdkError", "activate", "ensure", "find"]
__version__ = "0.1.0"


def find(version: str | None = None) -> Sdk | None:
    """Return the SDK that is already on this machine, or None. No network, no write."""
    from . import _resolve, _search

    return _resolve.find(_search.Search.from_environment(version))


def ensure(version: str | None = None) -> Sdk:
    """Return an SDK, fetching it if needed. `version` asks for that release and no other."""
    from . import _resolve, _search

    return _resolve.ensure(_search.Search.from_environment(version))


def activate(version: str | None = None) -> Sdk:
    """Ensure an SDK, then update `os.environ` so that Triton can build against it."""
    from . import _activate, _search

    return _activate.activate(_search.Search.from_environment(version))
