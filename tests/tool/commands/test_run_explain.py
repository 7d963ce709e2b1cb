"""`lz-sdk run --explain`."""

import signal

import pytest
from support.logs import FAILURES
from support.machine import LZ_SDK

ERROR = FAILURES["loader-missing"][0]


@pytest.fixture(autouse=True)
def sdk(machine):
    machine.install("1.21.1")


def words(machine, code):
    return ["run", "--explain", "--", machine.python, "-c", code]


@pytest.mark.portable
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_output_and_exit_code_pass_and_the_cause_follows(machine, stream):
    code = f"import sys; print(input()); print({ERROR!r}, file=sys.{stream}); sys.exit(7)"
    done = machine.cli(*words(machine, code), stdin=b"typed\n")
    own, _, explanation = done.err.partition("lz-sdk: ")
    expected = (f"typed\n{ERROR}\n", "") if stream == "stdout" else ("typed\n", f"{ERROR}\n")
    assert done.code == 7, done.err
    assert (done.out, own) == expected
    assert explanation.startswith("loader-missing: ")


def test_a_success_is_not_explained(machine):
    assert machine.cli(*words(machine, f"print({ERROR!r})")) == (0, f"{ERROR}\n", "")


def test_an_unknown_failure_and_an_unknown_command(machine):
    done = machine.cli(*words(machine, "raise SystemExit(3)"))
    assert done.code == 3, done.err
    assert "no known cause" in done.err
    machine.cli("run", "--explain", "--", "gone").refused("command not found")


def test_an_early_cause_in_much_binary_output(machine):
    code = f"import sys; print({ERROR!r}); sys.stdout.buffer.write(b'\\xff\\0' * 10**6); exit(1)"
    done = machine.cli(*words(machine, code))
    assert done.out == f"{ERROR}\n" + "\udcff\0" * 10**6
    assert done.err.startswith("lz-sdk: loader-missing: ")


@pytest.mark.linux
def test_output_comes_at_once_and_a_signal_reaches_the_command(machine):
    child = machine.start(LZ_SDK, *words(machine, "import time; print('up'); time.sleep(200)"))
    assert child.stdout.readline() == b"up\n"
    child.terminate()
    assert machine.finish(child).code == 128 + signal.SIGTERM


@pytest.mark.linux
def test_a_process_that_is_left_behind_is_not_waited_for(machine):
    """It holds the command's output open until its input closes, which is after the wait."""
    script = "exec 3<&0; read line <&3 &"
    child = machine.start(LZ_SDK, "run", "--explain", "--", "/bin/sh", "-c", script)
    assert child.wait(60) == 0
