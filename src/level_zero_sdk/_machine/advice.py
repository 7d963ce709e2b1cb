"""A fix in the words of one system, and how this user would install its packages.

Commands stand in backquotes, ready to paste.
"""

import os
import platform
import re
import shlex
import subprocess
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from .._settings import Environ
from . import process
from .places import WINDOWS, which

FIX = "`lz-sdk fix`"
SUDO = "{sudo}"  # In a command, it becomes `sudo ` for a user who is not root.
_PACKAGES = r"\{packages (.*?)\}"
WINDOWS_DRIVER = "install the newest graphics driver from Intel's Download Center"
# Packages go by their newest name on Debian. Older releases, and Intel's repositories, have others.
LOADER = "libze1"
GPU_DRIVER = "libze-intel-gpu1"
OPENCL = "intel-opencl-icd"
OCLOC = "intel-ocloc"
_OTHER_NAMES = {
    LOADER: ["level-zero"],
    GPU_DRIVER: ["intel-level-zero-gpu", OPENCL],
    OCLOC: [OPENCL],
}
# By the family in os-release: how a system without apt gets g++.
_INSTALL_COMPILER = {
    "fedora": "dnf install gcc-c++",
    "rhel": "yum install gcc-c++",
    "suse": "zypper install gcc-c++",
    "arch": "pacman -S gcc",
    "alpine": "apk add g++",
}
REDISTRIBUTABLE = "Microsoft.VCRedist.2015+.x64"
BUILD_TOOLS = (
    *("Microsoft.VisualStudio.2022.BuildTools", "--override"),
    "--wait --passive --norestart --add Microsoft.VisualStudio.Workload.VCTools "
    "--includeRecommended",
)


class BySystem(NamedTuple):
    linux: str
    windows: str


Advice = str | BySystem


def install_packages(*names: str) -> str:
    """In a fix, it becomes the commands, and the packages' names, that work on this machine."""
    return f"{{packages {' '.join(names)}}}"


def for_system(advice: Advice, windows: bool = WINDOWS, *, is_here: bool = not WINDOWS) -> str:
    """Only the Linux machine that this runs on can be asked for its packages."""
    if isinstance(advice, BySystem):
        advice = advice.windows if windows else advice.linux

    def how_to_install(match: re.Match[str]) -> str:
        names = match[1].split()
        return install_advice(names, os.environ) if is_here else described(names)

    is_root = is_here and as_root(os.environ) == []
    return re.sub(_PACKAGES, how_to_install, advice).replace(SUDO, "" if is_root else "sudo ")


def os_release() -> dict[str, str]:
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {}


def install_advice(packages: Sequence[str], environ: Environ) -> str:
    """How to install them by hand."""
    other_system = _compiler_command(environ)
    if other_system and list(packages) == ["g++"]:
        return as_advice([other_system.split()], environ)
    if other_system or not which(environ, "apt-get", "/usr/bin/apt-get"):
        return described(packages)
    names = offered(packages, environ)
    if names is None:
        update = as_advice([["apt-get", "update"]], environ)
        return f"{update} and ask again, or {described(packages)}"
    return as_advice(apt_commands(names), environ)


def described(packages: Sequence[str]) -> str:
    return f"install your distribution's equivalent of Debian's {', '.join(packages)}"


def offered(
    packages: Sequence[str], environ: Environ, options: Sequence[str] = ()
) -> list[str] | None:
    """Their names in this apt's lists. One unknown name would make it refuse the whole line."""
    if _OTHER_NAMES.keys().isdisjoint(packages):
        return list(packages)
    available = _available(tuple(options), frozenset(environ.items()))
    chosen = []
    for package in packages:
        names = [name for name in (package, *_OTHER_NAMES.get(package, ())) if name in available]
        if not names:
            return None
        chosen.append(names[0])
    return list(dict.fromkeys(chosen))


@cache
def _available(options: tuple[str, ...], variables: frozenset[tuple[str, str]]) -> set[str]:
    """apt takes a second or two to read its lists, so it is asked about every name at once."""
    command = ["apt-cache", *options, "policy", *_OTHER_NAMES, *chain(*_OTHER_NAMES.values())]
    command += ["-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache="]  # Write nothing.
    available = set()
    package = ""
    for line in process.run(command, {**dict(variables), "LC_ALL": "C"}, 30).lines:
        if not line.startswith(" "):
            package = line.removesuffix(":")
        elif "Candidate:" in line and "(none)" not in line:
            available.add(package)
    return available


def apt_commands(names: Sequence[str]) -> list[list[str]]:
    """A container has no lists, and stale ones name files that are gone."""
    return [["apt-get", "update"], ["apt-get", "install", "-y", *names]]


def as_root(environ: Environ) -> list[str] | None:
    """The words before a command that needs root. None if this user has no way to be root."""
    if getattr(os, "geteuid", lambda: None)() == 0:
        return []
    return ["sudo"] if which(environ, "sudo") else None


def as_advice(commands: Sequence[Sequence[str]], environ: Environ) -> str:
    prefix = as_root(environ)
    quoted = [f"`{shlex.join([*(prefix or []), *command])}`" for command in commands]
    verb = "have an administrator run" if prefix is None else "run"
    return f"{verb} {', then '.join(quoted)}"


def _compiler_command(environ: Environ) -> str | None:
    """That of another package manager than apt: one on PATH, or else this system's usual one."""
    if which(environ, "apt-get"):
        return None
    for command in _INSTALL_COMPILER.values():
        if which(environ, command.split()[0]):
            return command
    release = os_release()
    families = f"{release.get('ID')} {release.get('ID_LIKE')}".split()
    return next(filter(None, map(_INSTALL_COMPILER.get, families)), None)


def winget_command(package: str, *options: str) -> list[str]:
    """Without `--source`, it would ask the Microsoft Store too, and for consent to its terms."""
    return ["winget", "install", "--id", package, "-e", "--source", "winget", *options]


def winget_advice(package: str, *options: str) -> str:
    return f"run `{subprocess.list2cmdline(winget_command(package, *options))}`"
