"""Plans installs with apt and winget. No install is planned that is known not to help."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .. import _settings
from .._advice import Advice, advise, local
from .._download.apt import Apt
from .._explain.known.wheels import INSTALL_REDISTRIBUTABLE
from .._system import hardware, process
from .._system.paths import which
from .driver_advice import (
    DRIVER_PACKAGE,
    LOADER_PACKAGE,
    OLDEST_LOADER,
    OPENCL_PACKAGE,
    advise_intel_downloads,
    read_distribution,
)
from .facts import Command, Facts, Step

# The names of each package in older distributions and in Intel's repositories.
_OTHER_NAMES = {
    LOADER_PACKAGE: ["level-zero"],
    DRIVER_PACKAGE: ["intel-level-zero-gpu", OPENCL_PACKAGE],
    OPENCL_PACKAGE: [],
    "libigc1": ["intel-igc-core"],
    "libigc2": ["intel-igc-core-2"],
    "libigdfcl1": ["intel-igc-opencl"],
    "libigdfcl2": ["intel-igc-opencl-2"],
}
# This table is used if apt has no package lists.
_TOO_OLD_OR_MISSING = {
    ("debian", "12"): [LOADER_PACKAGE],
    ("debian", "13"): [DRIVER_PACKAGE, OPENCL_PACKAGE],
    ("ubuntu", "22.04"): [LOADER_PACKAGE, DRIVER_PACKAGE],
    ("ubuntu", "24.04"): [LOADER_PACKAGE],
}
_INSTALL_FROM_PPA = advise(
    "Install the driver from Intel's PPA",
    *local.list_apt_commands(["software-properties-common"]),
    ["add-apt-repository", "-y", "ppa:kobuk-team/intel-graphics"],
    ["apt-get", "install", "-y", DRIVER_PACKAGE, LOADER_PACKAGE, OPENCL_PACKAGE, "intel-ocloc"],
    as_root=True,
)
_UPDATE_FAILED = {100: "apt could not update every package list, and used the lists that it has."}

_ALREADY_INSTALLED = advise(
    "Repair it in the list of installed apps in Windows Settings. "
    "winget reports that it is already installed"
)
# winget never passes on an installer's own exit code, and it may return 0 with a restart pending.
_WINGET_SUCCESSES = {
    0: "If it does not work yet, restart Windows.",
    0x8A150109: "Restart Windows to finish the installation.",
    0x8A15010B: "Windows is restarting to finish the installation.",
}
_WINGET_FAILURES = {
    0x8A150006: advise(
        "Try again, and allow the installer to run as administrator. "
        "The installer failed, or administrator rights were declined"
    ),
    0x8A150014: advise("Update winget's list of packages", ["winget", "source", "update"]),
    0x8A15002B: _ALREADY_INSTALLED,
    0x8A150061: _ALREADY_INSTALLED,
    0x8A15010A: advise("Restart Windows, and try again"),
    0x8A15010C: advise("Try again, and let the installation finish. It was canceled"),
    0x8A15010D: _ALREADY_INSTALLED,
    0x8A15010F: advise("Ask an administrator to install it. Your organization's policy blocks it"),
}


class AptPlan(NamedTuple):
    """How this Linux system can get some packages."""

    by_hand: Advice  # What the user can do without `fix`.
    # What `fix` runs. Empty in a report by doctor if `fix` must download apt's lists to know.
    commands: Sequence[Command] = ()
    skip_reason: str = ""  # Why `fix` cannot use apt, if it cannot.


def plan_redistributable(facts: Facts, problem: str) -> Step:
    """Return the step that installs Microsoft's C++ runtime with winget."""
    step = Step(problem, "Install the Visual C++ Redistributable")
    if not which(facts.environ, "winget"):
        install = "Install the Visual C++ Redistributable, which needs an administrator"
        return step._replace(
            skip_reason="Installing the Visual C++ Redistributable needs winget, which is missing.",
            skip_advice=advise("Get winget by installing App Installer from the Microsoft Store")
            + advise(install, INSTALL_REDISTRIBUTABLE, then=True),
        )
    return step._replace(
        commands=[Command(INSTALL_REDISTRIBUTABLE, _WINGET_SUCCESSES, _WINGET_FAILURES)],
        notes=["This is the only step that needs an administrator."],
        by_hand=advise(
            "Install it with winget, which needs an administrator", INSTALL_REDISTRIBUTABLE
        ),
        changes_the_system=True,
    )


def plan_apt_install(facts: Facts, packages: Sequence[str]) -> AptPlan:
    """Plan to install these packages with apt, if apt has versions that work with this GPU."""
    if not which(facts.environ, "apt-get"):
        manual = f"Install Intel's GPU packages. On Debian, they are {', '.join(packages)}"
        return AptPlan(
            advise(manual),
            skip_reason="The system's own packages are installed automatically only with apt.",
        )
    root_prefix = local.find_root_prefix()
    can_install = root_prefix is not None and not _settings.offline(facts.environ)
    may_download_lists = can_install and facts.may_use_network

    variables = frozenset(facts.environ.items())
    versions = _read_apt_versions(variables, None)
    problems = _list_version_problems(facts, packages, versions)
    if problems and may_download_lists:  # The system's lists may be missing or out of date.
        versions = _read_apt_versions(variables, facts.scratch / "apt") or versions
        problems = _list_version_problems(facts, packages, versions)
    if not versions and not may_download_lists:
        return _plan_without_lists(facts, packages, can_install=can_install)
    if problems:
        return AptPlan(_advise_intel_packages(facts, packages), skip_reason=" ".join(problems))

    names = dict.fromkeys(_choose_apt_name(package, versions) for package in packages)
    update, install = local.list_apt_commands(list(names))
    by_hand = advise("Install the packages with apt", update, install, as_root=True)
    if root_prefix is None:
        return AptPlan(
            by_hand, skip_reason="Installing with apt needs root, and sudo is not available."
        )
    update_command = Command([*root_prefix, *update], _UPDATE_FAILED)
    return AptPlan(by_hand, [update_command, Command([*root_prefix, *install])])


def _plan_without_lists(facts: Facts, packages: Sequence[str], *, can_install: bool) -> AptPlan:
    """Plan an install when apt has no package lists, as in a new container."""
    name, version = read_distribution()
    for package in packages:
        if package in _TOO_OLD_OR_MISSING.get((name, version), ()):
            reason = f"In {name.title()} {version}, the package {package} is too old or missing."
            return AptPlan(_advise_intel_packages(facts, packages), skip_reason=reason)
    if can_install:
        return AptPlan(())
    update = advise(
        "Update apt's package lists, and try again", ["apt-get", "update"], as_root=True
    )
    return AptPlan(
        update + advise_intel_downloads(facts, packages),
        skip_reason="apt's package lists have no Intel GPU packages.",
    )


def _advise_intel_packages(facts: Facts, packages: Sequence[str]) -> Advice:
    """Return advice to use Intel's PPA if this Ubuntu can add it, or else Intel's downloads."""
    name, version = read_distribution()
    has_ppa = any(Path("/etc/apt/sources.list.d").glob("kobuk-team*"))
    if name == "ubuntu" and version >= "24.04" and not has_ppa:
        return _INSTALL_FROM_PPA
    return advise_intel_downloads(facts, packages)


def _list_version_problems(
    facts: Facts, packages: Sequence[str], versions: dict[str, str]
) -> list[str]:
    """Return a sentence for each package that is missing from apt's `versions`, or is too old."""
    problems = []
    for package in packages:
        name = _choose_apt_name(package, versions)
        if name not in versions:
            problems.append(f"apt does not have {package}.")
            continue
        # Debian's versions are EPOCH:NUMBER-REVISION.
        number = re.split("[-~+]", versions[name].rpartition(":")[2])[0]
        if package == LOADER_PACKAGE and hardware.parse_version(number) < OLDEST_LOADER:
            problems.append(f"apt's loader {number} is too old for torch.")
        if package in (DRIVER_PACKAGE, OPENCL_PACKAGE):
            for gpu in facts.intel_gpus or ():
                if gpu.is_too_new_for(number):
                    problems.append(f"apt's driver {number} is too old for the {gpu.family} GPU.")
    return list(dict.fromkeys(problems))


def _choose_apt_name(package: str, versions: dict[str, str]) -> str:
    """Return the first of a package's names that is in apt's `versions`, or else its usual name."""
    names = [package, *_OTHER_NAMES.get(package, ())]
    return next((name for name in names if name in versions), package)


@cache
def _read_apt_versions(
    variables: frozenset[tuple[str, str]], lists_folder: Path | None
) -> dict[str, str]:
    """Return the version that apt would install of each GPU package that it has, by name.

    With `lists_folder`, download new package lists into that folder first. All names are asked for
    at once, because apt takes a second to read its lists.
    """
    environ = {**dict(variables), "LC_ALL": "C"}
    options = Apt(lists_folder, environ, 120).fetch_new_lists() if lists_folder else []
    options += ["-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache="]  # Write nothing.
    names = [name for package, others in _OTHER_NAMES.items() for name in [package, *others]]
    policy = "\n".join(process.run(["apt-cache", *options, "policy", *names], environ, 30).lines)
    return dict(re.findall(r"(?m)^(\S+):\n.*\n +Candidate: ([0-9]\S*)", policy))
