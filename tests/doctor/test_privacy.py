"""A report hides the user's name, and its commands still work when pasted."""

import json
import os
import random
import subprocess
import sys

import pytest

from level_zero_sdk._doctor.privacy import scrub
from level_zero_sdk._system import advice

PIECES = ["a", " ", "'", "&", "$x", "`", "~", "/", "=", "é"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path / "Ann O'Nym"
    folder.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    return folder


@pytest.mark.parametrize("before", ["in ", "ld: `main' in ", "`", "-I", "ZE_PATH="])
def test_prose_has_a_tilde(home, before):
    assert scrub(f"{before}{home / 'sdk'}", {}) == f"{before}~{os.sep}sdk"


def test_a_longer_name_is_another_folder(home):
    assert scrub(f"{home}2", {}) == f"{home}2"


@pytest.mark.parametrize("seed", range(3))
def test_a_command_gets_the_same_words(home, seed):
    rng = random.Random(seed)
    words = []
    for _ in range(20):
        start = rng.choice(["", "", "--prefix=", "file://", "-I"])
        name = "".join(rng.choices(PIECES, k=rng.randint(0, 5)))
        words.append(f"{start}{home}{rng.choice(['', os.sep + name])}")
    (home / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    command = advice.command([sys.executable, str(home / "echo.py"), *words])

    shown = scrub(f"in {home}, run {command}", {})
    assert shown.startswith("in ~, run `")
    assert ("Nym" in shown) == (sys.platform == "win32")
    pasted = shown.removeprefix("in ~, run ")[1:-1]
    done = subprocess.run(pasted, shell=True, input=b"", capture_output=True)
    assert json.loads(done.stdout) == words


@pytest.mark.parametrize("placeholder", ["1", "11", "x", "3.11", "on", "Python"])
def test_a_placeholder_in_a_token_variable_changes_no_text(placeholder):
    assert scrub("Python 3.11.7 on linux", {"GH_TOKEN": placeholder}) == "Python 3.11.7 on linux"


@pytest.mark.parametrize("token", ["ghp_" + "a" * 36, "0123456789" * 4, "t0ken"])
def test_a_token_is_hidden(token):
    assert scrub(f"sent Bearer{token}.", {"GITHUB_TOKEN": token}) == "sent Bearer***."
