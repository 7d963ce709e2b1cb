"""What the plan says before any download, and what it leaves out."""

import re

import pytest
from support import index, runtime
from support.doctor import add_torch, with_gpus
from support.driver import RENDER_NODE
from support.index import Environment, statuses
from support.recipes import blocks
from support.zips import write_tree

pytestmark = pytest.mark.linux
UNSUPPORTED = "PyTorch does not support this GPU"
TOO_OLD = "This system is too old for the automatic driver download"


def plan(machine, *flags, **options):
    return machine.cli("fix", "--dry-run", "--json", *flags, **options)


def add_programs(machine, **scripts):
    files = {name.replace("_", "-"): f"#!/bin/sh\n{body}\n" for name, body in scripts.items()}
    for script in write_tree(machine.folder / "bin", files).iterdir():
        script.chmod(0o755)
    machine.env["PATH"] = f"{machine.env['PATH']}:{machine.folder / 'bin'}"


@pytest.mark.parametrize(
    ("program", "command"), [("dnf", "dnf install gcc-c++"), ("pacman", "pacman -S gcc")]
)
def test_a_compiler_that_cannot_be_downloaded_is_in_the_plan(machine, program, command):
    add_programs(machine, **{program: ""})
    with_gpus(machine, "8086")
    done = plan(machine, "--only=compiler", "--only=sdk")
    assert statuses(done) == {"no-compiler": "skipped", "sdk-missing": "planned"}
    assert f"`{command}`" in done.json["steps"][0]["summary"]
    assert f"    {command}\n" in done.err.partition("Nothing was changed")[0]


class TestAGpuOlderThanArc:
    @pytest.mark.parametrize("device", ["9a49", "a780", "3e92"])  # Iris Xe, UHD 770, UHD 630
    def test_the_step_for_the_driver_says_so(self, machine, device):
        with_gpus(machine, "8086", device=device)
        done = plan(machine, "--only=loader")
        [step] = done.json["steps"]
        assert f"{UNSUPPORTED}, 8086:{device}" in step["summary"]
        assert UNSUPPORTED in " ".join(done.err.split())

    def test_doctor_says_so_before_it_advises_fix(self, machine):
        with_gpus(machine, "8086", device="9a49")
        assert f"note     {UNSUPPORTED}, 8086:9a49" in machine.cli("doctor", "--quick").out

    def test_the_step_for_torch_says_so_unless_it_is_for_another_machine(self, machine, mirror):
        environment = Environment(machine, mirror, "uv")
        index.fill(mirror)
        with_gpus(machine, "8086", device="9a49")
        flags = ["--only=torch", "--python", environment.root]
        [step] = plan(machine, *flags, "--only=driver", LZ_SDK_MIRROR=None).json["steps"]
        assert step["status"] == "planned"
        assert UNSUPPORTED in step["summary"]
        assert UNSUPPORTED not in plan(machine, *flags, "--skip=gpu", LZ_SDK_MIRROR=None).out

    @pytest.mark.parametrize("other", ["56a0", "7d55", "ffff"])
    def test_nothing_is_said_beside_a_gpu_that_may_be_supported(self, machine, other):
        with_gpus(machine, "8086", "8086", device="9a49")
        write_tree(machine.folder / "pci/0000:02:00.0", {"device": f"0x{other}\n"})
        assert UNSUPPORTED not in plan(machine, "--only=loader").out


class TestASystemThatIsTooOld:
    def use_system(self, machine, system, device, glibc):
        """Return code for `before`. apt offers what that system's archive does."""
        name, version = system.split()
        write_tree(machine.folder, {"os-release": f"ID={name}\nVERSION_ID={version}\n"})
        offers = r"libze1:\n -\n Candidate: 1.8.12\nintel-opencl-icd:\n -\n Candidate: 22.43.24595"
        add_programs(machine, apt_get="", apt_cache=f"printf '{offers}'" * (name == "debian"))
        runtime.as_a_user_with_a_gpu(machine, device, "mount --bind os-release /etc/os-release")
        return f"import platform; platform.libc_ver = lambda: ('glibc', '{glibc}')"

    @pytest.mark.parametrize(
        ("system", "glibc", "device", "ways"),
        [
            ("debian 12", "2.36", "56a0", ["intel-opencl-icd", "Ubuntu 24.04", "25.13"]),
            ("debian 12", "2.36", "e20b", ["Ubuntu 24.04", "25.13"]),
            ("ubuntu 22.04", "2.35", "56a0", ["Ubuntu 24.04", "25.13"]),
            ("ubuntu 22.04", "2.35", "e223", ["Ubuntu 24.04"]),  # It needs driver 25.27.
        ],
    )
    def test_the_plan_names_only_what_works(self, machine, system, glibc, device, ways):
        before = self.use_system(machine, system, device, glibc)
        write_tree(machine.folder / "pci/0000:01:00.0", {"uevent": "DRIVER=xe\n"})
        done = plan(machine, "--only=loader", before=before)
        [step] = done.json["steps"]
        assert step["status"] == "skipped"
        assert TOO_OLD in step["summary"]
        assert (
            re.findall(r"intel-opencl-icd(?=`)|(?<=using )Ubuntu 24.04|25\.13", step["summary"])
            == ways
        )
        assert "compute-runtime/releases" not in done.out

    def test_an_old_loader_is_not_replaced_where_no_driver_can_follow(self, machine):
        before = self.use_system(machine, "debian 12", "e20b", "2.36")
        machine.set_loader("1.8.12")
        [step] = plan(machine, "--only=loader", before=before).json["steps"]
        assert step["status"] == "skipped"
        assert TOO_OLD in step["summary"]

    def test_root_on_debian_12_is_told_that_debians_driver_follows(self, machine):
        before = self.use_system(machine, "debian 12", "56a0", "2.36")
        mounts = f"{RENDER_NODE} && mount --bind os-release /etc/os-release"
        with_gpus(machine, "8086", device="56a0", more=mounts)
        [step] = plan(machine, "--only=loader", before=before).json["steps"]
        assert step["status"] == "planned"
        assert TOO_OLD in step["summary"]
        assert "distribution's own driver" in step["summary"]

    def test_a_newer_system_gets_the_driver(self, machine):
        before = self.use_system(machine, "ubuntu 24.04", "56a0", "2.39")
        [step] = plan(machine, "--only=loader", before=before).json["steps"]
        assert step["status"] == "planned"
        assert "too old" not in step["summary"]


class TestTorchForAnotherGpu:
    @pytest.mark.parametrize(("build", "vendor"), [("cu128", "10de"), ("rocm7.1", "1002")])
    def test_nothing_else_is_planned_and_the_recipe_is_silent(self, machine, build, vendor):
        add_torch(machine, f"2.12.0+{build}")
        with_gpus(machine, "8086", vendor)
        done = machine.cli("fix", "--yes", "--json")
        assert statuses(done) == {"torch-without-xpu": "skipped"}
        [sdk] = [check for check in done.json["checks"] if check["id"] == "sdk"]
        assert "fix --only sdk`" in sdk["fix"]
        [recipe] = blocks("An application's own set-up", "python")
        assert machine.py(recipe) == (0, "", "")
        assert not machine.cache.exists()

    @pytest.mark.parametrize(
        ("flags", "vendors", "is_planned"),
        [
            (["--only=sdk", "--only=torch"], ["10de"], True),
            (["--skip=gpu"], ["10de"], True),
            (["--skip=compiler"], ["10de"], False),
            (["--skip=compiler"], ["1002"], True),  # This torch is not for that GPU.
        ],
    )
    def test_what_asks_for_the_other_steps(self, machine, flags, vendors, is_planned):
        add_torch(machine, "2.12.0+cu128")
        with_gpus(machine, "8086", *vendors)
        assert ("sdk-missing" in statuses(plan(machine, *flags))) == is_planned


def test_a_container_without_the_gpu_device_is_the_next_step(machine):
    add_torch(machine, "2.13.0+cpu")
    with_gpus(machine, "8086", device="56a0")
    next_step = machine.cli("doctor", "--quick").out.partition("\nnext ")[2]
    assert "--device /dev/dri" in " ".join(next_step.split())
