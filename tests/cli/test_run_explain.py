"""`lz-sdk run --explain`."""

import signal

import pytest
from support import rigs
from support.logs import FAILURES
from support.machine import LZ_SDK
from support.zips import write_tree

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


@pytest.mark.portable
@pytest.mark.parametrize("error", ["odd", "RuntimeError: 0 active drivers ([]) on xpu:0"])
def test_quick_checks_run_if_the_output_shows_no_cause(machine, error):
    write_tree(
        machine.site, {"torch/__init__.py": "", "torch/version.py": "__version__ = '2.13.0+cpu'"}
    )
    done = machine.cli(*words(machine, f"print({error!r}); raise SystemExit(3)"))
    assert (done.code, done.out) == (3, f"{error}\n"), done.err
    assert "a quick check has failed" in done.err
    assert "2.13.0+cpu" in done.err


@pytest.mark.linux
def test_the_checks_are_for_the_commands_own_python(machine):
    other = rigs.new_venv(machine.folder / "other")
    script = write_tree(other.parent, {"serve": "#!/bin/sh\nexit 3"}) / "serve"
    script.chmod(0o755)
    for command in ([other, "-c", "exit(3)"], [script]):
        assert f"fix --python {other}" in machine.cli("run", "--explain", "--", *command).err


def test_unknown_command_is_an_error(machine):
    machine.cli("run", "--explain", "--", "gone").refused("command not found")


def test_cause_is_found_before_much_binary_output(machine):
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
