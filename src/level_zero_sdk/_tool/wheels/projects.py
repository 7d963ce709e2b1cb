"""Projects with a lock file: which tool keeps this environment, and the lines that it needs."""

import json
import os
import re
import sys
from collections.abc import Sequence
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import NamedTuple

from ..._errors import shown
from ..._machine import interpreter, wheels
from ..._settings import Environ, text
from . import installer, swap

_INDEX = "pytorch-xpu"


class Project(NamedTuple):
    """Its lock file puts back whatever `fix` changes."""

    tool: str
    file: str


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


def _installed_by(wheel: Distribution) -> str:
    return (wheel.read_text("INSTALLER") or "").strip().lower()
