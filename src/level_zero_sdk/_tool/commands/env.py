"""`lz-sdk env` and `lz-sdk run`: our variables, for a shell or for one command."""

import json
import os
import re
import shlex
import signal
import sys
from argparse import Namespace
from pathlib import Path

from ... import _activate
from ..._errors import SdkError, reason
from ..._machine import WINDOWS, sycl, system, which
from ..._settings import Changes, Environ, changed, path_list, text
from . import console
from . import explain as explaining

_CMD_LINE_LIMIT = 8191
# These may name a folder inside oneAPI without being part of its environment.
_NOT_ONEAPIS = r"PWD|OLDPWD|HOME|_|ZE_PATH|LEVEL_ZERO_V1_SDK_PATH|LZ_SDK_\w+"
_ONEAPI_MARKS = ("ONEAPI_ROOT", "SETVARS_COMPLETED")


def env(arguments: Namespace) -> int:
    console.write(script(arguments.shell, _requested_changes(arguments)))
    return 0


def _requested_changes(arguments: Namespace) -> Changes:
    first = _without_oneapi(os.environ) if arguments.without_oneapi else {}
    _, changes = _activate.on_request(first=first)
    return changes


def script(shell: str, changes: Changes) -> bytes:
    """All of it or, if one value cannot be carried, an error."""
    if shell == "json":
        return json.dumps(changes, indent=2).encode() + b"\n"
    assign, unset = _FORMS[shell]
    encoding = "utf-8" if shell == "github" else sys.getfilesystemencoding()
    if sys.platform == "win32" and shell == "cmd":
        encoding = f"cp{system.batch_code_page()}"
    # Only these shells pass on bytes that are not text.
    errors = "surrogateescape" if shell in ("bash", "zsh", "fish") else "strict"
    newline = b"\r\n" if shell == "cmd" else b"\n"
    content = b""
    for name, value in changes.items():
        try:
            line = unset.format(name) if value is None else assign(name, value)
            content += line.encode(encoding, errors) + newline
        except ValueError as error:
            why, fix = str(error), "use `lz-sdk run -- COMMAND`"
            if isinstance(error, UnicodeError):
                why = f"{encoding} cannot spell it"
                if shell == "cmd":
                    fix = f"run `chcp 65001` first, or {fix}"
            raise SdkError(f"{shell} cannot carry the value of {name}: {why}", fix) from None
    return content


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


# How each shell sets a variable, and unsets one. $GITHUB_ENV can only make it empty.
_FORMS = {
    "bash": (_bash, "unset {}"),
    "zsh": (_bash, "unset {}"),
    "fish": (_fish, "set -e {};"),
    "powershell": (_powershell, "$env:{} = $null"),
    "cmd": (_cmd, '@set "{}="'),
    "github": (_github, "{}="),
}


def run(arguments: Namespace) -> int:
    words = arguments.words
    changes = _requested_changes(arguments)
    try:
        return _launch(words, changed(os.environ, changes), arguments.explain)
    except (OSError, ValueError) as error:
        missing = isinstance(error, FileNotFoundError | ValueError)
        why = "command not found" if missing else reason(error)
        raise SdkError(
            f"cannot run {words[0]!r}: {why}",
            "name a program that is on PATH, or give its full path",
        ) from None


if sys.platform == "win32":
    import locale
    import subprocess

    from ..._machine import MULTIBYTE_CODE_PAGES, windows

    def _launch(words: list[str], environ: dict[str, str], explain: bool) -> int:
        if locale.getpreferredencoding() in MULTIBYTE_CODE_PAGES:
            environ["PYTHONUTF8"] = environ.get("PYTHONUTF8") or "1"
        # Windows would search our PATH, not the new one, and only for .exe files.
        here = os.path.join(os.curdir, words[0])  # The user has typed it, as in cmd.
        program = which(environ, here, words[0], f"{words[0]}.exe") or words[0]
        command: list[str] | str = [program, *words[1:]]
        if program.lower().endswith((".bat", ".cmd")):
            line = " ".join(map(_for_batch, command))
            command = f'"{windows.system32(environ) / "cmd.exe"}" /d /v:off /s /c "{line}"'
        # The console sends Ctrl-C to the command too. It decides, and we report how it ended.
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)
        code = (
            explaining.run_and_explain(program, command, environ)
            if explain
            else subprocess.call(command, env=environ)
        )
        return code - (1 << 32) if code >= 1 << 31 else code  # sys.exit takes a signed number.

    def _for_batch(word: str) -> str:
        if re.search(r'["\r\n]|%.+%', word):
            raise SdkError(
                f"cmd would change the argument {word!r} on its way to a batch file",
                "run the program that the batch file starts, or pass the value in a variable",
            )
        return word if re.fullmatch(r"[\w.:/\\+@-]+", word) else f'"{word}"'

else:

    def _launch(words: list[str], environ: dict[str, str], explain: bool) -> int:
        if explain:
            return explaining.run_and_explain(words[0], words, environ)
        # Python ignores these two, and the command would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        return os.execvpe(words[0], words, environ)


# Takes a system oneAPI out of the variables, for the clash that stops `import torch` itself.
def _without_oneapi(environ: Environ) -> Changes:
    roots = _oneapi_roots(environ)

    def is_inside(entry: str) -> bool:
        if not os.path.isabs(entry.strip('"')):
            return False
        spellings = [Path(form(entry.strip('"'))) for form in (os.path.abspath, os.path.realpath)]
        inside = any(path.is_relative_to(root) for path in spellings for root in roots)
        # oneAPI has a Python of its own, which may be the one that runs.
        return inside and not any(map(_is_own, spellings))

    found: Changes = {name: None for name in _ONEAPI_MARKS if name in environ}
    for name, value in environ.items():
        if name in found or not name.isidentifier() or re.fullmatch(_NOT_ONEAPIS, name):
            continue
        entries = value.split(os.pathsep)
        kept = [entry for entry in entries if not is_inside(entry)]
        if kept != entries:
            found[name] = os.pathsep.join(kept) if any(kept) else None
        elif name in ("CC", "CXX") and is_inside(which(environ, value) or ""):
            found[name] = None
    return found


def _oneapi_roots(environ: Environ) -> set[Path]:
    """ONEAPI_ROOT, and the installations that hold icpx or a SYCL runtime on a search path."""
    named = [text(environ, "ONEAPI_ROOT"), text(environ, "CMPLR_ROOT")]
    for folder in path_list(environ, "PATH"):
        if which({**environ, "PATH": folder}, "icpx"):
            named.append(os.path.dirname(os.path.abspath(folder)))
    for folder in path_list(environ, "PATH" if WINDOWS else "LD_LIBRARY_PATH"):
        library = sycl.library_in(Path(folder).parent)
        if library and library.parent == Path(folder):
            named.append(str(library.parents[1]))
    roots = set()
    named = list(filter(os.path.isabs, named))
    for path in map(Path, [*named, *map(os.path.realpath, named)]):
        # The other components lie beside the compiler: ROOT/compiler/VERSION.
        root = path.parents[1] if path.parent.name == "compiler" else path
        general = (
            Path(os.path.realpath(os.path.expanduser("~"))),
            Path("/usr/local"),
            Path("/opt"),
        )
        if not _is_own(root) and not any(place.is_relative_to(root) for place in general):
            roots.add(root)
    return roots


def _is_own(path: Path) -> bool:
    """Whether it is part of this Python, or of the runtime that pip installed for it."""
    runtime = sycl.from_pip()
    if runtime and path in (runtime.prefix, runtime.prefix / "lib", runtime.prefix / "bin"):
        return True
    prefix = Path(os.path.realpath(sys.prefix))
    return prefix != Path("/usr") and path.is_relative_to(prefix)
