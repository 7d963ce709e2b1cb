"""Gathers the licence notices of the code in a prebuilt helper, from the installed files."""

import re
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from .._system import packages

# Triton's wheel holds no licence file. These are the holders that its repository names.
_TRITONS_HOLDERS = (
    "Copyright 2023-2024 Intel\nCopyright 2018-2020 Philippe Tillet\nCopyright 2020-2022 OpenAI"
)
_STATEMENT = rb"Copyright \([Cc]\) [ -~]*\w|SPDX-License-Identifier: [ -~]*\w"
_LICENCE_FILES = ("LICENSE.txt", "licenses/LICENSE.txt", "licenses/LICENSE", "LICENSE")


def for_helpers(sdk_include_dir: Path) -> str:
    """Write the notices for helpers that were compiled with the SDK headers in this folder."""
    backend = packages.intel_backend()
    assert backend is not None
    tritons_files = [*backend.glob("*.c"), *backend.glob("include/*.h")]
    sections = {
        "Triton for Intel GPUs, under the MIT License or as its files state": (
            f"{_TRITONS_HOLDERS}\n{_statements_in(tritons_files)}"
        ),
        "The Level Zero headers, under the MIT License": (
            _statements_in(sdk_include_dir.glob("level_zero/*.h"))
        ),
        "The MIT License": _mit_terms(),
        "The SYCL headers, under the licence of Intel's runtime": _licence_of("intel-sycl-rt"),
        "Python's headers, under the Python Software Foundation License": _pythons_licence(),
    }
    parts = ["These helpers hold code that was compiled from the following."]
    parts += [f"== {title} ==\n\n{text.strip()}" for title, text in sections.items()]
    return "\n\n".join(parts) + "\n"


def _statements_in(sources: Iterable[Path]) -> str:
    """Collect the copyright and licence lines of these files, each once."""
    text = b"\n".join(source.read_bytes() for source in sources)
    statements = sorted(set(re.findall(_STATEMENT, text)))
    return b"\n".join(statements).decode()


def _mit_terms() -> str:
    """Take the terms from this package's own licence: all that follows its title and holder."""
    return _licence_of("level-zero-sdk").split("\n\n", 2)[-1]


def _pythons_licence() -> str:
    """Read Python's licence, which lies in its standard library or, on Windows, at its top."""
    text = ""
    for folder in (sysconfig.get_path("stdlib"), sys.base_prefix):
        file = Path(folder, "LICENSE.txt")
        if file.is_file():
            text += file.read_text("utf-8", "replace")
    return text


def _licence_of(package: str) -> str:
    """Read the licence that an installed wheel carries, or else point to that package."""
    for wheel in packages.installed(package):
        for name in _LICENCE_FILES:
            for path in wheel.files or ():
                if path.as_posix().endswith(f".dist-info/{name}"):
                    return path.read_binary().decode(errors="replace").replace("\r\n", "\n")
    return f"See the package {package}."
