"""The licence notices that go with a helper, from the files that it is compiled from."""

import re
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from .._machine import packages
from .._sdk.sdk import Sdk

NAME = "NOTICES.txt"
# Triton's wheel holds no licence file. These are the holders that its repository names.
_TRITON = (
    "Copyright 2023-2024 Intel\nCopyright 2018-2020 Philippe Tillet\nCopyright 2020-2022 OpenAI"
)
_STATEMENT = rb"Copyright \([Cc]\) [ -~]*\w|SPDX-License-Identifier: [ -~]*\w"


def for_helpers(sdk: Sdk) -> str:
    backend = packages.intel_backend()
    assert backend is not None
    own_files = [*backend.glob("*.c"), *backend.glob("include/*.h")]
    mit_terms = _licence_of("level-zero-sdk").split("\n\n", 2)[-1]
    stdlib = Path(sysconfig.get_path("stdlib"))
    pythons = filter(Path.is_file, [stdlib / "LICENSE.txt", Path(sys.base_prefix, "LICENSE.txt")])
    sections = {
        "Triton for Intel GPUs, under the MIT License or as its files state": (
            f"{_TRITON}\n{_statements(own_files)}"
        ),
        "The Level Zero headers, under the MIT License": (
            _statements(sdk.include_dir.glob("level_zero/*.h"))
        ),
        "The MIT License": mit_terms,
        "The SYCL headers, under the licence of Intel's runtime": _licence_of("intel-sycl-rt"),
        "Python's headers, under the Python Software Foundation License": (
            "".join(file.read_text("utf-8", "replace") for file in pythons)
        ),
    }
    parts = ["These helpers hold code that was compiled from the following."]
    parts += [f"== {title} ==\n\n{text.strip()}" for title, text in sections.items()]
    return "\n\n".join(parts) + "\n"


def _statements(sources: Iterable[Path]) -> str:
    text = b"\n".join(source.read_bytes() for source in sources)
    return b"\n".join(sorted(set(re.findall(_STATEMENT, text)))).decode()


def _licence_of(name: str) -> str:
    for wheel in packages.installed(name):
        for file in ("LICENSE.txt", "licenses/LICENSE.txt", "licenses/LICENSE", "LICENSE"):
            for path in wheel.files or ():
                if path.as_posix().endswith(f".dist-info/{file}"):
                    return path.read_binary().decode(errors="replace").replace("\r\n", "\n")
    return f"See the package {name}."
