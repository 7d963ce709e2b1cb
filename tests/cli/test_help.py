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
    listed = re.findall(r"^    (\w+)  ", done.out, re.MULTILINE)
    assert listed[:2] == ["doctor", "fix"]
    assert set(listed) == set(main.COMMANDS)


def test_a_mistyped_command_gets_a_suggestion(machine):
    machine.cli("-v", "docter").refused("did you mean `lz-sdk doctor`", code=2)
    done = machine.cli("zzz")
    assert done.code == 2, done.err
    assert "did you mean" not in done.err
    assert "doctor" in done.err
