"""Tells PyInstaller which files of this package to collect, and to call `arm()` at start-up."""

import os


def hook_folders() -> list[str]:
    """Return the folder with our hooks. PyInstaller calls this through `pyinstaller40`."""
    return [os.path.dirname(__file__)]
