"""pip or uv, for this Python, and PyTorch's index of XPU builds."""

import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging import tags, utils

from ... import _settings
from ..._errors import MissingError, RefusedError, SdkError, redact, shown
from ..._fetch.download import Downloader
from ..._machine import names_in, packages, process, which
from ..._settings import Environ, text

_AGAIN = "run `lz-sdk fix` again"
_SENDS_ELSEWHERE = ("user", "target", "prefix", "root", "python")
_FORBIDS = ("require-hashes", "constraint", "no-index", "no-deps", "dry-run")
_DISK_FULL = r"No space left|not enough space|quota exceeded|os error (28|112|122)\b"
_MAX_CAUSE = 400
_MAX_PAGE = 32 << 20


def uv(environ: Environ) -> str | None:
    """`uv run` and `uvx` name themselves in UV."""
    beside = os.path.join(sysconfig.get_path("scripts"), "uv")
    return which(environ, text(environ, "UV"), "uv", beside)


def _uses_uv(environ: Environ) -> bool:
    return packages.folder("pip") is None and uv(environ) is not None


def pip_command(environ: Environ, verb: str) -> list[str]:
    """Both name this Python. Left to itself, uv would choose one by its own rules."""
    if _uses_uv(environ):
        return [str(uv(environ)), "pip", verb, "--python", sys.executable]
    return [sys.executable, *(["-s"] if sys.flags.no_user_site else []), "-m", "pip", verb]


def uninstall_command(environ: Environ, names: Sequence[str]) -> list[str]:
    return [*pip_command(environ, "uninstall"), *([] if _uses_uv(environ) else ["-y"]), *names]


def install_command(environ: Environ, wanted: Sequence[str], links: Sequence[str]) -> list[str]:
    """Only what `links` lists comes from there. All else comes from the user's own index."""
    sources = [word for link in links for word in ("--find-links", link)]
    return [*pip_command(environ, "install"), *sources, *wanted]


def refusal(environ: Environ, *, asks_pip: bool) -> str:
    """Why no installer can put a package in this environment. Asking pip takes half a second."""
    if packages.folder("pip") is None and uv(environ) is None:
        return "this Python has no pip, and there is no uv on PATH: install one of them first"
    elsewhere = _pip_settings(environ, _SENDS_ELSEWHERE, asks_pip=asks_pip)
    if elsewhere:
        return f"{elsewhere} sends pip's packages to another folder: remove that setting first"
    return ""


def install(environ: Environ, wanted: Sequence[str], links: Sequence[str], temporary: Path) -> None:
    """Run the installer before the user's eyes. If it fails, the error says why."""
    # /tmp is often in memory, and the downloads take gigabytes.
    variables = {"TMPDIR": str(temporary), **environ}
    has_secret = any("://" in link and shown(link) != link for link in links)
    if has_secret:  # Every user of the machine can read a program's arguments.
        name, joint = ("UV_FIND_LINKS", ",") if _uses_uv(environ) else ("PIP_FIND_LINKS", " ")
        escaped = [link.replace(",", "%2C").replace(" ", "%20") for link in links]
        variables[name] = joint.join(filter(None, [*escaped, environ.get(name)]))
    words = install_command(environ, wanted, [] if has_secret else links)
    code, output = _run(words, variables)
    if code != 0:
        raise _failure(environ, code, output)


def _run(command: Sequence[str], environ: Environ) -> tuple[int, str]:
    lines = []
    with subprocess.Popen(
        command, env=environ, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as child:
        try:
            for line in child.stdout or ():
                lines.append(redact(line.decode(errors="replace")))
                sys.stderr.write(lines[-1])
        except BaseException:
            child.kill()
            child.wait()
            raise
    return child.returncode, "".join(lines)


def suspects(environ: Environ) -> str:
    """What to look at when the installer has not delivered."""
    named = _pip_settings(environ, _FORBIDS, asks_pip=True)
    if _uses_uv(environ):
        variables = [f"UV_{name}".upper().replace("-", "_") for name in _FORBIDS]
        named = " and ".join(name for name in variables if environ.get(name))
    return named


def _failure(environ: Environ, code: int, output: str) -> SdkError:
    start = re.search(r"(?mi)^\s*(error:|×)", output)
    last_line = output.strip().rpartition("\n")[2]
    cause = " ".join((output[start.start() :] if start else last_line).split())[:_MAX_CAUSE]
    problem = f"the installer {process.Outcome(code, b'', b'').ending}: {cause}"
    if re.search(_DISK_FULL, output):
        return SdkError(f"the disk is full: {problem}", f"free some disk space, then {_AGAIN}")
    settings = suspects(environ)
    if settings:
        return SdkError(problem, f"if {settings} is the cause, remove it, then {_AGAIN}")
    return SdkError(problem, f"mend what the installer reports, then {_AGAIN}")


def _pip_settings(environ: Environ, options: Sequence[str], *, asks_pip: bool) -> str:
    """Which of these options pip's variables and files turn on for an install, in words."""
    if _uses_uv(environ):
        return ""
    settings: dict[str, tuple[str, str]] = {}
    if asks_pip:
        listing = process.run([*pip_command(environ, "config"), "list"], environ, 60).lines
        # The later ones outrank the earlier.
        for section in ("global", "install"):
            for option, value in re.findall(rf"(?m)^{section}\.(\S+)='(.*)'", "\n".join(listing)):
                settings[option] = (f"`{option}` under [{section}] in pip's configuration", value)
    for option in options:
        variable = f"PIP_{option}".upper().replace("-", "_")
        if environ.get(variable):
            settings[option] = (variable, environ[variable])
    turned_on = [
        where
        for option, (where, value) in settings.items()
        if option in options and value.lower() not in ("", "0", "false", "no", "off", "n", "f")
    ]
    return " and ".join(turned_on)


class TorchIndex:
    """Nightly builds lie in `nightly/xpu`, beside the `xpu` of the releases."""

    def __init__(self, environ: _settings.Environ, *, nightly: bool = False) -> None:
        self.top = _settings.torch_index(environ)
        if nightly and isinstance(self.top, str):
            parts = urlsplit(self.top)
            path = re.sub("(?<!/nightly)/xpu/?$", "/nightly/xpu", parts.path)
            self.top = parts._replace(path=path).geturl()
        self._downloader = Downloader(environ)
        self._versions: dict[str, list[str]] = {}

    def link(self, project: str) -> str:
        """The project's own page. The whole index would also serve its copies of other packages."""
        if isinstance(self.top, str):
            parts = urlsplit(self.top)
            return parts._replace(path=f"{parts.path.rstrip('/')}/{project}/").geturl()
        places = [self.top / project / "index.html", self.top / project]
        return str(next(filter(Path.exists, places), self.top))

    def versions(self, project: str) -> list[str]:
        """Those with a wheel for this Python, oldest first. It may raise a SourceError."""
        if project not in self._versions:
            usable = set(tags.sys_tags())
            found = set()
            for file in re.findall(r"[\w.+!-]+\.whl", unquote(self._listing(project))):
                with suppress(ValueError):
                    name, version, _, wheel_tags = utils.parse_wheel_filename(file)
                    if name == project and usable & wheel_tags:
                        found.add(version)
            self._versions[project] = list(map(str, sorted(found)))
        return self._versions[project]

    def xpu_releases(self, project: str) -> list[str]:
        versions = self.versions(project)
        return [version.removesuffix("+xpu") for version in versions if version.endswith("+xpu")]

    def _listing(self, project: str) -> str:
        if isinstance(self.top, Path):
            page = Path(self.link(project))
            return page.read_text("latin-1") if page.is_file() else " ".join(names_in(page))
        try:
            page_content = self._downloader.read(self.link(project), _MAX_PAGE, netrc=True)
        except MissingError:
            return ""
        except RefusedError:
            if project == "torch":
                raise
            return ""  # PyTorch's index answers 403 to a name that it does not know.
        return page_content.decode("latin-1")
