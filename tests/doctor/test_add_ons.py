"""The check `add-ons`, on packages with real libraries that need the ones a real add-on would."""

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


def needing(folder, name):
    needed = shared_library(folder / "needed" / name)
    return shared_library(folder / "made.so", "", "-Wl,--no-as-needed", needed).read_bytes()


@pytest.fixture
def check(machine):
    """Call it with an add-on's files. This torch uses libsycl.so.8."""
    add_torch(machine, "2.9.1+xpu")
    machine.add_triton()
    own = {"torch/lib/libc10_xpu.so": needing(machine.folder, "libsycl.so.8")}
    write_tree(machine.site, {**own, "triton/compiler/compiler.py": "def triton_key(): ..."})

    def check(files, requires=NEEDS_TORCH):
        files = {"extra/__init__.py": "raise SystemExit", **files}
        add_distribution(machine, "extra", "1.0", files, requires)
        return quick(machine, "--only=add-ons")

    return check


@pytest.mark.parametrize(
    ("needs", "words"),
    [
        (["libsycl.so.7"], "libsycl.so.7, and torch uses libsycl.so.8"),
        (["libcudart.so.12", "libsycl.so.9"], "libsycl.so.9"),
        (["libtorch_cuda.so", "libm.so.6"], "CUDA"),
        (["libcudart.so.12", "libsycl.so.8", "libsycl.so.9"], None),
        (["libcudart.so.12", "libtorch_xpu.so"], None),
        (["libtorch_cpu.so"], None),
    ],
)
def test_by_its_libraries(machine, check, needs, words):
    report = check({f"extra/_for_{name}.so": needing(machine.folder, name) for name in needs})
    if words:
        report.expect("add-ons", "warning", "extra 1.0", words, "uninstall")
    else:
        report.expect("add-ons", "ok")


@pytest.mark.parametrize(
    "requires", ["", "Requires-Dist: torch; extra == 'all'\n", "Requires-Dist: torch-like\n"]
)
def test_a_package_that_does_not_require_torch_is_none(machine, check, requires):
    files = {"extra/_C.so": needing(machine.folder, "libcudart.so.12")}
    check(files, requires).expect("add-ons", "ok")


@pytest.mark.parametrize(
    ("source", "is_named"),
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
def test_by_its_imports(check, source, is_named):
    report = check({"extra/kernels.py": source})
    if is_named:
        report.expect("add-ons", "warning", "extra/kernels.py", "supports this Triton")
    else:
        report.expect("add-ons", "ok")


def test_a_windows_library_is_read_too(tmp_path):
    rigs.tool(mingw("gcc"), "-shared", "-xc", "-", "-o", tmp_path / "a.dll", input="int a;")
    assert "KERNEL32.dll" in linkage.read(tmp_path / "a.dll").needs


def test_a_damaged_library_is_read_or_passed_over(tmp_path):
    whole = needing(tmp_path, "libsycl.so.8")
    assert linkage.read(tmp_path / "made.so").name == "made.so"
    rng = random.Random(31)
    outcomes = set()
    for _ in range(500):
        content = bytearray(whole[: rng.choice([0, 70, 900, len(whole), len(whole)])])
        for _ in range(min(len(content), 12)):
            content[rng.randrange(min(len(content), 600))] = rng.randrange(256)
        (tmp_path / "damaged.so").write_bytes(content)
        outcomes.add(type(linkage.read(tmp_path / "damaged.so")))
    assert outcomes == {linkage.Linkage, type(None)}
