"""What keeps the compiler from running, and the headers and libraries that a build lacks."""

from .._machine.advice import FETCH_MSVC, FIX, BySystem, for_system, install_packages
from .._sdk import zips
from .patterns import (
    FUNCTION,
    HELPER,
    INDUCTOR_ON_LINUX,
    INTEL_GPU,
    NO_DRIVER_WRAPPER,
    NO_SYCL_HEADER,
    NO_SYCL_LIBRARY,
    TRACEBACK,
    failed_command,
    missing_header,
    missing_library,
    undeclared,
    unresolved,
)
from .signs import Problem, Sign, mention, phrase

_LEGACY_CODEC = r"unicodedecodeerror:'(gbk|gb2312|gb18030|big5|shift_jis|euc_\w\w|cp9\d\d)'codec"

CODE_PAGE = Problem(
    id="code-page",
    summary="Python read a UTF-8 file in a legacy code page, as Triton 3.7.1 to 3.8 do",
    fix=BySystem(
        linux="run `export PYTHONUTF8=1` before Python starts",
        windows="run `lz-sdk run -- python YOUR_SCRIPT`, or set PYTHONUTF8=1 before Python starts",
    ),
    symptom="UnicodeDecodeError: 'gbk' codec can't decode",
    signs=[
        Sign("unicodedecodeerror", _LEGACY_CODEC, given=(mention("triton", "_inductor"),)),
        Sign("unicodedecodeerror", _LEGACY_CODEC, without=(TRACEBACK,)),
    ],
    any_vendor=True,
)


_STANDARD_HEADER = (
    r"(?<![a-z_/\\])((std(io|lib|def|int)|corecrt|crtdbg|vcruntime|windows|io|assert|limits)\.h"
    r"|(cstddef|cstdint|cstdlib|cassert|iostream|string|vector|algorithm|type_traits)':)"
)

INSTALL_COMPILER = BySystem(install_packages("g++"), FETCH_MSVC)
OR_PREBUILD = "; or, from Triton 3.7.2 on, run `lz-sdk prebuild` on a machine that has one"
_GET_COMPILER = INSTALL_COMPILER._replace(linux=f"run {FIX}; or {INSTALL_COMPILER.linux}")
_FOR_INDUCTOR = "Inductor found no C++ compiler for its own code, which cannot be prebuilt"

NO_COMPILER = Problem(
    id="no-compiler",
    summary="no compiler was found",
    fix=_GET_COMPILER._replace(linux=_GET_COMPILER.linux + OR_PREBUILD),
    symptom="Failed to find C compiler",
    signs=[
        Sign(
            "is not found|no working c++",
            r"compiler: '(cl|icx|icpx|icx-cl)(\.exe)?' is not found"
            r"|no working c\+\+ compiler found",
            summary=_FOR_INDUCTOR,
            fix=_GET_COMPILER,
        ),
        phrase("failed to find c compiler", "failed to find c++ compiler"),
    ],
    any_vendor=True,
)


COMPILER_CLANG = Problem(
    id="compiler-clang",
    summary="Triton 3.4's helper crashes when clang++ has built it",
    fix=BySystem(
        linux="run `export CC=gcc CXX=g++` and "
        "`rm -rf ~/.triton/cache /tmp/torchinductor_$(whoami)`; "
        "or update to torch 2.9, whose Triton 3.5 does not crash",
        windows="update to torch 2.9, whose Triton 3.5 does not crash",
    ),
    symptom="Assertion 'binary_ptr should not be NULL' failed",
    signs=[
        Sign(
            "binary_ptr should not",
            r"binary_ptr should not be null'\)?' failed|assertion failed.{0,60}?binary_ptr"
            r"|error: binary_ptr should not be null",
        )
    ],
)


COMPILER_FLAGS = Problem(
    id="compiler-flags",
    summary="MSVC was given GNU flags: Triton knows it only by the spelling cl.EXE",
    fix="unset CXX, or end its path in `cl.EXE`; keep PATHEXT in upper case",
    symptom="cl : Command line error D8021",
    signs=[
        Sign("d8021", r"(cl:[^:.]{0,40}|error)d8021"),
        failed_command("-wno-psabi", r"([^,]{0,300}[/\\])?cl(\.exe)?',", "-wno-psabi"),
    ],
    any_vendor=True,
)


MSVC_ENVIRONMENT = Problem(
    id="msvc-environment",
    summary="MSVC runs without its x64 environment",
    fix="leave LZ_SDK_COMPILER unset so that level-zero-sdk loads it, or start from the "
    "x64 Native Tools Command Prompt; check that Visual Studio has a Windows SDK",
    symptom="fatal error C1034",
    signs=[
        Sign("error c1034|lnk1112|lnk4272", r"(error|warning) (c1034|lnk1112|lnk4272)"),
        Sign("error c1083", rf"c1083[^.]{{0,70}}{_STANDARD_HEADER}"),
        missing_library(
            "lnk1104|lnk1181|could not open",
            "(libcmt|libcpmt|msvcrt|msvcprt|kernel32|oldnames|ucrt|uuid)",
        ),
        phrase("unable to find a visual studio installation"),
        failed_command("x86\\cl.exe", r"(?=[^,]{0,300}\\x86\\cl\.exe)", r"x86\\cl\.exe"),
    ],
    any_vendor=True,
)


MSVC_LANGUAGE = Problem(
    id="msvc-language",
    summary="Inductor accepts only an MSVC that speaks English",
    fix="add the English language pack in the Visual Studio Installer, run `setx VSLANG 1033`, "
    "and open a new terminal",
    symptom="only support MSVC with English language pack",
    signs=[phrase("msvc with english language pack")],
    any_vendor=True,
)

_REINSTALL_RUNTIME = "reinstall the version of intel-sycl-rt that torch asks for"

SYCL_HEADERS = Problem(
    id="sycl-headers",
    summary="the SYCL headers were not found",
    fix=f"the XPU build of torch brings them: run {FIX} if you lack that, or else "
    f"{_REINSTALL_RUNTIME}",
    symptom="sycl headers not found",
    signs=[
        missing_header(
            "cl/cl.h|cl\\cl.h|cl/cl_", "", r"cl[/\\]cl(_\w{1,20})?\.h", (INTEL_GPU,)
        )._replace(
            summary="the SYCL headers include OpenCL's, which were not found",
            fix=BySystem(
                linux=install_packages("opencl-c-headers"),
                windows=_REINSTALL_RUNTIME,
            ),
        ),
        phrase("sycl headers not found"),
        NO_SYCL_HEADER,
        NO_SYCL_LIBRARY._replace(given=(HELPER,), summary="the linker cannot find SYCL's library"),
    ],
)


BAD_SETTING = Problem(
    id="bad-setting",
    summary="an LZ_SDK_ variable has a value that level-zero-sdk cannot read",
    fix="correct that variable or unset it; `lz-sdk doctor --only settings` shows how",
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

_NEWEST = zips.newest()
_COMPILER_SPOKE = ("python-dev-files", "sycl-headers")
_NATIVE_BUILD = "build through this package, as in `lz-sdk run -- cmake -B build`"

SDK_MISSING = Problem(
    id="sdk-missing",
    summary="the compiler cannot find the Level Zero SDK",
    fix=f"install level-zero-sdk in the Python that runs Triton, run {FIX}, and start "
    "again; start any other build with `lz-sdk run --` in front",
    symptom="'level_zero/ze_api.h' file not found",
    signs=[
        missing_header(
            "ze_api.h|zes_api.h|zet_api.h|zel_api.h|ze_loader.h",
            r"level_zero[/\\](\w+[/\\])?",
            r"ze[lst]?_(api|loader)\.h",
        ),
        failed_command("/usr/local\\include", "", r"[/-]i/usr/local\\include", _COMPILER_SPOKE),
        # With an empty variable the folder is a bare `include`.
        failed_command("/iinclude", "", r"/iinclude\x27", _COMPILER_SPOKE),
        # A build that merely goes without Level Zero says the same, but not as an error.
        Sign(
            "could not find level|package level-zero|package 'level-zero|package libze_loader",
            r"\(message\): could not find level_?zero"
            r"|package (level-zero|libze_loader) was not found in the pkg-config",
            given=(mention("cmake error", "error:", "failed"),),
            fix=_NATIVE_BUILD,
        ),
        Sign(
            "using the following files",
            r"using the following files: (level_zero/)?ze_api\.h",
            fix=_NATIVE_BUILD,
        ),
        Sign(NO_DRIVER_WRAPPER, NO_DRIVER_WRAPPER, without=(INDUCTOR_ON_LINUX,), unless=("*",)),
    ],
)


# Every release declares these. Where they are unknown, no header was included at all.
_NO_HEADER = undeclared(
    r"(ze_result_(t|success)|ze_(driver|device|context|module|kernel)_handle_t"
    r"|ze(init|driverget|deviceget)(\x27|was|undeclared|;|:))"
)


SDK_OLD = Problem(
    id="sdk-old",
    summary="the Level Zero headers are older than the code that is compiled against them",
    fix=BySystem(
        linux=f"run `export LZ_SDK_VERSION={_NEWEST}`, then build with `lz-sdk run -- COMMAND`",
        windows=f"set LZ_SDK_VERSION to {_NEWEST}, then build with `lz-sdk run -- COMMAND`",
    ),
    symptom="use of undeclared identifier 'zeInitDrivers'",
    signs=[
        # The driver's own extensions are in no release of the SDK.
        Sign(
            *undeclared(rf"(?<![a-z]i)({FUNCTION}|ze[lst]?_(?!intel))"),
            without=(_NO_HEADER,),
            unless=("sdk-missing",),
        )
    ],
)


DEV_FILES = Problem(
    id="python-dev-files",
    summary="this Python has no Python.h or import library",
    fix=BySystem(
        linux=f"install level-zero-sdk in this Python, and run {FIX}; "
        "or install the distribution's python3.X-dev for your version",
        windows=f"install level-zero-sdk in this Python, and run {FIX}; or copy `include` and "
        "`libs` beside it from a full Python of the same version",
    ),
    symptom="Python.h: No such file or directory",
    signs=[
        missing_header("python.h|pyconfig.h", "", r"(python|pyconfig)\.h"),
        missing_library("python3", r"python3\d{0,2}t?(_d)?"),
    ],
    any_vendor=True,
)


LOADER_LINK = Problem(
    id="loader-link",
    summary="the linker cannot find the Level Zero loader's library",
    fix=BySystem(
        linux=f"if the loader is missing, run {FIX}, which installs libze1. Then install "
        "level-zero-sdk in the Python that runs Triton, or start the build with "
        "`lz-sdk run --` in front",
        windows="install level-zero-sdk in the Python that runs Triton, or start the build with "
        "`lz-sdk run --` in front",
    ),
    symptom="cannot find -lze_loader",
    signs=[
        missing_library("lze_loader|ze_loader.lib", "ze_loader"),
        # CMake's find_library. The released zip has no library for Linux.
        Sign(
            "using the following names",
            r"using the following names: (lib)?ze_loader",
            summary="CMake cannot find the Level Zero loader, which comes with the GPU driver",
            fix=BySystem(
                linux=f"if it is missing, run {FIX}, which installs libze1. Then {_NATIVE_BUILD}",
                windows=_NATIVE_BUILD,
            ),
        ),
        # Every release of the loader has these.
        unresolved(r"ze(init|driverget|deviceget|modulecreate)(?!drivers|[a-qs-z])")._replace(
            summary="the program is not linked with the Level Zero loader",
            fix=BySystem("put -lze_loader after its files", "add ze_loader.lib to its libraries"),
        ),
    ],
)


def install_compiler() -> str:
    """Say how this user gets a compiler for the whole system."""
    return for_system(INSTALL_COMPILER)


def or_prebuild() -> str:
    """Offer prebuilt helpers, in words that follow other advice."""
    return OR_PREBUILD
