"""Stands in for `_tool/problems/ze_results.py` until its last user has moved."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    return getattr(import_module("level_zero_sdk._tool.problems.ze_results"), name)
