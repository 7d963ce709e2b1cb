"""Tells which of many strings may occur in a text, without looking for each.

Looking for some hundred strings in turn would take most of `explain`'s time. Two sieves come first.
A large log repeats itself, so most strings have a letter that a block of it lacks. If many are
left, the text is cut once into pieces of four bytes. A string can start at four places within a
piece, and stays only if, for one of them, all its own pieces are among the text's.
"""

from collections.abc import Iterable

_PIECE = 4
_FEW = 15  # Looking for this many strings takes about as long as cutting the text.


class Sieve:
    def __init__(self, keywords: Iterable[bytes]) -> None:
        self._cuts = {}
        self._letters: set[int] = set()
        self._pieces: set[int] = set()
        for keyword in keywords:
            self._cuts[keyword] = [set(_cut(keyword[start:])) for start in range(_PIECE)]
            self._letters.update(keyword)
            self._pieces.update(*self._cuts[keyword])

    def likely_in(self, text: bytes) -> set[bytes]:
        """All that occur, and a few that do not."""
        letters = {letter for letter in self._letters if letter in text}
        spelled = {keyword for keyword in self._cuts if letters.issuperset(keyword)}
        if len(spelled) <= _FEW:
            return spelled
        pieces = self._pieces.intersection(_cut(text))
        return {keyword for keyword in spelled if any(map(pieces.issuperset, self._cuts[keyword]))}


def _cut(text: bytes) -> Iterable[int]:
    whole = len(text) - len(text) % _PIECE
    return memoryview(text)[:whole].cast("I")
