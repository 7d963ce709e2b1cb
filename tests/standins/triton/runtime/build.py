import functools
import os
import shutil
import subprocess
import sys
import sysconfig

from triton import VERSION


def is_xpu():
    import torch

    return torch.xpu.is_available()


def _c_compiler():
    found = os.getenv("CC") or shutil.which("cl" if os.name == "nt" else "gcc")
    if not found:
        raise RuntimeError("Failed to find C compiler. Please specify via CC environment variable.")
    return found


if VERSION >= (3, 7, 2):
    _c_compiler = functools.cache(_c_compiler)


def _sycl_compiler():
    chosen = os.getenv("TRITON_INTEL_SYCL_COMPILER") if VERSION >= (3, 8) else None
    return (chosen and shutil.which(chosen)) or shutil.which("icpx")


def _build(name, src, srcdir, library_dirs, include_dirs, libraries, ccflags):
    _c_compiler()
    assert is_xpu(), "the flags for SYCL are given only with a GPU"
    target = os.path.join(srcdir, name + sysconfig.get_config_var("EXT_SUFFIX"))
    include_dirs = [*include_dirs, sysconfig.get_paths()["include"]]
    if os.name == "nt":
        library_dirs = [*library_dirs, os.path.join(sysconfig.get_paths()["stdlib"], "..", "libs")]
        command = [sys.executable, "-S", os.path.join(os.path.dirname(__file__), "msvc.py")]
    else:
        command = [_sycl_compiler() or shutil.which("g++"), "-shared", "-fPIC"]
        ccflags += ["--std=c++17"]  # The real one changes its caller's list too.
    command += [src, "-o", target, *(f"-I{folder}" for folder in include_dirs)]
    command += [f"-L{folder}" for folder in library_dirs]
    command += [*(f"-l{library}" for library in libraries), *ccflags]
    with open("commands.log", "a", encoding="utf-8") as log:
        log.write(" ".join(command).replace(srcdir, "TEMP") + "\n")
    if VERSION < (3, 7):
        subprocess.check_call(command, stdout=subprocess.DEVNULL)
        return target
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise RuntimeError(done.stdout.decode())
    return target
