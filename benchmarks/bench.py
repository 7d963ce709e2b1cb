"""The means of measuring: environments, a mirror on loopback, a clock and an instruction count."""

import hashlib
import os
import re
import shutil
import statistics
import subprocess
import sys
import sysconfig
import threading
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
RIGS = Path(os.environ.get("LZ_TEST_RIGS") or ROOT / ".rigs")
SITE = Path(sysconfig.get_path("purelib"))
Command = Sequence[str | Path]


class Job(NamedTuple):
    command: Command
    environ: Mapping[str, str]
    cold: Path | None = None  # A folder to delete before each run.
    times_itself: bool = False  # It ends its stderr with the seconds that count.
    folder: Path | None = None  # Its current folder.


def rig(name: str) -> Path:
    if not (RIGS / name / ".ready").exists():
        sys.exit(f"a rig is missing: run `python scripts/rigs.py {name}`")
    return RIGS / name


def environment(folder: Path, *patterns: str, python: str | Path = sys.executable) -> Path:
    """A virtual environment with copies of only these installed files. Returns its Python."""
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    site = next(folder.glob("lib/*/site-packages"))
    subprocess.run(["cp", "-a", *(p for g in patterns for p in SITE.glob(g)), site], check=True)
    return folder / "bin/python"


def installed(folder: Path, requirement: str | Path) -> Path:
    """A virtual environment as `pip install` of this one thing leaves it. Returns its Python."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip: Command = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "-q", requirement], check=True)
    return folder / "bin/python"


def write_release(folder: Path, version: str, copies: int = 1) -> tuple[str, str]:
    """Add a zip of the real headers to a mirror. Returns its name and checksum."""
    folder.mkdir(exist_ok=True)
    name, top = f"level-zero-win-sdk-{version}.zip", rig("headers") / "usr"
    with zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
        for copy in range(copies):
            for header in top.rglob("*.h"):
                archive.write(header, f"{header.relative_to(top)}{copy or ''}")
    digest = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    with open(folder / "SHA256SUMS", "a") as index:
        index.write(f"{digest}  {name}\n")
    return name, digest


def serve(folder: Path) -> str:
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=str(folder)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def execute(job: Job, wrapper: Command = ()) -> tuple[float, str]:
    """The seconds that it took, and its stderr."""
    if job.cold:
        shutil.rmtree(job.cold, ignore_errors=True)
    # Nothing listens there, so a job that lacks a mirror cannot reach GitHub.
    environ = {**job.environ, "HTTPS_PROXY": "http://127.0.0.1:9"}
    start = time.perf_counter()
    command = [*wrapper, *job.command]
    done = subprocess.run(command, env=environ, cwd=job.folder, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{job.command} failed:\n{done.stderr}")
    if job.times_itself:
        seconds = float(done.stderr.split()[-1])
    return seconds, done.stderr


def compare(ours: Job, peer: Job, rounds: int = 40, warm_up: int = 2) -> tuple[float, float, float]:
    """Time two jobs with `take_turns`."""
    return take_turns(lambda: execute(ours)[0], lambda: execute(peer)[0], rounds, warm_up=warm_up)


def take_turns(
    ours: Callable[[], float], peer: Callable[[], float], rounds: int, *, warm_up: int
) -> tuple[float, float, float]:
    """Return the median milliseconds of each side, and the median of their ratio in a round.

    Each side runs once and returns its seconds. They take turns to go first, so that a drifting
    machine slows both alike. The `warm_up` rounds come first, and do not count.
    """
    pairs = []
    for number in range(warm_up + rounds):
        if number % 2:
            pairs.append((ours(), peer()))
        else:
            pairs.append((peer(), ours())[::-1])
    del pairs[:warm_up]
    first, second = (1000 * statistics.median(side) for side in zip(*pairs, strict=True))
    return first, second, statistics.median(mine / theirs for mine, theirs in pairs)


def instructions(job: Job) -> int:
    execute(job)  # Compile the bytecode.
    valgrind = shutil.which("valgrind") or sys.exit("install valgrind")
    _, report = execute(job, [valgrind, "--tool=callgrind", "--callgrind-out-file=/dev/null"])
    return int(re.findall(r"Collected : (\d+)", report)[0])


def peak_megabytes(job: Job) -> float:
    """From a small parent of its own, since a child's peak starts at its parent's size."""
    parent = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True)\n"
    parent += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    return int(execute(job, [sys.executable, "-S", "-c", parent])[1].split()[-1]) / 1024
