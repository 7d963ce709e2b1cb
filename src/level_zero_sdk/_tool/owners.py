"""Whose this environment is, where it is not for `fix` to change, and what its owner can do."""

import json
import os
import re
import sys
import sysconfig
from collections.abc import Sequence
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import NamedTuple

from .._errors import shown
from .._machine import interpreter, wheels, which
from .._settings import Environ, text
from . import host, installer, swap

_INDEX = "pytorch-xpu"


class Project(NamedTuple):
    """Its lock file puts back whatever `fix` changes."""

    tool: str
    file: str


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
    folders += [str(top / name) for top in _upwards() for name in (".venv", "venv")]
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


def project(environ: Environ) -> Project | None:
    prefix = Path(sys.prefix)
    if prefix.parts[-3:-1] == (".pixi", "envs"):
        own_file = prefix.parents[2] / "pixi.toml"
        file = own_file if own_file.exists() else own_file.with_name("pyproject.toml")
        return Project("pixi", str(file))
    for top in [prefix.parent, *_upwards()]:
        for tool in ("uv", "poetry", "pdm"):
            if (top / f"{tool}.lock").is_file() and _is_kept_by(tool, top, environ):
                return Project(tool, str(top / "pyproject.toml"))
    if prefix.parent.name == "virtualenvs" and re.search(r"-[\w-]{8}-py3\.\d+$", prefix.name):
        return Project("poetry", "the project's pyproject.toml")
    return None


def _is_kept_by(tool: str, top: Path, environ: Environ) -> bool:
    usual = text(environ, "UV_PROJECT_ENVIRONMENT") if tool == "uv" else ""
    if (top / (usual or ".venv")).resolve() == Path(sys.prefix).resolve():
        return True
    # The other two keep environments elsewhere too. uv also signs what `uv pip` installs.
    installers = map(_installed_by, distributions(path=list(map(str, swap.SITES))))
    return tool != "uv" and any(name.startswith(tool) for name in installers)


def _upwards() -> list[Path]:
    return [Path.cwd(), *Path.cwd().parents]


def instructions(
    owner: Project, index: str | Path, from_index: Sequence[str], others: Sequence[str]
) -> list[str]:
    """The lines for the project's file, an empty line, and the commands that apply them."""
    url = json.dumps(index.as_uri() if isinstance(index, Path) else shown(index))
    pins = {re.split("[^\\w-]", pin)[0]: pin for pin in from_index}
    tritons = [wheel.name for wheel in wheels.tritons()]
    keeps_triton_out = "triton" not in pins
    uninstall = installer.uninstall_command(os.environ, [])
    if owner.tool == "uv":
        never = "override-dependencies = [\"triton; sys_platform == 'never'\"]"
        lines = ["[tool.uv]", never] if keeps_triton_out else []
        lines += ["[tool.uv.sources]", *(f'{name} = {{ index = "{_INDEX}" }}' for name in pins)]
        lines += ["[[tool.uv.index]]", f'name = "{_INDEX}"', f"url = {url}", "explicit = true"]
        commands = [["uv", "add", "--no-sync", *from_index, *others], ["uv", "sync", "--inexact"]]
        uninstall = ["uv", "pip", "uninstall", "--python", sys.executable]
    elif owner.tool == "poetry":
        lines = ["[[tool.poetry.source]]", f'name = "{_INDEX}"', f"url = {url}"]
        lines.append('priority = "explicit"')
        any_version = [f"{pin}>0" if pin in pins else pin for pin in from_index]
        commands = [["poetry", "add", "--lock", "--source", _INDEX, *any_version]]
        commands += [["poetry", "add", "--lock", *others]] if others else []
        commands.append(["poetry", "install", "--no-root"])
    elif owner.tool == "pdm":
        lines = ["[tool.pdm.resolution]", 'excludes = ["triton"]'] if keeps_triton_out else []
        lines += ["[[tool.pdm.source]]", f'name = "{_INDEX}"', f"url = {url}"]
        lines += [f"include_packages = {json.dumps(list(pins))}", 'exclude_packages = ["*"]']
        commands = [["pdm", "add", "--no-sync", *from_index, *others], ["pdm", "sync", "--no-self"]]
    else:
        table = "" if owner.file.endswith("pixi.toml") else "tool.pixi."
        lines = [f"[{table}pypi-dependencies]", *(f'{name} = "*"' for name in others)]
        for name, pin in pins.items():
            version = pin.removeprefix(name) or "*"
            lines.append(f'{name} = {{ version = "{version}", index = {url} }}')
        commands = [["pixi", "reinstall"]]
    if tritons and owner.tool != "pixi":  # Later, removing one would delete the other's files.
        commands.insert(-1, [*uninstall, *tritons])
    return [*lines, "", *map(interpreter.quoted, commands)]
