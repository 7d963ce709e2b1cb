"""Describes the packages that a project must declare."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement


class Needs(NamedTuple):
    """The wheels that the environment should have."""

    source: str | Path  # The XPU index.
    pages: Mapping[str, str]  # The index's page for each package that comes from there.
    builds: Sequence[Requirement]  # torch and its companions, each with its local version.
    triton: Requirement
    empty_triton: Requirement | None  # Intel's, where the index was seen to have one that suits.
    others: Sequence[Requirement]  # They come from the project's usual index.

    @property
    def from_index(self) -> list[Requirement]:
        """List what comes from the XPU index. torch itself pins the version of its Triton."""
        wanted = [*self.builds, Requirement(self.triton.name)]
        if self.empty_triton:
            wanted.append(self.empty_triton)
        return wanted
