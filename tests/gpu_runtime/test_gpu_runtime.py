"""`fix` gives torch a GPU runtime from the cache, for a user who is not root."""

import json
import os
import shutil
import signal
import sys
import threading
import zipfile
from pathlib import Path

import pytest
from support import rigs, runtime
from support.doctor import add_torch, doctor, quick, with_gpus
from support.driver import COMPILED
from support.helpers import shared_library
from support.index import statuses
from support.machine import SCRIPTS
from support.runtime import LIBRARIES, as_a_user_with_a_gpu, pack, pin, use_own_venv
from support.servers import Server, cut, status
from support.zips import sha256, write_tree

pytestmark = pytest.mark.linux
# Nothing executes on the driver, so the checks of values cannot pass.
GPU_CHECKS = ["--only=gpu", "--skip=kernel", "--skip=matrix-product"]
CHILDREN = """
import multiprocessing, subprocess, sys

def count():
    import torch
    print(torch.xpu.device_count(), flush=True)

if __name__ == "__main__":
    import torch
    for method in ("fork", "spawn"):
        child = multiprocessing.get_context(method).Process(target=count)
        child.start()
        child.join()
    subprocess.run([sys.executable, "-c", "import children; children.count()"])
"""
# Prints the file of the loader that each of torch's three names opens.
LOADER_FILES = """
import ctypes, os
for name in ("libze_loader.so.1", "libze_loader.so", "/usr/lib/x86_64-linux-gnu/libze_loader.so.1"):
    info = (ctypes.c_char_p * 4)()
    ctypes.CDLL(None).dladdr(ctypes.CDLL(name).zeInit, info)
    print(os.path.realpath(os.fsdecode(info[0])))
"""
LOADED = """
import json
paths = {line.split()[-1] for line in open("/proc/self/maps")}
print(json.dumps(sorted(path for path in paths if "/runtime-" in path)))
"""
# It sees a GPU if the process has a loader, as the real one would.
TORCH = """
import ctypes, os
class xpu:
    def device_count():
        exec(os.environ.get("IN_COUNT", ""))
        return int(ctypes.CDLL("libze_loader.so.1").zeInit(0) == 0)
    is_available = device_count
    get_device_capability = lambda index: {}
"""


@pytest.fixture
def server():
    with Server() as server:
        yield server


def fix(machine, *flags, **variables):
    return machine.cli("fix", *GPU_CHECKS, "--skip=opencl", "--json", *flags, **variables)


def find_state_file(venv):
    [state_file] = venv.glob("lib/python*/site-packages/.lz-sdk-gpu-runtime")
    return state_file


def list_loaded_after(machine, code, **variables):
    done = machine.py(f"{code}\n{LOADED}", **variables)
    return [Path(path).name for path in done.json], done.err


@pytest.mark.usefixtures("warm_torch")
class TestOnTheRealDriver:
    @pytest.fixture(autouse=True)
    def _payloads(self, machine, server):
        pin(machine, server, "loader", "1.28.2", [runtime.real_loader(machine.folder)])
        pin(machine, server, "driver", "22.43.24595.41", runtime.real_driver())
        as_a_user_with_a_gpu(machine)
        yield
        shutil.rmtree(machine.cache)

    def test_a_user_with_no_driver_and_no_root_gets_torch_compile(self, machine):
        machine.env["LD_LIBRARY_PATH"] = None
        assert machine.run(machine.python, "compile.py").code == 1
        done = machine.cli("fix", *GPU_CHECKS, "--yes", "--json")
        assert statuses(done) == {"loader-missing": "done"}, done.err
        assert done.code == 0

        assert machine.run(machine.python, "compile.py").out == COMPILED
        write_tree(machine.folder, {"children.py": CHILDREN})
        assert machine.run(machine.python, "children.py").out == "1\n" * 3
        folder = machine.cli("env", "--shell", "json").json["LIBRARY_PATH"]
        assert Path(folder, "libze_loader.so").resolve().is_relative_to(machine.cache)

        opencl = f"""
            import ctypes, torch
            count = ctypes.c_uint()
            opencl = ctypes.CDLL("{rigs.rig("opencl") / LIBRARIES}/libOpenCL.so.1")
            opencl.clGetPlatformIDs(0, None, ctypes.byref(count))
            maps = open("/proc/self/maps").read()
            print(count.value, "libocloc.so" in maps, "{rigs.rig("driver")}" in maps)
            print("memfd:level-zero" in maps)
        """
        assert machine.py(opencl).out == "1 True False\nFalse\n"
        older = rigs.rig("driver") / LIBRARIES / "intel-opencl/libigdrcl.so"
        vendors = write_tree(machine.folder / "vendors", {"intel.icd": str(older)})
        assert machine.py(opencl, OCL_ICD_VENDORS=vendors).out == "1 True False\nFalse\n"

    def test_over_debians_old_loader_all_three_names_give_the_new_one(self, machine, server):
        system = f"/{LIBRARIES}"
        layers = f"{rigs.rig('headers') / LIBRARIES}:{system}"
        as_a_user_with_a_gpu(machine, more=f"mount -t overlay -o lowerdir={layers} none {system}")
        machine.env["LD_LIBRARY_PATH"] = rigs.rig("driver") / LIBRARIES
        ask = "import torch; assert torch.xpu.is_available()"
        assert "undefined symbol: zesInit" in machine.py(ask).err

        assert statuses(fix(machine, "--yes")) == {"loader-old": "done"}
        assert server.paths() == ["/1.28.2/libze1_1_amd64.deb"]
        done = machine.py(f"{ask}; import compile\n{LOADER_FILES}")
        [loader] = machine.cache.glob("runtime-loader-*/lib/libze_loader.so.1.28.2")
        assert done.out == COMPILED + f"{loader}\n" * 3, done.err

    def test_with_ocloc_and_no_libze_dev_the_launchers_name_is_the_loader(self, machine):
        """This torch lacks the native launcher, so the test opens that name itself."""
        machine.env["PATH"] += f":{rigs.rig('driver')}/usr/bin"
        same = "ctypes.CDLL('libze_loader.so').zeInit, ctypes.CDLL('libze_loader.so.1').zeInit"
        check = f"import ctypes; print(len({{bytes(function) for function in ({same})}}))"
        assert machine.py(f"import compile; {check}").out == f"{COMPILED}1\n"
        control = machine.py(f"import torch, triton; {check}", LZ_SDK_DISABLE="1")
        assert "libze_loader.so: cannot open" in control.err

    def test_the_weekly_check_loads_each_build_and_names_one_that_is_incomplete(
        self, machine, server
    ):
        runtime.standin_loader(machine.folder / "old" / LIBRARIES, "1.8.12")
        pin(machine, server, "loader", "1.8.12", [pack(machine.folder / "old", "libze1")])
        script = rigs.ROOT / "scripts/check_gpu_runtime.py"
        done = machine.run(machine.python, script, LD_LIBRARY_PATH=None)
        assert "loader-1.28.2 loads" in done.out
        assert "driver-22.43.24595.41 loads" in done.out, done.err
        assert "zesInit" in done.err
        assert done.err.endswith("do not work: loader-1.8.12\n")
        assert done.code == 1

    def test_a_machine_that_works_is_left_alone(self, machine, server):
        machine.cli("fix", "--only=gpu", "--skip=kernel", "--yes")
        assert server.requests == []
        assert machine.cli("list", "--json").json["runtimes"] == []


@pytest.fixture
def standins(machine, server):
    """No loader and no driver on the machine, and small ones on the server."""
    folder = machine.folder
    runtime.standin_loader(folder / "loader" / LIBRARIES, "1.30.0")
    libraries = runtime.standin_driver(folder / "driver-payload/usr/local/lib")
    shared_library(libraries / "libigc-clang.so")  # It must never be loaded.
    pin(machine, server, "loader", "1.30.0", [pack(folder / "loader", "libze1")])
    pin(machine, server, "driver", "26.1.1", [pack(folder / "driver-payload", "driver", "xz")])
    add_torch(machine, "2.13.0+xpu", TORCH)
    as_a_user_with_a_gpu(machine)


@pytest.fixture
def in_use(machine, standins):
    assert statuses(fix(machine, "--yes")) == {"loader-missing": "done"}


ALL = ["libze_intel_gpu.so.1", "libzz_gmm.so.12", "libze_loader.so.1.30.0"]
LOADER = "/1.30.0/libze1_1_amd64.deb"


@pytest.mark.usefixtures("standins")
class TestThePlan:
    def test_it_gives_the_size_and_downloads_nothing(self, machine, server):
        [step] = fix(machine, "--dry-run").json["steps"]
        assert step["download_bytes"] == sum(map(len, server.routes.values()))
        assert "nothing outside the cache" in step["summary"]
        assert server.requests == []

    def assert_skipped(self, machine, server, expected, **variables):
        done = fix(machine, "--yes", **variables)
        assert statuses(done) == {"loader-missing": "skipped"}
        assert expected in done.json["steps"][0]["summary"]
        assert done.code == 1
        assert server.requests == []

    def test_the_step_is_skipped_if_glibc_is_too_old(self, machine, server):
        file = machine.own_copy() / "_gpu_runtime/packages.json"
        file.write_text(file.read_text().replace('"2.17"', '"2.99"'))
        self.assert_skipped(machine, server, "glibc 2.99")

    @pytest.mark.parametrize("uevent", ["PCI_CLASS=30000\n", "DRIVER=vfio-pci\n"])
    def test_the_step_is_skipped_if_the_gpu_has_no_intel_kernel_driver(
        self, machine, server, uevent
    ):
        write_tree(machine.folder / "pci/0000:01:00.0", {"uevent": uevent})
        self.assert_skipped(machine, server, "i915 or xe")

    def test_the_step_is_skipped_if_the_kernel_is_too_old(self, machine, server):
        machine.wrapper += [rigs.program("setarch"), "--uname-2.6"]
        self.assert_skipped(machine, server, "kernel 6.2 or newer")

    def test_the_step_is_skipped_without_access_to_the_render_node(self, machine, server):
        as_a_user_with_a_gpu(machine, more="chmod 0 /dev/dri/renderD128")
        self.assert_skipped(machine, server, "permission")
        with_gpus(machine, "8086", more="mount -t tmpfs none /dev && touch /dev/null")
        self.assert_skipped(machine, server, "--device /dev/dri")

    def test_the_step_is_skipped_if_repairs_are_off(self, machine, server):
        self.assert_skipped(machine, server, "LZ_SDK_REPAIR", LZ_SDK_REPAIR="0")

    def test_it_says_first_that_the_gpu_will_still_not_work(self, machine, mirror):
        mirror.publish("1.21.1")
        as_a_user_with_a_gpu(machine, more="chmod 0 /dev/dri/renderD128")
        plan = machine.cli("fix", "--only=gpu", "--only=sdk", "--dry-run").out
        assert "The GPU will still not work" in plan

    def test_the_newest_build_that_this_glibc_can_run_is_chosen(self, machine, server):
        pin(machine, server, "loader", "1.40.0", [("libze1_2_amd64.deb", b"")], glibc="2.99")
        pin(machine, server, "loader", "1.20.0", [("libze1_0_amd64.deb", b"")])
        assert fix(machine, "--yes").code == 0
        assert server.paths("libze1") == [LOADER]


@pytest.mark.usefixtures("standins")
class TestTheTestRun:
    def test_a_runtime_that_does_not_help_is_not_used(self, machine):
        tools = write_tree(machine.folder / "bin", {"apt-get": ""})
        (tools / "apt-get").chmod(0o755)
        write_tree(machine.folder, {"os-release": "ID=ubuntu\nVERSION_ID=24.04\n"})
        as_a_user_with_a_gpu(machine, more="mount --bind os-release /etc/os-release")
        done = fix(machine, "--yes", STANDIN_LOADER="fail", PATH=tools)
        assert statuses(done) == {"loader-missing": "failed"}
        assert "ppa:kobuk-team/intel-graphics" in done.err.rpartition("next ")[2]
        assert list_loaded_after(machine, "import torch") == ([], "")

    def test_the_step_fails_if_torch_still_sees_no_gpu(self, machine):
        done = fix(machine, "--yes", IN_COUNT="raise RuntimeError('no device for torch')")
        assert statuses(done) == {"loader-missing": "failed"}
        assert "torch still sees no GPU" in done.json["steps"][0]["summary"]
        assert list_loaded_after(machine, "import torch") == ([], "")

    def test_a_step_that_counted_on_a_later_one_fails_with_it(self, machine):
        old = runtime.standin_loader(machine.folder / "system", "1.16.1")
        machine.env["LD_LIBRARY_PATH"] = runtime.standin_driver(old)
        done = fix(machine, "--yes", IN_COUNT="raise RuntimeError('no device for torch')")
        loader, driver = done.json["steps"]
        assert driver["status"] == "failed"
        assert loader["status"] == "failed"
        assert "torch still sees no GPU" in loader["summary"]

    @pytest.fixture
    def system_driver(self, machine):
        folder = runtime.standin_loader(machine.folder / "system", "1.21.1")
        machine.env["LD_LIBRARY_PATH"] = runtime.standin_driver(folder)

    @pytest.mark.usefixtures("system_driver")
    def test_a_newer_loader_is_tried_where_torch_crashes(self, machine, server):
        crash = "'1.21.1' in open('/proc/self/maps').read(ctypes.CDLL('libze_loader.so.1') and -1)"
        done = fix(machine, "--yes", IN_COUNT=f"{crash} and os.abort()")
        assert statuses(done) == {"loader-old": "done"}
        assert server.paths() == [LOADER]

    def test_a_runtime_that_breaks_a_passing_check_is_not_used(self, machine):
        old = runtime.standin_loader(machine.folder / "system", "1.16.1")
        machine.env["LD_LIBRARY_PATH"] = runtime.standin_driver(old)
        done = fix(
            machine, "--yes", IN_COUNT="assert '1.30.0' not in open('/proc/self/maps').read()"
        )
        assert statuses(done) == {"loader-old": "failed"}
        assert "capabilities" in done.json["steps"][0]["summary"]


@pytest.mark.usefixtures("in_use")
class TestInUse:
    def test_only_an_import_of_torch_loads_it(self, machine):
        assert list_loaded_after(machine, "import torch") == (ALL, "")
        probe = "import importlib.util; importlib.util.find_spec('torch')"
        assert list_loaded_after(machine, probe) == ([], "")
        assert list_loaded_after(machine, "import torch", LZ_SDK_DISABLE="1") == ([], "")
        assert list_loaded_after(machine, "import torch", LZ_SDK_REPAIR="0") == ([], "")
        assert "LD_LIBRARY_PATH" not in machine.environ_after("import torch")

    def test_triton_and_activate_do_not_load_the_systems_loader_first(self, machine):
        machine.add_triton()
        machine.install("1.21.1")
        machine.env["LD_LIBRARY_PATH"] = runtime.standin_loader(machine.folder / "old", "1.16.1")
        code = "import triton, level_zero_sdk; level_zero_sdk.activate(); import torch"
        assert list_loaded_after(machine, code) == (ALL, "")

    def test_damage_that_keeps_size_and_time_fails_doctor_and_is_downloaded_again(
        self, machine, server
    ):
        [library] = machine.cache.glob("runtime-driver*/lib/libze_intel_gpu.so.1")
        intact, before = library.read_bytes(), library.stat()
        for flags in (GPU_CHECKS, ["--only=gpu-runtime"]):
            library.write_bytes(intact[:4096].ljust(len(intact), b"\0"))
            os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
            assert machine.py("import torch").code == -signal.SIGSEGV
            report = doctor(machine, "--only=gpu-runtime", "--only=torch")
            report.expect("gpu-runtime", "failure", str(library), "checksum")
            report.expect("torch", "ok")
            server.requests.clear()
            done = machine.cli("fix", *flags, "--skip=opencl", "--yes", "--json")
            assert list(statuses(done).values()) == ["done"]
            assert server.paths() == ["/26.1.1/driver_1_amd64.deb"]
            assert list_loaded_after(machine, "import torch") == (ALL, "")
            before = library.stat()

    def test_a_cache_that_becomes_noexec_is_named_as_the_cause(self, machine):
        noexec = "mount --bind cache cache && mount -o remount,bind,noexec cache"
        as_a_user_with_a_gpu(machine, more=noexec)
        loaded, warning = list_loaded_after(machine, "import torch")
        assert loaded == []
        assert "noexec" in warning
        quick(machine).expect("gpu-runtime", "warning", "noexec")
        done = fix(machine, "--yes")
        assert set(statuses(done).values()) == {"skipped"}
        assert all("noexec" in step["summary"] for step in done.json["steps"])
        assert done.code == 1

    @pytest.mark.parametrize("damage", ["zeroed", "gone", "state file"])
    def test_a_damaged_runtime_gives_one_warning_and_fix_replaces_it(self, machine, damage):
        [library] = machine.cache.glob("runtime-driver*/lib/libze_intel_gpu.so.1")
        if damage == "zeroed":
            library.write_bytes(bytes(library.stat().st_size))
        elif damage == "gone":
            library.unlink()
        else:
            find_state_file(machine.folder / "venv").write_text("")
        loaded, warning = list_loaded_after(machine, "import torch")
        assert loaded == []
        assert warning.count("level-zero-sdk: ") == 1
        assert warning.endswith(" fix\n")
        assert fix(machine, "--yes").code == 0
        assert list_loaded_after(machine, "import torch") == (ALL, "")

    def test_it_is_not_loaded_after_another_loader(self, machine):
        other = runtime.standin_loader(machine.folder / "other", "1.21.1") / "libze_loader.so.1"
        loaded, warning = list_loaded_after(
            machine, f"import ctypes; ctypes.CDLL('{other}'); import torch"
        )
        assert loaded == []
        assert "another libze_loader.so.1" in warning

    def test_doctor_and_list_show_it_and_only_clean_all_removes_it(self, machine):
        doctor(machine, *GPU_CHECKS).expect("gpu-runtime", "ok", "runtime-loader-1.30.0")
        quick(machine).expect("loader", "ok", "1.30.0")
        machine.cli("clean")
        runtimes = machine.cli("list", "--json").json["runtimes"]
        assert [each["chosen"] for each in runtimes] == [True, True]
        machine.cli("clean", "--all")
        assert list_loaded_after(machine, "import torch") == ([], "")

    def test_fix_stops_using_it_once_the_systems_driver_works(self, machine):
        folder = runtime.standin_loader(machine.folder / "system", "1.21.1")
        machine.env["LD_LIBRARY_PATH"] = runtime.standin_driver(folder)
        doctor(machine, *GPU_CHECKS).expect("gpu-runtime", "warning", "own driver now works")
        assert statuses(fix(machine, "--yes")) == {"gpu-runtime": "done"}
        assert list_loaded_after(machine, "import torch") == ([], "")


class TestItBelongsToItsEnvironment:
    def assert_loaded(self, machine):
        assert list_loaded_after(machine, "import torch") == (ALL, "")

    def assert_one_warning(self, machine):
        loaded, warning = list_loaded_after(machine, "import torch")
        assert loaded == []
        assert warning.count("level-zero-sdk: ") == 1
        assert warning.endswith(" fix\n")

    @pytest.mark.usefixtures("in_use")
    def test_it_follows_a_link_and_a_rename_but_not_a_new_venv(self, machine):
        (machine.folder / "link").symlink_to("venv")
        machine.python = machine.folder / "link/bin/python"
        self.assert_loaded(machine)
        (machine.folder / "venv").rename(machine.folder / "renamed")
        machine.python = machine.folder / "renamed/bin/python"
        self.assert_loaded(machine)
        use_own_venv(machine)
        assert list_loaded_after(machine, "import torch") == ([], "")

    @pytest.mark.usefixtures("standins")
    def test_fix_under_uv_run_with_is_for_the_projects_environment(self, machine):
        info = "extra-1.dist-info"
        with zipfile.ZipFile(machine.folder / "extra-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
        uv_run = [SCRIPTS / "uv", "run", "--offline", "--no-project", "--with", wheel.filename]
        uv_run += ["--python", machine.python, "python"]
        assert machine.run(*uv_run, "-c", "import sys; print(sys.prefix)").path.name != "venv"

        command = [*uv_run, "-m", "level_zero_sdk", "fix", *GPU_CHECKS, "--skip=opencl", "--json"]
        assert statuses(machine.run(*command, "--yes")) == {"loader-missing": "done"}
        assert len(machine.run(*uv_run, "-c", f"import torch\n{LOADED}").json) == len(ALL)
        self.assert_loaded(machine)

    @pytest.mark.usefixtures("in_use")
    def test_clean_elsewhere_keeps_it_and_clean_all_leaves_one_warning(self, machine):
        elsewhere = [sys.executable, "-m", "level_zero_sdk", "clean"]
        assert machine.run(*elsewhere).code == 0
        self.assert_loaded(machine)
        [library] = machine.cache.glob("runtime-driver*/lib/libzz_gmm.so.12")
        library.write_bytes(b"damaged")
        assert machine.run(*elsewhere).code == 0
        assert [each["part"] for each in machine.cli("list", "--json").json["runtimes"]] == [
            "loader"
        ]
        assert machine.run(*elsewhere, "--all").code == 0
        self.assert_one_warning(machine)

    @pytest.mark.usefixtures("standins")
    def test_a_read_only_environment_keeps_its_state_file_in_the_cache(self, machine):
        as_a_user_with_a_gpu(machine, more="mount --bind -o ro venv venv")
        (machine.folder / "link").symlink_to("venv")
        real, machine.python = machine.python, machine.folder / "link/bin/python"
        assert statuses(fix(machine, "--yes")) == {"loader-missing": "done"}
        machine.python = real
        self.assert_loaded(machine)
        assert machine.run(sys.executable, "-m", "level_zero_sdk", "clean", "--all").code == 0
        self.assert_one_warning(machine)

        shutil.rmtree(machine.folder / "venv")
        use_own_venv(machine)
        assert list_loaded_after(machine, "import torch") == ([], "")

    @pytest.mark.usefixtures("in_use")
    def test_it_can_be_turned_off_after_the_environment_became_read_only(self, machine):
        as_a_user_with_a_gpu(machine, more="mount --bind -o ro venv venv")
        self.assert_loaded(machine)
        assert machine.cli("clean", "--all").code == 0
        assert list_loaded_after(machine, "import torch") == ([], "")

    @pytest.mark.usefixtures("standins")
    def test_it_loads_and_links_from_a_cache_with_a_colon_in_its_path(self, machine):
        machine.env["LZ_SDK_CACHE"] = machine.folder / "a:b"
        assert statuses(fix(machine, "--yes")) == {"loader-missing": "done"}
        self.assert_loaded(machine)
        machine.install("1.30.0")
        [folder] = machine.cli("env", "--shell", "json").json["LIBRARY_PATH"].split(":")
        assert Path(folder, "libze_loader.so").resolve().is_relative_to(machine.folder / "a:b")

    @pytest.mark.usefixtures("in_use")
    def test_new_file_times_are_saved_by_an_import_but_not_by_doctor(self, machine):
        state_file = find_state_file(machine.folder / "venv")
        before = state_file.read_bytes()
        next(machine.cache.glob("runtime-driver*/lib/libzz_gmm.so.12")).touch()
        doctor(machine, "--only=capabilities").expect("capabilities", "ok")
        assert state_file.read_bytes() == before
        self.assert_loaded(machine)
        assert state_file.read_bytes() != before


@pytest.mark.usefixtures("standins")
class TestTheDownload:
    def assert_fails_then_succeeds(self, machine, expected, undo_cause):
        done = fix(machine, "--yes")
        assert statuses(done) == {"loader-missing": "failed"}
        assert expected in done.json["steps"][0]["summary"]
        assert list_loaded_after(machine, "import torch") == ([], "")
        undo_cause()
        assert fix(machine, "--yes").code == 0
        assert machine.leftovers() == []

    @pytest.mark.parametrize(
        ("route", "expected"), [(b"other bytes", "SHA-256"), (status(404), "404")]
    )
    def test_a_wrong_or_missing_file_fails_and_a_retry_succeeds(
        self, machine, server, route, expected
    ):
        good = dict(server.routes)
        server.routes[LOADER] = route
        self.assert_fails_then_succeeds(machine, expected, lambda: server.routes.update(good))

    @pytest.fixture
    def path(self, machine, server):
        """Pin a loader that is large enough to be cut, and give its path on the server."""
        write_tree(machine.folder / "loader", {"usr/share/padding": os.urandom(50_000)})
        pin(machine, server, "loader", "1.30.1", [pack(machine.folder / "loader", "libze1")])
        return LOADER.replace("1.30.0", "1.30.1")

    def test_an_interrupted_download_resumes(self, machine, server, path):
        server.routes[path] = [cut(server.routes[path], 8192), server.routes[path]]
        assert fix(machine, "--yes").code == 0
        assert server.ranges(path) == [None, "bytes=8192-"]

    def test_list_shows_a_partial_download_and_clean_removes_it(self, machine, server, path):
        server.routes[path] = [cut(server.routes[path], 8192), status(404)]
        assert fix(machine, "--yes").code == 1
        [kept] = machine.cli("list", "--json").json["payloads"]
        assert (kept["state"], kept["size"]) == ("partial", 8192)
        assert kept["path"] in machine.cli("clean", "--dry-run").out
        assert Path(kept["path"]).exists()
        assert machine.cli("clean").code == 0
        assert not Path(kept["path"]).exists()

    def test_a_full_disk_fails_and_a_retry_succeeds(self, machine):
        machine.cache.mkdir()
        as_a_user_with_a_gpu(machine, more="mount -t tmpfs -o size=16k none cache")
        self.assert_fails_then_succeeds(machine, "space", lambda: as_a_user_with_a_gpu(machine))

    def test_two_runs_after_a_kill_download_the_file_once(self, machine, server):
        content, asked = server.routes[LOADER], threading.Event()
        server.routes[LOADER] = [lambda _: (asked.set(), server.closing.wait(60)), content]
        command = [machine.python, "-m", "level_zero_sdk", "fix", *GPU_CHECKS, "--yes"]
        killed = machine.start(*command)
        assert asked.wait(60)
        os.kill(killed.pid, signal.SIGKILL)
        children = [machine.start(*command) for _ in range(2)]
        assert [machine.finish(child).code for child in children] == [0, 0]
        assert len(server.paths(LOADER)) == 2
        assert list_loaded_after(machine, "import torch") == (ALL, "")

    def test_a_folder_mirror_works_offline(self, machine, server):
        assert machine.cli("mirror", "share", "--gpu-runtime").code == 0
        server.routes.clear()
        assert fix(machine, "--yes", LZ_SDK_MIRROR="share", LZ_SDK_OFFLINE="1").code == 0

    def test_a_web_mirror_is_not_contacted_for_files_that_an_earlier_run_kept(
        self, machine, server
    ):
        driver = "/26.1.1/driver_1_amd64.deb"
        kept = {path.rpartition("/")[2]: server.routes[path] for path in (LOADER, driver)}
        write_tree(machine.cache / ".lz-sdk/runtime-payloads", kept)
        assert fix(machine, "--yes", LZ_SDK_MIRROR=server.url).code == 0
        assert server.requests == []


class TestRefreshingThePins:
    TOP = "https://github.com/oneapi-src/level-zero/releases/download"

    @pytest.fixture
    def refresh(self, machine, github):
        runtime.standin_driver(machine.folder / "tree/usr/lib")
        _, self.content = pack(machine.folder / "tree", "libze1")
        for version in ("1.30.0", "1.31.0"):
            names = [f"libze1_{version}+u{system}_amd64.deb" for system in ("22.04", "24.04")]
            assets = [{"name": name, "digest": f"sha256:{sha256(self.content)}"} for name in names]
            github.routes[f"{github.API}/tags/v{version}"] = json.dumps({"assets": assets}).encode()
            path = self.TOP.removeprefix("https://github.com")
            github.routes[f"{path}/v{version}/{names[1]}"] = self.content

        def refresh(checksum, *flags):
            url = f"{self.TOP}/v1.30.0/libze1_1.30.0+u24.04_amd64.deb"
            old = {"part": "loader", "version": "1.30.0", "glibc": "2.38"}
            file = machine.folder / "pins.json"
            file.write_text(json.dumps([{**old, "url": url, "sha256": checksum}]))
            script = rigs.ROOT / "scripts/refresh_gpu_runtime.py"
            return machine.run(machine.python, script, file, *flags), json.loads(file.read_text())

        return refresh

    def test_it_moves_a_pin_to_the_same_package_of_another_release(self, refresh):
        done, [pinned] = refresh("0" * 64, "--to", "oneapi-src/level-zero=v1.31.0")
        assert pinned["url"] == f"{self.TOP}/v1.31.0/libze1_1.31.0+u24.04_amd64.deb", done.err
        assert pinned["version"] == "1.31.0"
        assert pinned["sha256"] == sha256(self.content)
        assert pinned["size"] == len(self.content)

    def test_it_never_changes_the_checksum_of_the_same_file(self, refresh):
        done, [pinned] = refresh("0" * 64)
        assert done.code == 1
        assert "GitHub now gives" in done.err
        assert pinned["sha256"] == "0" * 64
