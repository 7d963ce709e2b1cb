"""What Triton asks of the compiler, as a value that a repair can change."""

from collections.abc import Mapping
from typing import NamedTuple

# It starts a comment that is added to a source. Triton's cache goes by the source's text, so that
# gives the helper another key there.
KEY_COMMENT = "\n// level-zero-sdk: "


class Build(NamedTuple):
    name: str
    source: bytes
    library_dirs: list[str]
    include_dirs: list[str]
    libraries: list[str]
    flags: list[str]
    hidden_programs: tuple[str, ...] = ()  # Triton is not to find these.
    variables: Mapping[str, str] = {}  # They are set for this process and its children.
    library: bytes | None = None  # The finished result, so that no compiler runs.
