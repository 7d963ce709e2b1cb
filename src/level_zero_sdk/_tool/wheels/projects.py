"""Projects with a lock file: which tool keeps this environment, and what its user can do."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..._errors import reason
from ..._machine import advice, interpreter, packages, wheels
from ..._settings import Environ, text
from . import environment, installer, project_lines
from .project_file import ProjectEdit
from .project_lines import LINUX, MAC, WINDOWS_X64, Needs, Rival, Situation, Words
from .toml_edits import TomlFile

_EDITS = {
    "uv": project_lines.for_uv,
    "poetry": project_lines.for_poetry,
    "pdm": project_lines.for_pdm,
    "pixi": project_lines.for_pixi,
}
_POETRYS_ENVIRONMENT = r".+-[\w-]{8}-py3\.\d+"


class Project(NamedTuple):
    """A project whose lock file puts back whatever `fix` changes."""

    tool: str
    file: Path | None  # None: the environment lies elsewhere, and does not say whose it is.


class Advice(NamedTuple):
    sentence: str
    lines: Sequence[str] = ()  # Those for the file, an empty line, and the commands.
    edit: ProjectEdit | None = None


def project(environ: Environ) -> Project | None:
    """Find the project that keeps this environment, if one does."""
    prefix = Path(sys.prefix)
    if prefix.parts[-3:-1] == (".pixi", "envs"):
        top = prefix.parents[2]
        if (top / "pixi.toml").exists():
            return Project("pixi", top / "pixi.toml")
        return Project("pixi", top / "pyproject.toml")
    for top in [prefix.parent, Path.cwd(), *Path.cwd().parents]:
        for tool in ("uv", "poetry", "pdm"):
            if (top / f"{tool}.lock").is_file() and _is_kept_by(tool, top, environ):
                return Project(tool, top / "pyproject.toml")
    if prefix.parent.name == "virtualenvs" and re.fullmatch(_POETRYS_ENVIRONMENT, prefix.name):
        return Project("poetry", None)
    return None


def _is_kept_by(tool: str, top: Path, environ: Environ) -> bool:
    """Tell whether this is the environment of the tool's project in that folder."""
    folder = ".venv"
    if tool == "uv":
        folder = text(environ, "UV_PROJECT_ENVIRONMENT") or folder
    if (top / folder).resolve() == Path(sys.prefix).resolve():
        return True
    if tool == "uv":  # It also signs what `uv pip` installs, so its signature proves nothing.
        return False
    # Poetry and PDM keep environments elsewhere too.
    for wheel in distributions(path=list(map(str, environment.SITES))):
        if (wheel.read_text("INSTALLER") or "").lower().startswith(tool):
            return True
    return False


def advise(owner: Project, needs: Needs, environ: Environ) -> Advice:
    """Say what the project needs so that its own tool installs these wheels."""
    name = str(owner.file or "the project's pyproject.toml")
    try:
        file = _read(owner.file)
        lock = _read(_pdms_lock(owner))
    except (OSError, ValueError) as error:
        return Advice(f"mend {name} or its lock file, which cannot be read: {reason(error)}")
    extras = {place.extra for place in project_lines.declared(file, "torch") if place.extra}
    if len(extras) > 1:
        return Advice(_choose_an_extra(owner.tool, file, extras))

    rivals = list(_rivals(needs))
    situation = Situation(file, lock, needs, rivals, _removal(owner.tool, environ))
    edits = _EDITS[owner.tool](situation)
    lines = file.lines_for(edits.settings, edits.items)
    commands = list(map(interpreter.quoted, edits.commands))
    why = f"since {owner.tool} would undo any other change from its lock file"
    if not lines:
        return Advice(f"run the commands shown in the folder of {name}, {why}", commands)
    sentence = f"add the lines shown to the end of {name} and run the commands there, {why}"
    return Advice(sentence, [*lines, "", *commands])


def _read(path: Path | None) -> TomlFile:
    if path is None or not path.exists():
        return TomlFile("")
    return TomlFile(path.read_text("utf-8-sig"))


def _pdms_lock(owner: Project) -> Path | None:
    if owner.tool == "pdm" and owner.file:
        return owner.file.with_name("pdm.lock")
    return None


def _choose_an_extra(tool: str, file: TomlFile, extras: set[str]) -> str:
    """Advise a project that has an extra for each vendor, where our lines would change them all."""
    intels = [each.extra for each in project_lines.declared(file, "triton-xpu") if each.extra]
    if not intels:
        return (
            f"add an extra for Intel's GPUs beside {' and '.join(sorted(extras))}, which choose "
            "this project's torch: level-zero-sdk's docs/projects.md shows how"
        )
    commands = {
        "uv": ["uv", "sync", "--extra", intels[0], "--reinstall-package", "triton-xpu"],
        "poetry": ["poetry", "sync", "--extras", intels[0]],
        "pdm": ["pdm", "sync", "--clean", "--group", intels[0]],
    }
    if tool not in commands:
        return f"use the environment that has the extra {intels[0]}, which is for Intel's GPUs"
    return f"run {advice.command(commands[tool])}, since that extra is for Intel's GPUs"


def _rivals(needs: Needs) -> Iterator[Rival]:
    """Yield the other vendors' Tritons that must be kept out.

    `triton` is always one, unless Intel's empty one takes its place: the next package that the
    user adds may require it.
    """
    requirements = list(_requirements_on_rivals())
    for name in wheels.OTHER_TRITONS:
        if name == "triton" and needs.empty_triton:
            continue
        own = [each for each in requirements if canonicalize_name(each.name) == name]
        is_required = _any_holds(own, LINUX) or _any_holds(own, WINDOWS_X64)
        if own and wheels.distribution(name):  # An extra may have brought it.
            is_required = True
        if is_required or name == "triton":
            yield Rival(name, is_required, _any_holds(own, MAC))


def _requirements_on_rivals() -> Iterator[Requirement]:
    """Yield what the installed packages ask of them, on any system. The present torch goes."""
    for wheel in distributions():
        if not wheel.read_text("METADATA") or wheel.name == "torch":
            continue
        for line in wheel.requires or ():
            with suppress(InvalidRequirement):
                requirement = Requirement(line)
                if canonicalize_name(requirement.name) in wheels.OTHER_TRITONS:
                    yield requirement


def _any_holds(requirements: Sequence[Requirement], system: dict[str, str]) -> bool:
    return any(project_lines.holds_on(system, each.marker) for each in requirements)


def _removal(tool: str, environ: Environ) -> list[Words]:
    """Write the commands that uninstall every Triton.

    They run before Intel's is installed: afterwards, removing one would delete the other's files.
    """
    names = [wheel.name for wheel in wheels.tritons()]
    if not names:
        return []
    if tool == "uv":
        return [["uv", "pip", "uninstall", "--python", sys.executable, *names]]
    uninstall = installer.uninstall_command(environ, names)
    if packages.folder("pip") or installer.uv(environ):
        return [uninstall]
    return [[sys.executable, "-m", "ensurepip"], uninstall]  # PDM's environments have no pip.
