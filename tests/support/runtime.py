"""Payloads of the GPU runtime on loopback, in place of Intel's."""

import json
import shutil
import sys
import sysconfig

from . import rigs
from .doctor import with_gpus
from .driver import RENDER_NODE
from .helpers import shared_library
from .zips import sha256, write_tree

LIBRARIES = "usr/lib/x86_64-linux-gnu"


def pack(folder, name, compression="zstd"):
    """Make a package of the folder, and return its file name and its content."""
    control = f"Package: {name}\nVersion: 1\nArchitecture: amd64\nMaintainer: tests\n"
    write_tree(folder, {"DEBIAN/control": f"{control}Description: a stand-in\n"})
    package = folder.with_name(f"{name}_1_amd64.deb")
    rigs.tool(rigs.program("dpkg-deb"), f"-Z{compression}", "--build", folder, package)
    return package.name, package.read_bytes()


def real_loader(folder):
    shutil.copytree(rigs.rig("loader") / "lib", folder / "loader" / LIBRARIES, symlinks=True)
    return pack(folder / "loader", "libze1")


def real_driver():
    packages = sorted(rigs.rig("driver").glob("*.deb"))
    return [(package.name.replace("%3a", "."), package.read_bytes()) for package in packages]


def standin_loader(folder, version, *flags):
    """Build tests/standins/ze_loader.c under the name of this release. Return its folder."""
    library = folder / f"libze_loader.so.{version}"
    folder.mkdir(parents=True)
    flags = [*flags, "-Wl,-soname,libze_loader.so.1", f"-I{rigs.rig('headers')}/usr/include"]
    source = rigs.STANDINS / "ze_loader.c"
    rigs.tool(rigs.program("gcc"), "-shared", "-fPIC", source, *flags, "-o", library)
    (folder / "libze_loader.so.1").symlink_to(library.name)
    return folder


def standin_driver(folder):
    """A driver that needs a second library, whose name sorts after its own."""
    helper = shared_library(folder / "libzz_gmm.so.12", "int gmm() { return 12; }")
    code = "int gmm(); int driver() { return gmm(); }"
    shared_library(folder / "libze_intel_gpu.so.1", code, helper)
    return folder


def use_own_venv(machine, name="venv"):
    """Run later processes in a new venv that sees the tests' packages. Return its site-packages.

    `fix` writes its state file to site-packages, so tests must not share that folder.
    """
    machine.python = rigs.new_venv(machine.folder / name)
    [site] = (machine.folder / name).glob("lib/python*/site-packages")
    line = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    return write_tree(site, {"tests.pth": line})


def find_pins(machine):
    """Return the file of pins in the machine's own copy of the product, which may be 0.5.0."""
    in_0_5_0 = machine.own_copy() / "_fetch/gpu_runtime.json"
    return in_0_5_0 if in_0_5_0.exists() else machine.own_copy() / "_gpu_runtime/packages.json"


def pin(machine, server, part, version, packages, glibc="2.17"):
    """Serve the packages, and add them to the pins of the machine's own copy of the product."""
    if machine.python == sys.executable:
        use_own_venv(machine)
    file = find_pins(machine)
    pins = [each for each in json.loads(file.read_bytes()) if "127.0.0.1" in each["url"]]
    for name, content in packages:
        path = f"/{version}/{name}"
        server.routes[path] = content
        place = {"url": f"{server.url}{path}", "sha256": sha256(content), "size": len(content)}
        pins.append({"part": part, "version": version, "glibc": glibc, **place})
    file.write_text(json.dumps(pins))


def as_a_user_with_a_gpu(machine, device="56a0", more=":"):
    """Later processes have a user id that is not root, an Intel GPU on the bus, and its node."""
    with_gpus(machine, "8086", device=device, more=f"{RENDER_NODE} && {more}")
    machine.wrapper += rigs.works("unshare", "--map-user=1000", "--map-group=1000")
