"""Every repair, in the order in which they are applied."""

from .._machine import WINDOWS
from . import compiler, ocloc, sdk, visual_studio
from .cure import ProcessRepair

# By their problem's id. Each sees the changes of those before it.
PROCESS_REPAIRS: dict[str, ProcessRepair] = {
    "no-compiler": visual_studio.load_msvc if WINDOWS else compiler.use_stored,
    "compiler-flags": visual_studio.respell_cl,
    "sdk-missing": sdk.export,
    "loader-link": sdk.show_to_build_tools,
    "ocloc-missing": ocloc.do_without,
}
