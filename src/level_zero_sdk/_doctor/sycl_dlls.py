"""Finds an older SYCL runtime that torch would load on Windows instead of its own.

At import, torch adds `Library\\bin` of the environment, of the base Python and of the user's
packages to the DLL search path, in that order. Windows does not document the order of search, but
in practice the folder that was added last comes first. So a DLL with the same name outside the
environment wins, in every virtual environment of that Python, and `import torch` fails with
WinError 127.
"""

import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from .. import _settings
from .._advice import Advice, advise
from .._errors import SdkError
from .._system import installed_torch, packages, sycl
from .._torch_install import requirements
from .._torch_install.index import TorchIndex
from .facts import Facts

_PACKAGES = ("intel-sycl-rt", "intel-cmplr-lib-ur")
# The DLL's name changes with the year in the runtime's version.
_DLL_NAMES = {2025: "sycl8.dll", 2026: "sycl9.dll"}
# The SYCL runtime that XPU builds require, from each of these torch releases on. It is used only
# if the index is not asked, or does not have the metadata of its wheels.
_RUNTIMES = {
    (2, 6): (2025, 0),
    (2, 8): (2025, 1),
    (2, 9): (2025, 2),
    (2, 10): (2025, 3),
    (2, 13): (2026, 0),
    (2, 14): (2026, 1),
}


def find_older_copy(facts: Facts) -> SdkError | None:
    """Return an error if an XPU torch would load a SYCL DLL that is too old, and otherwise None.

    If the installed torch is not an XPU build, this checks the build that `fix` would install.
    """
    if sys.platform != "win32":
        return None
    from .._system import windows

    # These are searched before the environment's own folder, in this order.
    prefixes = [sysconfig.get_config_var("userbase")]
    if sys.exec_prefix != sys.base_exec_prefix:
        prefixes.append(sys.base_exec_prefix)
    folders = [Path(prefix, "Library", "bin") for prefix in prefixes if prefix]
    if not any(map(sycl.find_library, (folder.parent for folder in folders))):
        return None
    runtime = sycl.find_pip_runtime()
    own = runtime.library if runtime else sycl.find_library(Path(sys.exec_prefix, "Library"))
    if installed_torch.has_xpu() and own:
        name = own.name
        version = windows.read_file_version(own)
        needed = version[:2] if version else None
        folders.insert(0, Path(str(packages.find_folder("torch")), "lib"))  # Searched first.
    else:
        needed = _find_required_runtime(facts)
        name = _DLL_NAMES.get(needed[0], "") if needed else ""

    loaded = next((folder / name for folder in folders if (folder / name).is_file()), None)
    if loaded is None or needed is None:
        return None
    if own and sys.prefix == sys.base_prefix and loaded.samefile(own):
        return None  # It is this Python's own `--user` package, which is replaced with torch.
    found = windows.read_file_version(loaded)
    if found is None or found[:2] >= needed:
        return None
    problem = (
        f"The XPU build of torch needs the SYCL runtime {needed[0]}.{needed[1]}, but loads "
        f"{loaded} instead, which is version {found.major}.{found.minor}."
    )
    return SdkError(problem, _advise_removal(loaded))


def _find_required_runtime(facts: Facts) -> tuple[int, int] | None:
    """Return the SYCL version that the XPU build of the installed (or the newest) torch needs."""
    torch = installed_torch.read_version().partition("+")[0]
    if facts.may_use_network and not _settings.offline(facts.environ):
        index = TorchIndex(facts.environ, nightly="dev" in torch)
        with suppress(SdkError):  # The step that installs torch reports this.
            torch = torch or index.find_newest_torch()
            for requirement in index.read_requirements("torch", torch) or ():
                if requirement.name == _PACKAGES[0] and requirement.specifier:
                    return requirements.parse_minor(next(iter(requirement.specifier)).version)
    minor_release = requirements.parse_minor(torch) or max(_RUNTIMES)
    known = [runtime for first, runtime in _RUNTIMES.items() if first <= minor_release]
    return max(known, default=None)


def _advise_removal(dll: Path) -> Advice:
    """Create advice to remove a DLL. `fix` leaves it, because it belongs to another Python."""
    prefix = dll.parents[2]
    move = advise(f"If no other program needs that older runtime, move {dll} out of its folder")
    if any(prefix.glob("conda-meta/intel-sycl-rt-*.json")):
        command = ["conda", "remove", "--prefix", str(prefix), *_PACKAGES]
    elif any(prefix.glob("Lib/site-packages/intel_sycl_rt-*.dist-info")):
        command = [str(prefix / "python.exe"), "-m", "pip", "uninstall", *_PACKAGES]
    else:
        return move + advise(f"Uninstall {' and '.join(_PACKAGES)} from the Python that has it")
    return move + advise("Uninstall that runtime", command)
