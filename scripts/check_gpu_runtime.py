"""Downloads each pinned build of the GPU runtime, and loads it as `import torch` would.

Run `python scripts/check_gpu_runtime.py` on a Linux with a new enough glibc for every build. It
needs level-zero-sdk installed, and no GPU. The downloads go to the usual cache, but no environment
is set up to use them.
"""

import argparse
import ctypes
import os
import subprocess
import sys

from level_zero_sdk import SdkError
from level_zero_sdk._cache import Cache
from level_zero_sdk._doctor.runtime_test_run import list_libraries, sort_for_loading
from level_zero_sdk._gpu_runtime import download
from level_zero_sdk._gpu_runtime.load import load
from level_zero_sdk._system.libraries import DRIVER, LINK_NAME, LOADER, OPENCL_DRIVER

# For each part, the names that torch opens, and a function that it needs from each.
FUNCTIONS = {
    "loader": {LOADER: "zeInit", LINK_NAME: "zesInit"},
    "driver": {DRIVER: "zeGetGlobalProcAddrTable", OPENCL_DRIVER: "clGetExtensionFunctionAddress"},
}


def check_build(build: download.Build) -> None:
    """Download and load one build. Raise an error if a library or a function is missing."""
    entry = download.ensure(build, os.environ, Cache())
    libraries = sort_for_loading(list_libraries([entry]))
    load(libraries)
    for name, function in FUNCTIONS[build.part].items():
        # With RTLD_NOLOAD, a copy that is installed on this machine is not loaded instead.
        getattr(ctypes.CDLL(name, mode=4), function)
    print(f"{build.label} loads: {', '.join(library.name for library in libraries)}")


def main() -> None:
    builds = download.list_builds()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", type=int, choices=range(len(builds)), help="check one build")
    only = parser.parse_args().only
    if only is not None:
        try:
            check_build(builds[only])
        except (SdkError, OSError, AttributeError) as error:
            sys.exit(f"{builds[only].label}: {error}")
        return

    # One process cannot hold two builds of the same part.
    failed = []
    for number, build in enumerate(builds):
        if subprocess.call([sys.executable, __file__, f"--only={number}"]) != 0:
            failed.append(build.label)
    if failed:
        sys.exit(f"These builds do not work: {', '.join(failed)}")


if __name__ == "__main__":
    main()
