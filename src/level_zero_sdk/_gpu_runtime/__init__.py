"""The GPU runtime: a private copy of the Level Zero loader and Intel's driver, on Linux.

`lz-sdk fix` downloads and tests it, and `import torch` then loads it in that environment only.
`import torch` runs this file, so its imports are inside the functions.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from .._system.hardware import Driver
    from .._system.loader import Loader


def find_loader(environ: "Mapping[str, str]") -> "Loader | None":
    """Return the loader that torch gets: the GPU runtime's loader, or else the system's."""
    from .._system import loader

    if sys.platform != "win32":
        from .._system.libraries import LOADER
        from . import state

        private = state.find_libraries_in_use(environ).get(LOADER)
        if private:
            return loader.read_loader(private.path)._replace(is_private=True)
    return loader.find_system_loader(environ)


def find_driver(environ: "Mapping[str, str]") -> "Driver | None":
    """Return the Linux driver that torch gets: the GPU runtime's driver, or else the system's."""
    from .._system import hardware

    return hardware.find_linux_driver(environ, find_private_driver(environ))


def find_private_driver(environ: "Mapping[str, str]") -> str | None:
    """Return the path of the GPU runtime's driver, if torch gets it instead of the system's."""
    from .._system.libraries import DRIVER
    from . import state

    private = state.find_libraries_in_use(environ).get(DRIVER)
    return private.path if private else None
