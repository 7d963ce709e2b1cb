"""Sets up and runs the tests: `python scripts/test.py [--require-rigs] [--coverage] [PYTEST...]`.

The tests run the installed wheel, so this builds it and installs it in .venv-test first.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv-test"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def module(*words: str | Path, **variables: str) -> None:
    environ = {k: v for k, v in os.environ.items() if not k.startswith("LZ_SDK_")}
    if code := subprocess.call([PYTHON, "-m", *words], cwd=ROOT, env={**environ, **variables}):
        sys.exit(code)


def set_up(*groups: str) -> None:
    if not PYTHON.exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    module("pip", "install", "-q", "pip>=25.1")  # For dependency groups.
    shutil.rmtree(ROOT / "build", ignore_errors=True)  # It may hold modules that are gone.
    module("pip", "install", "-q", *(f"--group={group}" for group in groups), ".")


def main(words: list[str]) -> None:
    set_up("test")
    pytest = ["pytest", "-n", "auto", "--dist", "loadgroup"]
    pytest += [word for word in words if word != "--coverage"]
    if "--coverage" not in words:
        module(*pytest)
        return
    data = {"COVERAGE_FILE": str(ROOT / ".coverage")}
    module("coverage", "erase", **data)
    module(*pytest, COVERAGE_PROCESS_START=str(ROOT / "pyproject.toml"), **data)
    module("coverage", "combine", "-q", **data)
    module("coverage", "report", **data)


if __name__ == "__main__":
    main(sys.argv[1:])
