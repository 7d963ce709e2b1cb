"""doctor blames the first part that fails, from the loader to torch to a kernel."""

import re
import shutil

import pytest
from support import rigs
from support.doctor import add_torch, doctor, quick, with_gpus
from support.driver import LIBRARIES, with_an_alchemist
from support.helpers import only
from support.machine import fast_clock
from support.zips import write_tree

from level_zero_sdk._system.hardware import Gpu, parse_version

pytestmark = pytest.mark.linux
GPU_CHECKS = ["--only=gpu", "--skip=kernel", "--skip=opencl"]
# Its GPU computes on the host. The variables say what goes wrong.
TORCH = """
import os, warnings
float32 = None
class tensor:
    def __init__(self, rows, **options):
        self.rows = rows
    def __matmul__(self, other):
        exec(os.environ.get("IN_PRODUCT", ""))
        columns = list(zip(*other.rows))
        return tensor([[sum(map(int.__mul__, row, each)) for each in columns] for row in self.rows])
    def cpu(self):
        return self
    def tolist(self):
        return self.rows
class xpu:
    def device_count():
        exec(os.environ.get("IN_COUNT", ""))
        return 1
    is_available = device_count
    get_device_capability = lambda index: eval(os.environ.get("FLAGS", "{}"))
"""
COMPILING = """
class vector(list):
    __mul__ = lambda self, factor: vector(value * factor for value in self)
    __add__ = lambda self, term: vector(value + term for value in self)
    relu = lambda self: vector(max(value, 0) for value in self)
    cpu = tolist = lambda self: self
def arange(*bounds, dtype, device):
    if device == "cpu":
        exec(os.environ.get("ON_CPU", ""))
    return vector(range(*bounds))
full_like = lambda other, value: vector(other)
compile = lambda function, fullgraph: eval(os.environ.get("COMPILED", "function"))
"""
INTERPRETING_TRITON = {
    "triton/language.py": "constexpr = int",
    "triton/__init__.py": """
def masked_copy(source, target, active, lanes):
    target[active:] = [0] * (lanes - active)
jit = lambda function: {(1,): masked_copy}
""",
}


def list_failures(report):
    return [name for name, check in report.items() if check["status"] == "failure"]


def read_next_step(machine, *flags, **variables):
    return " ".join(machine.cli("doctor", *flags, **variables).out.rpartition("\nnext")[2].split())


class TestOnTheRealDriver:
    @pytest.fixture(autouse=True)
    def _gpu(self, machine, warm_torch):
        with_an_alchemist(machine)

    def test_a_device_that_runs_no_kernel_fails_only_the_kernel_check(self, machine):
        report = doctor(machine, "--only=gpu")
        report.expect("driver", "ok", "22.43.24595", "Alchemist")
        report.expect("kernel-compiler", "ok", "libigc.so.1")
        report.expect("devices", "ok", "Intel(R)")
        report.expect("capabilities", "ok", "xpu:0")
        report.expect("matrix-product", "ok")  # The rig runs eager operators on the host.
        report.expect("kernel", "failure", "wrong values")
        header = machine.cli("doctor", "--only=loader").out.splitlines()[1]
        assert header.endswith("8086:56a0 (Alchemist), driver 22.43.24595, loader 1.28.2")

    def test_debians_old_loader_is_blamed_when_torch_fails(self, machine):
        folders = [rigs.rig(name) / LIBRARIES for name in ("headers", "driver")]
        machine.env["LD_LIBRARY_PATH"] = ":".join(map(str, folders))
        report = doctor(machine, *GPU_CHECKS)
        report.expect("loader", "failure", "1.17.25")
        report.expect("devices", "ok")
        report.expect("capabilities", "failure", "Fix what the loader check reports first")
        next_step = read_next_step(machine, *GPU_CHECKS)
        assert next_step.startswith("To download a current GPU loader, run:")
        assert next_step.endswith("the loader check failed.")

    def test_a_missing_kernel_compiler_is_installed_with_apt(self, machine):
        folder = machine.folder / "without-igc"
        ignored = shutil.ignore_patterns("libigc.*")
        shutil.copytree(
            rigs.rig("driver") / LIBRARIES,
            folder,
            ignore=ignored,
            copy_function=lambda source, target: shutil.os.symlink(source, target),
        )
        machine.env["LD_LIBRARY_PATH"] = f"{rigs.rig('loader')}/lib:{folder}"
        machine.use_system_programs()
        report = doctor(machine, *GPU_CHECKS)
        report.expect("kernel-compiler", "failure", "IGC, is missing", "libigc.so.1")
        next_step = read_next_step(machine, *GPU_CHECKS)
        assert next_step.startswith("To install the driver's kernel compiler, run: lz-sdk fix")
        [step] = machine.cli("fix", "--dry-run", "--json", "--only=kernel-compiler").json["steps"]
        assert step["id"] == "kernel-compiler-missing"
        assert step["commands"][-1] == ["apt-get", "install", "-y", "libigc1"]

    @pytest.mark.parametrize(
        ("name", "value", "check"),
        [
            ("ZE_AFFINITY_MASK", "3", "devices"),
            ("ZE_ENABLE_ALT_DRIVERS", "/gone/libze_intel_gpu.so.1", "devices"),
            ("ONEAPI_DEVICE_SELECTOR", "level_zero:1", "capabilities"),
        ],
    )
    def test_a_variable_that_hides_the_gpu_is_named(self, machine, name, value, check):
        machine.env["SYCL_DEVICE_ALLOWLIST"] = "BackendName:level_zero"  # It does no harm.
        report = doctor(machine, *GPU_CHECKS, **{name: value})
        assert list_failures(report) == [check]
        report.expect(check, "failure", f"{name}={value} hides the GPU", f"`unset {name}`")

    def test_the_cause_is_named_when_the_driver_finds_no_gpu(self, machine):
        machine.env["NEOReadDebugKeys"] = None
        report = doctor(machine, *GPU_CHECKS)
        report.expect("devices", "failure", "ZE_RESULT_ERROR_UNINITIALIZED", "i915 or xe")
        with_gpus(machine, "8086", device="e20b")
        report = doctor(machine, *GPU_CHECKS)
        report.expect("devices", "failure", "22.43.24595 is too old for", "24.31.30508")

    def test_launchers_are_named_as_the_reason_why_a_compiler_is_needed(self, machine):
        machine.cli("prebuild", "--into", "share")
        check = quick(machine, PATH="", LZ_SDK_MIRROR="share")["compiler"]
        assert "launcher" in check["detail"]
        assert "no helpers" not in check["detail"]
        assert "prebuild" not in check["fix"]


class TestOnAStandInLoader:
    """For what the real driver cannot show: a crash, two GPUs, and results that are right."""

    @pytest.fixture(autouse=True)
    def _loader(self, machine):
        machine.set_loader("1.28.2")
        include = f"-I{rigs.rig('headers')}/usr/include"
        target = machine.folder / "driver/libze_loader.so.1.28.2"
        flags = ["-shared", "-fPIC", "-Wl,-soname,libze_loader.so.1", include, "-o", target]
        rigs.tool(rigs.program("gcc"), rigs.STANDINS / "ze_loader.c", *flags)
        add_torch(machine, "2.13.0+xpu", TORCH)

    @pytest.mark.parametrize(
        ("mode", "expected"),
        [
            ("npu", "no GPU"),
            ("fail", "DEVICE_LOST"),
            ("crash", "crashed with signal 11"),
            ("hang", "stopped responding"),
        ],
    )
    def test_each_failure_of_the_loader_is_reported(self, machine, mode, expected):
        hurry = fast_clock(5) if mode == "hang" else None
        report = doctor(machine, "--only=devices", before=hurry, STANDIN_LOADER=mode)
        report.expect("devices", "failure", expected)
        quick(machine, STANDIN_LOADER=mode).expect("devices", "skipped")

    def test_a_working_gpu_passes_and_its_capabilities_are_listed(self, machine):
        flags = {"has_subgroup_matrix_multiply_accumulate_tf32": 1, "has_subgroup_2d_block_io": 0}
        report = doctor(machine, *GPU_CHECKS, FLAGS=flags)
        report.expect("capabilities", "ok", "float32=yes", "block_io=no", "conversions=unknown")
        report.expect("matrix-product", "ok")

    @pytest.mark.parametrize(("device", "status"), [("e20b", "warning"), ("7d55", "ok")])
    def test_no_capabilities_is_a_warning_only_for_a_gpu_that_has_some(
        self, machine, device, status
    ):
        with_gpus(machine, "8086", device=device)
        flags = {"has_subgroup_2d_block_io": 0, "has_bfloat16_conversions": 0}
        report = doctor(machine, "--only=capabilities", FLAGS=flags)
        report.expect("capabilities", status, "block_io=no")
        doctor(machine, "--only=capabilities").expect("capabilities", "ok")

    def test_resizable_bar_is_blamed_when_the_driver_warns_about_it(self, machine):
        with_gpus(machine, "8086")
        report = doctor(machine, "--only=devices", STANDIN_LOADER="small-bar")
        report.expect("devices", "failure", "Resizable BAR not detected", "firmware")
        assert "newer driver" not in report["devices"]["fix"]

    def test_the_persistent_cache_is_blamed_for_a_crash_that_it_causes(self, machine):
        code = "'SYCL_CACHE_PERSISTENT' in os.environ and os.abort()"
        report = doctor(machine, *GPU_CHECKS, IN_COUNT=code, SYCL_CACHE_PERSISTENT="1")
        report.expect("capabilities", "failure", "`unset SYCL_CACHE_PERSISTENT`")

    def test_no_variable_is_blamed_for_a_failure_that_does_not_repeat(self, machine):
        once = "os.path.exists('failed') or (os.mkdir('failed'), os.abort())"
        report = doctor(machine, "--only=capabilities", IN_COUNT=once, ZE_AFFINITY_MASK="0")
        report.expect("capabilities", "warning", "failed once")
        assert "ZE_AFFINITY_MASK" not in str(report["capabilities"])

    @pytest.mark.parametrize(
        ("code", "expected"),
        [("os.abort()", "crashed"), ("raise OSError('no ' + 'luck')", "OSError: no luck")],
    )
    def test_a_newer_loader_is_advised_when_torch_cannot_list_devices(
        self, machine, code, expected
    ):
        report = doctor(machine, IN_COUNT=code)
        report.expect("capabilities", "failure", expected, "newer loader")
        for check in report.values():
            for name in re.findall(r"the (\S+) check", check["fix"] or ""):
                assert report[name]["status"] in ("failure", "warning"), check

    def test_a_newer_torch_is_advised_when_only_the_matrix_product_fails(self, machine):
        code = "raise RuntimeError('could not create an engine')"
        vendors = write_tree(machine.folder / "vendors", {"intel.icd": "libigdrcl.so"})
        report = doctor(machine, "--only=gpu", IN_PRODUCT=code, OCL_ICD_VENDORS=vendors)
        report.expect("matrix-product", "failure", "create an engine", "older than this GPU")

    def test_torchs_warning_about_an_unsupported_gpu_is_shown(self, machine):
        expected = "The detected GPU (Iris Xe) is not officially supported by PyTorch XPU."
        report = doctor(
            machine, *GPU_CHECKS, IN_COUNT=f"warnings.warn({expected!r})", PYTHONWARNINGS="ignore"
        )
        report.expect("capabilities", "warning", expected)

    @pytest.fixture
    def _compiling(self, machine):
        add_torch(machine, "2.13.0+xpu", TORCH + COMPILING)
        machine.add_triton()
        write_tree(machine.site, INTERPRETING_TRITON)
        machine.install("1.28.2")
        machine.env["PATH"] = only("gcc", "g++", into=machine.folder / "compilers")

    @pytest.mark.usefixtures("_compiling")
    @pytest.mark.parametrize(
        ("on_cpu", "status", "expected"),
        [
            ("", "ok", "a part on the CPU works"),
            ("assert False", "failure", "report it to PyTorch"),
            ("import subprocess; subprocess.run('openssl')", "failure", "install"),
        ],
    )
    def test_the_kernel_check_also_compiles_a_graph_with_a_part_on_the_cpu(
        self, machine, on_cpu, status, expected
    ):
        report = doctor(machine, "--only=kernel", ON_CPU=on_cpu)
        report.expect("kernel", status, "a part on the CPU", expected)
        assert ("openssl" in str(report["kernel"]["fix"])) == ("openssl" in on_cpu)

    @pytest.mark.usefixtures("_compiling")
    def test_a_failure_on_the_cpu_does_not_hide_wrong_values_on_the_gpu(self, machine):
        unchanged = "lambda *parts: parts"
        report = doctor(machine, "--only=kernel", ON_CPU="assert False", COMPILED=unchanged)
        report.expect("kernel", "failure", "torch.compile gave wrong values", "the CPU fails")
        assert "report it to PyTorch" not in report["kernel"]["fix"]

    def test_one_gpu_is_selected_when_two_fail_together(self, machine):
        with_gpus(machine, "8086", "8086")
        code = "assert os.environ.get('ZE_AFFINITY_MASK') == '1'"
        report = doctor(machine, *GPU_CHECKS, IN_COUNT=code)
        report.expect("capabilities", "failure", "works alone", "`export ZE_AFFINITY_MASK=1`")


@pytest.mark.parametrize(
    ("version", "is_too_old"),
    [
        ("23.43.27642.40", True),
        ("24.31.30508", False),
        ("26.05", False),
        ("1.3.29735.27", True),
        ("1.6.32224.5", False),
        ("1.0", False),
        ("", False),
    ],
)
def test_both_forms_of_a_drivers_version_are_compared(version, is_too_old):
    assert Gpu(0x8086, 0xE20B, "Battlemage", "24.31.30508").is_too_new_for(version) == is_too_old
    assert not Gpu(0x8086, 0x1234).is_too_new_for(version)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("6.8.0-41-generic", (6, 8, 0)),
        ("26.05.", (26, 5)),
        ("1.17.x", (1, 17)),
        ("v1", ()),
        ("", ()),
    ],
)
def test_a_version_is_the_numbers_that_its_text_starts_with(text, numbers):
    assert parse_version(text) == numbers
