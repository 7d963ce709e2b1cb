"""torch and Triton, as pip installed them, and what stops their import."""

from .._logs.signs import Sign, phrase
from .._machine.advice import INSTALL_TORCH, BySystem
from .contexts import INTEL_GPU
from .problem import Problem

_NO_CXX_VERSION = r"version '(glibcxx|cxxabi)_[\d.]+' not found"

CXX_RUNTIME = Problem(
    id="cxx-runtime",
    summary="an old libstdc++, usually conda's, is loaded ahead of the one that is needed",
    fix="in conda, run `conda install -c conda-forge libstdcxx-ng`; or load the system's first: "
    "`export LD_PRELOAD=/usr/lib/x86_64-linux-gnu/libstdc++.so.6`",
    symptom="version 'GLIBCXX_3.4.32' not found (required by libze_loader.so.1)",
    signs=[
        # The system's own is too old, so loading it first would not help.
        Sign(
            "glibcxx_|cxxabi_",
            rf"/lib(64|/x86_64-linux-gnu)/libstdc\+\+\.so\.6: {_NO_CXX_VERSION}",
            given=(INTEL_GPU,),
            summary="the system's libstdc++ is older than a library needs",
            fix="use a newer release of the distribution, or a build of that library for this one",
        ),
        Sign(
            "glibcxx_|cxxabi_",
            rf"{_NO_CXX_VERSION}|undefined reference to [^@]{{1,300}}@(glibcxx|cxxabi)_\d",
            given=(INTEL_GPU,),
        ),
    ],
)


TORCH_DLL = Problem(
    id="torch-dll",
    summary="PyTorch cannot load one of its own libraries",
    fix=BySystem(
        linux=f"in a new environment, from a shell without oneAPI's variables, run {INSTALL_TORCH}",
        windows="install the GPU driver, run `winget install Microsoft.VCRedist.2015+.x64`, then "
        f"in a new environment, from a shell without oneAPI's variables, {INSTALL_TORCH}",
    ),
    symptom="[WinError 126] Error loading c10_xpu.dll",
    signs=[
        Sign(
            "[winerror",
            r"winerror (126|127|182|1114)\].{0,400}?(torch\\lib\\\w+|_xpu|intel-ext-pt-gpu)\.dll",
        ),
        Sign(
            "from torch._c|_load_global_deps",
            r"(from torch\._c import \*.{0,80}?importerror|_load_global_deps.{0,700}?oserror)"
            r":(?P<show>lib(?!ze_loader|stdc)[\w.]+:)",
        ),
    ],
    any_vendor=True,
)


WITHOUT_XPU = Problem(
    id="torch-without-xpu",
    summary="this PyTorch was built without Intel GPU support",
    fix=f"install its XPU build: run `pip install uv`, then {INSTALL_TORCH}",
    symptom="Torch not compiled with XPU enabled",
    signs=[phrase("not compiled with xpu enabled", "not linked with support for xpu devices")],
)


NO_NUMPY = Sign(
    "no module named 'numpy",
    r"(runtime[/\\]build\.py|compile_module_from_src).{0,600}?"
    r"(?P<show>no module named \x27numpy\x27)",
    given=(INTEL_GPU,),
    summary="Triton 3.3 to 3.5 import numpy to build, and it is not installed",
    fix="run `pip install numpy`",
)


WRONG_TRITON = Problem(
    id="wrong-triton",
    summary="Intel's Triton is missing, overwritten, or not the one that this PyTorch needs",
    fix="run `pip uninstall triton triton-windows triton-xpu pytorch-triton-xpu`, then let torch "
    f"bring its own: {INSTALL_TORCH}",
    symptom="cannot import name 'intel' from 'triton._C.libtriton'",
    signs=[
        NO_NUMPY,
        Sign("triton._c.libtriton", r"cannot import name 'intel' from 'triton\._c\.libtriton"),
        Sign("no module named", r"no module named 'triton\.(backends|_c\.libtriton)\.intel"),
        # Programs that run on without Triton print the same words in a warning.
        Sign(
            "no module named 'triton'",
            r"(modulenotfound|import)error: no module named \x27triton\x27",
            given=(INTEL_GPU,),
        ),
        Sign("triton_key", r"cannot import name 'triton_key"),
        phrase("cannot find a working triton installation"),
    ],
    any_vendor=True,
)
