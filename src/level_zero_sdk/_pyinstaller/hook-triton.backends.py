"""Adds this package to an application that uses Triton, even if nothing imports it."""

hiddenimports = ["level_zero_sdk"]
