"""Defines the plain values that describe an SDK."""

from pathlib import Path
from typing import Literal, NamedTuple

from ._errors import SdkError

NUMBER = r"[0-9]{1,6}\.[0-9]{1,6}\.[0-9]{1,6}"
Origin = Literal["environment", "system", "cache"]


class Release(NamedTuple):
    """The number of a Level Zero release."""

    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"

    @classmethod
    def read(cls, text: str) -> "Release | None":
        """Return the release that the text names (`1.28.2`, `v1.28.2`), or None."""
        parts = text.lower().removeprefix("v").split(".")
        if len(parts) != 3:
            return None
        if not all(part.isascii() and part.isdigit() and len(part) <= 6 for part in parts):
            return None
        return cls(*map(int, parts))

    @classmethod
    def parse(cls, text: object, label: str = "the version") -> "Release":
        """Read a release that a user typed, or raise an error that starts with `label`."""
        release = cls.read(str(text).strip())
        if release is None:
            raise SdkError(
                f"{label} {text!r} is not a Level Zero release number",
                "give three numbers, such as 1.28.2",
            )
        return release


class Sdk(NamedTuple):
    """A Level Zero SDK on this machine.

    `version` is the release where it is known: a header names only its API version.
    """

    root: Path
    include_dir: Path
    library_dir: Path
    version: str | None
    origin: Origin
