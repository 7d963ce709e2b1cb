"""Reads the state file that says which GPU runtime this environment uses.

`import torch` runs this, and must not get slower by more than a few milliseconds. So it does
without pathlib, typing, re and json, which take longer than that to import.

An environment's state file, or record, is `.lz-sdk-gpu-runtime` in its site-packages. Where that
folder is read-only it is `.lz-sdk/gpu-KEY` in the cache, where KEY stands for the real path of the
environment. Release 0.5.0 always used the cache, with a KEY for `sys.prefix` as it was spelled.

The file holds the environment's path (for information only), a NUL, and lines: the format's number,
the checks, each library, and `end`. A library's line has the fields of `Library` between tabs.
"""

import os

import _level_zero_sdk_hook as hook

from .._system.libraries import is_noexec, read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

UNUSED_LIBRARY = "libigc-clang.so"  # A second copy of Clang, which IGC opens only for debugging.
# It names a record to use in place of this environment's. doctor sets it for a trial.
RECORD_VARIABLE = "LZ_SDK_GPU_RECORD"
_FORMAT = "1"
_SECOND = 10**9  # In the unit of a file's time.
# By a file's path, size and time. doctor asks many times, and a driver has hundreds of megabytes.
_digests: dict[tuple[str, int, int], str] = {}


class DamagedError(Exception):
    """The record cannot be read, or a library is not the one that it describes."""


class NoexecError(DamagedError):
    """The libraries are intact, but their file system does not allow loading them."""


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

    def verify(self, *, checksum: bool) -> None:
        """Raise DamagedError unless the file is intact. Read it if asked, or if it was touched."""
        try:
            if (checksum or not self.is_untouched()) and _digest(self.path) != self.sha256:
                raise DamagedError(f"{self.path} is damaged (its checksum is wrong)")
        except OSError as error:
            raise DamagedError(f"Cannot read {self.path} ({error.strerror})") from None


def _digest(path: str) -> str:
    """Return a file's SHA-256."""
    import hashlib  # Only a file that has been touched pays for this import.

    status = os.stat(path)
    key = (path, status.st_size, status.st_mtime_ns)
    if key not in _digests:
        sha256 = hashlib.sha256()
        with open(path, "rb") as file:
            while block := file.read(1 << 20):
                sha256.update(block)
        _digests[key] = sha256.hexdigest()
    return _digests[key]


class Record:
    """Says which libraries `import torch` loads in one environment, and why."""

    def __init__(self, checks: list[str], libraries: list[Library]) -> None:
        self.checks = checks  # The ids of doctor's checks that pass only with them.
        self.libraries = libraries  # Each comes after those that it needs.

    def encode(self, prefix: str = "") -> bytes:
        """Return the content of the state file for the environment in this folder."""
        lines = [_FORMAT, " ".join(self.checks)]
        for each in self.libraries:
            lines.append(f"{each.name}\t{each.file}\t{each.size}\t{each.modified}\t{each.sha256}")
        return os.fsencode(prefix + "\0" + "\n".join(lines) + "\nend\n")


def find_record(environ: "Mapping[str, str]") -> str | None:
    """Return the path of the state file that applies to this environment, if there is one."""
    named = environ.get(RECORD_VARIABLE)
    if named:
        return named if os.path.isfile(named) else None
    places = hook.list_gpu_records()
    # The cache comes first, since that is the only way to override a read-only environment.
    for path in places[1:]:
        if os.path.isfile(path) and not _predates(path, hook.find_environment()):
            return path
    return next(filter(os.path.isfile, places[:1]), None)


def _predates(path: str, prefix: str) -> bool:
    """Tell whether a state file was written for an earlier venv in the same folder."""
    if not os.path.exists(f"{prefix}/pyvenv.cfg"):
        return False  # In other environments, a mere update of Python replaces the link below.
    try:
        # Unlike pyvenv.cfg, this link stays when `python -m venv` is run on the folder again.
        created = os.lstat(f"{prefix}/bin/python3").st_mtime_ns
        return os.stat(path).st_mtime_ns < created
    except OSError:
        return False


def read_record(path: str) -> Record:
    """Read a state file, or raise DamagedError."""
    try:
        _prefix, text = os.fsdecode(read_bytes(path)).split("\0")
        number, checks, *lines, last = text.splitlines()
        if number != _FORMAT or last != "end":
            raise ValueError(number)
        libraries = []
        for line in lines:
            name, place, size, modified, sha256 = line.split("\t")
            if not name.startswith(UNUSED_LIBRARY):  # Release 0.5.0 listed it.
                libraries.append(Library(name, place, int(size), int(modified), sha256))
    except ValueError:
        raise DamagedError(f"Cannot read its state file, {path}") from None
    return Record(checks.split(), libraries)


def verified(environ: "Mapping[str, str]", *, checksums: bool = False) -> Record | None:
    """Return this environment's runtime if it has one. Raise DamagedError if it cannot be used.

    Without `checksums`, a library is read only if its size or its time has changed.
    """
    path = find_record(environ)
    if path is None:
        return None
    record = read_record(path)
    if not record.libraries:
        return None
    for library in record.libraries:
        library.verify(checksum=checksums)
    if is_noexec(record.libraries[0].path):
        raise NoexecError(f"{hook.cache_folder()} is on a file system that is mounted with noexec")
    return record


def without_damaged_runtime(environ: "Mapping[str, str]") -> "Mapping[str, str]":
    """Verify every checksum, and return variables that turn the runtime off if it is damaged.

    Otherwise a damaged library would crash each of doctor's checks, and they would blame torch.
    """
    if is_switched_on(environ):
        try:
            verified(environ, checksums=True)
        except DamagedError:
            return {**environ, RECORD_VARIABLE: os.devnull}
    return environ


def allows_repairs(environ: "Mapping[str, str]") -> bool:
    """Tell whether LZ_SDK_REPAIR is on, as it is by default."""
    return hook.unquote(environ.get("LZ_SDK_REPAIR", "")).lower() in ("", *hook.ON)


def is_switched_on(environ: "Mapping[str, str]") -> bool:
    """Tell whether `import torch` would load a runtime that is recorded."""
    disable = hook.unquote(environ.get("LZ_SDK_DISABLE", "")).lower()
    return hook.armed and disable not in hook.ON and allows_repairs(environ)


def in_use(environ: "Mapping[str, str]") -> dict[str, Library]:
    """Return by name the libraries that `import torch` would load: all of a runtime, or none."""
    if not is_switched_on(environ):
        return {}
    try:
        record = verified(environ)
    except DamagedError:
        return {}
    return {library.name: library for library in record.libraries} if record else {}


def list_own_entries() -> set[str]:
    """Return the names of the cache entries that this environment's state file lists."""
    path = find_record({})
    try:
        libraries = read_record(path).libraries if path else []
    except DamagedError:
        return set()
    return {library.entry_name for library in libraries}
