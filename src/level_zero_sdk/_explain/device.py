"""Stands in for `_tool/problems/device.py` until its last user has moved."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    device = import_module("level_zero_sdk._tool.problems.device")
    return device.join_render() if name == "JOIN_RENDER" else getattr(device, name)
