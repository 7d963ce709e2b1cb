"""Times `fix`'s swap of a real CPU torch for a copy that is named as an XPU build."""

import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import bench
from bench import Job

RELEASE = "2.13.0"
ROUNDS = 5
# Prints the seconds of the step alone, without the checks before and after it.
STEP = """
import os, sys, time
from level_zero_sdk._doctor import checking
results = dict(checking.examine(os.environ, {"torch"}, quick=True, may_use_network=True))
start = time.perf_counter()
results["torch"].step.action()
print(time.perf_counter() - start, file=sys.stderr)
"""
IMPORT_CHECK = "import torch, triton.backends.intel.driver"


def write_wheel(
    folder: Path, name: str, version: str, files: Mapping[str, bytes], requires: str = ""
) -> None:
    stem = f"{name}-{version}"
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files = {**files, **{f"{stem}.dist-info/{key}": text.encode() for key, text in about.items()}}
    record = "".join(f"{path},,{len(content)}\n" for path, content in files.items())
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, content in files.items():
            wheel.writestr(path, content, compresslevel=1)
        wheel.writestr(f"{stem}.dist-info/RECORD", f"{record}{stem}.dist-info/RECORD,,\n")


def write_wheels(folder: Path) -> None:
    """Write both builds of torch, a Triton, and a package with ten times torch's files."""
    folder.mkdir()
    site = next(bench.rig("torch").glob("lib/*/site-packages"))
    paths = [path for top in ("torch", "torchgen") for path in (site / top).rglob("*")]
    paths = [path for path in paths if path.is_file() and path.suffix != ".pyc"]
    files = {str(path.relative_to(site)): path.read_bytes() for path in paths}
    needs = "Requires-Dist: typing-extensions\n"
    write_wheel(folder, "torch", f"{RELEASE}+cpu", files, needs)
    files["torch/version.py"] = files["torch/version.py"].replace(b"+cpu", b"+xpu")
    needs += "Requires-Dist: triton-xpu==3.7.2\n"
    write_wheel(folder, "torch", f"{RELEASE}+xpu", files, needs)
    triton = {"triton/__init__.py": b"", "triton/backends/intel/driver.py": b""}
    write_wheel(folder, "triton_xpu", "3.7.2", triton)
    others = {f"others/{number // 100}/{number}.txt": b"" for number in range(10 * len(files))}
    write_wheel(folder, "others", "1", others)


def rows(folder: Path) -> Iterator[tuple[str, tuple[float, float, float]]]:
    """Yield each case, with the step beside the installer and the import check."""
    wheels = folder / "wheels"
    write_wheels(wheels)
    python = bench.installed(folder / "swapped", bench.ROOT)
    uv = Path(sys.executable).with_name("uv")
    environ = {"HOME": str(folder), "UV": str(uv), "LZ_SDK_TORCH_INDEX": str(wheels)}
    environ.update(
        UV_NO_CACHE="1", UV_OFFLINE="1", PIP_NO_INDEX="1", PIP_DISABLE_PIP_VERSION_CHECK="1"
    )

    def with_uv(verb: str, *words: str | Path) -> None:
        subprocess.run([uv, "pip", verb, "-q", "--python", python, *words], check=True)

    def seconds(*jobs: Job) -> float:
        with_uv("uninstall", "triton-xpu")
        with_uv("install", "--link-mode=copy", "-f", wheels, f"torch=={RELEASE}+cpu")
        subprocess.run(["sync"], check=True)
        return sum(bench.execute(job)[0] for job in jobs)

    step = Job([python, "-c", STEP], environ, times_itself=True)
    import_check = Job([python, "-B", "-c", IMPORT_CHECK], {**environ, "LZ_SDK_DISABLE": "1"})
    installers: dict[str, bench.Command] = {
        "uv": [uv, "pip", "install", "--python", python],
        "pip": [python, "-m", "pip", "install"],
    }
    for crowd in ("", ", ten times as many other files"):
        if crowd:
            with_uv("install", "-f", wheels, "others")
        for name, installer in installers.items():
            with_uv("install" if name == "pip" else "uninstall", "pip")
            command = [*installer, "--no-index", "-f", wheels, f"torch=={RELEASE}+xpu"]
            ours, peer = (
                partial(seconds, step),
                partial(seconds, Job(command, environ), import_check),
            )
            yield f"the swap with {name}{crowd}", bench.take_turns(ours, peer, ROUNDS, warm_up=0)
    shutil.rmtree(folder / "swapped")
