"""Tells where an environment is not for `fix` to change, and what its owner can do."""

import itertools
import json
import os
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement

from .._advice import local
from .._errors import SdkError
from .._settings import Environ, text
from .._system import advice, host, packages, wheels
from .._system.paths import which
from . import environment, requirements
from .environment import PLATLIB, PURELIB, SITES

_OWN_ENVIRONMENT = "make a virtual environment, and fix that"
# What an XPU torch requires of PyPI, where conda has packages with the same names and files.
_INTELS_LIBRARIES = ("intel-openmp", "mkl", "tbb")
_INTELS_LIBRARIES_FROM = (2, 8)


def refusal(environ: Environ, changed: Sequence[Distribution]) -> str:
    """Say why these packages, or this Python, are not for us to change."""
    if is_the_tools_own():
        command = advice.lz_sdk("fix", "--python", _meant_environment(environ) or "PATH")
        return f"this environment only runs lz-sdk; for the one that has your torch, run {command}"
    is_managed = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED").exists()
    if is_managed and sys.prefix == sys.base_prefix:
        return f"this Python is externally managed: {_OWN_ENVIRONMENT}"
    for wheel in changed:
        why = _other_owner(wheel) or _in_another_site(wheel)
        if why:
            return f"{wheel.name} {wheel.version} {why}"
    if not os.access(SITES[0], os.W_OK):
        return f"you cannot write to {SITES[0]}: {_OWN_ENVIRONMENT}"
    # Two levels are quick to check. The swap checks the rest before its first rename.
    folders = set()
    for wheel in changed:
        if wheels.site_of(wheel) in SITES:
            tops = {"/".join(name.split("/")[:-1][:2]) for name in packages.recorded_files(wheel)}
            folders |= {
                environment.joined(wheels.site_of(wheel), top) for top in tops if ".." not in top
            }
    try:
        check_folders(folders)
    except SdkError as error:
        return f"{error.problem}: {error.fix}"
    return ""


def is_the_tools_own() -> bool:
    """Say whether uv or pipx made this environment to run `lz-sdk` in, and no other was named."""
    if local.callers_command is not None:
        return False
    if local.is_in_uv_cache():
        return True
    marks = ("uv-receipt.toml", "pipx_metadata.json")
    return any(Path(sys.prefix, mark).exists() for mark in marks) and not host.torch_version()


def _meant_environment(environ: Environ) -> str | None:
    """Guess the environment that the user works in: the active one, a project's, or PATH's."""
    folders = [text(environ, "VIRTUAL_ENV")]
    for top in [Path.cwd(), *Path.cwd().parents]:
        folders += [str(top / ".venv"), str(top / "venv")]
    for folder in folders:
        if Path(folder, "pyvenv.cfg").is_file() and not os.path.samefile(folder, sys.prefix):
            return os.path.abspath(folder)
    others = environ.get("PATH", "").replace(sysconfig.get_path("scripts"), "")
    return text(environ, "CONDA_PREFIX") or which({**environ, "PATH": others}, "python", "python3")


def _other_owner(wheel: Distribution) -> str:
    """Say who else than pip or uv has put this package here, and what to do about that."""
    installed_by = (wheel.read_text("INSTALLER") or "").strip().lower()
    conda_name = "pytorch" if wheel.name == "torch" else wheel.name
    release = wheel.version.partition("+")[0]
    conda_records = Path(sys.prefix, "conda-meta").glob(f"{conda_name}-{release}-*.json")
    if installed_by == "conda" or any(conda_records):
        return "belongs to conda: remove it with conda first, or use a new environment"

    origin = json.loads(wheel.read_text("direct_url.json") or "{}")
    is_own_build = wheel.name == "torch" and "+git" in wheel.version
    if "dir_info" in origin or "vcs_info" in origin or is_own_build:
        return "was built from source: build it with XPU support, or use a new environment"

    is_unrecorded = not wheel.read_text("RECORD") and sys.prefix == sys.base_prefix
    if installed_by in ("debian", "dpkg", "apt", "rpm") or is_unrecorded:
        return f"belongs to the distribution: {_OWN_ENVIRONMENT}"
    return ""


def _in_another_site(wheel: Distribution) -> str:
    """Say where the package lies, if a new one in this environment would not take its place."""
    site = wheels.site_of(wheel)
    if site in SITES:
        return ""
    places = [Path(folder).resolve() for folder in sys.path]
    is_further_down = site in places and SITES[0] in places[: places.index(site)]
    if is_further_down and wheel.name in wheels.OTHER_TRITONS:
        return ""  # The one that is installed here hides it.
    return (
        f"is in {site}, outside this environment's own {SITES[0]}: "
        "uninstall it there, or use a virtual environment that does not see that folder"
    )


def check_folders(folders: Iterable[str]) -> None:
    """Raise an error if one of these folders lies outside the environment, or is read-only."""
    sites = [os.path.join(site, "") for site in (PURELIB, PLATLIB, *SITES)]
    real_sites = tuple(environment.identify(site) for site in sites)
    read_only = set()
    for folder in sorted(folders):
        site = next((site for site in sites if folder.startswith(site)), "")
        package = site + folder.removeprefix(site).partition(os.sep)[0] if site else ""
        if site and not environment.identify(os.path.join(folder, "")).startswith(real_sites):
            link = package if os.path.islink(package) else folder
            raise SdkError(
                f"{link} is a link to {os.path.realpath(link)}, which is outside this environment",
                "fix the environment that it belongs to, or replace the link with a copy",
            )
        is_needed = os.path.isdir(folder) and not folder.endswith("__pycache__")
        if is_needed and not os.access(folder, os.W_OK):
            if not package:  # Other software shares a folder such as /usr/local/bin.
                raise SdkError(f"you have no permission to change {folder}", _OWN_ENVIRONMENT)
            read_only.add(package)
    if read_only:
        user = getattr(os, "getuid", lambda: 0)()
        command = advice.command(["sudo", "chown", "-R", str(user), *sorted(read_only)])
        raise SdkError(
            f"you have no permission to change {min(read_only)}, which can happen after `sudo pip`",
            f"run {command}, or {_OWN_ENVIRONMENT}",
        )


def condas_in_the_way(torch: str, its_requirements: Sequence[Requirement] | None) -> list[str]:
    """Name conda's packages that this torch's XPU build is known to replace.

    Without its requirements, the release tells. An empty `torch` stands for the newest.
    """
    if its_requirements is None:
        release = requirements.minor_release(torch) or _INTELS_LIBRARIES_FROM
        if release < _INTELS_LIBRARIES_FROM:
            return []
        its_requirements = [Requirement(name) for name in _INTELS_LIBRARIES]
    of_conda = environment.conda_packages()
    clashing = set()
    for need in its_requirements:
        if need.name in of_conda and not requirements.is_installed(need):
            clashing.add(need.name)
    return sorted(clashing)


def clash_with_conda(names: Sequence[str]) -> SdkError:
    """Say that conda's files are in the way, and how to make an environment without them."""
    numbered = (f"xpu-env-{number}" for number in itertools.count(2))
    unused = (name for name in itertools.chain(["xpu-env"], numbered) if not os.path.lexists(name))
    folder = os.path.abspath(next(unused))
    make = advice.command([sys.executable, "-m", "venv", folder])
    fix = advice.lz_sdk("fix", "--python", folder)
    return SdkError(
        f"the XPU build would replace files of conda's {', '.join(names)}, so nothing is changed",
        f"make a clean environment with {make}, then run {fix}",
    )
