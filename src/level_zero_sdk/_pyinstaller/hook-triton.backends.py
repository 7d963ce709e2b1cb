"""Brings this package into an application that has Triton, though no code of its own imports it."""

hiddenimports = ["level_zero_sdk"]
