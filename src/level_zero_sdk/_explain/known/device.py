"""Problems of the GPU: programs that cannot see it, and calls that its driver rejects."""

import re

from ..._advice import DOCTOR, FIX, Advice, advise
from ..contexts import (
    INTEL_GPU,
    NOT_ON_INTEL_GPU,
    OTHER_GPU,
    TRACEBACK,
    USES_INTEL_GPU,
    XPU_UNAVAILABLE,
)
from ..signs import LONG_REACH, Context, Problem, Sign, join_contexts, match_text, mention
from . import ze_results
from .loading import HELPER_LOAD, NEWEST_DRIVER, WINDOWS_DRIVER
from .patterns import IN_THE_FRAME

# The user of a frozen application cannot run doctor, so the best advice is a new driver.
_UPDATE_FOR_APPLICATION = advise(
    "Check that this machine has an Intel GPU", audience="application"
) + tuple(tip._replace(then=True) for tip in NEWEST_DRIVER)


def _advise_driver_part(part: str) -> Advice:
    """Create the advice to install a missing part of the GPU driver."""
    text = f"Install {part}. Without root rights, this downloads a copy for torch"
    return advise(text, FIX, audience="linux") + NEWEST_DRIVER


DEVICE_SELECTOR = Problem(
    id="device-selector",
    summary="The environment variable ONEAPI_DEVICE_SELECTOR has an invalid value.",
    advice=advise(
        "Use a valid value", ["export", "ONEAPI_DEVICE_SELECTOR=level_zero:0"], audience="linux"
    )
    + advise(
        "Set ONEAPI_DEVICE_SELECTOR to level_zero:0, with no quotes or spaces", audience="windows"
    )
    + advise("Unset the variable"),
    symptom="Incomplete selector!",
    signs=[match_text("incomplete selector!", "oneapi_device_selector parsing error")],
)


_FIND_THE_GPU = (
    advise("Find out whether this machine has an Intel GPU, and why it is not detected", DOCTOR)
    + advise("Install the GPU driver, if it is missing or old", FIX, audience="linux", then=True)
    + advise(
        "Install the newest graphics driver from Intel's Download Center, if you have an Intel GPU",
        audience="windows",
        then=True,
    )
    + _UPDATE_FOR_APPLICATION
)
_JOIN_RENDER_GROUP = advise(
    "Add yourself to the `render` group, and log in again",
    ["usermod", "-aG", "render", "$USER"],
    as_root=True,
    verbatim=True,
) + advise(
    "Start Docker with the option `--group-add $(stat -c %g /dev/dri/renderD128)`, "
    "if the program runs in a container"
)
_DRIVER_STARTED = Context(
    "libze_intel_gpu",
    r"init driver [\w/.-]{0,200}?libze_intel_gpu[^:]{0,90}?returning ze_result_success",
)

# The driver prints this warning and continues. With the kernel's xe driver it then ignores the GPU,
# but with i915 the GPU works. So the warning counts only if no GPU is detected.
_SMALL_BAR_WARNING = "resizable bar not detected|small bar detected"
ENABLE_RESIZABLE_BAR = advise(
    "In the computer's firmware (BIOS) settings, turn on Resizable BAR and Above 4G Decoding, and "
    "turn off CSM. For a virtual machine, do this on both the host and the guest"
)
_SMALL_BAR = Sign(
    _SMALL_BAR_WARNING,
    _SMALL_BAR_WARNING,
    without=(mention("driver in use: i915"),),
    summary="No Intel GPU was detected, and the driver warns that Resizable BAR is off.",
    advice=ENABLE_RESIZABLE_BAR,
)
# An empty list of devices. Without that warning, it is not an error.
_EMPTY_LISTING = join_contexts(
    XPU_UNAVAILABLE,
    mention("no platforms found"),
    Context("number of platforms", r"number of platforms 0"),
    Context("torch.xpu.", r"xpu\.(is_available\(\)\)?'false|device_count\(\)\)?'0(?![\d.]))"),
    Context("xpu", r"xpu[._]?device[_]?count(\(\))?[:=]0(?![\d.])"),
)
_NO_GPU = "Level Zero did not detect an Intel GPU. The SDK is not the cause."

NO_DEVICE = Problem(
    id="no-device",
    summary=_NO_GPU,
    advice=_FIND_THE_GPU,
    symptom="Triton Error [ZE]: 0x78000001",
    signs=[
        Sign(
            "/dev/dri/",
            r"permission denied:'/dev/dri/|/dev/dri/\w+':? permission denied",
            given=(INTEL_GPU,),
            summary="You do not have permission to use the GPU.",
            advice=_JOIN_RENDER_GROUP,
        ),
        Sign(
            "could not open device directory",
            "opendir failed: could not open device directory",
            summary="oneCCL cannot find the GPUs, because /dev/dri/by-path is missing.",
            advice=advise(
                "Start the container with the option `-v /dev/dri/by-path:/dev/dri/by-path`"
            ),
        ),
        # The loader's trace. It tries several folders, and the NPU's driver too.
        Sign(
            "libze_intel_gpu",
            r"load library of [\w/.-]{0,200}?libze_intel_gpu\.so\.1 failed",
            without=(_DRIVER_STARTED,),
            summary="The GPU driver's library, or a library that it needs, could not be loaded.",
            advice=_advise_driver_part("the GPU driver, if this machine has an Intel GPU"),
        ),
        _SMALL_BAR._replace(is_detail=True),
        _SMALL_BAR._replace(given=(_EMPTY_LISTING,), is_last_resort=True),
        *ze_results.match_codes([ze_results.UNINITIALIZED], _NO_GPU),
        match_text("no xpu devices are available", "failed to initialize xpu devices"),
        match_text("no device of requested type", "dpcpp devices should be greater than zero"),
        Sign("_error_uninitialized", r"\((pi|ur_result)_error_uninitialized\)"),
        # An XPU build of torch warns of this on any machine, and may then use another device.
        Sign("xpu device count is zero", "xpu device count is zero", without=(OTHER_GPU,)),
    ],
)


def find_small_bar_warning(output: str) -> str:
    """Return the line in which the driver warns that Resizable BAR is off, or "" if it does not."""
    for line in output.splitlines():
        if re.search(_SMALL_BAR_WARNING, line, re.IGNORECASE):
            return line.strip()
    return ""


OPENCL_MISSING = Problem(
    id="opencl-missing",
    summary="oneDNN cannot use the GPU. OpenCL may be missing or hidden, or torch or the driver "
    "may be too old for the GPU. The log does not say which.",
    advice=advise("Check OpenCL, torch and the driver, and test a matrix multiplication", DOCTOR)
    + _UPDATE_FOR_APPLICATION,
    symptom="xpu:0 RuntimeError: could not create an engine",
    signs=[match_text("could not create an engine", given=(INTEL_GPU,))],
)


_AVOID_OCLOC = advise(
    "Set TORCHINDUCTOR_XPU_KERNEL_FORMAT=spv, so that Inductor does not need ocloc",
    audience="python",
)
_AVOID_OCLOC_WITH_PACKAGE = advise(
    "Install level-zero-sdk in the Python that runs torch, so that Inductor does not need ocloc",
    audience="python",
)
_INSTALL_OCLOC = advise(
    "Install the intel-ocloc package. On older systems, ocloc is in intel-opencl-icd",
    audience="linux",
)
_UPDATE_OCLOC = advise("Install a newer ocloc")
_OLD_OCLOC = Context("ocloc", r"invalid option(\(arg \d+\))?: -o(?!pt|ut)")

OCLOC_MISSING = Problem(
    id="ocloc-missing",
    summary="ocloc, Intel's offline kernel compiler, is not on PATH.",
    advice=WINDOWS_DRIVER + _AVOID_OCLOC + _INSTALL_OCLOC,
    advice_without_package=WINDOWS_DRIVER + _AVOID_OCLOC_WITH_PACKAGE + _INSTALL_OCLOC,
    symptom="[Errno 2] No such file or directory: 'ocloc'",
    signs=[
        match_text("opencl backend not found and ocloc is not in path")._replace(
            summary="Triton needs OpenCL or ocloc to query the GPU's features, and found neither.",
            advice=_advise_driver_part("intel-opencl-icd"),
        ),
        Sign(
            "ocloc",
            r"\[errno 2\][^:]{0,50}:\x27ocloc\x27|ocloc: (command )?not found"
            r"|\x27ocloc(\.exe)?\x27 is not recognized|error: ocloc tool could not be found",
        ),
        Sign(
            *_OLD_OCLOC,
            summary="The ocloc on PATH is too old for Inductor. Debian 12 has such a version.",
            advice=_AVOID_OCLOC + _UPDATE_OCLOC,
            advice_without_package=_AVOID_OCLOC_WITH_PACKAGE + _UPDATE_OCLOC,
        ),
    ],
)


_NO_IGC = "The GPU driver cannot load its kernel compiler, IGC."

KERNEL_COMPILER_MISSING = Problem(
    id="kernel-compiler-missing",
    summary=_NO_IGC,
    advice=_advise_driver_part("IGC (libigc and libigdfcl)"),
    symptom="L0 build module failed. Triton Error [ZE]: 0x70020000",
    signs=[
        # The code only says that a library is missing. During a kernel build, that library is IGC.
        ze_results.add_code_to_summary(
            Sign(
                "70020000|1879179264|dependency_unavailable",
                r"(l0 build|load_?binary|zemodulecreate|\[ze\]).{0,80}?"
                r"(?P<value>70020000|1879179264|ze_result_error_dependency_unavailable)",
            ),
            _NO_IGC,
        ),
        Sign("libigc.so|libigdfcl.so", r"libig(c|dfcl)\.so(\.\d+)?: cannot open"),
    ],
    explains=("driver-kernel",),
)


FORKED = Problem(
    id="forked-process",
    summary="A process was forked after its parent had started to use the GPU.",
    advice=advise(
        'Call `torch.multiprocessing.set_start_method("spawn")` at the start of your program',
        audience="python",
    )
    + advise(
        "Select that start method with a variable, if you use vLLM",
        ["export", "VLLM_WORKER_MULTIPROC_METHOD=spawn"],
        audience="python",
    ),
    symptom="Cannot re-initialize XPU in forked subprocess",
    signs=[match_text("cannot re-initialize xpu in forked")],
)


_COLLECTIVE = (
    r"(all_?reduce|all_?gather|reduce_scatter|all_?to_?all|broadcast|barrier|gather|scatter|reduce"
    r"|i?send|i?recv)"
)
# The traceback's last frame is in torch.distributed, or its statement calls that.
_IN_A_COLLECTIVE = (
    rf"distributed_c10d\.py', line \d+,? in _?{_COLLECTIVE}"
    rf"|(dist|distributed|group|pg|_c10d_functional)\._?{_COLLECTIVE}\w{{0,20}}\("
    r"|dist\._(verify_params_across_processes|broadcast_coalesced)\("
)
_DRIVER_ERROR = (
    r"(runtime|distbackend)error:.{0,100}?"
    r"(backend failed|api failed|ur_result_error|ur error|ze_result_error|ze error at)"
)

# oneCCL prints this warning in many runs that work, so it counts only where a hang follows it
# with no sign of progress in between.
_NO_PIDFD = "pidfd is not supported, fallbacks to"
_PROGRESS = (
    r"(step|epoch|iter|iteration|batch|loss)[:=]?\d|it/s|s/it|tokens/s|startup complete"
    r"|finished|succeeded|passed|saved|done"
)
_WAITING = rf"{_IN_A_COLLECTIVE}|init_process_group|xpu[._]synchronize\(|work\.wait\("
_HANG = (
    rf"({_WAITING}){IN_THE_FRAME}{{0,300}}?(, line \d{IN_THE_FRAME}{{0,300}}?){{0,4}}"
    "keyboardinterrupt"
    r"|\^c(?!.{0,20}traceback)|received [\w.]{1,20} death signal"
    rf"|collective operation timeout|{_COLLECTIVE}[^;]{{0,80}}?(timed out|timing out)"
    # faulthandler, py-spy, the `timeout` command and vLLM.
    r"|timeout \(\d+:\d\d:\d\d\)!"
    rf"|{_COLLECTIVE} \([\w/]{{0,40}}distributed_c10d\.py:"
    r"|exit(ed with)? (code|status)?[:=]? 124|no available shared memory broadcast block"
    # What people write under the log.
    r"|(hangs|hung|stuck) (here|forever|indefinitely)|no (further|more)? output (for|after)"
)

GPU_SHARING = Problem(
    id="gpu-sharing",
    summary="A GPU's memory cannot be opened from another process or another GPU.",
    advice=advise(
        "Try a newer kernel and GPU kernel module on the host. The cause is there, and not in your "
        "code. Until then, use only one GPU"
    ),
    symptom="ze error at zeMemOpenIpcHandle, code: ZE_RESULT_ERROR_INVALID_ARGUMENT",
    signs=[
        Sign(
            "zememopenipchandle|zememgetipchandle",
            r"(error|failed|ze_result_error_\w{1,40}?|0x7[08]0000\w\w)"
            r"( at|:| in| from| calling| to call)?"
            r"zemem(open|get)ipchandle(?![^;]{0,200}?ze_result_success)"
            r"|zemem(open|get)ipchandle(\([^;]{0,200}?\))?[^;|/\\_]{0,25}?"
            r"(failed|ze_result_error|0x7[08]0000)",
        ),
        Sign(
            "backend failed|api failed|ur_result_error|ur error|ze_result_error|ze error at",
            rf"({_IN_A_COLLECTIVE}){IN_THE_FRAME}{{0,400}}?(?P<show>{_DRIVER_ERROR})"
            r"(?!.{0,40}out_of_(device|host)_memory)",
            summary="The driver failed while GPUs were exchanging data.",
            advice=advise(
                "Run your program on one GPU. If that works, the cause is not in your code, so try "
                "a newer kernel and GPU kernel module on the host"
            ),
        ),
        Sign(
            "pidfd",
            r"pidfd_getfd failed.{0,200}?operation not permitted",
            given=(join_contexts(INTEL_GPU, mention("ccl_error", "oneccl")),),
            must_be_fatal=True,
            summary="oneCCL does not have permission to share GPU memory between processes.",
            advice=advise(
                "Run all ranks in one container, started with the option `--cap-add SYS_PTRACE`"
            ),
        ),
        Sign(
            "pidfd",
            rf"(?P<show>{_NO_PIDFD})(?:(?!{_NO_PIDFD}|{_PROGRESS}).){{0,5000}}?({_HANG})",
            reach=LONG_REACH,
            is_last_resort=True,
            summary="The processes stopped responding after oneCCL found that it cannot use pidfd "
            "to share GPU memory.",
            advice=advise(
                "Start the container with the options `--cap-add SYS_PTRACE` and "
                "`-v /dev/dri/by-path:/dev/dri/by-path`"
            )
            + advise("Use Linux 5.6 or newer, if you are not in a container"),
        ),
    ],
    explains=("driver-kernel",),
)


DRIVER_FEATURE = Problem(
    id="driver-feature",
    summary="The GPU driver cannot report something that the program needs, such as free memory.",
    advice=advise("Update the GPU driver")
    + advise(
        "Change the program so that it does not call `torch.xpu.mem_get_info`. On some integrated "
        "GPUs and in WSL, a newer driver does not help",
        audience="python",
    )
    + advise("Send this message to the application's developers", audience="application"),
    symptom="RuntimeError: The device doesn't support querying the available free memory",
    signs=[
        Sign(
            "support querying the|ext_intel_free_memory",
            r"(error|exception|what\(\)): (the device.{0,120}?)?(doesn't|does not) "
            r"(support querying the available free memory|have the ext_intel_free_memory)",
        ),
        # Some programs only print this as a warning, and continue.
        Sign(
            "support querying the",
            r"(doesn't|does not) support querying the available free memory",
            without=(mention("warn", "falling back", "fallback"),),
            given=(mention("traceback", "failed", "error"),),
        ),
    ],
)


_QUERY = (
    "(device_count|is_available|_lazy_init|current_device|mem_get_info"
    "|get_device_(properties|name|capability))"
)
# In one of torch's own modules for XPU, or in Triton's.
_QUERY_FRAME = rf"(torch[/\\]xpu|backends[/\\]intel)[/\\]\w+\.py', line \d+,? in {_QUERY}"
_QUERY_FILES = r"torch/xpu/|torch\xpu|intel/driver.py|intel\driver.py"
# The query is the traceback's last frame or statement, and the runtime's error follows it.
_FAILED_QUERY = Context(
    f"torch.xpu.|_c._xpu_|{_QUERY_FILES}",
    rf"({_QUERY_FRAME}|(torch\.xpu\.{_QUERY}|_c\._xpu_(getdevicecount|init|getdevice))\()"
    rf"{IN_THE_FRAME}{{0,200}}?"
    r"(?P<show>runtimeerror:.{0,30}?(api failed|backend failed|(pi|ur_result)_error|ur error))",
)

_NO_FLOAT64 = match_text(
    "double type is not supported on this",
    "aspect fp64 is not supported",
    "fp64 data type is unsupp",
)


_OUT_OF_MEMORY = Sign(
    "xpu out of memory|_error_out_of_",
    r"error: xpu out of memory"
    r"|\((pi|ur_result)_error_out_of_(resources|device_memory|host_memory)\)",
    without=(_FAILED_QUERY,),
)

_RUNTIME_ERROR = "device_lost|build_program_failure|program_build_failure"
# Triton builds the kernel again with more registers, and the program continues.
_RECOVERED = mention("recovered by retrying")
_ERROR_CODES = [
    code
    for code in ze_results.NAMES
    if code >= ze_results.FIRST_ERROR and code != ze_results.UNINITIALIZED
]
_REJECTED = "The GPU driver rejected a kernel or a call. The SDK is not the cause."

DRIVER_KERNEL = Problem(
    id="driver-kernel",
    summary=_REJECTED,
    advice=advise(
        "Download a newer driver for torch (no root rights needed)", FIX, audience="linux"
    )
    + NEWEST_DRIVER
    + advise("Check whether your driver has a known bug", DOCTOR, audience="windows")
    + advise("Use a smaller block or batch size, if the error mentions scratch space or memory"),
    symptom="Triton Error [ZE]: 0x78000011",
    signs=[
        _NO_FLOAT64._replace(
            summary="This GPU does not support float64. The SDK is not the cause.",
            advice=advise("Use float32, or run that step on the CPU", audience="python"),
        ),
        _OUT_OF_MEMORY._replace(
            summary="The GPU ran out of memory or other resources. The SDK is not the cause.",
            advice=advise("Use a smaller batch, model or data type")
            + advise("Update the GPU driver, if that does not help"),
        ),
        ze_results.add_code_to_summary(
            Sign("error [ze]", r"\[ze\]: 0x(?!78000001)(?P<value>7[0-9a-f]{7}|1)"), _REJECTED
        ),
        *ze_results.match_codes(_ERROR_CODES, _REJECTED, without=(_RECOVERED, _FAILED_QUERY)),
        Sign("unknown extension", r"unknown extension 'spv_intel"),
        Sign("unknown extension", r"unknown extension 'spv_", given=(INTEL_GPU,)),
        Sign(
            "scratch space",
            r"scratch space[^.;]{0,40}exceed[^.;]{0,20}(hw|limit|ptss)|exceed[^.;]{0,60}ptss",
            without=(_RECOVERED,),
        ),
        Sign("internal compiler error", "igc: internal compiler error", without=(_RECOVERED,)),
        Sign(
            "ocloc",
            r"error: \x27ocloc\x27 failed with error code",
            without=(_RECOVERED, _OLD_OCLOC),
        ),
        Sign(
            _RUNTIME_ERROR,
            rf"(\(|error:)(pi|ur_result)_error_({_RUNTIME_ERROR})",
            without=(_FAILED_QUERY,),
        ),
        Sign("the program was built for", r"the program was built for \d+ devices"),
        Sign("abort was called at", r"abort was called at \d+ line in file"),
    ],
)


TRITON_INACTIVE = Problem(
    id="triton-inactive",
    summary="Triton found no active GPU driver. The log does not say why.",
    advice=advise(
        "In the Python that failed, check whether a package is wrong or the GPU is not detected",
        DOCTOR,
    )
    + _UPDATE_FOR_APPLICATION,
    symptom="platform xpu: Triton is installed but 0 active driver(s) found",
    signs=[
        Sign(
            "0 active driver", r"(?<![1-9])0 active driver", given=(INTEL_GPU,), is_last_resort=True
        ),
        Sign(
            "could not find an active gpu",
            "could not find an active gpu backend",
            given=(INTEL_GPU,),
            is_last_resort=True,
        ),
    ],
)


_DEATH = (
    "(windows fatal exception: (access violation|stack overflow|code 0xc)"
    "|fatal python error: (segmentation fault|aborted|illegal instruction|bus error))"
)
_ANY_CRASH = join_contexts(
    Context("fatal", _DEATH),
    mention("segmentation fault", "sigsegv", "0xc0000005", "exit code -1073741819"),
)
_UNSET_PERSISTENT_CACHE = advise(
    "Unset SYCL_CACHE_PERSISTENT, which makes some SYCL runtimes crash"
)

DEVICE_CRASH = Problem(
    id="device-crash",
    summary="The program crashed or failed while querying the GPUs. The log does not say why.",
    advice=advise("Test the driver and torch separately", DOCTOR) + _UPDATE_FOR_APPLICATION,
    symptom="Fatal Python error: Aborted. Current thread: "
    "File torch/xpu/__init__.py, line 6 in device_count",
    signs=[
        Sign(
            "persistentdevicecodecache",
            "persistentdevicecodecache",
            given=(_ANY_CRASH,),
            summary="SYCL crashed in its persistent kernel cache.",
            advice=_UNSET_PERSISTENT_CACHE,
        ),
        # Many guides set this variable, so it is only a possible cause.
        Sign(
            "sycl_cache_persistent",
            r"sycl_cache_persistent'\]?[:=]'1",
            given=(_ANY_CRASH,),
            is_last_resort=True,
            summary="The program crashed while SYCL_CACHE_PERSISTENT was set. The log does not say "
            "whether that is the cause.",
            advice=_UNSET_PERSISTENT_CACHE
            + advise("Check your setup, if the program still crashes", DOCTOR, then=True)
            + _UPDATE_FOR_APPLICATION,
        ),
        # The innermost frame of the thread that died comes first.
        Sign(
            _QUERY_FILES,
            r"(current thread|stack \(most recent)(?:(?!, line).){0,400}?"
            rf"(?P<show>{_QUERY_FRAME})",
            given=(Context("fatal", _DEATH),),
            is_last_resort=True,
        ),
        Sign(
            "core dumped|segmentation fault|0xc0000005",
            # zsh puts the job's and the process's number first.
            rf"(torch\.xpu\.{_QUERY}\(\w{{0,9}}\)\)?'|sycl-ls)"
            r"(terminate called.{0,300}?)?(\[\d\] \d+)?"
            r"(segmentation fault|(aborted|iot instruction|bus error|illegal instruction) \(core"
            r"|process finished with exit code -1073741819)",
            is_last_resort=True,
        ),
        Sign(*_FAILED_QUERY, is_last_resort=True),
    ],
)


_WANTS_CUDA = mention(
    "torch not compiled with cuda enabled",
    "pytorch is not linked with support for cuda devices",
    "found no nvidia driver on your system",
    "no cuda gpus are available",
    "attempting to deserialize object on a cuda device",
    "attempting to deserialize object on cuda device",
    "tried to instantiate dummy base class",
    "cuda is not available",
    "cuda unavailable",
    "no supported gpu backend found",
    "module 'torch._c' has no attribute '_cuda_",
    "expected a cuda device, but got: xpu",
)
_RAISED = (
    r"(error|exception|exception message|exception during processing ?!!!"
    r"|error occurred when executing [^:]{1,60})'?:? \*{0,2}"
)
# ComfyUI writes a report only for an error that stopped a node.
_NODE_REPORT = mention("node type:")
_CONTINUES = mention("warn", "falling back", "fallback", "ignor", "skip", "continuing", "caught")
_CUDA_ERROR = Sign(
    f"{_WANTS_CUDA.keywords}|requires cuda|'cuda' backend",
    rf"{_RAISED}({_WANTS_CUDA.pattern}|[\w.]{{1,40}}? requires cuda"
    r"|could not run '[\w:.]{1,99}' with arguments from the 'cuda' backend)(?!\))",
    given=(USES_INTEL_GPU,),
    without=(NOT_ON_INTEL_GPU,),
    unless=("torch-without-xpu",),
)
_NO_SUCH_DEVICE = Sign(
    "xpu",
    r"error:(?:(?!, line).){0,60}?("
    r"(invalid|unknown|unsupported|unrecognized) "
    r"(cuda|accelerator|(autocast)? device|choice)( name|_?type)?:? '(accelerator=|device=)?'xpu"
    r"|(device|accelerator)( type)? 'xpu' is not (supported|recog))",
    summary="The program, or a framework that it uses, does not support the device `xpu`.",
    advice=advise("Use a release that supports Intel GPUs, or ask the developers for one"),
)

PROGRAM_LACKS_XPU = Problem(
    id="program-lacks-xpu",
    summary="The program asks for CUDA, but this machine uses an Intel GPU.",
    advice=advise(
        "Check that torch detects the Intel GPU. Some programs use CUDA when it does not",
        DOCTOR,
    )
    + advise(
        "Change `cuda` to `xpu` in the program or plug-in that the traceback shows, if the checks "
        "pass",
        then=True,
    ),
    symptom="Device: xpu:0 AssertionError: Torch not compiled with CUDA enabled",
    signs=[
        _CUDA_ERROR._replace(given=(USES_INTEL_GPU, join_contexts(TRACEBACK, _NODE_REPORT))),
        _CUDA_ERROR._replace(without=(NOT_ON_INTEL_GPU, _CONTINUES)),
        _NO_SUCH_DEVICE,
    ],
)


# A cause comes before its consequences. Problems that do not identify a cause come last.
PROBLEMS = [
    DEVICE_SELECTOR,
    NO_DEVICE,
    OPENCL_MISSING,
    OCLOC_MISSING,
    KERNEL_COMPILER_MISSING,
    FORKED,
    GPU_SHARING,
    DRIVER_FEATURE,
    DRIVER_KERNEL,
    HELPER_LOAD,
    TRITON_INACTIVE,
    DEVICE_CRASH,
    PROGRAM_LACKS_XPU,
]
