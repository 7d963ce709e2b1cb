"""Remedies through the system's own package manager. None is planned that is known not to help."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ... import _settings
from ..._fetch.apt import Apt
from ..._machine import advice, packages, process, which
from .. import hardware
from .facts import Command, Facts, Remedy

# Packages go by their newest name on Debian. Older releases, and Intel's repositories, have others.
LOADER = "libze1"
GPU_DRIVER = "libze-intel-gpu1"
OPENCL = "intel-opencl-icd"
_OTHER_NAMES = {
    LOADER: ["level-zero"],
    GPU_DRIVER: ["intel-level-zero-gpu", OPENCL],
    OPENCL: [],
    "libigc1": ["intel-igc-core"],
    "libigc2": ["intel-igc-core-2"],
    "libigdfcl1": ["intel-igc-opencl"],
    "libigdfcl2": ["intel-igc-opencl-2"],
}
# With 1.8.12 and 1.9.9, SYCL 2025 lists no device and 2026 crashes. The bound between is unknown.
NEWEST_UNUSABLE_LOADER, OLDEST_PROVEN_LOADER = (1, 9, 9), (1, 21, 1)
NEWER_LOADER = "get loader 1.21.1 or later from https://github.com/oneapi-src/level-zero/releases"
DRIVERS = "https://github.com/intel/compute-runtime/releases"
_WITHOUT_USABLE_PACKAGES = (("debian", "12"), ("debian", "13"), ("ubuntu", "22.04"))
_PPA = "ppa:kobuk-team/intel-graphics"
_UPDATE_FAILED = {100: "apt could not update every list; it went on with those that it has"}

_PRESENT = "winget finds it installed already; repair it in Windows' list of apps"
# winget never passes an installer's own code on, and a pending restart may also end in 0.
_WINGET_SUCCESSES = {
    0: "if it does not work yet, restart Windows",
    0x8A150109: "restart Windows to finish the installation",
    0x8A15010B: "Windows is restarting to finish the installation",
}
_WINGET_FAILURES = {
    0x8A150006: "its installer failed, or administrator rights were declined: it needs them",
    0x8A150014: "winget knows no such package; run `winget source update`",
    0x8A15002B: _PRESENT,
    0x8A150061: _PRESENT,
    0x8A15010A: "restart Windows, then try again",
    0x8A15010C: "the installation was cancelled; let it finish next time",
    0x8A15010D: _PRESENT,
    0x8A15010F: "your organisation's policy forbids it; ask an administrator",
}


def redistributable(facts: Facts, problem: str) -> Remedy:
    summary = "install the Visual C++ Redistributable, the one thing that needs an administrator"
    by_hand = f"run `{advice.INSTALL_REDISTRIBUTABLE}`"
    if not which(facts.environ, "winget"):
        refusal = f"{summary}: get winget, which is App Installer in the Store, then {by_hand}"
        return Remedy(problem, "install Microsoft's C++ runtime", refusal=refusal)
    command = Command(advice.INSTALL_REDISTRIBUTABLE.split(), _WINGET_SUCCESSES, _WINGET_FAILURES)
    return Remedy(problem, summary, [command], by_hand=by_hand, changes_the_system=True)


def with_apt(facts: Facts, problem: str, summary: str, wanted: Sequence[str]) -> Remedy:
    environ = facts.environ
    remedy = Remedy(problem, summary, changes_the_system=True)
    from_intel = _from_intel(facts, wanted)
    if facts.intel_gpus and all(gpu.is_legacy for gpu in facts.intel_gpus):
        return remedy._replace(
            refusal="use a newer GPU: torch needs Arc, and no driver changes that"
        )
    if not which(environ, "apt-get"):
        return remedy._replace(refusal=f"{advice.described(wanted)}; or {from_intel}")

    offers = _offers(frozenset(environ.items()), None)
    may_update = facts.may_use_network and not _settings.offline(environ)
    if may_update and _objections(facts, wanted, offers):  # The lists may be missing or stale.
        offers = _offers(frozenset(environ.items()), facts.scratch / "apt") or offers
    release = advice.os_release()
    system = (release.get("ID", ""), release.get("VERSION_ID", ""))
    objections = _objections(facts, wanted, offers)
    if not offers and not may_update:
        if system in _WITHOUT_USABLE_PACKAGES and OPENCL in wanted and facts.loader is None:
            objections = [f"the packages of {' '.join(system).title()} are too old, or missing"]
        elif _settings.offline(environ) or advice.as_root(environ) is None:
            update = advice.as_advice([["apt-get", "update"]], environ)
            return remedy._replace(refusal=f"{update} and ask again; {from_intel}")
        else:
            return remedy

    if not objections:
        names = dict.fromkeys(_name_on_offer(package, offers) for package in wanted)
        commands = advice.apt_commands(list(names))
    elif system[0] == "ubuntu" and system[1] >= "24.04" and not _has_ppa():
        summary += f" from Intel's own packages, which adds the repository {_PPA}"
        remedy = remedy._replace(summary=summary, notes=objections)
        commands = advice.apt_commands(["software-properties-common"])
        commands.append(["add-apt-repository", "-y", _PPA])
        commands.append(["apt-get", "install", "-y", GPU_DRIVER, LOADER, OPENCL, "intel-ocloc"])
    else:
        return remedy._replace(refusal=f"{from_intel}; {'; '.join(objections)}")

    by_hand = advice.as_advice(commands, environ)
    prefix = advice.as_root(environ)
    if prefix is None:
        return remedy._replace(refusal=by_hand)
    first, *others = ([*prefix, *command] for command in commands)
    as_root = [Command(first, _UPDATE_FAILED), *map(Command, others)]
    return remedy._replace(commands=as_root, by_hand=by_hand)


def too_new_for(version: str, gpus: Sequence[hardware.Gpu] | None) -> list[hardware.Gpu]:
    """A driver's version is YEAR.WEEK.BUILD. Some of Intel's packages have 1.X.BUILD."""
    numbers = packages.numbers(version)

    def is_older_than(oldest: tuple[int, ...]) -> bool:
        if numbers[:1] == (1,):
            return len(numbers) > 2 and numbers[2] < oldest[2]
        return () < numbers[:2] < oldest[:2]

    known = [gpu for gpu in gpus or () if gpu.oldest_driver]
    return [gpu for gpu in known if is_older_than(packages.numbers(gpu.oldest_driver or ""))]


def _from_intel(facts: Facts, wanted: Sequence[str]) -> str:
    oldest = max((gpu.oldest_driver or "" for gpu in facts.intel_gpus or ()), default="")
    parts = [NEWER_LOADER] if LOADER in wanted else []
    if list(wanted) != [LOADER]:
        parts.append(f"get driver {oldest} or later from {DRIVERS}" if oldest else f"see {DRIVERS}")
    return "; ".join(parts)


def _objections(facts: Facts, wanted: Sequence[str], offers: dict[str, str]) -> list[str]:
    objections = []
    for package in wanted:
        version = offers.get(_name_on_offer(package, offers), "")
        number = re.split("[-~+]", version.rpartition(":")[2])[0]
        if not version:
            objections.append(f"apt offers no {package}")
        elif package == LOADER and packages.numbers(number) <= NEWEST_UNUSABLE_LOADER:
            objections.append(f"apt's loader {number} is too old for torch")
        elif package in (GPU_DRIVER, OPENCL):
            for gpu in too_new_for(number, facts.intel_gpus):
                objections.append(f"apt's driver {number} is older than the {gpu.family} GPU")
    return list(dict.fromkeys(objections))


def _name_on_offer(package: str, offers: dict[str, str]) -> str:
    """One unknown name would make apt refuse the whole line."""
    return next((name for name in [package, *_OTHER_NAMES.get(package, ())] if name in offers), "")


@cache
def _offers(variables: frozenset[tuple[str, str]], new_lists: Path | None) -> dict[str, str]:
    """Each name's version. apt takes a second to read its lists, so it is asked for all at once."""
    environ = {**dict(variables), "LC_ALL": "C"}
    options = Apt(new_lists, environ, 120).fetch_new_lists() if new_lists else []
    options += ["-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache="]  # Write nothing.
    names = [name for package, others in _OTHER_NAMES.items() for name in [package, *others]]
    policy = "\n".join(process.run(["apt-cache", *options, "policy", *names], environ, 30).lines)
    return dict(re.findall(r"(?m)^(\S+):\n.*\n +Candidate: ([0-9]\S*)", policy))


def _has_ppa() -> bool:
    return any(Path("/etc/apt/sources.list.d").glob("kobuk-team*"))
