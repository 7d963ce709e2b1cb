"""Checks whether this process must be restarted because torch or Triton was replaced.

This is common in a notebook. The files on disk, and any new process, then have the new package,
but this process still uses the old package that it imported.
"""

import sys

from .._system import packages
from . import torch_and_triton
from .facts import Facts, Result
from .sdk import RESTART


def check_torch(facts: Facts) -> Result:
    """Check the installed torch, and that this process has not imported a different version."""
    installed = packages.read_constant("torch", "version.py", "__version__")
    imported = _read_imported_version("torch.version") or _read_imported_version("torch")
    return _fail_if_replaced(torch_and_triton.check_torch(facts), "torch", imported, installed)


def check_triton(facts: Facts) -> Result:
    """Check the installed Triton, and that this process has not imported a different Triton."""
    result = torch_and_triton.check_triton(facts)
    # NVIDIA's Triton and Intel's Triton have the same version numbers, but different backends.
    backends = getattr(sys.modules.get("triton.backends"), "backends", None)
    imported_nvidias = isinstance(backends, dict) and backends.keys() == {"amd", "nvidia"}
    if result.status == "ok" and imported_nvidias:
        detail = "This process still uses a Triton that does not support Intel GPUs."
        return Result("failure", detail, RESTART)
    installed = packages.read_constant("triton", "__init__.py", "__version__")
    return _fail_if_replaced(result, "Triton", _read_imported_version("triton"), installed)


def _read_imported_version(module: str) -> str:
    """Return a module's `__version__`, or "" if this process has not imported the module."""
    return str(getattr(sys.modules.get(module), "__version__", ""))


def _fail_if_replaced(result: Result, name: str, imported: str, installed: str) -> Result:
    """Return a failure that advises a restart if a package's two versions differ, else `result`.

    An existing failure is kept, because a restart does not fix a broken installation.
    """
    if result.status == "failure" or not imported or not installed or imported == installed:
        return result
    detail = f"This process still uses {name} {imported}, but {installed} is installed now."
    return Result("failure", detail, RESTART)
