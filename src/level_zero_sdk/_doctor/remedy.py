"""What `lz-sdk fix` does about a problem. `doctor` prints the same value as its advice."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from .._machine.advice import FIX


class Command(NamedTuple):
    words: Sequence[str]
    harmless: Mapping[int, str] = {}  # The exit codes that are no failure, and what each means.
    failures: Mapping[int, str] = {}


class Remedy(NamedTuple):
    problem: str
    summary: str  # It follows "to".
    commands: Sequence[Command] = ()
    # What this process does in place of the commands. It may return a remark for the user.
    action: Callable[[], object] | None = None
    notes: Sequence[str] = ()  # What the user should know before agreeing.
    by_hand: str = ""  # The same commands, as advice.
    refusal: str = ""  # Why `fix` does not act, and what the user can do.
    lines: Sequence[str] = ()  # They follow the refusal, and are printed as they are.
    only_prepares: bool = False  # Its check goes on to ask for another remedy.

    @property
    def advice(self) -> str:
        if self.refusal:
            return self.refusal
        return "; or ".join(filter(None, [f"run {FIX} to {self.summary}", self.by_hand]))
