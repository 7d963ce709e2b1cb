"""Problems of loading a helper, or a library that the helper needs."""

from ..._advice import DOCTOR, FIX, advise
from ..contexts import (
    HELPER,
    INDUCTOR_ON_LINUX,
    INTEL_GPU,
    NATIVE_PROGRAM,
    NEW_HELPER,
    TORCH_IMPORT,
    TRACEBACK,
)
from ..signs import Problem, Sign, mention
from .patterns import (
    FUNCTION,
    HELPER_NAME,
    NO_DRIVER_WRAPPER,
    NO_LIBSYCL,
    NO_SYCL_HEADER,
    NO_SYCL_LIBRARY,
    RUNTIME_SYMBOL,
    match_unresolved,
)

_NO_CXX_VERSION = r"version '(glibcxx|cxxabi)_[\d.]+' not found"

CXX_RUNTIME = Problem(
    id="cxx-runtime",
    summary="An old libstdc++, usually conda's, was loaded instead of the version that is needed.",
    advice=advise(
        "Update conda's libstdc++", ["conda", "install", "-c", "conda-forge", "libstdcxx-ng"]
    )
    + advise(
        "Load the system's libstdc++ first",
        ["export", "LD_PRELOAD=/usr/lib/x86_64-linux-gnu/libstdc++.so.6"],
    ),
    symptom="version 'GLIBCXX_3.4.32' not found (required by libze_loader.so.1)",
    signs=[
        # The system's copy is too old, so loading it first would not help.
        Sign(
            "glibcxx_|cxxabi_",
            rf"/lib(64|/x86_64-linux-gnu)/libstdc\+\+\.so\.6: {_NO_CXX_VERSION}",
            given=(INTEL_GPU,),
            summary="The system's libstdc++ is too old for a library that the program loads.",
            advice=advise("Upgrade to a newer release of your Linux distribution")
            + advise("Install a build of that library that was made for your release"),
        ),
        Sign(
            "glibcxx_|cxxabi_",
            rf"{_NO_CXX_VERSION}|undefined reference to [^@]{{1,300}}@(glibcxx|cxxabi)_\d",
            given=(INTEL_GPU,),
        ),
    ],
)


_SYSTEM_ONEAPI = mention("compiler/latest/")
RUN_WITHOUT_ONEAPI = ("lz-sdk", "run", "--without-oneapi", "--", "python", "YOUR_SCRIPT")

CLASH = Problem(
    id="oneapi-clash",
    summary="The system's oneAPI installation conflicts with the SYCL runtime that pip installed.",
    advice=advise("Run your program without oneAPI's environment variables", RUN_WITHOUT_ONEAPI)
    + advise(
        "Start this application from a shell that does not have oneAPI's environment variables",
        audience="application",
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


LINUX_DRIVER = advise(
    "Install the newest libze1, libze-intel-gpu1 and intel-opencl-icd packages. "
    "Use Intel's repository if your distribution's packages are old",
    audience="linux",
)
WINDOWS_DRIVER = advise(
    "Install the newest graphics driver from Intel's Download Center", audience="windows"
)
NEWEST_DRIVER = LINUX_DRIVER + WINDOWS_DRIVER

LOADER_MISSING = Problem(
    id="loader-missing",
    summary="The Level Zero loader is not installed. It is part of the GPU driver, not of the SDK.",
    advice=advise(
        "Install the loader (libze1) and the GPU driver. Without root rights, this downloads a "
        "copy for torch",
        FIX,
        audience="linux",
    )
    + NEWEST_DRIVER,
    symptom="libze_loader.so.1: cannot open shared object file",
    signs=[
        # Only a failed search by name proves that it is missing. LOADER_PATH covers a full path.
        Sign(
            "libze_loader.so", r"(?<!/)libze_loader\.so\.1: cannot open|error: libze_loader\.so\.1:"
        ),
        Sign("ze_loader.dll", r"could not find module '[^,;]{0,200}?ze_loader\.dll"),
        Sign("ze_loader.dll", r"ze_loader\.dll' (was not found|is missing)"),
        # On Linux Inductor says this when it cannot find the loader.
        Sign(NO_DRIVER_WRAPPER, NO_DRIVER_WRAPPER, given=(INDUCTOR_ON_LINUX,), is_last_resort=True),
    ],
)


_DEBIAN_LIBRARIES = "/usr/lib/x86_64-linux-gnu"
_FIND_THE_LOADER = advise("Find out whether the loader is installed, and where", DOCTOR)
_NOT_AT_THE_PATH = Sign(
    "libze_loader.so",
    r"/libze_loader\.so\.1: cannot open",
    unless=("loader-missing",),
    must_be_fatal=True,
)

LOADER_PATH = Problem(
    id="loader-path",
    summary="A package opens the Level Zero loader by a fixed path that does not exist. "
    "The loader may be installed in another folder.",
    advice=_FIND_THE_LOADER
    + advise("Create a symbolic link to the loader at the path in the error message", then=True),
    symptom=f"OSError: {_DEBIAN_LIBRARIES}/libze_loader.so.1: cannot open shared object file",
    signs=[
        _NOT_AT_THE_PATH._replace(
            pattern=f"error: {_DEBIAN_LIBRARIES}{_NOT_AT_THE_PATH.pattern}",
            given=(mention("pyzes"),),
            summary="pyzes looks for the Level Zero loader only in Debian's library folder, and "
            "did not find it. Other distributions, such as Fedora, install it in another folder.",
            advice=_FIND_THE_LOADER
            + advise(
                "Create a link to the loader. Replace /usr/lib64 if the loader is elsewhere",
                ["mkdir", "-p", _DEBIAN_LIBRARIES],
                ["ln", "-s", "/usr/lib64/libze_loader.so.1", _DEBIAN_LIBRARIES],
                audience="linux",
                as_root=True,
                then=True,
            ),
        ),
        _NOT_AT_THE_PATH,
    ],
)


LOADER_OLD = Problem(
    id="loader-old",
    summary="The Level Zero loader is too old for the code that calls it.",
    advice=advise(
        "Download a newer loader for torch (no root rights needed)", FIX, audience="linux"
    )
    + NEWEST_DRIVER
    + advise("Check whether an older copy of the loader hides a newer one", DOCTOR),
    symptom="undefined symbol: zeInitDrivers",
    signs=[
        Sign("undefined symbol", rf"undefined symbol: {FUNCTION}", unless=("loader-link",)),
        Sign("entry point ze", rf"entry point {FUNCTION}\w{{0,60}} could not be located"),
        match_unresolved(r"(zeinitdrivers|zesinit|zesdriverget)")._replace(unless=("loader-link",)),
    ],
)


REMOVE_CACHES = ("rm", "-rf", "~/.triton/cache", "/tmp/torchinductor_$(whoami)")
_CACHES_IN_CMD = (r'"%USERPROFILE%\.triton\cache"', r'"%TEMP%\torchinductor_%USERNAME%"')
# Triton's own frame, with no other package's after it, and then the error.
_IN_A_HELPER = (
    r"(compile_module_from_src|backends/intel/driver\.py)(?:(?!-packages/|traceback).){0,900}?"
    rf"(?P<show>{NO_LIBSYCL})"
)

STALE_CACHE = Problem(
    id="stale-cache",
    summary="A helper in Triton's cache was built for a SYCL runtime that is no longer installed.",
    advice=advise(
        "Delete the caches of Triton and Inductor", REMOVE_CACHES, audience="linux", verbatim=True
    )
    + advise(
        "Delete the caches of Triton and Inductor, in a Command Prompt (cmd)",
        ["rd", "/s", "/q", *_CACHES_IN_CMD],
        audience="windows",
        verbatim=True,
    )
    + advise("Empty the folders that TRITON_CACHE_DIR and TORCHINDUCTOR_CACHE_DIR point to"),
    symptom="OSError: libsycl.so.8: cannot open shared object file",
    signs=[
        Sign("libsycl.so", _IN_A_HELPER, without=(NEW_HELPER, TORCH_IMPORT)),
        Sign(
            "libsycl.so",
            NO_LIBSYCL,
            given=(HELPER,),
            without=(NEW_HELPER, TORCH_IMPORT),
            unless=("addon-mismatch",),
        ),
        # Only the last line of the error that ctypes raises for a helper.
        Sign("libsycl.so", r"oserror: libsycl\.so\.\d+:", without=(NEW_HELPER, TRACEBACK)),
        Sign(
            "undefined symbol",
            rf"{HELPER_NAME}[\w.-]{{0,60}}: {RUNTIME_SYMBOL}",
            without=(NEW_HELPER,),
        ),
    ],
)


_FILE_SYSTEM_KEY = r"HKLM\SYSTEM\CurrentControlSet\Control\FileSystem"
_ALLOW_LONG_PATHS = ("/v", "LongPathsEnabled", "/t", "REG_DWORD", "/d", "1", "/f")

LONG_PATH = Problem(
    id="long-path",
    summary="A path in the cache of Triton or Inductor is longer than Windows allows.",
    advice=advise("Set TRITON_CACHE_DIR and TORCHINDUCTOR_CACHE_DIR to folders with short paths")
    + advise(
        "Allow long paths, in a terminal with administrator rights",
        ["reg", "add", _FILE_SYSTEM_KEY, *_ALLOW_LONG_PATHS],
        verbatim=True,
    ),
    symptom="FileNotFoundError: [WinError 206]",
    signs=[
        Sign("winerror 206", r"\[winerror 206\]"),
        # 248 characters is the limit for a folder, 260 for a file.
        Sign(
            "filenotfounderror",
            r"filenotfounderror:[^\x27]{0,80}\x27(?=[^\x27]{0,400}(triton|torchinductor))"
            r"[a-z]:[\\/][^\x27]{245,600}\x27",
        ),
    ],
    any_vendor=True,
)


# A cause comes before its consequences. wheels.py lists CXX_RUNTIME and CLASH.
PROBLEMS = [LOADER_MISSING, LOADER_PATH, LOADER_OLD, STALE_CACHE, LONG_PATH]

# This problem does not identify a cause, so it is listed after the problems that do.
HELPER_LOAD = Problem(
    id="helper-load",
    summary="Triton built a helper library, but could not load it.",
    advice=advise(
        "Fix any other problem that is listed. If there is none, try your program without oneAPI",
        RUN_WITHOUT_ONEAPI,
    )
    + advise("Check your setup", DOCTOR, then=True),
    symptom="'SpirvUtils' object has no attribute 'shared_library'",
    signs=[
        Sign("shared_library", r"(utils|parser|launcher)' object has no attribute 'shared_library"),
        Sign("dll load failed", rf"dll load failed while importing {HELPER_NAME}"),
        Sign("could not find module", rf"could not find module '[^,;]{{0,400}}?{HELPER_NAME}"),
        Sign("libsycl.so", NO_LIBSYCL, given=(NEW_HELPER,), without=(TORCH_IMPORT,)),
        Sign("[winerror", r"winerror (127|193|1114)\]", given=(HELPER,), is_last_resort=True),
    ],
)
