"""Checks that `fix` may change this environment and its packages. Raises CannotChange if not."""

import json
import os
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from importlib.metadata import Distribution
from pathlib import Path

from .._advice import FIX, advise, local
from .._settings import Environ, text
from .._system import distributions, installed_torch, installed_triton
from .._system.paths import which
from . import CannotChange, conda, environment
from .environment import PLATLIB, PURELIB, SITES

_USE_A_VENV = advise("Create a virtual environment, and install torch there")
_USE_A_NEW_ENVIRONMENT = advise("Use a new environment")


def check_environment(environ: Environ, replaced: Sequence[Distribution]) -> None:
    """Raise CannotChange unless `fix` may install packages here, and replace the given ones."""
    if is_tool_environment():
        command = [*FIX, "--python", _guess_user_environment(environ) or "PATH"]
        raise CannotChange(
            "This environment exists only to run lz-sdk.",
            advise("Name the environment that has your torch", command),
        )
    is_managed = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED").exists()
    if is_managed and sys.prefix == sys.base_prefix:
        raise CannotChange("This Python is externally managed.", _USE_A_VENV)
    for distribution in replaced:
        _check_installer(distribution)
        _check_site(distribution)
    if not os.access(SITES[0], os.W_OK):
        raise CannotChange(f"You have no permission to write to {SITES[0]}.", _USE_A_VENV)

    # Two levels of folders are quick to check. The swap checks the rest before its first rename.
    folders = set()
    for distribution in replaced:
        site = distributions.find_site(distribution)
        if site in SITES:
            names = distributions.list_files(distribution)
            tops = {"/".join(name.split("/")[:-1][:2]) for name in names}
            folders |= {environment.join(site, top) for top in tops if ".." not in top}
    check_folders(folders)


def is_tool_environment() -> bool:
    """Return whether uv or pipx created this environment only to run `lz-sdk`, as `uvx` does."""
    if local.callers_command is not None:  # The user chose this environment with --python.
        return False
    if local.is_in_uv_cache():
        return True
    receipts = ("uv-receipt.toml", "pipx_metadata.json")
    has_receipt = any(Path(sys.prefix, name).exists() for name in receipts)
    return has_receipt and not installed_torch.read_version()


def _guess_user_environment(environ: Environ) -> str | None:
    """Return the active environment, a nearby `.venv` or `venv`, or another Python on PATH."""
    folders = [text(environ, "VIRTUAL_ENV")]
    for top in [Path.cwd(), *Path.cwd().parents]:
        folders += [str(top / ".venv"), str(top / "venv")]
    for folder in folders:
        if Path(folder, "pyvenv.cfg").is_file() and not os.path.samefile(folder, sys.prefix):
            return os.path.abspath(folder)
    others = environ.get("PATH", "").replace(sysconfig.get_path("scripts"), "")
    return text(environ, "CONDA_PREFIX") or which({**environ, "PATH": others}, "python", "python3")


def _check_installer(distribution: Distribution) -> None:
    """Raise CannotChange if a package came from conda, a source build or the operating system."""
    name, version = distribution.name, distribution.version
    installer = (distribution.read_text("INSTALLER") or "").strip().lower()
    conda_name = "pytorch" if name == "torch" else name
    conda_files = conda.META.glob(f"{conda_name}-{version.partition('+')[0]}-*.json")
    if installer == "conda" or any(conda_files):
        advice = advise(f"Remove {conda_name} with conda first") + _USE_A_NEW_ENVIRONMENT
        raise CannotChange(f"The installed {name} {version} belongs to conda.", advice)

    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if "dir_info" in origin or "vcs_info" in origin or (name == "torch" and "+git" in version):
        advice = advise(f"Build {name} with XPU support") + _USE_A_NEW_ENVIRONMENT
        raise CannotChange(f"The installed {name} {version} was built from source.", advice)

    is_unrecorded = not distribution.read_text("RECORD") and sys.prefix == sys.base_prefix
    if installer in ("debian", "dpkg", "apt", "rpm") or is_unrecorded:
        problem = f"The installed {name} {version} belongs to the system's package manager."
        raise CannotChange(problem, _USE_A_VENV)


def _check_site(distribution: Distribution) -> None:
    """Raise CannotChange if a package is in a site-packages folder of another environment.

    Another vendor's Triton there is harmless if this environment's own folder is searched first.
    """
    site = distributions.find_site(distribution)
    if site in SITES:
        return
    search_path = [Path(folder).resolve() for folder in sys.path]
    is_searched_later = site in search_path and SITES[0] in search_path[: search_path.index(site)]
    if is_searched_later and distribution.name in installed_triton.NON_INTEL_NAMES:
        return  # Python will import the Triton that `fix` installs instead.
    raise CannotChange(
        f"The installed {distribution.name} {distribution.version} is in {site}, "
        f"outside this environment's own {SITES[0]}.",
        advise(f"Uninstall {distribution.name} from {site}")
        + advise("Use a virtual environment that does not include that folder"),
    )


def check_folders(folders: Iterable[str]) -> None:
    """Raise CannotChange if one of these folders is read-only, or links out of the environment."""
    sites = [os.path.join(site, "") for site in (PURELIB, PLATLIB, *SITES)]
    real_sites = tuple(environment.identify(site) for site in sites)
    read_only = set()
    for folder in sorted(folders):
        site = next((site for site in sites if folder.startswith(site)), "")
        package = site + folder.removeprefix(site).partition(os.sep)[0] if site else ""
        if site and not environment.identify(os.path.join(folder, "")).startswith(real_sites):
            link = package if os.path.islink(package) else folder
            raise CannotChange(
                f"{link} is a link to {os.path.realpath(link)}, which is outside this environment.",
                advise(f"Fix the environment that {link} points to")
                + advise("Replace the link with a copy"),
            )
        is_needed = os.path.isdir(folder) and not folder.endswith("__pycache__")
        if is_needed and not os.access(folder, os.W_OK):
            if not package:  # Other software shares a folder such as /usr/local/bin.
                raise CannotChange(f"You have no permission to change {folder}.", _USE_A_VENV)
            read_only.add(package)
    if read_only:
        user = getattr(os, "getuid", lambda: 0)()
        chown = ["sudo", "chown", "-R", str(user), *sorted(read_only)]
        raise CannotChange(
            f"You have no permission to change {min(read_only)}. This can happen after `sudo pip`.",
            advise("Make yourself the owner of the packages' folders", chown) + _USE_A_VENV,
        )
