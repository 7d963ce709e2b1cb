import sys
from pathlib import Path

import platformdirs
import pytest
from support.machine import DUMP, VARIABLES, WINDOWS
from support.rigs import ROOT
from support.zips import release_in, write_tree

import _level_zero_sdk_hook as hook

UNMEASURED = {"COVERAGE_PROCESS_START": None}  # coverage imports modules and writes files.
HEAVY = {"requests", "filelock", "tqdm", "zipfile", "ssl", "packaging"}
WATCH = """
import os, sys
def watch(event, args):
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event.startswith(("socket.", "subprocess.", "os.mkdir", "os.re", "os.sym")):
        print("FORBIDDEN", event, args, file=sys.stderr)
sys.dont_write_bytecode = True
sys.addaudithook(watch)
"""


def test_the_pth_line_never_changes():
    line = "import _level_zero_sdk_hook; _level_zero_sdk_hook.install()"
    assert (ROOT / "hooks/level_zero_sdk.pth").read_text().splitlines() == [line]


@pytest.mark.portable
def test_importing_intels_triton_downloads_and_the_next_start_exports(machine, mirror):
    mirror.publish("1.21.1")
    machine.add_triton()
    assert not set(VARIABLES) & set(machine.environ_after())
    done = machine.import_triton()
    assert release_in(done.path) == "1.21.1"
    url = f"{mirror.url}/level-zero-win-sdk-1.21.1.zip"
    assert done.err == f"level-zero-sdk: Downloading the Level Zero SDK ({url})\n"
    environ = machine.environ_after()
    assert [environ[name] for name in VARIABLES] == [str(done.path)] * 2
    assert len(mirror.paths(".zip")) == 1


@pytest.mark.linux
@pytest.mark.parametrize("home", ["{folder}/home", "{folder}/home/", "", "relative", None])
@pytest.mark.parametrize("xdg", [None, "", " ", "relative", "{folder}/x", " {folder}/x", "/x "])
def test_the_hook_and_platformdirs_agree(monkeypatch, tmp_path, home, xdg):
    monkeypatch.delenv("LZ_SDK_CACHE", raising=False)
    for name, value in {"HOME": home, "XDG_CACHE_HOME": xdg}.items():
        monkeypatch.delenv(name, raising=False)
        if value is not None:
            monkeypatch.setenv(name, value.format(folder=tmp_path))
    assert Path(hook.cache_folder()) == platformdirs.user_cache_path("level-zero-sdk")


@pytest.mark.linux
@pytest.mark.parametrize(("xdg", "base"), [("relative", "home/.cache"), ("{}/x ", "x ")])
def test_the_hook_finds_the_default_cache(machine, xdg, base):
    machine.env.update(LZ_SDK_CACHE=None, XDG_CACHE_HOME=xdg.format(machine.folder))
    root = machine.install("1.21.1")
    assert root.parent == machine.folder / base / "level-zero-sdk"
    assert machine.environ_after()["ZE_PATH"] == str(root)


@pytest.mark.wine
@pytest.mark.parametrize("variable", ["moved", None])
def test_the_hook_exports_even_if_localappdata_is_not_the_known_folder(machine, variable):
    machine.env.update(LZ_SDK_CACHE=None, LOCALAPPDATA=variable and machine.folder / variable)
    root = machine.install("1.21.1")
    assert root.parent == platformdirs.user_cache_path("level-zero-sdk", appauthor=False)
    assert machine.environ_after()["ZE_PATH"] == str(root)
    machine.cli("clean", "--all")


@pytest.mark.parametrize(
    ("backend", "code"),
    [
        ("nvidia", "import triton"),
        ("amd", "import triton.backends.amd"),
        ("intel", "import importlib.util; assert importlib.util.find_spec('triton')"),
        ("intel", "import json, email"),
    ],
)
def test_other_imports_do_not_trigger_the_activation(machine, mirror, backend, code):
    machine.add_triton(backend)
    done = machine.py(f"{WATCH}{code}\nprint('level_zero_sdk' in sys.modules)", **UNMEASURED)
    assert done == (0, "False\n", "")
    assert mirror.requests == []
    assert not machine.cache.exists()


def test_find_spec_does_not_trigger_the_activation(machine, mirror):
    machine.add_triton()
    (machine.site / "triton/__init__.py").write_text("")
    code = """
        import importlib.util
        print(importlib.util.find_spec("triton.backends").loader.is_package("triton.backends"))
    """
    assert machine.py(code) == (0, "True\n", "")
    assert mirror.requests == []


def test_a_triton_without_backends_fails_as_it_would(machine):
    write_tree(machine.site, {"triton/__init__.py": "import triton.backends"})
    assert "No module named 'triton.backends'" in machine.py("import triton").err


@pytest.mark.portable
def test_a_start_loads_the_hook_and_nothing_else(machine):
    machine.install("1.21.1")
    code = """if True:
        import sys, os, site
        sys.path.append(sys.argv[1])
        before = set(sys.modules)
        import _level_zero_sdk_hook
        sys.prefix = sys.argv[2]
        _level_zero_sdk_hook.install()
        print(*set(sys.modules) - before, "ZE_PATH" in os.environ)
    """
    folder = hook.__file__.rpartition("_level")[0]
    done = machine.run(machine.python, "-S", "-c", code, folder, sys.prefix)
    assert done == (0, "_level_zero_sdk_hook True\n", "")


@pytest.mark.portable
def test_a_warm_activation_is_light(machine):
    machine.add_triton()
    if not WINDOWS:
        machine.set_loader("1.21.1")
    machine.install("1.21.1")
    machine.import_triton()
    done = machine.py(f"{WATCH}import triton; print(*{HEAVY} & set(sys.modules))", **UNMEASURED)
    assert done == (0, "\n", "")


@pytest.mark.linux
def test_a_warm_activation_imports_no_download_or_build_code(machine):
    machine.add_triton()
    machine.install("1.21.1")
    compiler = write_tree(machine.folder / "bin", {"g++": ""}) / "g++"
    compiler.chmod(0o755)
    done = machine.py("import sys, triton; print(*sys.modules)", PATH=compiler.parent)
    ours = {name.removeprefix("level_zero_sdk.") for name in done.out.split()}
    assert "_triton.patch" in ours
    assert not ours & {"_download", "_cli", "_doctor", "_explain", "_triton.job", "_compiler"}


def test_warm_path_and_a_bare_import_are_light(machine):
    machine.install("1.21.1")
    show = f"{WATCH}import atexit; atexit.register(lambda: print(*sys.modules))\n"
    modules = set(machine.cli("path", before=show, **UNMEASURED).out.split())
    assert "level_zero_sdk._sdk.search" in modules
    assert not modules & HEAVY
    done = machine.py(show + "import level_zero_sdk", **UNMEASURED)
    assert not set(done.out.split()) & {
        *HEAVY,
        "level_zero_sdk._triton",
        "level_zero_sdk._explain",
    }
    assert done.err == ""


def test_the_finder_is_armed_once_stays_and_leaves_no_trace(machine):
    machine.add_triton()
    machine.install("1.21.1")
    code = """
        import sys
        before = list(sys.meta_path)
        import triton
        module = triton.backends
        print(sum("_level_zero" in repr(f) for f in sys.meta_path), sys.meta_path == before)
        print(type(module.__loader__).__name__, module.__spec__.loader is module.__loader__)
    """
    assert machine.py(code).out == "1 True\nSourceFileLoader True\n"


def test_the_hook_works_beside_another_that_asks_every_finder(machine):
    machine.add_triton()
    root = machine.install("1.21.1")
    other = """
        import sys
        class Other:
            def find_spec(self, *args):
                specs = (f.find_spec(*args) for f in sys.meta_path if f is not self)
                return next(filter(None, specs), None)
        sys.meta_path.insert(1, Other())
    """
    assert machine.import_triton(other, LZ_SDK_VERSION="1.21.1").path == root


def test_other_threads_can_import_during_the_download(machine, mirror):
    def once_imported(handler):
        while not (machine.folder / "imported").exists() and not mirror.closing.wait(0.05):
            (machine.folder / "asked").touch()
        handler.reply(200, index)

    mirror.publish("1.21.1")
    index, mirror.routes["/SHA256SUMS"] = mirror.routes["/SHA256SUMS"], once_imported
    machine.add_triton()
    before = """
        import os, threading, time
        def other():
            while not os.path.exists("asked"):
                time.sleep(0.01)
            import colorsys
            open("imported", "w").close()
        threading.Thread(target=other).start()
    """
    assert release_in(machine.import_triton(before).path) == "1.21.1"


@pytest.mark.parametrize("late", [False, True])
def test_lz_sdk_disable_turns_the_hook_off(machine, late):
    machine.add_triton()
    if late:
        done = machine.import_triton("import os; os.environ['LZ_SDK_DISABLE'] = 'on'")
    else:
        machine.install("1.21.1")
        done = machine.import_triton(LZ_SDK_DISABLE=' "True" ')
    assert done == (0, "/usr/local\n", "")


@pytest.mark.parametrize("reason", ["pin", "own", "quoted", "gone", "garbled", "other prefix"])
def test_the_start_exports_nothing(machine, reason):
    root = machine.install("1.21.1")
    record = next(machine.cache.glob(".lz-sdk/start-*"))
    own = machine.add_sdk("own")
    machine.env.update(
        {
            "pin": {"LZ_SDK_VERSION": "1.22.1"},
            "own": {"ZE_PATH": own},
            "quoted": {"ZE_PATH": f'"{own}"'},
        }.get(reason, {})
    )
    if reason == "gone":
        (root / "include/level_zero/ze_api.h").unlink()
    if reason in ("garbled", "other prefix"):
        record.write_bytes(b"\xff\xfe" if reason == "garbled" else b"/x" + record.read_bytes())
    assert "LEVEL_ZERO_V1_SDK_PATH" not in machine.environ_after()


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"LZ_SDK_OFFLINE": "1"}, "turned off by LZ_SDK_OFFLINE"),
        ({"LZ_SDK_VERSION": "banana"}, "'banana' is not"),
        ({"LZ_SDK_CACHE": __file__}, "is a file"),
    ],
)
def test_a_failure_is_one_warning(machine, variables, words):
    machine.add_triton()
    done = machine.import_triton(**variables)
    assert done.code == 0, done.err
    assert done.out == "/usr/local\n"
    assert done.err.count("level-zero-sdk: ") == 1
    assert done.err.count("fix: ") == 1
    assert words in done.err


@pytest.mark.parametrize("name", ["COMPILER", "OFFLINE", "MIRROR", "DISABLE"])
def test_a_bad_setting_does_not_stop_the_export_of_a_cached_sdk(machine, name):
    machine.add_triton()
    root = machine.install("1.21.1")
    next(machine.cache.glob(".lz-sdk/start-*")).unlink()
    done = machine.import_triton(**{f"LZ_SDK_{name}": "ftp://msvc"})
    assert done.path == root
    assert done.err.count("level-zero-sdk: ") == 1
    assert done.err.count(f"level-zero-sdk: LZ_SDK_{name}") == done.err.count("fix: ") == 1


@pytest.mark.parametrize(("name", "downloads"), [("COMPILER", 1), ("OFFLINE", 0)])
def test_a_bad_setting_stops_only_a_download_that_it_governs(machine, mirror, name, downloads):
    machine.add_triton()
    mirror.publish("1.21.1")
    done = machine.import_triton(**{f"LZ_SDK_{name}": "msvc"})
    assert done.code == 0, done.err
    assert done.err.count("is not a valid value") == 1
    assert len(mirror.paths(".zip")) == ("1.21.1" in done.out) == downloads


def test_a_broken_installation_is_one_warning(machine, mirror):
    machine.add_triton()
    (machine.own_copy() / "_activate.py").write_text("raise ImportError('broken')")
    done = machine.import_triton()
    assert done.code == 0, done.err
    assert done.out == "/usr/local\n"
    assert (
        done.err.splitlines()[0] == "level-zero-sdk: Cannot prepare Triton: ImportError('broken')"
    )


@pytest.mark.linux
def test_another_platform_is_left_alone(machine):
    machine.install("1.21.1")
    before = "import sys, argparse, shutil, importlib, _level_zero_sdk_hook as hook\n"
    # sysconfig looks for its data under the platform's name, so it must have loaded them by now.
    before += "import sysconfig; sysconfig.get_config_vars()\n"
    before += "sys.platform = 'darwin'; importlib.reload(hook)\n"
    code = f"{before}import os; del os.environ['LZ_SDK_DISABLE']; hook.install(); {DUMP}"
    assert "ZE_PATH" not in machine.py(code, LZ_SDK_DISABLE="1").json
    machine.cli("path", before=before).refused("darwin", "not supported")
