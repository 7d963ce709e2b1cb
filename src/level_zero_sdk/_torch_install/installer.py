"""Runs the installer (pip, or uv if this Python has no pip), and builds its commands."""

import os
import re
import subprocess
import sys
import sysconfig
import textwrap
from collections.abc import Sequence
from pathlib import Path

from .. import _log
from .._advice import advise
from .._errors import SdkError, describe_error, redact, redact_url
from .._progress import show_timer
from .._settings import Environ, text
from .._system import packages, process
from .._system.paths import which
from . import THEN_RETRY, CannotChange

_REDIRECTING_OPTIONS = ("user", "target", "prefix", "root", "python")
_BLOCKING_OPTIONS = ("require-hashes", "constraint", "no-index", "no-deps", "dry-run")
_TURNED_OFF = ("", "0", "false", "no", "off", "n", "f")
_DISK_FULL = r"No space left|not enough space|quota exceeded|os error (28|112|122)\b"
_NO_SOLUTION = r"No matching distribution|ResolutionImpossible|No solution found"
_NO_CONNECTION = r"connection broken by|error sending request"  # From pip, and from uv.
_MAX_CAUSE = 400


class Unresolved(SdkError):
    """The installer found no versions that meet the requirements."""


def find_uv(environ: Environ) -> str | None:
    """Return the path of uv, or None. `uv run` and `uvx` put that path in the variable UV."""
    in_scripts = os.path.join(sysconfig.get_path("scripts"), "uv")
    return which(environ, text(environ, "UV"), "uv", in_scripts)


def _uses_uv(environ: Environ) -> bool:
    """Return whether the installer is uv, which is used only if this Python has no pip."""
    return packages.find_folder("pip") is None and find_uv(environ) is not None


def build_command(environ: Environ, verb: str) -> list[str]:
    """Return the start of a pip or `uv pip` command, such as `install`, for this Python."""
    if _uses_uv(environ):
        return [str(find_uv(environ)), "pip", verb, "--python", sys.executable]
    if sys.flags.no_user_site:
        return [sys.executable, "-s", "-m", "pip", verb]
    return [sys.executable, "-m", "pip", verb]


def build_uninstall_command(environ: Environ, names: Sequence[str]) -> list[str]:
    """Return the command that uninstalls these packages without asking for confirmation."""
    flags = [] if _uses_uv(environ) else ["-y"]
    return [*build_command(environ, "uninstall"), *flags, *names]


def build_install_command(environ: Environ, args: Sequence[str], links: Sequence[str]) -> list[str]:
    """Return an install command that finds packages in `links` and in the user's usual index."""
    if links:
        links = [*links, *_read_uv_links(environ)]
    sources = [arg for link in dict.fromkeys(links) for arg in ("--find-links", link)]
    return [*build_command(environ, "install"), *sources, *args]


def _read_uv_links(environ: Environ) -> list[str]:
    """Return the links in UV_FIND_LINKS. Unlike pip, uv ignores its variable if given the flag."""
    links = environ.get("UV_FIND_LINKS", "").split(",") if _uses_uv(environ) else []
    return [link for link in links if link.strip()]


def check_usable(environ: Environ, *, read_pip_config: bool) -> None:
    """Raise CannotChange if there is no installer, or pip is set to install somewhere else.

    Reading pip's configuration files takes half a second.
    """
    if _uses_uv(environ):
        return
    if packages.find_folder("pip") is None:
        problem = "This Python has no pip, and there is no uv on PATH."
        raise CannotChange(problem, "Install pip or uv first")
    settings = _find_pip_settings(environ, _REDIRECTING_OPTIONS, read_config=read_pip_config)
    if settings:
        problem = f"The setting {settings} makes pip install packages into another folder."
        raise CannotChange(problem, f"Remove {settings} first")


def install_under(
    prefix: Path,
    wanted: Sequence[str],
    links: Sequence[str],
    environ: Environ,
    *,
    with_dependencies: bool,
) -> None:
    """Install packages under `prefix` and show the output. The environment is not changed."""
    flags = ["--prefix", str(prefix)]
    if not with_dependencies:
        flags.append("--no-deps")
    if not _uses_uv(environ):
        # Without --ignore-installed, pip uninstalls the old versions from the environment itself.
        flags += ["--ignore-installed", "--no-warn-script-location", "--no-warn-conflicts"]

    # /tmp is often in memory, and the downloads take gigabytes.
    variables = {**environ, "TMPDIR": environ.get("TMPDIR") or str(prefix.parent)}
    all_links = [*links, *_read_uv_links(environ)]
    if any("://" in link and redact_url(link) != link for link in all_links):
        # Every user of the machine can read a program's arguments, so pass secrets in a variable.
        name, separator = ("UV_FIND_LINKS", ",") if _uses_uv(environ) else ("PIP_FIND_LINKS", " ")
        urls = [link if "://" in link else Path(link).absolute().as_uri() for link in links]
        urls = [url.replace(",", "%2C").replace(" ", "%20") for url in urls]
        variables[name] = separator.join(filter(None, [*urls, environ.get(name)]))
        links = []
    code, output = _run(build_install_command(environ, [*flags, *wanted], links), variables)
    if code != 0:
        raise _explain_failure(environ, code, output)


def _run(command: Sequence[str], environ: Environ) -> tuple[int, str]:
    """Run a command, show its output without secrets, and return its exit code and output.

    If this process is interrupted, the command is killed.
    """
    try:
        child = subprocess.Popen(
            command, env=environ, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except OSError as error:
        problem = f"Cannot run {command[0]}: {describe_error(error)}."
        raise SdkError(problem, f"Reinstall {command[0]}") from None
    lines = []
    with child:
        try:
            with show_timer("Downloading and unpacking"):
                for raw_line in child.stdout or ():
                    lines.append(redact(raw_line.decode(errors="replace")))
                    _log.write(lines[-1])
        except BaseException:
            child.kill()
            child.wait()
            raise
    return child.returncode, "".join(lines)


def _explain_failure(environ: Environ, code: int, output: str) -> SdkError:
    """Create the error for a failed install, from the installer's first error or its last line."""
    first_error = re.search(r"(?mi)^\s*(error:|×)", output)
    cause = output[first_error.start() :] if first_error else output.strip().rpartition("\n")[2]
    cause = textwrap.shorten(cause, _MAX_CAUSE, placeholder=" [...]").removesuffix(".")
    problem = f"The installer {process.Outcome(code, b'', b'').ending}: {cause}."
    if re.search(_DISK_FULL, output):
        return SdkError(f"The disk is full. {problem}", advise("Free some disk space") + THEN_RETRY)
    settings = find_blocking_settings(environ)
    if re.search(_NO_CONNECTION, output):
        problem = f"The installer could not connect to a package index. {problem}"
        fix = "Check your network connection, proxy settings and index URLs"
    elif settings:
        fix = f"If {settings} is the cause, remove that setting"
    else:
        fix = "Fix the problem that the installer reports"
    kind = Unresolved if re.search(_NO_SOLUTION, output) and not settings else SdkError
    return kind(problem, advise(fix) + THEN_RETRY)


def find_blocking_settings(environ: Environ) -> str:
    """Return the names of the user's settings that could block an install, joined by "and"."""
    if not _uses_uv(environ):
        return _find_pip_settings(environ, _BLOCKING_OPTIONS, read_config=True)
    variables = [f"UV_{option}".upper().replace("-", "_") for option in _BLOCKING_OPTIONS]
    return " and ".join(name for name in variables if environ.get(name))


def _find_pip_settings(environ: Environ, options: Sequence[str], *, read_config: bool) -> str:
    """Return the variables and configuration entries that turn on these pip options, as text."""
    settings = {}  # By option: where it is set, and its value. A later setting wins.
    if read_config:
        listing = process.run([*build_command(environ, "config"), "list"], environ, 60).lines
        for section in ("global", "install"):
            for option, value in re.findall(rf"(?m)^{section}\.(\S+)='(.*)'", "\n".join(listing)):
                settings[option] = (f"`{option}` under [{section}] in pip's configuration", value)
    for option in options:
        variable = f"PIP_{option}".upper().replace("-", "_")
        if environ.get(variable):
            settings[option] = (variable, environ[variable])
    return " and ".join(
        where
        for option, (where, value) in settings.items()
        if option in options and value.lower() not in _TURNED_OFF
    )
