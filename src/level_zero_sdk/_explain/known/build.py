"""Problems of building a helper: a compiler that cannot run, and files that it cannot find."""

from ..._advice import DOCTOR, FIX, advise, advise_packages
from ..._sdk import release_zip
from ..contexts import HELPER, INDUCTOR_ON_LINUX, INTEL_GPU, NAMES_XPU, TRACEBACK
from ..signs import Problem, Sign, match_text, mention
from .patterns import (
    FUNCTION,
    NO_DRIVER_WRAPPER,
    NO_SYCL_HEADER,
    NO_SYCL_LIBRARY,
    match_failed_command,
    match_missing_header,
    match_missing_library,
    match_undeclared,
    match_unresolved,
)

_NO_NUMPY = Sign(
    "no module named",
    r"(runtime[/\\]build\.py|compile_module_from_src).{0,600}?"
    r"(?P<show>no module named \x27numpy\x27)",
    given=(INTEL_GPU,),
    summary="NumPy is not installed. Triton 3.3 to 3.5 need it to build their helpers.",
    advice=advise("Install NumPy", FIX),
)


# wheels.py adds the signs that only a whole program's log can show, and puts it in the table.
WRONG_TRITON = Problem(
    id="wrong-triton",
    summary="Intel's Triton is missing, was overwritten, or is the wrong version for this torch.",
    advice=advise("Install the Triton that torch needs, without changing torch", FIX),
    symptom="cannot import name 'intel' from 'triton._C.libtriton'",
    signs=[
        _NO_NUMPY,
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


_LEGACY_CODEC = r"unicodedecodeerror:'(gbk|gb2312|gb18030|big5|shift_jis|euc_\w\w|cp9\d\d)'codec"

CODE_PAGE = Problem(
    id="code-page",
    summary="Python read a UTF-8 file in a legacy code page. Triton 3.7.1 to 3.8 have this bug.",
    advice=advise(
        "Run your program in UTF-8 mode",
        ["lz-sdk", "run", "--", "python", "YOUR_SCRIPT"],
        audience="windows",
    )
    + advise("Set the environment variable PYTHONUTF8=1 before Python starts", audience="python"),
    symptom="UnicodeDecodeError: 'gbk' codec can't decode",
    signs=[
        Sign("unicodedecodeerror", _LEGACY_CODEC, given=(mention("triton", "_inductor"),)),
        Sign("unicodedecodeerror", _LEGACY_CODEC, without=(TRACEBACK,)),
    ],
    any_vendor=True,
)


_GET_MSVC = advise(
    "Download MSVC (no administrator rights needed)", FIX, audience="windows"
) + advise(
    "Install Microsoft's Build Tools for Visual Studio, with the C++ workload", audience="windows"
)
# For when the g++ that level-zero-sdk downloads on Linux is not an option.
INSTALL_COMPILER = advise_packages("Install the C++ compiler", "g++") + _GET_MSVC
_GET_COMPILER = advise("Set up a compiler automatically", FIX, audience="linux") + INSTALL_COMPILER
PREBUILD_ELSEWHERE = advise(
    "Build Triton's helpers on a machine that has a compiler (Triton 3.7.2 or newer)",
    ["lz-sdk", "prebuild"],
    audience="linux",
)

NO_COMPILER = Problem(
    id="no-compiler",
    summary="No C++ compiler was found.",
    advice=_GET_COMPILER + PREBUILD_ELSEWHERE,
    symptom="Failed to find C compiler",
    signs=[
        Sign(
            "is not found|no working c++",
            r"compiler: '(cl|icx|icpx|icx-cl)(\.exe)?' is not found"
            r"|no working c\+\+ compiler found",
            summary="Inductor found no C++ compiler. Its generated code cannot be prebuilt.",
            advice=_GET_COMPILER,
        ),
        match_text("failed to find c compiler", "failed to find c++ compiler"),
    ],
    any_vendor=True,
)


COMPILER_FLAGS = Problem(
    id="compiler-flags",
    summary="Triton passed GCC's options to MSVC. It recognizes MSVC only by the spelling cl.EXE.",
    advice=advise("Unset CXX, or make its path end in cl.EXE. Also keep PATHEXT in upper case"),
    symptom="cl : Command line error D8021",
    signs=[
        Sign("d8021", r"(cl:[^:.]{0,40}|error)d8021"),
        match_failed_command("-wno-psabi", r"([^,]{0,300}[/\\])?cl(\.exe)?',", "-wno-psabi"),
    ],
    any_vendor=True,
)


_STANDARD_HEADER = (
    r"(?<![a-z_/\\])((std(io|lib|def|int)|corecrt|crtdbg|vcruntime|windows|io|assert|limits)\.h"
    r"|(cstddef|cstdint|cstdlib|cassert|iostream|string|vector|algorithm|type_traits)':)"
)

MSVC_ENVIRONMENT = Problem(
    id="msvc-environment",
    summary="MSVC was started without the environment variables of its x64 tools.",
    advice=advise("Unset LZ_SDK_COMPILER, so that level-zero-sdk sets up MSVC's environment")
    + advise("Start your program from the x64 Native Tools Command Prompt")
    + advise("Add a Windows SDK in the Visual Studio Installer, if none is installed"),
    symptom="fatal error C1034",
    signs=[
        Sign("error c1034|lnk1112|lnk4272", r"(error|warning) (c1034|lnk1112|lnk4272)"),
        Sign("error c1083", rf"c1083[^.]{{0,70}}{_STANDARD_HEADER}"),
        match_missing_library(
            "lnk1104|lnk1181|could not open",
            "(libcmt|libcpmt|msvcrt|msvcprt|kernel32|oldnames|ucrt|uuid)",
        ),
        match_text("unable to find a visual studio installation"),
        match_failed_command("x86\\cl.exe", r"(?=[^,]{0,300}\\x86\\cl\.exe)", r"x86\\cl\.exe"),
    ],
    any_vendor=True,
)


_REINSTALL_RUNTIME = advise(
    "Reinstall the version of intel-sycl-rt that torch requires", audience="python"
)

SYCL_HEADERS = Problem(
    id="sycl-headers",
    summary="The SYCL headers were not found.",
    advice=advise("Install the XPU build of torch, which includes the SYCL headers", FIX)
    + _REINSTALL_RUNTIME,
    symptom="sycl headers not found",
    signs=[
        match_missing_header(
            "cl/cl.h|cl\\cl.h|cl/cl_", "", r"cl[/\\]cl(_\w{1,20})?\.h", (INTEL_GPU,)
        )._replace(
            summary="The OpenCL headers were not found. The SYCL headers need them.",
            advice=advise_packages("Install the OpenCL headers", "opencl-c-headers")
            + _REINSTALL_RUNTIME,
        ),
        match_text("sycl headers not found"),
        NO_SYCL_HEADER,
        NO_SYCL_LIBRARY._replace(
            given=(HELPER,), summary="The linker cannot find the SYCL library."
        ),
    ],
)


# If the compiler's own output shows one of these, do not guess from its command line.
_SHOWN_BY_COMPILER = ("python-dev-files", "sycl-headers")
_CMAKE = ("lz-sdk", "run", "--", "cmake", "-B", "build")
_BUILD_WITH_SDK = advise("Run your build through level-zero-sdk, for example", _CMAKE)
_ANY_BUILD = ("lz-sdk", "run", "--", "YOUR_BUILD_COMMAND")
_FOR_OTHER_BUILDS = advise(
    "If the build is not Triton's, start it through level-zero-sdk", _ANY_BUILD
)
_INSTALL_AND_FIX = advise(
    "Make sure that the Python that runs Triton has level-zero-sdk, and run", FIX
)
_RESTART = advise("Start your program again", then=True)

SDK_MISSING = Problem(
    id="sdk-missing",
    summary="The compiler cannot find the Level Zero SDK.",
    advice=advise("Set up the SDK", FIX) + _RESTART + _FOR_OTHER_BUILDS,
    advice_without_package=_INSTALL_AND_FIX + _RESTART + _FOR_OTHER_BUILDS,
    symptom="'level_zero/ze_api.h' file not found",
    signs=[
        match_missing_header(
            "ze_api.h|zes_api.h|zet_api.h|zel_api.h|ze_loader.h",
            r"level_zero[/\\](\w+[/\\])?",
            r"ze[lst]?_(api|loader)\.h",
        ),
        match_failed_command(
            "/usr/local\\include", "", r"[/-]i/usr/local\\include", _SHOWN_BY_COMPILER
        ),
        # If the SDK variable is empty, the folder is just `include`.
        match_failed_command("/iinclude", "", r"/iinclude\x27", _SHOWN_BY_COMPILER),
        # A build for which Level Zero is optional prints the same text, but not as an error.
        Sign(
            "could not find level|package level-zero|package 'level-zero|package libze_loader",
            r"\(message\): could not find level_?zero"
            r"|package (level-zero|libze_loader) was not found in the pkg-config",
            given=(mention("cmake error", "error:", "failed"),),
            advice=_BUILD_WITH_SDK,
        ),
        Sign(
            "using the following files",
            r"using the following files: (level_zero/)?ze_api\.h",
            advice=_BUILD_WITH_SDK,
        ),
        Sign(
            NO_DRIVER_WRAPPER, NO_DRIVER_WRAPPER, without=(INDUCTOR_ON_LINUX,), is_last_resort=True
        ),
    ],
)


# Every release declares these names. If they are undeclared, no header was included at all.
_NO_HEADER = match_undeclared(
    r"(ze_result_(t|success)|ze_(driver|device|context|module|kernel)_handle_t"
    r"|ze(init|driverget|deviceget)(\x27|was|undeclared|;|:))"
)
_NEWEST = release_zip.find_newest()

SDK_OLD = Problem(
    id="sdk-old",
    summary="The Level Zero headers are too old for the code that is being compiled.",
    advice=advise(
        "Select the newest SDK", ["export", f"LZ_SDK_VERSION={_NEWEST}"], audience="linux"
    )
    + advise("Run your build through level-zero-sdk", _ANY_BUILD, then=True)
    + advise(f"Set the environment variable LZ_SDK_VERSION={_NEWEST}", audience="windows")
    + advise("Run your build through level-zero-sdk", _ANY_BUILD, then=True),
    symptom="use of undeclared identifier 'zeInitDrivers'",
    signs=[
        # No release of the SDK declares the driver's own `ze_intel` extensions.
        Sign(
            *match_undeclared(rf"(?<![a-z]i)({FUNCTION}|ze[lst]?_(?!intel))"),
            without=(_NO_HEADER,),
            unless=("sdk-missing",),
        )
    ],
)


_DEV_FILES_BY_HAND = advise(
    "Install the files manually. On Linux, install the python3.X-dev package for your Python "
    "version. On Windows, copy the `include` and `libs` folders from a full Python of the same "
    "version to the folder of python.exe",
    audience="python",
)

DEV_FILES = Problem(
    id="python-dev-files",
    summary="Python's development files (Python.h or the import library) are missing.",
    advice=advise("Download Python's development files", FIX) + _DEV_FILES_BY_HAND,
    advice_without_package=_INSTALL_AND_FIX + _DEV_FILES_BY_HAND,
    symptom="Python.h: No such file or directory",
    signs=[
        match_missing_header("python.h|pyconfig.h", "", r"(python|pyconfig)\.h"),
        match_missing_library("python3", r"python3\d{0,2}t?(_d)?"),
    ],
    any_vendor=True,
)


_INSTALL_LINK = advise(
    "Install the loader's development package, which is libze-dev on Debian and Ubuntu"
) + advise("Install the loader, if libze_loader.so.1 is also missing", FIX)
# Inductor's launcher and oneCCL open the loader by the name that is meant for the linker.
_NO_LINK_AT_RUN_TIME = Sign(
    "libze_loader.so",
    r"libze_loader\.so: cannot open"
    r"|(error|dlopen): libze_loader\.so:(?!undefined|version|invalid|wrong|file too)",
    unless=("loader-missing",),
    summary="The program opens the Level Zero loader as libze_loader.so, which does not exist.",
    advice=advise("Find out why level-zero-sdk did not provide libze_loader.so", DOCTOR)
    + _INSTALL_LINK,
    advice_without_package=advise(
        "Install level-zero-sdk in the Python that runs torch. It provides the file automatically",
        audience="python",
    )
    + _INSTALL_LINK,
)
_INSTALL_LOADER = advise_packages("Install the loader manually, if it is missing", "libze1")

LOADER_LINK = Problem(
    id="loader-link",
    summary="The linker cannot find the library of the Level Zero loader.",
    advice=advise("Set up the loader's library", FIX) + _FOR_OTHER_BUILDS + _INSTALL_LOADER,
    advice_without_package=_INSTALL_AND_FIX + _FOR_OTHER_BUILDS + _INSTALL_LOADER,
    symptom="cannot find -lze_loader",
    signs=[
        match_missing_library("lze_loader|ze_loader.lib", "ze_loader"),
        # CMake's find_library. The released zip has no library for Linux.
        Sign(
            "using the following names",
            r"using the following names: (lib)?ze_loader",
            summary="CMake cannot find the Level Zero loader, which comes with the GPU driver.",
            advice=advise("Install the loader if it is missing", FIX, audience="linux")
            + advise("Run your build through level-zero-sdk, for example", _CMAKE, then=True)
            + advise(
                "Run your build through level-zero-sdk, for example", _CMAKE, audience="windows"
            ),
        ),
        # Every release of the loader has these.
        match_unresolved(r"ze(init|driverget|deviceget|modulecreate)(?!drivers|[a-qs-z])")._replace(
            summary="The program is not linked with the Level Zero loader.",
            advice=advise("Add -lze_loader to the link command, after the files", audience="linux")
            + advise("Add ze_loader.lib to the libraries in the link command", audience="windows"),
        ),
        _NO_LINK_AT_RUN_TIME._replace(must_be_fatal=True),
        # oneCCL only prints a warning, and also prints it on machines with no GPU.
        _NO_LINK_AT_RUN_TIME._replace(
            pattern=r"could not open the library: libze_loader\.so,",
            given=(NAMES_XPU, TRACEBACK),
            is_last_resort=True,
        ),
    ],
)


# A cause comes before its consequences.
PROBLEMS = [
    CODE_PAGE,
    NO_COMPILER,
    COMPILER_FLAGS,
    MSVC_ENVIRONMENT,
    SYCL_HEADERS,
    SDK_MISSING,
    SDK_OLD,
    DEV_FILES,
    LOADER_LINK,
]
