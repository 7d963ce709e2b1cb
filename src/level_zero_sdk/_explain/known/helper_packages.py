"""Declares the problems that installed packages cause in a helper's build or load."""

from ..patterns import (
    HELPER,
    INTEL_GPU,
    NATIVE_PROGRAM,
    NEW_HELPER,
    NO_SYCL_HEADER,
    NO_SYCL_LIBRARY,
    RUNTIME_SYMBOL,
)
from ..signs import Problem, Sign, mention
from ..wording import FIX, RUN_WITHOUT_ONEAPI, Command, Sentence, UnlessFrozen

_NO_CXX_VERSION = r"version '(glibcxx|cxxabi)_[\d.]+' not found"
_UPDATE_CONDAS = Command("conda", "install", "-c", "conda-forge", "libstdcxx-ng")
_PRELOAD_SYSTEMS = Sentence(
    "load the system's first, with {}",
    Command("export", "LD_PRELOAD=/usr/lib/x86_64-linux-gnu/libstdc++.so.6"),
)

CXX_RUNTIME = Problem(
    id="cxx-runtime",
    summary="an old libstdc++, usually conda's, is loaded ahead of the one that is needed",
    advice=UnlessFrozen(
        Sentence("run {} in conda; or {}", _UPDATE_CONDAS, _PRELOAD_SYSTEMS),
        instead=_PRELOAD_SYSTEMS,
    ),
    symptom="version 'GLIBCXX_3.4.32' not found (required by libze_loader.so.1)",
    signs=[
        # The system's own is too old, so loading it first would not help.
        Sign(
            "glibcxx_|cxxabi_",
            rf"/lib(64|/x86_64-linux-gnu)/libstdc\+\+\.so\.6: {_NO_CXX_VERSION}",
            given=(INTEL_GPU,),
            summary="the system's libstdc++ is older than a library needs",
            advice="use a newer release of the distribution, or that library's build for this one",
        ),
        Sign(
            "glibcxx_|cxxabi_",
            rf"{_NO_CXX_VERSION}|undefined reference to [^@]{{1,300}}@(glibcxx|cxxabi)_\d",
            given=(INTEL_GPU,),
        ),
    ],
)


NO_NUMPY = Sign(
    "no module named",
    r"(runtime[/\\]build\.py|compile_module_from_src).{0,600}?"
    r"(?P<show>no module named \x27numpy\x27)",
    given=(INTEL_GPU,),
    summary="Triton 3.3 to 3.5 import numpy to build, and it is not installed",
    advice=UnlessFrozen(Sentence("run {}, which installs it", FIX)),
)


WRONG_TRITON = Problem(
    id="wrong-triton",
    summary="Intel's Triton is missing, overwritten, or not the one that this PyTorch needs",
    advice=UnlessFrozen(
        Sentence("run {}, which installs the one that torch asks for and leaves torch alone", FIX)
    ),
    symptom="cannot import name 'intel' from 'triton._C.libtriton'",
    signs=[
        NO_NUMPY,
        Sign("triton._c.libtriton", r"cannot import name 'intel' from 'triton\._c\.libtriton"),
        # The backend's other modules come and go between releases.
        Sign(
            "no module named",
            r"no module named 'triton\.(backends|_c\.libtriton)\.intel"
            r"(?!\.(?!compiler|driver)\w+\x27)",
        ),
    ],
    any_vendor=True,
)


_SYSTEM_ONEAPI = mention("compiler/latest/")

CLASH = Problem(
    id="oneapi-clash",
    summary="a system oneAPI is mixed with the SYCL runtime that pip installed",
    advice=UnlessFrozen(
        Sentence("run {}", RUN_WITHOUT_ONEAPI),
        instead="start the application from a shell without oneAPI's variables",
    ),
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


# A cause comes before its consequences. The tool's table names these among its own.
PROBLEMS = [CXX_RUNTIME, WRONG_TRITON, CLASH]
