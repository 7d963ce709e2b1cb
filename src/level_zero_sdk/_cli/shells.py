"""Formats changes to environment variables as a script for a shell."""

import json
import re
import shlex
import sys

from .._advice import advise
from .._errors import SdkError
from .._settings import Changes
from .._system import WINDOWS

if sys.platform == "win32":
    from .._system import windows

_CMD_LINE_LIMIT = 8191


def format_script(shell: str, changes: Changes) -> bytes:
    """Return the encoded script. Raise SdkError if the shell cannot represent one of the values."""
    if shell == "json":
        return json.dumps(changes, indent=2).encode() + b"\n"
    assign, unset = SYNTAX[shell]
    encoding = "utf-8" if shell == "github" else sys.getfilesystemencoding()
    if sys.platform == "win32" and shell == "cmd":
        encoding = f"cp{windows.read_batch_code_page()}"
    # Only these shells pass on bytes that are not text.
    errors = "surrogateescape" if shell in ("bash", "zsh", "fish") else "strict"
    newline = b"\r\n" if shell == "cmd" else b"\n"
    content = b""
    for name, value in changes.items():
        try:
            line = unset.format(name) if value is None else assign(name, value)
            content += line.encode(encoding, errors) + newline
        except ValueError as error:
            reason = str(error)
            advice = advise("Run your command through lz-sdk", ["lz-sdk", "run", "--", "COMMAND"])
            if isinstance(error, UnicodeError):
                reason = f"it has a character that is not in {encoding}"
                if shell == "cmd":
                    advice = advise("Switch the console to UTF-8 first", ["chcp", "65001"]) + advice
            problem = f"The value of {name} cannot be written for {shell}, because {reason}."
            raise SdkError(problem, advice) from None
    return content


def _assign_in_bash(name: str, value: str) -> str:
    if WINDOWS and name == "PATH":  # Git Bash keeps this one variable in POSIX form.
        return f'export PATH="$(cygpath -u -p {shlex.quote(value)})"'
    return f"export {name}={shlex.quote(value)}"


def _assign_in_fish(name: str, value: str) -> str:
    escaped = re.sub(r"(['\\])", r"\\\1", value).replace("\n", "'\\n'")
    quoted = f"'{escaped}'"
    if WINDOWS and name == "PATH":
        quoted = f"(cygpath -u -p {quoted})"
    return f"set -gx {name} {quoted};"


def _assign_in_powershell(name: str, value: str) -> str:
    """Return a PowerShell assignment that has only ASCII characters.

    PowerShell decodes its input with the console's code page, and treats curly quotes as quotes.
    """
    pieces = ["''"] if not re.match("[ -~]", value) else []
    for run in re.findall("[ -~]+|.", value, re.DOTALL):
        if " " <= run[0] <= "~":
            pieces.append("'" + run.replace("'", "''") + "'")
        else:
            units = run.encode("utf-16-be").hex(" ", 2).split()
            pieces += [f"[char]0x{unit}" for unit in units]
    return f"$env:{name} = {' + '.join(pieces)}"


def _assign_in_cmd(name: str, value: str) -> str:
    """Return the batch file lines that set a variable. Raise ValueError if cmd cannot do it."""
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
        raise ValueError(f"its line would be longer than {_CMD_LINE_LIMIT} characters")
    return "\r\n".join(lines)


def _assign_in_github(name: str, value: str) -> str:
    """Return the lines that set a variable in the $GITHUB_ENV file of GitHub Actions."""
    if "\r" in value:
        raise ValueError("it has a carriage return")
    if "\n" not in value:
        return f"{name}={value}"
    end = "LZ_SDK_END"
    while end in value:
        end += "_"
    return f"{name}<<{end}\n{value}\n{end}"


# How each shell sets a variable, and unsets one. $GITHUB_ENV can only make it empty.
SYNTAX = {
    "bash": (_assign_in_bash, "unset {}"),
    "zsh": (_assign_in_bash, "unset {}"),
    "fish": (_assign_in_fish, "set -e {};"),
    "powershell": (_assign_in_powershell, "$env:{} = $null"),
    "cmd": (_assign_in_cmd, '@set "{}="'),
    "github": (_assign_in_github, "{}="),
}
