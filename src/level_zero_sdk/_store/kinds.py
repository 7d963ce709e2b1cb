"""Lists the kinds of entry, for the code that reads the cache and the code that fills it."""

import re
from functools import partial

from .._machine import WINDOWS
from .._values import NUMBER, Release
from .entry import Kind

SDK_HEADER = "include/level_zero/ze_api.h"
_SDK_FILES = (SDK_HEADER, "lib/ze_loader.lib") if WINDOWS else (SDK_HEADER,)
PYTHON_VERSION = rf"{NUMBER}(?:(?:a|b|rc)[0-9]+)?t?"  # A `t` marks a free-threaded build.

# The Level Zero SDK. Its label is its release.
SDK = Kind("sdk", Release.read, required=_SDK_FILES)

# One prebuilt helper of Triton's. Its label is NAME-SOURCES-OPTIONS, of which two are digests.
HELPER = Kind("helper", partial(re.fullmatch, r"\w+-[0-9a-f]{16}-[0-9a-f]{8}"))

# Python's headers. Its label is VERSION-PLATFORM.
PYTHON = Kind("python", partial(re.fullmatch, rf"{PYTHON_VERSION}-[\w-]+"))

# A distribution's g++. Its label names the distribution, its release and the platform.
COMPILER = Kind(
    "compiler",
    bool,
    required=("bin/g++",),
    programs=r"(usr/)?bin/[^/]+|.*/(cc1|cc1plus|collect2)",
)

# MSVC with the Windows SDK. Its label holds the version of each.
MSVC = Kind("msvc", partial(re.fullmatch, "[0-9.]+-[0-9.]+"))

# One part of Intel's GPU runtime for Linux. Its label is PART-VERSION.
RUNTIME = Kind("runtime", partial(re.fullmatch, r"(loader|driver)-[\w.+~-]+"), programs="bin/[^/]+")

ALL = (SDK, HELPER, PYTHON, COMPILER, MSVC, RUNTIME)
