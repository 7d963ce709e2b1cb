"""Defines what a repair of a build is: a change to one compile of one of Triton's helpers."""

from collections.abc import Callable, Collection, Mapping
from typing import Literal, NamedTuple

from .._cache import Cache

# Starts the comment that is added to a source to give its helper another key in Triton's cache.
KEY_COMMENT = "\n// level-zero-sdk: "
# The helper did not compile, was compiled and did not load, or is in Triton's cache and is useless.
Failure = Literal["compile", "load", "cached"]


class Build(NamedTuple):
    """Describes one compile of a helper. Only repairs set the fields that have defaults."""

    name: str
    source: bytes
    library_dirs: list[str]
    include_dirs: list[str]
    libraries: list[str]
    flags: list[str]
    hidden_programs: tuple[str, ...] = ()  # Triton is not to find these.
    variables: Mapping[str, str] = {}  # They are set for this process and its children.
    library: bytes | None = None  # The finished result, so that no compiler runs.


class Situation(NamedTuple):
    """Holds what a repair of a build is told."""

    build: Build
    cache: Cache
    failure: Failure | None = None  # None: Triton is about to compile.
    causes: Collection[str] = ()  # The ids of the problems that a failed compile shows.
    repaired: Collection[str] = ()  # The ids of those that were repaired earlier in this process.


class Repair(NamedTuple):
    """Repairs one build.

    One without a `cache_key` supplies what a compiler lacks, just before any compile. One with it
    is another way to get the helper, under that key in Triton's cache. So nothing there is
    replaced, and environments that share that cache do not take each other's.
    """

    problem: str  # Its id.
    applies: Callable[[Situation], bool]
    # Returns None if there is nothing to do after all. Raises an SdkError if it cannot be made.
    change: Callable[[Situation], Build | None]
    notice: str  # Is logged when it has been made.
    cache_key: Callable[[Build], str] | None = None
    notice_if_it_fails: str = ""
