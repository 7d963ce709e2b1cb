"""`fix` tries a newer GPU runtime for any GPU failure that it might fix, and for no other."""

import pytest
from support import rigs, runtime
from support.doctor import add_torch, doctor, with_gpus
from support.driver import RENDER_NODE
from support.helpers import shared_library
from support.index import statuses
from support.servers import Server
from support.zips import write_tree

pytestmark = pytest.mark.linux
CHECKS = ["--only=devices", "--only=capabilities", "--only=gpu-runtime"]
# The loader lists as many GPUs as the driver counts.
LOADER = """
void *dlopen(const char *, int), *dlsym(void *, const char *);
int zeInit(int flags) { return 0; }
int zeDriverGet(int *count, void *drivers) { *count = 1; return 0; }
int zeDriverGetApiVersion(void *driver, int *version) { return 0; }
int zeDeviceGetProperties(void *device, void *properties) { return 0; }
int zeDeviceGet(void *driver, int *count, void *devices) {
    int (*gpus)(void) = dlsym(dlopen("libze_intel_gpu.so.1", 1), "gpus");
    *count = gpus();
    return 0;
}
"""
TORCH = """
import ctypes, os
class xpu:
    def device_count():
        exec(os.environ.get("IN_COUNT", ""))
        return ctypes.CDLL("libze_intel_gpu.so.1").gpus()
    is_available = device_count
    get_device_capability = lambda index: {}
"""
# The body of a driver's function that counts the GPUs.
WORKS = "return 2;"
ABORTS = "abort();"
MISSES_ONE = "return 1;"
ONE_AT_A_TIME = 'if (!getenv("ZE_AFFINITY_MASK")) abort(); return 1;'


def build(folder, name, release, code):
    """Build a library whose file has a release's name."""
    library = shared_library(folder / f"{name}.so.1", code)
    library.symlink_to(library.rename(folder / f"{name}.so.{release}").name)


def build_driver(folder, version, body):
    code = f'char *getenv(const char *); void abort(void); char version[] = "{version}";'
    release = f"1.6.{version.split('.')[2]}"
    build(folder, "libze_intel_gpu", release, f"{code} int gpus(void) {{ {body} }}")


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def set_up(machine, server):
    """Call it with the behavior of the system's driver and of the pinned one."""

    def set_up(system, pinned, version="25.09.32961", pin="26.35.39758.10"):
        machine.env["LD_LIBRARY_PATH"] = machine.folder / "system"
        build(machine.folder / "system", "libze_loader", "1.21.1", LOADER)
        build_driver(machine.folder / "system", version, system)
        build_driver(machine.folder / "driver/usr/lib", pin, pinned)
        package = runtime.pack(machine.folder / "driver", "driver")
        runtime.pin(machine, server, "driver", pin, [package])
        add_torch(machine, "2.13.0+xpu", TORCH)
        with_gpus(machine, "8086", "8086", more=RENDER_NODE)

    return set_up


def fix(machine, flag, **variables):
    return machine.cli("fix", *CHECKS, "--json", flag, **variables)


def count_gpus(machine):
    return machine.py("import torch; print(torch.xpu.device_count())").out


@pytest.mark.parametrize("fault", [ABORTS, MISSES_ONE, ONE_AT_A_TIME])
def test_a_newer_driver_that_fixes_the_fault_is_used_and_kept(machine, set_up, fault):
    set_up(fault, WORKS)
    done = fix(machine, "--yes")
    assert statuses(done) == {"no-device": "done"}, done.err
    assert done.code == 0
    assert count_gpus(machine) == "2\n"
    assert fix(machine, "--dry-run").json["steps"] == []


@pytest.mark.parametrize("fault", [MISSES_ONE, ONE_AT_A_TIME])
def test_a_newer_driver_with_the_same_fault_is_not_used(machine, set_up, fault):
    set_up(fault, fault)
    done = fix(machine, "--yes")
    assert statuses(done) == {"no-device": "failed"}, done.err
    assert done.code == 1
    doctor(machine, "--only=gpu-runtime").expect("gpu-runtime", "skipped")


def test_the_driver_follows_where_the_loader_alone_does_not_help(machine, server, set_up):
    set_up(ABORTS, WORKS)
    build(machine.folder / "loader/usr/lib", "libze_loader", "1.30.0", LOADER)
    package = runtime.pack(machine.folder / "loader", "libze1")
    runtime.pin(machine, server, "loader", "1.30.0", [package])
    [step] = fix(machine, "--yes").json["steps"]
    assert step["status"] == "done"
    assert step["download_bytes"] == sum(map(len, server.routes.values()))
    assert count_gpus(machine) == "2\n"


def test_a_newer_driver_is_planned_if_torch_works_on_one_gpu_at_a_time(machine, set_up):
    set_up(WORKS, WORKS)
    done = fix(machine, "--dry-run", IN_COUNT="os.environ['ZE_AFFINITY_MASK']")
    assert statuses(done) == {"device-crash": "planned"}
    assert "export ZE_AFFINITY_MASK=0" in done.out


def test_a_newer_driver_is_planned_if_the_driver_is_too_old_for_a_second_gpu(machine, set_up):
    set_up(MISSES_ONE, WORKS, version="23.43.27642")
    write_tree(machine.folder / "pci/0000:01:00.0", {"device": "0x3e92\n"})  # It is the listed one.
    assert statuses(fix(machine, "--dry-run")) == {"no-device": "planned"}


def test_the_same_release_is_not_tried(machine, set_up):
    set_up(ABORTS, WORKS, version="26.35.39758")
    assert fix(machine, "--dry-run").json["steps"] == []


def test_no_driver_is_planned_if_a_variable_hides_the_gpus(machine, set_up):
    set_up('return getenv("ZE_AFFINITY_MASK") ? 0 : 2;', WORKS)
    done = fix(machine, "--dry-run", ZE_AFFINITY_MASK="7")
    assert done.json["steps"] == []
    assert "unset ZE_AFFINITY_MASK" in done.out


def test_a_gpu_that_no_driver_would_list_is_not_missing(machine, set_up):
    set_up(MISSES_ONE, WORKS)
    doctor(machine, "--only=devices").expect("devices", "warning", "only 1 of 2")
    doctor(machine, "--only=devices", ZE_AFFINITY_MASK="0").expect("devices", "ok")
    for files in [
        {"uevent": "DRIVER=vfio-pci\n"},
        {"drm/renderD129": ""},  # The container was given only the other node.
        {"device": "0x3e92\n"},  # Gen9, which current drivers have dropped.
    ]:
        with_gpus(machine, "8086", "8086", more=RENDER_NODE)
        write_tree(machine.folder / "pci/0000:02:00.0", files)
        doctor(machine, "--only=devices").expect("devices", "ok")


def test_a_missing_by_path_folder_is_not_blamed_for_a_missing_gpu(machine, set_up):
    set_up(MISSES_ONE, WORKS)
    with_gpus(machine, "8086", "8086", more=f"{RENDER_NODE} && touch /dev/dri/renderD129")
    report = machine.cli("doctor", "--only=gpu-access", "--only=devices").out
    assert "gpu-access: /dev/dri/by-path is missing" in report
    assert "devices: The loader finds only 1 of 2" in report


def test_a_driver_from_apt_that_leaves_a_gpu_missing_is_not_done(machine, set_up):
    set_up(MISSES_ONE, MISSES_ONE, version="23.43.27642")
    install = f"{rigs.program('cp')} -P driver/usr/lib/* system"
    policy = r"intel-opencl-icd:\n  Installed: 23.43\n  Candidate: 26.35\n"
    scripts = {"apt-get": f"#!/bin/sh\n{install}\n", "apt-cache": f"#!/bin/sh\nprintf '{policy}'\n"}
    for script in write_tree(machine.folder / "bin", scripts).iterdir():
        script.chmod(0o755)
    [step, *_] = fix(machine, "--yes", PATH=machine.folder / "bin").json["steps"]
    assert step["commands"][-1] == ["apt-get", "install", "-y", "intel-opencl-icd"]
    assert step["status"] == "failed"
    assert "only 1 of 2" in step["summary"]
