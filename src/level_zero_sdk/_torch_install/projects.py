"""Plans the edit that makes a uv, Poetry, PDM or pixi project install the XPU builds.

`fix` does not install packages in such a project, because the next sync would undo the change.
"""

import base64
import copy
import hashlib
import os
import re
import sys
from collections import defaultdict
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from .._advice import FIX, Advice, advise
from .._errors import describe_error, redact_url
from .._settings import Environ, text
from .._system import distributions, installed_triton
from . import THEN_RETRY, CannotChange, environment, project_requirements, project_tools, toml_edits
from .project_file import ProjectEdit
from .project_requirements import LINUX, MAC, WINDOWS_X64, Needs, holds_on
from .project_tools import OtherTriton, Situation
from .toml_edits import Table

_CONFIGURE = {
    "uv": project_tools.configure_uv,
    "poetry": project_tools.configure_poetry,
    "pdm": project_tools.configure_pdm,
    "pixi": project_tools.configure_pixi,
}
# How Poetry names an environment outside the project. The group is a checksum of the project path.
_POETRY_ENVIRONMENT = r".+-([\w-]{8})-py3\.\d+"


class Project(NamedTuple):
    """A project whose lock file decides what is installed in this environment."""

    tool: str
    file: Path | None  # None if the environment is elsewhere, and the project is not known.


def find_project(environ: Environ) -> Project | None:
    """Return the uv, Poetry, PDM or pixi project that manages this environment, or None."""
    prefix = Path(sys.prefix)
    if prefix.parts[-3:-1] == (".pixi", "envs"):
        top = prefix.parents[2]
        if (top / "pixi.toml").exists():
            return Project("pixi", top / "pixi.toml")
        return Project("pixi", top / "pyproject.toml")
    for top in [prefix.parent, Path.cwd(), *Path.cwd().parents]:
        for tool in ("uv", "poetry", "pdm"):
            if (top / f"{tool}.lock").is_file() and _is_managed_by(tool, top, environ):
                return Project(tool, top / "pyproject.toml")
    if prefix.parent.name == "virtualenvs" and re.fullmatch(_POETRY_ENVIRONMENT, prefix.name):
        return Project("poetry", None)
    return None


def _is_managed_by(tool: str, top: Path, environ: Environ) -> bool:
    """Return whether this environment belongs to the tool's project in the folder `top`."""
    folder = ".venv"
    if tool == "uv":
        folder = text(environ, "UV_PROJECT_ENVIRONMENT") or folder
    if (top / folder).resolve() == Path(sys.prefix).resolve():
        return True
    if tool == "uv":  # `uv pip` also writes "uv" to INSTALLER, so that file proves nothing.
        return False
    # Poetry and PDM keep environments elsewhere too.
    named = re.fullmatch(_POETRY_ENVIRONMENT, Path(sys.prefix).name)
    if named and tool == "poetry":
        checksum = hashlib.sha256(os.fsencode(os.path.normcase(top.resolve()))).digest()
        return base64.urlsafe_b64encode(checksum).decode().startswith(named[1])
    for distribution in metadata.distributions(path=list(map(str, environment.SITES))):
        if (distribution.read_text("INSTALLER") or "").lower().startswith(tool):
            return True
    return False


def plan_edit(project: Project, needs: Needs) -> tuple[ProjectEdit | None, Advice]:
    """Return the edit that adds these packages to a project, and the advice to sync afterwards.

    The edit is None if the file already has them. Raise CannotChange if it must not be edited.
    """
    if project.file is None:
        problem = "Poetry manages this environment, but its project was not found."
        raise CannotChange(problem, advise("Run this in the project's folder", FIX))
    try:
        return _plan_edit(project.tool, project.file, needs)
    except (OSError, ValueError) as error:
        cause = describe_error(error).removesuffix(".")
    except (AttributeError, TypeError):  # The file is TOML, but not what its tool expects.
        cause = f"a setting has the wrong type, which {project.tool} can point out"
    problem = f"Cannot use {project.file} or its lock file: {cause}."
    raise CannotChange(
        problem, advise(f"Correct {project.file.name} or its lock file") + THEN_RETRY
    )


def _plan_edit(tool: str, file: Path, needs: Needs) -> tuple[ProjectEdit | None, Advice]:
    """Do the work of `plan_edit`, and let errors from reading or parsing the file propagate."""
    before = file.read_bytes()
    present = toml_edits.parse(before)
    if not present:
        raise ValueError(f"{file.name} is empty")
    _check_single_vendor(tool, present)
    _check_release(present, needs)

    needs = needs._replace(
        builds=[_add_project_extras(present, build) for build in needs.builds],
        stub=needs.stub or _find_stub_pin(present, needs),
    )
    others = _list_other_tritons(needs)
    empty_wheels = []
    if tool in ("poetry", "pdm"):
        pins = [pin.version.removesuffix(".*").partition("+")[0] for pin in needs.triton.specifier]
        version = f"{max(pins, default='3')}+empty"  # The release of Intel's Triton.
        empty_wheels = [
            Requirement(f"{each.name}=={version}") for each in others if each.is_required
        ]
    pdm_lock = {}
    if tool == "pdm":  # Only the start is parsed. tomlkit would need seconds for all packages.
        lock = file.with_name("pdm.lock").read_bytes()
        pdm_lock = toml_edits.parse(lock.partition(b"[[package]]")[0])
    installed = [canonicalize_name(each.name) for each in installed_triton.list_distributions()]
    situation = Situation(file, needs, others, empty_wheels, installed, pdm_lock)

    wanted = copy.deepcopy(present)
    project_requirements.resolve_conflicts(wanted, needs)
    commands = _CONFIGURE[tool](wanted, situation)
    sync = f"Sync the environment in {file.parent}"
    if commands[0][:2] in (["uv", "sync"], ["poetry", "update"]):
        sync += " (this also removes packages that the project does not list)"
    advice = advise(sync, *commands)
    if isinstance(needs.xpu_index, str) and redact_url(needs.xpu_index) != needs.xpu_index:
        login = f"Give {tool} its own login for the index, because none is written to the file"
        advice = advise(login) + advise(sync, *commands, then=True)

    new_files = {}
    for pin in empty_wheels:
        name = project_tools.name_empty_wheel(pin)
        if not file.with_name(name).exists():
            new_files[name] = project_tools.build_empty_wheel(pin, needs.triton.name)
    if wanted == present and not new_files:
        return None, advice
    return ProjectEdit(file, before, toml_edits.rewrite(before, wanted), new_files), advice


def _check_single_vendor(tool: str, project: Table) -> None:
    """Raise CannotChange if a project has torch in several extras, groups or pixi features.

    Such a project has one for each GPU vendor, so the advice is to select or add Intel's.
    """
    lists = project_requirements.find_lists_with(project, "torch")
    tables = list(project_requirements.find_entry_tables(project))
    kind, names = "extra", {each.extra for each in lists}
    if tool == "pixi":
        kind, names = "feature", project_requirements.find_pixi_features_with(project, "torch")
    elif len(names - {""}) < 2 and toml_edits.get(project, "tool.uv.conflicts"):
        kind, names = "group", {each.group for each in lists}
    names.discard("")
    if len(names) < 2:
        return

    problem = f"This project chooses its torch with the {kind}s {' and '.join(sorted(names))}."
    lists = project_requirements.find_lists_with(project, "triton-xpu")
    for_intel = [each.extra or each.group for each in lists]
    for_intel += [name for name, table in tables if "triton-xpu" in table]
    name = next(filter(None, for_intel), None)
    if name is None:
        fix = f"Add one more {kind} for Intel GPUs, as level-zero-sdk's docs/projects.md shows"
        raise CannotChange(problem, fix)
    if tool == "pixi":
        fix = f"Use the environment that has the feature {name}, which is for Intel GPUs"
        raise CannotChange(problem, fix)
    commands = {
        "uv": ["uv", "sync", f"--{kind}", name, "--reinstall-package", "triton-xpu"],
        "poetry": ["poetry", "sync", "--extras", name],
        "pdm": ["pdm", "sync", "--clean", "--group", name],
    }
    raise CannotChange(problem, advise(f"Install the {kind} for Intel GPUs", commands[tool]))


def _check_release(project: Table, needs: Needs) -> None:
    """Raise CannotChange if a project does not allow the releases that `fix` would install."""
    for build in needs.builds:
        release = project_requirements.get_pinned_version(build).partition("+")[0]
        for requirement in project_requirements.find_requirements(project, build.name):
            if not release or not holds_on({}, requirement.marker):
                continue
            pinned = project_requirements.get_pinned_version(requirement).partition("+")[0]
            allowed = SpecifierSet(f"=={pinned}") if pinned else requirement.specifier
            if not allowed.contains(release, prereleases=True):
                raise CannotChange(
                    f"The project requires {build.name}{requirement.specifier}, "
                    "which this environment does not have.",
                    advise("Sync the environment") + THEN_RETRY,
                )


def _add_project_extras(project: Table, build: Requirement) -> Requirement:
    """Return a requirement with the extras that the project asks for, as in `torch[opt-einsum]`."""
    result = Requirement(str(build))
    for requirement in project_requirements.find_requirements(project, build.name):
        result.extras = {*result.extras, *requirement.extras}
    return result


def _find_stub_pin(project: Table, needs: Needs) -> Requirement | None:
    """Return the project's pin of Intel's stub `triton`, if that matches torch's own Triton.

    `doctor` does not ask the index for the stub, and would otherwise advise removing that pin.
    """
    pins = project_requirements.find_requirements(project, "triton")
    versions = list(map(project_requirements.get_pinned_version, pins))
    for _, table in project_requirements.find_entry_tables(project):
        for choice in project_requirements.list_choices(table.get("triton", [])):
            versions.append(choice.get("version", "").removeprefix("=="))
    for version in versions:
        if version.endswith("+xpu") and needs.triton.specifier.contains(version):
            return Requirement(f"triton=={version}")
    return None


def _list_other_tritons(needs: Needs) -> list[OtherTriton]:
    """List the other vendors' Tritons that the project must keep out.

    `triton` is always listed unless Intel's stub replaces it, because the next package that the
    user adds may require it.
    """
    markers = defaultdict(list)  # By package: the marker of each requirement on that package.
    for distribution in distributions.find_all():
        if distribution.name != "torch":  # The installed torch will be replaced.
            for line in distribution.requires or ():
                with suppress(InvalidRequirement):
                    requirement = Requirement(line)
                    markers[str(canonicalize_name(requirement.name))].append(requirement.marker)

    others = []
    for name in installed_triton.NON_INTEL_NAMES:
        if name == "triton" and needs.stub:
            continue
        own = markers[name]
        is_required = any(holds_on(LINUX, each) or holds_on(WINDOWS_X64, each) for each in own)
        if own and distributions.find(name):  # An extra may have installed it.
            is_required = True
        if is_required or name == "triton":
            others.append(OtherTriton(name, is_required, any(holds_on(MAC, each) for each in own)))
    return others
