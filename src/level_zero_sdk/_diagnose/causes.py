"""The causes that `lz-sdk explain` knows, root causes first.

A pattern is matched against the log in lower case, without white space and non-ASCII characters,
with every quote made `'` and every run of backslashes made one. So it holds however a console
wrapped the line and whatever language the compiler speaks. In a pattern, spaces are ignored and
a `'` is optional; write `\\x27` for a quote that must be there.
"""

from __future__ import annotations

from typing import NamedTuple

from .._host.msvc import INSTALL_COMMAND
from . import ze_results


class Sign(NamedTuple):
    # Every match holds one of these `|`-separated strings. Looking for them first is much faster.
    needles: str
    pattern: str
    given: str = ""  # A string that must occur somewhere in the log.
    without: str = ""  # One that must not.
    # For a wrapper or an inference: it yields to these causes, or with "*" to any other.
    unless: tuple[str, ...] = ()


class Cause(NamedTuple):
    id: str
    summary: str
    fix: str
    signs: tuple[Sign, ...]


def _phrase(text: str) -> Sign:
    return Sign(text, text.replace(".", r"\.").replace("+", r"\+"))


def _missing_header(needles: str, name: str, given: str = "") -> Sign:
    """As clang, gcc and MSVC report it. No gap may cross another file's name."""
    forms = (
        rf"{name}'(file not found|: no such file)",
        # In any language; in Chinese and Japanese the colons after the column are not ASCII.
        rf":\d+:\d+:([^:/]{{0,30}}:{name}:(?!\d+[:,])|[^:/]{{0,8}}{name}(?![:']))",
        rf"c1083[^.]{{0,70}}{name}",
    )
    return Sign(needles, "|".join(forms), given)


def _missing_library(needles: str, name: str) -> Sign:
    """As MSVC's linker, lld and GNU ld report it."""
    forms = (
        rf"(lnk1104|lnk1181|could not open)[^.]{{0,70}}{name}\.lib",
        rf"(cannot find|unable to find library|ld(\.\w{{3,4}})?:[^:/]{{0,30}})-l{name}",
    )
    return Sign(needles, "|".join(forms))


def _failed_command(needles: str, start: str, argument: str, unless: tuple[str, ...] = ()) -> Sign:
    """Triton 3.3 to 3.6 throw MSVC's output away, and the command line is all that is left."""
    inside = r"(?:(?!command'\[|\]'returned).){0,6000}"
    pattern = rf"command'\['{start}(?={inside}\]'returned non-zero){inside}?(?P<show>{argument})"
    return Sign(needles, pattern, unless=unless)


def _ze_results(codes: list[int]) -> tuple[Sign, ...]:
    """A result as a number after a Level Zero call, or by name in a report of failure."""
    numbers = [text for code in codes if code > 1 for text in (f"{code:x}", str(code))]
    names = [ze_results.NAMES[code].lower() for code in codes if "ERROR" in ze_results.NAMES[code]]
    call = (
        r"\[ze\]|l0|level[-_]?zero|ze(init|module|kernel|command|device|driver|mem|context|event)"
    )
    report = r"error:|error during|exception:|fail(ed|ure)|returned|result:|status:"
    return (
        Sign(
            "|".join({number[:5] for number in numbers}),
            rf"({call})[^;|/\\]{{0,50}}?(?<![1-9])(?P<result>{'|'.join(numbers)})",
        ),
        Sign("ze_result_e", rf"({report})[^;|/\\]{{0,50}}?(?P<result>{'|'.join(names)})"),
    )


_COMPILER_SPOKE = ("python-dev-files", "sycl-headers")
_WRAPPER = "driver is not properly installed"
_LEGACY_CODEC = r"unicodedecodeerror:'(gbk|gb2312|gb18030|big5|shift_jis|euc_\w\w|cp9\d\d)'codec"
_STANDARD_HEADER = (
    r"(?<![a-z_/\\])((std(io|lib|def|int)|corecrt|crtdbg|vcruntime|windows|io|assert|limits)\.h"
    r"|(cstddef|cstdint|cstdlib|cassert|iostream|string|vector|algorithm|type_traits)':)"
)
_SYCL_HEADER = r"(sycl[/\\]|cl[/\\])?sycl\.hpp"
_HELPER = r"(spirv_utils|arch_utils|extension_utils|__triton_launcher)"

CAUSES = (
    Cause(
        "torch-dll",
        "PyTorch cannot load one of its own libraries",
        "reinstall the XPU build of torch in a fresh environment, from a shell without oneAPI's "
        "variables; on Windows also install the Visual C++ Redistributable and the GPU driver",
        (
            Sign(".dll", r"winerror (126|127|182|1114)\].{0,400}?(torch\\lib\\\w+|_xpu)\.dll"),
            Sign("from torch._c", r"from torch\._c import \*.{0,80}?importerror:lib[\w.]+:"),
        ),
    ),
    Cause(
        "torch-without-xpu",
        "this PyTorch was built without Intel GPU support",
        "install the XPU build of torch (its version ends in +xpu)",
        (_phrase("not compiled with xpu enabled"),),
    ),
    Cause(
        "wrong-triton",
        "Intel's Triton is missing, overwritten, or not the one that this PyTorch needs",
        "run `pip uninstall triton triton-windows triton-xpu pytorch-triton-xpu`, then install "
        "the XPU build of torch again: it brings its own Triton",
        (
            Sign("triton._c.libtriton", r"cannot import name 'intel' from 'triton\._c\.libtriton"),
            Sign("no module named", r"no module named 'triton\.(backends|_c\.libtriton)\.intel"),
            Sign("triton_key", r"cannot import name 'triton_key"),
            _phrase("cannot find a working triton installation"),
        ),
    ),
    Cause(
        "oneapi-clash",
        "a system oneAPI is mixed with the SYCL runtime that pip installed",
        "start from a shell where oneAPI's environment is not loaded: unset ONEAPI_ROOT, take "
        "oneAPI off PATH and LD_LIBRARY_PATH, then delete Triton's cache",
        (
            Sign("libur_loader_", r"version 'libur_loader_[\d.]+' not found"),
            Sign("undefined symbol", r"undefined symbol: (ur[a-z]{6}|_znk?4sycl)"),
            _missing_header("sycl.hpp", _SYCL_HEADER, given="compiler/latest/"),
        ),
    ),
    Cause(
        "code-page",
        "Python read a UTF-8 file in a legacy code page, as Triton 3.7.1 to 3.8 do",
        "set PYTHONUTF8=1 before Python starts, or use `lz-sdk run -- python ...`",
        (
            Sign("unicodedecodeerror", _LEGACY_CODEC, given="triton"),
            Sign("unicodedecodeerror", _LEGACY_CODEC, given="_inductor"),
            Sign("unicodedecodeerror", _LEGACY_CODEC, without=",line"),
        ),
    ),
    Cause(
        "no-compiler",
        "no compiler was found",
        "on Linux install gcc and g++; on Windows install the C++ Build Tools, which "
        f"level-zero-sdk then loads: {INSTALL_COMMAND}",
        (
            _phrase("failed to find c compiler"),
            _phrase("failed to find c++ compiler"),
            _phrase("no working c++ compiler found"),
            Sign("is not found", r"compiler: '(cl|icx|icpx|icx-cl)(\.exe)?' is not found"),
        ),
    ),
    Cause(
        "compiler-flags",
        "MSVC was given GNU flags: Triton knows it only by the spelling cl.EXE",
        "unset CXX, or end its path in `cl.EXE`; keep PATHEXT in upper case",
        (
            Sign("d8021", r"(cl:[^:.]{0,40}|error)d8021"),
            _failed_command("-wno-psabi", r"([^,]{0,300}[/\\])?cl(\.exe)?',", "-wno-psabi"),
        ),
    ),
    Cause(
        "msvc-environment",
        "MSVC runs without its x64 environment",
        "leave LZ_SDK_COMPILER unset so that level-zero-sdk loads it, or start from the "
        "x64 Native Tools Command Prompt; check that Visual Studio has a Windows SDK",
        (
            Sign("c1034|lnk1112|lnk4272", r"(error|warning) (c1034|lnk1112|lnk4272)"),
            Sign("c1083", rf"c1083[^.]{{0,70}}{_STANDARD_HEADER}"),
            _missing_library(".lib", "(libcmt|libcpmt|msvcrt|msvcprt|kernel32|oldnames|ucrt|uuid)"),
            _phrase("unable to find a visual studio installation"),
            _failed_command("x86\\cl.exe", r"(?=[^,]{0,300}\\x86\\cl\.exe)", r"x86\\cl\.exe"),
        ),
    ),
    Cause(
        "msvc-language",
        "Inductor accepts only an MSVC that speaks English",
        "add the English language pack in the Visual Studio Installer, and set VSLANG=1033",
        (_phrase("msvc with english language pack"),),
    ),
    Cause(
        "sycl-headers",
        "the SYCL headers were not found",
        "install the intel-sycl-rt that torch requires (reinstalling the XPU build of torch does), "
        "and unset ONEAPI_ROOT unless it holds a compiler",
        (
            _phrase("sycl headers not found"),
            _missing_header("sycl.hpp", _SYCL_HEADER),
        ),
    ),
    Cause(
        "sdk-missing",
        "the compiler cannot find the Level Zero SDK",
        "install level-zero-sdk in the Python that runs Triton, run `lz-sdk install`, and start "
        "again; if it persists, `lz-sdk doctor` tells why",
        (
            _missing_header(
                "_api.h|ze_loader.h", r"(level_zero[/\\](\w+[/\\])?)?ze[lst]?_(api|loader)\.h"
            ),
            _failed_command(
                "/usr/local\\include", "", r"[/-]i/usr/local\\include", _COMPILER_SPOKE
            ),
            # With an empty variable the folder is a bare `include`.
            _failed_command("/iinclude", "", r"/iinclude\x27", _COMPILER_SPOKE),
            Sign(_WRAPPER, _WRAPPER, without="/torch/_inductor/", unless=("*",)),
        ),
    ),
    Cause(
        "python-dev-files",
        "this Python has no Python.h or import library",
        "on Linux install python3-dev (or python3.X-dev); for an embedded Python, as in ComfyUI "
        "portable, copy `include` and `libs` from a full Python of the same version beside it",
        (
            _missing_header("python.h|pyconfig.h", r"(python|pyconfig)\.h"),
            _missing_library("python3", r"python3\d{0,2}t?(_d)?"),
        ),
    ),
    Cause(
        "loader-link",
        "the linker cannot find the Level Zero loader's library",
        "install level-zero-sdk in the Python that runs Triton, or build through `lz-sdk run`; "
        "on Linux the loader (libze1) must be installed",
        (_missing_library("lze_loader|ze_loader.lib", "ze_loader"),),
    ),
    Cause(
        "loader-missing",
        "the Level Zero loader is not installed; the SDK is not to blame",
        "install Intel's GPU driver; on Debian and Ubuntu the packages are libze1 and "
        "libze-intel-gpu1",
        (
            Sign(
                "libze_loader.so",
                r"libze_loader\.so(\.1)?: cannot open|error: libze_loader\.so\.1:",
            ),
            Sign("ze_loader.dll", r"could not find module '[^,;]{0,200}?ze_loader\.dll"),
            Sign("ze_loader.dll", r"ze_loader\.dll' (was not found|is missing)"),
            # On Linux Inductor says this when it cannot find the loader.
            Sign(_WRAPPER, _WRAPPER, given="/torch/_inductor/", unless=("*",)),
        ),
    ),
    Cause(
        "loader-old",
        "the Level Zero loader is older than the code that calls it",
        "update the GPU driver and its loader; `lz-sdk doctor` shows any second copy",
        (
            Sign(
                "undefined symbol: ze",
                r"undefined symbol: ze[lst]?(init|driver|device|command|kernel|module|mem)",
            ),
        ),
    ),
    Cause(
        "stale-cache",
        "a cached helper was built against a SYCL runtime that is gone",
        "delete Triton's cache (~/.triton/cache, or TRITON_CACHE_DIR) and Inductor's "
        "(torchinductor_USER in the temporary folder, or TORCHINDUCTOR_CACHE_DIR)",
        (
            Sign(
                "libsycl.so",
                r"libsycl\.so\.\d+: cannot open|error: libsycl\.so\.\d+:",
                without="from torch._c import",
            ),
        ),
    ),
    Cause(
        "long-path",
        "a path in the compiler's cache is longer than Windows allows",
        "set TRITON_CACHE_DIR and TORCHINDUCTOR_CACHE_DIR to short folders, or enable long paths",
        (
            Sign("winerror 206", r"\[winerror 206\]"),
            # 248 characters is the limit for a folder, 260 for a file.
            Sign(
                "filenotfounderror",
                r"filenotfounderror:[^\x27]{0,80}\x27(?=[^\x27]{0,400}(triton|torchinductor))"
                r"[a-z]:[\\/][^\x27]{245,600}\x27",
            ),
        ),
    ),
    Cause(
        "no-device",
        "Level Zero sees no Intel GPU; the SDK is not to blame",
        "install the GPU driver; on Linux join the group `render`, and give a container "
        "`--device /dev/dri` (WSL: /dev/dxg)",
        (
            *_ze_results([ze_results.UNINITIALIZED]),
            _phrase("no xpu devices are available"),
            _phrase("xpu device count is zero"),
            _phrase("no device of requested type"),
            Sign("/dev/dri/", r"permission denied:'/dev/dri/|/dev/dri/\w+':? permission denied"),
            Sign("0 active drivers", r"error: 0 active drivers", unless=("*",)),
        ),
    ),
    Cause(
        "ocloc-missing",
        "Intel's offline kernel compiler is not on PATH",
        "install the package intel-ocloc",
        (Sign("ocloc", r"\[errno 2\][^:]{0,50}:\x27ocloc\x27|ocloc: (command )?not found"),),
    ),
    Cause(
        "driver-kernel",
        "the GPU driver refused a kernel or a call; the SDK is not to blame",
        "run `lz-sdk doctor` to check for a known-bad driver, and try the newest one; "
        "for float64, scratch space or memory, use a smaller type, block or batch",
        (
            Sign("[ze]", r"\[ze\]: 0x(?!78000001)(?P<result>7[0-9a-f]{7}|1)"),
            *_ze_results([code for code in ze_results.NAMES if code != ze_results.UNINITIALIZED]),
            Sign("unknown extension", r"unknown extension 'spv_"),
            _phrase("double type is not supported"),
            _phrase("aspect fp64 is not supported"),
            Sign("scratch", r"scratch space[^.;]{0,40}exceed|exceed[^.;]{0,60}scratch space"),
            _phrase("igc: internal compiler error"),
            _phrase("ur_result_error_device_lost"),
        ),
    ),
    Cause(
        "helper-load",
        "Triton built a helper but could not load it",
        "mend any cause named above; otherwise start from a shell without oneAPI's variables, "
        "delete Triton's cache, and run `lz-sdk doctor`",
        (
            Sign("shared_library", r"object has no attribute 'shared_library"),
            Sign("dll load failed", rf"dll load failed while importing {_HELPER}"),
            Sign("could not find module", rf"could not find module '[^,;]{{0,400}}?{_HELPER}"),
        ),
    ),
)

FIXES = {cause.id: cause.fix for cause in CAUSES}
