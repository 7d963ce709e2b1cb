"""Lists the helpers that the installed Triton builds.

Triton has no such list, so the tables below have one. If the installed Triton has a C++ source file
or a parameter that the tables lack, it may build something else, and `Inspection.doubt` says so.
"""

import ast
import os
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from .._advice import UPDATE
from .._errors import SdkError
from .._system import packages

# The name of the helper that Triton builds from each file of Intel's backend.
_NAME_BY_SOURCE = {
    "driver.c": "spirv_utils",
    "arch_parser.c": "arch_utils",
    "extension_utils.c": "extension_utils_impl",  # From Triton 3.7.1.
    "spirv_probes.c": "spirv_probes_impl",  # On Triton's main branch.
}
_NEVER_PREBUILT = ("proton_utils.cpp",)  # Only the profiler needs it.
# The boolean parameters of `compile_module_from_src`, each with the helper for which Triton chooses
# its value at run time. Each value gives another variant of that helper.
_HELPER_BY_SWITCH = {"is_lts": "spirv_utils", "eventless_submit": "spirv_utils"}


class Helper(NamedTuple):
    """A helper that is compiled from one fixed source file."""

    name: str
    source: Path
    # The keyword arguments of each call that Triton could make. Several may give the same library.
    options: list[dict[str, object]]
    variants: int  # The number of different libraries that Triton chooses between.


class Inspection(NamedTuple):
    """The known helpers of one Triton, and the reason why it might build others too."""

    helpers: list[Helper]
    doubt: SdkError | None = None


def inspect_installed() -> Inspection:
    """Inspect the installed Triton. A Triton without Intel's backend has no helpers."""
    backend = packages.find_intel_backend()
    return inspect(backend) if backend else Inspection([])


def list_names() -> list[str]:
    """List the names of the installed Triton's helpers that can be prebuilt."""
    return [helper.name for helper in inspect_installed().helpers]


def inspect(backend: Path) -> Inspection:
    """Compare the folder of Intel's backend with the tables. Nothing is imported or run."""
    sources = {}
    for folder, subfolders, names in os.walk(backend):
        subfolders[:] = set(subfolders) - {"include", "__pycache__"}
        for name in names:
            if name.endswith((".c", ".cc", ".cpp")):
                sources[name] = Path(folder, name)
    unknown = sorted(sources.keys() - {*_NAME_BY_SOURCE, *_NEVER_PREBUILT})

    driver = backend / "driver.py"
    parameters = _read_parameters(driver.read_bytes()) if driver.is_file() else None
    if parameters is None:
        unknown.append("driver.py")
    extra = [name for name in parameters or () if name not in ("src", "name")]
    switches = [name for name in extra if name in _HELPER_BY_SWITCH]
    unknown += [f"the parameter {name}" for name in extra if name not in switches]

    options: list[dict[str, object]] = [
        dict(zip(switches, values, strict=True))
        for values in product([False, True], repeat=len(switches))
    ]
    helpers = []
    for file, name in _NAME_BY_SOURCE.items():
        if file in sources:
            own_switches = [each for each in switches if _HELPER_BY_SWITCH[each] == name]
            helpers.append(Helper(name, sources[file], options, 2 ** len(own_switches)))
    if not unknown:
        return Inspection(helpers)
    problem = f"level-zero-sdk does not know what this Triton builds with {', '.join(unknown)}."
    return Inspection(helpers, SdkError(problem, UPDATE))


@cache
def _read_parameters(source: bytes) -> list[str] | None:
    """Return the parameter names of `compile_module_from_src`, or None if it cannot be found."""
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError):
        return None
    for statement in module.body:
        if isinstance(statement, ast.FunctionDef) and statement.name == "compile_module_from_src":
            return [node.arg for node in ast.walk(statement.args) if isinstance(node, ast.arg)]
    return None
