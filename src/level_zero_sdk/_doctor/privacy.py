"""Removes secrets and the user's name from text that may be pasted into a bug report."""

import re

from .. import _settings
from .._advice import local
from .._errors import redact
from .._settings import TOKEN_VARIABLES, Environ

# A placeholder such as `1` or `none` is no secret, and hiding it would damage other words.
_COULD_BE_SECRET = r".{16,}|(?=.*[0-9])(?=.*[A-Za-z]).{5,}"


def scrub(text: str, environ: Environ) -> str:
    """Return the text as one line, without secrets and with `~` for the home folder.

    This would break a quoted command. For advice, render with `hide_home` and use `hide_secrets`.
    """
    return re.sub(r"\s*\n\s*", " ", hide_secrets(local.hide_home(text), environ))


def hide_secrets(text: str, environ: Environ) -> str:
    """Remove the GitHub tokens in `environ`, and the login and query of each URL, from the text."""
    for name in TOKEN_VARIABLES:
        token = _settings.text(environ, name)
        if re.fullmatch(_COULD_BE_SECRET, token):
            text = text.replace(token, "***")
    return redact(text)
