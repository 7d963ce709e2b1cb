"""Made-up logs of incompatible add-ons, and of successful runs that look like them."""

XPU = "torch 2.13.0+xpu, device xpu:0\n"
SITE = "/v/lib/python3.12/site-packages"


def raised(package, statement, error):
    return (
        "Traceback (most recent call last):\n"
        f'  File "app.py", line 2, in <module>\n    import {package}\n'
        f'  File "{SITE}/{package}/__init__.py", line 9, in <module>\n    {statement}\n{error}'
    )


def not_found(library):
    return f"ImportError: {library}: cannot open shared object file: No such file or directory"


def ldd(path, version):
    return (
        f"$ ldd {path}\n\tlinux-vdso.so.1 (0x00007ffc)\n\tlibtorch.so => not found\n"
        f"\tlibsycl.so.{version} => not found\n"
    )


def wrapped(module, error):
    return (
        f"RuntimeError: Failed to import {module} because of the following error "
        f"(look up to see its traceback):\n{error}"
    )


LIBRARY = f"{SITE}/fastnorm/_C.cpython-312-x86_64-linux-gnu.so"
TORCHS_SYCL = (
    f"$ ldd {SITE}/torch/lib/libtorch_xpu.so | grep sycl\n\tlibsycl.so.9 => /v/lib/libsycl.so.9\n"
)
NO_BACKEND_NAME = "cannot import name 'XPUTuning' from 'triton.backends.intel.driver'"
OLD_SYCL = raised("fastnorm", "from . import _C", not_found("libsycl.so.7"))
FOR_CUDA = raised("fastnorm", "from . import _C", not_found("libcudart.so.12"))
OLD_TRITON = raised(
    "fastnorm", "import triton.ops", "ModuleNotFoundError: No module named 'triton.ops'"
)
FAILURES = [
    OLD_SYCL,
    f"ImportError: {SITE}/fastnorm/_C.so: undefined symbol: _ZN4sycl3_V15queue4waitEv",
    r"FileNotFoundError: Could not find module 'C:\v\Lib\site-packages\fastnorm\libnorm_xpu.dll' (or one of its dependencies)",
    "ERROR! Intel Extension for PyTorch* needs to work with PyTorch 2.7.*, but PyTorch 2.9.1+xpu is found",
    f"{XPU}ImportError: {SITE}/fastnorm/_C.so: undefined symbol: _ZN3c106detail14torchCheckFailEv",
    f"{XPU}RuntimeError: operator torchvision::nms does not exist",
    XPU + FOR_CUDA,
    XPU
    + raised(
        "fastnorm",
        "import fastnorm_cuda",
        "ImportError: DLL load failed while importing fastnorm_cuda: The module could not be found.",
    ),
    f"{XPU}NotImplementedError: No operator found for `memory_efficient_attention_forward` with inputs:",
    f"{XPU}NotImplementedError: Could not run 'fastnorm::rms' with arguments from the 'XPU' backend.",
    XPU + OLD_TRITON,
    f"{XPU}RuntimeError: Failed to import a pipeline (look up to see its traceback):\nNo module named 'triton.ops'",
    f"{XPU}RuntimeError: Attempted to use bitsandbytes native library functionality but it's not available.",
    not_found("libsycl.so.7"),
    "python.exe - System Error: The code execution cannot proceed because sycl7.dll was not found.",
    # What tools list as a library's dependencies.
    XPU + ldd(LIBRARY, 7),
    TORCHS_SYCL + ldd(LIBRARY, 8),
    "torch 2.9.1+xpu\n" + ldd("build/libnorm.so", 9),
    f"{XPU}$ readelf -d {LIBRARY}\n 0x01 (NEEDED)  Shared library: [libsycl.so.8]",
    f"{XPU}$ objdump -p {LIBRARY}\n  NEEDED  libsycl.so.8",
    *[
        f"torch {torch}+xpu\nld: warning: libsycl.so.{sycl}, needed by {LIBRARY}, not found (try -rpath)"
        for torch, sycl in (("2.6.0", 7), ("2.13.0", 8), ("2.11.0", 9))
    ],
    # Parts of Triton that come and go.
    raised(
        "fastnorm",
        "from triton.backends.intel.driver import XPUTuning",
        f"ImportError: {NO_BACKEND_NAME}",
    ),
    f"FAILED tests/test_norm.py::test_rms - ImportError: {NO_BACKEND_NAME}\n1 failed, 2 warnings",
    "AttributeError: module 'triton.backends.intel.compiler' has no attribute 'dot_sizes'",
    "ModuleNotFoundError: No module named 'triton.backends.intel.tuning'",
    XPU
    + raised(
        "fastnorm",
        "triton.set_allocator(f)",
        "AttributeError: module 'triton' has no attribute 'set_allocator'",
    ),
    XPU + wrapped("transformers.integrations.deepspeed", "No module named 'triton.ops'"),
]
HEALTHY = [
    # torch loads its own SYCL runtime first, so ldd need not find it.
    XPU + ldd(LIBRARY, 9),
    TORCHS_SYCL + ldd(LIBRARY, 9),
    "torch 2.9.1+xpu\n/opt/intel/lib/libsycl.so.9\n" + ldd(LIBRARY, 8),
    ldd(LIBRARY, 8),
    ldd("./libnorm.so", 8),
    XPU + ldd(f"{SITE}/torch/lib/libtorch_xpu.so", 8),
    # Errors that the program handled.
    f"{XPU}WARNING: could not load the tuner: ImportError: {NO_BACKEND_NAME}",
    f"{XPU}ImportError: {NO_BACKEND_NAME} ({SITE}/triton/backends/intel/driver.py), falling back to eager",
    f"{XPU}tuning is off ({NO_BACKEND_NAME})\nall done",
    f"{XPU}UserWarning: "
    + wrapped("transformers.integrations.deepspeed", "No module named 'triton.ops'")
    + "\ncontinuing without it",
    "device cuda:0\n"
    + wrapped("transformers.integrations.deepspeed", "No module named 'triton.ops'"),
    "torch 2.13.0+cu128 on NVIDIA GeForce RTX 4090\n" + FOR_CUDA,
    "torch 2.13.0+cu128 on NVIDIA GeForce RTX 4090\n" + OLD_TRITON,
    XPU + raised("fastnorm", "import einops", "ModuleNotFoundError: No module named 'einops'"),
    f"{XPU}WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions. Using pytorch attention",
    f"WARNING: Resizable BAR not detected for device 0000:03:00.0\n{XPU}epoch 1 loss 0.3",
]
