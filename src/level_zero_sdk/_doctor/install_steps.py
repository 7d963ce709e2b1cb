"""Plans the steps of `fix` that install packages: the XPU build of torch, its Triton, and numpy."""

import os
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement

from .. import _settings
from .._advice import FIX, advise
from .._errors import SdkError, SourceError, redact_url
from .._explain.known.build import WRONG_TRITON
from .._explain.known.wheels import WITHOUT_XPU
from .._system import WINDOWS, distributions, installed_torch, installed_triton, packages
from .._torch_install import (
    THEN_RETRY,
    CannotChange,
    change,
    conda,
    earlier_releases,
    environment,
    installer,
    owners,
    project_file,
    projects,
    recovery,
    requirements,
    workspace,
)
from .._torch_install.change import Change
from .._torch_install.index import TorchIndex
from .._torch_install.project_requirements import Needs
from . import gpu_support
from .child_runner import ChildFailed, Children
from .facts import Command, Facts, Step

Releases = dict[str, str]  # By package name. A release has no local version such as `+cpu`.
_TORCH_SIZE = "about 1.2 GB" if WINDOWS else "about 1.9 GB, which unpacks to 7 GB"
_SAFETY_NOTE = (
    "If this fails, your current packages are kept. If it succeeds, the result is the same as "
    "running what is shown below."
)
# Before this release, torch's Triton imports numpy to build, without requiring it.
_NO_NUMPY_FROM = (2, 10)


def plan_recovery(facts: Facts, interrupted: recovery.Interrupted) -> Step:
    """Plan the step that must run first after a `fix` was killed."""
    return Step(
        interrupted.problem or WITHOUT_XPU.id,
        "Finish or undo the interrupted change",
        action=partial(recovery.recover, interrupted, partial(_try_imports, facts)),
        changes_packages=True,
        only_prepares=True,
    )


def plan_xpu_torch(facts: Facts) -> Step:
    """Plan the step that installs the XPU build of the installed torch, or of the newest torch."""
    versions = installed_torch.read_family_versions()
    goal = {name: version.partition("+")[0] for name, version in versions.items()}
    goal = {**workspace.recall_release(), **goal, **earlier_releases.read_goal()}
    if "torch" not in goal:
        goal = {}  # A leftover torchvision does not say which torch is wanted.
    names = ", ".join(f"{name} {release}" for name, release in goal.items())
    step = Step(WITHOUT_XPU.id, f"Install the XPU build of {names or 'the newest torch'}")

    try:
        _check_torch_is_replaceable(facts, goal)
        index = TorchIndex(facts.environ, nightly="dev" in goal.get("torch", ""))
        required = None
        if _may_ask_index(facts):
            goal, required = _ask_index(index, goal)
        torch = goal.get("torch", "")
        if not projects.find_project(facts.environ):
            conda.check_requirements(torch, required)

        versions = {name: f"{release}+xpu" for name, release in goal.items()}
        builds = [Requirement(f"{name}=={version}") for name, version in versions.items()]
        builds = builds or [Requirement("torch")]
        triton = requirements.choose_triton(torch, required or ())
        wanted = Change(step.problem, builds, triton, _list_undeclared_needs(torch), index)
        notes = [f"The download is {_TORCH_SIZE}.", *requirements.describe_conflicts(versions)]
        return _complete_step(step, notes, wanted, triton, facts)
    except CannotChange as error:
        return _skip(step, error)


def plan_triton(facts: Facts, triton: Requirement) -> Step:
    """Plan the step that replaces all installed Tritons, which share a folder, with this one."""
    installed = installed_triton.list_distributions()
    names = " and ".join(each.name for each in installed)
    step = Step(WRONG_TRITON.id, f"Replace {names} with {triton}" if names else f"Install {triton}")
    try:
        owners.check_environment(facts.environ, installed)
        torch = installed_torch.read_version()
        index = TorchIndex(facts.environ, nightly="dev" in torch)
        wanted = Change(step.problem, [], triton, _list_undeclared_needs(torch), index)
        return _complete_step(step, ["The download is a few hundred MB."], wanted, triton, facts)
    except CannotChange as error:
        return _skip(step, error)


def plan_numpy(facts: Facts) -> Step:
    """Plan the step that installs only numpy."""
    step = Step(WRONG_TRITON.id, "Install numpy")
    try:
        owners.check_environment(facts.environ, [])
        project = projects.find_project(facts.environ)
        if project:
            add = advise("Add numpy to the project", [project.tool, "add", "numpy"])
            raise CannotChange("A project's lock file manages this environment.", add)
        _check_installer(facts)
    except CannotChange as error:
        return _skip(step, error)
    wanted = Change(step.problem, [], None, [Requirement("numpy")], TorchIndex(facts.environ))
    command = Command(installer.build_install_command(facts.environ, ["numpy"], []))
    return _add_action(step._replace(commands=[command]), wanted, facts)


def _skip(step: Step, error: CannotChange) -> Step:
    """Return the step as skipped, with the error's problem and advice as the explanation."""
    return step._replace(skip_reason=error.problem, skip_advice=error.advice)


def _check_torch_is_replaceable(facts: Facts, goal: Releases) -> None:
    """Raise CannotChange if `fix` must leave this environment's torch as it is."""
    family = filter(None, map(distributions.find, installed_torch.FAMILY))
    owners.check_environment(facts.environ, [*family, *installed_triton.list_distributions()])
    version = installed_torch.read_version()
    vendor = gpu_support.find_other_vendor(facts.environ)
    if vendor:
        problem = f"The installed torch {version} works with this machine's {vendor} GPU."
        raise CannotChange(problem, "Use a new environment for the Intel GPU")
    if facts.intel_gpus == [] and facts.checks_the_gpu:
        raise CannotChange(
            "This machine has no Intel GPU, so torch is not changed.",
            advise("To prepare this environment for another machine, run", [*FIX, "--skip", "gpu"]),
        )
    if version and not goal:
        advice = advise("Build torch with XPU support") + advise("Remove this torch")
        raise CannotChange("This torch was not installed by pip or uv.", advice)


def _ask_index(index: TorchIndex, goal: Releases) -> tuple[Releases, list[Requirement] | None]:
    """Check that the index has XPU builds of these releases, and raise CannotChange if not.

    An empty goal means the newest torch. Return the releases to install, and the requirements of
    that torch if the index lists them.
    """
    try:
        if not goal:
            newest = index.find_newest_torch()
            if not newest:
                page = redact_url(index.locate_page("torch"))
                raise SourceError(f"{page} has no XPU build for this Python.")
            goal = {"torch": newest}
        for name, release in goal.items():
            releases = index.list_releases(name)
            if release not in releases:
                others = f"These releases have one: {', '.join(releases[-12:])}."
                raise CannotChange(
                    f"The installed {name} {release} has no XPU build for this Python in "
                    f"{redact_url(index.locate_page(name))}. "
                    f"{others if releases else 'No other release has one.'}",
                    advise("Choose another release or Python version") + THEN_RETRY,
                )
    except SourceError as error:
        if not goal:
            advice = advise("Check your internet connection, and your proxy in HTTPS_PROXY if any")
            if _settings.text(os.environ, "LZ_SDK_TORCH_INDEX"):
                advice += advise("Correct the address in LZ_SDK_TORCH_INDEX")
            raise CannotChange(error.problem, advice) from None
        return goal, None  # The installer may have a proxy or a login that this process lacks.
    return goal, index.read_requirements("torch", goal["torch"])


def _list_undeclared_needs(torch: str) -> list[Requirement]:
    """Return numpy if it is missing and this torch release's Triton imports it. Else nothing."""
    release = requirements.parse_minor(torch)
    if release and release < _NO_NUMPY_FROM and packages.find_folder("numpy") is None:
        return [Requirement("numpy")]
    return []


def _complete_step(
    step: Step, notes: list[str], wanted: Change, triton: Requirement, facts: Facts
) -> Step:
    """Add the commands and the action to a step or, in a project, the edit of the project's file.

    Raise CannotChange if neither is possible.
    """
    stub, warnings = change.plan_stub(triton, wanted.xpu_index if _may_ask_index(facts) else None)
    project = projects.find_project(facts.environ)
    if project:
        # The project must also require a torch that is already the right build.
        builds = wanted.builds or [Requirement(f"torch=={installed_torch.read_version()}")]
        names = [*(build.name for build in builds), triton.name, "triton"]
        pages = {name: wanted.xpu_index.locate_page(name) for name in names}
        needs = Needs(wanted.xpu_index.location, pages, builds, triton, stub, wanted.others)
        return _add_project_edit(step, project, needs)
    _check_installer(facts)
    if not facts.may_use_network:  # `doctor` only advises running `fix`.
        return step

    if triton.specifier:  # Otherwise only the new torch names its Triton, and the action warns.
        notes = [*notes, *warnings]
    notes = [*notes, _SAFETY_NOTE]
    commands = _list_commands(wanted, triton, stub, facts)
    return _add_action(step._replace(commands=commands, notes=notes), wanted, facts)


def _add_project_edit(step: Step, project: projects.Project, needs: Needs) -> Step:
    """Return the step as skipped, with the edit of the project's file and the sync commands."""
    edit, sync = projects.plan_edit(project, needs)
    if edit is None:
        reason = "The project already asks for the XPU builds, but they are not installed."
        return step._replace(skip_reason=reason, skip_advice=sync)
    make_edit = advise(f"To add the XPU builds to {edit.file.name}, run", [*FIX, "--edit-project"])
    return step._replace(
        skip_reason=(
            f"This environment is managed by {project.tool}, "
            f"so {edit.file.name} must change as shown."
        ),
        skip_advice=make_edit + tuple(tip._replace(then=True) for tip in sync),
        lines=project_file.format_diff(edit),
        project_edit=edit,
    )


def _list_commands(
    wanted: Change, triton: Requirement, stub: Requirement | None, facts: Facts
) -> list[Command]:
    """List the pip or uv commands with which a user could make the same change by hand."""
    asked = [*(wanted.builds or [triton]), *wanted.others]
    links = wanted.links
    if stub:
        asked.append(stub)
        links.append(wanted.xpu_index.locate_page(stub.name))
    install = Command(installer.build_install_command(facts.environ, list(map(str, asked)), links))

    # The installer would skip a damaged build of the right version, and keep another Triton.
    pins = list(map(str, wanted.builds))
    versions = installed_torch.read_family_versions()
    to_remove = [name for name, version in versions.items() if f"{name}=={version}" in pins]
    for distribution in installed_triton.list_distributions():
        if distributions.find_site(distribution) in environment.SITES:
            to_remove.append(distribution.name)
    if not to_remove:
        return [install]
    return [Command(installer.build_uninstall_command(facts.environ, to_remove)), install]


def _add_action(step: Step, wanted: Change, facts: Facts) -> Step:
    """Return the step with an action that applies this change of packages."""
    action = partial(change.apply, wanted, facts.environ, partial(_try_imports, facts))
    return step._replace(action=action, changes_packages=True)


def _try_imports(facts: Facts, modules: Sequence[str]) -> SdkError | None:
    """Import these modules in one new Python process. Return the error, or None on success."""
    advice = advise("Try another release of torch") + advise("Report this to PyTorch")
    with tempfile.TemporaryDirectory(prefix="lz-fix-", ignore_cleanup_errors=True) as scratch:
        try:
            Children(facts.environ, Path(scratch)).ask("imports", *modules, fix=advice)
        except ChildFailed as error:
            return error
    return None


def _may_ask_index(facts: Facts) -> bool:
    """Return whether the plan may read the XPU index. `doctor` never reads it."""
    return facts.may_use_network and not _is_index_offline(facts)


def _is_index_offline(facts: Facts) -> bool:
    """Return whether LZ_SDK_OFFLINE forbids using the XPU index. A local folder is allowed."""
    is_remote = isinstance(_settings.torch_index(facts.environ), str)
    return is_remote and _settings.offline(facts.environ)


def _check_installer(facts: Facts) -> None:
    """Raise CannotChange if pip or uv cannot download and install packages here now."""
    installer.check_usable(facts.environ, read_pip_config=not facts.quick)
    if _is_index_offline(facts):
        advice = advise("Remove the environment variable LZ_SDK_OFFLINE") + THEN_RETRY
        raise CannotChange("LZ_SDK_OFFLINE forbids the download.", advice)
