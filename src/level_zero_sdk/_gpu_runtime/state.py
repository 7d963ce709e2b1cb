"""Reads the state file that says which GPU runtime this environment uses.

`import torch` runs this module, and must not get slower by more than a few milliseconds. So it does
not import pathlib, typing, re or json, which take longer than that.

The state file is `.lz-sdk-gpu-runtime` in the environment's site-packages. If that folder is
read-only, it is `.lz-sdk/gpu-KEY` in the cache, where KEY is a hash of the environment's real path.
Release 0.5.0 always used the cache, with a hash of `sys.prefix` as it was spelled.

The file holds the environment's path (for information only), a NUL, and these lines: the format
number, the ids of the checks, one line per library, and `end`. A library's line has the fields of
`Library`, separated by tabs.
"""

import os

import _level_zero_sdk_hook as hook

from .._system.libraries import is_noexec, read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

UNUSED_LIBRARY = "libigc-clang.so"  # A second copy of Clang, which IGC opens only for debugging.
# Names a state file to use instead of this environment's. `fix` sets it to test a runtime.
STATE_FILE_VARIABLE = "LZ_SDK_GPU_RECORD"
_FORMAT = "1"
_SECOND_IN_NS = 10**9
# Checksums by path, size and time. doctor asks many times, and a driver has hundreds of megabytes.
_known_checksums: dict[tuple[str, int, int], str] = {}


class DamagedError(Exception):
    """The state file cannot be read, or a library that it lists is missing or has changed."""


class NoexecError(DamagedError):
    """The libraries are intact, but their file system does not allow loading them."""


class Library:
    """One library of a GPU runtime, as it was when `fix` tested the runtime."""

    def __init__(self, name: str, file: str, size: int, modified: int, sha256: str) -> None:
        self.name = name  # The SONAME, by which other libraries ask for this one.
        self.file = file  # Relative to the cache.
        self.size = size
        self.modified = modified  # In nanoseconds.
        self.sha256 = sha256
        self.path = os.path.abspath(f"{hook.cache_folder()}/{file}")
        self.entry_name = file.partition("/")[0]  # The cache entry that holds the file.

    def has_same_size_and_time(self) -> bool:
        """Return whether the file still has the size and modification time that were saved."""
        status = os.stat(self.path)
        rounded = self.modified - self.modified % _SECOND_IN_NS  # Container images keep only this.
        return status.st_size == self.size and status.st_mtime_ns in (self.modified, rounded)


class Runtime:
    """The content of a state file: the libraries that `import torch` loads, and why."""

    def __init__(self, checks: list[str], libraries: list[Library]) -> None:
        self.checks = checks  # The ids of doctor's checks that pass only with these libraries.
        self.libraries = libraries  # Each library comes after the libraries that it needs.

    def encode(self, prefix: str = "") -> bytes:
        """Return the bytes of the state file for the environment in the folder `prefix`."""
        lines = [_FORMAT, " ".join(self.checks)]
        for each in self.libraries:
            lines.append(f"{each.name}\t{each.file}\t{each.size}\t{each.modified}\t{each.sha256}")
        return os.fsencode(prefix + "\0" + "\n".join(lines) + "\nend\n")


def find_state_file(environ: "Mapping[str, str]") -> str | None:
    """Return the path of this environment's state file, or None if it has no GPU runtime."""
    named = environ.get(STATE_FILE_VARIABLE)
    if named:
        return named if os.path.isfile(named) else None
    places = hook.list_gpu_records()
    # The cache comes first, because that is the only way to override a read-only environment.
    for path in places[1:]:
        if os.path.isfile(path) and not _is_older_than_venv(path, hook.find_environment()):
            return path
    return next(filter(os.path.isfile, places[:1]), None)


def _is_older_than_venv(path: str, prefix: str) -> bool:
    """Return whether the file `path` was written before the venv in `prefix` was created."""
    if not os.path.exists(f"{prefix}/pyvenv.cfg"):
        return False  # In other environments, each update of Python replaces the link below.
    try:
        # Unlike pyvenv.cfg, this link stays when `python -m venv` is run on the folder again.
        created = os.lstat(f"{prefix}/bin/python3").st_mtime_ns
        return os.stat(path).st_mtime_ns < created
    except OSError:
        return False


def read_state_file(path: str) -> Runtime:
    """Parse a state file without looking at its libraries. Raise DamagedError if it is invalid."""
    try:
        _prefix, text = os.fsdecode(read_bytes(path)).split("\0")
        number, checks, *lines, last = text.splitlines()
        if number != _FORMAT or last != "end":
            raise ValueError(number)
        libraries = []
        for line in lines:
            name, file, size, modified, sha256 = line.split("\t")
            if not name.startswith(UNUSED_LIBRARY):  # Release 0.5.0 listed it.
                libraries.append(Library(name, file, int(size), int(modified), sha256))
    except ValueError:
        raise DamagedError(f"Cannot read its state file, {path}.") from None
    return Runtime(checks.split(), libraries)


def find_runtime(environ: "Mapping[str, str]", *, checksums: bool = False) -> Runtime | None:
    """Return this environment's GPU runtime, if it has one. Raise DamagedError if it is unusable.

    Without `checksums`, a library's checksum is verified only if its size or time has changed.
    """
    path = find_state_file(environ)
    if path is None:
        return None
    runtime = read_state_file(path)
    if not runtime.libraries:
        return None
    for library in runtime.libraries:
        try:
            must_read = checksums or not library.has_same_size_and_time()
            if must_read and _compute_sha256(library.path) != library.sha256:
                raise DamagedError(f"{library.path} is damaged (its checksum is wrong).")
        except OSError as error:
            raise DamagedError(f"Cannot read {library.path}: {error.strerror}.") from None
    if is_noexec(runtime.libraries[0].path):
        raise NoexecError(f"{hook.cache_folder()} is on a file system that is mounted with noexec.")
    return runtime


def _compute_sha256(path: str) -> str:
    """Return a file's SHA-256 checksum. A file that has not changed is read only once."""
    import hashlib  # A normal `import torch` does not get here.

    status = os.stat(path)
    key = (path, status.st_size, status.st_mtime_ns)
    if key not in _known_checksums:
        sha256 = hashlib.sha256()
        with open(path, "rb") as file:
            while block := file.read(1 << 20):
                sha256.update(block)
        _known_checksums[key] = sha256.hexdigest()
    return _known_checksums[key]


def disable_if_damaged(environ: "Mapping[str, str]") -> "Mapping[str, str]":
    """Return `environ`, plus a variable that turns the GPU runtime off if a checksum is wrong.

    Otherwise a damaged library would crash each of doctor's checks, and they would blame torch.
    """
    if is_enabled(environ):
        try:
            find_runtime(environ, checksums=True)
        except DamagedError:
            return {**environ, STATE_FILE_VARIABLE: os.devnull}
    return environ


def allows_repairs(environ: "Mapping[str, str]") -> bool:
    """Return whether LZ_SDK_REPAIR is on, which is the default."""
    return hook.unquote(environ.get("LZ_SDK_REPAIR", "")).lower() in ("", *hook.ON)


def is_enabled(environ: "Mapping[str, str]") -> bool:
    """Return whether the hook runs, and the settings let `import torch` load a GPU runtime."""
    disable = hook.unquote(environ.get("LZ_SDK_DISABLE", "")).lower()
    return hook.armed and disable not in hook.ON and allows_repairs(environ)


def find_libraries_in_use(environ: "Mapping[str, str]") -> dict[str, Library]:
    """Return the libraries that `import torch` would load, by name: all of a runtime, or none."""
    if not is_enabled(environ):
        return {}
    try:
        runtime = find_runtime(environ)
    except DamagedError:
        return {}
    return {library.name: library for library in runtime.libraries} if runtime else {}


def list_own_entries() -> set[str]:
    """Return the names of the cache entries that this environment's state file lists."""
    path = find_state_file({})
    try:
        libraries = read_state_file(path).libraries if path else []
    except DamagedError:
        return set()
    return {library.entry_name for library in libraries}
