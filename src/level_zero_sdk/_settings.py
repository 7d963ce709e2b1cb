"""Reads the `LZ_SDK_` variables. Each is read on use, so an invalid one stops nothing else."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from _level_zero_sdk_hook import ON, SUPPORTED, unquote

from ._errors import SdkError, redact
from ._release import Release

Environ = Mapping[str, str]
Changes = dict[str, str | None]  # A variable's new value. None unsets it.
TORCH_INDEX = "https://download.pytorch.org/whl/xpu"
TOKEN_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN")
_OFF = ("0", "false", "no", "off")


def version(environ: Environ) -> Release | None:
    """Return the release that LZ_SDK_VERSION pins, if it is set."""
    value = text(environ, "LZ_SDK_VERSION")
    release = Release.read(value)
    if value and release is None:
        raise SdkError(
            f"LZ_SDK_VERSION {value!r} is not a Level Zero release number.",
            "Set this environment variable to three numbers, such as 1.28.2, or remove it",
        )
    return release


def mirror(environ: Environ) -> str | Path | None:
    """Return the URL or folder in LZ_SDK_MIRROR, if it is set."""
    return _read_location(environ, "LZ_SDK_MIRROR")


def torch_index(environ: Environ) -> str | Path:
    """Return the URL or folder of the index with torch's XPU builds."""
    return _read_location(environ, "LZ_SDK_TORCH_INDEX") or TORCH_INDEX


def _read_location(environ: Environ, name: str) -> str | Path | None:
    """Read a variable that holds a folder (returned as a Path) or a URL (returned as a str)."""
    value = text(environ, name)
    if not value:
        return None
    if not _looks_like_a_url(value):
        return as_path(value)
    scheme, _, rest = value.partition(":")
    scheme = scheme.lower()
    if scheme not in ("http", "https", "file"):
        raise SdkError(
            f"{name} has the unknown URL scheme {scheme}://.",
            "Use an https:// or http:// URL, or a folder",
        )
    try:
        return _read_url(value)
    except (ValueError, OSError):
        after_password = rest.rpartition("@")[2].lstrip("/\\")
        raise SdkError(
            f"{name} is not a valid URL: {redact(f'{scheme}://{after_password}')}",
            "Write it as https://host/folder, and percent-encode / ? # and spaces in a password",
        ) from None


def _looks_like_a_url(value: str) -> bool:
    """Return whether the value starts with a scheme and a slash. One letter is a Windows drive."""
    scheme, _, rest = value.partition(":")
    is_scheme = len(scheme) > 1 and scheme.replace("+", "").isalnum()
    return is_scheme and rest.startswith(("/", "\\"))


def _read_url(url: str) -> str | Path:
    """Convert a file: URL to a Path, and return any other valid URL unchanged."""
    parts = urlsplit(url)
    if parts.scheme == "file":
        from urllib.request import url2pathname  # Slow to import, and seldom needed.

        if parts.netloc in ("", "localhost"):
            return as_path(url2pathname(parts.path))
        return as_path(url2pathname(f"//{parts.netloc}{parts.path}"))
    if not parts.hostname or parts.port == 0 or " " in parts.netloc:
        raise ValueError("no usable host")
    return url


def offline(environ: Environ) -> bool:
    """Return whether LZ_SDK_OFFLINE forbids using the network."""
    return _read_switch(environ, "LZ_SDK_OFFLINE", default=False)


def disabled(environ: Environ) -> bool:
    """Return whether LZ_SDK_DISABLE turns the hook off."""
    return _read_switch(environ, "LZ_SDK_DISABLE", default=False)


def compiler(environ: Environ) -> bool:
    """Return whether LZ_SDK_COMPILER allows providing a compiler."""
    return _read_switch(environ, "LZ_SDK_COMPILER", default=True)


def repair(environ: Environ) -> bool:
    """Return whether LZ_SDK_REPAIR allows the automatic repairs."""
    return _read_switch(environ, "LZ_SDK_REPAIR", default=True)


def list_errors(environ: Environ) -> list[SdkError]:
    """Return an error for each variable that has an invalid value."""
    found = []
    for setting in (version, mirror, torch_index, offline, disabled, compiler, repair):
        try:
            setting(environ)
        except SdkError as error:
            found.append(error)
    return found


def require_supported_platform() -> None:
    """Raise an error unless Intel's Triton exists for this platform."""
    if not SUPPORTED:
        import sysconfig

        raise SdkError(
            f"This platform ({sys.platform}, {sysconfig.get_platform()}) is not supported.",
            "Use 64-bit x86 Python on Windows, or Python on Linux",
        )


def text(environ: Environ, name: str) -> str:
    """Return a variable's value without surrounding quotes and spaces. Empty if it is unset."""
    return unquote(environ.get(name, ""))


def as_path(value: str) -> Path:
    """Turn what a user typed into an absolute path, with `~` expanded."""
    try:
        return Path(os.path.abspath(os.path.expanduser(unquote(value))))
    except FileNotFoundError:
        raise SdkError(
            f"{value} is a relative path, and the current folder no longer exists.",
            "Change to a folder that exists, or use the full path",
        ) from None


def path_list(environ: Environ, name: str) -> list[str]:
    """Return the entries of a variable like PATH."""
    entries = map(unquote, environ.get(name, "").split(os.pathsep))
    return [entry for entry in entries if entry]


def apply_changes(environ: Environ, changes: Changes) -> dict[str, str]:
    """Return a copy of the variables with the changes made."""
    merged = {**environ, **changes}
    return {name: value for name, value in merged.items() if value is not None}


def _read_switch(environ: Environ, name: str, *, default: bool) -> bool:
    """Read a variable that is on or off."""
    value = text(environ, name)
    if not value:
        return default
    if value.lower() in ON:
        return True
    if value.lower() in _OFF:
        return False
    raise SdkError(f"{name}={value!r} is not a valid value.", f"Set {name} to 1 or 0, or unset it")
