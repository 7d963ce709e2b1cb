"""Problems in a program's own setup: its settings, its compiler and its SYCL runtime."""

from ..._advice import advise
from ..contexts import HELPER, IN_PYTHON, INTEL_GPU, NEW_HELPER, TORCH_IMPORT, TRACEBACK
from ..signs import Problem, Sign, match_text, mention
from .loading import REMOVE_CACHES
from .patterns import NO_LIBSYCL

BAD_SETTING = Problem(
    id="bad-setting",
    summary="An LZ_SDK_ environment variable has an invalid value.",
    advice=advise("Correct or unset the invalid variable")
    + advise("Check the settings", ["lz-sdk", "doctor", "--only", "settings"], then=True),
    symptom="LZ_SDK_OFFLINE='maybe' is not a valid value",
    signs=[
        Sign(
            "lz_sdk_",
            r"lz_sdk_\w{1,20}=.{0,200}? is (not a valid value|neither on nor off)"
            r"|lz_sdk_version.{0,200}? is not a level zero release"
            r"|lz_sdk_(mirror|torch_index) (has the unknown|is not a valid) url",
        )
    ],
)


COMPILER_CLANG = Problem(
    id="compiler-clang",
    summary="The helper of Triton 3.4 crashes if it was built with clang++.",
    advice=advise(
        "Use g++ instead, and delete the caches of Triton and Inductor",
        ["export", "CC=gcc", "CXX=g++"],
        REMOVE_CACHES,
        audience="linux",
        verbatim=True,
    )
    + advise("Update to torch 2.9, whose Triton 3.5 does not have this bug", audience="python"),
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
    summary="MSVC is not set to English, which Inductor requires.",
    advice=advise(
        "Add the English language pack in the Visual Studio Installer, and select it",
        ["setx", "VSLANG", "1033"],
    )
    + advise("Open a new terminal", then=True),
    symptom="only support MSVC with English language pack",
    signs=[match_text("msvc with english language pack")],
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

# Loading oneAPI's environment fixes only a native program. In Python it would conflict with the
# runtime that pip installed, so there the same errors are signs of addon-mismatch.
SYCL_RUNTIME = Problem(
    id="sycl-runtime",
    summary="A native program cannot find oneAPI's SYCL runtime.",
    advice=advise(
        "Load the oneAPI release that the program was built with, before you start the program",
        ["source", "/opt/intel/oneapi/setvars.sh"],
        audience="linux",
    )
    + advise(
        "In a Command Prompt (cmd), load the oneAPI release that the program was built with, "
        "before you start the program",
        ["call", r'"%ProgramFiles(x86)%\Intel\oneAPI\setvars.bat"'],
        audience="windows",
        verbatim=True,
    ),
    symptom="error while loading shared libraries: libsycl.so.8",
    signs=[
        Sign("loading shared libraries", r"shared libraries: lib(sycl|mkl_sycl|ur_loader)[\w.]*:"),
        Sign(
            "loading shared libraries",
            rf"shared libraries: lib{_RUNTIME_LIBRARY}\.so",
            given=(INTEL_GPU,),
        ),
        # ldd on a program. For a library this proves nothing: its host may load the runtime.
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
