"""A path or a version stays one argument in a command that is printed."""

import json
import random
import subprocess
import sys

import pytest

from level_zero_sdk._advice.local import quote

PIECES = ["a", " ", "'", "&", "<", ">=", "|", "(", ";", "$x", "\\", "`", "*", "~", "#", "é"]


@pytest.mark.parametrize("seed", range(3))
def test_the_systems_shell_reads_the_same_arguments(seed, tmp_path):
    rng = random.Random(seed)
    words = ["".join(rng.choices(PIECES, k=rng.randint(1, 6))) for _ in range(60)]
    (tmp_path / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    command = quote([sys.executable, str(tmp_path / "echo.py"), *words])
    done = subprocess.run(command, shell=True, input=b"", capture_output=True)
    assert json.loads(done.stdout) == words
