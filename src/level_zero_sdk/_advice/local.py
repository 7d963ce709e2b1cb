"""Facts that decide how a command is written for this user: the shell, root rights and PATH."""

import os
import platform
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from . import Command

WINDOWS = sys.platform == "win32"
FROZEN = bool(getattr(sys, "frozen", False))
# With `--python`: the command that starts the user's `lz-sdk`. _doctor/bootstrap.py sets it.
callers_command: list[str] | None = None
# How distributions without apt install g++, by their ID or ID_LIKE in /etc/os-release.
_INSTALL_GXX = {
    "fedora": ("dnf", "install", "gcc-c++"),
    "rhel": ("yum", "install", "gcc-c++"),
    "suse": ("zypper", "install", "gcc-c++"),
    "arch": ("pacman", "-S", "gcc"),
    "alpine": ("apk", "add", "g++"),
}
# A path starts after a character that cannot be part of a name, or after a compiler's -I or -L.
_START_OF_PATH = r"(?:(?<![\w.])|(?<=[-/][IL]))"
_END_OF_NAME = r"(?![\w.-])"


def quote(command: Command) -> str:
    """Join a command's arguments so that this system's shell reads the same arguments."""
    if not WINDOWS:
        return shlex.join(command)
    import subprocess

    quoted = []
    for arg in command:
        if re.fullmatch(r"[\w.:/\\+=@~-]+", arg):
            quoted.append(arg)
        else:
            # cmd also needs quotes around & < >. list2cmdline adds quotes only for a space.
            quoted.append('"' + subprocess.list2cmdline([f" {arg}"]).removeprefix('" '))
    return " ".join(quoted)


def quote_without_home(command: Command) -> str:
    """Quote a command without naming the home folder. The shell puts that folder back."""
    homes = _list_home_folders()
    if WINDOWS or not homes:  # cmd and PowerShell have no common name for the home folder.
        return quote(command)
    any_home = f"(?:{'|'.join(map(re.escape, homes))})"
    quoted = []
    for arg in command:
        inside_home = re.fullmatch(f"{any_home}(?:/(.*))?", arg, re.DOTALL)
        if inside_home:
            quoted.append("~" if inside_home[1] is None else "~/" + shlex.quote(inside_home[1]))
        else:  # The shell does not expand `~` inside an argument, such as after `--prefix=`.
            pieces = re.split(f"{_START_OF_PATH}{any_home}{_END_OF_NAME}", arg)
            quoted.append('"$HOME"'.join(map(shlex.quote, pieces)))
    return " ".join(quoted)


def hide_home(text: str) -> str:
    """Replace the home folder with `~`, in any letter case and with either kind of slash."""
    for home in _list_home_folders():
        path = r"[/\\]+".join(map(re.escape, re.split(r"[/\\]+", home)))
        text = re.sub(f"{_START_OF_PATH}(?i:{path}){_END_OF_NAME}", "~", text)
    return text


def _list_home_folders() -> list[str]:
    """List the home folder and its real path, longest first. `/` is left out: it names nobody."""
    home = os.path.expanduser("~")
    folders = {home.rstrip("/\\"), os.path.realpath(home).rstrip("/\\")}
    return sorted((each for each in folders if re.search(r"[/\\]", each)), key=len, reverse=True)


def find_lz_sdk_command(args: Sequence[str] = ()) -> list[str]:
    """Return the command that runs `lz-sdk` with these arguments for this Python.

    The first `lz-sdk` on PATH may belong to another Python. With `--python`, this Python may have
    no `lz-sdk` at all.
    """
    if callers_command is not None:
        if args and args[0] in ("fix", "doctor") and "--python" not in args:
            args = [args[0], "--python", sys.executable, *args[1:]]
        return [*callers_command, *args]
    if sys.flags.no_user_site:  # The launcher would add the user's site-packages.
        return [sys.executable, "-s", "-m", "level_zero_sdk", *args]

    name = os.path.join(sysconfig.get_path("scripts"), "lz-sdk")
    launcher = Path(name + ".exe" if WINDOWS else name)
    try:
        # A launcher contains the path of its Python, so it breaks when the folder is moved.
        python = os.fsencode(os.path.join(os.path.dirname(sys.executable), "python"))
        launcher_works = python in launcher.read_bytes()
    except OSError:
        launcher_works = False
    if not launcher_works:
        return [sys.executable, "-m", "level_zero_sdk", *args]

    # uv puts the environment on PATH for this process only, and not for the user's shell.
    is_under_uv = is_in_uv_cache() or "UV_RUN_RECURSION_DEPTH" in os.environ
    on_path = None if is_under_uv else shutil.which("lz-sdk")
    return ["lz-sdk" if on_path and launcher.samefile(on_path) else name, *args]


def is_in_uv_cache() -> bool:
    """Return whether uv created this environment for a single run, as `uvx` does."""
    bucket = Path(sys.prefix).parent
    is_bucket = bucket.name.startswith(("archive-v", "builds-v", "environments-v"))
    return is_bucket and (bucket.parent / "CACHEDIR.TAG").is_file()


def find_root_prefix() -> list[str] | None:
    """Return the arguments that make a command run as root, or None if this user has no way."""
    if sys.platform != "win32" and os.geteuid() == 0:
        return []
    return ["sudo"] if shutil.which("sudo") else None


def read_os_release() -> dict[str, str]:
    """Return the fields of /etc/os-release, or an empty dict if there is no such file."""
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {}


def list_install_commands(debian_names: Sequence[str]) -> list[Command]:
    """Return the commands that install these packages here, or no commands if they are unknown.

    For distributions without apt, only the name of the g++ package is known.
    """
    if not shutil.which("apt-get"):
        release = read_os_release()
        families = [release.get("ID", ""), *release.get("ID_LIKE", "").split()]
        install_gxx = [each for each in _INSTALL_GXX.values() if shutil.which(each[0])]
        install_gxx += [_INSTALL_GXX[family] for family in families if family in _INSTALL_GXX]
        if install_gxx and list(debian_names) == ["g++"]:
            return [install_gxx[0]]
        if install_gxx or not os.access("/usr/bin/apt-get", os.X_OK):
            return []
    return list_apt_commands(debian_names)


def list_apt_commands(names: Sequence[str]) -> list[Command]:
    """Return the apt commands that install these packages. A container needs the update first."""
    return [["apt-get", "update"], ["apt-get", "install", "-y", *names]]
