"""Standard streams that are full, closed or gone."""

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
def test_a_result_that_cannot_be_written(machine, script, why):
    machine.env.update(COVERAGE_PROCESS_START=None, LZ_SDK_OFFLINE="1")
    machine.install("1.21.1")
    machine.cli("env")
    for command in COMMANDS[:4] if "ulimit" in script else COMMANDS:
        shell(machine, script.format(command)).refused("cannot write the result", why)


def test_help_that_cannot_be_written(machine):
    shell(machine, "lz-sdk --help > /dev/full").refused("cannot write the result")


def test_a_closed_stdin(machine):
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
