"""Intel's real Triton builds its real helper with real compilers."""

import pytest
from support import rigs
from support.zips import sdk_zip

pytestmark = [pytest.mark.linux, pytest.mark.usefixtures("real_triton")]
BUILD = """
    from pathlib import Path
    from triton.backends.intel import driver
    source = Path(driver.__file__).with_name("driver.c").read_text()
    print(type(driver.compile_module_from_src(source, "spirv_utils")).__name__)
    print(*{line.split()[-1] for line in open("/proc/self/maps") if "ze_loader" in line})
"""


def assert_built(done):
    assert done.code == 0, done.err
    loader = rigs.rig("loader") / "lib/libze_loader.so.1.28.2"
    assert done.out.splitlines() == ["SpirvUtils", str(loader)]


@pytest.mark.parametrize("compiler", ["icpx", "g++"])
def test_a_helper_fails_without_the_hook_and_builds_with_it(machine, github, compiler):
    github.release("1.28.2", content=sdk_zip("1.28.2", rigs.real_sdk_files()))
    # Only the compiler's own programs: with apt-get on PATH the test would ask Debian.
    folder = machine.folder / "bin"
    folder.mkdir()
    for name in ("gcc", "g++", "as", "ld"):
        (folder / name).symlink_to(rigs.program(name))
    path = [folder, *([rigs.rig("icpx") / "bin"] if compiler == "icpx" else [])]
    machine.env.update(PATH=":".join(map(str, path)), LZ_SDK_CACHE=None)

    failed = machine.py(BUILD, LZ_SDK_DISABLE="1")
    assert failed.code == 1
    assert f"{compiler}', " in failed.err
    causes = machine.cli("explain", "--json", stdin=failed.err.encode()).json["causes"]
    assert [cause["id"] for cause in causes] == ["sdk-missing"]
    assert "ze_api.h" in causes[0]["evidence"]

    assert not [name for name, value in machine.env.items() if name.startswith("LZ_") and value]
    assert_built(machine.py(BUILD))
