"""The settings, read from the environment once."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from . import _release
from ._errors import SdkError, redact
from ._release import Release

TOKEN_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN")


class Settings(NamedTuple):
    environ: Mapping[str, str]
    version: Release | None
    cache: Path | None
    mirror: str | Path | None  # A URL is a str.
    offline: bool
    disabled: bool
    compiler: bool


def read(environ: Mapping[str, str]) -> Settings:
    version = text(environ, "LZ_SDK_VERSION")
    cache = text(environ, "LZ_SDK_CACHE")
    return Settings(
        environ=dict(environ),
        version=_release.parse(version, "LZ_SDK_VERSION") if version else None,
        cache=as_path(cache) if cache else None,
        mirror=_mirror(text(environ, "LZ_SDK_MIRROR")),
        offline=_switch(environ, "LZ_SDK_OFFLINE", default=False),
        disabled=_switch(environ, "LZ_SDK_DISABLE", default=False),
        compiler=_switch(environ, "LZ_SDK_COMPILER", default=True),
    )


def unquote(value: str) -> str:
    """Drop surrounding spaces and quotes, which cmd's `set X="C:\\a b" ` leaves in."""
    value = value.strip()
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        return value[1:-1].strip()
    return value


def text(environ: Mapping[str, str], name: str) -> str:
    return unquote(environ.get(name, ""))


def as_path(value: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(unquote(value))))


def path_list(environ: Mapping[str, str], name: str) -> list[str]:
    """The entries of a variable like PATH."""
    return [entry for entry in map(unquote, environ.get(name, "").split(os.pathsep)) if entry]


def _switch(environ: Mapping[str, str], name: str, *, default: bool) -> bool:
    value = text(environ, name)
    if not value:
        return default
    if value.lower() in ("1", "true", "yes", "on"):
        return True
    if value.lower() in ("0", "false", "no", "off"):
        return False
    raise SdkError(f"{name}={value!r} is neither on nor off", f"set {name} to 1 or 0, or unset it")


def _mirror(value: str) -> str | Path | None:
    if not value:
        return None
    # One letter before the colon is a Windows drive.
    scheme = re.match(r"([a-zA-Z][a-zA-Z0-9+.-]+):[/\\]", value)
    if scheme is None:
        return as_path(value)

    from urllib.parse import urlsplit

    kind = scheme[1].lower()
    if kind not in ("http", "https", "file"):
        raise SdkError(
            f"LZ_SDK_MIRROR has the unknown URL scheme {kind}://",
            "give an https:// or http:// URL, or a folder",
        )
    try:
        parts = urlsplit(value)
        if kind == "file":
            from urllib.request import url2pathname

            share = "" if parts.netloc in ("", "localhost") else f"//{parts.netloc}"
            return as_path(url2pathname(share + parts.path))
        if parts.hostname and parts.port != 0 and not re.search(r"\s", parts.netloc):
            return value
    except (ValueError, OSError):
        pass
    shown = redact(f"{kind}://{value[scheme.end() :].rpartition('@')[2].lstrip('/')}")
    raise SdkError(
        f"LZ_SDK_MIRROR is not a valid URL: {shown}",
        "write it as https://host/folder, and percent-encode / ? # and spaces in a password",
    )
