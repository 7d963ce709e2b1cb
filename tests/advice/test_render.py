"""Advice is written for its reader only when it is printed."""

import json
import os

import pytest

from level_zero_sdk._advice import (
    FIX,
    advice_from_json,
    advise,
    advise_packages,
    join_in_order,
    local,
)
from level_zero_sdk._advice.render import render, render_inline

SET_CACHE = advise("Set LZ_SDK_CACHE")
RUN_FIX = advise("Install the driver", FIX)
INSTALL_GXX = advise_packages("Install a compiler", "g++")


def test_each_command_is_on_its_own_line():
    advice = advise("Update it", ["a", "b c"], ["d"]) + SET_CACHE
    expected = f"Update it:\n    {local.quote(['a', 'b c'])}\n    d\nOr set LZ_SDK_CACHE."
    assert render(advice) == expected


def test_inline_advice_has_its_commands_in_backticks():
    advice = advise("Update it", ["a"], ["b"]) + advise("Restart Python", then=True)
    assert render_inline(advice) == "Update it: `a`, then `b`. Then restart Python."


def test_advice_for_two_problems_is_not_shown_as_alternatives():
    advice = join_in_order(advise("Unset A"), (), SET_CACHE)
    assert render_inline(advice) == "Unset A. Then set LZ_SDK_CACHE."


def test_a_repeated_tip_is_shown_once():
    assert render(SET_CACHE + SET_CACHE) == "Set LZ_SDK_CACHE."


def test_advice_for_the_other_system_is_left_out():
    advice = advise("Use winget", audience="windows") + advise("Use apt", audience="linux")
    assert render(advice, windows=True) == "Use winget."
    assert render(advice, windows=False) == "Use apt."


def test_a_verbatim_command_is_left_for_the_shell_to_expand():
    assert render(advise("Run", ["rm", "~/$USER"], verbatim=True)) == "Run:\n    rm ~/$USER"


def test_advice_survives_json():
    advice = RUN_FIX + INSTALL_GXX + advise("Restart", then=True)
    assert render(advice_from_json(json.loads(json.dumps(advice)))) == render(advice)


class TestFrozenApplication:
    @pytest.fixture(autouse=True)
    def _frozen(self, monkeypatch):
        monkeypatch.setattr(local, "FROZEN", True)

    def test_commands_that_need_python_are_left_out_with_their_next_steps(self):
        advice = RUN_FIX + advise("Restart Python", then=True) + SET_CACHE
        assert render(advice) == "Set LZ_SDK_CACHE."

    def test_the_user_is_sent_to_the_developers_if_nothing_is_left(self):
        assert render(RUN_FIX).startswith("Update this application")


@pytest.mark.linux
class TestPackages:
    @pytest.fixture
    def add_programs(self, tmp_path, monkeypatch):
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr(os, "geteuid", lambda: 1000)
        return lambda *names: [(tmp_path / name).touch(0o755) for name in names]

    def test_apt_commands_get_sudo(self, add_programs):
        add_programs("apt-get", "sudo")
        commands = render(INSTALL_GXX).splitlines()[1:]
        assert commands == ["    sudo apt-get update", "    sudo apt-get install -y g++"]

    def test_without_sudo_an_administrator_is_needed(self, add_programs):
        add_programs("dnf")
        expected = "Install a compiler (an administrator must run this):\n    dnf install gcc-c++"
        assert render(INSTALL_GXX) == expected

    def test_no_command_is_guessed_for_an_unknown_package(self, add_programs):
        add_programs("dnf")
        advice = advise_packages("Install the loader", "libze1")
        assert render(advice) == "Install the loader (on Debian and Ubuntu: libze1)."
