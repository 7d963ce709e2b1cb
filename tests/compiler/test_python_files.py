"""Getting Python's headers: apt on Linux, and python.org's zips for a mirror."""

import json
import random
import shutil

import pytest
from support import rigs
from support.apt import make_package, routes_for
from support.helpers import LOADED, STANDIN, STANDIN_ALL, commands, use_standin
from support.machine import fast_clock
from support.servers import stall
from support.zips import make_zip, python_zip, read_tree, sha256, write_tree

THREADS = f"""{STANDIN}
import concurrent.futures
with concurrent.futures.ThreadPoolExecutor(8) as pool:
    print(*pool.map(lambda _: driver.utilities().shared_library.runtime(), range(8)))
"""
# Widens the moment in which, before Python 3.12, other threads find sysconfig's table half filled.
SLOW_SYSCONFIG = """
import sys, time
def delay(event, args):
    if event == "import" and args[0].startswith("_sysconfigdata"):
        time.sleep(0.5)
sys.addaudithook(delay)
"""


@pytest.mark.linux
class TestDebian:
    @pytest.fixture(autouse=True)
    def _standin(self, machine):
        use_standin(machine)

    def test_eight_threads_download_once(self, machine, debian_python):
        done = machine.py(SLOW_SYSCONFIG + THREADS, ONEAPI_ROOT=machine.folder)
        assert done.out == "8 " * 7 + "8\n", done.err
        assert done.err.count("\n") == 1, done.err
        assert len(debian_python.paths(".deb")) == 1

    def test_eight_processes_download_once(self, machine, debian_python):
        machine.env["ONEAPI_ROOT"] = machine.folder
        children = [machine.start(machine.python, "-c", STANDIN_ALL) for _ in range(8)]
        results = [machine.finish(child) for child in children]
        assert {done[:2] for done in results} == {LOADED[:2]}
        assert "".join(done.err for done in results).count("\n") == 1
        assert len(debian_python.paths(".deb")) == 1

    @pytest.mark.parametrize("name", ["LZ_SDK_OFFLINE", "LZ_SDK_MIRROR"])
    def test_the_settings_keep_apt_from_running(self, machine, debian_python, name):
        err = machine.py(STANDIN_ALL, **{name: "1"}).err
        assert "Python.h: No such file" in err
        assert name in err.partition("could not be repaired automatically.\n")[2].splitlines()[0]
        assert debian_python.requests == []

    def test_a_failure_is_not_tried_again(self, machine, debian_python):
        debian_python.routes.clear()
        assert "Cannot download libpython3.11-dev" in machine.py(STANDIN_ALL).err
        debian_python.requests.clear()
        assert "Cannot download libpython3.11-dev" in machine.py(STANDIN_ALL).err
        assert debian_python.requests == []

    def test_headers_that_the_compiler_is_told_of_need_nothing(self, machine, debian_python):
        mine = write_tree(machine.folder / "mine", {"Python.h": "", "pyconfig.h": ""})
        assert machine.py(STANDIN_ALL, CPATH=mine) == LOADED
        assert debian_python.requests == []
        assert "cache/python" not in str(commands(machine))

    def test_a_free_threaded_python_gets_its_own_pyconfig(self, machine, debian_python):
        """The package is laid out as deadsnakes' is: one file, and links to the other headers."""
        top = machine.folder / "nogil"
        include = top / "usr/include/python3.11t"
        write_tree(include, {"pyconfig.h": "#define WHOSE free_threaded"})
        (include / "Python.h").symlink_to("../python3.11/Python.h")
        (include / "gone.h").symlink_to("../python3.11/gone.h")
        packages = machine.folder / "packages"
        shutil.copytree(rigs.rig("python-dev"), packages)
        make_package(top, packages, "libpython3.11-nogil", "3.11.2-1")
        debian_python.routes.update(routes_for(packages))
        code = "import sysconfig; sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1\n" + STANDIN
        machine.py(code + "driver.compile_module_from_src('#include <Python.h>', 'launcher')")
        [folder] = machine.cache.glob("python-3.11.2t-*/include/python3.11t")
        assert sorted(path.name for path in folder.iterdir()) == ["Python.h", "pyconfig.h"]
        assert not (folder / "Python.h").is_symlink()
        assert f"-I{folder} " in commands(machine)[0]

    def test_doctor_says_what_will_be_repaired(self, machine, debian_python):
        def check(**variables):
            checks = machine.cli("doctor", "--json", **variables).json["checks"]
            assert "itself failed" not in str(checks)
            return {each["id"]: (each["status"], each["detail"]) for each in checks}

        before = check()
        assert before["python-dev"][0] == "ok"
        assert before["spirv-utils"][0] == "skipped"
        assert "handled automatically" in before["python-dev"][1].lower()
        assert check(LZ_SDK_REPAIR="0")["python-dev"][0] == "failure"
        assert "turned off by LZ_SDK_OFFLINE" in check(LZ_SDK_OFFLINE="1")["python-dev"][1]
        assert debian_python.requests == []
        machine.py(STANDIN_ALL)
        after = check(LZ_SDK_OFFLINE="1")
        assert after["python-dev"][0] == "ok"
        assert after["spirv-utils"][0] == "ok"


class TestMirror:
    TOP = "https://www.python.org/ftp/python"

    @pytest.fixture
    def python_org(self, github):
        """The index has two pages, in no order, with other kinds of build among them."""

        def build(name, content=None):
            path = f"/{name.split('-')[1].removesuffix('t')}/{name}"
            github.routes[f"/ftp/python{path}"] = content
            return {"url": self.TOP + path, "hash": {"sha256": sha256(content or b"").upper()}}

        first = [
            build("python-3.13.2-arm64.zip"),
            build("python-3.13.2t-amd64.zip", python_zip("3.13t")),
        ]
        second = [{"url": "https://other.example/python.3.10.11.nupkg"}]
        second += [build("python-3.13.2-amd64.zip", python_zip("3.13"))]
        second += [build("python-3.12.1-amd64.zip", make_zip({"python.exe": b""}))]
        second += [build("python-3.15.0rc1-amd64.zip", python_zip("3.15"))]
        pages = {
            "index-windows": {"versions": first, "next": "more.json"},
            "more": {"versions": second},
        }
        for name, page in pages.items():
            github.routes[f"/ftp/python/{name}.json"] = json.dumps(page).encode()
        return github

    def test_zips_are_added_under_their_own_names(self, machine, python_org):
        args = ["mirror", "out", "--python", "3.13.2", "--python", "3.13.2t"]
        zips = {f"python-3.13.2{t}-amd64.zip": python_zip(f"3.13{t}") for t in ("", "t")}
        for _ in range(2):
            assert machine.cli(*args).out.split() == [str(machine.folder / "out" / n) for n in zips]
        files = read_tree(machine.folder / "out")
        assert files["SHA256SUMS"].decode() == "".join(f"{sha256(zips[n])}  {n}\n" for n in zips)
        assert zips.items() < files.items()
        assert len(python_org.paths(".zip")) == 2
        copy = machine.cli("mirror", "copy", *args[2:4], LZ_SDK_MIRROR="out", LZ_SDK_OFFLINE="1")
        assert copy.path.read_bytes() == python_zip("3.13")

    @pytest.mark.parametrize(
        ("version", "message"),
        [
            ("3.13", "Use three numbers"),
            ("3.13.3", "Try 3.13.2. The headers of any patch release work"),
            ("3.10.11", "Use Python 3.11 or newer"),
            ("3.12.1", "is not a full Python"),
        ],
    )
    def test_an_unavailable_version_gives_a_clear_error(
        self, machine, python_org, version, message
    ):
        machine.cli("-q", "mirror", "out", "--python", version).refused(message)
        assert not (machine.folder / "out").exists()

    def test_a_prerelease_is_not_taken_for_the_final_release(self, machine, python_org):
        done = machine.cli("mirror", "out", "--python", "3.15.0rc1")
        assert done.path.read_bytes() == python_zip("3.15")
        machine.cli("-q", "mirror", "out", "--python", "3.15.0").refused(
            "There is no python-3.15.0-", "has released that version"
        )

    def test_offline_the_advice_is_not_the_one_for_sdks(self, machine):
        done = machine.cli("mirror", "out", "--python", "3.13.2", LZ_SDK_OFFLINE="1")
        done.refused("LZ_SDK_OFFLINE", f"copy it to {machine.folder / 'out'}")
        assert "lz-sdk install" not in done.err

    def test_a_bundled_checksum_is_enforced_without_the_index(self, machine, python_org):
        python_org.routes["/ftp/python/3.12.10/python-3.12.10-amd64.zip"] = python_zip("3.12")
        machine.cli("-q", "mirror", "out", "--python", "3.12.10").refused("expected 8649692de846")
        assert python_org.paths(".json") == []

    @pytest.mark.parametrize(
        ("length", "message"), [(65 << 20, "larger than 64 MB"), (9, "stalled")]
    )
    @pytest.mark.slow
    def test_size_and_time_are_bounded(self, machine, python_org, length, message):
        python_org.routes["/ftp/python/3.13.2/python-3.13.2-amd64.zip"] = stall(b"PK", length)
        done = machine.cli("-q", "mirror", "out", "--python", "3.13.2", before=fast_clock(7))
        done.refused(message)

    @pytest.mark.slow
    def test_a_mutated_index_gives_a_zip_or_a_message(self, machine, python_org):
        rng = random.Random(12)
        junk = [None, 7, "x", [], {}, [None], {"sha256": 7}]
        for _ in range(8):
            build = {"url": f"{self.TOP}/a.zip", "hash": {"sha256": "a"}}
            page = {"versions": [{**build, rng.choice(list(build)): rng.choice(junk)}]}
            page[rng.choice(["versions", "next", "other"])] = rng.choice(junk)
            python_org.routes["/ftp/python/index-windows.json"] = json.dumps(page).encode()
            machine.cli("-q", "mirror", "out", "--python", "3.13.2").refused("3.13.2")
