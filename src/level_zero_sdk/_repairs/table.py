"""Every repair of a build, in the order in which they are tried."""

from . import gxx, prebuilt, python_headers, sycl_runtime
from .repair import Repair

BUILD_REPAIRS: list[Repair] = [
    prebuilt.REPAIR,
    sycl_runtime.CERTAIN_CLASH,
    sycl_runtime.STALE_CACHE,
    sycl_runtime.SUSPECTED_CLASH,
    gxx.REPAIR,
    python_headers.REPAIR,
    python_headers.FREE_THREADING,
]
