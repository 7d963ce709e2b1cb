"""Composed logs of add-ons that do not fit, and healthy ones that look like them."""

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
]
HEALTHY = [
    "torch 2.13.0+cu128 on NVIDIA GeForce RTX 4090\n" + FOR_CUDA,
    "torch 2.13.0+cu128 on NVIDIA GeForce RTX 4090\n" + OLD_TRITON,
    XPU + raised("fastnorm", "import einops", "ModuleNotFoundError: No module named 'einops'"),
    f"{XPU}WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions. Using pytorch attention",
    f"WARNING: Resizable BAR not detected for device 0000:03:00.0\n{XPU}epoch 1 loss 0.3",
]
