"""The transcripts in docs/examples.md are what the commands print.

After a change to a message, copy the text that the failed test prints into the page.
"""

import os
import re
import ssl

import pytest
from support import index, rigs, runtime
from support.doctor import add_torch, with_gpus
from support.driver import RENDER_NODE
from support.helpers import add_sycl, only
from support.servers import GitHub
from support.terminal import activate_own_venv, run_in_terminal
from support.zips import read_tree, sdk_zip, write_tree

pytestmark = pytest.mark.linux

# It computes on the CPU what doctor asks the GPU to compute.
XPU_TORCH = """
import ctypes, os
ctypes.CDLL(os.path.join(os.path.dirname(__file__), "../runtime/lib/libsycl.so.8"))
float32 = None
class tensor(list):
    def __init__(self, values, **options):
        super().__init__(values)
    __mul__ = lambda self, factor: tensor(value * factor for value in self)
    __add__ = lambda self, term: tensor(value + term for value in self)
    relu = lambda self: tensor(max(value, 0) for value in self)
    cpu = tolist = lambda self: self
    def __matmul__(self, other):
        return tensor([sum(map(int.__mul__, row, each)) for each in zip(*other)] for row in self)
class xpu:
    is_available = device_count = lambda: 1
    get_device_capability = lambda index: {"has_subgroup_2d_block_io": True}
arange = lambda *bounds, **options: tensor(range(*bounds))
full_like = lambda other, value: tensor(other)
compile = lambda function, fullgraph: function
"""
TRITON_JIT = """
def masked_copy(source, target, active, lanes):
    target[active:] = [0] * (lanes - active)
jit = lambda function: {(1,): masked_copy}
"""


@pytest.fixture(autouse=True)
def _venv(machine):
    """An activated `~/.venv`, on a machine that has g++."""
    activate_own_venv(machine, "home/.venv")
    programs = only("gcc", "g++", "as", "ld", "apt-get", into=machine.folder / "bin")
    machine.env.update(PATH=f"{machine.env['PATH']}:{programs}", LZ_SDK_CACHE=None)


@pytest.fixture
def internet(machine):
    """One loopback server that answers for GitHub, PyPI and PyTorch's index, behind the proxy."""
    import trustme

    hosts = [*GitHub.HOSTS, "pypi.org", "download.pytorch.org"]
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*hosts).configure_cert(tls)
    authority.cert_pem.write_to_path(machine.folder / "ca.pem")
    machine.env.update(dict.fromkeys(("SSL_CERT_FILE", "PIP_CERT"), machine.folder / "ca.pem"))
    machine.env.update(PIP_CONFIG_FILE=os.devnull, PIP_DISABLE_PIP_VERSION_CHECK=1, PIP_QUIET=1)
    with GitHub(tls) as server:
        machine.guard.tunnels.update({f"{host}:443": server.port for host in hosts})
        yield server


def assert_docs_show(machine, command):
    """Run the command, make the four changes that the page names, and compare with the page."""
    rows = run_in_terminal(machine, "lz-sdk", command, answer="y", NO_COLOR=1)
    transcript = "\n".join([f"$ lz-sdk {command}", *rows, ""])
    transcript = transcript.replace(str(machine.folder / "home"), "/home/user")
    transcript = re.sub(r"(?m)^Python [\w.]+,", "Python 3.x,", transcript)
    transcript = re.sub(r"(?m)^(level-zero-sdk \S+ on ).*", r"\1Linux", transcript)
    transcript = re.sub(r"(?m)^.*100%\|#+\|.*\n", "", transcript)
    print(transcript)
    page = (rigs.ROOT / "docs/examples.md").read_text("utf-8")
    assert transcript in re.findall(r"(?s)```console\n(.*?)```", page)


def serve_xpu_torch(machine, server):
    """Serve stand-ins for the XPU build of torch 2.13.0 and the packages that it requires."""
    version = "__version__ = '2.13.0+xpu'\n"
    torch = {"torch/__init__.py": version + XPU_TORCH, "torch/version.py": version}
    triton = {f"triton/{name}": text for name, text in read_tree(rigs.STANDINS / "triton").items()}
    triton["triton/__init__.py"] += TRITON_JIT.encode()
    triton["triton/language.py"] = "constexpr = int"
    add_sycl(machine.folder / "sycl/runtime", 8)
    wheels = [
        index.wheel("torch", "2.13.0+xpu", torch, ["triton-xpu==3.7.2", "intel-sycl-rt==2025.3.2"]),
        index.wheel("triton-xpu", "3.7.2", triton),
    ]
    server.pages = {}
    index.publish(server, "/whl/xpu", wheels)
    sycl = index.wheel("intel-sycl-rt", "2025.3.2", read_tree(machine.folder / "sycl"))
    index.publish(server, "/simple", [sycl])


def test_fix_replaces_a_cpu_torch(machine, internet):
    add_torch(machine, "2.13.0+cpu", "class xpu:\n is_available = lambda: False")
    runtime.as_a_user_with_a_gpu(machine, "e20b")
    machine.env["LD_LIBRARY_PATH"] = runtime.standin_loader(machine.folder / "driver", "1.28.2")
    vendors = write_tree(machine.folder / "vendors", {"intel.icd": "libigdrcl.so"})
    machine.env["OCL_ICD_VENDORS"] = vendors
    internet.release("1.28.2", content=sdk_zip("", rigs.real_sdk_files()))
    serve_xpu_torch(machine, internet)
    assert_docs_show(machine, "fix")


def test_doctor_finds_a_cpu_torch_and_no_driver(machine):
    add_torch(machine, "2.13.0+cpu", "class xpu:\n is_available = lambda: False")
    write_tree(machine.folder, {"os-release": "ID=ubuntu\nVERSION_ID=24.04\n"})
    mounts = f"{RENDER_NODE} && mount --bind os-release /etc/os-release"
    with_gpus(machine, "8086", device="56a0", more=mounts)
    assert_docs_show(machine, "doctor")


def test_doctor_finds_no_intel_gpu(machine):
    with_gpus(machine, "10de")
    assert_docs_show(machine, "doctor")
