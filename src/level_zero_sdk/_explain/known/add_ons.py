"""The problem of an add-on: a package that was built for a different torch, Triton or GPU."""

import re

from ..._advice import DOCTOR, Advice, advise
from ..contexts import (
    HELPER,
    IN_PYTHON,
    NEW_HELPER,
    NOT_ON_INTEL_GPU,
    TORCH_IMPORT,
    USES_INTEL_GPU,
    USES_XPU,
)
from ..signs import Context, Problem, Sign, join_contexts, mention
from .patterns import HELPER_NAME
from .programs import NO_SYCL_DLL, NO_SYCL_SO

_UNNAMED = "the failing package"


def advise_for_other_torch(name: str, *, then: bool = False) -> Advice:
    """Create the advice for an add-on that was built for a different torch or SYCL runtime."""
    text = (
        f"Install the release of {name} that was built for this XPU build of torch, or uninstall "
        "it. Do not load oneAPI's environment instead, because that would break torch"
    )
    return advise(text, audience="python", then=then)


def advise_for_other_vendor(name: str) -> Advice:
    """Create the advice for an add-on that was built for another vendor's GPUs."""
    text = f"Uninstall {name}, or replace it with its XPU build if it has one"
    return advise(text, audience="python")


def advise_for_other_triton(name: str, *, then: bool = False) -> Advice:
    """Create the advice for an add-on that was written for a different version of Triton."""
    text = (
        f"Install a release of {name} that supports this Triton (usually the newest), or "
        "uninstall it. Keep the Triton version that torch requires"
    )
    return advise(text, audience="python", then=then)


# The rest of a traceback's frame: any character, up to the next frame or traceback.
_SAME_FRAME = r"(?:(?!file\x27|traceback\().)"
# Python and torch load a library for whoever asks, so these frames do not identify the add-on.
_LOADER = r"(<frozen importlib|[/\\](ctypes|importlib)[/\\]|[/\\]torch[/\\]_(ops|classes)\.py)"
# An error in these files has other causes.
_NO_ADD_ON = (
    r"(-packages[/\\](torch|triton)[/\\]|[/\\]torch[/\\](__init__|_inductor)"
    r"|backends[/\\]intel[/\\]|level_zero_sdk|torchinductor_)"
)
# A traceback's last frame apart from _LOADER frames, if that frame is not torch's or Triton's.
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


def _find_package_name(frame: str) -> str:
    """Return the name of the add-on that failed, from a squashed traceback frame or a path.

    If the frame imports another package, that package failed. Otherwise the frame's own did.
    """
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


def _match_add_on_error(keywords: str, error: str, summary: str, advice: Advice) -> Sign:
    """Create a sign that matches the pattern `error` at the end of an add-on's traceback.

    The add-on's name replaces `{value}` in the advice.
    """
    return Sign(
        keywords,
        rf"{_LAST_FRAME}(?P<show>{error})",
        reach=_FRAME_REACH,
        without=(NEW_HELPER,),
        summary=summary,
        advice=advice,
        format_value=_find_package_name,
    )


def _require_intel_gpu(*signs: Sign) -> list[Sign]:
    """Return signs that count only if torch uses XPU, or if the log names only an Intel GPU."""
    limited = []
    for sign in signs:
        limited.append(sign._replace(given=(USES_XPU,)))
        limited.append(
            sign._replace(given=(USES_INTEL_GPU,), without=(*sign.without, NOT_ON_INTEL_GPU))
        )
    return limited


# A package may put its own text and a path between the exception's name and the loader's error.
_LOAD_ERROR = rf"(import|os|runtime)error: {_SAME_FRAME}{{0,300}}?"
_CONTINUES = mention("falling back", "fallback", "continuing", "skipping")

_FOR_ANOTHER_SYCL = "An add-on was built for a different SYCL runtime than the one that torch uses."
_MATCH_TORCH = advise_for_other_torch("{value}")
_SYCL_SIGNS = [
    _match_add_on_error(
        NO_SYCL_SO.keywords,
        rf"{_LOAD_ERROR}(?<!libraries:)lib(sycl|mkl_sycl\w{{0,20}})\.so\.\d+:(?!undefined|version)",
        _FOR_ANOTHER_SYCL,
        _MATCH_TORCH,
    ),
    Sign(
        "undefined symbol",
        rf"{_INSTALLED_FILE}\.so[.\d]{{0,9}}: undefined symbol: _z[a-z]{{1,4}}(4sycl|2cl4sycl)",
        without=(NEW_HELPER,),
        unless=("oneapi-clash",),
        summary=_FOR_ANOTHER_SYCL,
        advice=_MATCH_TORCH,
    ),
    Sign(
        "could not find module",
        rf"error: could not find module '[^,;]{{0,200}}?{_INSTALLED_FILE}(xpu|sycl)\w{{0,9}}\.dll",
        summary=_FOR_ANOTHER_SYCL,
        advice=_MATCH_TORCH,
    ),
]
# With no traceback, the log does not say whose library it is.
_UNNAMED_SYCL_SIGNS = [
    sign._replace(
        given=(IN_PYTHON,),
        without=(HELPER, NEW_HELPER, TORCH_IMPORT, _CONTINUES),
        unless=("stale-cache", "torch-dll"),
        summary="A Python package needs a SYCL runtime that is not installed.",
        advice=advise("Check torch and its add-ons", DOCTOR)
        + advise_for_other_torch(_UNNAMED, then=True),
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


def _match_listed_dependency(version: int) -> list[Sign]:
    """Create signs that match when ldd, readelf or a linker says an add-on needs this libsycl.so.

    "Not found" alone proves nothing, because a working add-on uses the copy that torch has loaded.
    The log must also show that torch uses another version.
    """
    library = rf"libsycl\.so\.{version}"
    others = "|".join(torch for sycl, torch in _TORCH_BY_SYCL.items() if sycl != version)
    torch_release = r"2\.({})\.\d{{1,3}}\+xpu"  # A nightly build may use either version.
    torch_uses_another = join_contexts(
        Context("+xpu", torch_release.format(others)),
        Context("libsycl.so", rf"(/|library: \[|needed)libsycl\.so\.(?!{version})\d"),
    )
    torch_may_use_it = join_contexts(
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
            advice=_MATCH_TORCH,
            format_value=_find_package_name,
        )
        for form in forms
    ]


_FOR_ANOTHER_TORCH = "An add-on was built for a different version or build of torch."
_TORCH_SIGNS = [
    Sign(
        "undefined symbol",
        rf"error: [^,;]{{0,300}}?{_INSTALLED_FILE}\.so[.\d]{{0,9}}: undefined symbol: "
        r"_z[a-z]{1,4}(3c10|2at|5torch)",
        summary=_FOR_ANOTHER_TORCH,
        advice=_MATCH_TORCH,
    ),
    Sign(
        "torchvision::nms",
        r"error: operator (?P<value>torchvision)::nms does not exist",
        summary=_FOR_ANOTHER_TORCH,
        advice=_MATCH_TORCH,
    ),
]
_IPEX_MISMATCH = Sign(
    "needs to work with pytorch",
    r"extension for pytorch\*? needs to work with pytorch",
    summary=_FOR_ANOTHER_TORCH,
    advice=advise(
        "Uninstall intel-extension-for-pytorch. It is discontinued, because torch now supports "
        "Intel GPUs itself",
        audience="python",
    ),
)
# bitsandbytes discards the loader's error, and raises its own when its library is first called.
_BITSANDBYTES = Sign(
    "bitsandbytes|native code method|cuda setup failed",
    r"error: .{0,600}?(?P<show>attempted to use bitsandbytes native library"
    r"|not available in cpu-only version of bitsandbytes|cuda setup failed despite gpu)"
    r"|native code method attempted to call: lib\.\w",
    summary="bitsandbytes has no native library that works with this torch.",
    advice=advise_for_other_torch("bitsandbytes"),
)

_FOR_ANOTHER_VENDOR = "An add-on was built for another vendor's GPUs, or without GPU support."
_REPLACE_ADD_ON = advise_for_other_vendor("{value}")
_CUDA_LIBRARY = r"lib(cuda(rt)?|cublas(lt)?|cusparse|nvrtc|amdhip64|(torch|c10)_(cuda|hip))\.so"
_VENDOR_SIGNS = [
    _match_add_on_error(
        "libcu|libnvrtc|libamdhip|_cuda.so|_hip.so",
        rf"{_LOAD_ERROR}{_CUDA_LIBRARY}[.\d]{{0,9}}:(?!undefined|version)",
        _FOR_ANOTHER_VENDOR,
        _REPLACE_ADD_ON,
    ),
    _match_add_on_error(
        "dll load failed",
        r"importerror: dll load failed while importing \w{0,40}cuda",
        _FOR_ANOTHER_VENDOR,
        _REPLACE_ADD_ON,
    ),
    # xFormers only warns when it is imported, and many programs work without it. This is its error.
    Sign(
        "no operator found for",
        r"error(:| occurred.{0,99}?:) no operator found for 'memory_efficient_attention",
        summary=_FOR_ANOTHER_VENDOR,
        advice=advise_for_other_vendor("xformers"),
    ),
    Sign(
        "from the 'xpu' backend",
        r"error: could not run '(?!aten|c10d|quantized|prim|mkl|onednn|sparse|inductor|_)"
        r"(?P<value>\w{1,40})::[\w.]{1,99}' with arguments from the 'xpu' backend",
        summary=_FOR_ANOTHER_VENDOR,
        advice=_REPLACE_ADD_ON,
    ),
]

_FOR_ANOTHER_TRITON = "An add-on uses a part of Triton that the installed Triton does not have."
_MATCH_TRITON = advise_for_other_triton("{value}")
# Every Triton has these modules. If one is missing, Triton is broken and no add-on is to blame.
_CORE = "_c|backends|compiler|language|runtime|testing|tools"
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
    _match_add_on_error(
        TRITON_KEYWORDS, _IMPORT_ERROR + _LACKS_A_PART, _FOR_ANOTHER_TRITON, _MATCH_TRITON
    ),
    Sign(
        TRITON_KEYWORDS,
        rf"failed to import [\w.]{{0,80}}?(?P<value>{_WRAPPED_ADD_ONS})[\w.]{{0,60}}? because of "
        rf"the following error[^:]{{0,40}}: (?P<show>{_LACKS_A_PART})",
        must_be_fatal=True,
        summary=_FOR_ANOTHER_TRITON,
        advice=_MATCH_TRITON,
    ),
    # torch imports neither module, so an add-on failed even if there is no traceback.
    Sign(
        TRITON_KEYWORDS,
        r"(error|traceback\)): no module named \x27triton\.(ops|common)[\x27.]",
        must_be_fatal=True,
        summary=_FOR_ANOTHER_TRITON,
        advice=advise_for_other_triton(_UNNAMED),
    ),
]
# The error names Intel's backend, so the rest of the log need not name the GPU.
_IN_THE_BACKEND = r"(?=[^.]{0,99}\x27triton\.backends\.intel)"
_BACKEND_SIGNS = [
    _match_add_on_error(
        TRITON_KEYWORDS,
        _IMPORT_ERROR + _IN_THE_BACKEND + _LACKS_A_PART,
        _FOR_ANOTHER_TRITON,
        _MATCH_TRITON,
    ),
    # Test runners and servers print the error without its traceback.
    Sign(
        TRITON_KEYWORDS,
        rf"(error[:(]'|failed:?|traceback\):){_IN_THE_BACKEND}{_LACKS_A_PART}",
        without=(NEW_HELPER,),
        unless=("wrong-triton",),
        must_be_fatal=True,
        summary=_FOR_ANOTHER_TRITON,
        advice=advise("Make sure that you have the Triton version that torch needs", DOCTOR)
        + advise_for_other_triton(_UNNAMED, then=True),
    ),
]


ADDON_MISMATCH = Problem(
    id="addon-mismatch",
    summary="An add-on (a package that extends torch) was built for a different SYCL runtime, "
    "Triton version or GPU vendor.",
    advice=advise("Find out which add-on does not match", DOCTOR)
    + advise("Install the add-on's release for this torch, or uninstall the add-on", then=True),
    symptom="ImportError: libsycl.so.7: cannot open shared object file",
    signs=[
        *_SYCL_SIGNS,
        _IPEX_MISMATCH,
        *_require_intel_gpu(*_TORCH_SIGNS, *_VENDOR_SIGNS, *_TRITON_SIGNS, _BITSANDBYTES),
        *_BACKEND_SIGNS,
        *_UNNAMED_SYCL_SIGNS,
        *[sign for version in _TORCH_BY_SYCL for sign in _match_listed_dependency(version)],
    ],
)

PROBLEMS = [ADDON_MISMATCH]
