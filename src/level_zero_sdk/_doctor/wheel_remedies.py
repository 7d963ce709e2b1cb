"""Plans the changes of wheels: the XPU build of torch, the Triton that it asks for, and numpy."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from .. import _settings
from .._errors import SdkError, SourceError, redact_url
from .._explain.known.helper_packages import WRONG_TRITON
from .._explain.known.wheels import WITHOUT_XPU
from .._system import WINDOWS, advice, host, packages, wheels
from .._torch_install import (
    change,
    earlier_releases,
    environment,
    installer,
    owners,
    projects,
    recovery,
    requirements,
    workspace,
)
from .._torch_install.change import Change
from .._torch_install.index import TorchIndex
from .._torch_install.project_requirements import Needs
from . import gpu_support
from .facts import ChildFailed, Children, Command, Facts, Remedy

Releases = dict[str, str]  # By the package's name, without the local version.
_TORCH_SIZE = "about 1.2 GB" if WINDOWS else "about 1.9 GB, which unpacks to 7 GB"
_HOW = (
    "it has the effect of the commands below, but unpacks the new files first, "
    "and keeps the old ones unless the new ones import"
)
_NUMPY = Requirement("numpy")
# Before this release, torch's Triton imports numpy to build, without requiring it.
_NO_NUMPY_FROM = (2, 10)


def recover(stopped: recovery.Stopped, facts: Facts) -> Remedy:
    """Plan what must come first after a `fix` was killed."""
    return Remedy(
        stopped.problem or WITHOUT_XPU.id,
        "finish or undo the change that was stopped, and then go on",
        action=partial(recovery.recover, stopped, partial(_try_imports, facts)),
        changes_packages=True,
        only_prepares=True,
    )


def xpu_torch(facts: Facts) -> Remedy:
    """Plan the XPU builds of the installed releases, or with no torch the newest."""
    goal = _installed_releases()
    what = ", ".join(f"{name} {release}" for name, release in goal.items())
    remedy = Remedy(WITHOUT_XPU.id, f"install the XPU build of {what or 'the newest torch'}")
    refusal = _why_torch_must_stay(facts, goal)
    if refusal:
        return remedy._replace(refusal=refusal)

    index = TorchIndex(facts.environ, nightly="dev" in goal.get("torch", ""))
    its_requirements = None
    if _may_ask_index(facts):
        try:
            goal = goal or _newest(index)
            refusal = _not_on_offer(goal, index)
            its_requirements = index.requirements("torch", goal["torch"])
        except SourceError as error:
            if not goal:  # With a goal, the installer may have a proxy or a login that we lack.
                refusal = f"{error.problem}: check the connection and LZ_SDK_TORCH_INDEX"
    torch = goal.get("torch", "")
    refusal = refusal or _conda_refusal(facts, torch, its_requirements)
    if refusal:
        return remedy._replace(refusal=refusal)

    builds = [Requirement(f"{name}=={release}+xpu") for name, release in goal.items()]
    triton = requirements.triton_for(torch, its_requirements or ())
    wanted = Change(remedy.problem, builds or [Requirement("torch")], triton, _numpy(torch), index)
    notes = [f"it downloads {_TORCH_SIZE}"]
    notes += requirements.unmet_by({name: f"{release}+xpu" for name, release in goal.items()})
    return _planned(remedy._replace(notes=notes), wanted, triton, facts)


def own_triton(facts: Facts, triton: Requirement) -> Remedy:
    """Plan torch's own Triton in place of all that are installed, since they share one folder."""
    removed = " and ".join(wheel.name for wheel in wheels.tritons())
    summary = f"replace {removed} with {triton}" if removed else f"install {triton}"
    remedy = Remedy(WRONG_TRITON.id, summary)
    refusal = owners.refusal(facts.environ, wheels.tritons())
    if refusal:
        return remedy._replace(refusal=refusal)
    torch = host.torch_version()
    index = TorchIndex(facts.environ, nightly="dev" in torch)
    wanted = Change(remedy.problem, [], triton, _numpy(torch), index)
    return _planned(remedy._replace(notes=["it downloads a few hundred MB"]), wanted, triton, facts)


def numpy(facts: Facts) -> Remedy:
    """Plan numpy alone."""
    remedy = Remedy(WRONG_TRITON.id, "install numpy")
    refusal = owners.refusal(facts.environ, [])
    if refusal:
        return remedy._replace(refusal=refusal)
    project = projects.project(facts.environ)
    if project:
        command = advice.command([project.tool, "add", "numpy"])
        return remedy._replace(refusal=f"run {command}, since a lock file owns this environment")
    refusal = _installer_refusal(facts)
    if refusal:
        return remedy._replace(refusal=refusal)
    wanted = Change(remedy.problem, [], None, [_NUMPY], TorchIndex(facts.environ))
    command_words = installer.install_command(facts.environ, ["numpy"], [])
    return _with_action(remedy._replace(commands=[Command(command_words)]), wanted, facts)


def _installed_releases() -> Releases:
    """Return the releases of torch and its companions, as they are or as a stopped `fix` found."""
    releases = {name: version.partition("+")[0] for name, version in host.family().items()}
    releases = {**workspace.recall_release(), **releases, **earlier_releases.goal()}
    if "torch" not in releases:
        return {}  # A torchvision that is left over does not tell which torch is wanted.
    return releases


def _why_torch_must_stay(facts: Facts, goal: Releases) -> str:
    """Say why this environment's torch is not for us to replace, or nothing if it is."""
    refusal = owners.refusal(facts.environ, [*wheels.installed(host.FAMILY), *wheels.tritons()])
    if refusal:
        return refusal
    vendor = gpu_support.find_other_vendor(facts.environ)
    if vendor:
        serves = f"torch {host.torch_version()} serves this machine's {vendor} GPU"
        return f"{serves}: use a new environment for Intel's"
    if facts.intel_gpus == [] and facts.checks_the_gpu:
        return (
            "this machine has no Intel GPU, so torch is left alone; for an environment that "
            f"will run on another machine, run {advice.lz_sdk('fix', '--skip', 'gpu')}"
        )
    if host.torch_version() and not goal:
        return "pip did not install this torch: build it with XPU support, or remove it"
    return ""


def _newest(index: TorchIndex) -> Releases:
    releases = [each for each in index.xpu_releases("torch") if not Version(each).is_prerelease]
    if not releases:
        raise SourceError(f"{redact_url(index.link('torch'))} has no XPU build for this Python")
    return {"torch": releases[-1]}


def _not_on_offer(goal: Releases, index: TorchIndex) -> str:
    """Name the first of these releases that the index has no XPU build of."""
    for name, release in goal.items():
        releases = index.xpu_releases(name)
        if release not in releases:
            others = f"these have: {', '.join(releases[-12:])}" if releases else "no release has"
            return (
                f"{name} {release} has no XPU build for this Python "
                f"in {redact_url(index.link(name))}; "
                f"{others}. Nothing is changed: choose another release or Python, then fix that"
            )
    return ""


def _conda_refusal(facts: Facts, torch: str, its_requirements: Sequence[Requirement] | None) -> str:
    """Say so before any download, where conda's packages are known to be in the way."""
    in_the_way = owners.condas_in_the_way(torch, its_requirements)
    if not in_the_way or projects.project(facts.environ):
        return ""
    error = owners.clash_with_conda(in_the_way)
    return f"{error.problem}: {error.fix}"


def _numpy(torch: str) -> list[Requirement]:
    """List numpy if this torch's Triton needs it and it is not installed."""
    release = requirements.minor_release(torch)
    if release and release < _NO_NUMPY_FROM and packages.folder("numpy") is None:
        return [_NUMPY]
    return []


def _planned(remedy: Remedy, wanted: Change, triton: Requirement, facts: Facts) -> Remedy:
    """Complete the remedy with its commands, or for a project with the lines that it needs."""
    index = wanted.source if _may_ask_index(facts) else None
    empty_triton, about_rivals = change.keep_other_tritons_out(triton, index)
    project = projects.project(facts.environ)
    if project:
        told = projects.advise(project, _needs(wanted, triton, empty_triton), facts.environ)
        return remedy._replace(
            refusal=told.sentence, lines=told.lines, project_edit=told.edit, notes=()
        )
    refusal = _installer_refusal(facts)
    if refusal or not facts.may_use_network:
        return remedy._replace(refusal=refusal, notes=())

    notes = [*remedy.notes, _HOW]
    if triton.specifier:  # Otherwise only the new torch can tell, and the step's end says it.
        notes += about_rivals
    commands = _commands(wanted, triton, empty_triton, facts)
    return _with_action(remedy._replace(commands=commands, notes=notes), wanted, facts)


def _needs(wanted: Change, triton: Requirement, empty_triton: Requirement | None) -> Needs:
    """Say what a project must declare. That includes a torch which is right already."""
    builds = wanted.builds or [Requirement(f"torch=={host.torch_version()}")]
    names = [*(build.name for build in builds), triton.name, "triton"]
    pages = {name: wanted.source.link(name) for name in names}
    return Needs(wanted.source.top, pages, builds, triton, empty_triton, wanted.others)


def _commands(
    wanted: Change, triton: Requirement, empty_triton: Requirement | None, facts: Facts
) -> list[Command]:
    """Write the commands with which a user would make the same change."""
    asked = [*(wanted.builds or [triton]), *wanted.others]
    links = wanted.links
    if empty_triton:
        asked.append(empty_triton)
        links.append(wanted.source.link(empty_triton.name))
    install = Command(installer.install_command(facts.environ, list(map(str, asked)), links))

    # The installer would pass over a damaged build of the right version, and knows of no clash.
    pins = list(map(str, wanted.builds))
    in_the_way = [name for name, version in host.family().items() if f"{name}=={version}" in pins]
    for wheel in wheels.tritons():
        if wheels.site_of(wheel) in environment.SITES:
            in_the_way.append(wheel.name)
    if not in_the_way:
        return [install]
    return [Command(installer.uninstall_command(facts.environ, in_the_way)), install]


def _with_action(remedy: Remedy, wanted: Change, facts: Facts) -> Remedy:
    action = partial(change.carry_out, wanted, facts.environ, partial(_try_imports, facts))
    return remedy._replace(action=action, changes_packages=True)


def _try_imports(facts: Facts, modules: Sequence[str]) -> SdkError | None:
    """Import these modules in one new Python, and return the error if that fails."""
    with tempfile.TemporaryDirectory(prefix="lz-fix-", ignore_cleanup_errors=True) as scratch:
        children = Children(facts.environ, Path(scratch))
        try:
            children.ask("imports", *modules, fix="report this to PyTorch, or try another release")
        except ChildFailed as error:
            return error
    return None


def _may_ask_index(facts: Facts) -> bool:
    return facts.may_use_network and not _is_offline(facts)


def _is_offline(facts: Facts) -> bool:
    is_remote = isinstance(_settings.torch_index(facts.environ), str)
    return is_remote and _settings.offline(facts.environ)


def _installer_refusal(facts: Facts) -> str:
    """Say why no installer can run for this environment now, or nothing if one can."""
    refusal = installer.refusal(facts.environ, asks_pip=not facts.quick)
    if not refusal and _is_offline(facts):
        return f"LZ_SDK_OFFLINE forbids the download: unset it, then run {advice.lz_sdk('fix')}"
    return refusal
