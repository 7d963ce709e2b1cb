"""Real torch.compile compiles kernels and launches them through Intel's real driver."""

import pytest
from support.driver import COMPILED, LAUNCHED

pytestmark = pytest.mark.linux


def test_the_rig_compiles(machine, warm_torch):
    done = machine.run(machine.python, "compile.py")
    assert done.out == COMPILED, done.err
    done = machine.run(machine.python, "kernel.py")
    assert done.out == LAUNCHED, done.err
