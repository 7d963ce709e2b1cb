"""The version number of a Level Zero release."""

from typing import NamedTuple

from ._errors import SdkError

NUMBER = r"[0-9]{1,6}\.[0-9]{1,6}\.[0-9]{1,6}"


class Release(NamedTuple):
    """A version number such as 1.28.2."""

    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"

    @classmethod
    def read(cls, text: str) -> "Release | None":
        """Parse `1.28.2` or `v1.28.2`. Return None for any other text."""
        parts = text.lower().removeprefix("v").split(".")
        if len(parts) != 3:
            return None
        if not all(part.isascii() and part.isdigit() and len(part) <= 6 for part in parts):
            return None
        return cls(*map(int, parts))

    @classmethod
    def parse(cls, text: object) -> "Release":
        """Parse a version that the user typed, or raise SdkError."""
        release = cls.read(str(text).strip())
        if release is None:
            raise SdkError(
                f"The version {text!r} is not a Level Zero release number.",
                "Use three numbers, such as 1.28.2",
            )
        return release
