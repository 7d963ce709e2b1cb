"""`lz-sdk fix` changes torch and Triton with real pip and real uv, from indexes on loopback."""

import base64
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support import index, rigs
from support.doctor import add_torch, with_gpus
from support.index import Environment, statuses
from support.servers import Server, status
from support.zips import write_tree

CPU = ("torch==2.12.0+cpu", "torchvision==0.27.0+cpu", "torchaudio==2.12.0+cpu", "sympy==1.0")
XPU = {"torch": "2.12.0+xpu", "triton_xpu": "3.7.1", "sympy": "1.0"}
TORCH_WHEEL = "/xpu/files/torch-2.12.0%2Bxpu-py3-none-any.whl"
TRITON_WHEEL = "/xpu/files/triton_xpu-3.7.1-py3-none-any.whl"


@pytest.fixture
def server():
    with Server() as server:
        index.fill(server)
        yield server


# Under Wine pip is slow, and the recipe for ComfyUI runs it.
@pytest.fixture(params=[pytest.param("pip", marks=pytest.mark.linux), "uv"])
def either(machine, server, request):
    return Environment(machine, server, request.param)


@pytest.fixture
def environment(machine, server):
    return Environment(machine, server, "uv")


def overwrite_triton(environment):
    environment.install("torch==2.12.0+xpu", "sympy==1.0")
    environment.install("triton")
    assert not environment.imports_triton()


@pytest.mark.linux
def test_a_cpu_torch_becomes_the_xpu_build_of_the_same_release(either):
    either.install(*CPU)
    done = either.fix("--yes", "--json")
    assert statuses(done) == {"torch-without-xpu": "done"}, done.err
    assert done.code == 0
    assert either.packages() == {**XPU, "torchvision": "0.27.0+xpu", "torchaudio": "2.12.0+xpu"}
    assert either.server.paths("/xpu/sympy") == []

    either.server.requests.clear()
    again = either.fix("--yes", "--json")
    assert again.json["steps"] == []
    assert either.server.requests == []


@pytest.mark.portable
def test_an_overwritten_triton_is_restored_and_torch_is_left_alone(either):
    overwrite_triton(either)
    before = either.machine.snapshot(either.site / "torch")
    done = either.fix("--yes")
    assert done.code == 0, done
    assert either.packages() == XPU
    assert either.imports_triton()
    assert either.machine.snapshot(either.site / "torch") == before
    assert re.search(r"(?m)^done +wrong-triton", done.out)
    assert "restart the kernel" in " ".join(done.out.split())


@pytest.mark.linux
class TestWithEitherInstaller:
    def test_a_cuda_torch_and_its_triton_are_replaced_if_there_is_no_nvidia_gpu(self, either):
        either.install("torch==2.12.0+cu128", "sympy==1.0")
        with_gpus(either.machine, "8086")
        assert statuses(either.fix("--yes", "--json")) == {"torch-without-xpu": "done"}
        assert either.packages() == XPU
        assert either.imports_triton()

    def test_a_failed_download_changes_nothing(self, either):
        either.install(*CPU, "triton")
        before = either.files()
        either.server.routes[TRITON_WHEEL] = status(500)
        done = either.fix("--yes", "--json")
        assert statuses(done) == {"torch-without-xpu": "failed"}
        assert done.code == 1
        assert either.files() == before

    def test_each_wheel_is_downloaded_once_and_never_into_the_temporary_folder(self, either):
        overwrite_triton(either)
        content, seen = either.server.routes[TRITON_WHEEL], []

        def look_around(handler):
            seen.extend(either.machine.folder.glob("tmp/**/triton*"))
            handler.reply(200, content, Cache_Control="no-store")

        either.server.routes[TRITON_WHEEL] = look_around
        assert statuses(either.fix("--yes", "--json")) == {"wrong-triton": "done"}
        assert len(either.server.paths(TRITON_WHEEL)) <= (1 if either.installer == "pip" else 2)
        assert seen == []

    def test_the_plans_commands_work_when_pasted(self, either):
        overwrite_triton(either)
        plan = either.fix("--dry-run").out.splitlines()
        commands = [line for line in plan if re.search(" pip (download|install|uninstall) ", line)]
        assert len(commands) == 2
        for command in commands:
            assert either.machine.run("/bin/sh", "-c", command).code == 0
        assert either.packages() == XPU

    def test_a_password_is_used_and_never_shown(self, either):
        either.install(*CPU, "triton")
        login = "Basic " + base64.b64encode(b"me:s3cret").decode()

        arguments = []

        def command_lines():
            tree = [str(either.machine.children[-1].pid)]
            for pid in tree:
                tree += Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
            return [Path(f"/proc/{pid}/cmdline") for pid in tree]

        def guarded(route):
            def check(handler):
                arguments.extend(path.read_bytes() for path in command_lines())
                if handler.headers["Authorization"] != login:
                    return handler.reply(401)
                return route(handler) if callable(route) else handler.reply(200, route)

            return check

        routes = either.server.routes
        routes.update({path: guarded(routes[path]) for path in routes if "/xpu/" in path})
        url = either.server.url.replace("://", "://me:s3cret@")
        done = either.fix("-v", "--yes", "--json", LZ_SDK_TORCH_INDEX=f"{url}/xpu/?key=s3cret")
        assert statuses(done) == {"torch-without-xpu": "done"}
        assert "s3cret" not in done.out + done.err
        assert either.server.paths("/xpu/torch/?key=s3cret")
        assert any(b"\0install\0" in line for line in arguments)
        assert not any(b"s3cret" in line for line in arguments)

    def test_fix_works_when_it_is_installed_in_the_environment_that_it_changes(
        self, either, distributions
    ):
        rigs.uv(either.python, "install", distributions["wheel"])
        machine = either.machine
        machine.env["ZE_PATH"] = machine.add_sdk("sdk")
        overwrite_triton(either)
        err = machine.run(either.python, "-c", "import triton").err
        assert "cannot import name 'intel'" in err
        assert err.count("level-zero-sdk: triton 3.7.0 has overwritten triton-xpu") == 1
        [command] = re.findall(r"(?m)^ +(.*lz-sdk'? fix)$", err)
        done = machine.run("/bin/sh", "-c", f"{command} --only wheels --yes")
        assert done.code == 0, done
        assert machine.run(either.python, "-c", "import triton") == (0, "", "")


@pytest.mark.linux
class TestWhatIsInstalled:
    def test_the_newest_xpu_build_is_installed_if_there_is_no_torch(self, environment):
        assert environment.fix("--yes").code == 0
        assert environment.packages() == {
            "torch": "2.13.0+xpu",
            "triton_xpu": "3.7.2",
            "sympy": "2.0",
        }

    def test_a_yanked_build_is_not_chosen(self, environment):
        yanked = [index.torch("2.14.0+xpu")]
        index.publish(environment.server, "/xpu", yanked, attributes=" data-yanked")
        environment.server.pages["/xpu/torch/"] += "<!-- torch-2.15.0+xpu-py3-none-any.whl -->"
        [step] = environment.fix("--json").json["steps"]
        assert "torch==2.13.0+xpu" in step["commands"][-1]

    def test_numpy_is_installed_if_triton_needs_it(self, environment):
        environment.install("torch==2.9.1+cpu")
        assert environment.fix("--yes").code == 0
        assert environment.packages()["pytorch_triton_xpu"] == "3.5.0"
        for path in environment.site.glob("numpy*"):
            shutil.rmtree(path)
        [step] = environment.fix("--yes", "--json").json["steps"]
        assert step["commands"][0][-1] == "numpy"
        assert environment.packages()["numpy"] == "2.0"

    def test_triton_is_restored_after_uninstalling_the_other_triton_deleted_its_files(
        self, environment
    ):
        overwrite_triton(environment)
        rigs.uv(environment.python, "uninstall", "triton")
        assert statuses(environment.fix("--yes", "--json")) == {"wrong-triton": "done"}
        assert environment.imports_triton()

    def test_numpy_is_installed_with_the_restored_triton(self, environment):
        environment.install("torch==2.9.1+xpu")
        environment.install("triton")
        assert statuses(environment.fix("--yes", "--json")) == {"wrong-triton": "done"}
        assert environment.packages()["pytorch_triton_xpu"] == "3.5.0"
        assert environment.packages()["numpy"] == "2.0"

    def test_the_index_can_be_a_folder(self, environment):
        environment.install("torch==2.12.0+cpu", "sympy==1.0")
        wheels = [
            index.torch("2.12.0+xpu", "triton-xpu==3.7.1"),
            index.triton("triton-xpu", "3.7.1"),
        ]
        folder = write_tree(environment.machine.folder / "my wheels", dict(wheels))
        assert environment.fix("--yes", LZ_SDK_TORCH_INDEX=folder).code == 0
        assert environment.packages() == XPU

    def test_doctors_advice_reaches_that_python_when_pasted(self, environment):
        environment.install("torch==2.12.0+cpu", "sympy==1.0")
        machine = environment.machine
        machine.env["HOME"] = machine.folder
        checks = machine.cli("doctor", "--quick", "--json", "--python", environment.root).json
        [advice] = [check["fix"] for check in checks["checks"] if check["id"] == "torch"]
        [command] = re.findall("`(lz-sdk fix --python ~.*?)`", advice)
        assert environment.server.requests == []
        assert machine.run("/bin/sh", "-c", f"{command} --only wheels --yes").code == 0
        assert environment.packages() == XPU


@pytest.mark.linux
class TestConsent:
    @pytest.mark.parametrize(
        ("flags", "words"), [(["--dry-run", "--yes"], "without --dry-run"), ([], "--yes")]
    )
    def test_without_consent_only_the_plan_is_shown(self, environment, flags, words):
        environment.install(*CPU)
        before = environment.files()
        done = environment.fix(*flags, stdin=b"y\n")
        assert done.code == 1
        assert words in done.out
        assert "torch==2.12.0+xpu" in done.out
        [step] = environment.fix(*flags, "--json").json["steps"]
        assert list(step) == ["id", "summary", "commands", "status", "licenses", "download_bytes"]
        assert step["status"] == "planned"
        assert str(environment.python) in step["commands"][0]
        assert environment.files() == before
        assert not environment.machine.cache.exists()

    @pytest.mark.parametrize(
        ("answer", "result"),
        [("y\n", "done"), ("\n", "skipped"), ("no\n", "skipped"), ("\4", "skipped")],
    )
    def test_one_question_on_a_terminal_decides_the_step(self, environment, answer, result):
        import pty

        environment.install(*CPU)
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer.encode())
        environment.machine.wrapper = ["/bin/sh", "-c", f'exec "$@" <{os.ttyname(terminal)}', "sh"]
        done = environment.fix("--json")
        os.close(keyboard)
        os.close(terminal)
        assert done.err.count("[y/N]") == 1
        assert statuses(done) == {"torch-without-xpu": result}
        assert environment.packages()["torch"].endswith("xpu" if result == "done" else "cpu")


@pytest.mark.linux
class TestOtherPackages:
    def add(self, environment, *wheels):
        index.publish(environment.server, "/simple", wheels)

    def test_the_stub_package_is_installed_for_a_package_that_requires_triton(self, either):
        self.add(either, index.wheel("xgrammar", "1", None, ["triton"]))
        index.publish(either.server, "/xpu", map(index.stub_triton, ["3.7.1", "3.7.2"]))
        either.install("torch==2.12.0+cu128", "sympy==1.0", "xgrammar")
        assert statuses(either.fix("--yes", "--json")) == {"torch-without-xpu": "done"}
        assert either.packages() == {**XPU, "xgrammar": "1", "triton": "3.7.1+xpu"}
        either.install("--reinstall-package=xgrammar", "xgrammar")
        assert either.imports_triton()
        assert either.fix("--yes", "--json").json["steps"] == []

    @pytest.mark.parametrize("with_metadata", [True, False])
    def test_a_torch_that_is_newer_than_the_table_gets_its_own_triton(self, either, with_metadata):
        self.add(either, index.wheel("xgrammar", "1", None, ["triton"]), index.torch("2.99.0+cpu"))
        wheels = [index.torch("2.99.0+xpu", "triton-xpu~=9.1.0"), index.stub_triton("9.1.0")]
        wheels += [index.triton("triton-xpu", version) for version in ("9.1.0", "9.1.1", "9.2.0")]
        index.publish(either.server, "/xpu", wheels, with_metadata=with_metadata)
        either.install("torch==2.99.0+cpu", "sympy==1.0", "xgrammar")
        [step] = either.fix("--yes", "--json").json["steps"]
        assert step["status"] == "done"
        assert "--no-deps" not in step["summary"]
        assert ("triton==9.1.0+xpu" in step["commands"][-1]) == with_metadata
        assert either.packages()["triton"] == "9.1.0+xpu"
        assert either.packages()["triton_xpu"] == "9.1.0"

    def test_a_package_that_requires_triton_is_named_if_the_index_has_no_stub(self, environment):
        self.add(environment, index.wheel("xgrammar", "1", None, ["triton"]))
        environment.server.routes["/xpu/triton/"] = status(403)
        environment.install("torch==2.12.0+cu128", "xgrammar")
        [step] = environment.fix("--yes", "--json").json["steps"]
        assert step["status"] == "done"
        assert "update xgrammar with --no-deps" in step["summary"]

    def test_the_size_conflicting_pins_and_unused_nvidia_packages_are_reported(self, environment):
        self.add(
            environment,
            index.torch("2.13.0+cu130", "nvidia-cublas", "nvidia-nccl"),
            *(index.wheel(f"nvidia-{name}", "1") for name in ("cublas", "nccl")),
            index.wheel("pinning", "1", None, ["torch==2.13.0+cu130"]),
            index.wheel("tolerant", "1", None, ["torch==2.13.0", "nvidia-nccl"]),
        )
        environment.install("pinning", "tolerant")
        plan, _, end = " ".join(environment.fix("--yes").out.split()).partition(" done ")
        assert "The download is about 1.9 GB" in plan
        assert "pinning requires torch==2.13.0+cu130" in plan
        assert "tolerant" not in plan
        assert re.findall(r"nvidia-\w+", end) == ["nvidia-cublas"]
        assert "nvidia_cublas" in environment.packages()

    def test_a_nightly_comes_from_the_nightly_index(self, environment):
        release, triton = "2.15.0.dev20261201", "3.9.0+gitabc"
        self.add(environment, index.torch(f"{release}+cpu"))
        nightly = [index.torch(f"{release}+xpu", f"triton-xpu=={triton}")]
        nightly.append(index.triton("triton-xpu", triton))
        index.publish(environment.server, "/nightly/xpu", nightly)
        environment.install(f"torch=={release}+cpu")
        assert statuses(environment.fix("--yes", "--json")) == {"torch-without-xpu": "done"}
        environment.install("triton")
        assert statuses(environment.fix("--yes", "--json")) == {"wrong-triton": "done"}
        assert environment.packages()["triton_xpu"] == triton

    def test_a_hidden_triton_in_another_site_folder_does_no_harm(self, environment):
        other = Environment(environment.machine, environment.server, "uv", "base")
        other.install("triton")
        environment.install("torch==2.12.0+cpu")
        (environment.site / "base.pth").write_text(str(other.site))
        before = other.files()
        assert statuses(environment.fix("--yes", "--json")) == {"torch-without-xpu": "done"}
        assert other.files() == before


@pytest.mark.linux
class TestSkipped:
    def assert_skipped(self, environment, *words, **variables):
        before = environment.files()
        done = environment.fix("--yes", "--json", **variables)
        [step] = done.json["steps"]
        assert step["status"] == "skipped"
        assert step["commands"] == []
        for word in words:
            assert word in step["summary"]
        assert done.code == 1
        assert environment.files() == before

    def test_a_release_without_an_xpu_build_for_this_python_is_kept(self, environment):
        environment.install("torch==2.11.0+cpu")
        self.assert_skipped(
            environment, "torch 2.11.0 has no XPU", "have one: 2.9.1, 2.12.0, 2.13.0"
        )

    def test_torch_is_kept_on_a_machine_with_no_intel_gpu(self, environment):
        environment.install(*CPU)
        with_gpus(environment.machine)
        words = ["fix", "--python", environment.root, "--only=torch", "--yes", "--json"]
        [step] = environment.machine.cli(*words, "--only=gpu-access").json["steps"]
        assert step["status"] == "skipped"
        assert "no Intel GPU" in step["summary"]
        assert statuses(environment.machine.cli(*words)) == {"torch-without-xpu": "done"}

    def test_a_torch_in_another_site_folder_is_kept(self, environment):
        other = Environment(environment.machine, environment.server, "uv", "base")
        other.install(*CPU)
        (environment.site / "base.pth").write_text(str(other.site))
        self.assert_skipped(environment, f"is in {other.site}")
        report = environment.machine.cli("doctor", "--only=torch", "--python", environment.root)
        assert "lz-sdk fix" not in report.out

    @pytest.mark.parametrize("setting", ["PIP_USER", "PIP_TARGET", "PIP_PREFIX", "user"])
    def test_a_setting_that_redirects_pip_is_named(self, machine, server, setting):
        environment = Environment(machine, server, "pip")
        environment.install(*CPU)
        variables = {setting: "1"}
        if setting == "user":
            write_tree(machine.folder, {"pip.conf": "[install]\nuser = true\n"})
            variables = {"PIP_CONFIG_FILE": machine.folder / "pip.conf"}
        self.assert_skipped(environment, setting, **variables)

    def test_a_torchvision_without_an_xpu_build_is_kept(self, environment):
        environment.install(*CPU)
        del environment.server.routes["/xpu/torchvision/"]
        self.assert_skipped(environment, "torchvision 0.27.0 has no XPU build")

    @pytest.mark.parametrize(
        ("file", "content", "words"),
        [
            ("INSTALLER", "conda\n", "belongs to conda"),
            ("INSTALLER", "debian", "belongs to the system's package manager"),
            ("direct_url.json", json.dumps({"url": "file:///a", "dir_info": {}}), "from source"),
        ],
    )
    def test_a_package_that_pip_or_uv_did_not_download_is_kept(
        self, environment, file, content, words
    ):
        environment.install(*CPU)
        (environment.site / "torch-2.12.0+cpu.dist-info" / file).write_text(content)
        self.assert_skipped(environment, words)

    def test_a_cuda_torch_is_kept_if_there_is_an_nvidia_gpu(self, environment):
        environment.install("torch==2.12.0+cu128")
        with_gpus(environment.machine, "8086", "10de")
        self.assert_skipped(environment, "NVIDIA GPU")

    def test_a_rocm_torch_is_kept_if_there_is_an_amd_gpu(self, environment):
        add_torch(environment, "2.12.0+rocm7.1")
        with_gpus(environment.machine, "8086", "1002")
        self.assert_skipped(environment, "AMD GPU")

    def test_a_torch_without_metadata_is_kept(self, environment):
        environment.install("torch==2.12.0+cpu")
        shutil.rmtree(environment.site / "torch-2.12.0+cpu.dist-info")
        self.assert_skipped(environment, "not installed by pip")

    def test_the_step_is_skipped_without_pip_and_uv(self, environment, distributions):
        rigs.uv(environment.python, "install", distributions["wheel"])
        environment.install(*CPU)
        environment.machine.python = environment.python  # The tests' own Python has uv.
        self.assert_skipped(environment, "no pip, and there is no uv", PATH="")

    @pytest.mark.parametrize(
        ("page", "words"),
        [(status(403), "HTTP 403"), (b"<!DOCTYPE html>", "has no XPU build for this Python")],
    )
    def test_the_step_is_skipped_if_the_index_lists_no_torch(self, environment, page, words):
        environment.server.routes["/xpu/torch/"] = page
        [step] = environment.fix("--yes", "--json").json["steps"]
        assert step["status"] == "skipped"
        assert words in step["summary"]
        assert environment.packages() == {}

    def test_offline_mode_skips_the_step_and_makes_no_request(self, environment):
        environment.install(*CPU)
        self.assert_skipped(environment, "LZ_SDK_OFFLINE", LZ_SDK_OFFLINE="1")
        assert environment.server.requests == []

    def test_an_externally_managed_python_is_not_changed(self, environment):
        if not os.path.exists("/usr/lib/python3.11/EXTERNALLY-MANAGED"):
            rigs.missing("there is no externally managed /usr/bin/python3.11")
        words = ["fix", "--dry-run", "--json", "--only", "torch", "--python", "/usr/bin/python3.11"]
        [step] = environment.machine.cli(*words).json["steps"]
        assert step["status"] == "skipped"
        assert "externally managed" in step["summary"]
