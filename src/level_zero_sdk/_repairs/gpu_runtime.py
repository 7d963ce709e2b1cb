"""Loads the GPU runtime that `fix` recorded for this environment, just before torch runs.

Each library is loaded by its path and keeps its symbols to itself. Whoever asks for it later by its
bare name gets that copy, so no search path changes, and other programs keep the system's driver.

Like `_gpu_libraries`, this imports the rest of the package only when something is wrong.
"""

import ctypes
import os
import struct

from .. import _gpu_libraries
from .._gpu_libraries import DRIVER, OPENCL_DRIVER, DamagedError, Library, Record

_ONLY_IF_LOADED = 4  # RTLD_NOLOAD
# The other drivers that the loader looks for, unless ZE_ENABLE_ALT_DRIVERS replaces its list.
_OTHER_DRIVERS = (
    "libze_intel_gpu_legacy1.so.1",
    "libze_intel_npu.so.1",
    "libze_intel_vpu.so.1",
)
# The numbers of the ELF format, by their names in <elf.h>.
_ET_DYN, _EM_X86_64 = 3, 62
_PT_LOAD, _PT_DYNAMIC, _PT_GNU_STACK = 1, 2, 0x6474E551
_PF_READ_WRITE = 6
_DT_NULL, _DT_NEEDED, _DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_SONAME = (
    0,
    1,
    4,
    5,
    6,
    10,
    14,
)


class OtherCopyError(Exception):
    """The process has loaded another copy of this library already."""


def on_import() -> None:
    """Load the runtime, or else give one warning. The hook calls this before `torch` runs."""
    if not _gpu_libraries.is_switched_on(os.environ):
        return
    try:
        record = _gpu_libraries.verified(os.environ)
        if record is None:
            return
        load(record.libraries)
    except (DamagedError, OtherCopyError, OSError) as error:
        _warn(error)
        return
    if not all(library.is_untouched() for library in record.libraries):
        _record_new_times(record)


def load(libraries: list[Library]) -> None:
    """Load all of these libraries or none, and show them to the Level Zero and OpenCL loaders."""
    for library in libraries:
        if _handle_of(library.name) not in (None, _handle_of(library.path)):
            raise OtherCopyError(library.name)

    names = [library.name for library in libraries]
    loaded = []
    try:
        for library in libraries:
            loaded.append(ctypes.CDLL(library.path))
        if OPENCL_DRIVER in names:
            for path in _paths_of_intels_opencl():
                loaded.append(_load_alias(path, OPENCL_DRIVER))
    except OSError:
        for each in reversed(loaded):
            _unload(each._handle)
        raise
    if DRIVER in names:
        _show_level_zero_driver()
    if OPENCL_DRIVER in names:
        _show_opencl_driver()


def _handle_of(name: str) -> int | None:
    """Return the handle of a library that is loaded already. This loads nothing."""
    try:
        handle = ctypes.CDLL(name, _ONLY_IF_LOADED)._handle
    except OSError:
        return None
    _unload(handle)  # Asking has counted as one more use of it.
    return handle


def _unload(handle: int) -> None:
    ctypes.CDLL(None).dlclose(ctypes.c_void_p(handle))


def _is_in_system(name: str) -> bool:
    return any(_gpu_libraries.system_copies(name, os.environ))


def _show_level_zero_driver() -> None:
    """Name the driver to the loader, which otherwise tries only those that the system has.

    A program that inherits the variable finds only bare names in it, and so the system's drivers.
    """
    if not _is_in_system(DRIVER):
        drivers = [DRIVER, *filter(_is_in_system, _OTHER_DRIVERS)]
        os.environ.setdefault("ZE_ENABLE_ALT_DRIVERS", ",".join(drivers))


def _show_opencl_driver() -> None:
    """Name the driver to OpenCL, unless the system lists one under the same name."""
    listed = _gpu_libraries.opencl_drivers(os.environ)
    if OPENCL_DRIVER in map(os.path.basename, listed):
        return
    # pip's libOpenCL reads this variable, and the system's list as well.
    others = os.environ.get("OCL_ICD_FILENAMES")
    os.environ["OCL_ICD_FILENAMES"] = f"{others}:{OPENCL_DRIVER}" if others else OPENCL_DRIVER
    # Debian's reads only this one, in place of the system's list. So that list must be empty.
    if not listed:
        os.environ.setdefault("OCL_ICD_VENDORS", OPENCL_DRIVER)


def _paths_of_intels_opencl() -> list[str]:
    """Return the paths by which OpenCL would load the system's copy of Intel's driver."""
    listed = _gpu_libraries.opencl_drivers(os.environ)
    return [path for path in listed if path.endswith(f"/{OPENCL_DRIVER}")]


def _load_alias(path: str, name: str) -> ctypes.CDLL:
    """Make a later load of `path` give the library that is loaded under `name`.

    The system's older OpenCL driver would abort the process beside the runtime's libraries. The
    dynamic linker takes a loaded library whose SONAME is the path in place of the file.
    """
    descriptor = ctypes.CDLL(None).memfd_create(b"level-zero-sdk", 1)  # 1 is MFD_CLOEXEC.
    # It stays open: the linker would take another library that got this number for the same one.
    os.write(descriptor, _empty_library(soname=path, needed=name))
    return ctypes.CDLL(f"{os.path.realpath('/proc/self')}/fd/{descriptor}")


def _empty_library(soname: str, needed: str) -> bytes:
    """Build a shared library with no code and no symbols, which only depends on another."""
    header_size, segment_size = 64, 56
    tables_at = header_size + 3 * segment_size
    symbols = bytes(24)  # Only the null symbol.
    hashes = struct.pack("<4I", 1, 1, 0, 0)  # One bucket and one chain, both empty.
    strings = b"\0" + os.fsencode(needed) + b"\0" + os.fsencode(soname) + b"\0"
    strings += bytes(-len(strings) % 8)
    tags = {
        _DT_SYMTAB: tables_at,
        _DT_HASH: tables_at + len(symbols),
        _DT_STRTAB: tables_at + len(symbols + hashes),
        _DT_STRSZ: len(strings),
        _DT_NEEDED: 1,
        _DT_SONAME: strings.index(b"\0", 1) + 1,
        _DT_NULL: 0,
    }
    dynamic = b"".join(struct.pack("<2Q", *pair) for pair in tags.items())
    dynamic_at = tables_at + len(symbols + hashes + strings)

    def segment(kind: int, start: int, size: int) -> bytes:
        return struct.pack("<2I6Q", kind, _PF_READ_WRITE, start, start, start, size, size, 4096)

    header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0")  # 64 bits, little-endian, version 1.
    header += struct.pack("<2HI", _ET_DYN, _EM_X86_64, 1)
    header += struct.pack("<3QI", 0, header_size, 0, 0)  # The segments follow the header.
    header += struct.pack("<6H", header_size, segment_size, 3, 0, 0, 0)  # There are no sections.
    segments = segment(_PT_LOAD, 0, dynamic_at + len(dynamic))
    segments += segment(_PT_DYNAMIC, dynamic_at, len(dynamic))
    segments += segment(_PT_GNU_STACK, 0, 0)  # Without it the stack would become executable.
    return header + segments + symbols + hashes + strings + dynamic


def _record_new_times(record: Record) -> None:
    """Spare later imports the digests, after a copy of the cache has changed the files' times."""
    from .. import _log
    from .._store import Store

    with _log.guard("renewing the GPU runtime's record"):
        for library in record.libraries:
            library.modified = os.stat(library.path).st_mtime_ns
        Store().home.write(_gpu_libraries.record_name(), record.encode())


def _warn(error: Exception) -> None:
    """Say why torch gets the system's driver, and what to do about it."""
    from .. import _log
    from .._errors import SdkError
    from .._machine import advice

    why = str(error)
    fix = advice.unless_frozen(f"run {advice.lz_sdk('fix')}")
    if isinstance(error, OtherCopyError):
        why = f"this process has loaded another {error} already"
        fix = advice.unless_frozen("import torch before the package that loads it")
    _log.warning(str(SdkError(f"the GPU runtime in the cache is not used: {why}", fix)))
