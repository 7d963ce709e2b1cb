"""Projects with a lock file: finds the tool that manages this environment, and plans the change."""

import base64
import copy
import hashlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from .._advice import local
from .._errors import describe_error, redact_url
from .._settings import Environ, text
from .._system import WINDOWS, advice, wheels
from . import environment, project_file, project_tools, toml_edits
from . import project_requirements as requirements
from .project_file import ProjectEdit
from .project_requirements import LINUX, MAC, WINDOWS_X64, Needs
from .project_tools import Commands, OtherTriton, Situation
from .toml_edits import Table

_CONFIGURE = {
    "uv": project_tools.configure_uv,
    "poetry": project_tools.configure_poetry,
    "pdm": project_tools.configure_pdm,
    "pixi": project_tools.configure_pixi,
}
# The group is a checksum of the project's folder.
_POETRYS_ENVIRONMENT = r".+-([\w-]{8})-py3\.\d+"


class Project(NamedTuple):
    """A project whose lock file puts back whatever `fix` changes."""

    tool: str
    file: Path | None  # None if the environment is elsewhere, and the project is not known.


class Advice(NamedTuple):
    """What the user can do, with the diff and the edit if the file must change."""

    sentence: str
    lines: Sequence[str] = ()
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
    named = re.fullmatch(_POETRYS_ENVIRONMENT, Path(sys.prefix).name)
    if named and tool == "poetry":
        checksum = hashlib.sha256(os.fsencode(os.path.normcase(top.resolve()))).digest()
        return base64.urlsafe_b64encode(checksum).decode().startswith(named[1])
    for wheel in distributions(path=list(map(str, environment.SITES))):
        if (wheel.read_text("INSTALLER") or "").lower().startswith(tool):
            return True
    return False


def advise(owner: Project, needs: Needs, environ: Environ) -> Advice:
    """Plan the change that makes the project's own tool install these packages."""
    fix = advice.lz_sdk("fix")
    if owner.file is None:
        return Advice(f"Poetry manages this environment, so run {fix} in the project's folder")
    try:
        return _plan(owner.tool, owner.file, needs)
    except (OSError, ValueError) as error:
        problem = describe_error(error)
    except (AttributeError, TypeError):  # The file is TOML, but not what its tool expects.
        problem = f"a setting has the wrong type, which {owner.tool} can point out"
    return Advice(
        f"{owner.file} or its lock file cannot be used: {problem}. Correct that, then run {fix}"
    )


def _plan(tool: str, file: Path, needs: Needs) -> Advice:
    before = file.read_bytes()
    present = toml_edits.parse(before)
    if not present:
        raise ValueError(f"{file.name} is empty")
    skip_reason = _explain_vendor_choice(tool, present) or _explain_other_release(present, needs)
    if skip_reason:
        return Advice(skip_reason)

    needs = needs._replace(
        builds=[_add_project_extras(present, build) for build in needs.builds],
        empty_triton=needs.empty_triton or _find_empty_triton(present, needs),
    )
    others = list(_find_other_tritons(needs))
    empty_wheels = []
    if tool in ("poetry", "pdm"):
        empty_wheels = [_pin_empty_wheel(each.name, needs) for each in others if each.is_required]
    lock = file.with_name("pdm.lock")
    pdm_lock = toml_edits.parse(_read_lock_metadata(lock)) if tool == "pdm" else {}
    installed = [canonicalize_name(wheel.name) for wheel in wheels.tritons()]
    situation = Situation(file, needs, others, empty_wheels, installed, pdm_lock)

    wanted = copy.deepcopy(present)
    requirements.resolve_conflicts(wanted, needs)
    sync = _describe_sync(_CONFIGURE[tool](wanted, situation), file, needs)
    new_files = {}
    for pin in empty_wheels:
        name = project_tools.name_empty_wheel(pin)
        if not file.with_name(name).exists():
            new_files[name] = project_tools.build_empty_wheel(pin, needs.triton.name)
    if wanted == present and not new_files:
        return Advice(f"{file.name} already asks for the XPU builds. To install them, {sync}")

    edit = ProjectEdit(file, before, toml_edits.rewrite(before, wanted), new_files)
    lines = project_file.format_diff(edit)
    lines += [f"New file: {name} (it keeps another Triton out, so commit it)" for name in new_files]
    sentence = (
        f"{tool} manages this environment, so {file.name} must change as shown. "
        f"Run {advice.lz_sdk('fix', '--edit-project')} to make that change. Then {sync}"
    )
    return Advice(sentence, lines, edit)


def _read_lock_metadata(lock: Path) -> bytes:
    """Read PDM's lock file up to its first package. tomlkit would need seconds for all of it."""
    return lock.read_bytes().partition(b"[[package]]")[0]


def _describe_sync(commands: Commands, file: Path, needs: Needs) -> str:
    if WINDOWS:  # Windows PowerShell has no `&&`.
        sync = ", then ".join(map(advice.command, commands))
    else:
        sync = f"`{' && '.join(map(local.quote, commands))}`"
    sentence = f"run {sync} in {file.parent}"
    if commands[0][:2] in (["uv", "sync"], ["poetry", "update"]):
        sentence += ". That command also removes packages that the project does not list"
    if isinstance(needs.source, str) and redact_url(needs.source) != needs.source:
        sentence += f". {commands[0][0]} needs its own login for the index: none is put in the file"
    return sentence


def _explain_vendor_choice(tool: str, project: Table) -> str:
    """Advise a project that has an extra, group or feature for each vendor. Else return ""."""
    places = requirements.find_lists_with(project, "torch")
    tables = list(requirements.find_entry_tables(project))
    kind, names = "extra", {place.extra for place in places}
    if tool == "pixi":
        kind, names = "feature", requirements.find_pixi_features_with(project, "torch")
    elif len(names - {""}) < 2 and toml_edits.get(project, "tool.uv.conflicts"):
        kind, names = "group", {place.group for place in places}
    names.discard("")
    if len(names) < 2:
        return ""

    places = requirements.find_lists_with(project, "triton-xpu")
    intels = [place.extra or place.group for place in places]
    intels += [name for name, table in tables if "triton-xpu" in table]
    name = next(filter(None, intels), None)
    if name is None:
        return (
            f"this project chooses its torch with the {kind}s {' and '.join(sorted(names))}. "
            "Add one for Intel GPUs, as level-zero-sdk's docs/projects.md shows"
        )
    commands = {
        "uv": ["uv", "sync", f"--{kind}", name, "--reinstall-package", "triton-xpu"],
        "poetry": ["poetry", "sync", "--extras", name],
        "pdm": ["pdm", "sync", "--clean", "--group", name],
    }
    if tool not in commands:
        return f"use the environment that has the feature {name}, which is for Intel GPUs"
    return f"run {advice.command(commands[tool])}, since that {kind} is for Intel GPUs"


def _explain_other_release(project: Table, needs: Needs) -> str:
    """Advise a project that requires another release than the one to install. Else return ""."""
    for build in needs.builds:
        release = requirements.get_pinned_version(build).partition("+")[0]
        for requirement in requirements.find_requirements(project, build.name):
            if not release or not requirements.holds_on({}, requirement.marker):
                continue
            pinned = requirements.get_pinned_version(requirement).partition("+")[0]
            allowed = SpecifierSet(f"=={pinned}") if pinned else requirement.specifier
            if not allowed.contains(release, prereleases=True):
                return (
                    f"the project requires {build.name}{requirement.specifier}, which this "
                    f"environment does not have. Sync it, then run {advice.lz_sdk('fix')}"
                )
    return ""


def _add_project_extras(project: Table, build: Requirement) -> Requirement:
    """Keep extras such as `torch[opt-einsum]`, since the project's own line may stop applying."""
    result = Requirement(str(build))
    for requirement in requirements.find_requirements(project, build.name):
        result.extras = {*result.extras, *requirement.extras}
    return result


def _find_empty_triton(project: Table, needs: Needs) -> Requirement | None:
    """Find the project's pin of Intel's empty `triton`, if that suits torch's own Triton.

    Without this, `doctor`, which asks no index, would undo what `fix` has written.
    """
    pins = requirements.find_requirements(project, "triton")
    versions = list(map(requirements.get_pinned_version, pins))
    for _, table in requirements.find_entry_tables(project):
        for choice in requirements.as_choices(table.get("triton", [])):
            versions.append(choice.get("version", "").removeprefix("=="))
    for version in versions:
        if version.endswith("+xpu") and needs.triton.specifier.contains(version):
            return Requirement(f"triton=={version}")
    return None


def _pin_empty_wheel(name: str, needs: Needs) -> Requirement:
    """Pin an empty wheel at the release of Intel's Triton."""
    releases = [pin.version.removesuffix(".*").partition("+")[0] for pin in needs.triton.specifier]
    return Requirement(f"{name}=={max(releases, default='3')}+empty")


def _find_other_tritons(needs: Needs) -> Iterator[OtherTriton]:
    """Yield the other vendors' Tritons that must be kept out.

    `triton` is always one, unless Intel's empty one takes its place: the next package that the
    user adds may require it.
    """
    required = list(_find_requirements_on_other_tritons())
    for name in wheels.OTHER_TRITONS:
        if name == "triton" and needs.empty_triton:
            continue
        own = [each for each in required if canonicalize_name(each.name) == name]
        is_required = _any_holds(own, LINUX) or _any_holds(own, WINDOWS_X64)
        if own and wheels.distribution(name):  # An extra may have brought it.
            is_required = True
        if is_required or name == "triton":
            yield OtherTriton(name, is_required, _any_holds(own, MAC))


def _find_requirements_on_other_tritons() -> Iterator[Requirement]:
    """Yield what the installed packages require on any system. The present torch is replaced."""
    for wheel in distributions():
        if not wheel.read_text("METADATA") or wheel.name == "torch":
            continue
        for line in wheel.requires or ():
            with suppress(InvalidRequirement):
                requirement = Requirement(line)
                if canonicalize_name(requirement.name) in wheels.OTHER_TRITONS:
                    yield requirement


def _any_holds(required: Sequence[Requirement], system: dict[str, str]) -> bool:
    return any(requirements.holds_on(system, each.marker) for each in required)
