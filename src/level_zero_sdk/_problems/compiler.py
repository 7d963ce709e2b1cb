"""What keeps the compiler from running."""

from .._logs.signs import Sign, mention, phrase
from .._machine import msvc, winget
from .._machine.advice import FIX, BySystem, install_packages
from .contexts import TRACEBACK
from .messages import failed_command, missing_library
from .problem import Problem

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

INSTALL_COMPILER = BySystem(install_packages("g++"), winget.advice(*msvc.BUILD_TOOLS))
OR_PREBUILD = "; or, from Triton 3.7.2 on, run `lz-sdk prebuild` on a machine that has one"
_GET_COMPILER = BySystem(*(f"run {FIX}; or {by_hand}" for by_hand in INSTALL_COMPILER))
_FOR_INDUCTOR = "Inductor found no C++ compiler for its own code, which cannot be prebuilt"

NO_COMPILER = Problem(
    id="no-compiler",
    summary="no compiler was found",
    fix=BySystem(*(advice + OR_PREBUILD for advice in _GET_COMPILER)),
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
