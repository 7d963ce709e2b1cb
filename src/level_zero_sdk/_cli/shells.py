"""Variables as text that a shell evaluates to exactly these values, and to nothing else."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Mapping

from .._errors import SdkError
from .console import Console

_WINDOWS = sys.platform == "win32"
DEFAULT = "powershell" if _WINDOWS else "bash"
_CMD_LINE_LIMIT = 8191


def show(shell: str, variables: Mapping[str, str], console: Console) -> None:
    """Print all of it or, if one value cannot be carried, none."""
    if shell == "json":
        console.json(dict(variables))
        return
    encoding = _encoding(shell)
    lines = []
    for name, value in variables.items():
        try:
            # Only these shells pass on bytes that are not text.
            raw = shell in ("bash", "zsh", "fish")
            value.encode(encoding, "surrogateescape" if raw else "strict")
            lines.append(_WRITERS[shell](name, value))
        except ValueError as error:
            unspellable = isinstance(error, UnicodeError)
            why = f"{encoding} cannot spell it" if unspellable else str(error)
            switch = "run `chcp 65001` first, or " if unspellable and shell == "cmd" else ""
            raise SdkError(
                f"{shell} cannot carry the value of {name}: {why}",
                f"{switch}use `lz-sdk run -- COMMAND`",
            ) from None
    newline = "\r\n" if shell == "cmd" else "\n"
    console.value(newline.join(lines), encoding, newline)


def _encoding(shell: str) -> str:
    if sys.platform == "win32" and shell == "cmd":
        from .._host.windows import batch_code_page

        return f"cp{batch_code_page()}"
    return "utf-8" if shell == "github" else sys.getfilesystemencoding()


def _bash(name: str, value: str) -> str:
    if _WINDOWS and name == "PATH":  # Git Bash keeps this one variable in POSIX form.
        return f'export PATH="$(cygpath -u -p {shlex.quote(value)})"'
    return f"export {name}={shlex.quote(value)}"


def _fish(name: str, value: str) -> str:
    quoted = "'" + re.sub(r"(['\\])", r"\\\1", value).replace("\n", "'\\n'") + "'"
    if _WINDOWS and name == "PATH":
        quoted = f"(cygpath -u -p {quoted})"
    return f"set -gx {name} {quoted};"


def _powershell(name: str, value: str) -> str:
    """Pure ASCII: PowerShell decodes output by the console's code page, and has curly quotes."""
    pieces = ["''"] if not re.match("[ -~]", value) else []
    for run in re.findall("[ -~]+|.", value, re.DOTALL):
        if " " <= run[0] <= "~":
            pieces.append("'" + run.replace("'", "''") + "'")
        else:
            units = run.encode("utf-16-be").hex(" ", 2).split()
            pieces += [f"[char]0x{unit}" for unit in units]
    return f"$env:{name} = {' + '.join(pieces)}"


def _cmd(name: str, value: str) -> str:
    """Lines of a batch file."""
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
    if "\r" in value:
        raise ValueError("it has a carriage return")
    if "\n" not in value:
        return f"{name}={value}"
    end = "LZ_SDK_END"
    while end in value:
        end += "_"
    return f"{name}<<{end}\n{value}\n{end}"


_WRITERS = {
    "bash": _bash,
    "zsh": _bash,
    "fish": _fish,
    "powershell": _powershell,
    "cmd": _cmd,
    "github": _github,
}
