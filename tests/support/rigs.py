"""Finding a rig, or skipping with the reason."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STANDINS = ROOT / "tests/standins"
RIGS = Path(os.environ.get("LZ_TEST_RIGS") or ROOT / ".rigs").resolve()
REQUIRED = False  # Set by --require-rigs.
QUICK = False  # Set by --quick.


def missing(reason):
    (pytest.fail if REQUIRED else pytest.skip)(f"rig missing: {reason}")


def not_quick():
    if QUICK:
        pytest.skip("it needs a rig, another program or an installed wheel")


def rig(name):
    not_quick()
    if not (RIGS / name / ".ready").exists():
        missing(f"run `python scripts/rigs.py {name}`")
    return RIGS / name


def packages(name):
    return next(rig(name).glob("lib/python*/site-packages"))


def program(name):
    not_quick()
    return shutil.which(name) or missing(f"{name} is not on PATH")


def works(*command):
    """The command, if this machine lets it run."""
    if subprocess.run([program(command[0]), *command[1:], "true"], capture_output=True).returncode:
        missing(f"`{' '.join(command)}` is not permitted here")
    return [program(command[0]), *command[1:]]


def unprivileged():
    """A command prefix under which file permissions hold, even for root."""
    if os.geteuid() != 0:
        return []
    dropped = "-dac_override,-dac_read_search"
    return works("setpriv", f"--bounding-set={dropped}", f"--inh-caps={dropped}")


def with_mounts(script):
    """A command prefix that runs this shell script first, in a private mount namespace."""
    shell = f'(PATH=/usr/bin:/bin:/usr/sbin:/sbin; {script}) && exec "$@"'
    return [*works("unshare", "--map-root-user", "--mount"), "/bin/sh", "-c", shell, "sh"]


def real_sdk_files():
    """The real headers, laid out as a release zip has them."""
    top = rig("headers") / "usr"
    return {path.relative_to(top).as_posix(): path.read_bytes() for path in top.rglob("*.h")}


def tool(*command, **options):
    """Run a build tool or a package manager, in the tests' own environment."""
    not_quick()
    drop = ("LZ_SDK_", "COVERAGE_", "PYTHONDONTWRITEBYTECODE")
    environ = {k: v for k, v in os.environ.items() if not k.startswith(drop)}
    options["env"] = {**environ, **options.get("env", {})}
    check = options.pop("check", True)
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=900, **options
    )
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def copy_checkout(target):
    ignored = (".*", "build", "dist", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, target, ignore=shutil.ignore_patterns(*ignored))
    for name in (".ci", ".github"):
        shutil.copytree(ROOT / name, target / name)
    return target


def new_venv(folder, python=sys.executable):
    """An empty environment, which `pip` and `uv` below fill from outside."""
    tool(python, "-m", "venv", "--without-pip", folder)
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def pip(python, *words, **options):
    return tool(sys.executable, "-m", "pip", "--python", python, *words, **options)


def uv(python, command, *words, **options):
    return tool(sys.executable, "-m", "uv", "pip", command, "--python", python, *words, **options)
