"""The Linux distribution's packages, and how this user would install them."""

import os
import platform
import shlex
from collections.abc import Sequence
from functools import cache
from itertools import chain

from .._settings import Environ
from . import process
from .places import which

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


def os_release() -> dict[str, str]:
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {}


def advice(packages: Sequence[str], environ: Environ) -> str:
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
