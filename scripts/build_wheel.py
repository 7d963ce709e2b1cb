"""Builds a wheel that carries Triton's prebuilt helpers: `python scripts/build_wheel.py --help`.

For each torch release and each Python it makes a throwaway environment with uv, and runs
`lz-sdk prebuild --into MIRROR` there. Run it on each system with the same mirror: the last run's
wheel then has them all. It needs uv, requests and a compiler, but no GPU.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from urllib.parse import unquote

import requests

ROOT = Path(__file__).resolve().parents[1]
UV = (sys.executable, "-m", "uv")
INDEX = (os.environ.get("LZ_SDK_TORCH_INDEX") or "https://download.pytorch.org/whl/xpu").rstrip("/")


def run(*command: str | Path, **variables: str) -> None:
    if subprocess.call(command, env={**os.environ, "LZ_SDK_BUNDLE": "", **variables}):
        words = re.sub("://[^ /]*@", "://", " ".join(map(str, command)))  # Without a password.
        sys.exit(f"this failed: {words}")


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", version)))


def releases_on_the_index(oldest: str) -> list[tuple[str, str]]:
    """Each release of torch from that one on, with each Python that it has a wheel for here."""
    reply = requests.get(f"{INDEX}/torch/", timeout=60)
    if not reply.ok:
        sys.exit(f"the index's page for torch gave HTTP {reply.status_code}")
    system, _, machine = sysconfig.get_platform().partition("-")
    # The two tags are equal, except in a free-threaded build.
    name = rf"torch-([0-9.]+)\+xpu-cp3([0-9]+)-cp3\2-[\w.]*{system}[\w.]*_{machine}\.whl"
    wheels = {(release, f"3.{minor}") for release, minor in re.findall(name, unquote(reply.text))}
    found = sorted(wheel for wheel in wheels if numbers(wheel[0]) >= numbers(oldest))
    if not found:
        sys.exit(f"the index has no XPU build of torch {oldest} or later for this system")
    return found


def torch_requirements(release: str) -> list[str]:
    """As `lz-sdk fix` does: torch and its Triton from the XPU index, the rest from the usual."""
    release = release.removesuffix("+xpu")
    is_new = numbers(release) >= (2, 10)
    words = [f"torch=={release}+xpu", *([] if is_new else ["numpy"])]
    for project in ("torch", "triton-xpu" if is_new else "pytorch-triton-xpu"):
        words += ["--find-links", f"{INDEX}/{project}/"]
    return words


def prebuild(python: str, requirements: list[str], mirror: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run(*UV, "venv", "-q", "--python", python, folder)
        # uv's cache would keep several GB for each torch.
        run(*UV, "pip", "install", "-q", "--no-cache", "--python", folder, ROOT, *requirements)
        command = Path(folder, "Scripts/lz-sdk.exe" if os.name == "nt" else "bin/lz-sdk")
        run(command, "prebuild", "--into", mirror)
        run(command, "mirror", mirror)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--python", nargs="+", default=[sys.executable], help="versions or paths")
    add("--torch", nargs="+", default=[], metavar="X.Y.Z", help="releases of the XPU build")
    add("--since", metavar="X.Y", help="the index's releases from this one on, with their Pythons")
    add("--packages", nargs="+", default=[], help="requirements to install in place of a torch")
    add("--mirror", type=Path, default=ROOT / "dist/mirror", help="default: dist/mirror")
    add("--out", type=Path, default=ROOT / "dist", help="the wheel's folder; default: dist")
    add("--no-wheel", action="store_true", help="only add to the mirror")
    arguments = parser.parse_args()
    choices = [torch_requirements(release) for release in arguments.torch]
    if arguments.packages:
        choices.append(arguments.packages)
    builds = [(python, requirements) for requirements in choices for python in arguments.python]
    if arguments.since:
        for release, python in releases_on_the_index(arguments.since):
            builds.append((python, torch_requirements(release)))
    if not builds:
        parser.error("give --since, --torch or --packages")
    mirror = arguments.mirror.resolve()
    for python, requirements in builds:
        print(f"{requirements[0]} on Python {python}", flush=True)
        prebuild(python, requirements, mirror)
    if not arguments.no_wheel:
        with tempfile.TemporaryDirectory() as new:  # The folder may hold earlier wheels.
            run(*UV, "build", "-q", "--sdist", "-o", new, ROOT)
            run(*UV, "build", "-q", "--wheel", "-o", new, ROOT, LZ_SDK_BUNDLE=str(mirror))
            shutil.copytree(new, arguments.out, dirs_exist_ok=True)
            print(*(arguments.out / wheel.name for wheel in Path(new).glob("*.whl")))


if __name__ == "__main__":
    main()
