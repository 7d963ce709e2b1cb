"""What a repair is: of this process's variables, or of one build."""

from collections.abc import Callable, Collection, Mapping
from typing import Literal, NamedTuple

from .._settings import Changes, Environ
from .._store import Store
from .._values import Sdk

# It starts a comment that is added to a source. Triton's cache goes by the source's text, so that
# gives the helper another key there.
KEY_COMMENT = "\n// level-zero-sdk: "
# The helper did not compile, was compiled and did not load, or is in Triton's cache and is useless.
Failure = Literal["compile", "load", "cached"]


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


class Activation(NamedTuple):
    """What a repair of the process is told beside the variables."""

    store: Store
    implicit: bool = False  # Inside someone's import: wait less, and remember failure.
    version: str | None = None  # What `activate(version)` pins.
    sdk: Sdk | None = None  # Where the caller has found it already.


ProcessRepair = Callable[[Environ, Activation], Changes]  # It does not touch os.environ.


class Situation(NamedTuple):
    """What a repair of a build is told."""

    build: Build
    store: Store
    failure: Failure | None = None  # None: Triton is about to compile.
    causes: Collection[str] = ()  # The problems that a failed compile shows.
    repaired: Collection[str] = ()  # The problems that were repaired earlier in this process.


class Repair(NamedTuple):
    """A repair of one build. Where it cannot be made, `change` raises an SdkError that says why.

    One with a `cache_key` is another way to get the helper, under that key in Triton's cache. So
    nothing there is replaced, and environments that share that cache do not take each other's.
    One without a key supplies what a compiler lacks, and is made just before any compile.
    """

    problem: str
    applies: Callable[[Situation], bool]
    change: Callable[[Situation], Build | None]  # None: there is nothing to do after all.
    notice: str
    cache_key: Callable[[Build], str] | None = None
    notice_if_it_fails: str = ""
