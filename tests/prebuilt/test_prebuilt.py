"""`lz-sdk prebuild`, and Triton using those helpers instead of compiling."""

import os
import shutil
import sys
import zipfile

import pytest
from support import index, rigs
from support.doctor import doctor, quick
from support.helpers import (
    LOADED,
    REAL_ARCH,
    REAL_SPIRV,
    STANDIN,
    STANDIN_ALL,
    add_standin,
    add_sycl,
    commands,
    edit,
    use_real_triton,
    use_standin,
)
from support.machine import fast_clock
from support.servers import Server
from support.zips import read_tree, sha256, write_tree

NAMES = ["spirv_utils", "arch_utils", "extension_utils_impl"]
NO_COMPILER = "Failed to find C compiler"
NO_PYTHON_H = """
import sysconfig
paths = dict(sysconfig.get_paths(), include="nowhere")
sysconfig.get_paths = lambda *args, **options: paths
"""


def make_bare(machine):
    """No compiler, no SDK, no network and an empty Triton cache."""
    for sdk in machine.entries():
        shutil.rmtree(sdk)
    shutil.rmtree(machine.env["TRITON_CACHE_DIR"], ignore_errors=True)
    machine.env.update(PATH=machine.folder / "nothing", LZ_SDK_OFFLINE="1")
    commands(machine)


@pytest.fixture
def standin(machine):
    use_standin(machine)
    return machine.site / "triton/backends/intel"


@pytest.fixture
def prebuilt(machine, standin):
    """The three helpers' files, by name."""
    helpers = machine.cli("prebuild", "--json").json["helpers"]
    commands(machine)
    return {helper["name"]: machine.folder / helper["path"] for helper in helpers}


@pytest.mark.linux
def test_real_triton_works_in_another_environment_with_only_the_driver(machine):
    use_real_triton(machine)
    # The builder is a container with no torch, no GPU and no driver.
    torch = (machine.site / "torch").rename(machine.folder / "torch")
    done = machine.cli("prebuild", LD_LIBRARY_PATH=None)
    assert [os.path.basename(line) for line in done.out.split()] == [
        "spirv_utils.so",
        "arch_utils.so",
    ]
    assert "still need a compiler, to build each kernel's launcher" in done.err
    dynamic = rigs.tool(rigs.program("readelf"), "-d", done.out.split()[0]).stdout
    assert "[libze_loader.so.1]" in dynamic
    assert "PATH" not in dynamic
    notice = next(machine.cache.glob("helper-*/NOTICES.txt")).read_text()
    for text in ("LLVM-exception", "Intel Corporation", "Permission is hereby", "End User", "PSF"):
        assert text in notice

    other = machine.folder / "other"
    rigs.tool("cp", "-as", rigs.rig("triton"), other)
    shutil.copytree(torch, other / "lib/python3.11/site-packages/torch")
    machine.env["PYTHONPATH"] = other / "lib/python3.11/site-packages"
    make_bare(machine)
    for path in [*machine.cache.rglob("*"), machine.cache]:
        path.chmod(path.stat().st_mode & ~0o222)
    machine.wrapper = [*rigs.works("unshare", "--map-root-user", "--net"), *rigs.unprivileged()]
    code = NO_PYTHON_H + REAL_SPIRV + REAL_ARCH
    assert NO_COMPILER in machine.py(code, LZ_SDK_REPAIR="0").err
    assert machine.py(code) == (0, "SpirvUtils\nArchParser\n", "")
    checks = {check["id"]: check for check in machine.cli("doctor", "--json").json["checks"]}
    assert checks["compiler"]["status"] == "failure"
    assert checks["spirv-utils"]["status"] == "ok"


@pytest.mark.parametrize(
    "system", [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("linux", "wine")]
)
@pytest.mark.usefixtures("system")
class TestStandIn:
    def test_three_helpers_are_built_once_and_work_elsewhere(self, machine, standin):
        first = machine.cli("prebuild")
        assert len(first.out.splitlines()) == len(commands(machine)) == 3
        assert "Building spirv_utils" in first.err
        assert "launcher" not in first.err
        make_bare(machine)
        before = machine.snapshot(next(machine.cache.glob("helper-*")))
        second = machine.cli("prebuild")
        assert second == (0, first.out, "lz-sdk: The helpers were already built.\n")
        assert machine.snapshot(next(machine.cache.glob("helper-*"))) == before

        machine.env["PYTHONPATH"] = add_standin(machine.folder / "elsewhere")
        assert NO_COMPILER in machine.py(STANDIN_ALL, LZ_SDK_REPAIR="0").err
        # A download of the SDK or a failed search for Visual Studio would print a message.
        assert (
            machine.py(NO_PYTHON_H + STANDIN_ALL, LZ_SDK_OFFLINE=None, LZ_SDK_COMPILER=None)
            == LOADED
        )

    def test_a_machine_with_an_empty_cache_gets_the_helpers_from_a_mirror(self, machine, standin):
        share = machine.folder / "share"
        rows = machine.cli("prebuild", "--into", share, "--json").json["helpers"]
        assert [row["name"] for row in rows] == NAMES
        files = read_tree(share)
        index = [line.split() for line in files["SHA256SUMS"].decode().splitlines()]
        assert [sha256(files[path]) == checksum for checksum, path in index] == [True] * 4
        make_bare(machine)
        assert machine.py(STANDIN_ALL, LZ_SDK_CACHE="empty", LZ_SDK_MIRROR=share) == LOADED
        (share / "SHA256SUMS").unlink()
        done = machine.py(STANDIN_ALL, LZ_SDK_CACHE="another", LZ_SDK_MIRROR=share)
        assert "automatically.\nThe mirror has no helpers for this Triton" in done.err


@pytest.mark.linux
class TestPrebuild:
    def test_a_missing_triton_or_compiler_gives_a_clear_error(self, machine):
        machine.cli("prebuild").refused("Intel's Triton is not installed")
        use_standin(machine)
        machine.cli("prebuild", PATH="", LZ_SDK_CACHE="empty").refused("needs a compiler", "g++")

    def test_a_failed_build_or_an_unknown_triton_is_one_message(self, machine, standin):
        edit(standin / "driver.c", "own.h", 'level_zero/ze_api.h"\n#include "typo.h')
        machine.cli("-q", "prebuild").refused("typo.h")
        edit(standin / "driver.py", "(src, name):", "(name, src):")
        machine.cli("prebuild").refused("does not know")

    def test_the_builds_run_in_parallel(self, machine, standin):
        wait = "touch started.$$; until [ $(ls started.* | wc -l) = 3 ]; do sleep .05; done"
        script = f'#!/bin/sh\nPATH=/usr/bin:/bin\n{wait}\nexec timeout 60 g++ "$@"'
        (write_tree(machine.folder / "slow", {"g++": script}) / "g++").chmod(0o755)
        assert (
            machine.cli("prebuild", PATH=f"{machine.folder}/slow:{machine.env['PATH']}").code == 0
        )

    def test_the_repairs_apply_to_prebuild(self, machine, standin, debian_python):
        add_sycl(machine.folder / "oneapi/compiler/latest", 9)
        assert machine.cli("prebuild", ONEAPI_ROOT=machine.folder / "oneapi").code == 0
        make_bare(machine)
        assert machine.py(STANDIN_ALL) == LOADED

    def test_without_pips_runtime_the_system_oneapis_version_counts(self, machine, standin):
        shutil.rmtree(machine.site / "intel_sycl_rt-0.dist-info")
        machine.env["ONEAPI_ROOT"] = machine.folder / "oneapi"
        oneapi = add_sycl(machine.folder / "oneapi/compiler/latest", 8).parents[1]
        machine.cli("prebuild").refused("Cannot find the version of the SYCL runtime")

        def helpers_with(version_header):
            write_tree(oneapi, {"include/sycl/version.hpp": version_header})
            done = machine.cli("prebuild")
            assert done.code == 0, done.err
            return set(done.out.splitlines())

        first = helpers_with(b"// 8.0\n")
        assert helpers_with(b"// 8.0\r\n") == first
        assert helpers_with(b"// 8.1\n").isdisjoint(first)

    def test_the_main_branch_gets_variants_for_both_kinds_of_driver(self, machine):
        use_standin(machine, "3.9.0")
        assert len(machine.cli("prebuild").out.splitlines()) == 4
        make_bare(machine)
        code = STANDIN + "driver.utilities(is_lts=True), driver.utilities(is_lts=False)"
        assert machine.py(code) == (0, "", "")


PROBES = """
def probes():
    return compile_module_from_src(Path(HERE, "spirv_probes.c").read_text(), "spirv_probes_impl")
"""


@pytest.mark.linux
class TestANewerTriton:
    """Its switch has another name and default, and it has a fourth helper."""

    CALLS = STANDIN + "driver.probes(), driver.utilities(False), driver.utilities(True)"

    @pytest.fixture
    def backend(self, machine):
        use_standin(machine, "3.9.0")
        backend = machine.site / "triton/backends/intel"
        driver = backend / "driver.py"
        for old, new in [
            ("is_lts=False", "eventless_submit=True"),
            ("not is_lts", "eventless_submit"),
            ("{is_lts}", "{eventless_submit}"),
            ("def utilities(**options)", "def utilities(eventless)"),
            ("**options)", "eventless_submit=eventless)"),
        ]:
            edit(driver, old, new)
        return backend

    def add_probes(self, backend):
        shutil.copy(backend / "arch_parser.c", backend / "spirv_probes.c")
        with open(backend / "driver.py", "a") as driver:
            driver.write(PROBES)

    def test_every_helper_and_variant_is_found(self, machine, backend):
        self.add_probes(backend)
        assert len(machine.cli("prebuild").out.splitlines()) == 5
        make_bare(machine)
        assert machine.py(self.CALLS) == (0, "", "")
        doctor(machine, "--only=prebuilt").expect("prebuilt", "ok", "spirv_probes_impl")

    @pytest.mark.parametrize("run", [quick, doctor])
    @pytest.mark.parametrize("lost", ["spirv_probes_impl", "spirv_utils"])
    def test_no_coverage_is_claimed_if_a_helper_is_missing(self, machine, backend, run, lost):
        self.add_probes(backend)
        machine.cli("prebuild")
        shutil.rmtree(next(machine.cache.glob(f"helper-{lost}-*")))
        make_bare(machine)
        assert NO_COMPILER in machine.py(self.CALLS).err
        report = run(machine, "--only=compiler")
        report.expect("compiler", "failure", lost)
        report.expect("prebuilt", "warning", lost)

    @pytest.mark.parametrize("unknown", ["new_helper.c", "the parameter fast"])
    def test_no_coverage_is_claimed_for_an_unknown_source_or_parameter(
        self, machine, backend, unknown
    ):
        if unknown == "new_helper.c":
            shutil.copy(backend / "arch_parser.c", backend / unknown)
        else:
            edit(
                backend / "driver.py", "eventless_submit=True", "eventless_submit=True, fast=False"
            )
        message = f"does not know what this Triton builds with {unknown}."
        assert message in machine.cli("prebuild").err
        make_bare(machine)
        quick(machine).expect("compiler", "failure", message)


@pytest.mark.linux
class TestUsingPrebuiltHelpers:
    @pytest.mark.parametrize(
        ("change", "builds"), [("source", 1), ("header", 3), ("define", 1), ("abi", 3), ("sycl", 3)]
    )
    def test_a_helper_with_different_inputs_is_compiled(
        self, machine, standin, prebuilt, change, builds
    ):
        before = ""
        if change == "source":
            edit(standin / "driver.c", "Like the", "Unlike the")
        elif change == "header":
            edit(standin / "include/own.h", "One", "Another")
        elif change == "define":
            machine.env["INJECT_PYTORCH"] = "True"
        elif change == "abi":
            before = "import sysconfig; sysconfig.get_config_vars()['EXT_SUFFIX'] = '.other.so'\n"
        else:
            add_standin(machine.site, runtime="2025.3.3")
        assert machine.py(before + STANDIN_ALL) == LOADED
        assert len(commands(machine)) == builds

    @pytest.mark.parametrize("harm", ["flipped", "gone", "no manifest", "does not load"])
    def test_a_bad_helper_is_compiled_instead_with_one_message(self, machine, prebuilt, harm):
        for file in prebuilt.values():
            manifest = file.with_name("manifest.json")
            content = file.read_bytes()
            other = b"?" + content[1:]
            file.unlink() if harm == "gone" else file.write_bytes(other)
            if harm == "does not load":
                edit(manifest, sha256(content), sha256(other))
            if harm == "no manifest":
                manifest.unlink()
        done = machine.py(STANDIN_ALL)
        assert done[:2] == LOADED[:2]
        assert done.err.count("\n") == 1
        assert len(commands(machine)) == 3
        assert ("does not load" if harm == "does not load" else "is damaged") in done.err
        assert machine.py(STANDIN_ALL) == LOADED
        assert commands(machine) == []

    def test_a_prebuilt_helper_replaces_a_stale_one_in_tritons_cache(self, machine, standin):
        assert machine.py(STANDIN_ALL) == LOADED
        machine.cli("prebuild")
        for _ in range(2):  # The second time, the copy of the prebuilt one is damaged too.
            for helper in machine.env["TRITON_CACHE_DIR"].glob("*/*.so"):
                helper.write_bytes(b"stale")
            assert machine.py(STANDIN_ALL, PATH="") == LOADED

    def test_doctor_loads_a_prebuilt_helper_as_a_run_would(self, machine, prebuilt):
        assert machine.py(STANDIN_ALL) == LOADED
        quick(machine).expect("triton-cache", "ok", "o stale helpers (3 checked)")

    def test_a_prebuilt_helper_loads_before_torch_has_loaded_sycl(self, machine, prebuilt):
        make_bare(machine)
        assert machine.py(STANDIN_ALL.replace("import torch\n", "")) == LOADED

    def test_an_https_mirror_is_used_and_an_http_mirror_is_not(
        self, machine, standin, tls, certificates
    ):
        machine.cli("prebuild", "--into", "share")
        make_bare(machine)
        machine.env.update(
            LZ_SDK_CACHE="new", LZ_SDK_OFFLINE=None, SSL_CERT_FILE=certificates / "ca.pem"
        )
        routes = {
            f"/{name}": content for name, content in read_tree(machine.folder / "share").items()
        }
        with Server() as plain, Server(tls) as secure:
            plain.routes = secure.routes = routes
            for text in (
                machine.py(STANDIN_ALL, LZ_SDK_MIRROR=plain.url).err,
                quick(machine, LZ_SDK_MIRROR=plain.url)["compiler"]["detail"],
            ):
                assert "plain http is not secure" in text
                assert "prebuild" not in text
            assert (
                NO_COMPILER
                in machine.py(STANDIN_ALL, LZ_SDK_MIRROR=secure.url, LZ_SDK_OFFLINE="1").err
            )
            assert plain.paths("helpers") == []
            assert secure.requests == []
            done = machine.py(STANDIN_ALL, LZ_SDK_MIRROR=secure.url)
            assert done[:2] == LOADED[:2]
            assert "fix: " not in done.err
            assert len(secure.requests) == 4
        assert machine.py(STANDIN_ALL, LZ_SDK_OFFLINE="1", TRITON_CACHE_DIR="other") == LOADED

    def test_a_dead_mirror_is_waited_for_once(self, machine, standin, tls, certificates):
        with Server(tls) as dead:
            dead.routes["/SHA256SUMS"] = lambda handler: dead.closing.wait(60)
            machine.env.update(LZ_SDK_MIRROR=dead.url, SSL_CERT_FILE=certificates / "ca.pem")
            for cache in ("first", "second"):
                done = machine.py(fast_clock(5) + STANDIN_ALL, TRITON_CACHE_DIR=cache)
                assert done[:2] == LOADED[:2]
                assert len(dead.requests) == 1
            assert dead.url in machine.py(STANDIN_ALL, TRITON_CACHE_DIR="third", PATH="").err
            quick(machine).expect("settings", "warning", dead.url)

    def test_a_launcher_still_says_what_it_needs(self, machine, prebuilt):
        make_bare(machine)
        err = machine.py(STANDIN + "driver.compile_module_from_src('', '__triton_launcher')").err
        assert err.count("level-zero-sdk:") == 1
        assert "(no-compiler)" in err


@pytest.mark.linux
class TestCommands:
    def test_list_shows_a_damaged_helper_and_clean_removes_it(self, machine, prebuilt):
        prebuilt["arch_utils"].write_bytes(prebuilt["arch_utils"].read_bytes().swapcase())
        listing = machine.cli("list", "--json").json
        states = {helper["name"]: helper["state"] for helper in listing["helpers"]}
        assert states == {**dict.fromkeys(NAMES, "ok"), "arch_utils": "damaged"}
        assert len(listing["entries"]) == 1
        assert ["arch_utils", "damaged"] in [
            row.split()[:2] for row in machine.cli("list").out.splitlines()
        ]
        machine.cli("clean")
        assert [name for name in NAMES if not prebuilt[name].exists()] == ["arch_utils"]
        machine.cli("clean", "--all")
        assert list(machine.cache.glob("helper-*")) == []

    def test_doctor_accepts_a_missing_compiler_only_with_intact_helpers(self, machine, standin):
        def checks():
            found = machine.cli("doctor", "--json", PATH="").json["checks"]
            assert "itself failed" not in str(found)
            return {check["id"]: check for check in found}

        before = checks()["compiler"]
        assert before["status"] == "failure"
        assert "lz-sdk prebuild" in before["fix"]
        machine.cli("prebuild")
        make_bare(machine)
        after = checks()
        statuses = [
            after[name]["status"] for name in ("compiler", "sdk", "prebuilt", "spirv-utils")
        ]
        assert statuses == ["warning", "warning", "ok", "ok"]
        assert "graphs with CPU parts and Inductor's C++ wrapper" in after["compiler"]["detail"]
        next(machine.cache.glob("helper-arch*/*.so")).write_bytes(b"")
        after = checks()
        assert after["prebuilt"]["status"] == "warning"
        assert after["compiler"]["status"] == "failure"


@pytest.mark.linux
def test_the_bundled_wheel_needs_no_other_setup(machine, standin):
    """The XPU index is on loopback. Its torch and Triton hold the stand-ins."""
    files = {
        path: content for path, content in read_tree(machine.site).items() if ".pyc" not in path
    }
    triton = {path: files[path] for path in files if path.startswith("triton/")}
    torch = {"torch/__init__.py": files["torch/__init__.py"]}
    python = "{}.{}".format(*sys.version_info)
    abi, here = f"cp{python.replace('.', '')}", "manylinux_2_28_x86_64"
    wheels = [
        index.wheel("torch", version, torch, ["triton-xpu==3.7.2"], tag)
        for version, tag in [
            ("2.13.0+xpu", f"{abi}-{abi}-{here}"),
            ("2.9.1+xpu", f"{abi}-{abi}-{here}"),
            ("2.14.0+xpu", f"{abi}-{abi}-win_amd64"),
            ("2.14.0+xpu", f"cp314-cp314t-{here}"),
            ("2.15.0rc1+xpu", f"{abi}-{abi}-{here}"),
        ]
    ]
    wheels.append(index.wheel("triton-xpu", "3.7.2", triton))
    runtime = machine.folder / "only-runtime"
    shutil.copytree(machine.site, runtime, ignore=shutil.ignore_patterns("torch", "triton"))
    checkout = rigs.copy_checkout(machine.folder / "checkout")
    with Server() as server:
        server.pages = {}
        index.publish(server, "/xpu", wheels)
        variables = {
            "LZ_SDK_TORCH_INDEX": f"{server.url}/xpu",
            "LZ_SDK_MIRROR": str(machine.folder),
            "LZ_SDK_CACHE": str(machine.cache),
            "PYTHONPATH": str(runtime),
            "UV_PYTHON_DOWNLOADS": "never",
        }
        script = [sys.executable, checkout / "scripts/build_wheel.py", "--since", "2.13"]
        *builds, wheel = rigs.tool(*script, env=variables).stdout.splitlines()
    assert [line for line in builds if " on Python " in line] == [
        f"torch==2.13.0+xpu on Python {python}"
    ]
    assert "+bundle" in wheel
    assert "+" not in next(checkout.glob("dist/*.tar.gz")).name
    inside = [name.partition("_bundle/")[2] for name in zipfile.ZipFile(wheel).namelist()]
    kinds = {name.partition("-")[0] for name in inside if name}
    assert kinds == {
        "LICENSE",
        "SHA256SUMS",
        "level",
        *(f"helpers/{n}" for n in [*NAMES, "NOTICES"]),
    }

    machine.python = rigs.new_venv(machine.folder / "venv")
    rigs.uv(machine.python, "install", wheel)
    machine.env.update(PATH="", LZ_SDK_CACHE=None)
    assert machine.py(NO_PYTHON_H + STANDIN_ALL) == LOADED


@pytest.mark.linux
@pytest.mark.parametrize("name", ["icpx", "my-sycl"])
def test_prebuild_hides_a_system_compiler_from_a_cached_lookup(machine, name):
    use_standin(machine, "3.8.0")
    build = machine.site / "triton/runtime/build.py"
    edit(build, "def _sycl_compiler", "@functools.cache\ndef _sycl_compiler")
    build.write_text(build.read_text() + "\n_sycl_compiler()\n")
    add_sycl(machine.folder / "oneapi/compiler/latest", 9)
    compiler = machine.folder / "oneapi/compiler/latest/bin" / name
    write_tree(compiler.parent, {name: "#!/bin/sh\nexit 1"})
    compiler.chmod(0o755)
    machine.env.update(ONEAPI_ROOT=machine.folder / "oneapi", TRITON_INTEL_SYCL_COMPILER=name)
    done = machine.cli("prebuild", PATH=f"{compiler.parent}:{machine.env['PATH']}")
    assert done.code == 0, done.err
    make_bare(machine)
    assert machine.py(STANDIN_ALL) == LOADED
