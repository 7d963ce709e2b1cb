"""Machines on which a Triton builds helpers: the real one, or the stand-in with a tiny SYCL."""

import os
import shutil

from . import rigs
from .machine import WINDOWS
from .windows import place_tool
from .zips import sdk_zip, write_tree

# Like a real torch, it loads pip's runtime before Triton builds.
TORCH = """\
import ctypes
__version__ = "2.13.0+xpu"
{load}
class xpu:
    is_available = staticmethod(lambda: True)
"""
REAL = """
from pathlib import Path
import torch
from triton.backends.intel import driver
def build(file, name):
    return driver.compile_module_from_src(Path(driver.__file__).with_name(file).read_text(), name)
"""
REAL_SPIRV = REAL + "print(type(build('driver.c', 'spirv_utils')).__name__)\n"
REAL_ARCH = REAL + "print(type(build('arch_parser.c', 'arch_utils')).__name__)\n"
# It calls the C++ library and the SYCL runtime without SYCL's headers, which take most of a
# helper's time.
SMALL_SOURCE = """
#include <string>
extern "C" void __sycl_register_lib(void *);
extern "C" void parse_device_arch() { __sycl_register_lib(std::to_string(3).data()); }
"""
REAL_SMALL = f"""{REAL}
print(type(driver.compile_module_from_src({SMALL_SOURCE!r}, "arch_utils")).__name__)
"""
STANDIN = "import torch\nfrom triton.backends.intel import compiler, driver, extension_utils\n"
_ALL = "[driver.utilities(), compiler.architecture(), extension_utils.checker()]"
# Prints the major version of the SYCL runtime that each helper calls. The stand-in DLL has none.
STANDIN_ALL = STANDIN + f"helpers = {_ALL}\n"
STANDIN_ALL += (
    "print(8, 8, 8)" if WINDOWS else "print(*(h.shared_library.runtime() for h in helpers))"
)
LOADED = (0, "8 8 8\n", "")


def use_real_triton(machine):
    """With the real headers in the cache, and g++ behind a script that logs its command lines."""
    load = f"ctypes.CDLL({str(rigs.rig('triton') / 'lib/libsycl.so.8')!r})"
    write_tree(machine.site, {"torch/__init__.py": TORCH.format(load=load)})
    machine.env["PYTHONPATH"] = f"{machine.site}:{rigs.packages('triton')}"
    machine.env["LD_LIBRARY_PATH"] = rigs.rig("loader") / "lib"
    machine.env["TRITON_CACHE_DIR"] = machine.folder / "triton-cache"
    machine.env["PYTHONUNBUFFERED"] = "1"
    script = (
        f'#!/bin/sh\necho "$@" >> {machine.folder}/commands.log\nexec {rigs.program("g++")} "$@"'
    )
    folder = write_tree(machine.folder / "logging", {"g++": script})
    (folder / "g++").chmod(0o755)
    machine.env["PATH"] = f"{folder}:{only('gcc', 'as', 'ld', into=machine.folder / 'bin')}"
    machine.cli("install", machine.add_zip("1.28.2", content=sdk_zip("", rigs.real_sdk_files())))


def only(*programs, into):
    """A folder for PATH that has only these of the system's programs."""
    into.mkdir(exist_ok=True)
    for name in programs:
        (into / name).symlink_to(rigs.program(name))
    return into


def commands(machine):
    """The compiler's command lines since the last call."""
    log = machine.folder / "commands.log"
    lines = log.read_text("utf-8").splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return lines


def shared_library(target, code="", *flags):
    target.parent.mkdir(parents=True, exist_ok=True)
    command = [rigs.program("gcc"), "-shared", "-fPIC", f"-Wl,-soname,{target.name}", "-o", target]
    rigs.tool(*command, "-xc", "-", "-xnone", *flags, input=code)
    return target


def add_sycl(prefix, major, function="sycl_major"):
    """A runtime with one function, which tells its major version."""
    header = f'extern "C" int {function}();\n#define sycl_major {function}\n'
    write_tree(prefix, {"include/sycl/sycl.hpp": header})
    if WINDOWS:
        return write_tree(prefix, {f"bin/sycl{major}.dll": ""}) / f"bin/sycl{major}.dll"
    code = f"int {function}() {{ return {major}; }}"
    library = shared_library(prefix / f"lib/libsycl.so.{major}", code)
    (prefix / "lib/libsycl.so").unlink(missing_ok=True)
    (prefix / "lib/libsycl.so").symlink_to(library.name)
    return library


def add_standin(site, version="3.7.2", runtime="2025.3.2", major=8):
    """The stand-in Triton, a torch and pip's runtime, in one folder for PYTHONPATH."""
    shutil.copytree(rigs.STANDINS / "triton", site / "triton", dirs_exist_ok=True)
    edit(site / "triton/__init__.py", "3.7.2", version)
    if version.startswith("3.9"):  # Only the main branch has this parameter.
        driver = site / "triton/backends/intel/driver.py"
        edit(driver, "(src, name):\n    is_lts = False", "(src, name, is_lts=False):")
    library = add_sycl(site / "runtime", major)
    metadata = f"Metadata-Version: 2.1\nName: intel-sycl-rt\nVersion: {runtime}\n"
    files = {
        "torch/__init__.py": TORCH.format(load="" if WINDOWS else f"ctypes.CDLL({str(library)!r})"),
        "intel_sycl_rt-0.dist-info/METADATA": metadata,
        "intel_sycl_rt-0.dist-info/RECORD": "runtime/include/sycl/sycl.hpp,,\n",
    }
    return write_tree(site, files)


def use_standin(machine, version="3.7.2"):
    add_standin(machine.site, version)
    machine.env["TRITON_CACHE_DIR"] = machine.folder / "triton-cache"
    if WINDOWS:
        machine.env["PATH"] = place_tool(machine.folder / "bin/cl.exe").parent
        machine.env.update(INCLUDE=machine.folder / "bin", LIB=machine.folder / "bin")
        machine.env["STANDIN_DLLS"] = os.environ["LZ_TEST_STANDINS"]
    else:
        machine.env["PATH"] = only("gcc", "g++", "as", "ld", into=machine.folder / "bin")
        machine.env["LD_LIBRARY_PATH"] = shared_library(
            machine.folder / "driver/libze_loader.so.1"
        ).parent
    machine.install("1.21.1")


def edit(file, old, new):
    text = file.read_text("utf-8")
    assert old in text
    write_tree(file.parent, {file.name: text.replace(old, new)})
