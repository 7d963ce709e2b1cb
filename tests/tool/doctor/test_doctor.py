import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from support import rigs
from support.doctor import (
    Report,
    add_distribution,
    add_real_sdk,
    add_torch,
    doctor,
    quick,
    with_gpus,
)
from support.helpers import commands, edit, use_real_triton, use_standin
from support.machine import SCRIPTS
from support.windows import VisualStudio, calls, registry_values, standin
from support.zips import HEADER, asset, write_tree

import level_zero_sdk
from level_zero_sdk._machine.packages import numbers
from level_zero_sdk._tool.doctor.driver import judge_adapters

HIDE_NODES = "if [ -d /dev/dri ]; then mount -t tmpfs none /dev/dri; fi"
ARC = r"Class\{4d36e968-e325-11ce-bfc1-08002be10318}"
# Inductor's trial builds for each instruction set, and its precompiled header, take most of a run.
QUICK_INTERPRETER = {
    "TRITON_INTERPRET": "1",
    "TORCHINDUCTOR_VEC_ISA_OK": "0",
    "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0",
}


def test_a_crashing_check_or_a_bad_setting_hides_nothing(machine):
    machine.add_triton()
    add_torch(machine, "2.13.0+xpu")
    add_distribution(machine, "triton-xpu", "3.7.2")
    write_tree(machine.site, {"triton_xpu-3.7.2.dist-info/RECORD": b"\xff"})
    report = quick(machine, crashed=("triton",), LZ_SDK_VERSION="banana", LZ_SDK_OFFLINE="2")
    report.expect("triton", "failure", "UnicodeDecodeError")
    report.expect("settings", "failure", "banana", "LZ_SDK_OFFLINE")
    report.expect("variables", "ok")


@pytest.mark.portable
def test_no_secret_and_no_home_folder(machine):
    own = machine.add_sdk("home/t0ken/sdk")
    report = quick(
        machine, ZE_PATH=own, GH_TOKEN="t0ken", LZ_SDK_MIRROR="https://a:pw@host.example/?k=pw"
    )
    report.expect("sdk", "ok", os.path.join("~", "***", "sdk"), "from the environment")
    assert report["settings"]["detail"].endswith("mirror https://host.example/")


@pytest.mark.linux
@pytest.mark.parametrize("start", [["lz-sdk"], ["python", "-m", "level_zero_sdk"]])
def test_no_file_of_the_current_folder_is_run(machine, start):
    machine.set_loader("1.21.1")
    names = ("resource", "ctypes", "json", "argparse", "subprocess", "torch", "triton")
    write_tree(machine.folder, {f"{name}.py": "open('ran', 'w')" for name in names})
    done = machine.run(*start, "doctor", "--json", COVERAGE_PROCESS_START=None)
    report = Report({check["id"]: check for check in done.json["checks"]})
    report.expect("devices", "failure", "asking the loader")
    assert not (machine.folder / "ran").exists()


class TestOurPart:
    def test_why_the_hook_does_not_run(self, machine):
        doctor(machine, "--quick").expect("hook", "ok")
        doctor(machine, "--quick", LZ_SDK_DISABLE="1").expect("hook", "warning", "LZ_SDK_DISABLE")
        installed = Path(level_zero_sdk.__file__).parents[1]

        def hook(*command):
            done = machine.run(*command, "-m", "level_zero_sdk", "doctor", "--quick", "--json")
            return next(each["detail"] for each in done.json["checks"] if each["id"] == "hook")

        machine.env["PYTHONPATH"] = installed
        assert "-S" in hook(machine.python, "-S")
        other = rigs.new_venv(machine.folder / "venv")
        assert "--target" in hook(other)
        machine.own_copy()
        machine.env["PYTHONPATH"] = os.pathsep.join(map(str, (machine.site, installed)))
        assert "level_zero_sdk.pth did not run" in hook(other)

    @pytest.mark.linux
    def test_the_sdk_and_the_loader(self, machine):
        share = machine.add_zip("1.21.1", f"share/{asset('1.21.1')}").parent
        quick(machine, LZ_SDK_MIRROR=share).expect("sdk", "warning", "unpack it")
        machine.install("1.21.1")
        for loader, words in [("1.21.1", "the loader's own"), ("1.22.1", "older than the loader")]:
            machine.set_loader(loader)
            quick(machine).expect("sdk", "ok", "from the cache", words)
        quick(machine, LZ_SDK_VERSION="1.2.3").expect("sdk", "failure", "release 1.2.3 is not")
        machine.install("1.7.9")
        quick(machine).expect("sdk", "warning", "too old")

    def test_digests(self, machine):
        root = machine.install("1.21.1")
        quick(machine, ZE_PATH=root).expect("sdk-integrity", "ok")
        for content in ((root / HEADER).read_bytes().upper(), b""):
            (root / HEADER).write_bytes(content)
            quick(machine).expect("sdk-integrity", "failure", "install 1.21.1 --force")

    def test_a_folder_mirror_does_not_hide_damage(self, machine):
        machine.env["LZ_SDK_MIRROR"] = machine.add_zip("1.21.1", f"share/{asset('1.21.1')}").parent
        (machine.cli("path").path / HEADER).write_bytes(b"")
        report = quick(machine, "--only", "sdk")
        report.expect("sdk-integrity", "failure", "changed or missing")
        report.expect("sdk", "warning", "the cached SDK is damaged")

    def test_the_variables_as_the_shell_has_them(self, machine):
        machine.install("1.21.1")  # So the hook has repaired them before doctor looks.
        quick(machine).expect("variables", "ok", "neither")
        report = quick(machine, ZE_PATH="gone", LEVEL_ZERO_V1_SDK_PATH="")
        report.expect("variables", "warning", "ZE_PATH=gone", "set but empty")
        report = quick(
            machine, ZE_PATH=machine.add_sdk("a"), LEVEL_ZERO_V1_SDK_PATH=machine.add_sdk("b")
        )
        report.expect("variables", "warning", "disagree")


@pytest.mark.parametrize(
    ("versions", "triton", "status"),
    [
        (["32.0.101.6647"], "3.7.1", "ok"),
        (["32.0.101.6647", "32.0.101.6734"], "", "failure"),
        (["32.0.101.6737"], "", "failure"),
        (["32.0.101.6881"], "", "warning"),
        (["32.0.101.8247"], "3.7.2+git1", "warning"),
        (["32.0.101.8801", ""], "3.7.2", "ok"),
    ],
)
def test_known_bad_drivers(versions, triton, status):
    assert (
        judge_adapters([("Arc", version) for version in versions], numbers(triton)[:3]).status
        == status
    )


@pytest.mark.linux
class TestDevices:
    def test_the_real_loader_without_a_gpu(self, machine):
        with_gpus(machine, "8086", more=HIDE_NODES)
        report = doctor(machine, LD_LIBRARY_PATH=rigs.rig("loader") / "lib")
        report.expect("loader", "ok", "version 1.28.2")
        report.expect("devices", "failure", "ZE_RESULT_ERROR_UNINITIALIZED (0x78000001)")
        report.expect("gpu-access", "failure", "--device /dev/dri")

    @pytest.mark.parametrize(
        ("vendors", "bus", "words", "header"),
        [
            (["10de", "8086"], True, "there is Intel GPU 8086:e20b", "Intel GPU 8086:e20b"),
            (["10de"], True, "has no Intel GPU", "no Intel GPU"),
            ([], True, "has no Intel GPU", "no Intel GPU"),
            ([], False, "is unknown", "GPU unknown"),
        ],
    )
    def test_what_the_pci_bus_tells(self, machine, vendors, bus, words, header):
        with_gpus(machine, *vendors, bus=bus, more=HIDE_NODES)
        report = quick(machine)
        report.expect("gpu-access", "failure", words)
        report.expect("loader", "failure", words)
        assert header in machine.cli("doctor", "--only", "settings").out.splitlines()[1]

    def test_wsl_hides_the_gpu_behind_one_of_microsofts(self, machine):
        with_gpus(machine, "1414", more="mount -t tmpfs none /dev && touch /dev/null /dev/dxg")
        quick(machine).expect("loader", "failure", "is unknown")

    @pytest.mark.parametrize(
        ("node", "mode", "status"), [("dxg", 600, "ok"), ("dri/renderD128", 0, "failure")]
    )
    def test_access_to_the_device(self, machine, node, mode, status):
        script = "mount -t tmpfs none /dev && mkdir /dev/dri && "
        script += f"touch /dev/null /dev/{node} && chmod {mode} /dev/{node}"
        drop = [rigs.program("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
        with_gpus(machine, "8086", more=script)
        machine.wrapper += drop
        tools = write_tree(machine.folder / "bin", {"ocloc": ""})
        (tools / "ocloc").chmod(0o755)
        report = quick(machine, PATH=tools)
        report.expect("gpu-access", status, f"/dev/{node}")
        report.expect("ocloc", "ok")

    def test_a_missing_ocloc_fails_only_where_it_would_stop_inductor(self, machine):
        add_torch(machine, "2.13.0+xpu")
        write_tree(machine.site, {"torch/_inductor/utils.py": "FORMAT = 'zebin'"})
        quick(machine).expect("ocloc", "ok", "will be repaired")
        quick(machine, LZ_SDK_REPAIR="0").expect("ocloc", "failure", "not on PATH")
        report = quick(machine, TORCHINDUCTOR_XPU_KERNEL_FORMAT="zebin")
        report.expect("ocloc", "failure", "is zebin")
        write_tree(machine.site, {"torch/_inductor/utils.py": ""})
        quick(machine, LZ_SDK_REPAIR="0").expect("ocloc", "ok", "does not run it")

    def test_a_second_loader(self, machine):
        machine.set_loader("1.33.1")
        quick(machine).expect("loader-copies", "ok")
        machine.wrapper = rigs.with_mounts(f"mount --bind {rigs.rig('loader')}/lib /usr/local/lib")
        quick(machine).expect("loader-copies", "warning", "1.33.1 can shadow", "1.28.2")


class TestToolchain:
    @pytest.mark.linux
    def test_the_compiler(self, machine):
        quick(machine).expect("compiler", "failure", "no C compiler")
        quick(machine, CC="cc").expect("compiler", "failure", "no C++ compiler")
        machine.use_system_programs()
        quick(machine, CXX=rigs.program("g++")).expect("compiler", "ok", "g++")
        quick(machine, CXX="gone++").expect("compiler", "warning", "gone++")

    @pytest.mark.linux
    def test_python_h(self, machine):
        machine.wrapper = rigs.with_mounts(f"mount -t tmpfs none {sysconfig.get_path('include')}")
        quick(machine).expect("python-dev", "failure", "Python.h")

    def test_a_system_oneapi_over_pips_runtime(self, machine):
        add_distribution(machine, "intel-sycl-rt", "2025.3.1", {"include/sycl/sycl.hpp": "x"})
        report = quick(machine)
        report.expect("sycl-headers", "ok", "intel-sycl-rt 2025.3.1")
        report.expect("oneapi", "ok")
        other = write_tree(machine.folder / "oneapi", {"libsycl.so.8": "", "sycl8.dll": ""})
        report = quick(machine, ONEAPI_ROOT=other, LD_LIBRARY_PATH=other, PATH=other)
        report.expect("oneapi", "warning", "another SYCL runtime", "--without-oneapi")
        report = quick(machine, ONEAPI_ROOT=other)
        report.expect("sycl-headers", "ok", "intel-sycl-rt 2025.3.1")
        report.expect("oneapi", "ok", "holds no compiler", "will be repaired")
        report = quick(machine, ONEAPI_ROOT=other, LZ_SDK_REPAIR="0")
        report.expect("sycl-headers", "failure", "under ONEAPI_ROOT")
        machine.add_triton(version="3.9.0")  # It passes over such a root.
        report = quick(machine, ONEAPI_ROOT=other, LZ_SDK_REPAIR="0")
        report.expect("sycl-headers", "ok", "intel-sycl-rt 2025.3.1")
        report.expect("oneapi", "ok", "only pip's")
        assert "setvars" not in str(report).lower()


class TestWheels:
    @pytest.mark.parametrize(
        ("torch", "requires", "triton", "status"),
        [
            ("2.13.0+xpu", "", "3.7.2", "ok"),
            ("2.13.0+xpu", "", "3.7.1", "warning"),
            ("2.13.0+xpu", "", "3.6.0", "failure"),
            ("2.7.1+xpu", "", "3.3.1+git0b1", "ok"),
            ("2.99.0+xpu", "", "3.6.0", "ok"),
            ("2.14.0+xpu", "Requires-Dist: triton-xpu~=3.8.0\n", "3.8.1", "ok"),
            ("2.14.0+xpu", "Requires-Dist: triton-xpu~=3.8.0\n", "3.9.0", "failure"),
            ("2.13.0+xpu", "Requires-Dist: triton-xpu==3.6.0; os_name == 'java'\n", "3.7.2", "ok"),
            (
                "2.13.1+xpu",
                "Requires-Dist: sympy\nRequires-Dist: triton-xpu==3.7.3\n",
                "3.7.3",
                "ok",
            ),
        ],
    )
    def test_pairs(self, machine, torch, requires, triton, status):
        add_torch(machine, torch, "raise SystemExit", requires)
        machine.add_triton()
        add_distribution(machine, "triton-xpu", triton)
        report = quick(machine)
        report.expect("torch", "ok")
        report.expect("triton", status, triton)

    def test_the_numpy_that_old_tritons_import(self, machine):
        machine.add_triton(version="3.5.0")
        add_distribution(machine, "pytorch-triton-xpu", "3.5.0")
        write_tree(machine.site, {"triton/runtime/build.py": "import numpy"})
        quick(machine).expect("triton", "failure", "to install numpy")
        write_tree(machine.site, {"numpy/__init__.py": ""})
        quick(machine).expect("triton", "ok")

    def test_intels_empty_triton_is_no_second_triton(self, machine):
        add_torch(machine, "2.13.0+xpu")
        machine.add_triton()
        add_distribution(machine, "triton-xpu", "3.7.2")
        add_distribution(machine, "triton", "3.7.2+xpu", requires="Requires-Dist: triton-xpu\n")
        quick(machine).expect("triton", "ok")

    def test_a_torch_that_does_not_import_is_not_ok(self, machine):
        add_torch(machine, "2.13.0+xpu", "raise OSError('no ' + 'luck')")
        doctor(machine, "--only=torch").expect("torch", "failure", "OSError: no luck")

    def test_a_torch_that_names_no_version_is_not_blamed(self, machine):
        write_tree(machine.site, {"torch/__init__.py": ""})
        quick(machine).expect("torch", "skipped", "which build")

    def test_the_wrong_wheels(self, machine):
        add_torch(machine, "2.13.0+cpu")
        add_distribution(machine, "triton", "3.7.0")
        report = quick(machine)
        report.expect("torch", "failure", "no XPU support")
        report.expect("triton", "failure", "only triton 3.7.0")
        machine.add_triton()
        add_distribution(
            machine, "pytorch-triton-xpu", "3.5.0", {"triton/_C/libtriton.so": "Intel's"}
        )
        quick(machine).expect("triton", "failure", "share the folder")
        (machine.site / "triton/_C/libtriton.so").write_text("another one's")
        quick(machine).expect("triton", "failure", "overwritten")

    @pytest.mark.linux
    @pytest.mark.parametrize("variable", ["TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"])
    def test_a_helper_whose_runtime_is_gone(self, machine, variable):
        top, gcc = machine.folder / "kernels", [rigs.program("gcc"), "-shared", "-xc", os.devnull]
        key = top / ("KEY" if variable == "TRITON_CACHE_DIR" else "triton/0/KEY")
        key.mkdir(parents=True)
        rigs.tool(*gcc, "-o", top / "libsycl.so.8")
        needs = ["-Wl,--no-as-needed", f"-L{top}", "-l:libsycl.so.8", f"-Wl,-rpath,{top}"]
        rigs.tool(*gcc, *needs, "-o", key / "spirv_utils.so")
        quick(machine, **{variable: top}).expect("triton-cache", "ok", "none of 1")
        (top / "libsycl.so.8").unlink()
        quick(machine, **{variable: top}).expect("triton-cache", "ok", "will be repaired")
        report = quick(machine, LZ_SDK_REPAIR="0", **{variable: top})
        report.expect("triton-cache", "warning", "libsycl.so.8")


@pytest.mark.linux
class TestProof:
    def test_the_probe_without_a_working_sdk_or_loader(self, machine):
        own = machine.add_sdk("own")
        doctor(machine, ZE_PATH=own).expect("probe", "skipped", "no C++ compiler")
        machine.use_system_programs()
        doctor(machine, ZE_PATH=own).expect("probe", "failure", "zeInit")
        add_real_sdk(machine)
        doctor(machine).expect("probe", "failure", "loader-link")
        report = doctor(machine, ZE_PATH=rigs.rig("headers") / "usr")
        report.expect("probe", "failure", "does not load", "the loader check")

    @pytest.mark.usefixtures("real_triton")
    def test_real_triton_and_icpx_healthy_and_broken(self, machine):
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

    def test_the_kernel_in_tritons_interpreter(self, machine):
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
        ("fault", "status", "words"),
        [(", other=7.0", "warning", "masked lanes non-zero"), (" - 1", "failure", "wrong values")],
    )
    def test_the_kernel_check_can_fail(self, machine, fault, status, words):
        """The kernel is changed to do what a faulty device would."""
        file = machine.own_copy() / "_tool/doctor/kernel.py"
        edit(file, "offsets < active", f"offsets < active{fault}")
        # The test above runs Inductor, which takes half a minute.
        edit(file.with_name("child.py"), "torch.compile(function, fullgraph=True)", "function")
        shutil.rmtree(machine.site / "torch")
        machine.env["PYTHONPATH"] += f":{rigs.packages('torch')}"
        machine.env.update(ZE_PATH=machine.add_sdk("own"), COVERAGE_PROCESS_START=None)
        report = doctor(machine, "--only", "kernel", **QUICK_INTERPRETER)
        report.expect("kernel", status, words)

    def test_skip_gpu_gates_a_container_build(self, machine):
        use_standin(machine)
        add_real_sdk(machine)
        del machine.env["LD_LIBRARY_PATH"]
        report = doctor(machine, "--skip", "gpu", "--skip", "wheels")
        assert [name for name, check in report.items() if check["status"] == "failure"] == []
        report.expect("spirv-utils", "ok", "compiles")
        doctor(machine, "--skip", "gpu", PATH=SCRIPTS).expect("compiler", "failure", "no C")


@pytest.mark.wine
class TestWindows:
    def test_driver_6734_on_the_second_adapter(self, machine, windows_loader):
        windows_loader("1.21.1")
        other = {"MatchingDeviceId": "PCI\\VEN_10DE&DEV_1", "DriverVersion": "32.0.101.6737"}
        arc = {"MatchingDeviceId": "pci\\ven_8086&dev_e20b", "DriverVersion": "32.0.101.6734"}
        with (
            registry_values(rf"{ARC}\0007", **other),
            registry_values(rf"{ARC}\0008", **arc, DriverDesc="Arc B580"),
            registry_values("FileSystem", LongPathsEnabled=1),
        ):
            report = doctor(machine)
        report.expect("driver", "failure", "Arc B580", "6734", "6647", "pytorch issue 151898")
        assert "6737" not in report["driver"]["detail"]
        report.expect("loader", "ok", "version 1.21.1")
        report.expect("loader-copies", "ok")
        report.expect("devices", "ok", "Stand-in Arc")
        report.expect("long-paths", "ok")
        report.expect("python-dev", "ok", f"python3{sys.version_info[1]}.lib")

    def test_a_crashing_loader_and_a_second_copy(self, machine, windows_loader):
        windows_loader("1.21.1")
        shutil.copy(standin("1.24.3.dll"), machine.site / "ze_loader.dll")
        report = doctor(machine, STANDIN_LOADER="crash", PATH=machine.site)
        report.expect("devices", "failure", "loader")
        report.expect("loader-copies", "warning", "1.24.3 can shadow")
        report.expect("long-paths", "warning", "260")

    def test_the_compiler_as_the_import_would_leave_it(self, machine):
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
