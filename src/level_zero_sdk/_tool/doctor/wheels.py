"""torch and Triton: whether they are the right builds and import, and replacing them if not."""

import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from _level_zero_sdk_hook import path_key

from ... import _settings
from ..._errors import SdkError, SourceError, shown
from ..._explain.wheels import NO_NUMPY, WRONG_TRITON
from ..._machine import WINDOWS, interpreter, packages, process, wheels, which
from ..._store import Store
from ..._store.entry import BAD_DATA_ERRORS
from ..._values import Status
from .. import hardware, host
from ..problems.wheels import WITHOUT_XPU
from ..wheels import installer, owners, projects, swap
from ..wheels.installer import TorchIndex
from .facts import (
    CannotCheck,
    ChildFailed,
    Children,
    Command,
    Facts,
    Remedy,
    Result,
    ok,
)

_UNFINISHED = "`lz-sdk fix` has not finished changing this environment's packages"
_REINSTALL = "reinstall it, and what it needs, in a new environment"
Releases = dict[str, str]  # By the package's name, without the local version.
_OFFLINE = "LZ_SDK_OFFLINE forbids the download: unset it, then run `lz-sdk fix`"
_NO_GPU = (
    "this machine has no Intel GPU, so torch is left alone; "
    "for an environment that will run on another machine, run `lz-sdk fix --skip gpu`"
)
_TORCH_SIZE = "about 1.2 GB" if WINDOWS else "about 1.9 GB, which unpacks to 7 GB"
_JOURNAL = f"fix-{path_key(sys.prefix)}"
# The Triton for each torch release, where torch's own metadata does not say.
_PAIRS = {
    **{"2.6": "==3.2.*", "2.7": "==3.3.*", "2.8": "==3.4.*", "2.9": "==3.5.*", "2.10": "==3.6.0"},
    **{"2.11": "==3.7.0", "2.12": "==3.7.1", "2.13": "==3.7.2", "2.14": "~=3.8.0"},
    "2.15": "~=3.9.0",
}


def check_torch(facts: Facts) -> Result:
    record = swap.unfinished()
    if record:
        return Result("failure", _UNFINISHED).with_remedy(_put_back(record))
    version = host.torch_version()
    if _journalled():
        result = Result("failure", _UNFINISHED)
    elif not version:
        return _no_torch(facts)
    elif version == host.UNKNOWN:
        raise CannotCheck("torch's files do not say which build it is", "print `torch.__version__`")
    elif not host.torch_has_xpu():
        result = Result("failure", f"torch {version} has no XPU support")
    else:
        error = _import_error(facts, "torch")
        if error is None:
            return ok(f"torch {version}")
        result = Result("failure", f"torch {version} does not import: {error.problem}", error.fix)
        torch = wheels.distribution("torch")
        if torch is None or swap.is_whole(torch):
            return result
        result = result._replace(detail=f"some of its files are lost, and {result.detail}")
    return result.with_remedy(_xpu_torch(facts))


def _no_torch(facts: Facts) -> Result:
    # Under uvx and pipx, `fix` has then mended nothing that the user cares about.
    is_astray = facts.may_use_network and owners.is_the_tools_own()
    result = Result(
        "failure" if is_astray else "warning", f"torch is not installed in {sys.prefix}"
    )
    result = result.with_remedy(_xpu_torch(facts))
    if owners.is_the_tools_own():
        return result
    elsewhere = "if your torch is in another Python, name that with `--python PATH`"
    return result._replace(fix=f"{elsewhere}; else {result.fix}")


def check_triton(facts: Facts) -> Result:
    record = swap.unfinished()
    if record:
        return Result("failure", _UNFINISHED).with_remedy(_put_back(record))
    result = _judge_triton()
    is_torch_sound = host.torch_has_xpu() and not _import_error(facts, "torch")
    if result.status == "ok":
        if _imports_numpy() and packages.folder("numpy") is None:
            return Result("failure", NO_NUMPY.summary).with_remedy(_numpy(facts))
        error = _import_error(facts, "triton")
        if error is None:
            return result
        result = Result("failure", f"Triton does not import: {error.problem}", error.fix)
        if all(map(swap.is_whole, wheels.tritons())):
            return result
    if not is_torch_sound or _journalled():
        return result._replace(fix="first get a working XPU build of torch, which brings it")
    wanted = _wanted_triton()
    if wanted is None:
        fix = "this torch names no Triton: install the one that it was built for"
        return result._replace(fix=fix)
    return result.with_remedy(_own_triton(facts, wanted))


def _judge_triton() -> Result:
    installed = wheels.tritons()
    intels = list(filter(wheels.is_intels, installed))
    names = " and ".join(f"{wheel.name} {wheel.version}" for wheel in installed)
    backend = packages.intel_backend()
    if not intels:
        if backend and backend.parents[2].resolve() in swap.SITES:
            return Result("failure", f"no installer finished writing Intel's Triton in {backend}")
        if backend and any(backend.glob("*.py")):  # A checkout of its source.
            return ok(f"Intel's backend is in {backend}")
        if installed:
            return Result("failure", f"Intel's Triton is not installed, only {names}")
        status: Status = "failure" if host.torch_has_xpu() else "warning"
        return Result(status, "Intel's Triton is not installed")
    if not backend or not wheels.is_intact_triton(intels[0]):
        return Result("failure", f"the files of {intels[0].name} are overwritten or gone ({names})")
    if len(installed) > 1:
        return Result("failure", f"{names} share the folder `triton`")
    wanted = _wanted_triton() if host.torch_has_xpu() else None
    if wanted and not wanted.specifier.contains(intels[0].version, prereleases=True):
        minors = {packages.numbers(each.version)[:2] for each in wanted.specifier}
        is_near = packages.numbers(intels[0].version)[:2] in minors
        detail = f"torch {host.torch_version()} needs {wanted}, not {names}"
        return Result("warning" if is_near else "failure", detail)
    return ok(names)


def _import_error(facts: Facts, module: str) -> ChildFailed | None:
    """--quick goes by the files alone, since the import takes seconds."""
    try:
        if not facts.quick:
            facts.ask("imports", module, fix=_REINSTALL)
    except ChildFailed as error:
        return error
    return None


def _imports_numpy() -> bool:
    triton = packages.folder("triton")
    builder = triton and triton / "runtime/build.py"
    return bool(builder and builder.is_file() and b"import numpy" in builder.read_bytes())


class _Change(NamedTuple):
    goal: Releases  # Of torch and its companions. It is empty where they stay.
    triton: Requirement
    source: TorchIndex

    @property
    def torch(self) -> str:
        return self.goal.get("torch") or host.torch_version()


def _wanted_triton() -> Requirement | None:
    """What the installed torch asks for on this system."""
    torch = wheels.distribution("torch")
    for requirement in _requirements(torch) if torch else ():
        if requirement.name in wheels.INTEL_TRITONS:
            return Requirement(f"{requirement.name}{requirement.specifier}")
    usual = _usual_triton(host.torch_version())
    return usual if usual.specifier else None


def _usual_triton(torch: str) -> Requirement:
    is_old = () < packages.numbers(torch) < (2, 10)
    pair = "" if "dev" in torch else _PAIRS.get(".".join(torch.split(".")[:2]), "")
    return Requirement(f"{'pytorch-' if is_old else ''}triton-xpu{pair}")


def _journalled() -> Releases:
    """The goal that a stopped `fix` of release 0.3 left in the cache, while it is not reached."""
    now = _family()
    with suppress(*BAD_DATA_ERRORS):
        goal: Releases = json.loads(Store().read(_JOURNAL) or b"")
        is_same_torch = now.get("torch", goal["torch"]).partition("+")[0] == goal["torch"]
        if is_same_torch and any(now.get(name) != f"{goal[name]}+xpu" for name in goal):
            return {name: goal[name] for name in host.FAMILY if name in goal}
    return {}


def _family() -> dict[str, str]:
    return {wheel.name.lower(): wheel.version for wheel in wheels.installed(host.FAMILY)}


def _put_back(record: swap.Record) -> Remedy:
    summary = "put back the packages that it had set aside, and then go on"
    return Remedy(record.problem, summary, action=swap.put_back_after_a_kill, only_prepares=True)


def _xpu_torch(facts: Facts) -> Remedy:
    """The same releases in their XPU builds, or with no torch the newest."""
    goal = {name: version.partition("+")[0] for name, version in _family().items()}
    goal.update(_journalled())
    if "torch" not in goal:
        goal = {}  # A torchvision that is left over does not tell which torch is wanted.
    what = ", ".join(f"{name} {release}" for name, release in goal.items()) or "the newest torch"
    remedy = Remedy(WITHOUT_XPU.id, f"install the XPU build of {what}")
    refusal = owners.refusal(facts.environ, [*wheels.installed(host.FAMILY), *wheels.tritons()])
    refusal = refusal or _other_gpu(facts)
    if not refusal and facts.intel_gpus == [] and facts.checks_the_gpu:
        refusal = _NO_GPU
    if not refusal and host.torch_version() and "torch" not in goal:
        refusal = "pip did not install this torch: build it with XPU support, or remove it"
    index = TorchIndex(facts.environ, nightly="dev" in goal.get("torch", ""))
    if not refusal and _may_ask_index(facts):
        try:
            goal = goal or _newest(index)
            refusal = _not_on_offer(goal, index)
        except SourceError as error:  # The installer may have a proxy or a login that we lack.
            refusal = (
                "" if goal else f"{error.problem}: check the connection and LZ_SDK_TORCH_INDEX"
            )
    if refusal:
        return remedy._replace(refusal=refusal)
    triton = _usual_triton(goal.get("torch", ""))
    return _planned(remedy, _Change(goal or {"torch": ""}, triton, index), facts)


def _own_triton(facts: Facts, wanted: Requirement) -> Remedy:
    """All Tritons share one folder. Removing one deletes the others' files, so all must go."""
    removed = " and ".join(wheel.name for wheel in wheels.tritons())
    summary = f"replace {removed} with {wanted}" if removed else f"install {wanted}"
    remedy = Remedy(WRONG_TRITON.id, summary)
    refusal = owners.refusal(facts.environ, wheels.tritons())
    if refusal:
        return remedy._replace(refusal=refusal)
    index = TorchIndex(facts.environ, nightly="dev" in host.torch_version())
    return _planned(remedy, _Change({}, wanted, index), facts)


def _numpy(facts: Facts) -> Remedy:
    remedy = Remedy(WRONG_TRITON.id, "install numpy")
    project = projects.project(facts.environ)
    refusal = owners.refusal(facts.environ, [])
    if project and not refusal:
        refusal = f"a lock file owns this environment: run `{project.tool} add numpy`"
    refusal = refusal or _installer_refusal(facts)
    if refusal:
        return remedy._replace(refusal=refusal)
    command = Command(installer.install_command(facts.environ, ["numpy"], []))
    install = partial(_install, facts, remedy.problem, [], ["numpy"], [])
    return remedy._replace(commands=[command], action=install)


def _planned(remedy: Remedy, change: _Change, facts: Facts) -> Remedy:
    """With the commands, or for a project with the lines that its lock file needs."""
    builds = [
        f"{name}=={release}+xpu" if release else name for name, release in change.goal.items()
    ]
    placeholder, notes = _keep_other_triton_out(change, facts)
    needs_numpy = () < packages.numbers(change.torch) < (2, 10) and not packages.folder("numpy")
    others = ["numpy"] if needs_numpy else []
    project = projects.project(facts.environ)
    if project:
        torch = builds or [f"torch=={host.torch_version()}"]
        from_index = [*torch, change.triton.name, *placeholder]
        refusal = (
            f"{project.tool} would undo that from its lock file: put the lines shown in "
            f"{project.file}, merged with any tables of the same names, and run the commands there"
        )
        lines = projects.instructions(project, change.source.top, from_index, others)
        return remedy._replace(refusal=refusal, lines=lines)
    refusal = _installer_refusal(facts)
    if refusal or not facts.may_use_network:
        return remedy._replace(refusal=refusal)

    wanted = [*(builds or [str(change.triton)]), *placeholder, *others]
    names = [*change.goal, change.triton.name, *(["triton"] if placeholder else [])]
    links = [change.source.link(name) for name in names]
    # The installer would pass over a damaged build of the right version, and knows of no clash.
    in_the_way = [name for name, version in _family().items() if f"{name}=={version}" in builds]
    in_the_way += [wheel.name for wheel in wheels.tritons() if wheels.site_of(wheel) in swap.SITES]
    commands = [Command(installer.install_command(facts.environ, wanted, links))]
    if in_the_way:
        commands.insert(0, Command(installer.uninstall_command(facts.environ, in_the_way)))
    notes = [
        f"it downloads {_TORCH_SIZE if builds else 'a few hundred MB'}",
        "the old files are only set aside, and are put back unless the new ones import",
        *_pins(change),
        *notes,
    ]
    install = partial(_install, facts, remedy.problem, [*change.goal, "triton"], wanted, links)
    return remedy._replace(commands=commands, action=install, notes=notes)


def _install(
    facts: Facts, problem: str, leaving: Sequence[str], wanted: Sequence[str], links: Sequence[str]
) -> str:
    torch = next((pin.partition("==")[2] for pin in wanted if pin.startswith("torch==")), "")
    with swap.whole_or_not_at_all(problem, leaving, torch) as temporary:
        installer.install(facts.environ, wanted, links, temporary)
        host.forget()
        _prove(facts, wanted)
    Store().drop(_JOURNAL)
    return _unused_nvidia_wheels(facts) if torch else ""


def _prove(facts: Facts, wanted: Sequence[str]) -> None:
    """An installer's exit code says neither where the files went nor that they are all there."""
    for requirement in map(Requirement, wanted):
        wheel = wheels.distribution(requirement.name)
        is_here = wheel and wheels.site_of(wheel) in swap.SITES
        if not (wheel and is_here and requirement.specifier.contains(wheel.version, True)):
            problem = f"the installer reported success, but put no {requirement} in {swap.SITES[0]}"
            suspects = installer.suspects(facts.environ) or "the installer's configuration"
            fix = f"look for the cause in {suspects}, then run `lz-sdk fix` again"
            raise SdkError(problem, fix)
    new_wheels = swap.new_wheels()
    owners_of = Counter(name for wheel in new_wheels for name in packages.recorded_files(wheel))
    for wheel in new_wheels:
        # Where two wheels hold the same path, the file has the size of only one.
        resized = [name for name in wheels.changed_files(wheel) if owners_of[name] == 1]
        lost = wheels.changed_files(wheel, sizes=False) or resized
        if lost:
            problem = f"the installer reported success, but {wheel.name}'s {lost[0]} is not whole"
            raise SdkError(problem, "clear the installer's cache, then run `lz-sdk fix` again")
    with tempfile.TemporaryDirectory(prefix="lz-fix-", ignore_cleanup_errors=True) as scratch:
        children = Children(facts.activated, Path(scratch), repairs=False)
        for name in ("torch", "triton") if host.torch_version() else ("triton",):
            try:
                children.ask("imports", name, fix="report this to PyTorch, or try another release")
            except ChildFailed as error:
                raise SdkError(
                    f"the new {name} does not import: {error.problem}", error.fix
                ) from None


def _may_ask_index(facts: Facts) -> bool:
    return facts.may_use_network and not _is_offline(facts)


def _is_offline(facts: Facts) -> bool:
    return isinstance(_settings.torch_index(facts.environ), str) and _settings.offline(
        facts.environ
    )


def _installer_refusal(facts: Facts) -> str:
    refusal = installer.refusal(facts.environ, asks_pip=not facts.quick)
    return refusal or (_OFFLINE if _is_offline(facts) else "")


def _newest(index: TorchIndex) -> Releases:
    releases = [each for each in index.xpu_releases("torch") if each.replace(".", "").isdigit()]
    if not releases:
        raise SourceError(f"{shown(index.link('torch'))} has no XPU build for this Python")
    return {"torch": releases[-1]}


def _not_on_offer(goal: Releases, index: TorchIndex) -> str:
    for name, release in goal.items():
        releases = index.xpu_releases(name)
        if release not in releases:
            others = f"these have: {', '.join(releases[-12:])}" if releases else "no release has"
            return (
                f"{name} {release} has no XPU build for this Python in {shown(index.link(name))}; "
                f"{others}. Nothing is changed: choose another release or Python, then fix that"
            )
    return ""


def _other_gpu(facts: Facts) -> str:
    """Why this torch may be just what the user wants."""
    vendors = {gpu.vendor for gpu in hardware.gpus() or ()}
    version = host.torch_version()
    smi = which(facts.environ, "nvidia-smi")  # It answers in WSL too, where the bus is hidden.
    if "+rocm" in version or packages.assigned_string("torch", "version.py", "hip"):
        kind = "AMD" if hardware.AMD in vendors or os.path.exists("/dev/kfd") else ""
    elif "+cu" in version or packages.assigned_string("torch", "version.py", "cuda"):
        answers = smi and process.run([smi, "-L"], facts.environ, 20).code == 0
        kind = "NVIDIA" if hardware.NVIDIA in vendors or answers else ""
    else:
        kind = ""
    if not kind:
        return ""
    return f"torch {version} serves this machine's {kind} GPU: use a new environment for Intel's"


def _requirements(wheel: Distribution, extras: Sequence[str] = ()) -> Iterator[Requirement]:
    """Those that hold on this system, with their names in one spelling."""
    for line in wheel.requires or ():
        with suppress(InvalidRequirement):
            requirement = Requirement(line)
            requirement.name = canonicalize_name(requirement.name)
            marker = requirement.marker
            if marker is None or any(marker.evaluate({"extra": each}) for each in ["", *extras]):
                yield requirement


def _dependents(*names: str) -> Iterator[tuple[str, Requirement]]:
    """What the other installed packages ask of these."""
    for wheel in distributions():
        if wheel.read_text("METADATA") and wheel.name not in (*host.FAMILY, "triton"):
            yield from ((wheel.name, each) for each in _requirements(wheel) if each.name in names)


def _pins(change: _Change) -> Iterator[str]:
    for package, requirement in _dependents(*change.goal):
        if not requirement.specifier.contains(f"{change.goal[requirement.name]}+xpu", True):
            pin = f"{requirement.name}{requirement.specifier}"
            yield f"{package} requires {pin}, which the XPU build does not meet"


def _keep_other_triton_out(change: _Change, facts: Facts) -> tuple[list[str], list[str]]:
    """The pin of Intel's empty `triton`, which meets such a requirement; and notes on the rest."""
    dependents = list(_dependents(*wheels.OTHER_TRITONS))
    offered = []
    if dependents and change.triton.specifier and _may_ask_index(facts):
        with suppress(SourceError):
            releases = change.triton.specifier.filter(change.source.xpu_releases("triton"))
            offered = [f"{release}+xpu" for release in releases][-1:]
    pins, notes = [], []
    for package, requirement in dependents:
        if requirement.name == "triton" and any(requirement.specifier.filter(offered)):
            pins = [f"triton=={offered[0]}"]
        else:
            notes.append(
                f"{package} requires {requirement.name}, which would overwrite Intel's Triton: "
                f"from now on, install or update {package} with --no-deps"
            )
    return pins, notes


def _unused_nvidia_wheels(facts: Facts) -> str:
    """They are left installed, since a program may use one without requiring it."""
    installed = {
        canonicalize_name(wheel.name): wheel
        for wheel in distributions(path=list(map(str, swap.SITES)))
        if wheel.read_text("METADATA")
    }
    unused = {name for name in installed if name.startswith(("nvidia-", "cuda-"))}
    needed = [need for name in installed.keys() - unused for need in _requirements(installed[name])]
    seen = set()
    for need in needed:
        if need.name in installed and str(need) not in seen:
            seen.add(str(need))
            unused.discard(canonicalize_name(need.name))
            needed += _requirements(installed[canonicalize_name(need.name)], list(need.extras))
    if not unused:
        return ""
    command = interpreter.quoted(installer.uninstall_command(facts.environ, sorted(unused)))
    return f"no installed package requires NVIDIA's wheels now; to remove them, run `{command}`"
