"""Declares the problem of an add-on: a package that was built for another torch than this one."""

import re
from collections.abc import Callable

from ..patterns import HELPER, HELPER_NAME, NEW_HELPER, TORCH_IMPORT
from ..signs import Context, Problem, Sign, any_of, mention
from ..wording import DOCTOR, Advice, Sentence, UnlessFrozen
from .patterns import IN_PYTHON, NOT_INTELS, USES_INTELS, USES_XPU
from .programs import NO_SYCL_DLL, NO_SYCL_SO

Cure = Callable[[str], Advice]  # It takes the add-on's name.
_UNNAMED = "the failing package"


def match_torch(name: str) -> Advice:
    """Advise on an add-on that was built for another torch, or another SYCL runtime."""
    return UnlessFrozen(
        f"install the release of {name} that was built for this XPU build of torch, or uninstall "
        "it; oneAPI's environment is no cure, since it would break torch"
    )


def drop_or_replace(name: str) -> Advice:
    """Advise on an add-on that was built for another vendor's GPUs."""
    return UnlessFrozen(f"uninstall {name}, or replace it with its build for XPU if it has one")


def match_triton(name: str) -> Advice:
    """Advise on an add-on that was written for another Triton."""
    return UnlessFrozen(
        f"install a release of {name} that supports this Triton, as a rule its newest, or "
        "uninstall it; keep the Triton that torch asks for"
    )


# The rest of a traceback's frame: any character, up to the next frame or traceback.
_SAME_FRAME = r"(?:(?!file\x27|traceback\().)"
# Python and torch load a library for whoever asks, so these frames name no culprit.
_LOADER = r"(<frozen importlib|[/\\](ctypes|importlib)[/\\]|[/\\]torch[/\\]_(ops|classes)\.py)"
# An error in these files has other causes.
_NO_ADD_ON = (
    r"(-packages[/\\](torch|triton)[/\\]|[/\\]torch[/\\](__init__|_inductor)"
    r"|backends[/\\]intel[/\\]|level_zero_sdk|torchinductor_)"
)
# A traceback's last frame but for the loaders', where that is not torch's or Triton's.
_LAST_FRAME = (
    rf"file\x27(?![^\x27]{{0,300}}?({_LOADER}|{_NO_ADD_ON}))"
    rf"(?P<value>[^\x27]{{1,300}}\x27, line {_SAME_FRAME}{{0,300}}?)"
    rf"(file\x27[^\x27]{{0,300}}?{_LOADER}{_SAME_FRAME}{{0,300}}?){{0,12}}"
)
_FRAME_REACH = 4000
_INSTALLED_FILE = r"-packages[/\\](?!(torch|triton)[/\\])(?P<value>\w{1,60})[\w/\\.+-]{0,200}?"
_IMPORT_STATEMENT = re.compile(
    r"',line\d+,?in(?:<module>|\w+?)(?:from(\w+?)(?:\.|import)|import(\w+))"
)
_INSTALLED_PACKAGE = re.compile(r"-packages[/\\](\w+)")


def _package_of(frame: str) -> str:
    """Name the package at fault in a squashed frame: the one that it imports, or else its own."""
    installed = _INSTALLED_PACKAGE.search(frame)
    own_package = installed[1] if installed else _UNNAMED
    statement = _IMPORT_STATEMENT.search(frame)
    if statement is None:
        return own_package
    imported = statement[1] or statement[2]
    # A package's own extension may be a top-level module, such as flash_attn_2_cuda.
    is_own_extension = imported.startswith((own_package, "_")) or imported.endswith("_cuda")
    if is_own_extension or imported in ("torch", "triton"):
        return own_package
    return imported


def _raised_in_an_add_on(keywords: str, error: str, summary: str, cure: Cure) -> Sign:
    """Make the sign of an error at the end of an add-on's traceback. Its advice names that one."""
    return Sign(
        keywords,
        rf"{_LAST_FRAME}(?P<show>{error})",
        reach=_FRAME_REACH,
        without=(NEW_HELPER,),
        summary=summary,
        advise=lambda frame: cure(_package_of(frame)),
    )


def _on_intels_gpu(*signs: Sign) -> list[Sign]:
    """Limit signs to logs in which torch uses XPU, or which name Intel's GPU and no other."""
    limited = []
    for sign in signs:
        limited.append(sign._replace(given=(USES_XPU,)))
        limited.append(sign._replace(given=(USES_INTELS,), without=(*sign.without, NOT_INTELS)))
    return limited


# Between an exception's name and the loader's words, a package may put its own and a path.
_LOAD_ERROR = rf"(import|os|runtime)error: {_SAME_FRAME}{{0,300}}?"
_GOES_ON = mention("falling back", "fallback", "continuing", "skipping")

_FOR_ANOTHER_SYCL = "an add-on was built for another SYCL runtime than torch's"
_UNKNOWN_PACKAGE = "a Python package needs a SYCL runtime that is not installed"
_FIND_THE_PACKAGE = UnlessFrozen(
    Sentence("run {}, which checks torch and its add-ons; {}", DOCTOR, match_torch(_UNNAMED))
)
_SYCL_SIGNS = [
    _raised_in_an_add_on(
        NO_SYCL_SO.keywords,
        rf"{_LOAD_ERROR}(?<!libraries:)lib(sycl|mkl_sycl\w{{0,20}})\.so\.\d+:(?!undefined|version)",
        _FOR_ANOTHER_SYCL,
        match_torch,
    ),
    Sign(
        "undefined symbol",
        rf"{_INSTALLED_FILE}\.so[.\d]{{0,9}}: undefined symbol: _z[a-z]{{1,4}}(4sycl|2cl4sycl)",
        without=(NEW_HELPER,),
        unless=("oneapi-clash",),
        summary=_FOR_ANOTHER_SYCL,
        advise=match_torch,
    ),
    Sign(
        "could not find module",
        rf"error: could not find module '[^,;]{{0,200}}?{_INSTALLED_FILE}(xpu|sycl)\w{{0,9}}\.dll",
        summary=_FOR_ANOTHER_SYCL,
        advise=match_torch,
    ),
]
# With no traceback, the log does not say whose library it is.
_UNNAMED_SYCL_SIGNS = [
    sign._replace(
        given=(IN_PYTHON,),
        without=(HELPER, NEW_HELPER, TORCH_IMPORT, _GOES_ON),
        unless=("stale-cache", "torch-dll"),
        summary=_UNKNOWN_PACKAGE,
        advice=_FIND_THE_PACKAGE,
    )
    for sign in (NO_SYCL_SO, NO_SYCL_DLL)
]

# The releases of torch 2 that use each version of libsycl.so.
_TORCH_BY_SYCL = {7: "[0-5]", 8: "[6-9]|1[0-2]", 9: "1[3-6]"}
_LISTER = "(ldd|readelf|objdump)"
_ADD_ON_LIBRARY = (
    r"(?P<value>(?:(?!-packages/(torch|triton)/|libtorch|libc10|\.triton/|torchinductor_"
    rf"|{HELPER_NAME})[^=>]){{1,300}}?\.so)"
)


def _listed_dependency_signs(version: int) -> list[Sign]:
    """Make the signs of an add-on for which ldd, readelf or the linker lists this libsycl.so.

    "Not found" alone proves nothing, because a working add-on uses the copy that torch has loaded.
    The log must also show that torch uses another version.
    """
    library = rf"libsycl\.so\.{version}"
    others = "|".join(torch for sycl, torch in _TORCH_BY_SYCL.items() if sycl != version)
    torch_release = r"2\.({})\.\d{{1,3}}\+xpu"  # A nightly build may use either version.
    torch_uses_another = any_of(
        Context("+xpu", torch_release.format(others)),
        Context("libsycl.so", rf"(/|library: \[|needed)libsycl\.so\.(?!{version})\d"),
    )
    torch_may_use_it = any_of(
        Context("+xpu", torch_release.format(_TORCH_BY_SYCL[version])),
        Context("libsycl.so", f"/{library}"),
    )
    forms = (
        rf"{_LISTER}{_ADD_ON_LIBRARY}(?:(?!{_LISTER}|\.so:).){{0,3500}}?"
        rf"(?P<show>{library} => not found|(library: \[|needed){library})",
        rf"{library}, needed by {_ADD_ON_LIBRARY}[.\d]{{0,9}}, not found",
    )
    return [
        Sign(
            "libsycl.so",
            form,
            reach=_FRAME_REACH,
            given=(IN_PYTHON, torch_uses_another),
            without=(torch_may_use_it,),
            summary=_FOR_ANOTHER_SYCL,
            advise=lambda path: match_torch(_package_of(path)),
        )
        for form in forms
    ]


_FOR_ANOTHER_TORCH = "an add-on was built for another release or build of torch"
_TORCH_SIGNS = [
    Sign(
        "undefined symbol",
        rf"error: [^,;]{{0,300}}?{_INSTALLED_FILE}\.so[.\d]{{0,9}}: undefined symbol: "
        r"_z[a-z]{1,4}(3c10|2at|5torch)",
        summary=_FOR_ANOTHER_TORCH,
        advise=match_torch,
    ),
    Sign(
        "torchvision::nms",
        r"error: operator (?P<value>torchvision)::nms does not exist",
        summary=_FOR_ANOTHER_TORCH,
        advise=match_torch,
    ),
]
_IPEX_REFUSES = Sign(
    "needs to work with pytorch",
    r"extension for pytorch\*? needs to work with pytorch",
    summary=_FOR_ANOTHER_TORCH,
    advice=UnlessFrozen(
        "uninstall intel-extension-for-pytorch, which is retired: torch has XPU support of its own"
    ),
)
# bitsandbytes drops the loader's error, and raises its own at the first call of its library.
_BITSANDBYTES = Sign(
    "bitsandbytes|native code method|cuda setup failed",
    r"error: .{0,600}?(?P<show>attempted to use bitsandbytes native library"
    r"|not available in cpu-only version of bitsandbytes|cuda setup failed despite gpu)"
    r"|native code method attempted to call: lib\.\w",
    summary="bitsandbytes has no library that loads beside this torch",
    advice=match_torch("bitsandbytes"),
)

_FOR_ANOTHER_VENDOR = "an add-on was built for another vendor's GPUs, or for none"
_CUDA_LIBRARY = r"lib(cuda(rt)?|cublas(lt)?|cusparse|nvrtc|amdhip64|(torch|c10)_(cuda|hip))\.so"
_VENDOR_SIGNS = [
    _raised_in_an_add_on(
        "libcu|libnvrtc|libamdhip|_cuda.so|_hip.so",
        rf"{_LOAD_ERROR}{_CUDA_LIBRARY}[.\d]{{0,9}}:(?!undefined|version)",
        _FOR_ANOTHER_VENDOR,
        drop_or_replace,
    ),
    _raised_in_an_add_on(
        "dll load failed",
        r"importerror: dll load failed while importing \w{0,40}cuda",
        _FOR_ANOTHER_VENDOR,
        drop_or_replace,
    ),
    # xFormers warns at its import, and many programs then do without it. This is its error.
    Sign(
        "no operator found for",
        r"error(:| occurred.{0,99}?:) no operator found for 'memory_efficient_attention",
        summary=_FOR_ANOTHER_VENDOR,
        advice=drop_or_replace("xformers"),
    ),
    Sign(
        "from the 'xpu' backend",
        r"error: could not run '(?!aten|c10d|quantized|prim|mkl|onednn|sparse|inductor|_)"
        r"(?P<value>\w{1,40})::[\w.]{1,99}' with arguments from the 'xpu' backend",
        summary=_FOR_ANOTHER_VENDOR,
        advise=drop_or_replace,
    ),
]

_FOR_ANOTHER_TRITON = "an add-on uses a part of Triton that this release does not have"
# Every Triton has these. Where one is missing, it is Triton that is broken.
TRITON_CORE = ("_C", "backends", "compiler", "language", "runtime", "testing", "tools")
_CORE = "|".join(TRITON_CORE).lower()
CORE_MODULE = (
    rf"({_CORE}|_c\.libtriton|backends\.(intel\.)?(compiler|driver)|backends\.intel"
    r"|compiler\.compiler|language\.core|runtime\.(jit|driver|cache|autotuner))"
)
CORE_NAME = rf"({_CORE}|jit|autotune|heuristics|config|cdiv|compile|next_power_of_2|__version__)"
TRITON_KEYWORDS = "'triton|named triton."

_NO_MODULE = rf"no module named \x27triton\.(?!_c\.|{CORE_MODULE}\x27)[\w.]{{1,60}}\x27(?!;)"
_NO_NAME = (
    r"cannot import name '(\w{1,60}' from \x27triton\.(?!_c)[\w.]{1,60}"
    rf"|(?!{CORE_NAME}\x27)\w{{1,60}}' from \x27triton)\x27(?!\(unknown location)"
)
_NO_ATTRIBUTE = (
    r"module \x27triton(\.(?!_c)[\w.]{1,60}' has no attribute"
    rf"|\x27 has no attribute \x27(?!{CORE_NAME}\x27))"
)
_LACKS_A_PART = f"({_NO_MODULE}|{_NO_NAME}|{_NO_ATTRIBUTE})"
_IMPORT_ERROR = "(modulenotfound|import|attribute)error:"
# Transformers and Diffusers wrap the error, and name the module that uses the add-on.
_WRAPPED_ADD_ONS = "bitsandbytes|deepspeed|xformers|torchao|flash_attn|liger|hqq|quanto|awq|aqlm"
_TRITON_SIGNS = [
    _raised_in_an_add_on(
        TRITON_KEYWORDS, _IMPORT_ERROR + _LACKS_A_PART, _FOR_ANOTHER_TRITON, match_triton
    ),
    Sign(
        TRITON_KEYWORDS,
        rf"failed to import [\w.]{{0,80}}?(?P<value>{_WRAPPED_ADD_ONS})[\w.]{{0,60}}? because of "
        rf"the following error[^:]{{0,40}}: (?P<show>{_LACKS_A_PART})",
        must_be_fatal=True,
        summary=_FOR_ANOTHER_TRITON,
        advise=match_triton,
    ),
    # Even with no traceback this is an add-on's, since torch imports neither.
    Sign(
        TRITON_KEYWORDS,
        r"(error|traceback\)): no module named \x27triton\.(ops|common)[\x27.]",
        must_be_fatal=True,
        summary=_FOR_ANOTHER_TRITON,
        advice=match_triton(_UNNAMED),
    ),
]
# The error names Intel's backend, so the rest of the log need not name the GPU.
_IN_THE_BACKEND = r"(?=[^.]{0,99}\x27triton\.backends\.intel)"
_BACKEND_SIGNS = [
    _raised_in_an_add_on(
        TRITON_KEYWORDS,
        _IMPORT_ERROR + _IN_THE_BACKEND + _LACKS_A_PART,
        _FOR_ANOTHER_TRITON,
        match_triton,
    ),
    # Test runners and servers print the error without its traceback.
    Sign(
        TRITON_KEYWORDS,
        rf"(error[:(]'|failed:?|traceback\):){_IN_THE_BACKEND}{_LACKS_A_PART}",
        without=(NEW_HELPER,),
        unless=("wrong-triton",),
        must_be_fatal=True,
        summary=_FOR_ANOTHER_TRITON,
        advice=UnlessFrozen(
            Sentence(
                "run {} to check that Triton is the one that torch needs; if it is, {}",
                DOCTOR,
                match_triton(_UNNAMED),
            )
        ),
    ),
]


ADDON_MISMATCH = Problem(
    id="addon-mismatch",
    summary="an add-on was built for another SYCL runtime, Triton or vendor than this torch's",
    advice=UnlessFrozen(
        Sentence(
            "run {}, which names the add-on; install its release for this torch, or uninstall it",
            DOCTOR,
        )
    ),
    symptom="ImportError: libsycl.so.7: cannot open shared object file",
    signs=[
        *_SYCL_SIGNS,
        _IPEX_REFUSES,
        *_on_intels_gpu(*_TORCH_SIGNS, *_VENDOR_SIGNS, *_TRITON_SIGNS, _BITSANDBYTES),
        *_BACKEND_SIGNS,
        *_UNNAMED_SYCL_SIGNS,
        *[sign for version in _TORCH_BY_SYCL for sign in _listed_dependency_signs(version)],
    ],
)

PROBLEMS = [ADDON_MISMATCH]
