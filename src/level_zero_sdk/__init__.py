"""Finds or fetches the Level Zero SDK that Intel's Triton compiles against."""

from ._api import activate, doctor, ensure, explain, find
from ._errors import SdkError
from ._values import Check, Finding, Sdk

__all__ = ["Check", "Finding", "Sdk", "SdkError", "activate", "doctor", "ensure", "explain", "find"]
__version__ = "0.4.0"
