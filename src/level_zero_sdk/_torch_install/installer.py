"""Runs pip or uv for this Python, and writes their commands for the user."""

import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from .. import _log
from .._errors import SdkError, describe_error, redact, redact_url
from .._progress import show_timer
from .._settings import Environ, text
from .._system import advice, packages, process
from .._system.paths import which

_SENDS_ELSEWHERE = ("user", "target", "prefix", "root", "python")
_FORBIDS = ("require-hashes", "constraint", "no-index", "no-deps", "dry-run")
_TURNED_OFF = ("", "0", "false", "no", "off", "n", "f")
_DISK_FULL = r"No space left|not enough space|quota exceeded|os error (28|112|122)\b"
_NO_SOLUTION = r"No matching distribution|ResolutionImpossible|No solution found"
_MAX_CAUSE = 400


class Unresolved(SdkError):
    """The installer found no versions that meet what it was asked for."""


def uv(environ: Environ) -> str | None:
    """Find uv. `uv run` and `uvx` name themselves in UV."""
    beside = os.path.join(sysconfig.get_path("scripts"), "uv")
    return which(environ, text(environ, "UV"), "uv", beside)


def _uses_uv(environ: Environ) -> bool:
    return packages.folder("pip") is None and uv(environ) is not None


def pip_command(environ: Environ, verb: str) -> list[str]:
    """Begin a command of pip or uv. Both name this Python: uv would choose by its own rules."""
    if _uses_uv(environ):
        return [str(uv(environ)), "pip", verb, "--python", sys.executable]
    if sys.flags.no_user_site:
        return [sys.executable, "-s", "-m", "pip", verb]
    return [sys.executable, "-m", "pip", verb]


def uninstall_command(environ: Environ, names: Sequence[str]) -> list[str]:
    """Write the command that removes these packages without a question."""
    if _uses_uv(environ):
        return [*pip_command(environ, "uninstall"), *names]
    return [*pip_command(environ, "uninstall"), "-y", *names]


def install_command(environ: Environ, wanted: Sequence[str], links: Sequence[str]) -> list[str]:
    """Write the command that installs these. What `links` lacks comes from the user's index."""
    if links:
        links = [*links, *_users_links(environ)]
    sources = [word for link in dict.fromkeys(links) for word in ("--find-links", link)]
    return [*pip_command(environ, "install"), *sources, *wanted]


def _users_links(environ: Environ) -> list[str]:
    """List the links in UV_FIND_LINKS. Unlike pip, uv ignores its variable when given the flag."""
    links = environ.get("UV_FIND_LINKS", "").split(",") if _uses_uv(environ) else []
    return [link for link in links if link.strip()]


def refusal(environ: Environ, *, asks_pip: bool) -> str:
    """Say why no installer can serve this environment. Asking pip takes half a second."""
    if packages.folder("pip") is None and uv(environ) is None:
        return "this Python has no pip, and there is no uv on PATH: install one of them first"
    elsewhere = _pip_settings(environ, _SENDS_ELSEWHERE, asks_pip=asks_pip)
    if elsewhere:
        return f"{elsewhere} sends pip's packages to another folder: remove that setting first"
    return ""


def install_under(
    prefix: Path,
    wanted: Sequence[str],
    links: Sequence[str],
    environ: Environ,
    *,
    with_dependencies: bool,
) -> None:
    """Install under a prefix of ours, before the user's eyes. The environment is not touched."""
    flags = ["--prefix", str(prefix)]
    if not with_dependencies:
        flags.append("--no-deps")
    if not _uses_uv(environ):
        # Without the first, pip uninstalls the old versions from the environment itself.
        flags += ["--ignore-installed", "--no-warn-script-location", "--no-warn-conflicts"]

    # /tmp is often in memory, and the downloads take gigabytes.
    variables = {**environ, "TMPDIR": environ.get("TMPDIR") or str(prefix.parent)}
    if any("://" in link and redact_url(link) != link for link in [*links, *_users_links(environ)]):
        # Every user of the machine can read a program's arguments.
        variables.update(_links_as_a_variable(links, environ))
        links = []
    code, output = _run(install_command(environ, [*flags, *wanted], links), variables)
    if code != 0:
        raise _failure(environ, code, output)


def _links_as_a_variable(links: Sequence[str], environ: Environ) -> dict[str, str]:
    """Put the links before any that the user's own variable names."""
    name, separator = ("UV_FIND_LINKS", ",") if _uses_uv(environ) else ("PIP_FIND_LINKS", " ")
    urls = [link if "://" in link else Path(link).absolute().as_uri() for link in links]
    parts = [url.replace(",", "%2C").replace(" ", "%20") for url in urls]
    if environ.get(name):
        parts.append(environ[name])
    return {name: separator.join(parts)}


def _run(command: Sequence[str], environ: Environ) -> tuple[int, str]:
    """Run the installer, show its output without secrets, and end it if we are stopped."""
    try:
        child = subprocess.Popen(
            command, env=environ, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except OSError as error:
        raise SdkError(
            f"cannot run {command[0]}: {describe_error(error)}", "install it again"
        ) from None
    lines = []
    with child:
        try:
            with show_timer("downloading and unpacking"):
                for raw_line in child.stdout or ():
                    lines.append(redact(raw_line.decode(errors="replace")))
                    _log.write(lines[-1])
        except BaseException:
            child.kill()
            child.wait()
            raise
    return child.returncode, "".join(lines)


def suspects(environ: Environ) -> str:
    """Name the settings that could keep the installer from delivering."""
    if not _uses_uv(environ):
        return _pip_settings(environ, _FORBIDS, asks_pip=True)
    variables = [_variable("UV", option) for option in _FORBIDS]
    return " and ".join(name for name in variables if environ.get(name))


def _failure(environ: Environ, code: int, output: str) -> SdkError:
    """Say how the installer failed, in its own words, and what to do about it."""
    problem = f"the installer {process.Outcome(code, b'', b'').ending}: {_cause(output)}"
    again = f"run {advice.lz_sdk('fix')} again"
    if re.search(_DISK_FULL, output):
        return SdkError(f"the disk is full: {problem}", f"free some disk space, then {again}")
    settings = suspects(environ)
    if settings:
        return SdkError(problem, f"if {settings} is the cause, remove it, then {again}")
    kind = Unresolved if re.search(_NO_SOLUTION, output) else SdkError
    return kind(problem, f"fix what the installer reports, then {again}")


def _cause(output: str) -> str:
    """Return the output from its first error on, or else its last line, as one short line."""
    first_error = re.search(r"(?mi)^\s*(error:|×)", output)
    last_line = output.strip().rpartition("\n")[2]
    cause = output[first_error.start() :] if first_error else last_line
    return " ".join(cause.split())[:_MAX_CAUSE]


def _pip_settings(environ: Environ, options: Sequence[str], *, asks_pip: bool) -> str:
    """Say which of these options pip's variables and files turn on for an install."""
    if _uses_uv(environ):
        return ""
    settings = _pips_files(environ) if asks_pip else {}
    for option in options:
        variable = _variable("PIP", option)
        if environ.get(variable):
            settings[option] = (variable, environ[variable])
    turned_on = []
    for option, (where, value) in settings.items():
        if option in options and value.lower() not in _TURNED_OFF:
            turned_on.append(where)
    return " and ".join(turned_on)


def _pips_files(environ: Environ) -> dict[str, tuple[str, str]]:
    """Ask pip what its files set for an install: by option, where that stands, and the value."""
    listing = "\n".join(process.run([*pip_command(environ, "config"), "list"], environ, 60).lines)
    settings = {}
    for section in ("global", "install"):  # The later outranks the earlier.
        for option, value in re.findall(rf"(?m)^{section}\.(\S+)='(.*)'", listing):
            settings[option] = (f"`{option}` under [{section}] in pip's configuration", value)
    return settings


def _variable(program: str, option: str) -> str:
    return f"{program}_{option}".upper().replace("-", "_")
