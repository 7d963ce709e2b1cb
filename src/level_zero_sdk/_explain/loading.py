"""Libraries that a helper or a program cannot load."""

from .._machine.advice import FIX, WINDOWS_DRIVER, BySystem
from .patterns import (
    FUNCTION,
    HELPER,
    HELPER_NAME,
    INDUCTOR_ON_LINUX,
    INTEL_GPU,
    NEW_HELPER,
    NO_DRIVER_WRAPPER,
    NO_LIBSYCL,
    RUNTIME_SYMBOL,
    TORCH_IMPORT,
    TRACEBACK,
    unresolved,
)
from .signs import Problem, Sign

LOADER_MISSING = Problem(
    id="loader-missing",
    summary="the Level Zero loader is not installed; the SDK is not to blame",
    fix=BySystem(
        f"run {FIX}, which installs libze1 and the driver, or says where they are", WINDOWS_DRIVER
    ),
    symptom="libze_loader.so.1: cannot open shared object file",
    signs=[
        Sign("libze_loader.so", r"libze_loader\.so(\.1)?: cannot open|error: libze_loader\.so\.1:"),
        Sign("ze_loader.dll", r"could not find module '[^,;]{0,200}?ze_loader\.dll"),
        Sign("ze_loader.dll", r"ze_loader\.dll' (was not found|is missing)"),
        # On Linux Inductor says this when it cannot find the loader.
        Sign(NO_DRIVER_WRAPPER, NO_DRIVER_WRAPPER, given=(INDUCTOR_ON_LINUX,), unless=("*",)),
    ],
)


LOADER_OLD = Problem(
    id="loader-old",
    summary="the Level Zero loader is older than the code that calls it",
    fix=BySystem(
        linux="update libze1 and libze-intel-gpu1, from Intel's repository if the distribution's "
        "are old; `lz-sdk doctor` shows any second copy",
        windows=f"{WINDOWS_DRIVER}; `lz-sdk doctor` shows any second copy",
    ),
    symptom="undefined symbol: zeInitDrivers",
    signs=[
        Sign("undefined symbol: ze", rf"undefined symbol: {FUNCTION}", unless=("loader-link",)),
        Sign("entry point ze", rf"entry point {FUNCTION}\w{{0,60}} could not be located"),
        unresolved(r"(zeinitdrivers|zesinit|zesdriverget)")._replace(unless=("loader-link",)),
    ],
)

_OTHER_CACHES = ", or empty what TRITON_CACHE_DIR and TORCHINDUCTOR_CACHE_DIR name"

STALE_CACHE = Problem(
    id="stale-cache",
    summary="a cached helper was built against a SYCL runtime that is gone",
    fix=BySystem(
        linux=f"run `rm -rf ~/.triton/cache /tmp/torchinductor_$(whoami)`{_OTHER_CACHES}",
        windows='in cmd, run `rd /s /q "%USERPROFILE%\\.triton\\cache" '
        f'"%TEMP%\\torchinductor_%USERNAME%"`{_OTHER_CACHES}',
    ),
    symptom="OSError: libsycl.so.8: cannot open shared object file",
    signs=[
        Sign("libsycl.so", NO_LIBSYCL, given=(HELPER,), without=(NEW_HELPER, TORCH_IMPORT)),
        # The last line alone, as ctypes gives it for a helper.
        Sign("libsycl.so", r"oserror: libsycl\.so\.\d+:", without=(NEW_HELPER, TRACEBACK)),
        Sign(
            "undefined symbol",
            rf"{HELPER_NAME}[\w.-]{{0,60}}: {RUNTIME_SYMBOL}",
            without=(NEW_HELPER,),
        ),
    ],
)

_RUNTIME_LIBRARY = r"(sycl|svml|imf|intlc|irng|mkl_\w{1,20}|ur_loader|ur_win_proxy_loader|dnnl)"

# Here oneAPI's environment is the cure. Beside pip's runtime it would be the clash above.
SYCL_RUNTIME = Problem(
    id="sycl-runtime",
    summary="a program cannot find oneAPI's SYCL runtime",
    fix=BySystem(
        linux="run `source /opt/intel/oneapi/setvars.sh` first, from the oneAPI release that the "
        "program was built with",
        windows='in cmd, run `call "%ProgramFiles(x86)%\\Intel\\oneAPI\\setvars.bat"` first, from '
        "the oneAPI release that the program was built with",
    ),
    symptom="error while loading shared libraries: libsycl.so.8",
    signs=[
        Sign("loading shared libraries", r"shared libraries: lib(sycl|mkl_sycl|ur_loader)[\w.]*:"),
        Sign(
            "loading shared libraries",
            rf"shared libraries: lib{_RUNTIME_LIBRARY}\.so",
            given=(INTEL_GPU,),
        ),
        Sign(
            "libsycl.so|libmkl_sycl",
            rf"{NO_LIBSYCL}|libmkl_sycl[\w.]{{1,30}}: cannot open",
            without=(HELPER, NEW_HELPER, TORCH_IMPORT),
            unless=("stale-cache",),
        ),
        Sign(
            "dll was not|dll' was not|dll not found|dll' not found|dll is missing|dll' is missing"
            "|dll: cannot|dll': cannot",
            r"(sycl\d{0,2}|ur_win_proxy_loader|mkl_sycl[\w.]{1,20})\.dll'"
            r"(was not found|not found|is missing|: cannot open)",
            without=(HELPER, TRACEBACK),
        ),
    ],
)


LONG_PATH = Problem(
    id="long-path",
    summary="a path in the compiler's cache is longer than Windows allows",
    fix="set TRITON_CACHE_DIR and TORCHINDUCTOR_CACHE_DIR to short folders; or, as administrator, "
    r"run `reg add HKLM\SYSTEM\CurrentControlSet\Control\FileSystem /v LongPathsEnabled "
    "/t REG_DWORD /d 1 /f`",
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


HELPER_LOAD = Problem(
    id="helper-load",
    summary="Triton built a helper but could not load it",
    fix="mend any other cause that is named; otherwise try "
    "`lz-sdk run --without-oneapi -- python YOUR_SCRIPT`, and run `lz-sdk doctor`",
    symptom="'SpirvUtils' object has no attribute 'shared_library'",
    signs=[
        Sign("shared_library", r"(utils|parser|launcher)' object has no attribute 'shared_library"),
        Sign("dll load failed", rf"dll load failed while importing {HELPER_NAME}"),
        Sign("could not find module", rf"could not find module '[^,;]{{0,400}}?{HELPER_NAME}"),
        Sign("libsycl.so", NO_LIBSYCL, given=(NEW_HELPER,), without=(TORCH_IMPORT,)),
        Sign("[winerror", r"winerror (127|193|1114)\]", given=(HELPER,), unless=("*",)),
    ],
)
