"""Finds out whether this process is older than the packages, as a notebook's kernel often is.

What the checks read on disk, or learn from a new child process, is then not true of this one.
"""

import sys

import _level_zero_sdk_hook as hook

from .. import _settings
from .._system import FROZEN, packages, process
from . import sdk, wheels
from .facts import Facts, Result

_RESTART = "start Python again; in a notebook, restart the kernel"
_SECONDS = 30.0


def check_torch(facts: Facts) -> Result:
    """Check the installed torch, and then that it is the one that this process holds."""
    installed = packages.assigned_string("torch", "version.py", "__version__")
    held = _held_version("torch.version") or _held_version("torch")
    return _unless_replaced(wheels.check_torch(facts), "torch", held, installed)


def check_triton(facts: Facts) -> Result:
    """Check the installed Triton, and then that it is the one that this process holds."""
    result = wheels.check_triton(facts)
    # NVIDIA's Triton and Intel's share their numbers.
    backends = getattr(sys.modules.get("triton.backends"), "backends", None)
    if (
        result.status == "ok"
        and isinstance(backends, dict)
        and backends.keys() == {"amd", "nvidia"}
    ):
        return Result("failure", "this process holds a Triton without Intel's backend", _RESTART)
    installed = packages.assigned_string("triton", "__init__.py", "__version__")
    return _unless_replaced(result, "Triton", _held_version("triton"), installed)


def check_hook(facts: Facts) -> Result:
    """Check that the hook runs. Where only this process lacks it, the cure is a restart."""
    could_have_run = not (FROZEN or sys.flags.no_site or _settings.disabled(facts.environ))
    if could_have_run and hook.SUPPORTED and not hook.armed and _runs_in_a_new_python(facts):
        return Result("failure", "this process started before the hook was installed", _RESTART)
    return sdk.check_hook(facts)


def _held_version(module: str) -> str:
    """Return the version of a module that this process has imported, or else nothing."""
    return str(getattr(sys.modules.get(module), "__version__", ""))


def _unless_replaced(result: Result, name: str, held: str, installed: str) -> Result:
    """Advise a restart if the versions differ, unless what is installed must be mended first."""
    if result.status == "failure" or not held or not installed or held == installed:
        return result
    detail = f"this process still holds {name} {held}, though {installed} is installed now"
    return Result("failure", detail, _RESTART)


def _runs_in_a_new_python(facts: Facts) -> bool:
    flags = ["-B"]
    if sys.flags.no_user_site:
        flags.append("-s")
    question = f"import sys; sys.exit(not sys.modules[{hook.__name__!r}].armed)"
    return process.run([sys.executable, *flags, "-c", question], facts.environ, _SECONDS).code == 0
