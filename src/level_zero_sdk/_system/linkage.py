"""Reads a shared library's file to see which other libraries it needs. Nothing is loaded."""

import itertools
import mmap
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_ELF_64_BIT = b"\x7fELF\x02\x01"
_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_NEEDED, _DT_STRTAB, _DT_SONAME = 1, 5, 14
_PE_HEADER_POINTER = 0x3C
_PE_IMPORTS = 144  # From the header's start, in a 64-bit file.


class Linkage(NamedTuple):
    """A shared library's name, and the names of the libraries that it needs."""

    name: str  # The name by which other libraries refer to it.
    needs: list[str]


class _Part(NamedTuple):
    """One segment or section: where it is in memory, and where in the file."""

    address: int
    size: int
    offset: int


def read(path: Path) -> Linkage | None:
    """Return the name and dependencies of a 64-bit ELF or PE library, or None for other files."""
    with (
        suppress(OSError, OverflowError, ValueError, struct.error),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        if content[: len(_ELF_64_BIT)] == _ELF_64_BIT:
            return _read_elf(content, path.name)
        if content[:2] == b"MZ":
            return Linkage(path.name, list(_list_pe_imports(content)))
    return None


def _read_elf(content: mmap.mmap, file_name: str) -> Linkage:
    """Read the name and the needed libraries from the dynamic segment of a Linux library."""
    [table] = struct.unpack_from("<Q", content, 32)
    row_size, count = struct.unpack_from("<2H", content, 54)
    loaded = []
    tags: list[tuple[int, int]] = []
    for row in range(count):
        kind, offset, address, size = struct.unpack_from(
            "<I4x2Q8xQ", content, table + row * row_size
        )
        if kind == _PT_LOAD:
            loaded.append(_Part(address, size, offset))
        elif kind == _PT_DYNAMIC:
            tags = list(struct.iter_unpack("<2Q", content[offset : offset + size]))

    strings = _find_offset(dict(tags).get(_DT_STRTAB, -1), loaded)
    names = [_read_string(content, strings + value) for tag, value in tags if tag == _DT_SONAME]
    needs = [_read_string(content, strings + value) for tag, value in tags if tag == _DT_NEEDED]
    return Linkage(names[0] if names else file_name, needs)


def _list_pe_imports(content: mmap.mmap) -> Iterator[str]:
    """Yield the name of each DLL in the import table of a Windows library."""
    [header] = struct.unpack_from("<I", content, _PE_HEADER_POINTER)
    count, optional_size = struct.unpack_from("<H12xH", content, header + 6)
    table = header + 24 + optional_size
    sections = []
    for row in range(count):
        sections.append(_Part(*struct.unpack_from("<12x3I", content, table + row * 40)))

    [imports] = struct.unpack_from("<I", content, header + _PE_IMPORTS)
    for row in itertools.count(_find_offset(imports, sections), 20):
        [name] = struct.unpack_from("<12xI", content, row)
        if not name:
            return
        yield _read_string(content, _find_offset(name, sections))


def _find_offset(address: int, parts: Sequence[_Part]) -> int:
    """Convert an address in memory to an offset in the file, using the segments or sections."""
    for part in parts:
        if part.address <= address < part.address + part.size:
            return part.offset + address - part.address
    raise ValueError("the address is in no part of the file")


def _read_string(content: mmap.mmap, offset: int) -> str:
    """Read the null-terminated string at this offset."""
    return content[offset : offset + 1024].partition(b"\0")[0].decode(errors="replace")
