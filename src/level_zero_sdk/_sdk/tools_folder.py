"""Writes the folder that shows build tools one SDK: links, and pkg-config's files."""

import os
import re
from contextlib import suppress
from pathlib import Path

from .._machine import WINDOWS, linux
from .._store import files
from .sdk import Sdk

_PACKAGES = ("level-zero", "libze_loader")


def write(target: Path, sdk: Sdk, library: Path | None, *, link_headers: bool) -> None:
    with files.writing(target.parent), files.scratch(target.parent) as draft:
        for part in ("headers", "lib", "pkgconfig"):
            (draft / part).mkdir(parents=True)
        if link_headers:
            (draft / "headers/level_zero").symlink_to(sdk.include_dir / "level_zero")
        if library and not WINDOWS:
            (draft / "lib" / linux.LINK_NAME).symlink_to(library)
        for package in _PACKAGES:
            description = _description(package, sdk, sdk.library_dir if WINDOWS else target / "lib")
            (draft / f"pkgconfig/{package}.pc").write_bytes(os.fsencode(description))
        if not os.path.isfile(target / "pkgconfig/level-zero.pc"):
            files.remove(target)
        with suppress(OSError):  # Another process was first.
            draft.rename(target)


def _description(package: str, sdk: Sdk, library_dir: Path) -> str:
    def escaped(path: Path) -> str:
        return re.sub(r"""[\s"'\\#${}]""", r"\\\g<0>", path.as_posix())

    return (
        f"includedir={escaped(sdk.include_dir)}\nlibdir={escaped(library_dir)}\n\n"
        f"Name: {package}\nDescription: Level Zero\nVersion: {_version(sdk)}\n"
        "Cflags: -I${includedir}\nLibs: -L${libdir} -lze_loader\n"
    )


def _version(sdk: Sdk) -> str:
    """The release, or what the SDK's own description says, or else 0."""
    with suppress(OSError):
        own = (sdk.library_dir / "pkgconfig/level-zero.pc").read_text("latin-1")
        return own.partition("\nVersion:")[2].partition("\n")[0].strip()
    return sdk.version or "0"
