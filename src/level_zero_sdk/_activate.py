"""Prepares a process for Intel's Triton. The hook calls `on_import` when Triton is imported.

`STEPS` lists what is done, in order. `activate()`, `lz-sdk env`, `lz-sdk run` and `lz-sdk doctor`
use the same steps.

`import torch` has only one step, which the hook calls directly because it must be fast:
`_gpu_runtime.load.on_import` loads the GPU runtime, if `lz-sdk fix` has set one up.
"""

import os
from typing import NamedTuple

from . import _log, _settings
from ._advice import advise
from ._cache import Cache, open_cache
from ._errors import SdkError, as_sdk_error
from ._gpu_runtime import find_loader
from ._sdk import Sdk, build_tools, search, variables
from ._settings import Changes, Environ, apply_changes
from ._system import WINDOWS, packages
from ._system.loader import Loader
from ._system.paths import which
from ._triton import ocloc, patch


class Activation(NamedTuple):
    """What every step is given, in addition to the environment variables."""

    cache: Cache
    loader: Loader | None  # The Level Zero loader that torch uses.
    during_import: bool = False  # This runs inside the user's `import triton`, so it must be quick.
    version: str | None = None  # The release that was passed to `activate(version)`.
    sdk: Sdk | None = None  # The SDK, if the caller has already found it.


def _add_compiler(environ: Environ, activation: Activation) -> Changes:
    """Make a compiler available if none is: MSVC on Windows, or the cached g++ on Linux."""
    if WINDOWS:
        from ._compiler import visual_studio

        during_import = activation.during_import
        return visual_studio.load_msvc(environ, activation.cache, during_import=during_import)
    if which(environ, "g++"):
        return {}

    from ._compiler import gxx

    return dict(gxx.use_cached(environ, activation.cache))


def _correct_compiler_name(environ: Environ, activation: Activation) -> Changes:
    """On Windows, spell `cl` in CC and CXX in the only way that Triton recognizes."""
    if not WINDOWS:
        return {}

    from ._compiler import visual_studio

    return visual_studio.respell_cl(environ)


def _export_sdk(environ: Environ, activation: Activation) -> Changes:
    """The main job: find or download the SDK, and set LEVEL_ZERO_V1_SDK_PATH and ZE_PATH."""
    cache, loader, during_import, version, sdk = activation
    if sdk is None:
        if during_import and _would_download_unusable_sdk(environ, activation):
            problem = "The SDK was not downloaded, because there is no compiler to use it."
            raise SdkError(problem, advise("Download it", ["lz-sdk", "install"]))
        sdk = search.ensure(environ, cache, loader, during_import=during_import)
    return variables.export(environ, sdk, version)


def _export_for_build_tools(environ: Environ, activation: Activation) -> Changes:
    """Let compilers, CMake and pkg-config find the SDK and the loader."""
    cache, loader, during_import = activation.cache, activation.loader, activation.during_import
    return build_tools.export(environ, cache, loader, during_import=during_import)


def _choose_kernel_format(environ: Environ, activation: Activation) -> Changes:
    """Let Inductor work without Intel's `ocloc` program, if that is missing."""
    return ocloc.choose_kernel_format(environ, during_import=activation.during_import)


# Each step, by the id of the problem that it prevents. A step returns its changes to the
# environment variables, and sees the changes of the steps before it.
STEPS = {
    "no-compiler": _add_compiler,
    "compiler-flags": _correct_compiler_name,
    "sdk-missing": _export_sdk,
    "loader-link": _export_for_build_tools,
    "ocloc-missing": _choose_kernel_format,
}


def plan(environ: Environ, activation: Activation) -> tuple[Changes, dict[str, SdkError]]:
    """Run the steps. Return the changes to the variables, and the error of each failed step."""
    changes: Changes = {}
    errors = {}
    for problem, step in STEPS.items():
        try:
            changes.update(step(apply_changes(environ, changes), activation))
        except Exception as error:  # noqa: BLE001 - one failed step must not stop the others
            errors[problem] = as_sdk_error(error)
    return changes, errors


def on_import() -> None:
    """Prepare this process during the import of Triton. Log at most one warning."""
    environ = os.environ.copy()
    cache = Cache()
    changes, errors = plan(environ, Activation(cache, find_loader(environ), during_import=True))
    apply(changes)
    alias_errors = _add_loader_alias(cache)
    patch.install(cache, errors)  # If a build fails later, its error message includes these errors.
    if errors and _has_prebuilt_helpers(environ, cache):
        errors = {}  # Triton may need neither the SDK nor a compiler.
    _warn([*_settings.list_errors(environ), *errors.values(), *alias_errors])


def activate(version: str | None) -> Sdk:
    """Prepare this process now. This is `level_zero_sdk.activate`."""
    sdk, changes = plan_on_request(version)
    apply(changes)
    cache = Cache()
    _warn(_add_loader_alias(cache))
    patch.install(cache, {})
    return sdk


def plan_on_request(
    version: str | None = None, first: Changes | None = None
) -> tuple[Sdk, Changes]:
    """Return the SDK and the changes to the variables. Raise SdkError if there is no SDK.

    `first` has changes to make before the steps run. They are included in the result.
    """
    first = first or {}
    environ = apply_changes(os.environ, first)
    cache = open_cache()
    loader = find_loader(environ)
    sdk = search.ensure(environ, cache, loader, version)
    changes, errors = plan(environ, Activation(cache, loader, version=version, sdk=sdk))
    _warn(list(errors.values()))
    return sdk, {**first, **changes}


def apply(changes: Changes) -> None:
    """Make these changes to the environment variables of this process."""
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        elif os.environ.get(name) != value:
            os.environ[name] = value
    ocloc.tell_inductor(changes)


def _add_loader_alias(cache: Cache) -> list[SdkError]:
    """On Linux, make `libze_loader.so` open the loader in use. Return the error if that fails."""
    if WINDOWS:
        return []
    try:
        from ._gpu_runtime import aliases

        aliases.add_link_name(os.environ, cache)
    except Exception as error:  # noqa: BLE001 - the rest of the activation must still happen
        return [as_sdk_error(error)]
    return []


def _would_download_unusable_sdk(environ: Environ, activation: Activation) -> bool:
    """Return whether the SDK is missing, but there is no compiler and the helpers are prebuilt."""
    if which(environ, "g++"):  # The usual case, which is quicker to check than the next.
        return False

    from ._compiler import gxx, toolchain

    cache = activation.cache
    if toolchain.find_compiler(environ).cxx:
        return False
    # Older Tritons compile a launcher for each kernel, and then g++ is downloaded for that.
    needs_gxx = packages.triton_has_launchers() and gxx.is_needed(environ)
    if needs_gxx and not gxx.find_skip_reason(environ, cache):
        return False
    has_sdk = search.find(environ, cache, activation.loader) is not None
    return not has_sdk and _has_prebuilt_helpers(environ, cache)


def _has_prebuilt_helpers(environ: Environ, cache: Cache) -> bool:
    from ._prebuilt import lookup  # Imported only if the SDK or a compiler is missing.

    return lookup.covers_triton(environ, cache)


def _warn(errors: list[SdkError]) -> None:
    if errors:
        _log.warning("\n".join(dict.fromkeys(map(str, errors))))
