"""`lz-sdk env` in the real shells, and `lz-sdk run`."""

import json
import os
import re
import signal
import sys

import pytest
from support import rigs
from support.machine import DUMP, LZ_SDK, UNDER_WINE, VARIABLES
from support.zips import write_tree

from level_zero_sdk import SdkError
from level_zero_sdk._cli.shells import format_script

NASTY = "a b'c\"d$HOME$(touch ran)`touch ran`%PATH%&!x!é中’😀;\\\n\\'z"
NASTY_ON_WINDOWS = "a b'c $x `y %PATH% & echo ran !TMP! ^ (é)"
SHOW = f'"{sys.executable}" -S dump.py'


@pytest.fixture(autouse=True)
def _dump_script(tmp_path):
    (tmp_path / "dump.py").write_text(DUMP)


@pytest.mark.linux
@pytest.mark.parametrize(
    ("shell", "script"),
    [
        ("bash", f'eval "$(lz-sdk env)"; {SHOW}'),
        ("zsh", f'eval "$(lz-sdk env --shell zsh)"; {SHOW}'),
        ("fish", f"lz-sdk env --shell fish | source; {SHOW}"),
        ("pwsh", f"lz-sdk env --shell powershell | Invoke-Expression; & {SHOW}"),
    ],
    ids=["bash", "zsh", "fish", "powershell"],
)
def test_the_shell_gets_all_of_it_unchanged(machine, shell, script):
    program = rigs.rig("tools") / "bin/pwsh" if shell == "pwsh" else rigs.program(shell)
    machine.use_system_programs()
    machine.env.update(LZ_SDK_CACHE=machine.folder / NASTY, ZE_PATH="édead", LIBRARY_PATH="é")
    machine.env.update(POWERSHELL_TELEMETRY_OPTOUT="1", POWERSHELL_UPDATECHECK="Off")
    machine.set_loader("1.21.1")
    root = machine.install("1.21.1")  # From now on the hook exports inside lz-sdk itself.
    expected = machine.cli("env", "--shell", "json").json
    assert set(expected) > {*VARIABLES, "LZ_SDK_EXPORTED", "LIBRARY_PATH", "PKG_CONFIG_PATH"}
    assert expected["ZE_PATH"] == str(root)
    environ = machine.run(program, "-c", script).json
    assert {name: environ[name] for name in expected} == expected
    assert not (machine.folder / "ran").exists()


@pytest.mark.parametrize(
    "shell",
    [
        *(pytest.param(name, marks=pytest.mark.linux) for name in ("bash", "zsh", "fish", "pwsh")),
        pytest.param("cmd", marks=pytest.mark.windows),
    ],
)
def test_each_shell_can_unset_a_variable(machine, shell):
    machine.use_system_programs()
    text = format_script(shell.replace("pwsh", "powershell"), {"GONE": None, "KEPT": "1"}).decode()
    if shell == "cmd":
        write_tree(machine.folder, {"test.cmd": f"{text}@{SHOW}\r\n"})
        command = [os.environ["COMSPEC"], "/d", "/c", "test.cmd"]
    elif shell == "pwsh":
        machine.env.update(POWERSHELL_TELEMETRY_OPTOUT="1", POWERSHELL_UPDATECHECK="Off")
        command = [rigs.rig("tools") / "bin/pwsh", "-c", f"{text}& {SHOW}"]
    else:
        command = [rigs.program(shell), "-c", text + SHOW]
    environ = machine.run(*command, GONE="here").json
    assert "GONE" not in environ
    assert environ["KEPT"] == "1"


def test_the_formats_that_are_not_shells_can_say_unset_too():
    assert json.loads(format_script("json", {"GONE": None})) == {"GONE": None}
    assert format_script("github", {"GONE": None}) == b"GONE=\n"


@pytest.mark.windows
@pytest.mark.parametrize("expansion", ["/v:off", "/v:on"])
def test_cmd_gets_it_unchanged(machine, expansion):
    # Under delayed expansion Wine's cmd, unlike Windows', has no escape for `!`.
    no_escape = UNDER_WINE and expansion == "/v:on"
    own = machine.add_sdk(NASTY_ON_WINDOWS.replace("!", "") if no_escape else NASTY_ON_WINDOWS)
    script = f"@lz-sdk env --shell cmd > vars.cmd\r\n@set CPATH=\r\n@call vars.cmd\r\n@{SHOW}\r\n"
    write_tree(machine.folder, {"test.cmd": script})
    done = machine.run(
        os.environ["COMSPEC"], "/d", expansion, "/c", "test.cmd", CPATH=own / "include"
    )
    assert [done.json[name] for name in VARIABLES] == [str(own)] * 2


def test_cmd_gets_a_second_line_for_delayed_expansion():
    assert format_script("cmd", {"N": "a^b"}) == b'@set "N=a^b"\r\n'
    assert format_script("cmd", {"N": "a!^"}).endswith(b'^"\r\n@if "!!"=="" set "N=a^!^^"\r\n')


@pytest.mark.windows
def test_the_default_on_windows_is_powershell(machine):
    own = machine.add_sdk("own")
    assert f"$env:ZE_PATH = '{own}'\n" in machine.cli("env", ZE_PATH=own).out
    machine.cli("env", "--shell", "cmd", ZE_PATH=machine.add_sdk("😀")).refused("chcp 65001")


@pytest.mark.windows
def test_a_posix_shell_on_windows_gets_path_in_its_own_form():
    assert format_script("bash", {"PATH": "C:;D:"}) == b"export PATH=\"$(cygpath -u -p 'C:;D:')\"\n"
    assert format_script("fish", {"PATH": "C:\\a"}) == b"set -gx PATH (cygpath -u -p 'C:\\\\a');\n"


@pytest.mark.linux
@pytest.mark.parametrize("name", ["a b=é$x", "a\nLZ_SDK_END\nEVIL=1"])
def test_github_format_keeps_every_value(machine, name):
    own = machine.add_sdk(name)
    text = machine.cli("env", "--shell", "github", CPATH=own / "include").out
    # The two forms that GitHub documents.
    found = re.findall(r"(\w+)(?:<<(\w+)\n(.*?)\n\2|=([^\n]*))\n", text, re.DOTALL)
    parsed = {name: long or short for name, _, long, short in found}
    assert parsed == machine.cli("env", "--shell", "json", CPATH=own / "include").json


@pytest.mark.parametrize(
    ("shell", "value"),
    [
        ("cmd", "a\nb"),
        ("cmd", 'a"&calc'),
        ("cmd", "a" * 9000),
        ("github", "a\rb"),
        ("github", "\udcff"),
    ],
    ids=range(5),
)
def test_a_value_that_a_shell_cannot_carry_is_refused(shell, value):
    with pytest.raises(SdkError, match=f"The value of BAD cannot be written for {shell}"):
        format_script(shell, {"GOOD": "1", "BAD": value})


class TestRun:
    @pytest.fixture(autouse=True)
    def _sdk(self, machine):
        machine.env["CPATH"] = machine.add_sdk("own") / "include"

    @pytest.mark.portable
    def test_environment_arguments_and_exit_code_are_passed_on(self, machine):
        words = ["", "-v", "--", "a b", '"', "\\", "$HOME", "%PATH%", "*", "é"]
        code = "import json, os, sys; print(json.dumps([os.environ['ZE_PATH'], *sys.argv[1:]]))"
        done = machine.cli("run", "--", "python", "-S", "-c", f"{code}; sys.exit(42)", *words)
        assert done.code == 42, done.err
        assert done.json == [str(machine.folder / "own"), *words]

    @pytest.mark.portable
    def test_a_missing_command_is_named(self, machine):
        machine.cli("run", "--", "no-such-tool").refused("'no-such-tool': command not found")
        machine.cli("run", machine.folder / "dump.py").refused("Cannot run")

    @pytest.mark.linux
    def test_signals_reach_the_command(self, machine):
        script = (
            "trap 'exit 7' INT; /bin/grep SigIgn /proc/$$/status; while :; do /bin/sleep .1; done"
        )
        child = machine.start(LZ_SDK, "run", "--", "/bin/sh", "-c", script)
        ignored = int(child.stdout.readline().split()[1], 16)
        child.send_signal(signal.SIGINT)
        assert machine.finish(child).code == 7
        assert ignored >> (signal.SIGPIPE - 1) & 1 == 0

    @pytest.mark.windows
    def test_ctrl_c_is_left_to_the_command(self, machine):
        before = """
            import os, signal, threading, time
            def interrupt():
                while not os.path.exists("started"):
                    time.sleep(0.01)
                signal.raise_signal(signal.SIGINT)
                os.remove("started")
            threading.Thread(target=interrupt, daemon=True).start()
        """
        code = """if True:
            import ctypes, os, time
            open("starting", "w").close()
            os.rename("starting", "started")
            while os.path.exists("started"):
                time.sleep(0.01)
            ctypes.windll.kernel32.ExitProcess(0xC000013A)
        """
        assert machine.cli("run", "python", "-c", code, before=before).code == 0xC000013A

    @pytest.mark.windows
    def test_batch_file_gets_its_arguments_unchanged(self, machine):
        script = (
            f'@"{sys.executable}" -c "import sys, json; print(json.dumps(sys.argv[1:]))" %*\r\n'
        )
        write_tree(machine.folder, {"tool.cmd": script})
        words = ["a b", "x&echo", "plain"]
        assert json.loads(machine.cli("run", "tool", *words, PATH=machine.folder).out) == words
        machine.cli("run", "tool.cmd", "%PATH%").refused("cmd would change")
