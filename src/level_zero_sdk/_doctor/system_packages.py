"""Plans remedies through the system's package manager, unless they are known not to help."""

import platform
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from .. import _settings
from .._advice import local
from .._download.apt import Apt
from .._gpu_runtime import download, find_private_driver
from .._release import Release
from .._system import WINDOWS, advice, hardware, process
from .._system.paths import which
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
# With 1.8.12, 1.9.9, 1.16.1 and 1.17.19, torch's SYCL lists no device or crashes.
OLDEST_LOADER = Release(1, 17, 25)
LOADERS = "https://github.com/oneapi-src/level-zero/releases"
DRIVERS = "https://github.com/intel/compute-runtime/releases"
_DEBIAN_12_DRIVER = "22.43.24595"
# Reported to be Intel's last release that runs on this glibc, which is Ubuntu 22.04's.
_OLD_GLIBC, _LAST_DRIVER_FOR_OLD_GLIBC = "2.35", "25.13"
# What they lack is known even where apt has no lists.
_TOO_OLD_OR_MISSING = {
    ("debian", "12"): [LOADER],
    ("debian", "13"): [GPU_DRIVER, OPENCL],
    ("ubuntu", "22.04"): [LOADER, GPU_DRIVER],
    ("ubuntu", "24.04"): [LOADER],
}
_FROM_THE_PPA = [
    *local.list_apt_commands(["software-properties-common"]),
    ["add-apt-repository", "-y", "ppa:kobuk-team/intel-graphics"],
    ["apt-get", "install", "-y", GPU_DRIVER, LOADER, OPENCL, "intel-ocloc"],
]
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


class SystemsWay(NamedTuple):
    """How this system gets some packages."""

    by_hand: str  # Advice that holds whether or not `fix` can do it.
    # What `fix` would run as root. It is empty where `fix` may learn more by fetching apt's lists,
    # and None where apt cannot serve or there is no way to be root.
    commands: Sequence[Command] | None = None


def redistributable(facts: Facts, problem: str) -> Remedy:
    """Plan Microsoft's C++ runtime through winget."""
    summary = "install the Visual C++ Redistributable, the one thing that needs an administrator"
    by_hand = f"run {advice.command(advice.INSTALL_REDISTRIBUTABLE)}"
    if not which(facts.environ, "winget"):
        refusal = f"{summary}: get winget, which is App Installer in the Store, then {by_hand}"
        return Remedy(problem, "install Microsoft's C++ runtime", refusal=refusal)
    command = Command(advice.INSTALL_REDISTRIBUTABLE, _WINGET_SUCCESSES, _WINGET_FAILURES)
    return Remedy(problem, summary, [command], by_hand=by_hand, changes_the_system=True)


def systems_way(facts: Facts, wanted: Sequence[str]) -> SystemsWay:
    """Work out whether apt can give these packages in versions that serve, and with what."""
    if not which(facts.environ, "apt-get"):
        return SystemsWay(advice.described(wanted))
    offers = _current_offers(facts, wanted)
    if not offers:
        return _without_lists(facts, wanted)
    objections = _objections(facts, wanted, offers)
    if objections:
        return _beyond_the_distribution(facts, wanted, objections)

    names = dict.fromkeys(_name_on_offer(package, offers) for package in wanted)
    update, install = local.list_apt_commands(list(names))
    by_hand = advice.as_advice([update, install], facts.environ)
    prefix = advice.as_root(facts.environ)
    if prefix is None:
        return SystemsWay(by_hand)
    commands = [Command([*prefix, *update], _UPDATE_FAILED), Command([*prefix, *install])]
    return SystemsWay(by_hand, commands)


def _current_offers(facts: Facts, wanted: Sequence[str]) -> dict[str, str]:
    """Ask apt what it offers. Where its lists may be missing or stale, `fix` fetches its own."""
    variables = frozenset(facts.environ.items())
    offers = _offers(variables, None)
    if _may_fetch_lists(facts) and _objections(facts, wanted, offers):
        return _offers(variables, facts.scratch / "apt") or offers
    return offers


def _may_fetch_lists(facts: Facts) -> bool:
    return facts.may_use_network and _could_install(facts)


def _could_install(facts: Facts) -> bool:
    return advice.as_root(facts.environ) is not None and not _settings.offline(facts.environ)


def _without_lists(facts: Facts, wanted: Sequence[str]) -> SystemsWay:
    """Judge a system whose apt offers none of our packages, as in a container with no lists."""
    if _may_fetch_lists(facts):  # They were fetched, and that is the answer.
        return _beyond_the_distribution(facts, wanted, _objections(facts, wanted, {}))
    lacking = [name for name in wanted if name in _TOO_OLD_OR_MISSING.get(_system(), ())]
    if lacking:
        objection = f"the {lacking[0]} of {' '.join(_system()).title()} is too old, or missing"
        return _beyond_the_distribution(facts, wanted, [objection])
    if _could_install(facts):
        return SystemsWay("", [])
    update = advice.as_advice([["apt-get", "update"]], facts.environ)
    return SystemsWay(advice.either(f"{update} and ask again", _from_intel(facts, wanted)))


def _beyond_the_distribution(
    facts: Facts, wanted: Sequence[str], objections: Sequence[str]
) -> SystemsWay:
    """Advise Intel's own packages, with the reasons why the distribution's will not do."""
    name, version = _system()
    has_ppa = any(Path("/etc/apt/sources.list.d").glob("kobuk-team*"))
    if name == "ubuntu" and version >= "24.04" and not has_ppa:
        way = f"to add Intel's PPA, {advice.as_advice(_FROM_THE_PPA, facts.environ)}"
    else:
        way = _from_intel(facts, wanted)
    return SystemsWay(f"{way} ({'; '.join(objections)})")


def _system() -> tuple[str, str]:
    release = local.read_os_release()
    return release.get("ID", ""), release.get("VERSION_ID", "")


def _from_intel(facts: Facts, wanted: Sequence[str]) -> str:
    """Say how to get these packages by hand, where apt does not have them."""
    loader = f"loader {OLDEST_LOADER} or later from {LOADERS}"
    if list(wanted) == [LOADER]:
        return f"install {loader}"
    if explain_old_system():
        ways = _advise_old_system(facts)
        if LOADER not in wanted:
            return ways
        again = advice.unless_frozen(f"run {advice.lz_sdk('fix')} again for the loader", "")
        return f"{ways}. Then {advice.either(again, f'install {loader}')}"
    driver = f"{_name_oldest_driver(facts)} from {DRIVERS}"
    return f"install {loader} and {driver}" if LOADER in wanted else f"install {driver}"


def _name_oldest_driver(facts: Facts) -> str:
    oldest = max((gpu.oldest_driver or "" for gpu in facts.intel_gpus or ()), default="")
    return f"driver {oldest} or later" if oldest else "the driver"


def advise_newer_driver(facts: Facts) -> str:
    """Say how to get a newer driver that runs on this system."""
    if WINDOWS:
        return advice.WINDOWS_DRIVER
    too_old = explain_old_system()
    if too_old:
        return f"get a newer driver. {too_old} Instead, {_advise_old_system(facts)}"
    return f"get a newer driver from {DRIVERS}"


def explain_old_system() -> str:
    """Say that this system's glibc cannot run Intel's current driver, or return "" if it can."""
    name, glibc = platform.libc_ver()
    needed = download.oldest_glibc("driver")
    if name != "glibc" or needed is None or Version(glibc) >= Version(needed):
        return ""
    return (
        "This system is too old for the automatic driver download: "
        f"Intel's current driver needs glibc {needed}, and this system has {glibc}."
    )


def _advise_old_system(facts: Facts) -> str:
    """List the ways to get a driver for these GPUs where glibc is too old for the current one."""
    gpus = facts.intel_gpus or []
    installed = hardware.linux_driver(facts.environ, find_private_driver(facts.environ))
    ways = []
    is_known_to_debian = gpus and not any(gpu.is_too_new_for(_DEBIAN_12_DRIVER) for gpu in gpus)
    if _system() == ("debian", "12") and is_known_to_debian and installed is None:
        install = advice.as_advice(local.list_apt_commands([OPENCL]), facts.environ)
        ways.append(f"{install} to install Debian's own driver")
    ways.append("use Ubuntu 24.04 or later, as the system or in a container")

    last = Version(_LAST_DRIVER_FOR_OLD_GLIBC)
    version = hardware.read_version(installed.version) if installed else None
    is_an_update = version is None or version < last
    can_run = Version(platform.libc_ver()[1]) >= Version(_OLD_GLIBC)
    if can_run and is_an_update and not any(gpu.is_too_new_for(str(last)) for gpu in gpus):
        ways.append(
            f"install {_name_oldest_driver(facts)} from Intel's compute-runtime project, but no "
            f"release after {last}, which is reported to be the last for glibc {_OLD_GLIBC}"
        )
    return advice.either(*ways)


def _objections(facts: Facts, wanted: Sequence[str], offers: dict[str, str]) -> list[str]:
    """List the reasons why apt's packages would not help."""
    objections = []
    for package in wanted:
        objections += _objections_to(package, offers.get(_name_on_offer(package, offers)), facts)
    return list(dict.fromkeys(objections))


def _objections_to(package: str, debians_version: str | None, facts: Facts) -> list[str]:
    if debians_version is None:
        return [f"apt offers no {package}"]
    without_epoch = debians_version.rpartition(":")[2]
    number = re.split("[-~+]", without_epoch)[0]
    version = hardware.read_version(number)
    if package == LOADER and version and version.release < OLDEST_LOADER:
        return [f"apt's loader {number} is too old for torch"]
    if package in (GPU_DRIVER, OPENCL):
        too_new = [gpu for gpu in facts.intel_gpus or () if gpu.is_too_new_for(number)]
        return [f"apt's driver {number} is older than the {gpu.family} GPU" for gpu in too_new]
    return []


def _name_on_offer(package: str, offers: dict[str, str]) -> str:
    """Choose the name by which apt knows a package. One unknown name fails the whole command."""
    for name in [package, *_OTHER_NAMES.get(package, ())]:
        if name in offers:
            return name
    return ""


@cache
def _offers(variables: frozenset[tuple[str, str]], new_lists: Path | None) -> dict[str, str]:
    """Ask for the version of every name at once, since apt takes a second to read its lists."""
    environ = {**dict(variables), "LC_ALL": "C"}
    options = Apt(new_lists, environ, 120).fetch_new_lists() if new_lists else []
    options += ["-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache="]  # Write nothing.
    names = [name for package, others in _OTHER_NAMES.items() for name in [package, *others]]
    policy = "\n".join(process.run(["apt-cache", *options, "policy", *names], environ, 30).lines)
    return dict(re.findall(r"(?m)^(\S+):\n.*\n +Candidate: ([0-9]\S*)", policy))
