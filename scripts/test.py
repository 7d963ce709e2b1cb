"""Sets up and runs the tests: `python scripts/test.py [--require-rigs] [--coverage] [ARGS...]`."""

from __future__ import annotations

import sys

from environment import ROOT, run, set_up


def main(words: list[str]) -> None:
    set_up("test")
    pytest = ["pytest", "-n", "auto", "--dist", "loadgroup"]
    pytest += [word for word in words if word != "--coverage"]
    if "--coverage" not in words:
        run(*pytest)
        return
    data = {"COVERAGE_FILE": str(ROOT / ".coverage")}
    run("coverage", "erase", **data)
    run(*pytest, COVERAGE_PROCESS_START=str(ROOT / "pyproject.toml"), **data)
    run("coverage", "combine", "-q", **data)
    run("coverage", "report", **data)


if __name__ == "__main__":
    main(sys.argv[1:])
