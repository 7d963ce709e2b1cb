"""Inductor compiles to SPIR-V where ocloc is missing or unusable, and only there."""

import pytest
from support import rigs
from support.driver import LIBRARIES
from support.helpers import use_standin
from support.zips import write_tree

pytestmark = pytest.mark.linux
FORMAT = "TORCHINDUCTOR_XPU_KERNEL_FORMAT"
INDUCTOR = "import torch._inductor.cpp_builder, triton"


@pytest.fixture
def small_inductor(machine):
    use_standin(machine)
    write_tree(machine.site, {"torch/_inductor/cpp_builder.py": ""})


def add_ocloc(machine, script):
    write_tree(machine.folder, {"bin/ocloc": f"#!/bin/sh\n{script}\n"})
    (machine.folder / "bin/ocloc").chmod(0o755)


@pytest.mark.usefixtures("small_inductor")
class TestTheChoice:
    def test_spv_is_chosen_without_ocloc(self, machine):
        assert machine.environ_after("import triton")[FORMAT] == "spv"
        assert machine.cli("env", "--shell", "json").json[FORMAT] == "spv"
        assert FORMAT not in machine.environ_after()

    @pytest.mark.parametrize(
        "script",
        [
            "LD_LIBRARY_PATH={rig}/{libraries} exec {rig}/usr/bin/ocloc $*",
            "exec {rig}/usr/bin/ocloc $*",
            "kill -SEGV $$",
        ],
        ids=["it rejects -o", "libocloc is missing", "it crashes"],
    )
    def test_spv_is_chosen_if_ocloc_is_unusable(self, machine, script):
        add_ocloc(machine, script.format(rig=rigs.rig("driver"), libraries=LIBRARIES))
        assert machine.environ_after(INDUCTOR)[FORMAT] == "spv"
        assert machine.cli("env", "--shell", "json").json[FORMAT] == "spv"

    def test_an_ocloc_that_accepts_the_options_is_kept(self, machine):
        """Debian's ocloc does if -o is renamed. After its help it exits with an error code."""
        rig = rigs.rig("driver")
        rename = 'for a; do shift; [ "$a" = -o ] && a=-output; set -- "$@" "$a"; done'
        add_ocloc(machine, f'{rename}; LD_LIBRARY_PATH={rig / LIBRARIES} {rig}/usr/bin/ocloc "$@"')
        assert FORMAT not in machine.environ_after(INDUCTOR)
        assert FORMAT not in machine.cli("env", "--shell", "json").json

    def test_the_users_settings_are_respected(self, machine):
        for code in ("import triton", INDUCTOR):
            assert FORMAT not in machine.environ_after(code, LZ_SDK_REPAIR="0")
            assert machine.environ_after(code, **{FORMAT: "zebin"})[FORMAT] == "zebin"
            add_ocloc(machine, "exit 1")

    def test_ocloc_runs_for_inductor_and_not_for_triton_alone(self, machine):
        add_ocloc(machine, "echo run >> runs")
        machine.environ_after("import triton")
        assert not (machine.folder / "runs").exists()
        assert FORMAT not in machine.environ_after("import triton, torch._inductor.cpp_builder")
        assert (machine.folder / "runs").read_text() == "run\n"


def test_real_inductor_gets_the_format_even_if_it_is_imported_before_triton(machine, real_torch):
    code = """
        import sys
        sys.modules["triton"] = None
        from torch._inductor import codecache, utils
        from torch._inductor.runtime import triton_heuristics
        print(utils.XPU_KERNEL_FORMAT)
        del sys.modules["triton"]
        import triton
        print(*(module.XPU_KERNEL_FORMAT for module in (utils, codecache, triton_heuristics)))
        print(utils.GPU_KERNEL_BIN_EXTS["xpu"])
    """
    assert machine.py(code).out == "zebin\nspv spv spv\n.spv\n"
