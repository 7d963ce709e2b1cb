"""GitHub's releases as a source: the catalog, and the releases API for any other tag."""

import json
import re

from .._errors import MissingError, SourceError
from .._release import Release
from .._settings import TOKEN_VARIABLES, text
from .._store.web.downloader import Downloader
from . import zips
from .matching import SearchStep
from .zips import ZipOffer

_REPOSITORY = "oneapi-src/level-zero"
API = f"https://api.github.com/repos/{_REPOSITORY}/releases"
_MAX_REPLY = 16 << 20
_ELSEWHERE = "choose another release"


def offers(downloader: Downloader, sha256: str | None, step: SearchStep) -> list[ZipOffer]:
    digests = zips.catalog()
    if step.kind != "nearest" and step.target and step.target not in digests:
        digests[step.target] = sha256 or _ask_digest(downloader, step.target)
    return [offer(downloader, release, sha256 or digest) for release, digest in digests.items()]


def offer(downloader: Downloader, release: Release, sha256: str) -> ZipOffer:
    url = f"https://github.com/{_REPOSITORY}/releases/download/v{release}/{zips.name_of(release)}"
    return ZipOffer(release, *downloader.offer(url, sha256))


def ask_api(downloader: Downloader, url: str) -> object:
    tokens = [text(downloader.environ, name) for name in TOKEN_VARIABLES]
    usable = [token for token in tokens if re.fullmatch("[!-~]+", token)]
    content = downloader.read(url, _MAX_REPLY, token=usable[0] if usable else "")
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise SourceError(f"the reply from {url} is not JSON", "try again later") from None


def asset_digest(reply: object, release: Release) -> str:
    """The SDK's digest in the API's description of a release."""
    name = zips.name_of(release)
    assets = []
    if isinstance(reply, dict) and isinstance(reply.get("assets"), list):
        assets = reply["assets"]
    for asset in assets:
        if isinstance(asset, dict) and asset.get("name") == name:
            match = re.fullmatch("sha256:([0-9a-f]{64})", str(asset.get("digest")).lower())
            if match:
                return match[1]
            raise SourceError(
                f"GitHub gives no digest for {name}, so it cannot be verified",
                f"run `lz-sdk install {release} --sha256 HEX` with a digest that you trust",
            )
    raise MissingError(f"GitHub's release {release} has no {name}", _ELSEWHERE)


def _ask_digest(downloader: Downloader, release: Release) -> str:
    try:
        reply = ask_api(downloader, f"{API}/tags/v{release}")
    except MissingError:
        raise MissingError(f"GitHub has no Level Zero release {release}", _ELSEWHERE) from None
    return asset_digest(reply, release)
