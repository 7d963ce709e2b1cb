"""Writes advice: commands that this user can paste, and how to install this system's packages."""

import os
import sys
from collections.abc import Sequence

from .._advice import local
from .._settings import Environ
from . import FROZEN
from .paths import which

WINDOWS_DRIVER = "install the newest graphics driver from Intel's Download Center"
ASK_THE_MAKERS = "update this application, or send this message to its makers"
# Without `--source`, winget would ask the Microsoft Store too, and for consent to its terms.
INSTALL_REDISTRIBUTABLE = (
    *("winget", "install", "--id", "Microsoft.VCRedist.2015+.x64"),
    *("-e", "--source", "winget"),
)
# What Linux shows for a group that a rootless container's user namespace does not map.
_UNMAPPED_GROUP = 65534
# The words of each command that `command` has written. A report hides the home folder wherever it
# stands, and in a command it must do that so that the command still works.
written: dict[str, Sequence[str]] = {}


def command(words: Sequence[str]) -> str:
    """Write a command for use in a sentence: quoted for this system's shell, in backquotes."""
    text = f"`{local.quote(words)}`"
    written[text] = words
    return text


def lz_sdk(*words: str) -> str:
    """Write one of our own commands for use in a sentence, so that it reaches this Python.

    That Python need not be the first on PATH, and under `--python` it may not have this package.
    """
    if FROZEN:  # The caller has nothing better: see `unless_frozen`.
        return "this application's own set-up, if it has one (or else tell its makers)"
    return command(local.find_lz_sdk_command(words))


def unless_frozen(advice: str, instead: str = ASK_THE_MAKERS) -> str:
    """Return advice that needs `lz-sdk`, pip or Python, or `instead` in a frozen application.

    Its user has none of the three, and cannot change its packages.
    """
    return instead if FROZEN else advice


def either(*ways: str) -> str:
    """Join the ways to mend something into one piece of advice. Empty ones are left out."""
    return "; or ".join(way for way in ways if way)


def install_advice(packages: Sequence[str], environ: Environ) -> str:
    """Say how to install these packages by hand.

    Their names must be the same in every Debian and Ubuntu. Of other systems, only the name of the
    compiler's package is known.
    """
    commands = local.list_install_commands(packages)
    return as_advice(commands, environ) if commands else described(packages)


def described(packages: Sequence[str]) -> str:
    """Say which packages to install, where the commands for that are not known."""
    return f"install your distribution's equivalent of Debian's {', '.join(packages)}"


def as_root(environ: Environ) -> list[str] | None:
    """Return the words that go before a command that needs root, or None if there is no way."""
    if sys.platform != "win32" and os.geteuid() == 0:
        return []
    if which(environ, "sudo"):
        return ["sudo"]
    return None


def as_advice(commands: Sequence[Sequence[str]], environ: Environ) -> str:
    """Say how this user gets these commands run as root."""
    prefix = as_root(environ)
    verb = "run"
    if prefix is None:
        verb, prefix = "have an administrator run", []
    in_turn = ", then ".join(command([*prefix, *words]) for words in commands)
    return f"{verb} {in_turn}"


def explain_gpu_access(node: str, environ: Environ) -> str:
    """Say how to get permission to open this render node, on a host and in a container.

    A container needs the group's number, because most images have no group named `render`.
    """
    prefix = "" if as_root(environ) == [] else "sudo "
    on_a_host = f"run `{prefix}usermod -aG render $USER` and log in again"
    group = os.stat(node).st_gid
    if group == _UNMAPPED_GROUP:
        return (
            f"{on_a_host}. This container cannot see the group that owns the GPU, "
            "so with rootless Podman also start it with `--group-add keep-groups`"
        )
    return f"{on_a_host}. For a container, start it with `--group-add {group}` instead"
