"""`lz-sdk`: words in, text out. The only code that prints, asks or exits."""

from .program import main

__all__ = ["main"]
