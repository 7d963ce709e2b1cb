"""Finds shared libraries on Linux, on disk and in this process.

`import torch` can run this module, so it avoids slow imports such as pathlib, typing and re.
"""

import os
import sys

from _level_zero_sdk_hook import unquote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

LOADER = "libze_loader.so.1"
LINK_NAME = "libze_loader.so"  # Only the development package installs the loader under this name.
DRIVER = "libze_intel_gpu.so.1"
OPENCL_DRIVER = "libigdrcl.so"
OPENCL_VENDORS = "/etc/OpenCL/vendors"
LIB_NAMES = ("lib", f"lib/{getattr(sys.implementation, '_multiarch', '')}", "lib64")
SYSTEM_FOLDERS = [f"{top}/{lib}" for top in ("/usr/local", "/usr", "") for lib in LIB_NAMES]
_ELF_32_BIT = b"\x7fELF\x01"
_RTLD_NOLOAD = 4


def list_copies(name: str, environ: "Mapping[str, str]") -> "Iterator[str]":
    """Yield the path of each 64-bit copy of a library, in the dynamic linker's search order."""
    for folder in _list_search_folders(name, environ):
        path = f"{folder}/{name}"
        is_readable = os.access(path, os.R_OK) and os.path.isfile(path)
        if is_readable and read_bytes(path, len(_ELF_32_BIT)) != _ELF_32_BIT:
            yield os.path.abspath(path)


def _list_search_folders(name: str, environ: "Mapping[str, str]") -> "Iterator[str]":
    """Yield the folders in LD_LIBRARY_PATH, then those in ldconfig's cache, then the defaults."""
    yield from filter(None, map(unquote, environ.get("LD_LIBRARY_PATH", "").split(":")))
    # The cache stores each path as a C string. Reading it is faster than running ldconfig.
    for before_name in read_bytes("/etc/ld.so.cache").split(f"/{name}\0".encode())[:-1]:
        yield os.fsdecode(before_name.rpartition(b"\0")[2])
    yield from SYSTEM_FOLDERS


def list_opencl_drivers(environ: "Mapping[str, str]") -> list[str]:
    """List the drivers that OpenCL would load, as the variables and `.icd` files name them."""
    drivers = [name for name in environ.get("OCL_ICD_FILENAMES", "").split(":") if name]
    # This variable can name a folder of .icd files, one such file, or a library.
    vendors = unquote(environ.get("OCL_ICD_VENDORS", "")) or OPENCL_VENDORS
    if ".so" in os.path.basename(vendors) and not os.path.isdir(vendors):
        return [*drivers, vendors]
    try:
        files = [f"{vendors}/{name}" for name in sorted(os.listdir(vendors))]
    except OSError:
        files = [vendors]
    return drivers + [
        os.fsdecode(read_bytes(file).strip()) for file in files if file[-4:] == ".icd"
    ]


def find_handle(name: str) -> int | None:
    """Return the handle of a library that this process has already loaded, without loading it."""
    import ctypes

    try:
        handle = ctypes.CDLL(name, _RTLD_NOLOAD)._handle
    except OSError:
        return None
    unload(handle)  # The lookup increased the library's reference count.
    return handle


def unload(handle: int) -> None:
    """Decrease the reference count of a loaded library."""
    import ctypes

    ctypes.CDLL(None).dlclose(ctypes.c_void_p(handle))


def is_noexec(path: str) -> bool:
    """Return whether an existing path is on a file system that cannot run programs or libraries."""
    return sys.platform == "linux" and bool(os.statvfs(path).f_flag & os.ST_NOEXEC)


def read_bytes(path: str, limit: int = -1) -> bytes:
    """Return the content of a file, or no bytes if the file cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read(limit)
    except OSError:
        return b""
