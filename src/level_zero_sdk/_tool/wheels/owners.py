"""Whose this environment is, where it is not for `fix` to change, and what its owner can do."""

import json
import os
import sys
import sysconfig
from collections.abc import Sequence
from importlib.metadata import Distribution
from pathlib import Path

from ..._machine import interpreter, wheels, which
from ..._settings import Environ, text
from .. import host
from . import swap


def refusal(environ: Environ, changed: Sequence[Distribution]) -> str:
    """Why these packages, or this Python, are not for us to change."""
    if is_the_tools_own():
        meant = _meant_environment(environ)
        command = f"`lz-sdk fix --python {interpreter.quoted([meant]) if meant else 'PATH'}`"
        return f"this environment only runs lz-sdk; for the one that has your torch, run {command}"
    is_managed = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED").exists()
    if is_managed and sys.prefix == sys.base_prefix:
        return "this Python is externally managed: make a virtual environment, and fix that"
    for wheel in changed:
        why = _other_owner(wheel)
        if why:
            return f"{wheel.name} {wheel.version} {why}"
    if not os.access(swap.SITES[0], os.W_OK):
        return f"you cannot write to {swap.SITES[0]}: make a virtual environment, and fix that"
    return ""


def is_the_tools_own() -> bool:
    """Whether uv or pipx made this environment to run `lz-sdk` in, and no other was named."""
    if interpreter.callers_command is not None:
        return False
    marks = ("uv-receipt.toml", "pipx_metadata.json")
    is_installed_tool = any(Path(sys.prefix, mark).exists() for mark in marks)
    return interpreter.is_in_uvs_cache() or (is_installed_tool and not host.torch_version())


def _meant_environment(environ: Environ) -> str | None:
    folders = [text(environ, "VIRTUAL_ENV")]
    for top in [Path.cwd(), *Path.cwd().parents]:
        folders += [str(top / ".venv"), str(top / "venv")]
    for folder in folders:
        if Path(folder, "pyvenv.cfg").is_file() and not os.path.samefile(folder, sys.prefix):
            return os.path.abspath(folder)
    others = environ.get("PATH", "").replace(sysconfig.get_path("scripts"), "")
    return text(environ, "CONDA_PREFIX") or which({**environ, "PATH": others}, "python", "python3")


def _other_owner(wheel: Distribution) -> str:
    installed_by = _installed_by(wheel)
    conda_name = "pytorch" if wheel.name == "torch" else wheel.name
    release = wheel.version.partition("+")[0]
    conda_records = Path(sys.prefix, "conda-meta").glob(f"{conda_name}-{release}-*.json")
    if installed_by == "conda" or any(conda_records):
        return "belongs to conda: remove it with conda first, or use a new environment"
    origin = json.loads(wheel.read_text("direct_url.json") or "{}")
    is_own_build = wheel.name == "torch" and "+git" in wheel.version
    if "dir_info" in origin or "vcs_info" in origin or is_own_build:
        return "was built from source: build it with XPU support, or use a new environment"
    is_debians = installed_by in ("debian", "dpkg", "apt", "rpm")
    if is_debians or (not wheel.read_text("RECORD") and sys.prefix == sys.base_prefix):
        return "belongs to the distribution: make a virtual environment, and fix that"
    site = wheels.site_of(wheel)
    # Another vendor's Triton further down the path is hidden by the one that is installed here.
    places = [Path(folder).resolve() for folder in sys.path]
    is_below = site in places and swap.SITES[0] in places[: places.index(site)]
    if site not in swap.SITES and not (is_below and wheel.name in wheels.OTHER_TRITONS):
        return (
            f"is in {site}, outside this environment's own {swap.SITES[0]}: "
            "uninstall it there, or use a virtual environment that does not see that folder"
        )
    return ""


def _installed_by(wheel: Distribution) -> str:
    return (wheel.read_text("INSTALLER") or "").strip().lower()
