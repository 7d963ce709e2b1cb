"""Builds a helper again where the one in Triton's cache is useless, as after a torch upgrade."""

import os
import sys
import sysconfig

from .._machine import sycl, which
from .._machine.build import Build
from .._store.files import fingerprint
from .cure import Repair


def environment_key(*more: str) -> str:
    """It differs wherever a helper that is built against torch's runtime could."""
    torch = getattr(sys.modules.get("torch"), "__version__", "")
    identity = [sys.prefix, sysconfig.get_config_var("EXT_SUFFIX"), torch, sycl.from_pip()]
    return fingerprint([*identity, *more])[:16]


def _key(build: Build) -> str:
    root = os.environ.get("ONEAPI_ROOT")
    oneapis = [which(os.environ, "icpx"), root and f"{root}/compiler/latest"]
    real_paths = [os.path.realpath(path) for path in oneapis if path]
    return f"stale-cache {environment_key(*real_paths)}"


REPAIR = Repair(
    problem="stale-cache",
    applies=lambda situation: situation.failure == "cached",
    change=lambda situation: situation.build,
    notice="a helper in Triton's cache does not load; another is used, under a key of its own",
    cache_key=_key,
)
