"""Holds advice as values, and writes it out for one reader.

A table of problems is built before anyone knows who will read it: on which system, with which
rights, and with which way to start `lz-sdk`. So advice stays a sentence and lists of words until
`render` makes text of it.
"""

import os
from abc import ABC, abstractmethod
from typing import NamedTuple

from .._advice import local
from .._system import FROZEN, WINDOWS, advice


class Reader(NamedTuple):
    """Describes the person who gets the advice."""

    on_windows: bool
    has_package: bool = False  # level-zero-sdk is known to be in the Python that failed.
    is_frozen: bool = False  # They run a frozen application, which has no `lz-sdk` and no pip.
    is_here: bool = False  # They sit at this machine. The manual's readers do not.

    @property
    def is_on_this_linux(self) -> bool:
        """Tell whether this machine can be asked for their rights and their package manager."""
        return self.is_here and not WINDOWS


def reader_of_a_log(*, on_windows: bool) -> Reader:
    """Describe this user, about a log that any Python may have written."""
    return Reader(on_windows, is_frozen=FROZEN, is_here=True)


def reader_of_this_process() -> Reader:
    """Describe this user, about the Python that runs this code."""
    is_guest = local.callers_command is not None  # `--python` lends it this package.
    return Reader(WINDOWS, has_package=not is_guest, is_frozen=FROZEN, is_here=True)


class Wording(ABC):
    """Stands for words that depend on who reads them."""

    @abstractmethod
    def render(self, reader: Reader) -> str:
        """Write the words for this reader."""


Advice = str | Wording


def render(words: Advice, reader: Reader) -> str:
    """Write advice as the text that this reader can follow."""
    if isinstance(words, str):
        return words
    return words.render(reader)


class Sentence(Wording):
    """Puts each part in the place of one `{}` of the text."""

    def __init__(self, text: str, *parts: Advice) -> None:
        self._text = text
        self._parts = parts

    def render(self, reader: Reader) -> str:
        return self._text.format(*[render(part, reader) for part in self._parts])


class Command(Wording):
    """Names another program's command. The words are not quoted, since the shell expands some."""

    def __init__(self, *words: str, as_root: bool = False) -> None:
        self._words = words
        self._as_root = as_root

    def render(self, reader: Reader) -> str:
        words = list(self._words)
        if self._as_root and not _is_root(reader):
            words.insert(0, "sudo")
        return f"`{' '.join(words)}`"


def _is_root(reader: Reader) -> bool:
    return reader.is_on_this_linux and advice.as_root(os.environ) == []


class OwnCommand(Wording):
    """Names one of our own commands, by its words after `lz-sdk`."""

    def __init__(self, *words: str) -> None:
        self._words = words

    def render(self, reader: Reader) -> str:
        if reader.is_here:
            return advice.lz_sdk(*self._words)
        return f"`lz-sdk {' '.join(self._words)}`"


class InstallPackages(Wording):
    """Says how to install Linux packages, which are given by Debian's names."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def render(self, reader: Reader) -> str:
        if reader.is_on_this_linux:
            return advice.install_advice(self._names, os.environ)
        return advice.described(self._names)


class BySystem(Wording):
    """Chooses by the reader's operating system."""

    def __init__(self, *, linux: Advice, windows: Advice) -> None:
        self._linux = linux
        self._windows = windows

    def render(self, reader: Reader) -> str:
        return render(self._windows if reader.on_windows else self._linux, reader)


class UnlessFrozen(Wording):
    """Holds advice that needs `lz-sdk`, pip or Python, and what an application's user gets."""

    def __init__(self, usual: Advice, instead: Advice = advice.ASK_THE_MAKERS) -> None:
        self._usual = usual
        self._instead = instead

    def render(self, reader: Reader) -> str:
        return render(self._instead if reader.is_frozen else self._usual, reader)


class UnlessInstalled(Wording):
    """Holds advice to install level-zero-sdk, and what a reader who has it gets."""

    def __init__(self, usual: Advice, instead: Advice) -> None:
        self._usual = usual
        self._instead = instead

    def render(self, reader: Reader) -> str:
        return render(self._instead if reader.has_package else self._usual, reader)


FIX = OwnCommand("fix")
DOCTOR = OwnCommand("doctor")
RUN_WITHOUT_ONEAPI = OwnCommand("run", "--without-oneapi", "--", "python", "YOUR_SCRIPT")
