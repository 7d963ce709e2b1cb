"""Makes text fit for a bug report: no secret, and not the user's name."""

import re

from .._advice import local
from .._errors import redact
from .._settings import TOKEN_VARIABLES, Environ, text
from .._system import advice

# A placeholder such as `1` or `none` is no secret, and hiding it would garble other words.
_COULD_BE_SECRET = r".{16,}|(?=.*[0-9])(?=.*[A-Za-z]).{5,}"


def scrub(words: str, environ: Environ) -> str:
    """Return the text as one line, without secrets and with `~` for the home folder."""
    words = without_secrets(_without_home(words), environ)
    return re.sub(r"\s*\n\s*", " ", words)


def without_secrets(words: str, environ: Environ) -> str:
    """Remove GitHub's tokens, and the login and query of each URL."""
    for name in TOKEN_VARIABLES:
        token = text(environ, name)
        if re.fullmatch(_COULD_BE_SECRET, token):
            words = words.replace(token, "***")
    return redact(words)


def _without_home(words: str) -> str:
    """Write `~` for the home folder, and keep each command of the advice fit to be pasted."""
    pieces = [words]
    commands = [re.escape(command) for command in list(advice.written) if command in words]
    if commands:
        pieces = re.split(f"({'|'.join(commands)})", words)
    return "".join(
        f"`{local.quote_without_home(advice.written[piece])}`"
        if piece in advice.written
        else local.hide_home(piece)
        for piece in pieces
    )
