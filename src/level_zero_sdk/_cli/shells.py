"""Writes changes to variables as a script for a shell."""

import json
import re
import shlex
import sys

from .._errors import SdkError
from .._settings import Changes
from .._system import WINDOWS, advice

if sys.platform == "win32":
    from .._system import windows

_CMD_LINE_LIMIT = 8191


def script(shell: str, changes: Changes) -> bytes:
    """Write the whole script, or raise an error if the shell cannot carry one of the values."""
    if shell == "json":
        return json.dumps(changes, indent=2).encode() + b"\n"
    assign, unset = _FORMS[shell]
    encoding = _encoding_of(shell)
    # Only these shells pass on bytes that are not text.
    errors = "surrogateescape" if shell in ("bash", "zsh", "fish") else "strict"
    newline = b"\r\n" if shell == "cmd" else b"\n"
    content = b""
    for name, value in changes.items():
        try:
            line = unset.format(name) if value is None else assign(name, value)
            content += line.encode(encoding, errors) + newline
        except ValueError as error:
            raise _cannot_carry(shell, name, error) from None
    return content


def _encoding_of(shell: str) -> str:
    if shell == "github":
        return "utf-8"
    if sys.platform == "win32" and shell == "cmd":
        return f"cp{windows.batch_code_page()}"
    return sys.getfilesystemencoding()


def _cannot_carry(shell: str, name: str, error: ValueError) -> SdkError:
    why = str(error)
    fix = f"use {advice.lz_sdk('run', '--', 'COMMAND')}"
    if isinstance(error, UnicodeError):
        why = f"{_encoding_of(shell)} cannot spell it"
        if shell == "cmd":
            fix = f"run `chcp 65001` first, or {fix}"
    return SdkError(f"{shell} cannot carry the value of {name}: {why}", fix)


def _bash(name: str, value: str) -> str:
    if WINDOWS and name == "PATH":  # Git Bash keeps this one variable in POSIX form.
        return f'export PATH="$(cygpath -u -p {shlex.quote(value)})"'
    return f"export {name}={shlex.quote(value)}"


def _fish(name: str, value: str) -> str:
    escaped = re.sub(r"(['\\])", r"\\\1", value).replace("\n", "'\\n'")
    quoted = f"'{escaped}'"
    if WINDOWS and name == "PATH":
        quoted = f"(cygpath -u -p {quoted})"
    return f"set -gx {name} {quoted};"


def _powershell(name: str, value: str) -> str:
    """Assign in pure ASCII: PowerShell decodes by the console's code page, and has curly quotes."""
    pieces = ["''"] if not re.match("[ -~]", value) else []
    for run in re.findall("[ -~]+|.", value, re.DOTALL):
        if " " <= run[0] <= "~":
            pieces.append("'" + run.replace("'", "''") + "'")
        else:
            units = run.encode("utf-16-be").hex(" ", 2).split()
            pieces += [f"[char]0x{unit}" for unit in units]
    return f"$env:{name} = {' + '.join(pieces)}"


def _cmd(name: str, value: str) -> str:
    """Assign in the lines of a batch file."""
    if re.search(r"[\x00-\x1f]", value):
        raise ValueError("it has a line break or a control character")
    if '"' in value and re.search("[&|<>^!]", value):
        raise ValueError("it has a double quote as well as one of & | < > ^ !")
    value = value.replace("%", "%%")
    lines = [f'@set "{name}={value}"']
    if "!" in value:  # "!!" is empty only under delayed expansion, which needs other escapes.
        escaped = re.sub(r"([!^])", r"^\1", value)
        lines.append(f'@if "!!"=="" set "{name}={escaped}"')
    if len(lines[-1]) > _CMD_LINE_LIMIT:
        raise ValueError(f"a line may have {_CMD_LINE_LIMIT} characters at most")
    return "\r\n".join(lines)


def _github(name: str, value: str) -> str:
    """Assign in the form of the file that $GITHUB_ENV names."""
    if "\r" in value:
        raise ValueError("it has a carriage return")
    if "\n" not in value:
        return f"{name}={value}"
    end = "LZ_SDK_END"
    while end in value:
        end += "_"
    return f"{name}<<{end}\n{value}\n{end}"


# How each shell sets a variable, and unsets one. $GITHUB_ENV can only make it empty.
_FORMS = {
    "bash": (_bash, "unset {}"),
    "zsh": (_bash, "unset {}"),
    "fish": (_fish, "set -e {};"),
    "powershell": (_powershell, "$env:{} = $null"),
    "cmd": (_cmd, '@set "{}="'),
    "github": (_github, "{}="),
}
