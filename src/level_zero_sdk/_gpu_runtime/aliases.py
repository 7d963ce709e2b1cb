"""Gives a loaded library a second name on Linux, without changing any search path.

An alias is a tiny library with no code. Its SONAME is the second name, and it depends on the real
library. The dynamic linker checks the SONAMEs of loaded libraries before it searches for a file, so
opening the second name then finds the real library's functions.

`import torch` can run this module, so it imports the rest of the package only to write a file.
"""

import ctypes
import os
import struct

import _level_zero_sdk_hook as hook

from .._system import libraries
from .._system.libraries import LINK_NAME, LOADER, find_handle
from . import state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from .._cache import Cache

# The numbers of the ELF format, by their names in <elf.h>.
_ET_DYN, _EM_X86_64 = 3, 62
_PT_LOAD, _PT_DYNAMIC, _PT_GNU_STACK = 1, 2, 0x6474E551
_PF_READ_WRITE = 6
_DT_NULL, _DT_NEEDED, _DT_HASH, _DT_STRTAB = 0, 1, 4, 5
_DT_SYMTAB, _DT_STRSZ, _DT_SONAME = 6, 10, 14


def add_link_name(environ: "Mapping[str, str]", cache: "Cache") -> None:
    """Make `libze_loader.so` open the loader in use. Inductor and oneCCL open that name.

    Raise SdkError if an alias is needed and there is no folder to load it from.
    """
    if not state.allows_repairs(environ):
        return
    if find_handle(LOADER) is None:
        # `import torch` will load the GPU runtime's loader, and no other may come first.
        if LOADER in state.find_libraries_in_use(environ):
            return
        loader = _choose_loader_to_load(environ)
        if loader is None:
            return
        try:
            ctypes.CDLL(loader)
        except OSError:
            return  # torch cannot load it either, and its own error says why.
    # This finds the loader if the name leads to the same file, or is an alias already.
    if find_handle(LINK_NAME) is None:
        ctypes.CDLL(ensure_file(LINK_NAME, LOADER, cache))


def _choose_loader_to_load(environ: "Mapping[str, str]") -> str | None:
    """Return the name or path of the loader that SYCL will open, or None if no alias is needed."""
    # pip's SYCL runtime searches the environment's `lib` folder after LD_LIBRARY_PATH.
    own_folder = f"{hook.find_environment()}/lib"
    sycl_environ = {"LD_LIBRARY_PATH": f"{environ.get('LD_LIBRARY_PATH', '')}:{own_folder}"}
    loader = next(libraries.list_copies(LOADER, sycl_environ), None)
    link = next(libraries.list_copies(LINK_NAME, environ), None)
    if loader and link and os.path.samefile(loader, link):
        return None
    return loader if loader == f"{own_folder}/{LOADER}" else LOADER


def ensure_file(alias: str, target: str, cache: "Cache | None" = None) -> str:
    """Return the path of a file that, once loaded, gives the library `target` the name `alias`.

    The file is written to the cache if it is missing or damaged.
    It goes to the user's private temporary folder if the cache is read-only or mounted with noexec.
    """
    content = _build_library(soname=alias, needed=target)
    name = f"alias-{hook.path_key(f'{alias} {target}')}.so"
    root = hook.cache_folder()
    path = os.path.abspath(f"{root}/.lz-sdk/{name}")
    if root and libraries.read_bytes(path) == content and not libraries.is_noexec(path):
        return path

    from .._cache import Cache, files
    from .._errors import CacheError

    cache = cache or Cache()
    folder = cache.writable
    if libraries.is_noexec(str(folder.root)):
        folder = cache.create_private_folder()
    if libraries.is_noexec(str(folder.root)):
        raise CacheError(
            f"Cannot provide {alias}, because {folder.root} is on a file system that is mounted "
            "with noexec.",
            "Set LZ_SDK_CACHE to a folder on a file system that is not mounted with noexec",
        )
    if folder.read(name) != content:
        with files.writing(folder.root):
            folder.write(name, content)
    return str(folder.state / name)


def _build_library(soname: str, needed: str) -> bytes:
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

    header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0")  # 64 bits, little-endian, version 1.
    header += struct.pack("<2HI", _ET_DYN, _EM_X86_64, 1)
    header += struct.pack("<3QI", 0, header_size, 0, 0)  # The segments follow the header.
    header += struct.pack("<6H", header_size, segment_size, 3, 0, 0, 0)  # There are no sections.
    segments = b""
    for kind, start, size in [
        (_PT_LOAD, 0, dynamic_at + len(dynamic)),
        (_PT_DYNAMIC, dynamic_at, len(dynamic)),
        (_PT_GNU_STACK, 0, 0),  # Without this segment, the stack would become executable.
    ]:
        segments += struct.pack(
            "<2I6Q", kind, _PF_READ_WRITE, start, start, start, size, size, 4096
        )
    return header + segments + symbols + hashes + strings + dynamic
