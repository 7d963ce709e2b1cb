"""`--python` passes on the user's variables, and not the SDK that lz-sdk's own hook exported."""

import pytest

pytestmark = pytest.mark.portable
OWN_AND_PASSED = """
import os, runpy, sys

def stop_before_the_other_python(event, args):
    if event == "subprocess.Popen" and "bootstrap.py" in str(args[1]):
        print(os.environ["ZE_PATH"], args[3].get("ZE_PATH"), sep="|")
        sys.exit()

sys.addaudithook(stop_before_the_other_python)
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
