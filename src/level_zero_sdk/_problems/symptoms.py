"""Failures whose cause a log does not show. Any other problem comes before them."""

from .._logs.signs import Context, Sign
from .contexts import HELPER, INTEL_GPU, NEW_HELPER, TORCH_IMPORT
from .messages import HELPER_NAME, NO_LIBSYCL
from .problem import Problem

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


TRITON_INACTIVE = Problem(
    id="triton-inactive",
    summary="Triton found no active driver; the log does not say why",
    fix="run `lz-sdk doctor` in that Python: it tells a wrong wheel from an unseen GPU",
    symptom="platform xpu: Triton is installed but 0 active driver(s) found",
    signs=[
        Sign("0 active driver", r"(?<![1-9])0 active driver", given=(INTEL_GPU,), unless=("*",)),
        Sign(
            "could not find an active gpu",
            "could not find an active gpu backend",
            given=(INTEL_GPU,),
            unless=("*",),
        ),
    ],
)


_DEATH = (
    "(windows fatal exception: (access violation|stack overflow|code 0xc)"
    "|fatal python error: (segmentation fault|aborted|illegal instruction|bus error))"
)
_LISTING = r"torch[/\\]xpu[/\\]__init__\.py', line \d+ in (device_count|is_available|_lazy_init)"

DEVICE_CRASH = Problem(
    id="device-crash",
    summary="the process died while the devices were listed; the log does not say why",
    fix="run `lz-sdk doctor`, which asks the driver and torch in turn, in separate processes",
    symptom="Fatal Python error: Aborted. Current thread: "
    "File torch/xpu/__init__.py, line 6 in device_count",
    signs=[
        # The innermost frame of the thread that died comes first.
        Sign(
            "in device_count|in is_available|in _lazy_init",
            rf"(current thread|stack \(most recent)(?:(?!, line).){{0,400}}?(?P<show>{_LISTING})",
            given=(Context("fatal", _DEATH),),
            unless=("*",),
        ),
        Sign(
            "core dumped|segmentation fault|0xc0000005",
            # zsh puts the job's and the process's number first.
            r"torch\.xpu\.(is_available|device_count)\(\)\)?'(\[\d\] \d+)?"
            r"(segmentation fault|(aborted|iot instruction|bus error|illegal instruction) \(core"
            r"|process finished with exit code -1073741819)",
            unless=("*",),
        ),
    ],
)
