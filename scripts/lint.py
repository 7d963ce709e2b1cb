"""Checks style, types and the direction of imports: `python scripts/lint.py`."""

from environment import run, set_up

if __name__ == "__main__":
    set_up("lint")
    run("ruff", "check")
    run("ruff", "format", "--check")
    for platform in ("linux", "win32"):
        run("mypy", "--platform", platform)
    run("lint-imports", "--no-cache")
