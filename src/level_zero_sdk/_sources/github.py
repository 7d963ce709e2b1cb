"""GitHub's releases as a source: the catalog, and the releases API for any other tag."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import partial

from .._errors import MissingError, SourceError
from .._release import Release, Want
from .network import Network
from .offer import ZipOffer

_REPOSITORY = "oneapi-src/level-zero"
API = f"https://api.github.com/repos/{_REPOSITORY}/releases"
_MAX_REPLY = 16 << 20
_ELSEWHERE = "choose another release, or fetch the zip yourself and run `lz-sdk install FILE`"


class GitHub:
    def __init__(self, network: Network, known: Mapping[Release, str], sha256: str | None) -> None:
        self._network = network
        self._known = known
        self._sha256 = sha256

    def __call__(self, want: Want) -> list[ZipOffer]:
        digests = dict(self._known)
        if want.kind != "nearest" and want.target and want.target not in digests:
            digests[want.target] = self._sha256 or self._ask(want.target)
        return [offer(self._network, r, self._sha256 or digest) for r, digest in digests.items()]

    def _ask(self, release: Release) -> str:
        try:
            reply = ask_api(self._network, f"{API}/tags/v{release}")
        except MissingError:
            raise MissingError(f"GitHub has no Level Zero release {release}", _ELSEWHERE) from None
        return asset_digest(reply, release)


def offer(network: Network, release: Release, sha256: str) -> ZipOffer:
    url = f"https://github.com/{_REPOSITORY}/releases/download/v{release}/{release.asset}"
    return ZipOffer(release, url, partial(network.download, url, sha256=sha256))


def ask_api(network: Network, url: str) -> object:
    content = network.read(url, _MAX_REPLY, with_token=True)
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise SourceError(f"the reply from {url} is not JSON", "try again later") from None


def asset_digest(reply: object, release: Release) -> str:
    """The SDK's digest in the API's description of a release."""
    assets = reply.get("assets") if isinstance(reply, dict) else None
    for asset in assets if isinstance(assets, list) else ():
        if isinstance(asset, dict) and asset.get("name") == release.asset:
            if match := re.fullmatch("sha256:([0-9a-f]{64})", str(asset.get("digest")).lower()):
                return match[1]
            raise SourceError(
                f"GitHub gives no digest for {release.asset}, so it cannot be verified",
                f"run `lz-sdk install {release} --sha256 HEX` with a digest that you trust",
            )
    raise MissingError(f"GitHub's release {release} has no {release.asset}", _ELSEWHERE)
