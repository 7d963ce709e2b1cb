"""Sets up and runs the tests: `python scripts/test.py [--quick] [--coverage] [ARGS...]`."""

from __future__ import annotations

import os
import sys

from environment import QUICK, ROOT, TEST


def main(words: list[str]) -> None:
    workers = (os.cpu_count() or 1) + 1  # One covers the waits. More would starve Wine's long run.
    pytest = ["pytest", "-n", str(workers), "--dist", "loadgroup"]
    pytest += [word for word in words if word != "--coverage"]
    if "--quick" in words:
        QUICK.link_checkout()
        QUICK.run(*pytest, "-q", "-rf", PYTHONDONTWRITEBYTECODE="")
        return
    TEST.set_up("test")
    if "--coverage" not in words:
        TEST.run(*pytest)
        return
    data = {"COVERAGE_FILE": str(ROOT / ".coverage")}
    TEST.run("coverage", "erase", **data)
    TEST.run(*pytest, COVERAGE_PROCESS_START=str(ROOT / "pyproject.toml"), **data)
    TEST.run("coverage", "combine", "-q", **data)
    TEST.run("coverage", "report", **data)


if __name__ == "__main__":
    main(sys.argv[1:])
