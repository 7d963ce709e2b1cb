"""Runs at every Python start: exports a cached SDK, and waits for torch and Triton."""

# level_zero_sdk.pth imports this module and calls `install`, which does two things:
#
# 1. It sets LEVEL_ZERO_V1_SDK_PATH and ZE_PATH to the SDK that this environment used last time.
# 2. It adds a finder to `sys.meta_path`. When Intel's Triton is imported, the finder calls
#    `level_zero_sdk._activate.on_import`, which finds or downloads the SDK. When torch is imported
#    and `lz-sdk fix` has set up a GPU runtime, the finder loads that runtime.
#
# This module may import only what Python has already loaded. So the rules that it shares with the
# `level_zero_sdk` package are defined here, and the package imports them. The functions have
# comments instead of docstrings, because docstrings would be loaded at every start.

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SUPPORTED = sys.platform == "linux" or (sys.platform == "win32" and "AMD64" in sys.version)
ON = ("1", "true", "yes", "on")

# True once `install` has run. A virtual environment runs a .pth file twice.
armed = False


def install() -> None:
    # Start watching imports, and export the SDK that this environment last used.
    global armed
    if armed or not SUPPORTED or _read_setting("LZ_SDK_DISABLE").lower() in ON:
        return
    armed = True
    sys.meta_path.insert(0, finder)
    try:  # noqa: SIM105 - contextlib is not loaded yet
        _export_cached_sdk()
    except (OSError, ValueError):  # The state file is missing or corrupt. A search rewrites it.
        pass


def unquote(value: str) -> str:
    # Strip the quotes and the space that cmd's `set X="C:\a b" ` leaves in a value.
    value = value.strip()
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        return value[1:-1].strip()
    return value


def _read_setting(name: str) -> str:
    return unquote(os.environ.get(name, ""))


def is_sdk(root: "str | None") -> bool:
    # Return whether the folder has the SDK files that every build needs.
    if not root or not os.path.isfile(root + "/include/level_zero/ze_api.h"):
        return False
    return sys.platform != "win32" or os.path.isfile(root + "/lib/ze_loader.lib")


def path_key(path: str) -> str:
    # Return a short hash of a path, for use in a file name. hashlib is not loaded yet.
    return f"{int.from_bytes(os.fsencode(path), 'big') % 0xFFFFFFFFFFFFFFC5:016x}"


def cache_folder() -> str:
    # Return the cache folder, or an empty string if the user has no home folder.
    chosen = _read_setting("LZ_SDK_CACHE")
    if chosen:
        return os.path.expanduser(chosen)
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or os.path.expanduser("~\\AppData\\Local")
        return base + "\\level-zero-sdk\\Cache" if os.path.isabs(base) else ""
    base = os.environ.get("XDG_CACHE_HOME", "")
    if base[:1] != "/":
        home = os.environ.get("HOME", "")
        if home[:1] != "/":
            import pwd  # Part of the interpreter itself.

            try:
                home = pwd.getpwuid(os.getuid()).pw_dir
            except KeyError:
                return ""
        base = home + "/.cache"
    return base + "/level-zero-sdk"


def find_environment() -> str:
    # Return this environment's folder. `uv run --with` adds a temporary one on top of it.
    try:
        with open(sys.prefix + "/pyvenv.cfg", "rb", 0) as file:
            for line in file.read().splitlines():
                key, _, value = line.partition(b"=")
                if key.strip() == b"extends-environment":
                    return os.fsdecode(value.strip())
    except OSError:
        pass
    return sys.prefix


def list_gpu_records() -> "list[str]":
    # List the possible paths of the GPU runtime's state file: in site-packages, in the cache, and
    # where release 0.5.0 put it. level_zero_sdk/_gpu_runtime/state.py describes the file.
    if sys.platform != "linux" or getattr(sys, "frozen", False):
        return []
    import site

    prefix = find_environment()
    folders = site.getsitepackages([prefix])
    packages = next(filter(os.path.isdir, folders), folders[0])
    in_cache = cache_folder() + "/.lz-sdk/gpu-"
    return [
        packages + "/.lz-sdk-gpu-runtime",
        in_cache + path_key(os.path.realpath(prefix)),
        in_cache + path_key(prefix),
    ]


def _export_cached_sdk() -> None:
    # Set both variables to the SDK that the last search saved, unless the user has chosen an SDK.
    cache = cache_folder()
    if not cache:
        return
    with open(f"{cache}/.lz-sdk/start-{path_key(sys.prefix)}", "rb", 0) as file:
        owner, root = os.fsdecode(file.read(65536)).split("\0")
    if owner != sys.prefix or _read_setting("LZ_SDK_VERSION") or not is_sdk(root):
        return
    marker = ""  # level_zero_sdk/_sdk/variables.py describes it.
    for name in ("LEVEL_ZERO_V1_SDK_PATH", "ZE_PATH"):
        value = os.environ.get(name)
        if value and is_sdk(os.path.expanduser(unquote(value))):
            return
        for field in (root, "" if value is None else "=" + value):
            marker += "*" + field.replace("?", "?q").replace("*", "?s")
    os.environ["LEVEL_ZERO_V1_SDK_PATH"] = os.environ["ZE_PATH"] = root
    os.environ["LZ_SDK_EXPORTED"] = marker


class _Finder:
    # Watches for the few modules that the package acts on, and wraps their loaders.
    # It stays in `sys.meta_path`: removing it during an import would skip the next finder.

    searching = False
    activated = False
    # The package sets these. `after_import` is called after a watched Triton module has run, with
    # its error if it failed. `after_inductor` is called after Inductor's C++ builder has run.
    after_import: "Callable[[Exception | None], None] | None" = None
    after_inductor: "Callable[[], None] | None" = None

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name == "torch":
            if "LZ_SDK_GPU_RECORD" not in os.environ and not any(
                map(os.path.exists, list_gpu_records())
            ):
                return None
        elif name not in (
            "triton.backends",
            "triton.backends.intel.driver",
            "torch._inductor.cpp_builder",
        ):
            return None
        if self.searching:
            return None
        self.searching = True  # Another import hook may ask every finder, this one included.
        spec = None
        try:
            for other in sys.meta_path:
                if spec is None and hasattr(other, "find_spec"):
                    spec = other.find_spec(name, path, target)
        finally:
            self.searching = False
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return spec
        # The work is done later, in exec_module. This method holds the global import lock, and also
        # runs when a program only checks whether a module exists.
        if name != "triton.backends":
            _replace_loader(spec)
            return spec
        for folder in spec.submodule_search_locations or ():
            if os.path.isdir(folder + "/intel"):
                _replace_loader(spec)
                break
        return spec


finder = _Finder()


def _replace_loader(spec: "Any") -> None:
    # Give the spec a loader that calls the package before and after the module runs.
    real = spec.loader

    class Loader:  # Not at the top level, where every start would pay for building it.
        def __getattr__(self, name: str) -> "Any":
            return getattr(real, name)

        def exec_module(self, module: "Any") -> None:
            spec.loader = module.__loader__ = real
            if spec.name == "torch._inductor.cpp_builder":
                real.exec_module(module)
                if finder.after_inductor:
                    finder.after_inductor()
                return
            if armed and _read_setting("LZ_SDK_DISABLE").lower() not in ON:
                try:
                    if spec.name == "torch":
                        from level_zero_sdk._gpu_runtime.load import on_import

                        on_import()
                    elif not finder.activated:
                        finder.activated = True
                        from level_zero_sdk._activate import on_import

                        on_import()
                except Exception as error:  # noqa: BLE001 - nothing may break the import
                    import logging

                    logging.getLogger("level_zero_sdk").warning(
                        "level-zero-sdk: Cannot prepare %s: %r\n"
                        "fix: Reinstall level-zero-sdk, or set LZ_SDK_DISABLE=1 to turn it off.",
                        "torch" if spec.name == "torch" else "Triton",
                        error,
                    )
            if spec.name == "torch":
                real.exec_module(module)
                return
            try:
                real.exec_module(module)
            except Exception as error:
                if finder.after_import:
                    finder.after_import(error)
                raise
            if finder.after_import:
                finder.after_import(None)

    spec.loader = Loader()
