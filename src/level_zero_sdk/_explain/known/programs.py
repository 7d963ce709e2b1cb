"""Declares the problems that a program's own set-up shows: its settings, compiler and runtime."""

from ..patterns import HELPER, INTEL_GPU, NEW_HELPER, NO_LIBSYCL, TORCH_IMPORT, TRACEBACK
from ..signs import Problem, Sign, mention, phrase
from ..wording import BySystem, Command, OwnCommand, Sentence, UnlessFrozen
from .loading import REMOVE_CACHES
from .patterns import IN_PYTHON

BAD_SETTING = Problem(
    id="bad-setting",
    summary="an LZ_SDK_ variable has a value that level-zero-sdk cannot read",
    advice=UnlessFrozen(
        Sentence(
            "correct that variable or unset it; {} shows how",
            OwnCommand("doctor", "--only", "settings"),
        ),
        instead="correct that variable or unset it",
    ),
    symptom="LZ_SDK_OFFLINE='maybe' is neither on nor off",
    signs=[
        Sign(
            "lz_sdk_",
            r"lz_sdk_\w{1,20}=.{0,200}? is neither on nor off"
            r"|lz_sdk_version.{0,200}? is not a level zero release"
            r"|lz_sdk_(mirror|torch_index) (has the unknown|is not a valid) url",
        )
    ],
)


_USE_GCC = Sentence("run {} and {}", Command("export", "CC=gcc", "CXX=g++"), REMOVE_CACHES)
_UPDATE_TORCH = UnlessFrozen("update to torch 2.9, whose Triton 3.5 does not crash")

COMPILER_CLANG = Problem(
    id="compiler-clang",
    summary="Triton 3.4's helper crashes when clang++ has built it",
    advice=BySystem(linux=Sentence("{}; or {}", _USE_GCC, _UPDATE_TORCH), windows=_UPDATE_TORCH),
    symptom="Assertion 'binary_ptr should not be NULL' failed",
    signs=[
        Sign(
            "binary_ptr should not",
            r"binary_ptr should not be null'\)?' failed|assertion failed.{0,60}?binary_ptr"
            r"|error: binary_ptr should not be null",
        )
    ],
)


MSVC_LANGUAGE = Problem(
    id="msvc-language",
    summary="Inductor accepts only an MSVC that speaks English",
    advice=Sentence(
        "add the English language pack in the Visual Studio Installer, run {}, and open a new "
        "terminal",
        Command("setx", "VSLANG", "1033"),
    ),
    symptom="only support MSVC with English language pack",
    signs=[phrase("msvc with english language pack")],
    any_vendor=True,
)


_RUNTIME_LIBRARY = r"(sycl|svml|imf|intlc|irng|mkl_\w{1,20}|ur_loader|ur_win_proxy_loader|dnnl)"
NO_SYCL_SO = Sign("libsycl.so|libmkl_sycl", rf"{NO_LIBSYCL}|libmkl_sycl[\w.]{{1,30}}: cannot open")
NO_SYCL_DLL = Sign(
    "dll was not|dll' was not|dll not found|dll' not found|dll is missing|dll' is missing"
    "|dll: cannot|dll': cannot",
    r"(sycl\d{0,2}|ur_win_proxy_loader|mkl_sycl[\w.]{1,20})\.dll'"
    r"(was not found|not found|is missing|: cannot open)",
)
_LOAD_ONEAPI = BySystem(
    linux=Command("source", "/opt/intel/oneapi/setvars.sh"),
    windows=Sentence(
        "{} in cmd", Command("call", r'"%ProgramFiles(x86)%\Intel\oneAPI\setvars.bat"')
    ),
)

# oneAPI's environment cures a native program alone. In Python it would clash with pip's runtime,
# so there the same errors are signs of addon-mismatch.
SYCL_RUNTIME = Problem(
    id="sycl-runtime",
    summary="a native program cannot find oneAPI's SYCL runtime",
    advice=Sentence(
        "run {} first, from the oneAPI release that the program was built with", _LOAD_ONEAPI
    ),
    symptom="error while loading shared libraries: libsycl.so.8",
    signs=[
        Sign("loading shared libraries", r"shared libraries: lib(sycl|mkl_sycl|ur_loader)[\w.]*:"),
        Sign(
            "loading shared libraries",
            rf"shared libraries: lib{_RUNTIME_LIBRARY}\.so",
            given=(INTEL_GPU,),
        ),
        # A program has no other code to load the runtime for it, as a library may have.
        Sign(
            "libsycl.so",
            r"ldd \.?/(?![^=]{0,300}?\.so[.\d]{0,9}(lib|linux-vdso|\|))"
            r"(?:(?!ldd).){1,900}?(?P<show>libsycl\.so\.\d+ => not found)",
            without=(IN_PYTHON, HELPER, mention("/libsycl.so")),
        ),
        NO_SYCL_SO._replace(without=(IN_PYTHON, TRACEBACK, HELPER, NEW_HELPER, TORCH_IMPORT)),
        NO_SYCL_DLL._replace(without=(IN_PYTHON, TRACEBACK, HELPER)),
    ],
)


# A cause comes before its consequences.
PROBLEMS = [BAD_SETTING, COMPILER_CLANG, MSVC_LANGUAGE, SYCL_RUNTIME]
