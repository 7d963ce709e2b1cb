"""Declares the problems of loading a helper, and the libraries that it needs."""

from ..._system.advice import WINDOWS_DRIVER
from ..patterns import (
    FUNCTION,
    HELPER,
    HELPER_NAME,
    INDUCTOR_ON_LINUX,
    NEW_HELPER,
    NO_DRIVER_WRAPPER,
    NO_LIBSYCL,
    RUNTIME_SYMBOL,
    TORCH_IMPORT,
    TRACEBACK,
    unresolved,
)
from ..signs import Problem, Sign, mention
from ..wording import DOCTOR, FIX, RUN_WITHOUT_ONEAPI, BySystem, Command, Sentence, UnlessFrozen

LINUX_DRIVER = (
    "install the newest libze1, libze-intel-gpu1 and intel-opencl-icd, from Intel's repository "
    "if the distribution's are old"
)

LOADER_MISSING = Problem(
    id="loader-missing",
    summary="the Level Zero loader is not installed; the SDK is not to blame",
    advice=BySystem(
        linux=UnlessFrozen(
            Sentence(
                "run {}, which installs libze1 and the driver, or fetches them for torch with no "
                "root",
                FIX,
            ),
            instead=LINUX_DRIVER,
        ),
        windows=WINDOWS_DRIVER,
    ),
    symptom="libze_loader.so.1: cannot open shared object file",
    signs=[
        # Only a search by name shows that there is none. For a full path, see LOADER_PATH.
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
_FIND_THE_LOADER = Sentence("run {}, which shows whether the loader is installed and where", DOCTOR)
_LINK_TO_THE_LOADER = Sentence(
    "{}. If it is installed, create a symbolic link to it at the path in the error",
    _FIND_THE_LOADER,
)
_LINK_FOR_PYZES = Sentence(
    "{}. If it is in /usr/lib64, run {} and {}; for another folder, link to that",
    _FIND_THE_LOADER,
    Command("mkdir", "-p", _DEBIAN_LIBRARIES, as_root=True),
    Command("ln", "-s", "/usr/lib64/libze_loader.so.1", _DEBIAN_LIBRARIES, as_root=True),
)
_NOT_AT_THE_PATH = Sign(
    "libze_loader.so",
    r"/libze_loader\.so\.1: cannot open",
    unless=("loader-missing",),
    must_be_fatal=True,
)

LOADER_PATH = Problem(
    id="loader-path",
    summary="a package opens the Level Zero loader by a fixed path that does not exist; the loader "
    "may be installed elsewhere",
    advice=UnlessFrozen(_LINK_TO_THE_LOADER),
    symptom=f"OSError: {_DEBIAN_LIBRARIES}/libze_loader.so.1: cannot open shared object file",
    signs=[
        _NOT_AT_THE_PATH._replace(
            pattern=f"error: {_DEBIAN_LIBRARIES}{_NOT_AT_THE_PATH.pattern}",
            given=(mention("pyzes"),),
            summary="pyzes looks for the Level Zero loader only in Debian's library folder, and "
            "it is not there; other distributions, such as Fedora, install it elsewhere",
            advice=UnlessFrozen(BySystem(linux=_LINK_FOR_PYZES, windows=_LINK_TO_THE_LOADER)),
        ),
        _NOT_AT_THE_PATH,
    ],
)


_GET_NEWER_LOADER = BySystem(
    linux=Sentence(
        "run {}, which can fetch a newer one for torch with no root; or {}", FIX, LINUX_DRIVER
    ),
    windows=WINDOWS_DRIVER,
)

LOADER_OLD = Problem(
    id="loader-old",
    summary="the Level Zero loader is older than the code that calls it",
    advice=UnlessFrozen(
        Sentence("{}; {} shows any second copy", _GET_NEWER_LOADER, DOCTOR),
        instead=BySystem(linux=LINUX_DRIVER, windows=WINDOWS_DRIVER),
    ),
    symptom="undefined symbol: zeInitDrivers",
    signs=[
        Sign("undefined symbol", rf"undefined symbol: {FUNCTION}", unless=("loader-link",)),
        Sign("entry point ze", rf"entry point {FUNCTION}\w{{0,60}} could not be located"),
        unresolved(r"(zeinitdrivers|zesinit|zesdriverget)")._replace(unless=("loader-link",)),
    ],
)


REMOVE_CACHES = Command("rm", "-rf", "~/.triton/cache", "/tmp/torchinductor_$(whoami)")
_REMOVE_CACHES_IN_CMD = Command(
    "rd", "/s", "/q", r'"%USERPROFILE%\.triton\cache"', r'"%TEMP%\torchinductor_%USERNAME%"'
)
_OTHER_CACHES = "empty what TRITON_CACHE_DIR and TORCHINDUCTOR_CACHE_DIR name"
# Triton's own frame, with no other package's after it, and then the error.
_IN_A_HELPER = (
    r"(compile_module_from_src|backends/intel/driver\.py)(?:(?!-packages/|traceback).){0,900}?"
    rf"(?P<show>{NO_LIBSYCL})"
)

STALE_CACHE = Problem(
    id="stale-cache",
    summary="a cached helper was built against a SYCL runtime that is gone",
    advice=BySystem(
        linux=Sentence("run {}, or {}", REMOVE_CACHES, _OTHER_CACHES),
        windows=Sentence("run {} in cmd, or {}", _REMOVE_CACHES_IN_CMD, _OTHER_CACHES),
    ),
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
        # The last line alone, as ctypes gives it for a helper.
        Sign("libsycl.so", r"oserror: libsycl\.so\.\d+:", without=(NEW_HELPER, TRACEBACK)),
        Sign(
            "undefined symbol",
            rf"{HELPER_NAME}[\w.-]{{0,60}}: {RUNTIME_SYMBOL}",
            without=(NEW_HELPER,),
        ),
    ],
)


_FILE_SYSTEM_KEY = r"HKLM\SYSTEM\CurrentControlSet\Control\FileSystem"
_ALLOW_LONG_PATHS = Command(
    "reg", "add", _FILE_SYSTEM_KEY, "/v", "LongPathsEnabled", "/t", "REG_DWORD", "/d", "1", "/f"
)

LONG_PATH = Problem(
    id="long-path",
    summary="a path in the compiler's cache is longer than Windows allows",
    advice=Sentence(
        "set TRITON_CACHE_DIR and TORCHINDUCTOR_CACHE_DIR to short folders; or, as administrator, "
        "run {}",
        _ALLOW_LONG_PATHS,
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


# A cause comes before its consequences.
PROBLEMS = [LOADER_MISSING, LOADER_PATH, LOADER_OLD, STALE_CACHE, LONG_PATH]

# This one does not say why, so each table puts it after the problems that do.
HELPER_LOAD = Problem(
    id="helper-load",
    summary="Triton built a helper but could not load it",
    advice=UnlessFrozen(
        Sentence(
            "mend any other cause that is named; otherwise try {}, and run {}",
            RUN_WITHOUT_ONEAPI,
            DOCTOR,
        )
    ),
    symptom="'SpirvUtils' object has no attribute 'shared_library'",
    signs=[
        Sign("shared_library", r"(utils|parser|launcher)' object has no attribute 'shared_library"),
        Sign("dll load failed", rf"dll load failed while importing {HELPER_NAME}"),
        Sign("could not find module", rf"could not find module '[^,;]{{0,400}}?{HELPER_NAME}"),
        Sign("libsycl.so", NO_LIBSYCL, given=(NEW_HELPER,), without=(TORCH_IMPORT,)),
        Sign("[winerror", r"winerror (127|193|1114)\]", given=(HELPER,), is_last_resort=True),
    ],
)
