"""What one search knows."""

from __future__ import annotations

import os
import sys
from functools import cached_property

from . import _host, _marker, _release, _settings
from ._cache import Cache, chosen_record
from ._entry import Entry
from ._errors import SdkError
from ._release import Release, Want
from ._report import Report
from ._settings import Settings


class Search:
    """`implicit` is a search inside someone's import: it waits less, and remembers failure."""

    def __init__(
        self, settings: Settings, report: Report, version: str | None = None, implicit: bool = False
    ) -> None:
        if not _host.SUPPORTED:
            raise SdkError(
                f"this platform ({sys.platform}) is not supported",
                "use 64-bit x86 Python on Windows, or Python on Linux",
            )
        self.settings = settings
        self.environ = settings.environ
        self.report = report
        self.implicit = implicit
        self.intent = _marker.read(settings.environ)
        if version is not None:
            self.intent = self.intent._replace(pin=_release.parse(version))
        elif settings.version and settings.version != self.intent.pin:
            self.intent = self.intent._replace(pin=None)
        self.pin = self.intent.pin or settings.version

    @classmethod
    def from_environment(cls, version: str | None = None) -> Search:
        return cls(_settings.read(os.environ), Report(), version)

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.settings, self.report)

    @cached_property
    def loader(self) -> _host.Loader | None:
        loader = _host.find_loader(self.environ)
        self.report.detail(f"loader: {loader.describe() if loader else 'none'}")
        return loader

    @property
    def loader_release(self) -> Release | None:
        return self.loader.release if self.loader else None

    @property
    def wants(self) -> list[Want]:
        return _release.wants(self.pin, self.loader_release)

    def chosen(self) -> Entry | None:
        """The entry recorded for this loader, if it is whole and no version is pinned."""
        entry = None if self.pin else self.cache.chosen(self.loader_release)
        return entry if entry and entry.state() == "ok" else None

    def choose(self, entry: Entry) -> None:
        self.cache.write(chosen_record(self.loader_release), entry.root.name.encode())
