"""PyTorch's index of XPU builds, or the one in LZ_SDK_TORCH_INDEX."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging import tags, utils

from ... import _settings
from ..._errors import MissingError, RefusedError
from ..._machine import names_in
from ..._store.web.downloader import Downloader

_MAX_PAGE = 32 << 20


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
