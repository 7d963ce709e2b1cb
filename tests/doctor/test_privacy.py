"""A report hides the user's name, and its commands still work when pasted."""

import json
import os
import random
import subprocess
import sys

import pytest

from level_zero_sdk._advice import advise
from level_zero_sdk._doctor.checking import as_checks
from level_zero_sdk._doctor.facts import Result
from level_zero_sdk._doctor.privacy import scrub

PIECES = ["a", " ", "'", "&", "$x", "`", "~", "/", "=", "é"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path / "Ann O'Nym"
    folder.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    return folder


@pytest.mark.parametrize("before", ["in ", "ld: `main' in ", "`", "-I", "ZE_PATH="])
def test_home_folder_in_text_becomes_a_tilde(home, before):
    assert scrub(f"{before}{home / 'sdk'}", {}) == f"{before}~{os.sep}sdk"


def test_a_longer_name_is_another_folder(home):
    assert scrub(f"{home}2", {}) == f"{home}2"


@pytest.mark.parametrize("seed", range(3))
def test_pasted_command_gets_the_same_arguments(home, seed):
    rng = random.Random(seed)
    args = []
    for _ in range(20):
        start = rng.choice(["", "", "--prefix=", "file://", "-I"])
        name = "".join(rng.choices(PIECES, k=rng.randint(0, 5)))
        args.append(f"{start}{home}{rng.choice(['', os.sep + name])}")
    (home / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    advice = advise(f"In {home}, run", [sys.executable, str(home / "echo.py"), *args])

    [check] = as_checks({"made-up": Result("failure", "It is broken.", advice)})
    shown = check.fix
    assert shown.startswith("In ~, run: `")
    assert ("Nym" in shown) == (sys.platform == "win32")
    pasted = shown.removeprefix("In ~, run: ")[1:-2]
    done = subprocess.run(pasted, shell=True, input=b"", capture_output=True)
    assert json.loads(done.stdout) == args


@pytest.mark.parametrize("placeholder", ["1", "11", "x", "3.11", "on", "Python"])
def test_a_placeholder_in_a_token_variable_changes_no_text(placeholder):
    assert scrub("Python 3.11.7 on linux", {"GH_TOKEN": placeholder}) == "Python 3.11.7 on linux"


@pytest.mark.parametrize("token", ["ghp_" + "a" * 36, "0123456789" * 4, "t0ken"])
def test_a_token_is_hidden(token):
    assert scrub(f"sent Bearer{token}.", {"GITHUB_TOKEN": token}) == "sent Bearer***."
