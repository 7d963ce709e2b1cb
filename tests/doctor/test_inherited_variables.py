"""`--python` passes on the user's variables, and not the SDK that lz-sdk's own hook exported."""

import pytest

pytestmark = pytest.mark.portable
OWN_AND_PASSED = """
import os, runpy, sys
from level_zero_sdk._system import host

def print_instead_of_running(argv, environ):
    print(os.environ["ZE_PATH"], environ.get("ZE_PATH"), sep="|")
    return 0

host.run_in_terminal = print_instead_of_running
sys.argv[1:] = ["doctor", "--python", sys.executable]
runpy.run_module("level_zero_sdk", run_name="__main__")
"""


def test_only_an_sdk_that_the_shell_has_is_passed_on(machine):
    machine.add_triton()
    machine.install("1.28.2")
    machine.py("import triton")
    sdk = machine.cli("path").path
    assert machine.py(OWN_AND_PASSED).out.strip() == f"{sdk}|None"
    assert machine.py(OWN_AND_PASSED, ZE_PATH="stale").out.strip() == f"{sdk}|stale"

    machine.env.update(machine.cli("env", "--shell", "json").json)
    assert machine.py(OWN_AND_PASSED).out.strip() == f"{sdk}|{sdk}"
