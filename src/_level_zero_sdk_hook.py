"""Runs at every Python start: exports a cached Level Zero SDK and waits for Intel's Triton.

It may import only what Python has already loaded, so it repeats a few rules of the
`level_zero_sdk` package. tests/test_hook.py holds each pair equal.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# True once the finder is on sys.meta_path. A virtual environment runs a .pth file twice.
armed = False


def install() -> None:
    global armed
    supported = sys.platform == "linux" or (sys.platform == "win32" and "AMD64" in sys.version)
    if armed or not supported or _disabled():
        return
    armed = True
    sys.meta_path.insert(0, _Finder())
    try:  # noqa: SIM105 - contextlib is not loaded yet
        _export()
    except (OSError, ValueError):  # No record, or a garbled one: the next search rewrites it.
        pass


def _unquote(value: str) -> str:
    value = value.strip()
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        return value[1:-1].strip()
    return value


def _setting(name: str) -> str:
    return _unquote(os.environ.get(name, ""))


def _disabled() -> bool:
    return _setting("LZ_SDK_DISABLE").lower() in ("1", "true", "yes", "on")


def _is_sdk(root: str) -> bool:
    return os.path.isfile(root + "/include/level_zero/ze_api.h") and (
        sys.platform != "win32" or os.path.isfile(root + "/lib/ze_loader.lib")
    )


def _cache() -> str:
    chosen = _setting("LZ_SDK_CACHE")
    if chosen:
        return os.path.expanduser(chosen)
    if sys.platform == "win32":
        return os.environ.get("LOCALAPPDATA", "") + "\\level-zero-sdk\\Cache"
    base = os.environ.get("XDG_CACHE_HOME", "").strip()
    return (base if base[:1] == "/" else os.path.expanduser("~/.cache")) + "/level-zero-sdk"


def _export() -> None:
    prefix = os.fsencode(sys.prefix)
    key = int.from_bytes(prefix, "big") % 0xFFFFFFFFFFFFFFC5
    with open(f"{_cache()}/.lz-sdk/start-{key:016x}", "rb", 0) as record:
        owner, path = record.read(65536).split(b"\0")
    root = os.fsdecode(path)
    if owner != prefix or _setting("LZ_SDK_VERSION") or not _is_sdk(root):
        return
    marker = ""
    for name in ("LEVEL_ZERO_V1_SDK_PATH", "ZE_PATH"):
        value = os.environ.get(name)
        if value and _is_sdk(os.path.expanduser(_unquote(value))):
            return
        for field in (root, "" if value is None else "=" + value):
            marker += "*" + field.replace("?", "?q").replace("*", "?s")
    os.environ["LEVEL_ZERO_V1_SDK_PATH"] = os.environ["ZE_PATH"] = root
    os.environ["LZ_SDK_EXPORTED"] = marker


class _Finder:
    """Watches for `triton.backends`. It never leaves the list: Python would skip the next one."""

    searching = False
    done = False

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != "triton.backends" or self.done or self.searching:
            return None
        self.searching = True  # Another import hook may ask every finder, this one included.
        try:
            for finder in sys.meta_path:
                spec = (
                    finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                )
                if spec is not None:
                    break
            else:
                return None
        finally:
            self.searching = False
        # The work waits for exec_module: this method runs under the global import lock, and for
        # mere probes too.
        for folder in spec.submodule_search_locations or ():
            if hasattr(spec.loader, "exec_module") and os.path.isdir(folder + "/intel"):
                _stand_in(self, spec)
                break
        return spec


def _stand_in(finder: _Finder, spec: "Any") -> None:
    """Replace the loader of Intel's `triton.backends` until that module is about to run."""
    real = spec.loader

    class Loader:  # Not at the top level, where every start would pay for building it.
        def __getattr__(self, name: str) -> "Any":
            return getattr(real, name)

        def exec_module(self, module: "Any") -> None:
            spec.loader = module.__loader__ = real
            if not finder.done and not _disabled():
                try:
                    from level_zero_sdk._activate import on_import

                    on_import()
                except Exception as error:  # noqa: BLE001 - nothing may break the import
                    import logging

                    logging.getLogger("level_zero_sdk").warning(
                        "level-zero-sdk: cannot prepare Triton: %r\n"
                        "fix: reinstall level-zero-sdk, or set LZ_SDK_DISABLE=1",
                        error,
                    )
                finder.done = True
            real.exec_module(module)

    spec.loader = Loader()
