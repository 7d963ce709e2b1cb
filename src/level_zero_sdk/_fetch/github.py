"""Asks GitHub's API for releases and the digests of their files."""

import json
import re

from .._errors import SourceError
from .._settings import TOKEN_VARIABLES, Environ, text
from .download import Downloader

HOST = "github.com"
LEVEL_ZERO = "oneapi-src/level-zero"
_MAX_REPLY = 16 << 20


def releases_url(repository: str) -> str:
    """Return the API's URL for a repository's releases."""
    return f"https://api.{HOST}/repos/{repository}/releases"


def ask(downloader: Downloader, url: str) -> object:
    """Get the API's reply. It is JSON, but may have any shape."""
    content = downloader.read(url, _MAX_REPLY, token=_token(downloader.environ))
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise SourceError(f"the reply from {url} is not JSON", "try again later") from None


def assets(release: object) -> dict[str, dict[str, object]]:
    """List the files in the API's description of a release, by name."""
    if not isinstance(release, dict) or not isinstance(release.get("assets"), list):
        return {}
    return {str(asset.get("name")): asset for asset in release["assets"] if isinstance(asset, dict)}


def sha256_of(asset: dict[str, object]) -> str | None:
    """Return the file's digest. GitHub gives none for files from before June 2025."""
    match = re.fullmatch("sha256:([0-9a-f]{64})", str(asset.get("digest")).lower())
    return match[1] if match else None


def _token(environ: Environ) -> str:
    """Return the first token that can stand in a header."""
    for name in TOKEN_VARIABLES:
        if re.fullmatch("[!-~]+", text(environ, name)):
            return text(environ, name)
    return ""
