"""Says where the GPU's libraries are on Linux: in the system, or in a runtime that `fix` recorded.

`import torch` runs this, and must not get slower by more than a few milliseconds. So it does
without pathlib, typing, re and json, which take longer than that to import.

An environment's record is the file `.lz-sdk/gpu-KEY` in the cache, where KEY stands for
`sys.prefix`. It holds that prefix, a NUL, and lines: the format's number, the checks, each library,
and `end`. A library's line has the fields of `Library`, with tabs between them.
"""

import os
import sys

import _level_zero_sdk_hook as hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

LOADER = "libze_loader.so.1"
DRIVER = "libze_intel_gpu.so.1"
OPENCL_DRIVER = "libigdrcl.so"
OPENCL_VENDORS = "/etc/OpenCL/vendors"
# It names a record to use in place of this environment's. doctor sets it for a trial.
RECORD_VARIABLE = "LZ_SDK_GPU_RECORD"
LIB_NAMES = ("lib", f"lib/{getattr(sys.implementation, '_multiarch', '')}", "lib64")
SYSTEM_FOLDERS = [f"{top}/{lib}" for top in ("/usr/local", "/usr", "") for lib in LIB_NAMES]
_RECORD_PREFIX = "gpu-"
_FORMAT = "1"
_ELF_32_BIT = b"\x7fELF\x01"
_SECOND = 10**9  # In the unit of a file's time.
# By a file's path, size and time. doctor asks many times, and a driver has hundreds of megabytes.
_digests: dict[tuple[str, int, int], str] = {}


class DamagedError(Exception):
    """The record cannot be read, or a library is not the one that it describes."""


class Library:
    """Describes one library of a runtime, as it was when the runtime passed its trial."""

    def __init__(self, name: str, file: str, size: int, modified: int, sha256: str) -> None:
        self.name = name  # Its SONAME, by which other libraries ask for it.
        self.file = file  # Relative to the cache, so it starts with the folder of its entry.
        self.size = size
        self.modified = modified  # In nanoseconds.
        self.sha256 = sha256

    @property
    def path(self) -> str:
        return os.path.abspath(f"{hook.cache_folder()}/{self.file}")

    @property
    def entry_name(self) -> str:
        return self.file.partition("/")[0]

    def is_untouched(self) -> bool:
        """Tell whether the file still has its size and its time."""
        status = os.stat(self.path)
        whole_seconds = self.modified - self.modified % _SECOND  # A container's image keeps these.
        return status.st_size == self.size and status.st_mtime_ns in (self.modified, whole_seconds)

    def verify(self) -> None:
        """Raise DamagedError unless the file is whole. It is read only if it has been touched."""
        try:
            if not self.is_untouched() and _digest(self.path) != self.sha256:
                raise DamagedError(f"{self.path} has changed")
        except OSError as error:
            raise DamagedError(f"cannot read {self.path} ({error.strerror})") from None


def _digest(path: str) -> str:
    """Return a file's SHA-256."""
    import hashlib  # Only a file that has been touched pays for this import.

    status = os.stat(path)
    key = (path, status.st_size, status.st_mtime_ns)
    if key not in _digests:
        with open(path, "rb") as file:
            _digests[key] = hashlib.sha256(file.read()).hexdigest()
    return _digests[key]


class Record:
    """Says which libraries `import torch` loads in one environment, and why."""

    def __init__(self, prefix: str, checks: list[str], libraries: list[Library]) -> None:
        self.prefix = prefix
        self.checks = checks  # The ids of doctor's checks that pass only with them.
        self.libraries = libraries  # Each comes after those that it needs.

    def encode(self) -> bytes:
        """Write the content of the record's file."""
        lines = [_FORMAT, " ".join(self.checks)]
        for each in self.libraries:
            lines.append(f"{each.name}\t{each.file}\t{each.size}\t{each.modified}\t{each.sha256}")
        return os.fsencode(self.prefix + "\0" + "\n".join(lines) + "\nend\n")


def record_name() -> str:
    """Return the name of this environment's record, which the hook knows too."""
    return _RECORD_PREFIX + hook.path_key(sys.prefix)


def record_path(environ: "Mapping[str, str]") -> str:
    """Return where this environment's record is, if it has one."""
    return environ.get(RECORD_VARIABLE) or f"{hook.cache_folder()}/.lz-sdk/{record_name()}"


def _read(path: str) -> Record:
    """Read any environment's record, or raise DamagedError."""
    try:
        with open(path, "rb") as file:
            prefix, text = os.fsdecode(file.read()).split("\0")
        number, checks, *lines, last = text.splitlines()
        if number != _FORMAT or last != "end":
            raise ValueError(number)
        libraries = []
        for line in lines:
            name, place, size, modified, sha256 = line.split("\t")
            libraries.append(Library(name, place, int(size), int(modified), sha256))
    except (OSError, ValueError):
        raise DamagedError(f"cannot read its record, {path}") from None
    return Record(prefix, checks.split(), libraries)


def verified(environ: "Mapping[str, str]") -> Record | None:
    """Return this environment's record if it has one. Raise DamagedError unless all is whole."""
    path = record_path(environ)
    if not os.path.isfile(path):
        return None
    record = _read(path)
    if record.prefix != sys.prefix:
        return None
    for library in record.libraries:
        library.verify()
    return record


def is_switched_on(environ: "Mapping[str, str]") -> bool:
    """Tell whether `import torch` would load a runtime that is recorded."""
    disable = hook.unquote(environ.get("LZ_SDK_DISABLE", "")).lower()
    repair = hook.unquote(environ.get("LZ_SDK_REPAIR", "")).lower()
    return hook.armed and disable not in hook.ON and repair in ("", *hook.ON)


def in_use(environ: "Mapping[str, str]") -> dict[str, Library]:
    """Return by name the libraries that `import torch` would load: all of a runtime, or none."""
    if not is_switched_on(environ):
        return {}
    try:
        record = verified(environ)
    except DamagedError:
        return {}
    return {library.name: library for library in record.libraries} if record else {}


def entries_in_use() -> set[str]:
    """Return the names of the cache's entries that an environment which still exists records."""
    folder = f"{hook.cache_folder()}/.lz-sdk"
    names: set[str] = set()
    for name in _names_in(folder):
        if not name.startswith(_RECORD_PREFIX):
            continue
        try:
            record = _read(f"{folder}/{name}")
        except DamagedError:
            continue
        if os.path.isdir(record.prefix):
            names.update(library.entry_name for library in record.libraries)
    return names


def system_copies(name: str, environ: "Mapping[str, str]") -> "Iterator[str]":
    """Yield the path of each copy of a library, in the order in which the dynamic linker looks."""
    for folder in _library_folders(name, environ):
        if _is_64_bit(f"{folder}/{name}"):
            yield os.path.abspath(f"{folder}/{name}")


def _library_folders(name: str, environ: "Mapping[str, str]") -> "Iterator[str]":
    """Yield the folders of LD_LIBRARY_PATH, those of ldconfig's cache, and the usual ones."""
    yield from filter(None, map(hook.unquote, environ.get("LD_LIBRARY_PATH", "").split(":")))
    # The cache holds each path as a C string; reading it spares a run of ldconfig.
    for before_name in _content("/etc/ld.so.cache").split(f"/{name}\0".encode())[:-1]:
        yield os.fsdecode(before_name.rpartition(b"\0")[2])
    yield from SYSTEM_FOLDERS


def opencl_drivers(environ: "Mapping[str, str]") -> list[str]:
    """Return the libraries that OpenCL would load, as the variables and `.icd` files name them."""
    drivers = [name for name in environ.get("OCL_ICD_FILENAMES", "").split(":") if name]
    # This variable may name a folder of .icd files, one such file, or a library.
    vendors = hook.unquote(environ.get("OCL_ICD_VENDORS", "")) or OPENCL_VENDORS
    if ".so" in os.path.basename(vendors) and not os.path.isdir(vendors):
        return [*drivers, vendors]
    for file in [vendors, *(f"{vendors}/{name}" for name in _names_in(vendors))]:
        if file.endswith(".icd"):
            drivers.append(os.fsdecode(_content(file).strip()))
    return drivers


def _is_64_bit(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(len(_ELF_32_BIT)) != _ELF_32_BIT
    except OSError:
        return False


def _content(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
