"""Problems of installing and importing torch and Triton."""

from ..._advice import DOCTOR, FIX, advise
from ..._settings import TORCH_INDEX
from ..contexts import INTEL_GPU, NOT_ON_INTEL_GPU, USES_XPU
from ..signs import Context, Problem, Sign, join_contexts, match_text, mention
from . import build, loading
from .add_ons import CORE_MODULE, CORE_NAME, TRITON_KEYWORDS
from .patterns import IN_THE_FRAME

_TORCH_LIBRARY = r"(torch\\lib\\\w+|_xpu|c10|intel-ext-pt-gpu)\.dll"
# Without `--source`, winget also searches the Microsoft Store, and asks for consent to its terms.
INSTALL_REDISTRIBUTABLE = (
    *("winget", "install", "--id", "Microsoft.VCRedist.2015+.x64"),
    *("-e", "--source", "winget"),
)

MSVC_RUNTIME = Problem(
    id="msvc-runtime",
    summary="The loaded copy of msvcp140.dll (Microsoft's C++ runtime) is too old for torch.",
    advice=advise("Find out which copy of msvcp140.dll is too old", DOCTOR)
    + advise("Update the system's copy, if that is the old one", FIX, then=True)
    + advise("Update Microsoft's C++ runtime", INSTALL_REDISTRIBUTABLE, audience="application")
    + advise("Send this message to the application's developers", audience="application"),
    symptom="python.exe: Faulting module name: MSVCP140.dll, version: 14.29.30153.0",
    signs=[
        # Windows translates its event log, so match only the file name and the version.
        Sign(
            "msvcp140.dll",
            r"(?<![\\/])msvcp140\.dll,?[^\d\\/]{0,20}14\.([0-3]?\d)\.\d",
            given=(mention("torch", "python"), mention("0xc0000005", "faulting module")),
        ),
        Sign(
            "winerror 1114",
            rf"winerror 1114\].{{0,400}}?{_TORCH_LIBRARY}"
            r"|_load_dll_libraries.{0,500}?(?P<show>winerror 1114\])",
            summary="One of torch's libraries failed to start. The usual cause is an old copy of "
            "msvcp140.dll (Microsoft's C++ runtime).",
        ),
        match_text("visual c++ redistributable is not installed")._replace(
            summary="Microsoft's C++ runtime is not installed.",
            advice=advise("Install Microsoft's C++ runtime", FIX)
            + advise("Install the runtime with winget", INSTALL_REDISTRIBUTABLE),
        ),
    ],
    any_vendor=True,
    explains=("torch-dll",),
)


_IN_NEW_ENVIRONMENT = "a new environment, from a shell without oneAPI's variables"

TORCH_DLL = Problem(
    id="torch-dll",
    summary="PyTorch cannot load one of its own libraries.",
    advice=advise(f"Install torch in {_IN_NEW_ENVIRONMENT}", FIX, audience="linux")
    + advise(
        "Check the GPU driver, Microsoft's C++ runtime and other copies of the SYCL DLLs",
        DOCTOR,
        audience="windows",
    )
    + advise(f"Install torch in {_IN_NEW_ENVIRONMENT}, if the checks pass", FIX, then=True),
    symptom="[WinError 126] Error loading c10_xpu.dll",
    signs=[
        Sign(
            "[winerror",
            rf"winerror 127\].{{0,400}}?{_TORCH_LIBRARY}",
            summary="PyTorch cannot load one of its own libraries, because Windows found the "
            "wrong version of a DLL that the library needs.",
            advice=advise(
                r"Look for an older SYCL DLL in the Library\bin folders of the base Python and of "
                "your user account, which torch searches from every venv",
                DOCTOR,
            )
            + advise("Uninstall the package that owns that DLL", then=True)
            + advise(
                "Run your program without oneAPI, if there is no such DLL",
                loading.RUN_WITHOUT_ONEAPI,
            ),
        ),
        Sign("[winerror", rf"winerror (126|182)\].{{0,400}}?{_TORCH_LIBRARY}"),
        Sign(
            "from torch._c|_load_global_deps",
            r"(from torch\._c import \*.{0,80}?importerror|_load_global_deps.{0,700}?oserror)"
            r":(?P<show>lib(?!ze_loader|stdc)[\w.]+:)",
        ),
    ],
    any_vendor=True,
)


def _make_no_wheel_sign(keywords: str, requirement: str) -> Sign:
    """Return a log pattern for the errors in which pip or uv finds no compatible wheel.

    `requirement` is a regular expression for the package's name. The log is searched only near the
    `keywords`, which are separated by `|`. Spaces in a pattern are ignored.
    """
    version = r"[\d.*]{1,12}((a|b|rc|post|dev)\d{1,8})?(\+(xpu|cpu|git[\da-f]{1,40}))?"
    versions = rf"(\{{[^}}]{{0,99}}\}})?([=<>~!,]{{1,3}}{version}){{0,2}}"
    forms = (
        rf"{requirement}{versions}(@[^\x27]{{1,300}}?)?' can't be installed because",
        rf"{requirement}{versions} ha(s|ve) no (usable wheels|wheels (are available)? with a)",
        rf"{requirement}[\w.+%-]{{1,99}}?\.whl is not a supported wheel",
    )
    return Sign(keywords, "|".join(forms))


def match_not_found(keywords: str, requirement: str) -> Sign:
    """Create a sign that matches an installer's error that no index has the `requirement`."""
    forms = (
        rf"(no matching distribution found for|satisfies the requirement) {requirement}",
        rf"(there is no version of|there are no versions of|candidates for) {requirement}",
        rf"no candidate is found for '{requirement}",
        rf"not available from current channels: - {requirement}",
        rf"{requirement} was not found in the (package registry|provided package locations)",
        rf"depends on {requirement}[^,;]{{0,30}}? which doesn't match any versions",
        rf"no matching distributions available for your environment: {requirement}",
    )
    return Sign(keywords, "|".join(forms))


# The URL of the index itself, not of one wheel in it.
_XPU_INDEX = Context("/whl/", r"/whl/(nightly/|test/)?xpu(?!/[\w.%+-]{1,200}?\.whl)")


def _match_missing_xpu_package(keywords: str, requirement: str) -> list[Sign]:
    """Create the signs of an XPU package that the installer cannot find.

    The first sign is for an installer that was not given PyTorch's XPU index, and the second is for
    one that was. The program itself asked for the package, so `lz-sdk fix` cannot help.
    """
    sign = match_not_found(keywords, requirement)
    return [
        sign._replace(
            without=(_XPU_INDEX,),
            summary="The installer cannot find a package that is only on PyTorch's XPU index.",
            advice=advise(
                f"Install again with the option `--extra-index-url {TORCH_INDEX}`. In a uv or "
                "Poetry project, make that index the source of torch and its Triton",
                audience="python",
            ),
        ),
        sign._replace(
            given=(_XPU_INDEX,),
            summary="The installer found no XPU wheel of that version for this Python and system.",
            advice=advise(
                f"Choose a version that {TORCH_INDEX} lists for your Python. Check that the "
                "installer can reach that index, and is allowed to use it for Triton too",
                audience="python",
            ),
        ),
    ]


# The packages of Intel's runtime, which torch's XPU build requires. An installer prints a version
# or its own text after a name, and that distinguishes `oneccl` from `oneccl-bind-pt`.
_END_OF_NAME = r"(?=[=~<>({]|was not|error|$)"
_RUNTIME_KEYWORDS = "intel-|intel_|onemkl|oneccl|dpcpp|impi|tcmlib|umf"
_RUNTIME_PACKAGE = (
    r"(intel[-_](cmplr[-_](lib[-_](rt|ur)|lic[-_]rt)|sycl[-_]rt|opencl[-_]rt|pti)"
    r"|onemkl[-_](sycl[-_][a-z]{3,12}?|license)|oneccl([-_]devel)?|dpcpp[-_]cpp[-_]rt"
    rf"|impi[-_]rt|tcmlib|umf){_END_OF_NAME}"
)
# Many other packages require these too.
_COMMON_KEYWORDS = "mkl|tbb|intel-openmp|intel_openmp"
_COMMON_PACKAGE = rf"(mkl|tbb|intel[-_]openmp){_END_OF_NAME}"
_TORCH_REQUIRES_IT = Context(
    _COMMON_KEYWORDS,
    rf"requirement {_COMMON_PACKAGE}[^()]{{0,150}}\(from torch[)=-]"
    rf"|torch[=<>(\d][^,;]{{0,40}}? depends on {_COMMON_PACKAGE}",
)


def _match_missing_runtime(keywords: str, package: str, *given: Context) -> Sign:
    """Create a sign that matches an installer's error that it cannot find Intel's `package`."""
    return match_not_found(keywords, package)._replace(
        given=(join_contexts(USES_XPU, _XPU_INDEX), *given),
        summary="The installer cannot find Intel's runtime packages, which the XPU build of torch "
        "requires.",
        advice=advise("Install torch from PyTorch's XPU index, and its runtime from PyPI", FIX)
        + advise("Let your installer use both indexes", audience="python"),
    )


WITHOUT_XPU = Problem(
    id="torch-without-xpu",
    summary="This PyTorch was built without Intel GPU support.",
    advice=advise("Install the XPU build of the same torch version", FIX),
    symptom="Torch not compiled with XPU enabled",
    signs=[
        match_text("not compiled with xpu enabled", "not linked with support for xpu devices"),
        *_match_missing_xpu_package(
            "+xpu", r"torch(vision|audio)?(\{[^}]{0,99}\})?(==|\()[\d.]{3,12}\+xpu"
        ),
        _match_missing_runtime(_RUNTIME_KEYWORDS, _RUNTIME_PACKAGE),
        _match_missing_runtime(_COMMON_KEYWORDS, _COMMON_PACKAGE, _TORCH_REQUIRES_IT),
    ],
)


_OTHER_BUILD = mention("+cu1", "+rocm")
_ON_CPU = Context("cpu", r"(device|using|running on)[:=]?'cpu")
# Two Triton packages share one folder, so uninstalling either one deletes the other's files.
# Python imports what is left as an empty package, whose location is "unknown".
_FILES_MISSING = Sign(
    TRITON_KEYWORDS,
    r"(error|traceback\)): ("
    rf"module \x27triton' has no attribute \x27{CORE_NAME}\x27(?!\(consider renaming)"
    rf"|no module named \x27triton\.{CORE_MODULE}\x27(?!; 'triton' is not a package)"
    r"|cannot import name '\w{1,60}' from \x27triton(\.[\w.]{1,60})?' \(unknown location)",
    must_be_fatal=True,
    summary="Some files of Intel's Triton are missing. Uninstalling another Triton package can "
    "cause this.",
)
# The last frame is torch's or Triton's own, so no add-on is to blame.
_NOT_TORCHS_TRITON = Sign(
    TRITON_KEYWORDS,
    r"-packages[/\\](torch|triton)[/\\][\w/\\]{1,99}\.py', line \d+"
    rf"{IN_THE_FRAME}{{0,300}}?(?P<show>"
    r"importerror: cannot import name '\w{1,60}' from \x27triton[.\x27]"
    r"|modulenotfounderror: no module named \x27triton\.[\w.]{1,60}\x27(?!;))",
    must_be_fatal=True,
)
_WRONG_TRITON_IN_A_PROGRAM = [
    _FILES_MISSING._replace(given=(USES_XPU,)),
    _FILES_MISSING._replace(given=(INTEL_GPU,), without=(NOT_ON_INTEL_GPU, _OTHER_BUILD)),
    _NOT_TORCHS_TRITON._replace(given=(USES_XPU,)),
    _NOT_TORCHS_TRITON._replace(given=(INTEL_GPU,), without=(NOT_ON_INTEL_GPU, _OTHER_BUILD)),
    # Programs that continue without Triton print the same text in a warning.
    Sign(
        "no module named",
        r"(modulenotfound|import)error: no module named \x27triton\x27",
        given=(INTEL_GPU,),
    ),
    Sign("triton_key", r"cannot import name 'triton_key", unless=("addon-mismatch",)),
    match_text("cannot find a working triton installation"),
    # pip's report after an install, `pip check`, and `uv pip check`.
    Sign(
        "triton-xpu|triton_xpu",
        r"torch(\x27|\d[\w.+]{0,40})(requires|has requirement) '(pytorch[-_])?triton[-_]xpu"
        r".{0,200}?(but you have|which is not installed|but it.s not installed"
        r"|\x27is installed)",
    ),
    *_match_missing_xpu_package("triton-xpu|triton_xpu", "(pytorch[-_])?triton[-_]xpu"),
    # pip's and uv's report of a conflict.
    Sign(
        "triton-xpu|triton_xpu",
        r"torch[^,;]{0,80}? depends on (pytorch[-_])?triton[-_]xpu",
        given=(mention("the conflict is caused by", "no solution found when resolving"),),
        summary="The installer cannot get the Triton version that this PyTorch needs.",
        advice=advise("Remove every Triton package from your requirements", audience="python")
        + advise("Install the Triton that torch needs from PyTorch's XPU index", FIX, then=True),
    ),
    # Programs print this on any machine without Triton, but it matters only with an Intel GPU.
    match_text("detected no triton", given=(INTEL_GPU,))._replace(
        without=(_ON_CPU,),
        unless=("torch-without-xpu",),
        summary="The program could not import Triton. The log does not say why.",
        advice=advise("Check Triton", DOCTOR)
        + advise("Reinstall Intel's Triton, if it is missing or overwritten", FIX, then=True),
    ),
]
# build.py has the signs of this problem that a failed helper build can show.
WRONG_TRITON = build.WRONG_TRITON._replace(
    signs=[*build.WRONG_TRITON.signs, *_WRONG_TRITON_IN_A_PROGRAM]
)


_IPEX = r"intel[-_]extension[-_]for[-_]pytorch"
_IPEX_KEYWORDS = "intel-extension-for|intel_extension_for"
_IPEX_INDEX = r"(pytorch-extension\.intel\.com|ipex[-_]stable|ipex-whl)"
_FORBIDDEN = r"(http error 403|403 client error|403 forbidden)"

IPEX_RETIRED = Problem(
    id="ipex-retired",
    summary="The installer cannot get Intel Extension for PyTorch, which is discontinued.",
    advice=advise(
        "Remove the extension from your requirements. torch now supports Intel GPUs itself",
        audience="python",
    )
    + advise("Install the XPU build of torch", FIX, then=True),
    symptom="HTTP error 403 while getting .../intel_extension_for_pytorch-2.7.10+xpu.whl",
    signs=[
        Sign(
            "error 403|403 client error|403 forbidden",
            rf"{_FORBIDDEN}(?:(?!collecting|downloading|\.whl).){{0,200}}?({_IPEX}|{_IPEX_INDEX})",
        ),
        Sign("403 forbidden", rf"{_IPEX_INDEX}[^()]{{0,80}}\) could not be queried.{{0,80}}?403"),
        match_not_found(_IPEX_KEYWORDS, _IPEX),
        _make_no_wheel_sign(_IPEX_KEYWORDS, _IPEX),
        # Only the extension's own index had these packages.
        match_not_found("oneccl-bind|oneccl_bind", "oneccl[-_]bind[-_]pt"),
        _make_no_wheel_sign("oneccl-bind|oneccl_bind", "oneccl[-_]bind[-_]pt"),
        match_not_found("+cxx11.abi", r"torch(vision|audio)?(==|\()[\w.]{3,20}\+cxx11\.abi"),
    ],
)


# A cause comes before its consequences.
PROBLEMS = [
    loading.CXX_RUNTIME,
    MSVC_RUNTIME,
    TORCH_DLL,
    WITHOUT_XPU,
    WRONG_TRITON,
    IPEX_RETIRED,
    loading.CLASH,
]
