"""PyTorch's index of XPU builds, or the one in LZ_SDK_TORCH_INDEX."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from ... import _settings
from ..._errors import MissingError, importing
from ..._machine import names_in
from ..._store.web.downloader import Downloader

_MAX_PAGE = 32 << 20


class TorchIndex:
    def __init__(self, environ: _settings.Environ) -> None:
        self._top = _settings.torch_index(environ)
        self._downloader = Downloader(environ, 60)

    def link(self, project: str) -> str:
        """The project's own page. The whole index would also serve its copies of other packages."""
        if isinstance(self._top, str):
            return f"{self._top.rstrip('/')}/{project}/"
        places = [self._top / project / "index.html", self._top / project]
        return str(next(filter(Path.exists, places), self._top))

    def versions(self, project: str) -> list[str]:
        """Those with a wheel for this Python, oldest first. It may raise a SourceError."""
        with importing("packaging"):
            from packaging import tags, utils

        usable = set(tags.sys_tags())
        found = set()
        for file in re.findall(r"[\w.+!-]+\.whl", unquote(self._listing(self.link(project)))):
            with suppress(ValueError):
                name, version, _, wheel_tags = utils.parse_wheel_filename(file)
                if name == project and usable & wheel_tags:
                    found.add(version)
        return list(map(str, sorted(found)))

    def _listing(self, link: str) -> str:
        if isinstance(self._top, Path):
            page = Path(link)
            return page.read_text("latin-1") if page.is_file() else " ".join(names_in(page))
        try:
            return self._downloader.read(link, _MAX_PAGE, netrc=True).decode("latin-1")
        except MissingError:
            return ""
