"""Declares the problems of installing torch and Triton, and of importing them."""

from ..._settings import TORCH_INDEX
from ..._system.advice import ASK_THE_MAKERS, INSTALL_REDISTRIBUTABLE
from ..patterns import INTEL_GPU
from ..signs import Context, Problem, Sign, any_of, mention, phrase
from ..wording import DOCTOR, FIX, RUN_WITHOUT_ONEAPI, BySystem, Command, Sentence, UnlessFrozen
from . import helper_packages
from .add_ons import CORE_MODULE, CORE_NAME, TRITON_KEYWORDS
from .patterns import IN_THE_FRAME, NOT_INTELS, USES_XPU, no_wheel, not_found

_TORCH_LIBRARY = r"(torch\\lib\\\w+|_xpu|c10|intel-ext-pt-gpu)\.dll"
_INSTALL_RUNTIME = Sentence("run {}", Command(*INSTALL_REDISTRIBUTABLE))

MSVC_RUNTIME = Problem(
    id="msvc-runtime",
    summary="a msvcp140.dll older than torch needs was loaded first",
    advice=UnlessFrozen(
        Sentence("run {}, which finds the copy at fault; {} updates the system's", DOCTOR, FIX),
        instead=Sentence("{}; or {}", _INSTALL_RUNTIME, ASK_THE_MAKERS),
    ),
    symptom="python.exe: Faulting module name: MSVCP140.dll, version: 14.29.30153.0",
    signs=[
        # Windows' event log speaks the user's language, so only the name and the number count.
        Sign(
            "msvcp140.dll",
            r"(?<![\\/])msvcp140\.dll,?[^\d\\/]{0,20}14\.([0-3]?\d)\.\d",
            given=(mention("torch", "python"), mention("0xc0000005", "faulting module")),
        ),
        Sign(
            "winerror 1114",
            rf"winerror 1114\].{{0,400}}?{_TORCH_LIBRARY}"
            r"|_load_dll_libraries.{0,500}?(?P<show>winerror 1114\])",
            summary="one of torch's libraries failed to start, most often over an old msvcp140.dll",
        ),
        phrase("visual c++ redistributable is not installed")._replace(
            summary="Microsoft's C++ runtime is not installed",
            advice=UnlessFrozen(
                Sentence("run {}, or {}", FIX, _INSTALL_RUNTIME), instead=_INSTALL_RUNTIME
            ),
        ),
    ],
    any_vendor=True,
    explains=("torch-dll",),
)


_NEW_ENVIRONMENT = Sentence(
    "run {} in a new environment, from a shell without oneAPI's variables", FIX
)
_CHECK_WINDOWS_FIRST = Sentence(
    "run {}, which checks the GPU driver, Microsoft's C++ runtime and other copies of SYCL's DLLs; "
    "if those checks pass, {}",
    DOCTOR,
    _NEW_ENVIRONMENT,
)
_FIND_THE_OLDER_DLL = Sentence(
    r"run {}, which looks for an older SYCL DLL in the Library\bin folders of the base Python and "
    "of your user account; torch searches those from every venv, so uninstall the package that "
    "owns that DLL; if there is no such DLL, run {}",
    DOCTOR,
    RUN_WITHOUT_ONEAPI,
)

TORCH_DLL = Problem(
    id="torch-dll",
    summary="PyTorch cannot load one of its own libraries",
    advice=UnlessFrozen(BySystem(linux=_NEW_ENVIRONMENT, windows=_CHECK_WINDOWS_FIRST)),
    symptom="[WinError 126] Error loading c10_xpu.dll",
    signs=[
        Sign(
            "[winerror",
            rf"winerror 127\].{{0,400}}?{_TORCH_LIBRARY}",
            summary="PyTorch cannot load one of its own libraries, because Windows found another "
            "version of a DLL that the library needs",
            advice=UnlessFrozen(_FIND_THE_OLDER_DLL),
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


# As an index, and not in the URL of one wheel.
_XPU_INDEX = Context("/whl/", r"/whl/(nightly/|test/)?xpu(?!/[\w.%+-]{1,200}?\.whl)")
_ADD_XPU_INDEX = Sentence(
    "install again with {}; in a uv or Poetry project, make that index the source of torch and of "
    "its Triton",
    Command("--extra-index-url", TORCH_INDEX),
)


def _not_on_the_index(keywords: str, requirement: str) -> list[Sign]:
    """Make the signs of an XPU wheel that the installer cannot find.

    The program has asked for that wheel, so `lz-sdk fix` cannot help.
    """
    sign = not_found(keywords, requirement)
    return [
        sign._replace(
            without=(_XPU_INDEX,),
            summary="the installer looked for an XPU wheel that only PyTorch's XPU index has",
            advice=UnlessFrozen(_ADD_XPU_INDEX),
        ),
        sign._replace(
            given=(_XPU_INDEX,),
            summary="the installer found no such XPU wheel for this Python and system",
            advice=UnlessFrozen(
                f"take a release that {TORCH_INDEX} lists for this Python, and check that the "
                "installer reaches that index and may use it for torch's Triton too"
            ),
        ),
    ]


# The wheels of Intel's runtime, which torch's XPU build requires. An installer puts a version or
# its own words after a name, and so tells `oneccl` from `oneccl-bind-pt`.
_END_OF_NAME = r"(?=[=~<>({]|was not|error|$)"
_RUNTIME_KEYWORDS = "intel-|intel_|onemkl|oneccl|dpcpp|impi|tcmlib|umf"
_RUNTIME_WHEEL = (
    r"(intel[-_](cmplr[-_](lib[-_](rt|ur)|lic[-_]rt)|sycl[-_]rt|opencl[-_]rt|pti)"
    r"|onemkl[-_](sycl[-_][a-z]{3,12}?|license)|oneccl([-_]devel)?|dpcpp[-_]cpp[-_]rt"
    rf"|impi[-_]rt|tcmlib|umf){_END_OF_NAME}"
)
# Many other packages require these too.
_COMMON_KEYWORDS = "mkl|tbb|intel-openmp|intel_openmp"
_COMMON_WHEEL = rf"(mkl|tbb|intel[-_]openmp){_END_OF_NAME}"
_TORCH_REQUIRES_IT = Context(
    _COMMON_KEYWORDS,
    rf"requirement {_COMMON_WHEEL}[^()]{{0,150}}\(from torch[)=-]"
    rf"|torch[=<>(\d][^,;]{{0,40}}? depends on {_COMMON_WHEEL}",
)


def _runtime_not_on_the_index(keywords: str, wheel: str, *given: Context) -> Sign:
    """Make the sign of a wheel of Intel's runtime that the installer cannot find."""
    return not_found(keywords, wheel)._replace(
        given=(any_of(USES_XPU, _XPU_INDEX), *given),
        summary="the installer cannot find Intel's runtime, which torch's XPU build requires",
        advice=UnlessFrozen(
            Sentence(
                "run {}, which takes torch from PyTorch's XPU index and its runtime from PyPI; or "
                "let the installer use both indexes",
                FIX,
            )
        ),
    )


WITHOUT_XPU = Problem(
    id="torch-without-xpu",
    summary="this PyTorch was built without Intel GPU support",
    advice=UnlessFrozen(Sentence("run {}, which installs the XPU build of the same release", FIX)),
    symptom="Torch not compiled with XPU enabled",
    signs=[
        phrase("not compiled with xpu enabled", "not linked with support for xpu devices"),
        *_not_on_the_index("+xpu", r"torch(vision|audio)?(\{[^}]{0,99}\})?(==|\()[\d.]{3,12}\+xpu"),
        _runtime_not_on_the_index(_RUNTIME_KEYWORDS, _RUNTIME_WHEEL),
        _runtime_not_on_the_index(_COMMON_KEYWORDS, _COMMON_WHEEL, _TORCH_REQUIRES_IT),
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
    summary="files of Intel's Triton are missing, as after uninstalling another Triton package",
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
    _FILES_MISSING._replace(given=(INTEL_GPU,), without=(NOT_INTELS, _OTHER_BUILD)),
    _NOT_TORCHS_TRITON._replace(given=(USES_XPU,)),
    _NOT_TORCHS_TRITON._replace(given=(INTEL_GPU,), without=(NOT_INTELS, _OTHER_BUILD)),
    # Programs that run on without Triton print the same words in a warning.
    Sign(
        "no module named",
        r"(modulenotfound|import)error: no module named \x27triton\x27",
        given=(INTEL_GPU,),
    ),
    Sign("triton_key", r"cannot import name 'triton_key", unless=("addon-mismatch",)),
    phrase("cannot find a working triton installation"),
    # pip's report after an install, `pip check`, and `uv pip check`.
    Sign(
        "triton-xpu|triton_xpu",
        r"torch(\x27|\d[\w.+]{0,40})(requires|has requirement) '(pytorch[-_])?triton[-_]xpu"
        r".{0,200}?(but you have|which is not installed|but it.s not installed"
        r"|\x27is installed)",
    ),
    *_not_on_the_index("triton-xpu|triton_xpu", "(pytorch[-_])?triton[-_]xpu"),
    # pip's and uv's report of a conflict.
    Sign(
        "triton-xpu|triton_xpu",
        r"torch[^,;]{0,80}? depends on (pytorch[-_])?triton[-_]xpu",
        given=(mention("the conflict is caused by", "no solution found when resolving"),),
        summary="the installer cannot get the Triton that this PyTorch needs",
        advice=UnlessFrozen(
            Sentence(
                "take every Triton out of the program's requirements, and run {}, which installs "
                "torch's own from PyTorch's XPU index",
                FIX,
            )
        ),
    ),
    # Programs print this wherever they find none, and it matters only on Intel's GPU.
    phrase("detected no triton", given=(INTEL_GPU,))._replace(
        without=(_ON_CPU,),
        unless=("torch-without-xpu",),
        summary="the program could not import Triton; the log does not say why",
        advice=UnlessFrozen(
            Sentence("run {}; if Intel's Triton is missing or overwritten, run {}", DOCTOR, FIX)
        ),
    ),
]
# A helper's build shows this problem too, but by none of the signs above.
WRONG_TRITON = helper_packages.WRONG_TRITON._replace(
    signs=[*helper_packages.WRONG_TRITON.signs, *_WRONG_TRITON_IN_A_PROGRAM]
)


_IPEX = r"intel[-_]extension[-_]for[-_]pytorch"
_IPEX_KEYWORDS = "intel-extension-for|intel_extension_for"
_IPEX_INDEX = r"(pytorch-extension\.intel\.com|ipex[-_]stable|ipex-whl)"
_REFUSED = r"(http error 403|403 client error|403 forbidden)"

IPEX_RETIRED = Problem(
    id="ipex-retired",
    summary="Intel Extension for PyTorch is retired, and the installer cannot get it",
    advice=UnlessFrozen(
        Sentence(
            "take it out of the program's requirements: torch has XPU support of its own, and {} "
            "installs that build",
            FIX,
        )
    ),
    symptom="HTTP error 403 while getting .../intel_extension_for_pytorch-2.7.10+xpu.whl",
    signs=[
        Sign(
            "error 403|403 client error|403 forbidden",
            rf"{_REFUSED}(?:(?!collecting|downloading|\.whl).){{0,200}}?({_IPEX}|{_IPEX_INDEX})",
        ),
        Sign("403 forbidden", rf"{_IPEX_INDEX}[^()]{{0,80}}\) could not be queried.{{0,80}}?403"),
        not_found(_IPEX_KEYWORDS, _IPEX),
        no_wheel(_IPEX_KEYWORDS, _IPEX),
        # Only its index had these two.
        not_found("oneccl-bind|oneccl_bind", "oneccl[-_]bind[-_]pt"),
        no_wheel("oneccl-bind|oneccl_bind", "oneccl[-_]bind[-_]pt"),
        not_found("+cxx11.abi", r"torch(vision|audio)?(==|\()[\w.]{3,20}\+cxx11\.abi"),
    ],
)


# A cause comes before its consequences.
PROBLEMS = [
    helper_packages.CXX_RUNTIME,
    MSVC_RUNTIME,
    TORCH_DLL,
    WITHOUT_XPU,
    WRONG_TRITON,
    IPEX_RETIRED,
    helper_packages.CLASH,
]
