"""pip or uv, for this Python: whether it may change a package, and the commands that do."""

import json
import os
import sys
import sysconfig
from collections.abc import Sequence
from importlib.metadata import Distribution
from pathlib import Path

from ..._machine import packages, which
from ..._settings import Environ, text
from ..remedy import Command

_NOT_CACHED = "uv could not keep every file in its cache, so it downloads those again"


def uv(environ: Environ) -> str | None:
    """`uv run` and `uvx` name themselves in UV."""
    beside = os.path.join(sysconfig.get_path("scripts"), "uv")
    return which(environ, text(environ, "UV"), "uv", beside)


def pip_command(environ: Environ, verb: str) -> list[str]:
    """Both name this Python. Left to itself, uv would choose one by its own rules."""
    if packages.folder("pip") is None and uv(environ):
        return [str(uv(environ)), "pip", verb, "--python", sys.executable]
    return [sys.executable, *(["-s"] if sys.flags.no_user_site else []), "-m", "pip", verb]


def commands(
    environ: Environ, wanted: Sequence[str], links: Sequence[str], removed: Sequence[str], to: Path
) -> list[Command]:
    """Only what `links` lists comes from there. All else comes from the user's own index.

    An installer downloads everything before it changes anything. Where packages must be removed
    first, the download to the folder `to` comes before that.
    """
    sources = [word for link in links for word in ("--find-links", link)]
    install = pip_command(environ, "install")
    uninstall = pip_command(environ, "uninstall")
    if not removed:
        return [Command([*install, *sources, *wanted])]
    if packages.folder("pip"):
        return [
            Command([*pip_command(environ, "download"), "--dest", str(to), *sources, *wanted]),
            Command([*uninstall, "-y", *removed]),
            Command([*install, "--no-index", "--find-links", str(to), *wanted]),
        ]
    return [  # uv has no `download`, but an install into a scratch folder fills its cache.
        Command([*install, "--target", str(to), *sources, *wanted]),
        Command([*uninstall, *removed]),
        Command([*install, "--offline", *sources, *wanted], {1: _NOT_CACHED, 2: _NOT_CACHED}),
        Command([*install, *sources, *wanted]),
    ]


def refusal(environ: Environ, changed: Sequence[Distribution]) -> str:
    """Why these packages, or this Python, are not for us to change."""
    is_managed = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED").exists()
    if is_managed and sys.prefix == sys.base_prefix:
        return "this Python is externally managed: make a virtual environment, and fix that"
    for wheel in changed:
        why = _other_owner(wheel)
        if why:
            return f"{wheel.name} {wheel.version} {why}"
    if packages.folder("pip") is None and uv(environ) is None:
        return "this Python has no pip, and there is no uv on PATH: install one of them first"
    return ""


def _other_owner(wheel: Distribution) -> str:
    installer = (wheel.read_text("INSTALLER") or "").strip().lower()
    conda_name = "pytorch" if wheel.name == "torch" else wheel.name
    conda_records = Path(sys.prefix, "conda-meta").glob(f"{conda_name}-{_release(wheel)}-*.json")
    if installer == "conda" or any(conda_records):
        return "belongs to conda: remove it with conda first, or use a new environment"
    origin = json.loads(wheel.read_text("direct_url.json") or "{}")
    if (
        "dir_info" in origin
        or "vcs_info" in origin
        or (wheel.name == "torch" and "+git" in wheel.version)
    ):
        return "was built from source: build it with XPU support, or use a new environment"
    if installer in ("debian", "dpkg", "apt", "rpm") or not wheel.read_text("RECORD"):
        return "belongs to the distribution: make a virtual environment, and fix that"
    if not os.access(str(wheel.locate_file("")), os.W_OK):
        return f"is in {wheel.locate_file('')}, which only its owner can change"
    return ""


def _release(wheel: Distribution) -> str:
    return wheel.version.partition("+")[0]
