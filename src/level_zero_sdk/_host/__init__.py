"""What this machine has. Each system's module offers the same names."""

import sys

from .common import Loader

if sys.platform == "win32":
    from .windows import SUPPORTED, find_loader, installed_sdks, library_dir, loaders
else:
    from .linux import SUPPORTED, find_loader, installed_sdks, library_dir, loaders

__all__ = ["SUPPORTED", "Loader", "find_loader", "installed_sdks", "library_dir", "loaders"]
