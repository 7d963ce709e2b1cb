"""The checks of compilers, headers, oneAPI and Triton's cache, and the test builds."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest
from support import rigs
from support.doctor import (
    add_distribution,
    add_real_sdk,
    doctor,
    quick,
)
from support.helpers import commands, edit, use_real_triton, use_standin
from support.machine import SCRIPTS
from support.windows import VisualStudio, calls
from support.zips import write_tree

# Inductor's test builds for each instruction set, and its precompiled header, take most of a run.
QUICK_INTERPRETER = {
    "TRITON_INTERPRET": "1",
    "TORCHINDUCTOR_VEC_ISA_OK": "0",
    "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0",
}


class TestToolchain:
    @pytest.mark.linux
    def test_missing_or_misnamed_compiler_is_reported(self, machine):
        quick(machine).expect("compiler", "failure", "No C compiler")
        quick(machine, CC="cc").expect("compiler", "failure", "No C++ compiler")
        machine.use_system_programs()
        quick(machine, CXX=rigs.program("g++")).expect("compiler", "ok", "g++")
        quick(machine, CXX="gone++").expect("compiler", "warning", "gone++")

    @pytest.mark.linux
    def test_missing_python_header_is_a_failure(self, machine):
        machine.wrapper = rigs.with_mounts(f"mount -t tmpfs none {sysconfig.get_path('include')}")
        quick(machine).expect("python-dev", "failure", "Python.h")

    def test_system_oneapi_is_reported_only_if_it_conflicts_with_pips_runtime(self, machine):
        add_distribution(machine, "intel-sycl-rt", "2025.3.1", {"include/sycl/sycl.hpp": "x"})
        report = quick(machine)
        report.expect("sycl-headers", "ok", "intel-sycl-rt 2025.3.1")
        report.expect("oneapi", "ok")
        other = write_tree(machine.folder / "oneapi", {"libsycl.so.8": "", "sycl8.dll": ""})
        report = quick(machine, ONEAPI_ROOT=other, LD_LIBRARY_PATH=other, PATH=other)
        report.expect("oneapi", "warning", "another SYCL runtime", "--without-oneapi")
        report = quick(machine, ONEAPI_ROOT=other)
        report.expect("sycl-headers", "ok", "intel-sycl-rt 2025.3.1")
        report.expect("oneapi", "ok", "has no compiler", "handled automatically")
        report = quick(machine, ONEAPI_ROOT=other, LZ_SDK_REPAIR="0")
        report.expect("sycl-headers", "failure", "under ONEAPI_ROOT")
        machine.add_triton(version="3.9.0")  # This version ignores such a folder.
        report = quick(machine, ONEAPI_ROOT=other, LZ_SDK_REPAIR="0")
        report.expect("sycl-headers", "ok", "intel-sycl-rt 2025.3.1")
        report.expect("oneapi", "ok", "The only SYCL runtime in use")
        assert "setvars" not in str(report).lower()

    @pytest.mark.linux
    @pytest.mark.parametrize("variable", ["TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"])
    def test_cached_helper_whose_runtime_is_gone_is_stale(self, machine, variable):
        top, gcc = machine.folder / "kernels", [rigs.program("gcc"), "-shared", "-xc", os.devnull]
        key = top / ("KEY" if variable == "TRITON_CACHE_DIR" else "triton/0/KEY")
        key.mkdir(parents=True)
        rigs.tool(*gcc, "-o", top / "libsycl.so.8")
        needs = ["-Wl,--no-as-needed", f"-L{top}", "-l:libsycl.so.8", f"-Wl,-rpath,{top}"]
        rigs.tool(*gcc, *needs, "-o", key / "spirv_utils.so")
        quick(machine, **{variable: top}).expect(
            "triton-cache", "ok", "no stale helpers (1 checked)"
        )
        (top / "libsycl.so.8").unlink()
        quick(machine, **{variable: top}).expect("triton-cache", "ok", "handled automatically")
        report = quick(machine, LZ_SDK_REPAIR="0", **{variable: top})
        report.expect("triton-cache", "warning", "libsycl.so.8")


@pytest.mark.linux
class TestBuilds:
    def test_probe_fails_without_a_working_sdk_or_loader(self, machine):
        own = machine.add_sdk("own")
        doctor(machine, ZE_PATH=own).expect("probe", "skipped", "no C++ compiler")
        machine.use_system_programs()
        doctor(machine, ZE_PATH=own).expect("probe", "failure", "zeInit")
        add_real_sdk(machine)
        doctor(machine).expect("probe", "failure", "loader-link")
        report = doctor(machine, ZE_PATH=rigs.rig("headers") / "usr")
        report.expect("probe", "failure", "does not load", "the loader check")

    @pytest.mark.usefixtures("real_triton")
    def test_real_triton_passes_with_icpx_and_fails_when_a_part_is_missing(self, machine):
        add_real_sdk(machine)
        report = doctor(machine, PATH=f"{rigs.rig('icpx')}/bin:{machine.env['PATH']}")
        for name in ("compiler", "sycl-headers", "probe"):
            report.expect(name, "ok", "icpx")
        for name in ("python-dev", "code-page", "triton", "spirv-utils"):
            report.expect(name, "ok")
        report.expect("kernel", "skipped")
        broken = {"PATH": f"{rigs.rig('icpx')}/bin", "CC": None}
        doctor(machine, **broken).expect("spirv-utils", "failure", "no-compiler")
        report = doctor(machine, ONEAPI_ROOT=machine.folder, LZ_SDK_REPAIR="0")
        report.expect("probe", "ok")
        report.expect("spirv-utils", "failure", "oneapi-clash", "sycl.hpp")

    def test_kernel_check_passes_in_tritons_interpreter(self, machine):
        use_real_triton(machine)
        del machine.env["TRITON_CACHE_DIR"]
        shutil.rmtree(machine.site / "torch")
        machine.env["PYTHONPATH"] += f":{rigs.packages('torch')}"
        report = doctor(machine, "--skip", "compiler", **QUICK_INTERPRETER)
        report.expect("kernel", "ok", "interpreter")
        assert any("main.cpp" in line for line in commands(machine))  # Inductor's own C++.
        report.expect("torch", "failure", "no XPU support")
        report.expect("capabilities", "skipped")

    @pytest.mark.usefixtures("real_triton")
    @pytest.mark.parametrize(
        ("fault", "status", "message"),
        [
            (", other=7.0", "warning", "non-zero values for masked"),
            (" - 1", "failure", "wrong values"),
        ],
    )
    def test_kernel_check_notices_wrong_values(self, machine, fault, status, message):
        """The kernel is changed to do what a faulty device would."""
        file = machine.own_copy() / "_doctor/kernel.py"
        edit(file, "offsets < active", f"offsets < active{fault}")
        # The test above runs Inductor, which takes half a minute.
        edit(file.with_name("child.py"), "torch.compile(compute, fullgraph=True)", "compute")
        shutil.rmtree(machine.site / "torch")
        machine.env["PYTHONPATH"] += f":{rigs.packages('torch')}"
        machine.env.update(ZE_PATH=machine.add_sdk("own"), COVERAGE_PROCESS_START=None)
        report = doctor(machine, "--only", "kernel", **QUICK_INTERPRETER)
        report.expect("kernel", status, message)

    def test_skip_gpu_needs_a_compiler_but_no_loader(self, machine):
        use_standin(machine)
        add_real_sdk(machine)
        del machine.env["LD_LIBRARY_PATH"]
        report = doctor(machine, "--skip", "gpu", "--skip", "wheels")
        assert [name for name, check in report.items() if check["status"] == "failure"] == []
        report.expect("spirv-utils", "ok", "compiles")
        doctor(machine, "--skip", "gpu", PATH=SCRIPTS).expect("compiler", "failure", "No C")


@pytest.mark.wine
class TestWindows:
    def test_msvc_is_checked_as_the_import_of_triton_would_set_it_up(self, machine):
        machine.install("1.21.1")
        write_tree(machine.folder / "home", {".triton/cache/KEY/spirv_utils.pyd": "stale"})
        quick(machine, LZ_SDK_COMPILER=None).expect("compiler", "failure", "lz-sdk fix", "MSVC")
        studio = VisualStudio(machine)
        report = quick(machine)
        report.expect("compiler", "ok", "after loading MSVC")
        report.expect("triton-cache", "skipped")
        assert not list(machine.cache.glob(".lz-sdk/msvc"))
        Path(f"{studio.cl}.out").write_text(
            "probe.cpp(1): fatal error C1034: stdint.h: no include path"
        )
        Path(f"{studio.cl}.fail").touch()
        report = doctor(machine)
        report.expect("compiler", "ok", "cl.EXE, after loading MSVC")
        report.expect("probe", "failure", "msvc-environment")
        assert calls(studio.cl)[0].endswith(" ze_loader.lib")
        report = quick(machine, LZ_SDK_COMPILER="0", PATH=studio.cl32.parent)
        report.expect("compiler", "failure", "not an x64 compiler")
        doctor(machine, PATHEXT=".exe").expect("compiler", "failure", "GNU flags")
