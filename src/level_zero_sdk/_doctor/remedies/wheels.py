"""The remedies for a wrong torch and a wrong Triton."""

import os
from functools import partial

from ... import _settings
from ..._errors import SourceError, shown
from ..._machine import packages, process, system, wheels, which
from ..._machine.places import AMD, NVIDIA
from ..._problems.wheels import WITHOUT_XPU, WRONG_TRITON
from ..facts import Facts
from ..remedy import Remedy
from . import installer, journal
from .torch_index import TorchIndex

_TRITONS = (*wheels.INTEL_TRITONS, *wheels.OTHER_TRITONS)
_OFFLINE = "LZ_SDK_OFFLINE forbids the download: unset it, then run `lz-sdk fix`"


def xpu_torch(facts: Facts) -> Remedy:
    """The same releases in their XPU builds, or with no torch the newest."""
    goal = {name: version.partition("+")[0] for name, version in journal.installed().items()}
    goal.update(journal.unfinished())
    if "torch" not in goal:
        goal = {}  # A torchvision that is left over does not tell which torch is wanted.
    what = ", ".join(f"{name} {release}" for name, release in goal.items()) or "the newest torch"
    remedy = Remedy(WITHOUT_XPU.id, f"install the XPU build of {what}")
    refusal = _refusal(facts, [*journal.FAMILY, *_TRITONS]) or _other_gpu(facts)
    if not refusal and wheels.torch_version() and "torch" not in goal:
        refusal = "pip did not install this torch: build it with XPU support, or remove it"
    if refusal or facts.downloads is None:
        return remedy._replace(refusal=refusal)

    index = TorchIndex(facts.environ)
    tritons = [wheels.triton_name(goal.get("torch", ""))]
    try:
        goal = goal or _newest(index)
        refusal = _not_on_offer(goal, index)
        tritons = [name for name in wheels.INTEL_TRITONS if index.versions(name)]
    except SourceError as error:  # The installer may have a proxy or a login that we lack.
        refusal = "" if goal else f"{error.problem}: check the connection and LZ_SDK_TORCH_INDEX"
    if refusal:
        return remedy._replace(refusal=refusal)
    wanted = [f"{name}=={release}+xpu" for name, release in goal.items()]
    if packages.numbers(goal["torch"]) < (2, 10) and packages.folder("numpy") is None:
        wanted.append("numpy")
    links = [index.link(project) for project in [*goal, *tritons]]
    removed = [wheel.name for wheel in wheels.installed(_TRITONS)]
    commands = installer.commands(facts.environ, wanted, links, removed, facts.downloads)
    return remedy._replace(commands=commands, around=partial(journal.recording, goal))


def own_triton(facts: Facts, name: str, version: str) -> Remedy:
    """All Tritons share one folder. Removing one deletes the others' files, so all must go."""
    removed = [wheel.name for wheel in wheels.installed(_TRITONS)]
    summary = f"install {name} {version.removesuffix('.*')}"
    if removed:
        summary = f"remove {' and '.join(removed)}, then {summary}"
    remedy = Remedy(WRONG_TRITON.id, summary, refusal=_refusal(facts, list(_TRITONS)))
    if remedy.refusal or facts.downloads is None:
        return remedy
    wanted = [f"{name}=={version}"]
    if packages.numbers(version) < (3, 6) and packages.folder("numpy") is None:
        wanted.append("numpy")
    links = [TorchIndex(facts.environ).link(name)]
    commands = installer.commands(facts.environ, wanted, links, removed, facts.downloads)
    return remedy._replace(commands=commands)


def numpy(facts: Facts) -> Remedy:
    remedy = Remedy(WRONG_TRITON.id, "install numpy", refusal=_refusal(facts, []))
    if remedy.refusal:
        return remedy
    commands = installer.commands(facts.environ, ["numpy"], [], [], facts.scratch)
    return remedy._replace(commands=commands)


def _refusal(facts: Facts, names: list[str]) -> str:
    refusal = installer.refusal(facts.environ, wheels.installed(names))
    needs_network = isinstance(_settings.torch_index(facts.environ), str)
    if not refusal and needs_network and _settings.offline(facts.environ):
        return _OFFLINE
    return refusal


def _newest(index: TorchIndex) -> journal.Releases:
    releases = [
        release for release in _releases("torch", index) if release.replace(".", "").isdigit()
    ]
    if not releases:
        raise SourceError(f"{shown(index.link('torch'))} has no XPU build for this Python")
    return {"torch": releases[-1]}


def _not_on_offer(goal: journal.Releases, index: TorchIndex) -> str:
    for name, release in goal.items():
        releases = _releases(name, index)
        if release not in releases:
            others = f"these have: {', '.join(releases)}" if releases else "no release has"
            return (
                f"{name} {release} has no XPU build for this Python in {shown(index.link(name))}; "
                f"{others}. Nothing is changed: choose another release or Python, then fix that"
            )
    return ""


def _releases(project: str, index: TorchIndex) -> list[str]:
    versions = index.versions(project)
    return [version.removesuffix("+xpu") for version in versions if version.endswith("+xpu")]


def _other_gpu(facts: Facts) -> str:
    """Why this torch may be just what the user wants."""
    vendors = {gpu.vendor for gpu in system.gpus() or ()}
    version = wheels.torch_version()
    smi = which(facts.environ, "nvidia-smi")  # It answers in WSL too, where the bus is hidden.
    if "+rocm" in version or packages.stated("torch", "version.py", "hip"):
        kind = "AMD" if AMD in vendors or os.path.exists("/dev/kfd") else ""
    elif "+cu" in version or packages.stated("torch", "version.py", "cuda"):
        answers = smi and process.run([smi, "-L"], facts.environ, 20).code == 0
        kind = "NVIDIA" if NVIDIA in vendors or answers else ""
    else:
        kind = ""
    if not kind:
        return ""
    return f"torch {version} serves this machine's {kind} GPU: use a new environment for Intel's"
