import re

import pytest

from level_zero_sdk._cli import main


def help_of(capsys, *words):
    with pytest.raises(SystemExit):
        main.parse([*words, "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("command", main.COMMANDS)
def test_each_command_has_an_example_that_parses(capsys, command):
    [example] = re.findall(r"^  lz-sdk (.*)", help_of(capsys, command), re.MULTILINE)
    assert main.parse(example.split()).command == command


def test_with_no_command_it_prints_the_help_which_leads_with_doctor_and_fix(machine):
    done = machine.cli()
    assert done == (0, machine.cli("--help").out, "")
    listed = re.findall(r"^  ([a-z]+)  ", done.out, re.MULTILINE)
    assert listed[:2] == ["doctor", "fix"]
    assert set(listed) == set(main.COMMANDS)


def test_a_mistyped_command_gets_a_suggestion(machine):
    machine.cli("-v", "docter").refused("Did you mean this?\n    lz-sdk doctor\n", code=2)
    done = machine.cli("zzz")
    assert done.code == 2, done.err
    assert "Did you mean" not in done.err
    assert "doctor" in done.err


@pytest.mark.parametrize("args", [[], *([command] for command in main.COMMANDS)], ids=str)
def test_help_fits_80_columns(capsys, args):
    assert [line for line in help_of(capsys, *args).splitlines() if len(line) >= 80] == []


def test_path_imports_no_other_command(machine):
    machine.install("1.21.1")
    before = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    modules = machine.cli("path", before=before).err.split()
    commands = {name.rpartition(".")[2] for name in modules if "level_zero_sdk._cli." in name}
    assert commands == {"main", "console", "path"}
    assert [name for name in modules if re.search("_doctor|_explain|_download", name)] == []
