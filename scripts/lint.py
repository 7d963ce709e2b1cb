"""Checks style, types and the direction of imports: `python scripts/lint.py`."""

from environment import TEST

if __name__ == "__main__":
    TEST.set_up("lint")
    TEST.run("ruff", "check")
    TEST.run("ruff", "format", "--check")
    for platform in ("linux", "win32"):
        TEST.run("mypy", "--platform", platform)
    TEST.run("lint-imports", "--no-cache")
