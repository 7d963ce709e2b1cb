"""Intel's real GPU driver, in the mode in which it writes its commands to a file.

Kernels are compiled and launched, but nothing executes: every result reads back as zeros.
"""

import shutil

from filelock import FileLock

from . import rigs
from .doctor import with_gpus
from .helpers import commands, use_real_triton
from .zips import write_tree

LIBRARIES = "usr/lib/x86_64-linux-gnu"
_NO_GPU_MODE = {
    "NEOReadDebugKeys": "1",
    "SetCommandStreamReceiver": "1",  # Any other value opens a socket.
    "UseAubStream": "0",
    "NEO_CACHE_PERSISTENT": "0",
    "ProductFamilyOverride": "dg2",
    "HardwareInfoOverride": "8x4x16",
    "ForceDeviceId": "56a0",
}
RENDER_NODE = """mkdir -p dev && mount -t tmpfs none dev && mkdir dev/dri dev/pts &&
    touch dev/dri/renderD128 dev/null dev/urandom && ln -s /proc/self/fd dev/fd &&
    mount --bind /dev/null dev/null && mount --bind /dev/urandom dev/urandom &&
    mount --bind /dev/pts dev/pts && mount --rbind dev /dev"""

# The smallest program that makes Inductor compile and launch a kernel.
COMPILE = """
import torch
result = torch.compile(lambda x: x + x, fullgraph=True)(torch.ones(8).to("xpu"))
torch.xpu.synchronize()
print("compiled for", result.device)
"""
COMPILED = "compiled for xpu:0\n"


def use_real_torch(machine):
    """Real torch with an xpu device, on real Triton, the real SYCL runtime and the real loader.

    Eager operators give correct values. Compiled kernels are launched, but their results are zeros.
    """
    use_real_triton(machine)
    shutil.rmtree(machine.site / "torch")
    write_tree(machine.folder, {"compile.py": COMPILE})
    machine.env["PYTHONPATH"] = f"{machine.site}:{rigs.packages('xpu')}:{rigs.packages('triton')}"
    machine.env["LD_LIBRARY_PATH"] = f"{rigs.rig('loader')}/lib:{rigs.rig('driver') / LIBRARIES}"
    machine.env.update(_NO_GPU_MODE)
    # These save time: no worker processes, and no test builds for the CPU's vector instructions.
    machine.env.update(TORCHINDUCTOR_COMPILE_THREADS="1", TORCHINDUCTOR_VEC_ISA_OK="0")


def warm_triton_cache(machine, shared_folder):
    """Fill Triton's cache with the helpers, and with the launcher of compile.py.

    The first test of a run builds them, and the others get a copy.
    """
    shared, own = shared_folder / "warm-triton-cache", machine.env["TRITON_CACHE_DIR"]
    with FileLock(f"{shared}.lock"):
        if not shared.exists():
            building = shared_folder / "warming"
            variables = {"TRITON_CACHE_DIR": building / "triton", "TMPDIR": building}
            variables.update(TORCHINDUCTOR_CACHE_DIR=building / "inductor")
            building.mkdir(exist_ok=True)
            done = machine.py(COMPILE, **variables)
            assert done.out == COMPILED, done.err
            (building / "triton").rename(shared)
            commands(machine)
    # Not the kernels, whose index files hold absolute paths.
    for library in shared.glob("*/*.so"):
        shutil.copytree(library.parent, own / library.parent.name, dirs_exist_ok=True)


def with_an_alchemist(machine):
    with_gpus(machine, "8086", device="56a0", more=RENDER_NODE)
