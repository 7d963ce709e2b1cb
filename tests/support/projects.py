"""Real projects of uv, Poetry, PDM and pixi, on indexes whose wheels are for certain systems."""

import hashlib
import io
import json
import re
import sys
import tarfile

from packaging.markers import Marker
from packaging.requirements import Requirement

from . import index, rigs
from .machine import SCRIPTS
from .zips import write_tree

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

XPU_TAGS = "py3-none-manylinux_2_28_x86_64.win_amd64"
LINUX_TAGS = "py3-none-manylinux_2_28_x86_64.manylinux_2_28_aarch64"
SYSTEMS = {
    "linux": ("linux", "Linux", "x86_64"),
    "windows": ("win32", "Windows", "AMD64"),
    "mac": ("darwin", "Darwin", "arm64"),
    "arm": ("linux", "Linux", "aarch64"),
}
PIXI_PLATFORMS = {"linux": "linux-64", "mac": "osx-arm64", "arm": "linux-aarch64"}
ANY = "*"
ON_LINUX = "platform_system == 'Linux'"
WORKS = "import torch.version, triton.backends.intel.driver; print(torch.version.__version__)"


def _wheel(name, version, tags, files=None, requires=()):
    return index.wheel(name, version, files, requires, tags)


def _torch(version, tags, *requires):
    files = {"torch/__init__.py": "", "torch/version.py": f"__version__ = '{version}'\n"}
    return _wheel("torch", version, tags, files, requires)


def fill(server):
    """As in the real indexes, no Triton and no XPU build is for a Mac. Only 2.13 has a stub."""
    server.pages = {}
    nvidias = {"triton/__init__.py": "", "triton/_C/libtriton.py": "nvidia = True\n"}
    intels = {
        "triton/__init__.py": "__version__ = '3.7'\n",
        "triton/_C/libtriton.py": "intel = True\n",
        "triton/backends/intel/driver.py": "from triton._C.libtriton import intel\n",
    }
    usual = [_wheel("triton", "3.7.0", LINUX_TAGS, nvidias)]
    usual.append(index.wheel("xgrammar", "1", None, ["torch", f"triton; {ON_LINUX}"]))
    usual.append(index.wheel("other", "1"))
    xpu = [index.stub_triton("3.7.2")]
    for release, triton in (("2.12.0", "3.7.1"), ("2.13.0", "3.7.2")):
        usual.append(_torch(release, "py3-none-any", f"triton==3.7.0; {ON_LINUX}"))
        xpu.append(_torch(f"{release}+xpu", XPU_TAGS, f"triton-xpu=={triton}"))
        xpu.append(_wheel("triton-xpu", triton, XPU_TAGS, intels))
    xpu.append(_wheel("pytorch-triton-xpu", "3.5.0", XPU_TAGS, intels))
    index.publish(server, "/simple", usual)
    index.publish(server, "/xpu", xpu)
    cuda = [_torch(f"{release}+cu128", LINUX_TAGS, "triton") for release in ("2.12.0", "2.13.0")]
    index.publish(server, "/cu128", cuda)


def conda_channel(folder):
    """A channel whose `python` makes pixi's folder a virtual environment of this Python."""
    version = ".".join(map(str, sys.version_info[:3]))
    minor = version.rpartition(".")[0]
    record = {"name": "python", "version": version, "build": "0_cpython", "build_number": 0}
    record["depends"] = []
    files = {"pyvenv.cfg": f"home = {sys.base_prefix}/bin\n", "info/index.json": json.dumps(record)}
    links = [f"bin/python{suffix}" for suffix in ("", "3", minor)]
    files["info/files"] = "\n".join(["pyvenv.cfg", *links])
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:bz2") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
        for name in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, f"{sys.base_prefix}/bin/python{minor}"
            archive.addfile(member)
    name = f"python-{version}-0_cpython.tar.bz2"
    record["sha256"] = hashlib.sha256(content.getvalue()).hexdigest()
    write_tree(folder, {"noarch/repodata.json": "{}", "names.json": "{}"})
    for platform in PIXI_PLATFORMS.values():
        listing = json.dumps({"packages": {name: {**record, "subdir": platform}}})
        write_tree(folder / platform, {"repodata.json": listing, name: content.getvalue()})
    return folder


class Project:
    """The machine's folder is the project's. `sync` leaves exactly what the lock file says."""

    def __init__(self, machine, server, tool, file=None):
        self.machine, self.url, self.tool = machine, server.url, tool
        self.file = machine.folder / (file or ("pixi.toml" if tool == "pixi" else "pyproject.toml"))
        self.root = machine.folder / (".pixi/envs/default" if tool == "pixi" else ".venv")
        programs = SCRIPTS if tool == "uv" else rigs.rig(tool) / "bin"
        (machine.folder / "bin").mkdir()
        (machine.folder / "bin" / tool).symlink_to(programs / tool)
        (machine.folder / "bin/bash").symlink_to("/bin/bash")  # pixi activates through it.
        (machine.folder / "bin/env").symlink_to("/usr/bin/env")
        machine.env.update(
            PATH=machine.folder / "bin",
            LZ_SDK_TORCH_INDEX=f"{self.url}/xpu",
            UV_DEFAULT_INDEX=f"{self.url}/simple",
            UV_PYTHON=sys.executable if tool == "uv" else None,
            PDM_PYPI_URL=f"{self.url}/simple",
            PDM_CHECK_UPDATE="false",
            POETRY_KEYRING_ENABLED="false",
            PYTHONPATH=None,
            COVERAGE_PROCESS_START=None,
        )

    def create(self, torch, more="", dependents=("xgrammar",)):
        """Write the file, with `more` at its end, and install the project."""
        self.write([f"torch{torch}", *dependents], more)
        self.sync()

    def write(self, requirements, more):
        text = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\n'
        text += f"dependencies = {json.dumps(requirements)}\n"
        if self.tool == "poetry":
            text += "[tool.poetry]\npackage-mode = false\n"
            text += f'[[tool.poetry.source]]\nname = "usual"\nurl = "{self.url}/simple"\n'
            python = rigs.new_venv(self.root)
            site = next(self.root.glob("lib/*/site-packages"))
            index.copy_pip(site, with_metadata=True)  # Poetry's own environments have pip.
            script = f"#!{python}\nimport runpy\nrunpy.run_module('pip', run_name='__main__')\n"
            python.with_name("pip").write_text(script)
            python.with_name("pip").chmod(0o755)
        elif self.tool == "pdm":
            rigs.new_venv(self.root)
        elif self.file.name == "pixi.toml":
            text = self._make_pixi_toml(map(Requirement, requirements))
        elif self.tool == "pixi":
            text += re.sub(r"(?m)^\[", "[tool.pixi.", self._make_pixi_toml([]))
        self.file.write_text(text + more.replace("URL", self.url))

    def _make_pixi_toml(self, requirements):
        channel = conda_channel(self.machine.folder / "channel")
        lines = ["[workspace]", f'channels = ["{channel.as_uri()}"]']
        lines.append(f"platforms = {json.dumps(list(PIXI_PLATFORMS.values()))}")
        lines.append(f'conda-pypi-map = {{ "{channel.as_uri()}" = "{channel}/names.json" }}')
        lines += ["[dependencies]", 'python = "*"']
        lines += ["[pypi-options]", f'index-url = "{self.url}/simple"']
        lines += ["[pypi-dependencies]"]
        lines += [f'{each.name} = "{each.specifier or ANY}"' for each in requirements]
        return "\n".join([*lines, ""])

    def paste(self, commands):
        done = self.machine.run("/bin/sh", "-ec", commands)
        assert done.code == 0, commands + done.out + done.err
        return done.out

    def sync(self):
        commands = {"uv": "uv sync", "poetry": "poetry sync --no-root", "pixi": "pixi install"}
        self.paste(commands.get(self.tool, "pdm install --no-self"))

    def add(self, name):
        flags = {"pixi": "--pypi", "pdm": "--no-self"}
        self.paste(f"{self.tool} add {flags.get(self.tool, '')} {name}")

    def cli(self, *words):
        return self.machine.cli(*words, "--python", self.root, "--only=torch", "--only=triton")

    def edit(self, *flags):
        """Let `fix` change the file, and return the commands that it advises, one per line."""
        done = self.cli("fix", "--edit-project", "--json", *flags)
        assert done.code == 1, done.err  # torch is not fixed until that command has run.
        assert done.json["steps"][-1]["status"] == "skipped"
        commands = re.findall("`(.*?)`", done.json["steps"][-1]["summary"])
        assert {command.split()[0] for command in commands} == {self.tool}, done.err
        return "\n".join(commands)

    def edit_and_sync(self):
        self.paste(self.edit())

    def imported_torch(self):
        """The version of torch, if Intel's Triton imports beside it."""
        return self.machine.run(self.root / "bin/python", "-c", WORKS).out.strip()

    def locked(self, system):
        """The versions that the lock file gives this system."""
        if self.tool == "pixi":
            listing = self.paste(f"pixi list --json --platform {PIXI_PLATFORMS[system]}")
            wheels = [each for each in json.loads(listing) if each["kind"] == "pypi"]
            return {each["name"].replace("_", "-"): each["version"] for each in wheels}
        if self.tool == "uv":
            lock = tomllib.loads(self.paste("uv export --format pylock.toml --no-emit-project"))
            entries = lock["packages"]
        else:
            entries = tomllib.loads(self.file.with_name(f"{self.tool}.lock").read_text())["package"]
        names = ("sys_platform", "platform_system", "platform_machine")
        values = dict(zip(names, SYSTEMS[system], strict=True))
        versions = {}
        for entry in entries:
            markers = entry.get("marker") or entry.get("markers")
            if isinstance(markers, dict):  # Poetry has one for each group, or none for some.
                markers = " or ".join(f"({each})" for each in markers.values())
            if not markers or Marker(markers).evaluate(values):
                assert entry["name"] not in versions
                versions[entry["name"]] = entry["version"]
        return versions
