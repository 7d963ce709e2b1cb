"""Every repair of a build, in the order in which they are tried."""

from . import compiler, free_threading, oneapi, prebuilt, python_headers, stale_cache
from .cure import Repair

BUILD_REPAIRS: list[Repair] = [
    prebuilt.REPAIR,
    oneapi.CERTAIN_CLASH,
    stale_cache.REPAIR,
    oneapi.SUSPECTED_CLASH,
    compiler.REPAIR,
    python_headers.REPAIR,
    free_threading.REPAIR,
]
