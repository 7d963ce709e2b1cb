"""Collects the license notices for the code in a prebuilt helper, from the installed files."""

import re
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from .._system import distributions, packages

# Triton's package has no license file. These are the holders that its repository names.
_TRITON_HOLDERS = (
    "Copyright 2023-2024 Intel\nCopyright 2018-2020 Philippe Tillet\nCopyright 2020-2022 OpenAI"
)
_STATEMENT = rb"Copyright \([Cc]\) [ -~]*\w|SPDX-License-Identifier: [ -~]*\w"
_LICENSE_FILES = ("LICENSE.txt", "licenses/LICENSE.txt", "licenses/LICENSE", "LICENSE")


def collect(sdk_include_dir: Path) -> str:
    """Return the license notices for helpers compiled with the SDK headers in this folder."""
    backend = packages.find_intel_backend()
    assert backend is not None
    triton_files = [*backend.glob("*.c"), *backend.glob("include/*.h")]
    python_license = ""
    for folder in (sysconfig.get_path("stdlib"), sys.base_prefix):  # The second is for Windows.
        if Path(folder, "LICENSE.txt").is_file():
            python_license += Path(folder, "LICENSE.txt").read_text("utf-8", "replace")
    sections = {
        "Triton for Intel GPUs, under the MIT License or as its files state": (
            f"{_TRITON_HOLDERS}\n{_read_copyright_lines(triton_files)}"
        ),
        "The Level Zero headers, under the MIT License": (
            _read_copyright_lines(sdk_include_dir.glob("level_zero/*.h"))
        ),
        # This package has the same license. Its title and copyright holder are left out.
        "The MIT License": _read_license("level-zero-sdk").split("\n\n", 2)[-1],
        "The SYCL headers, under the license of Intel's runtime": _read_license("intel-sycl-rt"),
        "Python's headers, under the Python Software Foundation License": python_license,
    }
    parts = ["These helpers contain code that was compiled from the following."]
    parts += [f"== {title} ==\n\n{text.strip()}" for title, text in sections.items()]
    return "\n\n".join(parts) + "\n"


def _read_copyright_lines(sources: Iterable[Path]) -> str:
    """Return the distinct copyright and license lines of these source files."""
    text = b"\n".join(source.read_bytes() for source in sources)
    statements = sorted(set(re.findall(_STATEMENT, text)))
    return b"\n".join(statements).decode()


def _read_license(package: str) -> str:
    """Return the license text of an installed package, or else a reference to that package."""
    for distribution in distributions.find_all(package):
        for name in _LICENSE_FILES:
            for path in distribution.files or ():
                if path.as_posix().endswith(f".dist-info/{name}"):
                    return path.read_binary().decode(errors="replace").replace("\r\n", "\n")
    return f"See the package {package}."
