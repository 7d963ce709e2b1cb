"""Which release suits a loader."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, TypeVar

from .._release import Release

Numbered = TypeVar("Numbered", bound=Any)  # It has a `release`.
OLDEST_FOR_TRITON = Release(1, 8, 0)
# Older loaders may report patch 0 whatever their release: libze_loader.so.1.9.0 is 1.9.9.
_PATCH_RELIABLE_FROM = Release(1, 17, 43)


def matches(release: Release | None, loader: Release | None) -> bool:
    """Whether this is the loader's own release, as far as the loader tells."""
    if release is None or loader is None:
        return False
    if loader.patch == 0 and loader < _PATCH_RELIABLE_FROM:
        return release._replace(patch=0) == loader
    return release == loader


def distance(release: Release | None, loader: Release | None) -> tuple[int, ...]:
    """Sorts older releases newest first, then newer ones oldest first, then unknown ones."""
    if release is None:
        return (2,)
    if loader is None or release < loader or matches(release, loader):
        return (0, -release.major, -release.minor, -release.patch)
    return (1, *release)


class SearchStep(NamedTuple):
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
        """The items whose `release` is acceptable, best first."""
        accepted = [item for item in items if self.accepts(item.release)]
        return sorted(accepted, key=lambda item: distance(item.release, self.target))


def steps(pin: Release | None, loader: Release | None) -> list[SearchStep]:
    """The steps of a search among the sources."""
    if pin:
        return [SearchStep("pinned", pin)]
    if loader:
        return [SearchStep("exact", loader), SearchStep("nearest", loader)]
    return [SearchStep("nearest", None)]
