"""How a problem is described: its words, and its signs in a log."""

from collections.abc import Sequence
from typing import NamedTuple

from .._logs.signs import Sign
from .._machine.advice import Advice, for_system


class Problem(NamedTuple):
    id: str
    summary: str
    fix: Advice
    symptom: str  # A line of a log that shows it.
    signs: Sequence[Sign]
    any_vendor: bool = False  # In a log about another vendor's GPU, it is not ours to name.
    explains: tuple[str, ...] = ()  # Beside this one, the signs of these problems mean nothing.

    @property
    def fix_here(self) -> str:
        return for_system(self.fix)
