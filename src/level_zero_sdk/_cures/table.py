"""Every cure and every repair, in the order in which they are tried."""

from .._machine import WINDOWS
from . import (
    compiler,
    free_threading,
    ocloc,
    oneapi,
    prebuilt,
    python_headers,
    sdk,
    stale_cache,
    visual_studio,
)
from .cure import Cure, Repair

# By their problem's id. Each sees the changes of those before it.
CURES: dict[str, Cure] = {
    "no-compiler": visual_studio.load_msvc if WINDOWS else compiler.use_stored,
    "compiler-flags": visual_studio.respell_cl,
    "sdk-missing": sdk.export,
    "loader-link": sdk.show_to_build_tools,
    "ocloc-missing": ocloc.do_without,
}

REPAIRS: list[Repair] = [
    prebuilt.REPAIR,
    oneapi.CERTAIN_CLASH,
    stale_cache.REPAIR,
    oneapi.SUSPECTED_CLASH,
    compiler.REPAIR,
    python_headers.REPAIR,
    free_threading.REPAIR,
]
