"""Building and installing, outside the checkout. The package managers use the network."""

import re
import shutil
import sys
import tarfile
import zipfile
from importlib import metadata

import pytest
import tomlkit
from support import rigs
from support.machine import LZ_SDK
from support.zips import HEADER, asset, release_in, sdk_zip, sha256, write_tree

pytestmark = pytest.mark.linux
SDIST_THEN_WHEEL = ("uv", "build", "--python", sys.executable, "--out-dir")
UV_BUILD = ("uv", "build", "--wheel", "--python", sys.executable, "--out-dir")


@pytest.fixture
def checkout(tmp_path):
    return rigs.copy_checkout(tmp_path / "checkout")


def assert_works(machine, mirror, python):
    """From nothing to an exported SDK, through the hook and through the command."""
    mirror.publish("1.21.1")
    machine.python = python
    machine.add_triton()
    machine.env["PYTHONWARNINGS"] = (
        "error::Warning:level_zero_sdk,error::Warning:_level_zero_sdk_hook"
    )
    done = machine.import_triton()
    assert release_in(done.path) == "1.21.1"
    assert done.err.count("\n") == 1
    assert machine.run(python.with_name(LZ_SDK.name), "path").path == done.path
    assert machine.environ_after()["ZE_PATH"] == str(done.path)


def test_the_distributions_build_without_warnings_and_have_the_right_files(distributions):
    assert not re.search("warning(?!: no previously-included)", distributions["log"], re.IGNORECASE)
    files = [distributions["sdist"], distributions["wheel"]]
    rigs.tool(sys.executable, "-m", "twine", "check", "--strict", *files)
    names = zipfile.ZipFile(distributions["wheel"]).namelist()
    top = {name.partition("/")[0] for name in names if ".dist-info" not in name}
    assert top == {"level_zero_sdk", "level_zero_sdk.pth", "_level_zero_sdk_hook.py"}
    assert "level_zero_sdk/py.typed" in names
    pth = zipfile.ZipFile(distributions["wheel"]).read("level_zero_sdk.pth")
    assert sha256(pth) in (rigs.ROOT / "docs/security.md").read_text("utf-8")
    assert distributions["wheel"].name.endswith("-py3-none-any.whl")


def test_the_readme_for_pypi_installs_from_pypi_and_has_no_relative_link(checkout):
    import readme_renderer.markdown  # Wine collects this file too, and lacks this package.

    repository = "https://git.example/owner/name"
    rigs.tool(sys.executable, checkout / "scripts/prepare_pypi.py", repository, "v1.2.3")
    readme = (checkout / "README.md").read_text("utf-8")
    assert "\npython -m pip install level-zero-sdk\n" in readme
    assert "not on PyPI" not in readme

    links = re.findall('href="([^#"][^"]*)"', readme_renderer.markdown.render(readme))
    assert [link for link in links if not link.startswith("https://")] == []
    assert f"{repository}/blob/v1.2.3/docs/recipes.md#notebooks" in links
    project = tomlkit.parse((checkout / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["urls"]["Issues"] == f"{repository}/issues"


def test_the_sdist_runs_its_tests(distributions, tmp_path):
    rigs.tool("tar", "-xf", distributions["sdist"], cwd=tmp_path)
    with tarfile.open(distributions["sdist"]) as archive:
        shipped = {name.partition("/")[2] for name in archive.getnames()}
    ours = (path for path in (rigs.ROOT / "tests").rglob("*.[cp]*") if path.suffix != ".pyc")
    assert {path.relative_to(rigs.ROOT).as_posix() for path in ours} <= shipped
    chosen = ["tests/project/test_docs.py", "tests/test_hook.py::test_the_pth_line_never_changes"]
    done = rigs.tool(sys.executable, "-m", "pytest", *chosen, cwd=next(tmp_path.glob("level*")))
    assert " passed" in done.stdout


@pytest.mark.parametrize(
    "case", ["pip wheel", "pip editable", "uv wheel", "uv sdist", "uv editable", "uv git"]
)
def test_it_works_after_each_kind_of_install_and_is_gone_after_uninstall(
    machine, mirror, distributions, checkout, case
):
    name, source = case.split()
    installer = getattr(rigs, name)
    if source == "git":
        git = [rigs.program("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for args in (["init"], ["add", "."], ["commit", "-m", "test"]):
            rigs.tool(*git, *args, cwd=checkout)
    special = {"editable": ["-e", checkout], "git": [f"git+{checkout.as_uri()}"]}
    python = rigs.new_venv(machine.folder / "venv")
    installer(python, "install", *special.get(source) or [distributions[source]])
    assert_works(machine, mirror, python)
    installer(python, "uninstall", *(["-y"] if installer is rigs.pip else []), "level-zero-sdk")
    assert machine.import_triton() == (0, "/usr/local\n", "")


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15", "3.10 lowest"])
def test_it_works_on_each_supported_python(machine, mirror, github, distributions, version):
    python = rigs.new_venv(
        machine.folder / "venv", rigs.rig("pythons") / version[:4] / "bin/python"
    )
    lowest = [need.replace(">=", "==") for need in metadata.requires("level-zero-sdk")]
    rigs.uv(python, "install", distributions["wheel"], *(lowest if "lowest" in version else []))
    assert_works(machine, mirror, python)
    github.release("1.22.1")
    machine.env["LZ_SDK_MIRROR"] = None
    assert release_in(machine.cli("install", "1.22.1").path) == "1.22.1"
    machine.cli("install", "1.23.1", SSL_CERT_FILE=None).refused("certificate is not trusted")
    assert (
        machine.cli("run", "--", python, "-c", "import sys; print(sys.argv)", "--").out
        == "['-c', '--']\n"
    )
    assert "itself failed" not in machine.cli("doctor").out
    assert machine.cli("explain", stdin=b"Triton Error [ZE]: 0x78000011").code == 0


def test_the_readmes_first_command_gets_the_real_headers_from_apt(machine, checkout):
    rigs.program("apt-get")
    command = re.search(r"```sh\n(.*lz-sdk path)\n", (rigs.ROOT / "README.md").read_text())[1]
    install, _, run = command.rpartition(" && ")
    rigs.tool("sh", "-c", install, cwd=checkout)
    machine.use_system_programs()
    # apt reads the proxy variables in lower case only, so it alone gets past the guard.
    root = machine.run("/bin/sh", "-c", f"cd checkout && {run}").path
    assert "zeInit(" in (root / HEADER).read_text()


class TestBundle:
    @pytest.fixture
    def build(self, machine, checkout):
        def build(bundle, check=True, builder=UV_BUILD):
            variables = {
                name: str(machine.env.get(name, "")) for name in ("LZ_SDK_MIRROR", "LZ_SDK_CACHE")
            }
            out = machine.folder / "wheels"
            shutil.rmtree(out, ignore_errors=True)
            command = [sys.executable, "-m", *builder, out, checkout]
            done = rigs.tool(*command, env={**variables, "LZ_SDK_BUNDLE": str(bundle)}, check=check)
            if done.returncode:
                return done.stdout + done.stderr
            with zipfile.ZipFile(next(out.glob("*.whl"))) as wheel:
                inside = [name for name in wheel.namelist() if "/_bundle/" in name]
                return {name.rpartition("/")[2]: wheel.read(name) for name in inside}

        return build

    def test_each_build_carries_only_the_sdk_that_it_was_asked_for(self, machine, mirror, build):
        mirror.publish("1.21.1")
        mirror.publish("1.22.1")
        bundle = build("v1.21.1", builder=SDIST_THEN_WHEEL)
        license_text = bundle.pop("LICENSE").decode()
        assert (
            "Copyright (C) 2025 Stand-in Corporation\n\nPermission is hereby granted"
            in license_text
        )
        content, name = sdk_zip("1.21.1"), asset("1.21.1")
        assert bundle == {name: content, "SHA256SUMS": f"{sha256(content)}  {name}\n".encode()}
        assert set(build("auto")) == {asset("1.22.1"), "SHA256SUMS", "LICENSE"}
        mirror.requests.clear()
        assert build("") == {}
        assert mirror.requests == []
        assert not machine.cache.exists()

    def test_the_wheels_version_follows_the_contents(self, machine, mirror, build):
        def version_with(bundle):
            build(bundle)
            [wheel] = machine.folder.glob("wheels/*.whl")
            return wheel.name.split("-")[1]

        mirror.publish("1.21.1")
        downloaded = version_with("1.21.1")
        assert downloaded.startswith(f"{metadata.version('level-zero-sdk')}+")
        assert version_with(machine.add_zip("1.21.1")) == downloaded
        assert version_with(machine.add_zip("1.22.1")) != downloaded

    def test_a_bundled_zip_of_no_known_release_works_offline(self, machine, build):
        bundle = build(machine.add_zip("1.21.1", "sdk.zip"))
        for name, content in bundle.items():
            machine.add_zip(None, machine.own_copy() / "_bundle" / name, content)
        assert release_in(machine.cli("path", LZ_SDK_OFFLINE="1").path) == "1.21.1"

    def test_a_folder_is_verified(self, machine, build):
        share = machine.folder / "share"
        share.mkdir()
        assert "is not a mirror" in build(share, check=False)
        write_tree(share, {"helpers/a.so": "other", "SHA256SUMS": f"{'0' * 64}  helpers/a.so"})
        assert "a.so has the wrong checksum" in build(share, check=False)

    def test_a_bundle_that_cannot_be_made_fails_the_build(self, machine, mirror, build, checkout):
        assert "Cannot get the Level Zero SDK 1.22.1" in build("1.22.1", check=False)
        mirror.publish("1.21.1")
        python = rigs.new_venv(machine.folder / "venv")
        variables = {"LZ_SDK_BUNDLE": "auto", "LZ_SDK_MIRROR": mirror.url}
        done = rigs.uv(python, "install", "-e", checkout, env=variables, check=False)
        assert done.returncode > 0
        assert "editable install cannot contain a bundle" in " ".join(done.stderr.split())


def test_the_workflows_pass_actionlint():
    workflows = list((rigs.ROOT / ".github/workflows").glob("*.yml"))
    assert len(workflows) == 3
    rigs.tool(rigs.rig("tools") / "bin/actionlint", *workflows)
