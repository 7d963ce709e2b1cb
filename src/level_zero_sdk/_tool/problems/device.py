"""Declares the problems of the GPU: whether programs see one, and what its driver refuses."""

from ..._explain.device import (
    JOIN_RENDER,
    KERNEL_COMPILER_MISSING,
    NO_DEVICE,
    OCLOC_MISSING,
    OPENCL_MISSING,
)
from ..._machine.advice import for_system

__all__ = ["KERNEL_COMPILER_MISSING", "NO_DEVICE", "OCLOC_MISSING", "OPENCL_MISSING"]


def join_render() -> str:
    """Say how this user gets permission to open the GPU."""
    return for_system(JOIN_RENDER)
