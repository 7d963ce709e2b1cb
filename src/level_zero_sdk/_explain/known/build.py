"""Declares the problems of a build: a compiler that cannot run, and files that it cannot find."""

from ..._sdk import release_zip
from ..patterns import (
    FUNCTION,
    HELPER,
    INDUCTOR_ON_LINUX,
    INTEL_GPU,
    NAMES_XPU,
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
from ..signs import Problem, Sign, mention, phrase
from ..wording import (
    DOCTOR,
    FIX,
    BySystem,
    Command,
    InstallPackages,
    OwnCommand,
    Sentence,
    UnlessFrozen,
    UnlessInstalled,
    reader_of_this_process,
    render,
)

_LEGACY_CODEC = r"unicodedecodeerror:'(gbk|gb2312|gb18030|big5|shift_jis|euc_\w\w|cp9\d\d)'codec"

CODE_PAGE = Problem(
    id="code-page",
    summary="Python read a UTF-8 file in a legacy code page, as Triton 3.7.1 to 3.8 do",
    advice=UnlessFrozen(
        BySystem(
            linux=Sentence("run {} before Python starts", Command("export", "PYTHONUTF8=1")),
            windows=Sentence(
                "run {}, or set PYTHONUTF8=1 before Python starts",
                OwnCommand("run", "--", "python", "YOUR_SCRIPT"),
            ),
        )
    ),
    symptom="UnicodeDecodeError: 'gbk' codec can't decode",
    signs=[
        Sign("unicodedecodeerror", _LEGACY_CODEC, given=(mention("triton", "_inductor"),)),
        Sign("unicodedecodeerror", _LEGACY_CODEC, without=(TRACEBACK,)),
    ],
    any_vendor=True,
)


_INSTALL_GXX = InstallPackages("g++")
_GET_GXX = UnlessFrozen(Sentence("run {}; or {}", FIX, _INSTALL_GXX), _INSTALL_GXX)
_GET_MSVC = UnlessFrozen(
    Sentence("run {}, which fetches MSVC and needs no administrator", FIX),
    "install Microsoft's Build Tools for Visual Studio, with their C++ workload",
)
_OR_PREBUILD = UnlessFrozen(
    Sentence(
        "; or, from Triton 3.7.2 on, run {} on a machine that has one", OwnCommand("prebuild")
    ),
    instead="",
)
_FOR_INDUCTOR = "Inductor found no C++ compiler for its own code, which cannot be prebuilt"

NO_COMPILER = Problem(
    id="no-compiler",
    summary="no compiler was found",
    advice=BySystem(linux=Sentence("{}{}", _GET_GXX, _OR_PREBUILD), windows=_GET_MSVC),
    symptom="Failed to find C compiler",
    signs=[
        Sign(
            "is not found|no working c++",
            r"compiler: '(cl|icx|icpx|icx-cl)(\.exe)?' is not found"
            r"|no working c\+\+ compiler found",
            summary=_FOR_INDUCTOR,
            advice=BySystem(linux=_GET_GXX, windows=_GET_MSVC),
        ),
        phrase("failed to find c compiler", "failed to find c++ compiler"),
    ],
    any_vendor=True,
)


def install_compiler() -> str:
    """Say how this user gets a compiler, where the one that we fetch on Linux will not do."""
    return render(BySystem(linux=_INSTALL_GXX, windows=_GET_MSVC), reader_of_this_process())


def or_prebuild() -> str:
    """Offer prebuilt helpers, in words that follow the advice to get a compiler."""
    return render(_OR_PREBUILD, reader_of_this_process())


COMPILER_FLAGS = Problem(
    id="compiler-flags",
    summary="MSVC was given GNU flags: Triton knows it only by the spelling cl.EXE",
    advice="unset CXX, or end its path in cl.EXE; keep PATHEXT in upper case",
    symptom="cl : Command line error D8021",
    signs=[
        Sign("d8021", r"(cl:[^:.]{0,40}|error)d8021"),
        failed_command("-wno-psabi", r"([^,]{0,300}[/\\])?cl(\.exe)?',", "-wno-psabi"),
    ],
    any_vendor=True,
)


_STANDARD_HEADER = (
    r"(?<![a-z_/\\])((std(io|lib|def|int)|corecrt|crtdbg|vcruntime|windows|io|assert|limits)\.h"
    r"|(cstddef|cstdint|cstdlib|cassert|iostream|string|vector|algorithm|type_traits)':)"
)

MSVC_ENVIRONMENT = Problem(
    id="msvc-environment",
    summary="MSVC runs without its x64 environment",
    advice="leave LZ_SDK_COMPILER unset so that level-zero-sdk loads it, or start from the "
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


_REINSTALL_RUNTIME = "reinstall the version of intel-sycl-rt that torch asks for"

SYCL_HEADERS = Problem(
    id="sycl-headers",
    summary="the SYCL headers were not found",
    advice=UnlessFrozen(
        Sentence(
            "run {} if you lack the XPU build of torch, which brings them; or else {}",
            FIX,
            _REINSTALL_RUNTIME,
        )
    ),
    symptom="sycl headers not found",
    signs=[
        missing_header(
            "cl/cl.h|cl\\cl.h|cl/cl_", "", r"cl[/\\]cl(_\w{1,20})?\.h", (INTEL_GPU,)
        )._replace(
            summary="the SYCL headers include OpenCL's, which were not found",
            advice=BySystem(
                linux=InstallPackages("opencl-c-headers"),
                windows=UnlessFrozen(_REINSTALL_RUNTIME),
            ),
        ),
        phrase("sycl headers not found"),
        NO_SYCL_HEADER,
        NO_SYCL_LIBRARY._replace(given=(HELPER,), summary="the linker cannot find SYCL's library"),
    ],
)


_NEWEST = release_zip.find_newest()
_COMPILER_SPOKE = ("python-dev-files", "sycl-headers")
_NATIVE_BUILD = UnlessFrozen(
    Sentence(
        "build through this package, as in {}", OwnCommand("run", "--", "cmake", "-B", "build")
    )
)
_RUN_FIX = UnlessInstalled(
    Sentence("install level-zero-sdk in the Python that runs Triton, and run {}", FIX),
    Sentence("run {}", FIX),
)
_OTHER_BUILDS = Sentence("start any other build with {} in front", OwnCommand("run", "--"))

SDK_MISSING = Problem(
    id="sdk-missing",
    summary="the compiler cannot find the Level Zero SDK",
    advice=UnlessFrozen(Sentence("{}, then start again; {}", _RUN_FIX, _OTHER_BUILDS)),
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
            advice=_NATIVE_BUILD,
        ),
        Sign(
            "using the following files",
            r"using the following files: (level_zero/)?ze_api\.h",
            advice=_NATIVE_BUILD,
        ),
        Sign(
            NO_DRIVER_WRAPPER, NO_DRIVER_WRAPPER, without=(INDUCTOR_ON_LINUX,), is_last_resort=True
        ),
    ],
)


# Every release declares these. Where they are unknown, no header was included at all.
_NO_HEADER = undeclared(
    r"(ze_result_(t|success)|ze_(driver|device|context|module|kernel)_handle_t"
    r"|ze(init|driverget|deviceget)(\x27|was|undeclared|;|:))"
)
_PIN_THE_NEWEST = BySystem(
    linux=Sentence("run {}", Command("export", f"LZ_SDK_VERSION={_NEWEST}")),
    windows=f"set LZ_SDK_VERSION to {_NEWEST}",
)

SDK_OLD = Problem(
    id="sdk-old",
    summary="the Level Zero headers are older than the code that is compiled against them",
    advice=UnlessFrozen(
        Sentence("{}, then build with {}", _PIN_THE_NEWEST, OwnCommand("run", "--", "COMMAND")),
        instead=_PIN_THE_NEWEST,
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


_DEV_FILES_BY_HAND = BySystem(
    linux="install the distribution's python3.X-dev for your version",
    windows="copy the folders include and libs beside python.exe, from a full Python of the same "
    "version",
)

DEV_FILES = Problem(
    id="python-dev-files",
    summary="this Python has no Python.h or import library",
    advice=UnlessFrozen(Sentence("{}; or {}", _RUN_FIX, _DEV_FILES_BY_HAND)),
    symptom="Python.h: No such file or directory",
    signs=[
        missing_header("python.h|pyconfig.h", "", r"(python|pyconfig)\.h"),
        missing_library("python3", r"python3\d{0,2}t?(_d)?"),
    ],
    any_vendor=True,
)


_INSTALL_LINK = "install the loader's development package, which is libze-dev on Debian and Ubuntu"
_PROVIDE_LINK = UnlessInstalled(
    "install level-zero-sdk in the Python that runs torch, which then provides that name "
    "automatically",
    Sentence("run {} to see why level-zero-sdk did not provide that name", DOCTOR),
)
# Inductor's launcher and oneCCL open the loader by the name that is meant for the linker.
_NO_LINK_AT_RUN_TIME = Sign(
    "libze_loader.so",
    r"libze_loader\.so: cannot open"
    r"|(error|dlopen): libze_loader\.so:(?!undefined|version|invalid|wrong|file too)",
    unless=("loader-missing",),
    summary="the program opens the Level Zero loader as libze_loader.so, and no file has that name",
    advice=UnlessFrozen(
        Sentence(
            "{}; or {}; if libze_loader.so.1 is missing too, run {}",
            _PROVIDE_LINK,
            _INSTALL_LINK,
            FIX,
        ),
        instead=_INSTALL_LINK,
    ),
)

LOADER_LINK = Problem(
    id="loader-link",
    summary="the linker cannot find the Level Zero loader's library",
    advice=BySystem(
        linux=UnlessFrozen(
            Sentence("{}, which gets the loader if it is missing; {}", _RUN_FIX, _OTHER_BUILDS),
            instead=InstallPackages("libze1"),
        ),
        windows=UnlessFrozen(Sentence("{}; {}", _RUN_FIX, _OTHER_BUILDS)),
    ),
    symptom="cannot find -lze_loader",
    signs=[
        missing_library("lze_loader|ze_loader.lib", "ze_loader"),
        # CMake's find_library. The released zip has no library for Linux.
        Sign(
            "using the following names",
            r"using the following names: (lib)?ze_loader",
            summary="CMake cannot find the Level Zero loader, which comes with the GPU driver",
            advice=BySystem(
                linux=UnlessFrozen(
                    Sentence("run {} if the loader is missing, then {}", FIX, _NATIVE_BUILD)
                ),
                windows=_NATIVE_BUILD,
            ),
        ),
        # Every release of the loader has these.
        unresolved(r"ze(init|driverget|deviceget|modulecreate)(?!drivers|[a-qs-z])")._replace(
            summary="the program is not linked with the Level Zero loader",
            advice=BySystem(
                linux="put -lze_loader after its files",
                windows="add ze_loader.lib to its libraries",
            ),
        ),
        _NO_LINK_AT_RUN_TIME._replace(must_be_fatal=True),
        # oneCCL only warns, and it does so on machines with no GPU too.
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
