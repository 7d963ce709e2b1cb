import pytest
from support.doctor import (
    add_distribution,
    add_torch,
    doctor,
    quick,
)
from support.zips import write_tree


class TestTorchAndTriton:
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
    def test_triton_is_compared_with_the_version_that_torch_needs(
        self, machine, torch, requires, triton, status
    ):
        add_torch(machine, torch, "raise SystemExit", requires)
        machine.add_triton()
        add_distribution(machine, "triton-xpu", triton)
        report = quick(machine)
        report.expect("torch", "ok")
        report.expect("triton", status, triton)

    def test_missing_numpy_is_reported_for_a_triton_that_imports_it(self, machine):
        machine.add_triton(version="3.5.0")
        add_distribution(machine, "pytorch-triton-xpu", "3.5.0")
        write_tree(machine.site, {"triton/runtime/build.py": "import numpy"})
        quick(machine).expect("triton", "failure", "To install numpy")
        write_tree(machine.site, {"numpy/__init__.py": ""})
        quick(machine).expect("triton", "ok")

    def test_the_stub_package_does_not_count_as_a_second_triton(self, machine):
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

    def test_wrong_builds_and_overwritten_files_are_reported(self, machine):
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
