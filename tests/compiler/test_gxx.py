"""The distribution's real g++, through real apt, where the machine's own is out of reach."""

import os
import shutil
import signal
import threading

import pytest
from support import rigs
from support.apt import apt_repository
from support.doctor import quick
from support.helpers import REAL, REAL_ARCH, REAL_SMALL, REAL_SPIRV, only, use_real_triton
from support.index import statuses
from support.machine import fast_clock
from support.zips import write_tree

pytestmark = pytest.mark.linux
HIDE = """
for d in /usr/lib/gcc /usr/include/c++ /usr/include/*/bits /usr/include/*/sys; do
    mount -t tmpfs none $d
done
for f in /usr/bin/*-gnu-as /usr/bin/*-gnu-ld.bfd /usr/include/stdio.h /usr/lib/*/crti.o \
    /usr/lib/*-linux-gnu/libc.so /usr/lib/*/libbfd-*.so /usr/lib/*/libisl.so.*.*; do
    mount --bind /dev/null $f
done
"""
LAUNCHER = """
source = driver.make_launcher({}, {0: "*fp32", 1: "i32"})
print(type(driver.compile_module_from_src(source, "__triton_launcher")).__name__)
"""
CHILD = """
import os, subprocess
print(os.environ["PATH"].split(":")[-1], os.environ["LD_LIBRARY_PATH"])
subprocess.run(["g++", "--version"], check=True, capture_output=True)
"""
INDUCTOR = """
import torch
function = torch.compile(lambda x: (x * 2 + 1).relu(), fullgraph=True)
print(function(torch.tensor([-1.0, 2.0])).tolist())
"""


@pytest.fixture
def repository(machine):
    """A slim container, as a user who is not root."""
    machine.cache = machine.env["LZ_SDK_CACHE"] = machine.folder / "my $cache"
    use_real_triton(machine)
    machine.env["PATH"] = only("apt-get", "dpkg", "dpkg-deb", "tar", into=machine.folder / "slim")
    machine.wrapper = [*rigs.with_mounts(HIDE), *rigs.works("unshare", "--map-user=54321")]
    with apt_repository(machine, rigs.rig("compiler")) as server:
        yield server
    shutil.rmtree(machine.cache)


def test_eight_cold_processes_download_once_and_then_no_network_is_needed(machine, repository):
    control = machine.py(REAL_SMALL, LZ_SDK_REPAIR="0", CC="/usr/bin/gcc", CXX="/usr/bin/g++")
    assert "CalledProcessError" in control.err
    children = [machine.start(machine.python, "-c", REAL_SMALL) for _ in range(8)]
    results = list(map(machine.finish, children))
    assert [done.out for done in results] == ["ArchParser\n"] * 8, results
    assert sum("Downloading a C++ compiler" in done.err for done in results) == 1
    packages = repository.paths(".deb")
    assert len(packages) == len(set(packages)) > 30

    [entry] = machine.cli("list", "--json").json["compilers"]
    machine.wrapper = [*rigs.works("unshare", "--map-root-user", "--net"), *machine.wrapper]
    done = machine.py(REAL_SPIRV + REAL_ARCH + LAUNCHER + CHILD, LZ_SDK_OFFLINE="1")
    path = f"{entry['path']}/bin {machine.env['LD_LIBRARY_PATH']}"
    assert done.out == f"SpirvUtils\nArchParser\nTritonLauncher\n{path}\n"
    assert "level-zero-sdk" not in done.err
    quick(machine).expect("compiler", "ok", entry["path"])
    for setting in ("LZ_SDK_COMPILER", "LZ_SDK_REPAIR"):
        done = machine.py(REAL_ARCH, TRITON_CACHE_DIR=setting, **{setting: "0"})
        assert "Failed to find C compiler" in done.err

    machine.cli("clean")
    assert "compiler-debian" in machine.cli("list").out
    machine.cli("clean", "--all")
    assert not os.path.exists(entry["path"])


def test_after_a_kill_fix_downloads_gxx_and_inductor_compiles_with_it(machine, repository):
    quick(machine).expect("compiler", "ok", "andled automatically")
    content, asked, killed = repository.routes["/20.deb"], threading.Event(), threading.Event()
    repository.routes["/20.deb"] = [lambda _: (asked.set(), killed.wait(60)), content]
    child = machine.start(machine.python, "-c", REAL_ARCH)
    assert asked.wait(120)
    child.send_signal(signal.SIGKILL)
    child.wait()
    killed.set()
    assert list(machine.cache.glob("compiler-*")) == []

    flags = ["--only=compiler", "--skip=spirv-utils", "--json"]
    done = machine.cli("fix", *flags, "--yes")
    assert statuses(done) == {"no-compiler": "done"}
    assert done.code == 0, done.out
    assert machine.leftovers() == []

    [program] = machine.cache.glob("compiler-*/usr/lib/gcc/*/*/cc1plus")
    program.chmod(0o644)
    assert machine.cli("list", "--json").json["compilers"][0]["state"] == "damaged"
    assert statuses(machine.cli("fix", *flags, "--yes")) == {"no-compiler": "done"}

    wrapper = machine.wrapper
    noexec = f"mount --bind '{machine.cache}' '{machine.cache}' && "
    noexec += f"mount -o remount,bind,noexec '{machine.cache}'"
    machine.wrapper = [*rigs.with_mounts(noexec), *wrapper]
    assert "mounted with noexec" in machine.cli("doctor", "--quick", "--json").out
    machine.wrapper = wrapper
    assert "has a colon" in machine.cli("doctor", "--quick", "--json", LZ_SDK_CACHE="a:b").out

    shutil.rmtree(machine.site / "torch")
    machine.env["PYTHONPATH"] += f":{rigs.packages('torch')}"
    quicker = {"TORCHINDUCTOR_VEC_ISA_OK": "0", "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0"}
    done = machine.py(INDUCTOR, COVERAGE_PROCESS_START=None, **quicker)
    assert done.out == "[0.0, 5.0]\n", done.err


@pytest.mark.parametrize(
    ("setting", "why"),
    [
        ({"LZ_SDK_COMPILER": "0"}, "turned off by LZ_SDK_COMPILER=0"),
        ({"LZ_SDK_OFFLINE": "1"}, "turned off by LZ_SDK_OFFLINE"),
        ({"LZ_SDK_MIRROR": "."}, "apt is not used, because LZ_SDK_MIRROR is set"),
        ({"LZ_SDK_REPAIR": "0"}, "Failed to find C compiler"),
        ({"CXX": "gone++"}, "Failed to find C compiler"),
        ({"CC": "gone"}, "C++ compiler"),
    ],
)
def test_these_settings_stop_the_download(machine, repository, setting, why):
    assert why in machine.py(REAL_ARCH, **setting).err
    assert repository.requests == []


def test_an_import_or_a_failed_download_leaves_no_compiler(machine, repository):
    assert machine.py(REAL) == (0, "", "")
    assert repository.requests == []
    repository.routes["/20.deb"] = b"another file"
    done = machine.py(REAL_ARCH)
    assert "could not be repaired automatically.\nCannot download g++" in done.err
    assert " apt-get install -y g++\n" in done.err
    assert list(machine.cache.glob("compiler-*")) == []


def test_without_apt_the_note_names_the_systems_own_command(machine, repository):
    folder = write_tree(machine.folder / "fedora", {"dnf": "", "sudo": ""})
    for program in folder.iterdir():
        program.chmod(0o755)
    assert "  sudo dnf install gcc-c++\n" in machine.py(REAL_ARCH, PATH=folder).err


def test_the_download_does_not_delay_another_environments_sdk(machine, repository):
    asked, go_on = threading.Event(), threading.Event()
    repository.routes["/20.deb"] = lambda _: (asked.set(), go_on.wait(60))
    machine.start(machine.python, "-c", REAL_ARCH)
    assert asked.wait(120)
    done = machine.cli("install", machine.add_zip("1.21.1"), before=fast_clock(300))
    go_on.set()
    assert done.code == 0, done.err


def test_a_disk_that_fills_during_unpacking_is_reported_as_full(machine, repository):
    small = f"mount -t tmpfs -o size=120m none '{machine.cache}'"
    machine.wrapper = [*rigs.with_mounts(small), *machine.wrapper]
    done = machine.cli("fix", "--only=no-compiler", "--yes", "--json")
    assert "Free some disk space" in done.json["steps"][0]["summary"]
    assert "connection" not in done.out
