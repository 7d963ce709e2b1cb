"""Advice tells the user what to do. It is kept as text plus commands until it is printed.

`render.py` turns advice into text. Only that step knows how this user's shell quotes a command,
whether a command needs sudo, and that a frozen application has no `lz-sdk` or pip.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

# A command's arguments. The first argument `lz-sdk` stands for this Python's copy of that program.
Command = Sequence[str]
# "python" is everyone who can run Python and pip. "application" is the user of a frozen program.
Audience = Literal["everyone", "linux", "windows", "python", "application"]


class Tip(NamedTuple):
    """One thing that the user can do. `advise` describes the fields."""

    text: str
    commands: Sequence[Command] = ()
    audience: Audience = "everyone"
    as_root: bool = False
    then: bool = False
    verbatim: bool = False
    packages: Sequence[str] = ()


# Alternative tips, best first. Join two pieces of advice with `+`.
Advice = tuple[Tip, ...]


def advise(
    text: str,
    *commands: Command,
    audience: Audience = "everyone",
    as_root: bool = False,
    then: bool = False,
    verbatim: bool = False,
) -> Advice:
    """Create advice from a sentence (without its final period) and the commands that follow it.

    The advice is shown only to its `audience`. A command for `lz-sdk`, pip, uv, conda or Python
    is never shown to the user of a frozen application. `as_root` says that the commands need root.
    `then` makes this the next step after the previous advice, instead of an alternative to it.
    `verbatim` leaves the commands unquoted, so that the shell expands `~` or `$USER` in them. Use
    it only for constant commands.
    """
    return (Tip(text, tuple(map(tuple, commands)), audience, as_root, then, verbatim),)


def advise_packages(text: str, *debian_names: str, then: bool = False) -> Advice:
    """Create advice to install Linux packages. The commands depend on the user's distribution."""
    return (Tip(text, audience="linux", as_root=True, then=then, packages=debian_names),)


def join_in_order(*pieces: Advice) -> Advice:
    """Join the advice for several problems, all of which the user must fix."""
    joined: Advice = ()
    for piece in filter(None, pieces):
        joined += (piece[0]._replace(then=bool(joined)), *piece[1:])
    return joined


def advice_from_json(data: Any) -> Advice:
    """Rebuild advice that was written with `json.dumps`."""
    return tuple(Tip(*fields) for fields in data)


FIX = ("lz-sdk", "fix")
DOCTOR = ("lz-sdk", "doctor")
UPDATE = advise("Update level-zero-sdk", audience="python")
REINSTALL = advise("Reinstall level-zero-sdk", audience="python") + advise(
    "Reinstall this application", audience="application"
)
