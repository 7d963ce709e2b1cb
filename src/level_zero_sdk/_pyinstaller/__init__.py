"""Tells PyInstaller what to collect of this package, and to arm it when the application starts."""

import os


def hook_folders() -> list[str]:
    """Return this folder. PyInstaller asks through the entry point `pyinstaller40`."""
    return [os.path.dirname(__file__)]
