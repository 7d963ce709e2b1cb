"""Real Windows CPython under Wine, driven from Linux."""

import json
import os
import shutil

import pytest
from support import index, rigs
from support.helpers import STANDIN, TORCH, edit
from support.machine import DUMP
from support.recipes import blocks
from support.windows import microsofts_payloads, serve_payloads
from support.wine import LOADERS, Wine, mingw, windows_path
from support.zips import python_zip, sdk_zip, sha256, write_tree

pytestmark = [pytest.mark.linux, pytest.mark.xdist_group("wine")]
SEEN = "import json, triton; print(json.dumps(triton.backends.seen))"


@pytest.fixture(scope="module")
def wine(tmp_path_factory, request):
    rigs.rig("wine")
    wine = Wine(tmp_path_factory.mktemp("wine"), request.getfixturevalue("distributions")["wheel"])
    request.addfinalizer(wine.close)  # noqa: PT021 - also if the boot fails
    wine.boot()
    return wine


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """Coverage's variables, if it is on. On Windows it refuses to patch execv."""
    if "COVERAGE_PROCESS_START" not in os.environ:
        return {}
    config = tmp_path_factory.mktemp("coverage") / "pyproject.toml"
    config.write_text((rigs.ROOT / config.name).read_text().replace('patch = ["execv"]', ""))
    paths = {"COVERAGE_PROCESS_START": config, "COVERAGE_FILE": os.environ["COVERAGE_FILE"]}
    return {name: windows_path(path) for name, path in paths.items()}


@pytest.fixture
def variables(machine, mirror, measured):
    """A Windows process that has a stand-in Triton, an empty cache and a mirror."""
    machine.add_triton()
    guard = {name: machine.env[name] for name in ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")}
    paths = {"PYTHONPATH": windows_path(machine.site), "LZ_SDK_CACHE": windows_path(machine.cache)}
    return {**guard, **paths, **measured, "LZ_SDK_MIRROR": mirror.url, "LZ_SDK_COMPILER": "0"}


@pytest.fixture
def builder(wine, machine, variables):
    """Code that has the stand-in of Triton 3.7.2 build its three helpers."""
    shutil.rmtree(machine.site / "triton")
    shutil.copytree(rigs.STANDINS / "triton", machine.site / "triton")
    files = {"runtime/include/sycl/sycl.hpp": "", "torch.py": TORCH.format(load=""), "cl.exe": ""}
    write_tree(machine.site, files)
    variables.update(
        ZE_PATH=windows_path(machine.add_sdk("sdk")),
        WINEPATH=windows_path(machine.site),
        TRITON_CACHE_DIR=windows_path(machine.folder / "triton-cache"),
        STANDIN_DLLS=windows_path(wine.standins),
    )
    calls = "driver.utilities(), compiler.architecture(), extension_utils.checker()"
    return f"{STANDIN}{calls}; print('built')"


def test_the_suite_passes_under_windows_python(wine, certificates, measured):
    shutil.copytree(certificates, wine.standins, dirs_exist_ok=True)
    words = ["-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp=C:\\t"]
    words += os.environ.get("LZ_TEST_WINE_ARGS", "").split()
    command = [wine.python, "-B", "-m", "pytest", *words, windows_path(rigs.ROOT / "tests")]
    summary = wine.check(*command, LZ_TEST_STANDINS=windows_path(wine.standins), **measured)
    print(summary)
    assert " passed" in summary
    assert "skipped" not in summary


def test_the_sdk_follows_the_loader_and_a_program_links_it(wine, mirror, variables):
    files = {
        **rigs.real_sdk_files(),
        "lib/ze_loader.lib": (wine.standins / "ze_loader.lib").read_bytes(),
    }
    for version in (*LOADERS, "1.30.0"):
        mirror.publish(version, content=sdk_zip(version, {**files, "release": version.encode()}))
    loader, program = wine.drive_c / "windows/system32/ze_loader.dll", wine.folder / "program.exe"
    variables.pop("LZ_SDK_CACHE")
    try:
        for version in LOADERS:
            shutil.copy(wine.standins / f"{version}.dll", loader)
            seen = json.loads(wine.check(wine.python, "-c", SEEN, **variables))
            root = wine.unix_path(seen)
            assert "AppData\\Local\\level-zero-sdk\\Cache" in seen
            assert (root / "release").read_text() == version
            assert json.loads(wine.check(wine.python, "-c", DUMP, **variables))["ZE_PATH"] == seen
            link = [f"-I{root}/include", f"-L{root}/lib", "-lze_loader", "-o", program]
            rigs.tool(mingw("gcc"), rigs.STANDINS / "program.c", *link)
            assert wine.check(program).endswith("zeInit 0")
        assert len(mirror.paths(".zip")) == 2
    finally:
        loader.unlink()


def test_the_commands_work_in_code_page_936(wine, machine, mirror, variables):
    locale = machine.folder / "zh_CN.UTF-8"
    if rigs.tool(
        rigs.program("localedef"), "-i", "zh_CN", "-f", "UTF-8", locale, check=False
    ).returncode:
        rigs.missing("localedef has no zh_CN source (Debian's package: locales)")
    mirror.publish("1.21.1")
    variables.update(LOCPATH=machine.folder, LC_ALL=locale.name, LZ_SDK_CACHE="C:\\我的 缓存 ü😀")
    assert (
        wine.check(wine.python, "-c", "import locale; print(locale.getencoding())", **variables)
        == "cp936"
    )
    seen = json.loads(wine.check(wine.python, "-c", SEEN, **variables))
    assert seen.startswith(variables["LZ_SDK_CACHE"])
    assert json.loads(wine.check(wine.python, "-c", DUMP, **variables))["ZE_PATH"] == seen

    cli = [wine.python, "-m", "level_zero_sdk"]
    run = [
        *cli,
        "run",
        "--",
        windows_path(wine.python),
        "-c",
        "import sys; print(sys.flags.utf8_mode)",
    ]
    assert wine.check(*run, **variables) == "1"
    assert wine.check(*run, **variables, PYTHONUTF8="0") == "0"
    assert wine.check(*run, **{**variables, "LC_ALL": "C.UTF-8"}) == "0"

    def code_page(repair="0"):
        done = wine.run(*cli, "doctor", "--quick", "--json", **variables, LZ_SDK_REPAIR=repair)
        checks = done.json["checks"]
        assert "itself failed" not in str(checks)
        return next(check["status"] for check in checks if check["id"] == "code-page")

    assert code_page() == "warning"
    (machine.site / "triton/backends/intel/driver.c").write_text("// a — b\n", "utf-8")
    assert code_page() == "failure"
    assert code_page("1") == "ok"


@pytest.mark.parametrize(
    ("language", "page"), [("zh_CN", "gbk"), ("ja_JP", "cp932"), ("ko_KR", "cp949")]
)
def test_triton_builds_in_these_code_pages(wine, machine, variables, builder, language, page):
    locale = machine.folder / f"{language}.UTF-8"
    rigs.tool(rigs.program("localedef"), "-i", language, "-f", "UTF-8", locale)
    variables.update(LOCPATH=machine.folder, LC_ALL=locale.name)
    control = wine.run(wine.python, "-c", builder, **variables, LZ_SDK_REPAIR="0")
    assert f"UnicodeDecodeError: '{page}' codec" in control.err
    assert wine.run(wine.python, "-c", builder, **variables) == (0, "built\n", "")


@pytest.fixture
def embedded(wine, machine, variables):
    """As ComfyUI portable has it: with pip and a ._pth file, and without headers."""
    folder = machine.folder / "python_embeded"
    left_out = shutil.ignore_patterns("include", "libs", "conda-meta", "test", "*.pdb", "tcl*")
    shutil.copytree(wine.base, folder, ignore=left_out)
    if not (folder / "Lib/site-packages/pip").exists():
        shutil.copytree(
            wine.drive_c / "venv/Lib/site-packages/pip", folder / "Lib/site-packages/pip"
        )
    paths = [
        ".",
        "Lib",
        "DLLs",
        windows_path(folder / "Lib/site-packages"),
        variables["PYTHONPATH"],
    ]
    (folder / "python311._pth").write_text("\n".join([*paths, "import site"]))
    variables.update(PIP_NO_INDEX="1", PIP_NO_COMPILE="0", PIP_DISABLE_PIP_VERSION_CHECK="1")
    variables["PIP_FIND_LINKS"] = windows_path(rigs.rig("wine") / "wheels")
    return folder


def paste(wine, machine, commands, variables):
    """As a batch file in the machine's folder."""
    lines = [f"cd /d {windows_path(machine.folder)}", r"set PATH=C:\venv\Scripts;%PATH%"]
    lines += [f"{line}\r\nif errorlevel 1 exit /b 1" for line in commands.splitlines()]
    (machine.folder / "pasted.cmd").write_text("\r\n".join(["@echo off", *lines, ""]))
    return wine.run("cmd", "/c", windows_path(machine.folder / "pasted.cmd"), **variables)


def test_the_recipe_for_comfyui_portable_works(wine, machine, mirror, variables, embedded, request):
    checkout = windows_path(rigs.copy_checkout(machine.folder / "checkout"))
    variables.update(LZ_SDK_COMPILER="", LZ_SDK_CACHE=windows_path(machine.folder / "my cache é"))
    python = embedded / "python.exe"
    index.fill(mirror)
    mirror.publish("1.21.1")
    content = mirror.routes["/python-3.11.8-amd64.zip"] = python_zip("3.11")
    mirror.routes["/SHA256SUMS"] += f"{sha256(content)}  python-3.11.8-amd64.zip\n".encode()
    variables["LZ_SDK_TORCH_INDEX"] = f"{mirror.url}/xpu"
    variables["PIP_FIND_LINKS"] += f" {mirror.url}/simple/sympy/"
    [commands] = blocks("ComfyUI portable", "bat", CHECKOUT=checkout)
    done = paste(wine, machine, commands, variables)
    for step in ("torch-without-xpu", "python-dev-files", "sdk-missing", "no-compiler"):
        assert f"plan     {step}" in done.out, done

    fix = [wine.python, "-m", "level_zero_sdk", "fix", "--yes", "--json", "--only=torch"]
    done = wine.run(*fix, "--python", windows_path(embedded), **variables)
    assert index.statuses(done) == {"torch-without-xpu": "done"}, done.err

    tool = (wine.standins / "tool.exe").read_bytes()
    package = embedded / "Lib/site-packages/level_zero_sdk"
    serve_payloads(mirror, package, tool, microsofts_payloads())
    fix = [python, "-s", "-m", "level_zero_sdk", "fix", "--yes", "--json", "--only=no-compiler"]
    done = wine.run(*fix, "--accept-license", **variables)
    assert index.statuses(done) == {"no-compiler": "done"}, done.err
    which = "import json, shutil, triton; print(json.dumps(shutil.which('cl')))"
    assert "my cache é" in json.loads(wine.check(python, "-s", "-c", which, **variables))
    variables["LZ_SDK_COMPILER"] = "0"

    for package in ("torch", "triton"):  # The builder's take their place.
        shutil.rmtree(embedded / "Lib/site-packages" / package)

    builder = request.getfixturevalue("builder")
    before = {path for path in embedded.rglob("*") if "__pycache__" not in path.parts}
    control = wine.run(python, "-s", "-c", builder, **variables, LZ_SDK_REPAIR="0")
    assert "C1083: Cannot open include file: 'Python.h'" in control.err
    assert wine.check(python, "-s", "-c", builder, **variables) == "built"
    assert {path for path in embedded.rglob("*") if "__pycache__" not in path.parts} == before

    edit(embedded / "python311._pth", "import site", "")
    doctor = [python, "-m", "level_zero_sdk", "doctor", "--only=hook", "--json"]
    checks = {check["id"]: check for check in wine.run(*doctor, **variables).json["checks"]}
    assert checks["hook"]["fix"] == "Add the line `import site` to that file."


def test_the_recipes_for_a_lab_and_a_portable_application_work(
    wine, machine, mirror, variables, builder, embedded, distributions
):
    metadata = "Metadata-Version: 2.1\nName: intel-sycl-rt\nVersion: 2025.3.2\n"
    files = {"METADATA": metadata, "RECORD": "runtime/include/sycl/sycl.hpp,,\n"}
    write_tree(machine.site / "intel_sycl_rt-0.dist-info", files)
    variables.update(INCLUDE="C:\\", LIB="C:\\")
    mirror.publish("1.21.1")
    share = windows_path(machine.folder / "share")
    places = {r"\\server\share\level-zero": share, "WHEEL": windows_path(distributions["wheel"])}
    places[r"C:\build"] = windows_path(machine.folder / "build")
    places["CHECKOUT"] = windows_path(rigs.copy_checkout(machine.folder / "checkout"))
    administrator, client = blocks("A lab on Windows", "bat", **places)
    [application] = blocks("A portable application", "bat", **places)
    done = paste(wine, machine, administrator + client + application, variables)
    assert done.code == 0, done
    [bundled] = machine.folder.glob("build/wheels/level_zero_sdk-*+bundle*.whl")
    places = {"/build/wheels": windows_path(bundled.parent), "BUNDLED": windows_path(bundled)}
    _, install = blocks("A portable application", "sh", **places)
    done = paste(wine, machine, f"python_embeded\\{install}", {**variables, "PIP_FIND_LINKS": ""})
    assert done.code == 0, done

    (machine.site / "cl.exe").unlink()
    variables.update(LZ_SDK_CACHE="C:\\empty", LZ_SDK_MIRROR="", LZ_SDK_OFFLINE="1", ZE_PATH="")
    assert wine.check(embedded / "python.exe", "-c", builder, **variables) == "built"
    variables.update(LZ_SDK_MIRROR=share, TRITON_CACHE_DIR=windows_path(machine.folder / "other"))
    assert wine.check(wine.python, "-c", builder, **variables) == "built"
