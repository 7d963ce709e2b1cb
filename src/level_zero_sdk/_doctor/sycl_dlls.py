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

from packaging.version import Version

from .. import _settings
from .._errors import SdkError
from .._system import advice, host, packages, sycl
from .._torch_install import requirements
from .._torch_install.index import TorchIndex
from .facts import Facts

_PACKAGES = ("intel-sycl-rt", "intel-cmplr-lib-ur")
# The DLL's name changes with the year in the runtime's version.
_DLL_NAMES = {2025: "sycl8.dll", 2026: "sycl9.dll"}
# The SYCL runtime that XPU builds require, from each of these torch releases on. It is used only
# if the index is not asked, or does not serve the metadata of its wheels.
_RUNTIMES = {
    (2, 6): (2025, 0),
    (2, 8): (2025, 1),
    (2, 9): (2025, 2),
    (2, 10): (2025, 3),
    (2, 13): (2026, 0),
    (2, 14): (2026, 1),
}


def find_older_copy(facts: Facts) -> SdkError | None:
    """Describe the older DLL that the installed XPU torch, or the one from `fix`, would load."""
    if sys.platform != "win32":
        return None
    from .._system import windows

    folders = _list_outside_folders()
    if not any(map(sycl.library_in, (folder.parent for folder in folders))):
        return None
    runtime = sycl.from_pip()
    own = runtime.library if runtime else sycl.library_in(Path(sys.exec_prefix, "Library"))
    if host.torch_has_xpu() and own:
        name = own.name
        version = windows.file_version(own)
        needed = version[:2] if version else None
        folders.insert(0, Path(str(packages.folder("torch")), "lib"))  # Searched before all others.
    else:
        needed = _find_required_runtime(facts)
        name = _DLL_NAMES.get(needed[0], "") if needed else ""

    loaded = next((folder / name for folder in folders if (folder / name).is_file()), None)
    if loaded is None or needed is None:
        return None
    if own and sys.prefix == sys.base_prefix and loaded.samefile(own):
        return None  # It is this Python's own `--user` package, which is replaced with torch.
    found = windows.file_version(loaded)
    if found is None or found[:2] >= needed:
        return None
    problem = (
        f"torch's XPU build needs the SYCL runtime {needed[0]}.{needed[1]}, but loads "
        f"{loaded} instead, which is version {found.major}.{found.minor}"
    )
    return SdkError(problem, _advise_removal(loaded))


def _list_outside_folders() -> list[Path]:
    """List the folders that are searched before the environment's own, in the order of search."""
    prefixes = [sysconfig.get_config_var("userbase")]
    if sys.exec_prefix != sys.base_exec_prefix:
        prefixes.append(sys.base_exec_prefix)
    return [Path(prefix, "Library", "bin") for prefix in prefixes if prefix]


def _find_required_runtime(facts: Facts) -> tuple[int, int] | None:
    """Return the runtime that this torch release's XPU build requires, or the newest release's."""
    torch = host.torch_version().partition("+")[0]
    if facts.may_use_network and not _settings.offline(facts.environ):
        index = TorchIndex(facts.environ, nightly="dev" in torch)
        with suppress(SdkError):  # The step that installs torch reports this.
            torch = torch or _find_newest_release(index)
            for requirement in index.requirements("torch", torch) or ():
                if requirement.name == _PACKAGES[0] and requirement.specifier:
                    return requirements.minor_release(next(iter(requirement.specifier)).version)
    minor_release = requirements.minor_release(torch) or max(_RUNTIMES)
    known = [runtime for first, runtime in _RUNTIMES.items() if first <= minor_release]
    return max(known, default=None)


def _find_newest_release(index: TorchIndex) -> str:
    """Return the release that `fix` installs where there is no torch, or "" if there is none."""
    releases = [each for each in index.xpu_releases("torch") if not Version(each).is_prerelease]
    return releases[-1] if releases else ""


def _advise_removal(dll: Path) -> str:
    """Say how to remove the DLL. It belongs to another installation, so `fix` does not touch it."""
    prefix = dll.parents[2]
    removal = f"uninstall {' and '.join(_PACKAGES)} from the Python that put that file there"
    if any(prefix.glob("conda-meta/intel-sycl-rt-*.json")):
        removal = f"run {advice.command(['conda', 'remove', '--prefix', str(prefix), *_PACKAGES])}"
    elif any(prefix.glob("Lib/site-packages/intel_sycl_rt-*.dist-info")):
        python = str(prefix / "python.exe")
        removal = f"run {advice.command([python, '-m', 'pip', 'uninstall', *_PACKAGES])}"
    return (
        f"move {dll} out of that folder, or {removal}. Check first that no other program needs "
        "that older runtime"
    )
