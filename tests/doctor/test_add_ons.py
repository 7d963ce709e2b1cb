"""The check `add-ons`, on packages whose libraries are linked like those of real add-ons."""

import random

import pytest
from support import rigs
from support.doctor import add_distribution, add_torch, quick
from support.helpers import shared_library
from support.wine import mingw
from support.zips import write_tree

from level_zero_sdk._system import linkage

pytestmark = pytest.mark.linux
NEEDS_TORCH = "Requires-Dist: torch>=2\n"


def library_linked_with(folder, name):
    needed = shared_library(folder / "needed" / name)
    return shared_library(folder / "made.so", "", "-Wl,--no-as-needed", needed).read_bytes()


@pytest.fixture
def check(machine):
    """Return a function that installs an add-on and runs the check. torch uses libsycl.so.8."""
    add_torch(machine, "2.9.1+xpu")
    machine.add_triton()
    own = {"torch/lib/libc10_xpu.so": library_linked_with(machine.folder, "libsycl.so.8")}
    write_tree(machine.site, {**own, "triton/compiler/compiler.py": "def triton_key(): ..."})

    def check(files, requires=NEEDS_TORCH):
        files = {"extra/__init__.py": "raise SystemExit", **files}
        add_distribution(machine, "extra", "1.0", files, requires)
        return quick(machine, "--only=add-ons")

    return check


@pytest.mark.parametrize(
    ("needs", "expected"),
    [
        (["libsycl.so.7"], "libsycl.so.7, but torch uses libsycl.so.8"),
        (["libcudart.so.12", "libsycl.so.9"], "libsycl.so.9"),
        (["libtorch_cuda.so", "libm.so.6"], "CUDA"),
        (["libcudart.so.12", "libsycl.so.8", "libsycl.so.9"], None),
        (["libcudart.so.12", "libtorch_xpu.so"], None),
        (["libtorch_cpu.so"], None),
    ],
)
def test_add_on_is_reported_unless_one_of_its_libraries_is_compatible(
    machine, check, needs, expected
):
    report = check(
        {f"extra/_for_{name}.so": library_linked_with(machine.folder, name) for name in needs}
    )
    if expected:
        report.expect("add-ons", "warning", "extra 1.0", expected)
        assert "uninstall" in report["add-ons"]["fix"].lower()
    else:
        report.expect("add-ons", "ok")


@pytest.mark.parametrize(
    "requires", ["", "Requires-Dist: torch; extra == 'all'\n", "Requires-Dist: torch-like\n"]
)
def test_package_that_does_not_require_torch_is_not_checked(machine, check, requires):
    files = {"extra/_C.so": library_linked_with(machine.folder, "libcudart.so.12")}
    check(files, requires).expect("add-ons", "ok")


@pytest.mark.parametrize(
    ("source", "is_reported"),
    [
        ("from triton.ops.matmul_perf_model import prune", True),
        ("from triton import (\n    jit,\n    ops,\n)", True),
        ("if not is_available():\n    pass\nelse:\n    import triton.ops", True),
        ("from triton.compiler.compiler import AttrsDescriptor", True),
        ("from triton.compiler.compiler import triton_key", False),
        ("try:\n    import triton.ops\nexcept ImportError:\n    pass", False),
        ("if triton_version < (3, 0):\n    import triton.ops", False),
        ("def rarely():\n    import triton.ops", False),
        ("# import triton.ops\nfrom .triton.ops import mine", False),
        ("import triton.ops as", False),
    ],
)
def test_add_on_that_imports_a_removed_triton_module_is_reported(check, source, is_reported):
    report = check({"extra/kernels.py": source})
    if is_reported:
        report.expect("add-ons", "warning", "extra/kernels.py", "supports this Triton")
    else:
        report.expect("add-ons", "ok")


def test_advice_for_two_add_ons_is_not_presented_as_a_choice(machine, check):
    cuda = library_linked_with(machine.folder, "libcudart.so.12")
    add_distribution(machine, "second", "2.0", {"second/_C.so": cuda}, NEEDS_TORCH)
    report = check({"extra/_C.so": cuda})
    report.expect("add-ons", "warning", "extra 1.0", "second 2.0")
    assert report["add-ons"]["fix"].count(". Then ") == 1


def test_dependencies_of_a_windows_library_are_read(tmp_path):
    rigs.tool(mingw("gcc"), "-shared", "-xc", "-", "-o", tmp_path / "a.dll", input="int a;")
    assert "KERNEL32.dll" in linkage.read(tmp_path / "a.dll").needs


def test_damaged_library_does_not_raise(tmp_path):
    intact = library_linked_with(tmp_path, "libsycl.so.8")
    assert linkage.read(tmp_path / "made.so").name == "made.so"
    rng = random.Random(31)
    outcomes = set()
    for _ in range(500):
        content = bytearray(intact[: rng.choice([0, 70, 900, len(intact), len(intact)])])
        for _ in range(min(len(content), 12)):
            content[rng.randrange(min(len(content), 600))] = rng.randrange(256)
        (tmp_path / "damaged.so").write_bytes(content)
        outcomes.add(type(linkage.read(tmp_path / "damaged.so")))
    assert outcomes == {linkage.Linkage, type(None)}
