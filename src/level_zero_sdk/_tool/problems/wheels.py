"""Declares the problems of installing torch and Triton, and of importing torch."""

from ..._explain.wheels import MSVC_RUNTIME, WITHOUT_XPU

__all__ = ["MSVC_RUNTIME", "WITHOUT_XPU"]
