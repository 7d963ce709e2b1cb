"""Standard streams that are full, closed, gone, or a GUI's own objects."""

import pytest
from support.zips import release_in

pytestmark = pytest.mark.linux
COMMANDS = ["path", "env", "list", "list --json", "doctor --quick", "explain --json", "install"]


def shell(machine, script):
    return machine.run("/bin/sh", "-c", script)


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("ulimit -f 0; lz-sdk {} > f", "File too large"),
        ("lz-sdk {} > /dev/full", "No space left on device"),
        ("lz-sdk {} >&-", "closed"),
    ],
    ids=["limit", "full", "closed"],
)
@pytest.mark.slow
def test_result_that_cannot_be_written_is_an_error(machine, script, why):
    machine.env.update(COVERAGE_PROCESS_START=None, LZ_SDK_OFFLINE="1")
    machine.install("1.21.1")
    machine.cli("env")
    for command in COMMANDS[:4] if "ulimit" in script else COMMANDS:
        shell(machine, script.format(command)).refused("Cannot write the result", why)


def test_help_that_cannot_be_written_is_an_error(machine):
    shell(machine, "lz-sdk --help > /dev/full").refused("Cannot write the result")


def test_closed_stdin_is_an_error_for_explain(machine):
    shell(machine, "lz-sdk explain <&-").refused("standard input is closed")


@pytest.mark.parametrize("redirect", ["2>&-", "2>/dev/full", "<&- 2>&-"])
def test_a_cold_path_needs_no_stderr(machine, mirror, redirect):
    mirror.publish("1.21.1")
    assert release_in(shell(machine, f"lz-sdk -v path {redirect}").path) == "1.21.1"
    assert shell(machine, f"lz-sdk install banana {redirect}") == (1, "", "")


def test_run_needs_no_stream_of_its_own(machine):
    machine.install("1.21.1")
    assert shell(machine, "lz-sdk run -- /bin/sh -c 'exit 7' <&- >&- 2>&-").code == 7


def test_a_reader_that_leaves_early_causes_no_traceback(machine):
    machine.install("1.21.1")
    before = "import os; r, w = os.pipe(); os.close(r); os.dup2(w, 1)"
    assert machine.cli("list", before=before) == (1, "", "")


# What programs put in `sys.stdout` and `sys.stderr`. A Bare one keeps what it is given in a file.
STREAMS = """
import io, sys
class Bare:
    def write(self, text):
        with open("written", "a") as file:
            file.write(text)
    def flush(self):
        pass
class Raising:
    def __getattr__(self, name):
        raise RuntimeError("the window is gone")
closed = open("closed", "w")
closed.close()
"""
STATES = ["Bare()", "None", "closed", "Raising()", "io.StringIO()"]


def with_streams(state):
    return f"{STREAMS}\nsys.stdout = sys.stderr = {state}\n"


@pytest.mark.parametrize("state", STATES)
class TestNoStateStopsTheJob:
    RESTORE = "\nsys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__\n"

    @pytest.fixture(autouse=True)
    def _a_release_to_download(self, machine, mirror):
        mirror.publish("1.21.1")
        machine.add_triton()

    def test_api_works(self, machine, state):
        code = "import logging; logging.basicConfig()\n"
        code += "logging.getLogger('level_zero_sdk').setLevel('DEBUG')\n"
        code += "import level_zero_sdk as lz; sdk = lz.activate(); checks = lz.doctor(only='sdk')"
        code += "; logging._handlerList.clear()"  # At exit, logging would flush the stream.
        code += (
            self.RESTORE + "print(sdk.version, {check.status for check in checks} & {'failure'})"
        )
        assert machine.py(with_streams(state) + code) == (0, "1.21.1 set()\n", "")

    def test_hook_works_when_it_has_a_warning(self, machine, state):
        code = f"{with_streams(state)}import triton{self.RESTORE}"
        assert release_in(machine.import_triton(code, LZ_SDK_COMPILER="2").path) == "1.21.1"

    def test_fix_works(self, machine, state):
        done = machine.cli("fix", "--yes", "--only=sdk", before=with_streams(state))
        assert done == (0, "", "")
        assert len(machine.entries()) == 1

    def test_clean_works(self, machine, state):
        machine.install("1.20.9")
        machine.install("1.21.1")
        done = machine.cli("clean", "--all", before=with_streams(state))
        assert done.err == ""
        assert machine.entries() == []


def test_a_result_reaches_a_stdout_that_takes_only_text(machine):
    root = machine.install("1.21.1")
    assert machine.cli("path", before=with_streams("Bare()")) == (0, "", "")
    assert (machine.folder / "written").read_text() == f"{root}\n"


def test_a_plan_that_stdout_does_not_take_is_shown_on_stderr(machine):
    done = shell(machine, "lz-sdk fix --only sdk > /dev/full")
    assert "plan     sdk-missing: " in done.err
