"""Declares the problems of the GPU: whether programs see one, and what its driver refuses."""

import re

from ..._system.advice import WINDOWS_DRIVER
from ..patterns import INTEL_GPU, OTHER_GPU, TRACEBACK
from ..signs import LONG_REACH, Context, Problem, Sign, any_of, mention, phrase
from ..wording import DOCTOR, FIX, BySystem, Command, Sentence, UnlessFrozen, UnlessInstalled
from . import ze_results
from .loading import HELPER_LOAD, LINUX_DRIVER
from .patterns import IN_THE_FRAME, NOT_INTELS, USES_INTELS, XPU_UNAVAILABLE

_NEWEST_DRIVER = BySystem(linux=LINUX_DRIVER, windows=WINDOWS_DRIVER)


def _fix_installs(what: str) -> BySystem:
    """Make the advice for a part of the GPU's driver that is missing."""
    on_linux = Sentence(
        "run {}, which installs {}, or fetches it for torch with no root", FIX, what
    )
    return BySystem(linux=UnlessFrozen(on_linux, LINUX_DRIVER), windows=WINDOWS_DRIVER)


DEVICE_SELECTOR = Problem(
    id="device-selector",
    summary="SYCL cannot read the value of ONEAPI_DEVICE_SELECTOR",
    advice=BySystem(
        linux=Sentence(
            "run {}, or unset it", Command("export", "ONEAPI_DEVICE_SELECTOR=level_zero:0")
        ),
        windows="set ONEAPI_DEVICE_SELECTOR to level_zero:0 with no quotes or spaces, or unset it",
    ),
    symptom="Incomplete selector!",
    signs=[phrase("incomplete selector!", "oneapi_device_selector parsing error")],
)


_IS_THERE_ONE = Sentence("run {}, which says whether this machine has an Intel GPU", DOCTOR)
_FIND_THE_GPU = UnlessFrozen(
    BySystem(
        linux=Sentence(
            "{}, and why it is not seen; if its driver is missing or old, run {}",
            _IS_THERE_ONE,
            FIX,
        ),
        windows=Sentence("{}; if it has, {}", _IS_THERE_ONE, WINDOWS_DRIVER),
    ),
    instead=Sentence("check that this machine has an Intel GPU; if it has, {}", _NEWEST_DRIVER),
)
_JOIN_RENDER = Sentence(
    "run {} and log in again; for a container, pass the device's numeric group ID to Docker "
    "with {}",
    Command("usermod", "-aG", "render", "$USER", as_root=True),
    Command("--group-add", "$(stat -c %g /dev/dri/renderD128)"),
)
_DRIVER_STARTED = Context(
    "libze_intel_gpu",
    r"init driver [\w/.-]{0,200}?libze_intel_gpu[^:]{0,90}?returning ze_result_success",
)

# The driver warns of this and goes on. With the kernel's xe driver it then drops the GPU, and with
# i915 the GPU works. So the warning counts only where no GPU is seen.
_SMALL_BAR_WARNING = "resizable bar not detected|small bar detected"
_ENABLE_RESIZABLE_BAR = (
    "turn on Resizable BAR and Above 4G Decoding in the computer's firmware settings, and turn "
    "off CSM; for a virtual machine, do so for the host and the guest"
)
_SMALL_BAR = Sign(
    _SMALL_BAR_WARNING,
    _SMALL_BAR_WARNING,
    without=(mention("driver in use: i915"),),
    summary="no Intel GPU is seen, and the driver warns that Resizable BAR is off",
    advice=_ENABLE_RESIZABLE_BAR,
)
# A listing that is empty, which without that warning is no error.
_EMPTY_LISTING = any_of(
    XPU_UNAVAILABLE,
    mention("no platforms found"),
    Context("number of platforms", r"number of platforms 0"),
    Context("torch.xpu.", r"xpu\.(is_available\(\)\)?'false|device_count\(\)\)?'0(?![\d.]))"),
    Context("xpu", r"xpu[._]?device[_]?count(\(\))?[:=]0(?![\d.])"),
)

NO_DEVICE = Problem(
    id="no-device",
    summary="Level Zero sees no Intel GPU; the SDK is not to blame",
    advice=_FIND_THE_GPU,
    symptom="Triton Error [ZE]: 0x78000001",
    signs=[
        Sign(
            "/dev/dri/",
            r"permission denied:'/dev/dri/|/dev/dri/\w+':? permission denied",
            given=(INTEL_GPU,),
            advice=_JOIN_RENDER,
        ),
        Sign(
            "could not open device directory",
            "opendir failed: could not open device directory",
            summary="oneCCL cannot find the GPUs, because /dev/dri/by-path is missing",
            advice=Sentence(
                "give the container {}", Command("-v", "/dev/dri/by-path:/dev/dri/by-path")
            ),
        ),
        # The loader's trace. It tries several folders, and the NPU's driver too.
        Sign(
            "libze_intel_gpu",
            r"load library of [\w/.-]{0,200}?libze_intel_gpu\.so\.1 failed",
            without=(_DRIVER_STARTED,),
            summary="the GPU driver's library, or one that it needs, did not load",
            advice=_fix_installs("the driver if this machine has an Intel GPU"),
        ),
        _SMALL_BAR._replace(is_detail=True),
        _SMALL_BAR._replace(given=(_EMPTY_LISTING,), is_last_resort=True),
        *ze_results.signs([ze_results.UNINITIALIZED], _FIND_THE_GPU),
        phrase("no xpu devices are available", "failed to initialize xpu devices"),
        phrase("no device of requested type", "dpcpp devices should be greater than zero"),
        Sign("_error_uninitialized", r"\((pi|ur_result)_error_uninitialized\)"),
        # An XPU build of torch warns of this on any machine, and may then use another device.
        Sign("xpu device count is zero", "xpu device count is zero", without=(OTHER_GPU,)),
    ],
)


def enable_resizable_bar() -> str:
    """Say how to turn on Resizable BAR."""
    return _ENABLE_RESIZABLE_BAR


def small_bar_warning(output: str) -> str:
    """Return the line in which the driver warns that Resizable BAR is off, or nothing."""
    for line in output.splitlines():
        if re.search(_SMALL_BAR_WARNING, line, re.IGNORECASE):
            return line.strip()
    return ""


OPENCL_MISSING = Problem(
    id="opencl-missing",
    summary="oneDNN cannot use the GPU: OpenCL is missing or hidden, or torch or the driver is "
    "older than the GPU; the log does not say which",
    advice=UnlessFrozen(
        Sentence("run {}, which checks each of these and tries a matrix product", DOCTOR),
        instead=_NEWEST_DRIVER,
    ),
    symptom="xpu:0 RuntimeError: could not create an engine",
    signs=[phrase("could not create an engine", given=(INTEL_GPU,))],
)


_DO_WITHOUT_OCLOC = UnlessInstalled(
    "install level-zero-sdk in this Python, which lets Inductor do without it",
    instead="set TORCHINDUCTOR_XPU_KERNEL_FORMAT to spv, which lets Inductor do without it",
)
_INSTALL_OCLOC = "install intel-ocloc, which older systems have in intel-opencl-icd"

_OLD_OCLOC = Context("ocloc", r"invalid option(\(arg \d+\))?: -o(?!pt|ut)")

OCLOC_MISSING = Problem(
    id="ocloc-missing",
    summary="Intel's offline kernel compiler is not on PATH",
    advice=BySystem(
        linux=UnlessFrozen(
            Sentence("{}; or {}", _DO_WITHOUT_OCLOC, _INSTALL_OCLOC), instead=_INSTALL_OCLOC
        ),
        windows=WINDOWS_DRIVER,
    ),
    symptom="[Errno 2] No such file or directory: 'ocloc'",
    signs=[
        phrase("opencl backend not found and ocloc is not in path")._replace(
            summary="Triton needs OpenCL or ocloc to ask what the GPU can do, and finds neither",
            advice=_fix_installs("intel-opencl-icd"),
        ),
        Sign(
            "ocloc",
            r"\[errno 2\][^:]{0,50}:\x27ocloc\x27|ocloc: (command )?not found"
            r"|\x27ocloc(\.exe)?\x27 is not recognized|error: ocloc tool could not be found",
        ),
        Sign(
            *_OLD_OCLOC,
            summary="the ocloc on PATH is too old for Inductor, as Debian 12's is",
            advice=UnlessFrozen(
                Sentence("{}; or install a newer ocloc", _DO_WITHOUT_OCLOC),
                instead="install a newer ocloc",
            ),
        ),
    ],
)


_GET_IGC = _fix_installs("IGC (libigc and libigdfcl)")

KERNEL_COMPILER_MISSING = Problem(
    id="kernel-compiler-missing",
    summary="the GPU driver cannot load its kernel compiler, IGC",
    advice=_GET_IGC,
    symptom="L0 build module failed. Triton Error [ZE]: 0x70020000",
    signs=[
        # The code says only that some library is missing. In building a kernel, it is that one.
        Sign(
            "70020000|1879179264|dependency_unavailable",
            r"(l0 build|load_?binary|zemodulecreate|\[ze\]).{0,80}?"
            r"(?P<value>70020000|1879179264|ze_result_error_dependency_unavailable)",
            advise=ze_results.naming_the_result(_GET_IGC),
        ),
        Sign("libigc.so|libigdfcl.so", r"libig(c|dfcl)\.so(\.\d+)?: cannot open"),
    ],
    explains=("driver-kernel",),
)


FORKED = Problem(
    id="forked-process",
    summary="a process was forked after its parent had begun to use the GPU",
    advice=UnlessFrozen(
        Sentence(
            'call `torch.multiprocessing.set_start_method("spawn")` first; for vLLM run {}',
            Command("export", "VLLM_WORKER_MULTIPROC_METHOD=spawn"),
        )
    ),
    symptom="Cannot re-initialize XPU in forked subprocess",
    signs=[phrase("cannot re-initialize xpu in forked")],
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
_ALLOW_PIDFD = Sentence(
    "start the container with {} and {}; outside a container, use Linux 5.6 or newer",
    Command("--cap-add", "SYS_PTRACE"),
    Command("-v", "/dev/dri/by-path:/dev/dri/by-path"),
)

GPU_SHARING = Problem(
    id="gpu-sharing",
    summary="one GPU's memory cannot be opened from another process or GPU",
    advice="look at the host's kernel and its GPU module, not at your own code: try a newer one; "
    "meanwhile use one GPU",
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
            summary="the driver failed while GPUs exchanged data",
            advice="run on one GPU; if that works, look at the host's kernel and its GPU module, "
            "not at your own code, and try a newer one",
        ),
        Sign(
            "pidfd",
            r"pidfd_getfd failed.{0,200}?operation not permitted",
            given=(any_of(INTEL_GPU, mention("ccl_error", "oneccl")),),
            must_be_fatal=True,
            summary="oneCCL is not permitted to share GPU memory between processes",
            advice=Sentence(
                "run all ranks in one container, and start it with {}",
                Command("--cap-add", "SYS_PTRACE"),
            ),
        ),
        Sign(
            "pidfd",
            rf"(?P<show>{_NO_PIDFD})(?:(?!{_NO_PIDFD}|{_PROGRESS}).){{0,5000}}?({_HANG})",
            reach=LONG_REACH,
            is_last_resort=True,
            summary="the processes stopped responding after oneCCL found that it cannot use pidfd "
            "to share GPU memory",
            advice=_ALLOW_PIDFD,
        ),
    ],
    explains=("driver-kernel",),
)


DRIVER_FEATURE = Problem(
    id="driver-feature",
    summary="the GPU driver cannot answer a query that the program needs, such as free memory",
    advice=Sentence(
        "update the GPU driver; if it still cannot, as on some integrated GPUs and in WSL, {}",
        UnlessFrozen("have the program do without `torch.xpu.mem_get_info`"),
    ),
    symptom="RuntimeError: The device doesn't support querying the available free memory",
    signs=[
        Sign(
            "support querying the|ext_intel_free_memory",
            r"(error|exception|what\(\)): (the device.{0,120}?)?(doesn't|does not) "
            r"(support querying the available free memory|have the ext_intel_free_memory)",
        ),
        # Some programs only warn of it, and go on.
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

_NO_FLOAT64 = phrase(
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
# Triton builds a kernel again with more registers, and the run goes on.
_RECOVERED = mention("recovered by retrying")
_REFUSALS = [
    code
    for code in ze_results.NAMES
    if code >= ze_results.FIRST_ERROR and code != ze_results.UNINITIALIZED
]
_UPDATE_DRIVER = UnlessFrozen(
    BySystem(
        linux=Sentence(
            "update the GPU driver's packages, or run {}, which can fetch a newer driver for "
            "torch with no root",
            FIX,
        ),
        windows=Sentence("run {} to check for a known-bad driver, and try the newest one", DOCTOR),
    ),
    instead=_NEWEST_DRIVER,
)
_UPDATE_OR_SHRINK = Sentence(
    "{}; for scratch space or memory, use a smaller block or batch", _UPDATE_DRIVER
)

DRIVER_KERNEL = Problem(
    id="driver-kernel",
    summary="the GPU driver refused a kernel or a call; the SDK is not to blame",
    advice=_UPDATE_OR_SHRINK,
    symptom="Triton Error [ZE]: 0x78000011",
    signs=[
        _NO_FLOAT64._replace(
            summary="this GPU has no float64; the SDK is not to blame",
            advice=UnlessFrozen("use float32, or move that step to the CPU"),
        ),
        _OUT_OF_MEMORY._replace(
            summary="the GPU ran out of memory or resources; the SDK is not to blame",
            advice="use a smaller batch, model or data type; failing that, update the driver",
        ),
        Sign(
            "error [ze]",
            r"\[ze\]: 0x(?!78000001)(?P<value>7[0-9a-f]{7}|1)",
            advise=ze_results.naming_the_result(_UPDATE_OR_SHRINK),
        ),
        *ze_results.signs(
            _REFUSALS,
            _UPDATE_OR_SHRINK,
            without=(_RECOVERED, _FAILED_QUERY),
        ),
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
    summary="Triton found no active driver; the log does not say why",
    advice=UnlessFrozen(
        Sentence("run {} in that Python: it tells a wrong wheel from an unseen GPU", DOCTOR),
        instead=_FIND_THE_GPU,
    ),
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
_ANY_CRASH = any_of(
    Context("fatal", _DEATH),
    mention("segmentation fault", "sigsegv", "0xc0000005", "exit code -1073741819"),
)
_UNSET_PERSISTENT_CACHE = "unset SYCL_CACHE_PERSISTENT, with which some SYCL runtimes crash"

DEVICE_CRASH = Problem(
    id="device-crash",
    summary="a query of the devices crashed or failed; the log does not say why",
    advice=UnlessFrozen(
        Sentence("run {}, which asks the driver and torch in turn, in separate processes", DOCTOR),
        instead=_NEWEST_DRIVER,
    ),
    symptom="Fatal Python error: Aborted. Current thread: "
    "File torch/xpu/__init__.py, line 6 in device_count",
    signs=[
        Sign(
            "persistentdevicecodecache",
            "persistentdevicecodecache",
            given=(_ANY_CRASH,),
            summary="SYCL crashed in its persistent cache of kernels",
            advice=_UNSET_PERSISTENT_CACHE,
        ),
        # Many guides set this variable, so it is only a suspect.
        Sign(
            "sycl_cache_persistent",
            r"sycl_cache_persistent'\]?[:=]'1",
            given=(_ANY_CRASH,),
            is_last_resort=True,
            summary="the program crashed with SYCL_CACHE_PERSISTENT set; the log does not say "
            "whether that is why",
            advice=Sentence(
                "{}; if it still crashes, {}",
                _UNSET_PERSISTENT_CACHE,
                UnlessFrozen(Sentence("run {}", DOCTOR), instead=_NEWEST_DRIVER),
            ),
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


def unset_persistent_cache() -> str:
    """Say what to do about a crash that SYCL's persistent cache causes."""
    return _UNSET_PERSISTENT_CACHE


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
_GOES_ON = mention("warn", "falling back", "fallback", "ignor", "skip", "continuing", "caught")
_CUDA_ERROR = Sign(
    f"{_WANTS_CUDA.keywords}|requires cuda|'cuda' backend",
    rf"{_RAISED}({_WANTS_CUDA.pattern}|[\w.]{{1,40}}? requires cuda"
    r"|could not run '[\w:.]{1,99}' with arguments from the 'cuda' backend)(?!\))",
    given=(USES_INTELS,),
    without=(NOT_INTELS,),
    unless=("torch-without-xpu",),
)
_NO_SUCH_DEVICE = Sign(
    "xpu",
    r"error:(?:(?!, line).){0,60}?("
    r"(invalid|unknown|unsupported|unrecognized) "
    r"(cuda|accelerator|(autocast)? device|choice)( name|_?type)?:? '(accelerator=|device=)?'xpu"
    r"|(device|accelerator)( type)? 'xpu' is not (supported|recog))",
    summary="the program, or its framework, does not know the device `xpu`",
    advice="take a release of it that supports Intel GPUs, or ask its makers for one",
)

PROGRAM_LACKS_XPU = Problem(
    id="program-lacks-xpu",
    summary="the program asks for CUDA on a machine that uses an Intel GPU",
    advice=UnlessFrozen(
        Sentence(
            "run {}, since a program that sees no Intel GPU may fall back to CUDA; if it passes, "
            "the program or plug-in in the traceback needs `xpu` where it has `cuda`",
            DOCTOR,
        )
    ),
    symptom="Device: xpu:0 AssertionError: Torch not compiled with CUDA enabled",
    signs=[
        _CUDA_ERROR._replace(given=(USES_INTELS, any_of(TRACEBACK, _NODE_REPORT))),
        _CUDA_ERROR._replace(without=(NOT_INTELS, _GOES_ON)),
        _NO_SUCH_DEVICE,
    ],
)


# A cause comes before its consequences, and a failure that does not say why after those that do.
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
