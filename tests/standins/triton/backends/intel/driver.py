import ctypes
import functools
import hashlib
import os
import shutil
import sysconfig
import tempfile
from pathlib import Path

from triton import VERSION
from triton.runtime.build import _build

HERE = os.path.dirname(__file__)


@functools.cache
def sycl_root():
    if shutil.which("icpx"):
        return os.path.dirname(os.path.dirname(shutil.which("icpx")))
    system = os.path.join(os.environ.get("ONEAPI_ROOT", ""), "compiler/latest")
    if "ONEAPI_ROOT" in os.environ and (VERSION < (3, 9) or os.path.isdir(system)):
        return system
    return os.path.realpath(os.path.join(HERE, "../../../runtime"))


class Library:
    def __init__(self, path):
        self.shared_library = ctypes.CDLL(path)

    def __del__(self):
        assert self.shared_library


def compile_module_from_src(src, name):
    is_lts = False
    key = f"{src}{is_lts}{sycl_root() if VERSION >= (3, 8) else ''}"
    folder = Path(os.environ["TRITON_CACHE_DIR"], hashlib.sha256(key.encode()).hexdigest()[:20])
    cached = folder / (name + sysconfig.get_config_var("EXT_SUFFIX"))
    if not cached.exists():
        sdk = os.getenv("LEVEL_ZERO_V1_SDK_PATH", "/usr/local")
        headers = [f"{sdk}/include", f"{sycl_root()}/include", f"{sycl_root()}/include/sycl"]
        flags = [f"-Wl,-rpath,{sycl_root()}/lib"]
        if name == "spirv_utils" and VERSION >= (3, 9) and not is_lts:
            flags.append("-DEVENTLESS")
        if name == "spirv_utils" and os.getenv("INJECT_PYTORCH"):
            flags.append("-DINJECTED")
        with tempfile.TemporaryDirectory() as scratch:
            path = os.path.join(scratch, "main.cpp")
            with open(path, "w") as file:
                file.write(src)
            folders = ([f"{sycl_root()}/lib"], [*headers, f"{HERE}/include"])
            built = _build(name, path, scratch, *folders, ["sycl", "ze_loader"], ccflags=flags)
            folder.mkdir(parents=True, exist_ok=True)
            draft = shutil.copy(built, folder / os.urandom(4).hex())
            try:
                os.replace(draft, cached)
            except PermissionError:  # Windows: another process has loaded it.
                os.remove(draft)
    return Library(str(cached))


def utilities(**options):
    source = Path(os.path.join(HERE, "driver.c")).read_text()
    return compile_module_from_src(src=source, name="spirv_utils", **options)
