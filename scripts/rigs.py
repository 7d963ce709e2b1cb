"""Installs the test rigs: `python scripts/rigs.py [NAME...]`, all of them by default.

It needs apt-get and micromamba, but not root. CONTRIBUTING.md lists the Debian packages that the
rigs also use. Everything lands in .rigs, or in the folder that LZ_TEST_RIGS names.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RIGS = Path(os.environ.get("LZ_TEST_RIGS") or ROOT / ".rigs").resolve()
TRITON = "triton-xpu==3.3.0b1"
PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
WINDOWS_PACKAGES = ["requests", "platformdirs", "filelock", "tqdm", "packaging", "truststore"]
WINDOWS_PACKAGES += ["colorama", "pytest", "coverage", "setuptools", "uv", "tomlkit"]
DRIVER_PACKAGES = ["intel-opencl-icd", "libigc1", "libigdfcl1", "libigdgmm12", "libllvm14"]
DRIVER_PACKAGES += ["libllvmspirvlib14", "libopencl-clang14", "libclang-cpp14"]
CONDA_CACHE = threading.Lock()  # The rigs share micromamba's unpacked packages.


def run(*command: str | Path, cwd: Path | None = None, **variables: str) -> None:
    subprocess.run(command, check=True, cwd=cwd, env={**os.environ, **variables})


def conda(folder: Path, *words: str) -> None:
    command = ["micromamba", "create", "-q", "-y", "--override-channels", "-c", "conda-forge"]
    with CONDA_CACHE:
        run(*command, "-p", folder, *words, CONDA_OVERRIDE_WIN="10")


def pip(folder: Path, used: str, *requirements: str) -> None:
    """The tests put the packages of this environment on the path of their own."""
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/python", "-m", "pip", "install", "-q", "--no-compile", *requirements)
    # Compile only the modules that are used, which is a small part of them.
    run(folder / "bin/python", "-Wignore", "-c", f"import {used}", PYTHONDONTWRITEBYTECODE="")


def unpacked(folder: Path, *packages: str) -> None:
    folder.mkdir()
    run("apt-get", "-qq", "download", *packages, cwd=folder)
    for package in folder.glob("*.deb"):
        run("dpkg-deb", "-x", package, folder)


def python_dev(folder: Path) -> None:
    folder.mkdir()
    run("apt-get", "-qq", "download", "libpython3.11-dev", cwd=folder)


def compiler(folder: Path) -> None:
    """g++ and all that it needs, for a repository on loopback."""
    folder.mkdir()
    question = ["apt-get", "-s", "-o", "Dir::State::status=/dev/null", "--no-install-recommends"]
    answer = subprocess.check_output([*question, "install", "g++"], text=True)
    names = [line.split()[1] for line in answer.splitlines() if line.startswith("Inst ")]
    run("apt-get", "-qq", "download", *names, cwd=folder)


def oneapi(folder: Path) -> None:
    """A SYCL runtime of the next major version, laid out as a system oneAPI has it."""
    install = [sys.executable, "-m", "pip", "install", "-q", "--ignore-installed"]
    run(*install, "--prefix", folder / "compiler/latest", "intel-sycl-rt==2026.0.0")


def wine(folder: Path) -> None:
    conda(folder / "python", "--platform", "win-64", "python=3.11")
    target = ["--platform", "win_amd64", "--python-version", "3.11", "--only-binary=:all:"]
    download = [sys.executable, "-m", "pip", "download", "-q", *target]
    run(*download, "-d", folder / "wheels", *WINDOWS_PACKAGES)


def pythons(folder: Path) -> None:
    for version in PYTHONS:
        conda(folder / version, f"python={version}")


def xpu(folder: Path) -> None:
    """Copy the torch rig's CPU build, give it an xpu device, and label it as an XPU build.

    The copy consists of hard links, so it needs no download and no disk space.
    """
    install("triton")
    install("torch")
    original = next(RIGS.glob("torch/lib/python*/site-packages"))
    site = folder / original.relative_to(RIGS / "torch")
    shutil.copytree(original, site, copy_function=os.link)
    run(sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", site, "pyzes==0.1.1")

    sources, sycl, torch = ROOT / "tests/standins/xpu_device", RIGS / "triton", site / "torch"
    build: list[str | Path] = ["g++", "-w", "-shared", "-fPIC"]
    flags = [f"-I{sycl}/include", f"-I{sycl}/include/sycl"]
    flags += [f"-L{sycl}/lib", "-lsycl", f"-Wl,-rpath,{sycl}/lib"]
    run(*build, sources / "runtime.cpp", *flags, "-o", torch / "lib/libxpu_runtime.so")
    flags = ["-std=c++20", f"-I{torch}/include", f"-L{torch}/lib", "-Wl,-rpath,$ORIGIN"]
    flags += ["-ltorch_cpu", "-lc10", "-lxpu_runtime"]
    run(*build, sources / "device.cpp", *flags, "-o", torch / "lib/libxpu_device.so")
    shutil.copy(sources / "_device.py", torch / "xpu")
    edit(torch / "xpu/__init__.py", "^import torch._C$", r"\g<0>\nfrom . import _device")

    edit(torch / "version.py", r"\+cpu", "+xpu")
    edit(torch / "version.py", "^(xpu: .*) = None", r"\1 = '20250005'")
    info = next(site.glob("torch-*+cpu.dist-info"))
    info = info.rename(site / info.name.replace("+cpu", "+xpu"))
    edit(info / "METADATA", r"^(Version: .*)\+cpu", rf"\1+xpu\nRequires-Dist: {TRITON}")
    edit(info / "RECORD", r"\+cpu\.dist-info", "+xpu.dist-info")
    edit(info / "RECORD", r"^(torch/version.py|torch/xpu/__init__.py|.*/METADATA),.*", r"\1,,")


def edit(file: Path, pattern: str, replacement: str) -> None:
    """Replace a pattern in a file, without changing the other hard links to that file."""
    text, count = re.subn(pattern, replacement, file.read_text("utf-8"), flags=re.MULTILINE)
    if not count:
        sys.exit(f"{file} does not contain {pattern}: update scripts/rigs.py for this version")
    file.unlink()
    file.write_text(text, "utf-8")


RECIPES: dict[str, Callable[[Path], None]] = {
    "headers": lambda folder: unpacked(folder, "libze-dev", "libze1"),
    "driver": lambda folder: unpacked(folder, *DRIVER_PACKAGES),
    "opencl": lambda folder: unpacked(folder, "ocl-icd-libopencl1"),
    "loader": lambda folder: conda(folder, "--no-deps", "level-zero=1.28.2"),
    "triton": lambda folder: pip(
        folder,
        "triton, numpy, setuptools",
        TRITON,
        "intel-sycl-rt==2025.0.5",
        "setuptools",
        "numpy",
    ),
    "torch": lambda folder: pip(folder, "torch._inductor.compile_fx", "torch==2.13.0"),
    "xpu": xpu,
    "icpx": lambda folder: conda(folder, "dpcpp_impl_linux-64=2025.3"),
    "oneapi": oneapi,
    "python-dev": python_dev,
    "compiler": compiler,
    "wine": wine,
    "pythons": pythons,
    "poetry": lambda folder: pip(folder, "poetry.console.application", "poetry"),
    # With the newest releases of its dependencies, PDM does not run.
    "pdm": lambda folder: pip(folder, "pdm.core", "pdm[locked]"),
    "pixi": lambda folder: conda(folder, "pixi"),
    "tools": lambda folder: conda(folder, "powershell", "actionlint"),
}
INSTALLING = {name: threading.Lock() for name in RECIPES}  # One rig may wait for another.


def install(name: str) -> None:
    folder = RIGS / name
    with INSTALLING[name]:
        if (folder / ".ready").exists():
            return
        print(f"installing the {name} rig", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        try:
            RECIPES[name](folder)
        except FileNotFoundError as error:
            sys.exit(f"the {name} rig needs {error.filename}: install it, then run this again")
        (folder / ".ready").touch()


def main(names: list[str]) -> None:
    if unknown := set(names) - set(RECIPES):
        sys.exit(f"no rig is named {', '.join(sorted(unknown))}; choose from {', '.join(RECIPES)}")
    RIGS.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(max_workers=5) as pool:
        list(pool.map(install, dict.fromkeys(names or RECIPES)))


if __name__ == "__main__":
    main(sys.argv[1:])
