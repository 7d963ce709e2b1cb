"""Release numbers, their file names, and which release suits a loader."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, Protocol, TypeVar

from ._errors import SdkError

_NUMBER = r"[0-9]{1,6}\.[0-9]{1,6}\.[0-9]{1,6}"
UNVERSIONED_ZIP = "level-zero-win-sdk.zip"


class Release(NamedTuple):
    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"

    @property
    def asset(self) -> str:
        return f"level-zero-win-sdk-{self}.zip"


OLDEST_FOR_TRITON = Release(1, 8, 0)
# Older loaders may report patch 0 whatever their release: libze_loader.so.1.9.0 is 1.9.9.
_PATCH_RELIABLE_FROM = Release(1, 17, 43)


def read(text: str) -> Release | None:
    """The release that the text names (`1.28.2`, `v1.28.2`), if it names one."""
    match = re.fullmatch(f"[vV]?({_NUMBER})", text)
    return Release(*map(int, match[1].split("."))) if match else None


def parse(text: object, label: str = "the version") -> Release:
    release = read(text.strip()) if isinstance(text, str) else None
    if release is None:
        raise SdkError(
            f"{label} {text!r} is not a Level Zero release number",
            "give three numbers, such as 1.28.2",
        )
    return release


def from_file_name(name: str) -> Release | None:
    """The release of an SDK zip, under its present or an older name, or as a browser saved it."""
    match = re.fullmatch(
        rf"level-zero(?:-win-sdk-({_NUMBER})|-sdk_({_NUMBER})|_({_NUMBER})_win-sdk)"
        r"(?: ?\([0-9]+\)|(?: -)? copy(?: \(?[0-9]+\)?)?)?\.zip",
        name.lower(),
    )
    return read(match[1] or match[2] or match[3]) if match else None


def matches(release: Release | None, loader: Release | None) -> bool:
    """Whether this is the loader's own release, as far as the loader tells."""
    if release is None or loader is None:
        return False
    vague = loader.patch == 0 and loader < _PATCH_RELIABLE_FROM
    return release == loader or (vague and release[:2] == loader[:2])


def distance(release: Release | None, loader: Release | None) -> tuple[int, ...]:
    """Sorts older releases newest first, then newer ones oldest first, then unknown ones."""
    if release is None:
        return (2,)
    if loader is None or release < loader or matches(release, loader):
        return (0, *(-part for part in release))
    return (1, *release)


class _Numbered(Protocol):
    @property
    def release(self) -> Release | None: ...


Numbered = TypeVar("Numbered", bound=_Numbered)


class Want(NamedTuple):
    """One step of a search: this very release, a loader's own release, or the nearest to it."""

    kind: Literal["pinned", "exact", "nearest"]
    target: Release | None

    def accepts(self, release: Release | None) -> bool:
        if self.kind == "pinned":
            return release == self.target
        if self.kind == "exact":
            return matches(release, self.target)
        return release is None or release >= OLDEST_FOR_TRITON

    def rank(self, items: Iterable[Numbered]) -> list[Numbered]:
        """The acceptable items, best first."""
        accepted = (item for item in items if self.accepts(item.release))
        return sorted(accepted, key=lambda item: distance(item.release, self.target))


def wants(pin: Release | None, loader: Release | None) -> list[Want]:
    """The steps of a search among the sources."""
    if pin:
        return [Want("pinned", pin)]
    return [*([Want("exact", loader)] if loader else []), Want("nearest", loader)]
