"""The rows of docs/performance.md. run.py sets up and runs this."""

import os
import platform
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import bench
import swap
from bench import Job

LOAD_HELPERS = bench.ROOT / "benchmarks/load_helpers.py"
TRAIN = bench.ROOT / "benchmarks/train.py"
OURS = ("level_zero_sdk", "_level_zero_sdk_hook.py")
Row = tuple[str, str, str, float, float | None]  # What, ours, the peer's, a figure, its limit.
# As the real one does, it has loaded pip's SYCL runtime before Triton builds.
TORCH = """\
import ctypes
ctypes.CDLL({runtime!r})
__version__ = "2.7.0+xpu"
class xpu:
    is_available = staticmethod(lambda: True)
"""
RECORD = """
import pathlib, sys
from level_zero_sdk._cache import Cache
from level_zero_sdk._gpu_runtime import cached, state as gpu
entry = pathlib.Path(sys.argv[1])
libraries = []
for path in entry.glob("lib/*.so.1"):
    file, status = str(path.relative_to(entry.parent)), path.stat()
    libraries.append(gpu.Library(path.name, file, status.st_size, status.st_mtime_ns, ""))
cached.save(gpu.Runtime([], libraries), Cache())
"""
TIMED_IMPORT = """
import sys, time
start = time.perf_counter()
import ctypes, torch
for path in sys.argv[1:]:
    ctypes.CDLL(path)
seconds = time.perf_counter() - start
assert "runtime-loader" in open("/proc/self/maps").read()
print(seconds, file=sys.stderr)
"""
INSTANT_COMPILER = """\
#!/bin/sh
while [ "$1" != -o ]; do shift; done
exec cp {library} "$2"
"""
# Intel's driver then needs no GPU: it writes its commands to a file in the current folder.
NO_GPU_MODE = {
    "NEOReadDebugKeys": "1",
    "SetCommandStreamReceiver": "1",  # Any other value opens a socket.
    "UseAubStream": "0",
    "NEO_CACHE_PERSISTENT": "0",
    "ProductFamilyOverride": "dg2",
    "HardwareInfoOverride": "8x4x16",
    "ForceDeviceId": "56a0",
}


class Setup:
    """The default cache, a compiler, a loader and a mirror: as a user has it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.python = bench.installed(folder / "ours", bench.ROOT)
        self.script = self.python.with_name("lz-sdk")
        self.name, self.digest = bench.write_release(folder / "mirror", "1.28.2")
        self.url = bench.serve(folder / "mirror")
        self.environ = {
            "HOME": str(folder / "home"),
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "PYTHONHASHSEED": "0",
            "LD_LIBRARY_PATH": str(bench.rig("loader") / "lib"),
            "LZ_SDK_MIRROR": self.url,
        }
        self.cache = folder / "home/.cache/level-zero-sdk"

    def cli(self, *words: str, cold: bool = False, **variables: str) -> Job:
        command: bench.Command = [self.python, self.script, *words]
        return Job(command, {**self.environ, **variables}, self.cache if cold else None)


def start_up(setup: Setup) -> Iterator[Row]:
    bench.execute(setup.cli("path"))  # These environments lack what a download needs.
    for base in sorted(bench.rig("pythons").glob("3.*")):
        pythons: list[Path] = []
        # The three differ only in their hook's .pth file.
        for hook in ([], ["level_zero_sdk.pth"], ["distutils-precedence.pth"]):
            folder = setup.folder / f"start-{base.name}-{len(pythons)}"
            files = [*OURS, "_distutils_hack", *hook]
            pythons.append(bench.environment(folder, *files, python=base / "bin/python"))
            # Python loads a codec for the first .pth file, whatever that holds.
            next(folder.glob("lib/*/site-packages")).joinpath("a.pth").write_text("# Nothing.\n")
        for code in (
            "import level_zero_sdk as lz; lz.ensure()",
            "import os; os.environ['ZE_PATH']",
        ):
            bench.execute(Job([pythons[1], "-c", code], setup.environ))
        bare, *hooked = (bench.instructions(Job([p, "-c", "pass"], setup.environ)) for p in pythons)
        ours, theirs = (f"+{(n - bare) / 1e6:.2f} M (+{n / bare - 1:.1%})" for n in hooked)
        ratio = (hooked[0] - bare) / (hooked[1] - bare)
        what = f"start of Python {base.name}, instructions"
        yield what, ours, theirs, ratio, 0.8 if base.name in ("3.11", "3.12") else None


def import_triton(setup: Setup) -> Iterator[Row]:
    packages = next(bench.rig("triton").glob("lib/*/site-packages"))
    code = "import triton"
    environ = {**setup.environ, "PYTHONPATH": str(packages)}
    jobs = [
        Job([setup.python, "-c", code], e) for e in (environ, {**environ, "LZ_SDK_DISABLE": "1"})
    ]
    yield timed("`import triton`, warm", bench.compare(jobs[0], jobs[1], rounds=300), 1.06)


def import_torch(setup: Setup) -> Iterator[Row]:
    """Time the hook's work for a GPU runtime, beside loading the same libraries by hand."""
    folder = setup.folder / "runtime"
    entry = folder / "level-zero-sdk/runtime-loader"
    shutil.copytree(bench.rig("loader") / "lib", entry / "lib", symlinks=True)
    (entry.parent / ".lz-sdk").mkdir()
    (folder / "torch.py").touch()
    environ = {**setup.environ, "XDG_CACHE_HOME": str(folder), "PYTHONPATH": str(folder)}
    bench.execute(Job([setup.python, "-c", RECORD, entry], environ))
    ours = Job([setup.python, "-c", TIMED_IMPORT], environ, times_itself=True)
    by_hand = [*ours.command, *entry.glob("lib/*.so.1")]
    peer = Job(by_hand, {**environ, "LZ_SDK_DISABLE": "1"}, times_itself=True)
    with_hook, without, _ = bench.compare(ours, peer)
    # The state file is in the environment, which the other groups use too.
    next(setup.python.parents[1].glob("lib/*/site-packages/.lz-sdk-gpu-runtime")).unlink()
    what = "`import torch` with a GPU runtime, added ms"
    yield what, f"{with_hook:.1f} ms", f"{without:.1f} ms", with_hook - without, 10


def wheels(setup: Setup) -> Iterator[Row]:
    for what, times in swap.rows(setup.folder):
        yield timed(what, times, 1.2)


def triton_variables(folder: Path) -> dict[str, str]:
    """Real Triton with a stand-in torch, and caches in this new folder."""
    folder.mkdir()
    runtime = bench.rig("triton") / "lib/libsycl.so.8"
    (folder / "torch.py").write_text(TORCH.format(runtime=str(runtime)))
    packages = next(bench.rig("triton").glob("lib/*/site-packages"))
    variables = {"PYTHONPATH": f"{folder}:{packages}"}
    variables.update(TRITON_CACHE_DIR=str(folder / "triton-cache"), XDG_CACHE_HOME=str(folder))
    return variables


def helpers(setup: Setup) -> Iterator[Row]:
    folder = setup.folder / "helpers"
    variables = triton_variables(folder)
    tritons_cache = Path(variables["TRITON_CACHE_DIR"])
    bench.execute(setup.cli("prebuild", cold=False, **variables))
    variables["LZ_SDK_MIRROR"] = ""

    def with_and_without(*names: str, cold: bool, **more: str) -> tuple[Job, Job]:
        command: bench.Command = [setup.python, LOAD_HELPERS, *names]
        environ = {**setup.environ, **variables, **more}
        ours = Job(command, environ, tritons_cache if cold else None, times_itself=True)
        return ours, ours._replace(environ={**environ, "LZ_SDK_REPAIR": "0"})

    times = bench.compare(*with_and_without("spirv_utils", "arch_utils", cold=True), rounds=5)
    yield timed("prebuilt helpers, and compiling them", times, 0.01)

    # A compile varies by more than a miss costs, so a script hands over a finished library.
    [library] = folder.glob("level-zero-sdk/*/spirv_utils.so")
    compiler = folder / "g++"
    compiler.write_text(INSTANT_COMPILER.format(library=shlex.quote(str(library))))
    compiler.chmod(0o755)
    other = {"CXX": str(compiler), "SOURCE_ENDING": "// No stored helper has this source.\n"}
    for what, cold in (("a miss", True), ("a helper in Triton's cache", False)):
        ours, peer, _ = bench.compare(*with_and_without("spirv_utils", cold=cold, **other))
        yield f"{what}, added ms", f"{ours:.2f} ms", f"{peer:.2f} ms", ours - peer, None


def compiler(setup: Setup) -> Iterator[Row]:
    """The distribution's g++ through the machine's own apt, beside the one that is installed."""
    folder = setup.folder / "compiler"
    variables = triton_variables(folder)
    slim = folder / "slim"
    slim.mkdir()
    for name in ("apt-get", "dpkg"):
        (slim / name).symlink_to(f"/usr/bin/{name}")
    sdk = str(bench.rig("headers") / "usr")
    environ = {**setup.environ, **variables, "LZ_SDK_MIRROR": "", "ZE_PATH": sdk}
    command: bench.Command = [setup.python, LOAD_HELPERS, "spirv_utils", "arch_utils"]
    tritons_cache = Path(variables["TRITON_CACHE_DIR"])
    own = Job(command, environ, tritons_cache, times_itself=True)
    fetched = own._replace(environ={**environ, "PATH": str(slim)})
    both_caches = {"XDG_CACHE_HOME": str(tritons_cache)}
    first = fetched._replace(environ={**fetched.environ, **both_caches})
    yield timed("the first build, with the download of g++", bench.compare(first, own, 3), None)
    yield timed("a later build with that g++", bench.compare(fetched, own, rounds=5), 1.1)


def first_compile(setup: Setup) -> Iterator[Row]:
    """Time a program's first torch.compile: set up by hand, with our wheel, and after `fix`."""
    folder = setup.folder / "first-compile"
    cold = folder / "cold"  # It holds every cache that is empty on a first run.
    programs = folder / "bin"  # apt-get is not among them, so `fix` cannot change this machine.
    programs.mkdir(parents=True)
    for name in ("gcc", "g++", "as", "ld"):
        (programs / name).symlink_to(f"/usr/bin/{name}")
    sites = [next(bench.rig(name).glob("lib/*/site-packages")) for name in ("xpu", "triton")]
    loader = bench.rig("loader") / "lib"
    environ = {
        **setup.environ,
        **NO_GPU_MODE,
        "PATH": str(programs),
        "PYTHONPATH": ":".join(map(str, sites)),
        "LD_LIBRARY_PATH": f"{loader}:{bench.rig('driver')}/usr/lib/x86_64-linux-gnu",
        "TRITON_CACHE_DIR": str(cold / "triton"),
        "TORCHINDUCTOR_CACHE_DIR": str(cold / "inductor"),
        "LZ_SDK_CACHE": str(cold / "ours"),
    }
    with_wheel = Job([setup.python, TRAIN], environ, cold, folder=folder)

    (folder / "libze_loader.so").symlink_to(loader / "libze_loader.so.1")
    manual_steps = {
        "LZ_SDK_DISABLE": "1",
        "ZE_PATH": str(bench.rig("headers") / "usr"),
        "LIBRARY_PATH": str(folder),
        "TORCHINDUCTOR_XPU_KERNEL_FORMAT": "spv",
    }
    by_hand = with_wheel._replace(environ={**environ, **manual_steps})

    after_fix = with_wheel._replace(environ={**environ, "LZ_SDK_CACHE": str(folder / "fixed")})
    # The other checks cannot pass without a GPU.
    fix = setup.cli("fix", "--yes", "--only=sdk", "--only=spirv-utils").command
    bench.execute(after_fix._replace(command=fix))
    if not list(folder.glob("fixed/*/spirv_utils.so")):
        sys.exit("`lz-sdk fix` did not store the helpers")

    bench.execute(after_fix)  # Compile the bytecode.
    for what, job, limit in (
        ("with our wheel", with_wheel, None),
        ("after `fix`", after_fix, 0.65),
    ):
        times = bench.compare(job, by_hand, rounds=3, warm_up=0)
        yield timed(f"the first `torch.compile` {what}, and set up by hand", times, limit)


def path(setup: Setup) -> Iterator[Row]:
    python = bench.installed(setup.folder / "pooch", "pooch")  # Beside tqdm, it would import that.
    cache = setup.folder / "pooch-cache"
    arguments = f"'{setup.url}/{setup.name}', '{setup.digest}', path='{cache}'"
    code = f"import pooch; print(pooch.retrieve({arguments}, processor=pooch.Unzip())[0])"
    pooch = Job([python, "-c", code], setup.environ)
    yield timed("`lz-sdk path`, warm", bench.compare(setup.cli("path"), pooch), 0.9)
    cold = (setup.cli("path", cold=True), pooch._replace(cold=cache))
    yield timed("`lz-sdk path`, cold", bench.compare(*cold), 1.25)
    ours, theirs = map(bench.peak_megabytes, cold)
    yield "`lz-sdk path`, cold, peak MB", f"{ours:.0f} MB", f"{theirs:.0f} MB", ours, 50


def scale(setup: Setup) -> Iterator[Row]:
    bench.write_release(setup.folder / "mirror", "1.29.0", copies=10)
    jobs = (setup.cli("path", cold=True, LZ_SDK_VERSION=v) for v in ("1.29.0", "1.28.2"))
    yield timed("cold, ten times the files", bench.compare(next(jobs), next(jobs), rounds=15), 10)

    crowded = {"XDG_CACHE_HOME": str(setup.folder / "crowded")}
    for number in range(99):
        bench.write_release(setup.folder / "mirror", f"1.21.{number}")
    fill = "import level_zero_sdk as lz; [lz.ensure(f'1.21.{n}') for n in range(99)]"
    bench.execute(Job([setup.python, "-c", fill], {**setup.environ, **crowded}))
    plain = setup.cli("path")
    times = bench.compare(plain._replace(environ={**setup.environ, **crowded}), plain)
    yield timed("warm, 100 cache entries", times, 1.1)


def diagnosis(setup: Setup) -> Iterator[Row]:
    def failing(*words: str) -> Job:
        """Here exit code 1 is the right answer: no GPU, no known cause."""
        wrapper = ["/bin/sh", "-c", '"$@"; test $? = 1', "sh"]
        return Job([*wrapper, setup.script, *words], setup.environ)

    quick, _, _ = bench.compare(failing("doctor", "--quick"), setup.cli("path"), rounds=10)
    yield "`lz-sdk doctor --quick`, ms", f"{quick:.0f} ms", "", quick, 1000
    line = b"2026-01-01T10:00:00.1234567Z step 78000 loss 0.25, built against ze_api.h\n"
    sizes = {setup.folder / f"{size}.log": size for size in (100, 10)}
    for log, size in sizes.items():
        log.write_bytes(line * ((size << 20) // len(line)))
    jobs = [failing("explain", str(log)) for log in sizes]
    times = bench.compare(jobs[0], jobs[1], rounds=3)
    yield timed("`lz-sdk explain`, 100 MB and 10 MB", times, 11)
    yield "`lz-sdk explain`, 10 MB, ms", f"{times[1]:.0f} ms", "", times[1], 2000
    peak = bench.peak_megabytes(jobs[0])
    yield "`lz-sdk explain`, 100 MB, peak MB", f"{peak:.0f} MB", "", peak, 100


def timed(what: str, times: tuple[float, float, float], limit: float | None) -> Row:
    ours, peer, ratio = times
    return what, f"{ours:.1f} ms", f"{peer:.1f} ms", ratio, limit


def main() -> None:
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    print("| case | ours | baseline | result | target |\n|---|---|---|---|---|")
    missed = []
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(Path(folder))
        groups = [start_up, import_triton, import_torch, helpers, compiler, first_compile]
        for rows in [*groups, path, scale, diagnosis, wheels]:
            if sys.argv[1:] and rows.__name__ not in sys.argv[1:]:
                continue
            for what, ours, peer, figure, limit in rows(setup):
                target = f"at most {limit}" if limit else ""
                print(f"| {what} | {ours} | {peer} | {figure:.4g} | {target} |", flush=True)
                missed += [what] if limit and figure > limit else []
    if missed:
        sys.exit(f"missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
