"""The steps that use the system's package manager, and those that download into the cache.

apt-cache is real. What would install something is a stand-in that records its arguments.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import index, rigs, runtime
from support.apt import apt_repository, make_package
from support.doctor import add_distribution, add_torch, doctor, quick, with_gpus
from support.helpers import only, shared_library
from support.index import Environment, statuses
from support.logs import BUILD, FAILURES
from support.machine import SCRIPTS
from support.windows import registry_values, standin
from support.zips import HEADER, write_tree

NEW = {"libze1": "1.28.2-1", "libze-intel-gpu1": "26.05.37020.3-1", "intel-opencl-icd": "26.05.1"}
IN_ONE = {"libze1": "1.21.1-1", "intel-opencl-icd": "25.09.32961.7-1"}
INTELS = {"level-zero": "1.21.1", "intel-level-zero-gpu": "1.6.32961", "intel-opencl-icd": "25.09"}
DEBIAN_12 = {"libze1": "1.8.12-1", "intel-opencl-icd": "22.43.24595.41-1"}
DEBIAN_13 = {"libze1": "1.20.6-1"}
UBUNTU_24 = {
    "libze1": "1.16.1-1",
    "libze-intel-gpu1": "23.43.27642.40",
    "intel-opencl-icd": "23.43",
}
RECORDER = """#!/bin/sh
case "$*" in *Dir::State::lists*) exec {real} "$@";; esac
echo "{name} $*" >> {log}
echo progress
case "$*" in *update) exit ${{UPDATE_CODE:-0}};; esac
eval "$INSTALL"
exit ${{INSTALL_CODE:-0}}
"""


def add_recorders(machine, *names):
    """apt-get itself is reached only to fill private lists."""
    log, real = machine.folder / "ran.log", rigs.program("apt-get")
    folder = only("apt-cache", "dpkg", into=machine.folder / "bin")
    for name in names:
        write_tree(folder, {name: RECORDER.format(name=name, log=log, real=real)})
        (folder / name).chmod(0o755)
    machine.env["PATH"] = f"{machine.env['PATH']}:{folder}"
    return lambda: log.read_text().splitlines() if log.exists() else []


def on_system(machine, name, version, device="e20b"):
    release = write_tree(machine.folder, {"os-release": f"ID={name}\nVERSION_ID={version}\n"})
    mount = f"mount --bind {release}/os-release /etc/os-release"
    with_gpus(machine, "8086", device=device, more=mount)


def as_ordinary_user(machine):
    machine.wrapper += rigs.works("unshare", "--map-user=54321")


@pytest.fixture
def repository(machine, request):
    names = getattr(request, "param", IN_ONE)
    for name, version in {"unrelated": "1", **names}.items():
        make_package(machine.folder / "trees" / name, machine.folder / "debs", name, version)
    with apt_repository(machine, machine.folder / "debs"):
        with_gpus(machine, "8086")
        yield names


@pytest.mark.linux
class TestApt:
    @pytest.mark.parametrize("repository", [NEW, IN_ONE, INTELS], indirect=True)
    def test_apts_own_names_are_used_in_a_container_with_no_lists(self, machine, repository):
        ran = add_recorders(machine, "apt-get", "sudo")
        on_system(machine, "debian", "sid")
        quick(machine).expect("loader", "failure", "8086:e20b (Battlemage)", "`lz-sdk fix`")
        done = machine.cli("fix", "--only", "loader", "--yes", "--json", UPDATE_CODE=100)
        assert statuses(done) == {"loader-missing": "failed"}  # The stand-in installs nothing.
        assert "the loader check still finds" in done.json["steps"][0]["summary"]
        assert ran() == ["apt-get update", f"apt-get install -y {' '.join(repository)}"]
        assert "progress" in done.err
        assert "lz-sdk fix" not in done.err.rpartition("failed ")[2]
        assert done.code == 1

    @pytest.mark.usefixtures("repository")
    def test_an_ordinary_user_gets_sudo_and_a_failure_is_reported(self, machine):
        ran = add_recorders(machine, "apt-get", "sudo")
        as_ordinary_user(machine)
        done = machine.cli("fix", "--only", "loader", "--yes", "--json", INSTALL_CODE=100)
        assert statuses(done) == {"loader-missing": "failed"}
        assert ran()[1] == "sudo apt-get install -y libze1 intel-opencl-icd"

    @pytest.mark.usefixtures("repository")
    def test_without_sudo_an_administrator_is_asked(self, machine):
        rigs.tool("apt-get", "update", env={"APT_CONFIG": str(machine.env["APT_CONFIG"])})
        ran = add_recorders(machine, "apt-get")
        as_ordinary_user(machine)
        quick(machine).expect("loader", "failure", "an administrator must run", "-y libze1 intel")
        assert statuses(machine.cli("fix", "--only=loader", "--yes", "--json")) == {
            "loader-missing": "skipped"
        }
        assert ran() == []

    @pytest.mark.parametrize(
        ("repository", "system", "device", "words"),
        [
            (DEBIAN_12, "debian 12", "56a0", "loader 1.8.12 is too old"),
            (DEBIAN_12, "debian 12", "e20b", "driver 24.31.30508 or newer"),
            (DEBIAN_13, "debian 13", "56a0", "apt does not have libze-intel-gpu1"),
            ({}, "ubuntu 22.04", "56a0", "apt does not have libze1"),
        ],
        indirect=["repository"],
    )
    def test_apt_is_not_used_if_its_packages_are_too_old_or_missing(
        self, machine, repository, system, device, words
    ):
        ran = add_recorders(machine, "apt-get")
        on_system(machine, *system.split(), device)
        [step] = machine.cli("fix", "--only", "loader", "--yes", "--json").json["steps"]
        assert step["status"] == "skipped"
        assert words in step["summary"]
        assert "/releases" in step["summary"]
        assert ran() == []

    @pytest.mark.parametrize("repository", [UBUNTU_24], indirect=True)
    @pytest.mark.parametrize("device", ["e20b", "56a0"])
    def test_intels_ppa_is_advice_where_ubuntus_own_is_too_old(self, machine, repository, device):
        ran = add_recorders(machine, "apt-get")
        on_system(machine, "ubuntu", "24.04", device)
        [step] = machine.cli("fix", "--only", "loader", "--yes", "--json").json["steps"]
        assert "`add-apt-repository -y ppa:kobuk-team/intel-graphics`" in step["summary"]
        assert "loader 1.16.1 is too old" in step["summary"]
        assert ran() == []

    @pytest.mark.usefixtures("repository")
    def test_the_gpu_runtime_is_used_if_sudo_is_refused(self, machine, mirror):
        add_recorders(machine, "apt-get", "sudo")
        runtime.standin_loader(machine.folder / "payload/usr/lib", "1.30.0")
        loader = runtime.pack(machine.folder / "payload", "libze1")
        runtime.pin(machine, mirror, "loader", "1.30.0", [loader])
        runtime.as_a_user_with_a_gpu(machine)
        done = machine.cli("fix", "--only=loader", "--yes", "--json", INSTALL_CODE=1)
        assert [step["status"] for step in done.json["steps"]] == ["failed", "done"]
        assert done.code == 0

    @pytest.mark.usefixtures("repository")
    def test_no_driver_is_planned_for_a_legacy_gpu(self, machine):
        add_recorders(machine, "apt-get")
        on_system(machine, "debian", "sid", "3e92")
        quick(machine).expect("loader", "failure", "(Gen9)", "needs Intel Arc")

    @pytest.mark.usefixtures("repository")
    def test_system_packages_are_installed_before_torch(self, machine, mirror):
        add_recorders(machine, "apt-get")
        environment = Environment(machine, mirror, "uv")
        index.fill(mirror)
        words = ["--only=torch", "--only=loader", "--python", environment.root]
        done = machine.cli("fix", "--dry-run", "--json", *words, LZ_SDK_MIRROR=None)
        assert list(statuses(done)) == ["loader-missing", "torch-without-xpu"]

    @pytest.mark.usefixtures("repository")
    def test_offline_with_no_lists_the_step_is_not_called_done(self, machine):
        ran = add_recorders(machine, "apt-get")
        on_system(machine, "debian", "sid")
        done = machine.cli("fix", "--only", "loader", "--yes", "--json", LZ_SDK_OFFLINE="1")
        assert statuses(done) == {"loader-missing": "skipped"}
        assert "`apt-get update`" in done.json["steps"][0]["summary"]
        assert ran() == []

    def test_no_driver_is_planned_without_an_intel_gpu(self, machine):
        add_recorders(machine, "apt-get")
        with_gpus(machine, "10de")
        assert machine.cli("fix", "--only", "gpu", "--yes", "--json").json["steps"] == []
        machine.env["LD_LIBRARY_PATH"] = rigs.rig("loader") / "lib"
        assert machine.cli("fix", "--only", "gpu", "--yes", "--json").json["steps"] == []
        doctor(machine).expect("devices", "failure", "has no Intel GPU", "Use a machine")

    @pytest.mark.usefixtures("repository")
    def test_the_driver_is_installed_only_if_its_library_does_not_load(self, machine):
        ran = add_recorders(machine, "apt-get")
        machine.env["LD_LIBRARY_PATH"] = rigs.rig("loader") / "lib"
        done = machine.cli("fix", "--only", "devices", "--yes", "--json")
        assert statuses(done) == {"no-device": "failed"}
        assert ran()[1] == "apt-get install -y intel-opencl-icd"
        library = shared_library(machine.folder / "driver/libze_intel_gpu.so.1")
        machine.env["LD_LIBRARY_PATH"] = f"{machine.env['LD_LIBRARY_PATH']}:{library.parent}"
        assert machine.cli("fix", "--only", "devices", "--yes", "--json").json["steps"] == []

    @pytest.mark.usefixtures("repository")
    def test_the_opencl_driver_is_installed_and_mesas_gives_a_warning(self, machine):
        ran = add_recorders(machine, "apt-get")
        machine.set_loader("1.21.1")
        vendors = machine.env["OCL_ICD_VENDORS"] = machine.folder / "vendors"
        install = f"/bin/mkdir {vendors}; echo libigdrcl.so > {vendors}/intel.icd"
        done = machine.cli("fix", "--only", "opencl", "--yes", "--json", INSTALL=install)
        assert statuses(done) == {"opencl-missing": "done"}
        assert ran()[1] == "apt-get install -y intel-opencl-icd"
        write_tree(vendors, {"intel.icd": "/usr/lib/intel-opencl/libigdrcl.so\n"})
        quick(machine).expect("opencl", "ok")
        write_tree(vendors, {"rusticl.icd": "libRusticlOpenCL.so.1\n"})
        quick(machine).expect("opencl", "warning", "Mesa", "ONEAPI_DEVICE_SELECTOR=level_zero:0")
        quick(machine, ONEAPI_DEVICE_SELECTOR="level_zero:0").expect("opencl", "ok")

    @pytest.mark.parametrize(
        ("program", "command"), [("dnf", "dnf install gcc-c++"), ("pacman", "pacman -S gcc")]
    )
    def test_a_system_without_apt_gets_advice_for_its_package_manager(
        self, machine, program, command
    ):
        add_recorders(machine, program)
        with_gpus(machine, "8086")
        report = quick(machine)
        report.expect("compiler", "failure", f"`{command}`")
        report.expect("loader", "failure", "install Intel's GPU packages")


@pytest.mark.linux
def test_every_printed_command_that_can_run_here_works(machine):
    """apt's are simulated against the machine's lists. Ours are parsed, and a shell's are run."""
    machine.env["PATH"] = only("apt-get", "apt-cache", "dpkg", into=machine.folder / "bin")
    add_torch(machine, "2.13.0+xpu")
    with_gpus(machine, "8086")
    report = doctor(machine, LZ_SDK_REPAIR="0")
    advice = [check["fix"] or "" for check in report.values()]
    logs = [BUILD + log for logs in FAILURES.values() for log in logs]
    code = "import level_zero_sdk as lz, json, sys\n"
    code += "print(json.dumps([f.fix for log in json.load(sys.stdin) for f in lz.explain(log)]))"
    advice += machine.py(code, stdin=json.dumps(logs).encode()).json
    commands = {command for text in advice for command in re.findall("`(.*?)`", text)}
    pasted, packages = set(), set()
    for command in commands:
        program, *words = shlex.split(command)
        program = program.removeprefix(f"{SCRIPTS}/")
        if program == "apt-get" and words[0] == "install":
            packages.update(words[2:])
        elif program == "lz-sdk" and words[0] != "run":
            assert machine.cli(*words, "--help").code == 0, command
        elif program in ("export", "unset"):
            assert machine.run("/bin/sh", "-c", command) == (0, "", "")
        else:
            assert program not in ("apt", "pip", "uv", "sudo"), command
            continue
        pasted.add(program)
    rigs.tool("apt-get", "--simulate", "install", "-y", *packages)
    assert pasted == {"apt-get", "lz-sdk", "export"}
    assert "apt-get install -y g++" in commands


class TestDownloads:
    def test_a_missing_or_damaged_sdk_is_downloaded(self, machine, mirror):
        mirror.publish("1.21.1")
        assert statuses(machine.cli("fix", "--only=sdk", "--json")) == {"sdk-missing": "planned"}
        assert mirror.requests == []
        done = machine.cli("fix", "--only=sdk", "--yes", "--json")
        assert statuses(done) == {"sdk-missing": "done"}
        assert done.code == 0
        assert "nothing for `lz-sdk fix` to do" in machine.cli("fix", "--only=sdk").out
        header = machine.entries()[0] / HEADER
        header.write_bytes(header.read_bytes().upper())
        assert machine.cli("fix", "--only=sdk", "--yes").code == 0
        assert b"release" in header.read_bytes()

    def test_a_failed_download_says_why(self, machine, mirror):
        done = machine.cli("fix", "--only=sdk", "--yes")
        assert done.code == 1
        assert re.search("failed +sdk-missing: .*Cannot get", " ".join(done.out.split()))

    @pytest.mark.linux
    def test_pythons_headers_are_downloaded(self, machine, debian_python):
        done = machine.cli("fix", "--only=python-dev", "--yes", "--json")
        assert statuses(done) == {"python-dev-files": "done"}
        assert len(machine.cli("list", "--json").json["python_headers"]) == 1
        assert machine.cli("fix", "--only=python-dev", "--json").json["steps"] == []


@pytest.fixture
def winget(machine):
    """It records its arguments, and ends with the code in WINGET_CODE."""
    script = '@echo %*>> "%~dp0winget.log"\r\n@exit /b %WINGET_CODE%\r\n'
    folder = write_tree(machine.folder / "winget", {"winget.cmd": script})
    machine.env.update(PATH=f"{machine.env['PATH']};{folder}", WINGET_CODE=0)
    return folder / "winget.log"


@pytest.fixture
def system_runtime():
    """Call it with a version to put that msvcp140.dll in System32."""
    target = Path("C:/Windows/System32/msvcp140.dll")
    wines = target.rename(target.with_suffix(".kept"))
    yield lambda version: shutil.copy(standin(f"{version}.dll"), target)
    wines.replace(target)


def with_base(machine):
    """Code after which Python seems to come from `my conda`. The real one has a new copy."""
    return f"""
        import sys, level_zero_sdk._cli.fix
        sys.base_prefix = {str(machine.folder / "my conda")!r}
        sys._base_executable = sys.base_prefix + "/python.exe"
    """


@pytest.mark.wine
class TestWindows:
    @pytest.mark.parametrize(
        ("code", "status", "words"),
        [
            (0x8A150109, "failed", "Restart Windows"),
            (0x8A15002B, "failed", "it is already installed"),
            (0x8A150006, "failed", "declined"),
        ],
    )
    def test_wingets_exit_codes_are_explained(
        self, machine, winget, system_runtime, code, status, words
    ):
        system_runtime("14.29.30153")
        add_torch(machine, "2.9.1+xpu")
        machine.env["WINGET_CODE"] = code - (1 << 32)
        done = machine.cli(
            "fix", "--only=msvc-runtime", "--yes", "--json", before=with_base(machine)
        )
        assert statuses(done) == {"msvc-runtime": status}
        assert words in done.json["steps"][0]["summary"]

    def test_a_missing_openmp_library_is_a_warning(self, machine, system_runtime):
        system_runtime("14.44.35211")
        add_torch(machine, "2.9.1+xpu")
        library = Path("C:/Windows/System32/vcomp140.dll")
        hidden = library.rename(library.with_suffix(".kept"))
        try:
            report = self.check(machine)
        finally:
            hidden.replace(library)
        report.expect("msvc-runtime", "warning", "vcomp140.dll", "needs an administrator")

    def check(self, machine):
        return quick(machine, "--only", "msvc-runtime", before=with_base(machine))

    def test_an_old_runtime_in_system32_is_updated_with_winget(
        self, machine, winget, system_runtime
    ):
        system_runtime("14.29.30153")
        add_torch(machine, "2.8.0+xpu")
        self.check(machine).expect("msvc-runtime", "ok", "14.29.30153")
        add_torch(machine, "2.9.1+xpu")
        self.check(machine).expect("msvc-runtime", "failure", "System32", "lz-sdk fix")
        done = machine.cli(
            "fix", "--only", "msvc-runtime", "--yes", "--json", before=with_base(machine)
        )
        assert statuses(done) == {"msvc-runtime": "failed"}  # The stand-in installs nothing.
        assert "--id Microsoft.VCRedist.2015+.x64 -e" in winget.read_text()
        system_runtime("14.44.35211")
        self.check(machine).expect("msvc-runtime", "ok", "14.44.35211")

    def test_the_real_runtime_next_to_this_python_is_found(self, machine):
        add_torch(machine, "2.9.1+xpu")
        detail = quick(machine, "--only", "msvc-runtime")["msvc-runtime"]["detail"]
        assert re.search(r"torch\. \S+python.msvcp140.dll is version 14\.[4-9]\d\.\d+\.", detail)

    def test_gpus_are_read_from_the_registry(self, machine):
        top = r"SYSTEM\CurrentControlSet\Enum\PCI"
        for vendor, words in [("10DE", "has no Intel GPU"), ("8086", "Intel GPU 8086:e20b")]:
            model = f"VEN_{vendor}&DEV_E20B"
            with registry_values(rf"{model}\1", top, HardwareID=rf"PCI\{model}&CC_030000"):
                quick(machine, "--only", "driver").expect("driver", "failure", words)

    def test_a_packages_copy_is_a_warning(self, machine, system_runtime):
        system_runtime("14.44.35211")
        add_torch(machine, "2.9.1+xpu")
        old = standin("14.29.30153.dll").read_bytes()
        add_distribution(machine, "renamed", "1", {"renamed.libs/msvcp140-0a1b.dll": old})
        self.check(machine).expect("msvc-runtime", "ok")
        add_distribution(machine, "PyQt5-Qt5", "5.15.2", {"PyQt5/Qt5/bin/MSVCP140.dll": old})
        self.check(machine).expect("msvc-runtime", "warning", "import torch before PyQt5-Qt5")

    def test_a_copy_next_to_condas_python_is_updated_with_conda(
        self, machine, winget, system_runtime
    ):
        system_runtime("14.44.35211")
        add_torch(machine, "2.9.1+xpu")
        files = {"conda-meta/vc14_runtime-14.29.json": "{}"}
        base = write_tree(machine.folder / "my conda", files)
        shutil.copy(standin("14.29.30153.dll"), base / "msvcp140.dll")
        report = self.check(machine)
        command = f'`conda install --prefix "{base}" "vc14_runtime>=14.40"`'
        report.expect("msvc-runtime", "failure", "loads version 14.29.30153", command)
        assert "lz-sdk fix" not in report["msvc-runtime"]["fix"]
