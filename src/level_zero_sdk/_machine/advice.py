"""A fix in the words of one system, and how this user would install its packages.

Commands stand in backquotes, ready to paste.
"""

import os
import platform
import re
import shlex
import sys
from collections.abc import Sequence
from typing import NamedTuple

from .._settings import Environ
from . import interpreter
from .places import WINDOWS, which

FIX = "`lz-sdk fix`"
SUDO = "{sudo}"  # In a command, it becomes `sudo ` for a user who is not root.
_PACKAGES = r"\{packages (.*?)\}"
FETCH_MSVC = f"run {FIX}, which fetches MSVC and needs no administrator"
WINDOWS_DRIVER = "install the newest graphics driver from Intel's Download Center"
ASK_THE_MAKERS = "update this application, or send this message to its makers"
# By the family in os-release: how a system without apt gets g++.
_INSTALL_COMPILER = {
    "fedora": "dnf install gcc-c++",
    "rhel": "yum install gcc-c++",
    "suse": "zypper install gcc-c++",
    "arch": "pacman -S gcc",
    "alpine": "apk add g++",
}
# Without `--source`, winget would ask the Microsoft Store too, and for consent to its terms.
INSTALL_REDISTRIBUTABLE = "winget install --id Microsoft.VCRedist.2015+.x64 -e --source winget"


class BySystem(NamedTuple):
    linux: str
    windows: str


Advice = str | BySystem


def command(words: Sequence[str]) -> str:
    """Write a command for use in a sentence: quoted for this system's shell, in backquotes."""
    return f"`{interpreter.quoted(words)}`"


def lz_sdk(*words: str) -> str:
    """Write one of our own commands for use in a sentence, so that it reaches this Python.

    That Python need not be the first on PATH, and under `--python` it may not have this package.
    """
    if interpreter.FROZEN:  # The caller has nothing better: see `unless_frozen`.
        return "this application's own set-up, if it has one (or else tell its makers)"
    arguments = list(words)
    program = interpreter.callers_command or interpreter.own_command()
    is_guest = interpreter.callers_command is not None
    if is_guest and arguments[0] in ("fix", "doctor") and "--python" not in arguments:
        arguments[1:1] = ["--python", sys.executable]
    return f"`{program} {interpreter.quoted(arguments)}`"


def unless_frozen(advice: str, instead: str = ASK_THE_MAKERS) -> str:
    """Return advice that needs `lz-sdk`, pip or Python, or `instead` in a frozen application.

    Its user has none of the three, and cannot change its packages.
    """
    return instead if interpreter.FROZEN else advice


def either(*ways: str) -> str:
    """Join the ways to mend something into one piece of advice. Empty ones are left out."""
    return "; or ".join(way for way in ways if way)


def install_packages(*names: str) -> str:
    """In a fix, it becomes the commands that work on this machine."""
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
    """How to install them by hand. Their names must be the same in every Debian and Ubuntu."""
    other_system = _compiler_command(environ)
    if other_system and list(packages) == ["g++"]:
        return as_advice([other_system.split()], environ)
    if other_system or not which(environ, "apt-get", "/usr/bin/apt-get"):
        return described(packages)
    return as_advice(apt_commands(packages), environ)


def described(packages: Sequence[str]) -> str:
    return f"install your distribution's equivalent of Debian's {', '.join(packages)}"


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
