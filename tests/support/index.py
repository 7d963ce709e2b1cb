"""Package indexes on loopback, with tiny wheels under the real ones' names and requirements."""

import base64
import hashlib
import io
import os
import shutil
import sys
import zipfile
from pathlib import Path
from urllib.parse import quote

from . import rigs
from .machine import SCRIPTS, WINDOWS
from .zips import make_zip, sha256

# torch's release: those of torchvision, torchaudio, and Intel's Triton with its name.
RELEASES = {
    "2.9.1": ("0.24.1", "2.9.1", "pytorch-triton-xpu", "3.5.0"),
    "2.12.0": ("0.27.0", "2.12.0", "triton-xpu", "3.7.1"),
    "2.13.0": ("0.28.0", "2.13.0", "triton-xpu", "3.7.2"),
}


def wheel(name, version, files=None, requires=(), tag="py3-none-any", pure=True):
    """Its file name and its content."""
    stem = f"{name.replace('-', '_')}-{version}"
    files = {f"{name.replace('-', '_')}/__init__.py": ""} if files is None else dict(files)
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"]
    metadata += [f"Requires-Dist: {requirement}\n" for requirement in requires]
    files[f"{stem}.dist-info/METADATA"] = "".join(metadata)
    about = f"Wheel-Version: 1.0\nRoot-Is-Purelib: {str(pure).lower()}\nTag: {tag}\n"
    files[f"{stem}.dist-info/WHEEL"] = about
    record = f"{stem}.dist-info/RECORD,,\n"
    for path, text in files.items():
        content = text.encode() if isinstance(text, str) else text
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode()
        record += f"{path},sha256={digest.rstrip('=')},{len(content)}\n"
    files[f"{stem}.dist-info/RECORD"] = record
    return f"{stem}-{tag}.whl", make_zip({path: (text, 0o100644) for path, text in files.items()})


def torch(version, *requires):
    files = {"torch/__init__.py": "", "torch/version.py": f"__version__ = '{version}'\n"}
    return wheel("torch", version, files, ["sympy", *requires])


def triton(name, version, more_files=()):
    """All of them write the folder `triton`. Intel's backend needs Intel's native library."""
    is_intel = "xpu" in name
    files = {
        "triton/__init__.py": f"__version__ = '{version}'\nfrom . import backends\n",
        "triton/_C/libtriton.py": "intel = True\n" if is_intel else "nvidia = True  # Longer.\n",
        "triton/backends/__init__.py": "import os\n"
        "if os.path.isfile(__path__[0] + '/intel/driver.py'):\n    from .intel import driver\n",
        "triton/runtime/build.py": "import numpy" if version == "3.5.0" else "",
    }
    if is_intel:
        files["triton/backends/intel/__init__.py"] = ""
        files["triton/backends/intel/driver.py"] = "from triton._C.libtriton import intel\n"
    return wheel(name, version, {**files, **dict(more_files)})


def publish(server, top, wheels, *, with_metadata=False, attributes="", **headers):
    if with_metadata:
        attributes += ' data-core-metadata="true"'
    for file, content in wheels:
        page = f"{top}/{file.partition('-')[0].replace('_', '-')}/"
        link = f'<a href="../files/{quote(file)}#sha256={sha256(content)}"{attributes}>{file}</a>\n'
        server.pages[page] = server.pages.get(page, "<!DOCTYPE html>\n") + link
        server.routes[page] = lambda handler, page=page: handler.reply(
            200, server.pages[page].encode(), Content_Type="text/html", **headers
        )
        server.routes[f"{top}/files/{quote(file)}"] = content
        if with_metadata:
            name = f"{'-'.join(file.split('-')[:2])}.dist-info/METADATA"
            metadata = zipfile.ZipFile(io.BytesIO(content)).read(name)
            server.routes[f"{top}/files/{quote(file)}.metadata"] = metadata


def stub_triton(version):
    """Intel's stub package: a `triton` with no files."""
    return wheel("triton", f"{version}+xpu", {}, [f"triton-xpu=={version}"])


def fill(server, **headers):
    """The user's own index under /simple, and the XPU builds under /xpu."""
    server.pages = {}
    usual = [wheel("sympy", "1.0"), wheel("sympy", "2.0"), wheel("numpy", "2.0")]
    usual += [triton("triton", "3.7.0"), torch("2.11.0+cpu"), torch("2.14.0", "triton")]
    usual.append(torch("2.12.0+cu128", "triton==3.7.0"))
    xpu = [wheel("sympy", "3.0")]
    for release, (vision, audio, name, version) in RELEASES.items():
        usual.append(torch(f"{release}+cpu"))
        xpu += [torch(f"{release}+xpu", f"{name}=={version}"), triton(name, version)]
        for wheels, build in ((usual, "cpu"), (xpu, "xpu")):
            wheels.append(wheel("torchvision", f"{vision}+{build}", None, [f"torch=={release}"]))
            wheels.append(wheel("torchaudio", f"{audio}+{build}", None, [f"torch=={release}"]))
    xpu.append(wheel("torch", "2.11.0+xpu", tag="cp27-cp27m-win32"))
    publish(server, "/simple", usual)
    publish(server, "/xpu", xpu, **headers)


def copy_pip(site, *, with_metadata=False):
    """Copy the tests' own pip, with its bytecode. That is seconds quicker than ensurepip."""
    import pip

    folder = Path(pip.__file__).parent
    for source in [folder, *(folder.parent.glob("pip-*.dist-info") if with_metadata else ())]:
        shutil.copytree(source, site / source.name)


class Environment:
    """A user's environment, with pip or without. This package is not installed in it."""

    def __init__(self, machine, server, installer, name="my env $x & (é)"):
        self.machine, self.server, self.installer = machine, server, installer
        self.root = machine.folder / name
        self.python = rigs.new_venv(self.root)
        self.site = next(self.root.glob("Lib/site-packages" if WINDOWS else "lib/*/site-packages"))
        machine.env.update(
            LZ_SDK_TORCH_INDEX=f"{server.url}/xpu",
            PIP_INDEX_URL=f"{server.url}/simple",
            PIP_CONFIG_FILE=os.devnull,
            PIP_DISABLE_PIP_VERSION_CHECK="1",
            PIP_RETRIES="0",
            PIP_RESUME_RETRIES="0",
            UV_DEFAULT_INDEX=f"{server.url}/simple",
            UV_NO_CONFIG="1",
            UV_HTTP_RETRIES="0",
            UV_CACHE_DIR=machine.folder / "uv-cache",
        )
        if WINDOWS:  # Coverage is slow under Wine, and Linux runs the same code.
            machine.env["COVERAGE_PROCESS_START"] = None
        elif machine.env.get("COVERAGE_PROCESS_START"):
            self._add_coverage()
        if installer == "pip":
            copy_pip(self.site)

    def _add_coverage(self):
        """`fix` does its work in this environment's Python."""
        import coverage

        (self.site / "coverage").symlink_to(Path(coverage.__file__).parent)
        (self.site / "coverage.pth").write_text("import coverage; coverage.process_startup()")

    def install(self, *requirements):
        """From either index."""
        links = [
            f"--find-links={self.server.url}{page}"
            for page in self.server.pages
            if "/xpu/t" in page or "/xpu/p" in page
        ]
        command = [SCRIPTS / "uv", "pip", "install", "--no-cache", "--python", self.python]
        done = self.machine.run(*command, *links, *requirements)
        assert done.code == 0, done.err
        self.server.requests.clear()

    def run_installer(self, verb, *args):
        """Run this environment's own installer, as its user would. Return the output."""
        if self.installer == "uv":
            command = [SCRIPTS / "uv", "pip", verb, "--python", self.python]
        else:
            command = [self.python, "-m", "pip", verb, *(["-y"] if verb == "uninstall" else [])]
        done = self.machine.run(*command, *args)
        assert done.code == 0, done.err
        return done.out + done.err

    def packages(self):
        names = (
            path.name.removesuffix(".dist-info") for path in self.site.glob("[a-z]*.dist-info")
        )
        return dict(name.split("-") for name in names)

    def files(self):
        paths = (path for path in self.root.rglob("*") if path.is_file() and not path.is_symlink())
        return {
            path: path.read_bytes()
            for path in paths
            if path.suffix != ".pyc" and path.name != ".lock"
        }

    def words(self, *flags):
        return ["fix", "--python", self.root, "--only", "wheels", "--skip", "msvc-runtime", *flags]

    def fix(self, *flags, **options):
        return self.machine.cli(*self.words(*flags), **options)

    def start_fix(self, *flags, python=sys.executable, **options):
        words = self.words(*flags)
        return self.machine.start(python, "-m", "level_zero_sdk", *words, **options)

    def imports_torch(self):
        return self.machine.run(self.python, "-c", "import torch").code == 0

    def imports_triton(self):
        return self.machine.run(self.python, "-c", "import triton.backends.intel.driver").code == 0


def statuses(done):
    return {step["id"]: step["status"] for step in done.json["steps"]}
