"""torch and Triton, as pip installed them, and what stops their import."""

from .._machine import advice
from .._machine.advice import FIX, BySystem
from .._settings import TORCH_INDEX
from .patterns import (
    HELPER,
    INTEL_GPU,
    NATIVE_PROGRAM,
    NEW_HELPER,
    NO_SYCL_HEADER,
    NO_SYCL_LIBRARY,
    ON_CPU,
    RUNTIME_SYMBOL,
)
from .signs import Context, Problem, Sign, mention, phrase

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


_TORCH_LIBRARY = r"(torch\\lib\\\w+|_xpu|c10|intel-ext-pt-gpu)\.dll"
_IN_DOCTOR = f"run `lz-sdk doctor`, which finds the copy at fault; {FIX} updates the system's"

MSVC_RUNTIME = Problem(
    id="msvc-runtime",
    summary="a msvcp140.dll older than torch needs was loaded first",
    fix=_IN_DOCTOR,
    symptom="python.exe: Faulting module name: MSVCP140.dll, version: 14.29.30153.0",
    signs=[
        # Windows' event log speaks the user's language, so only the name and the number count.
        Sign(
            "msvcp140.dll",
            r"(?<![\\/])msvcp140\.dll,?[^\d\\/]{0,20}14\.([0-3]?\d)\.\d",
            given=(mention("torch", "python"), mention("0xc0000005", "faulting module")),
        ),
        Sign(
            "winerror 1114",
            rf"winerror 1114\].{{0,400}}?{_TORCH_LIBRARY}"
            r"|_load_dll_libraries.{0,500}?(?P<show>winerror 1114\])",
            summary="one of torch's libraries failed to start, most often over an old msvcp140.dll",
        ),
        phrase("visual c++ redistributable is not installed")._replace(
            summary="Microsoft's C++ runtime is not installed",
            fix=f"run {FIX}, or run `{advice.INSTALL_REDISTRIBUTABLE}`",
        ),
    ],
    any_vendor=True,
    explains=("torch-dll",),
)


_NEW_ENVIRONMENT = f"run {FIX} in a new environment, from a shell without oneAPI's variables"

TORCH_DLL = Problem(
    id="torch-dll",
    summary="PyTorch cannot load one of its own libraries",
    fix=BySystem(
        linux=_NEW_ENVIRONMENT,
        windows="run `lz-sdk doctor`, which checks the GPU driver and Microsoft's C++ runtime; "
        f"if both pass, {_NEW_ENVIRONMENT}",
    ),
    symptom="[WinError 126] Error loading c10_xpu.dll",
    signs=[
        Sign("[winerror", rf"winerror (126|127|182)\].{{0,400}}?{_TORCH_LIBRARY}"),
        Sign(
            "from torch._c|_load_global_deps",
            r"(from torch\._c import \*.{0,80}?importerror|_load_global_deps.{0,700}?oserror)"
            r":(?P<show>lib(?!ze_loader|stdc)[\w.]+:)",
        ),
    ],
    any_vendor=True,
)


def _not_on_the_index(keywords: str, requirement: str) -> list[Sign]:
    """As pip, uv and Poetry say it. The program has asked for it, so `lz-sdk fix` cannot help."""
    forms = (
        rf"(no matching distribution found for|satisfies the requirement) {requirement}",
        rf"(there is no version of|there are no versions of|candidates for) {requirement}",
        rf"{requirement} was not found in the package registry",
        rf"depends on {requirement}[^,;]{{0,30}}? which doesn't match any versions",
    )
    sign = Sign(keywords, "|".join(forms))
    # As an index, and not in the URL of one wheel.
    has_index = Context("/whl/", r"/whl/(nightly/|test/)?xpu(?!/[\w.%+-]{1,200}?\.whl)")
    return [
        sign._replace(
            without=(has_index,),
            summary="the installer looked for an XPU wheel that only PyTorch's XPU index has",
            fix=f"install again with `--extra-index-url {TORCH_INDEX}`; in a uv or Poetry "
            "project, make that index the source of torch and of its Triton",
        ),
        sign._replace(
            given=(has_index,),
            summary="the installer found no such XPU wheel for this Python and system",
            fix=f"take a release that {TORCH_INDEX} lists for this Python, and check that the "
            "installer reaches that index and may use it for torch's Triton too",
        ),
    ]


WITHOUT_XPU = Problem(
    id="torch-without-xpu",
    summary="this PyTorch was built without Intel GPU support",
    fix=f"run {FIX}, which installs the XPU build of the same release",
    symptom="Torch not compiled with XPU enabled",
    signs=[
        phrase("not compiled with xpu enabled", "not linked with support for xpu devices"),
        *_not_on_the_index("+xpu", r"torch(vision|audio)?(\{[^}]{0,99}\})?(==|\()[\d.]{3,12}\+xpu"),
    ],
)


NO_NUMPY = Sign(
    "no module named 'numpy",
    r"(runtime[/\\]build\.py|compile_module_from_src).{0,600}?"
    r"(?P<show>no module named \x27numpy\x27)",
    given=(INTEL_GPU,),
    summary="Triton 3.3 to 3.5 import numpy to build, and it is not installed",
    fix=f"run {FIX}, which installs it",
)


WRONG_TRITON = Problem(
    id="wrong-triton",
    summary="Intel's Triton is missing, overwritten, or not the one that this PyTorch needs",
    fix=f"run {FIX}, which installs the one that torch asks for and leaves torch alone",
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
        # pip's report after an install, `pip check`, and `uv pip check`.
        Sign(
            "triton-xpu|triton_xpu",
            r"torch(\x27|\d[\w.+]{0,40})(requires|has requirement) '(pytorch[-_])?triton[-_]xpu"
            r".{0,200}?(but you have|which is not installed|but it.s not installed"
            r"|\x27is installed)",
        ),
        *_not_on_the_index("triton-xpu|triton_xpu", "(pytorch[-_])?triton[-_]xpu"),
        # pip's and uv's report of a conflict.
        Sign(
            "triton-xpu|triton_xpu",
            r"torch[^,;]{0,80}? depends on (pytorch[-_])?triton[-_]xpu",
            given=(mention("the conflict is caused by", "no solution found when resolving"),),
            summary="the installer cannot get the Triton that this PyTorch needs",
            fix=f"take every Triton out of the program's requirements, and run {FIX}, which "
            "installs torch's own from PyTorch's XPU index",
        ),
        # Programs print this wherever they find none, and it matters only on Intel's GPU.
        phrase("detected no triton", given=(INTEL_GPU,))._replace(
            without=(ON_CPU,),
            unless=("torch-without-xpu",),
            summary="the program could not import Triton; the log does not say why",
            fix=f"run `lz-sdk doctor`; if Intel's Triton is missing or overwritten, run {FIX}",
        ),
    ],
    any_vendor=True,
)


_IPEX = r"intel[-_]extension[-_]for[-_]pytorch"
_IPEX_INDEX = r"(pytorch-extension\.intel\.com|ipex[-_]stable|ipex-whl)"
_REFUSED = r"(http error 403|403 client error|403 forbidden)"

IPEX_RETIRED = Problem(
    id="ipex-retired",
    summary="the index of Intel Extension for PyTorch no longer serves it",
    fix="take it out of the program's requirements: torch has XPU support of its own, and "
    f"{FIX} installs that build",
    symptom="HTTP error 403 while getting .../intel_extension_for_pytorch-2.7.10+xpu.whl",
    signs=[
        Sign(
            "error 403|403 client error|403 forbidden",
            rf"{_REFUSED}(?:(?!collecting|downloading|\.whl).){{0,200}}?({_IPEX}|{_IPEX_INDEX})",
        ),
        Sign("403 forbidden", rf"{_IPEX_INDEX}[^()]{{0,80}}\) could not be queried.{{0,80}}?403"),
        Sign(
            "no matching distribution",
            rf"no matching distribution found for {_IPEX}",
            given=(Context("pytorch-extension.intel|ipex", _IPEX_INDEX),),
        ),
    ],
)

_SYSTEM_ONEAPI = mention("compiler/latest/")

CLASH = Problem(
    id="oneapi-clash",
    summary="a system oneAPI is mixed with the SYCL runtime that pip installed",
    fix="run `lz-sdk run --without-oneapi -- python YOUR_SCRIPT`",
    symptom="version 'LIBUR_LOADER_0.11' not found",
    signs=[
        Sign(
            "libur_loader_", r"version 'libur_loader_[\d.]+' not found", without=(NATIVE_PROGRAM,)
        ),
        Sign(
            "undefined symbol",
            rf"lib(sycl|ur_|torch|c10|mkl|ccl|pti|intel-ext)[\w.-]{{0,40}}: {RUNTIME_SYMBOL}",
            without=(NATIVE_PROGRAM,),
        ),
        Sign("undefined symbol", RUNTIME_SYMBOL, given=(NEW_HELPER,)),
        Sign("backends mismatch", r"(error|exception|what\(\))'?: backends mismatch"),
        NO_SYCL_HEADER._replace(given=(_SYSTEM_ONEAPI,)),
        NO_SYCL_LIBRARY._replace(given=(_SYSTEM_ONEAPI, HELPER)),
    ],
)
