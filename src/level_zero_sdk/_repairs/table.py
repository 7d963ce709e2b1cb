"""Lists every repair of a build, in the order in which they are tried."""

from . import gxx, prebuilt, python_headers, sycl_runtime
from .repair import Repair

BUILD_REPAIRS: list[Repair] = [
    # Other ways to get a helper.
    prebuilt.REPAIR,
    sycl_runtime.CERTAIN_CLASH,
    sycl_runtime.STALE_CACHE,
    sycl_runtime.SUSPECTED_CLASH,
    # What a compiler may lack.
    gxx.REPAIR,
    python_headers.REPAIR,
    python_headers.FREE_THREADING,
]
