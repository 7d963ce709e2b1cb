"""Inductor's C++ builds work when the user name has a space, which Inductor does not quote."""

import random
import re
import shlex

import pytest
from support import rigs
from support.helpers import only

from level_zero_sdk._triton.inductor import quote_folders

# The part on the CPU is what makes Inductor build C++.
MIXED_GRAPH = """
import os, torch
function = torch.compile(lambda x, y: (x + x, y + 1), fullgraph=True)
on_gpu, on_cpu = function(torch.ones(8).to("xpu"), torch.zeros(2))
print(on_gpu.device, on_cpu.tolist(), os.environ["TORCHINDUCTOR_CACHE_DIR"])
"""
# Inductor's real header takes a long time to precompile, so a small one takes its place.
SMALL_BUILD = """
import os
from torch._inductor.codecache import CppCodeCache
CppCodeCache._get_uncompiled_header = lambda device: "cstddef"
library = CppCodeCache.load('extern "C" size_t answer() { return 42; }')
print(library.answer(), os.environ["TORCHINDUCTOR_CACHE_DIR"])
"""


@pytest.mark.linux
def test_torch_compile_works_for_a_user_name_with_a_space(machine, warm_torch):
    machine.env.update(USER="Ann Lee", TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS="0")
    control = machine.py(MIXED_GRAPH, LZ_SDK_REPAIR="0", TORCHINDUCTOR_XPU_KERNEL_FORMAT="spv")
    assert re.search("g[+][+]: .*error: .*torchinductor_Ann(?! Lee)", control.err), control.err
    done = machine.py(MIXED_GRAPH)
    assert done.out == f"xpu:0 [1.0, 1.0] {machine.folder}/tmp/torchinductor_Ann Lee\n", done.err


@pytest.mark.linux
def test_a_build_works_with_spaces_and_quotes_in_the_cache_temp_and_torch_paths(
    machine, real_torch
):
    home = machine.folder / "Ann O'Lee"
    (home / "temp").mkdir(parents=True)
    (home / "site").symlink_to(rigs.packages("xpu"))
    machine.env["PYTHONPATH"] = f"{home}/site:{rigs.packages('triton')}"
    machine.env["PATH"] += f":{only('openssl', into=machine.folder / 'openssl')}"
    chosen = machine.folder / "my kernels"
    machine.env.update(USER="Ann O'Lee", TMPDIR=home / "temp", TORCHINDUCTOR_CACHE_DIR=chosen)
    done = machine.py(SMALL_BUILD)
    assert done.out == f"42 {chosen}\n", done.err
    assert list(chosen.rglob("*.so"))
    assert list(home.glob("temp/torchinductor_Ann O'Lee/precompiled_headers/*.gch"))


def test_a_windows_command_is_quoted():
    temp = "C:/Users/Ann Lee/AppData/Local/Temp"
    cache = f"{temp}/torchinductor_Ann Lee"
    command = f'cl /I "C:/Users/Ann Lee/venv/Include" /O2 {cache}/ab/k.cpp /Fe{cache}/ab/k.pyd'
    assert shlex.split(quote_folders(command, ["C:/Users/Ann Lee", temp, cache])) == [
        "cl",
        "/I",
        "C:/Users/Ann Lee/venv/Include",
        "/O2",
        f"{cache}/ab/k.cpp",
        f"/Fe{cache}/ab/k.pyd",
    ]


@pytest.mark.parametrize(
    "command",
    [
        'g++  /tmp/torchinductor_ann/k.cpp -D NAME="x"',
        'cl /I "C:/Users/Ann Lee/include"  "C:/Users/Ann Lee/k.cpp"',
    ],
)
def test_a_command_that_works_is_unchanged(command):
    assert quote_folders(command, ["/tmp/torchinductor_ann", "C:/Users/Ann Lee"]) == command


@pytest.mark.parametrize("seed", range(5))
def test_any_user_name_reaches_the_compiler_intact(seed):
    generator = random.Random(seed)
    for _ in range(200):
        name = "".join(generator.choices("ab01é李 \t'\"\\$#;()", k=generator.randint(1, 8)))
        home = f"/home/{name}"
        cache = f"{home}/tmp/torchinductor_{name}"
        # Inductor quotes its include folders, and nothing else.
        command = f"g++ {cache}/k.cpp -I{shlex.quote(f'{home}/include')} -o {cache}/k.so -L{home}/l"
        expected = ["g++", f"{cache}/k.cpp", f"-I{home}/include", "-o", f"{cache}/k.so"]
        assert shlex.split(quote_folders(command, [home, cache])) == [*expected, f"-L{home}/l"]
