"""Asks GitHub's API about releases and the checksums of their files."""

import json
import re

from .._errors import SourceError
from .._settings import TOKEN_VARIABLES, text
from .downloader import Downloader, SourceFile

HOST = "github.com"
_MAX_REPLY = 16 << 20


def make_releases_url(repository: str) -> str:
    """Return the API's URL for a repository's releases."""
    return f"https://api.{HOST}/repos/{repository}/releases"


def ask(downloader: Downloader, url: str) -> object:
    """Return the API's reply as parsed JSON, which can have any structure."""
    tokens = [text(downloader.environ, name) for name in TOKEN_VARIABLES]
    valid_in_header = [token for token in tokens if re.fullmatch("[!-~]+", token)]
    token = valid_in_header[0] if valid_in_header else ""
    content = downloader.read(SourceFile(url, token=token, max_bytes=_MAX_REPLY))
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise SourceError(f"The reply from {url} is not JSON.", "Try again later") from None


def list_assets(release: object) -> dict[str, dict[str, object]]:
    """Return the files in the API's description of a release, by name."""
    if not isinstance(release, dict) or not isinstance(release.get("assets"), list):
        return {}
    return {str(asset.get("name")): asset for asset in release["assets"] if isinstance(asset, dict)}


def read_sha256(asset: dict[str, object]) -> str | None:
    """Return a file's checksum. GitHub has none for files uploaded before June 2025."""
    match = re.fullmatch("sha256:([0-9a-f]{64})", str(asset.get("digest")).lower())
    return match[1] if match else None
