"""The GPU as programs see it: whether there is one, and what its driver refuses."""

from .._machine.advice import FIX, SUDO, WINDOWS_DRIVER, BySystem
from . import loading, ze_results
from .patterns import (
    INTEL_GPU,
    OTHER_GPU,
    TRACEBACK,
)
from .signs import Context, Problem, Sign, any_of, mention, phrase

JOIN_RENDER = f"run `{SUDO}usermod -aG render $USER` and log in again; in Docker use --group-add"
# Triton builds a kernel again with more registers, and the run goes on.
_RECOVERED = mention("recovered by retrying")
_DRIVER_STARTED = Context(
    "libze_intel_gpu",
    r"init driver [\w/.-]{0,200}?libze_intel_gpu[^:]{0,90}?returning ze_result_success",
)

_IS_THERE_ONE = "run `lz-sdk doctor`, which says whether this machine has an Intel GPU"

DEVICE_SELECTOR = Problem(
    id="device-selector",
    summary="SYCL cannot read the value of ONEAPI_DEVICE_SELECTOR",
    fix=BySystem(
        linux="run `export ONEAPI_DEVICE_SELECTOR=level_zero:0`, or unset it",
        windows="set ONEAPI_DEVICE_SELECTOR to level_zero:0 with no quotes or spaces, or unset it",
    ),
    symptom="Incomplete selector!",
    signs=[phrase("incomplete selector!", "oneapi_device_selector parsing error")],
)


NO_DEVICE = Problem(
    id="no-device",
    summary="Level Zero sees no Intel GPU; the SDK is not to blame",
    fix=BySystem(
        linux=f"{_IS_THERE_ONE}, and why it is not seen; if its driver is missing, run {FIX}",
        windows=f"{_IS_THERE_ONE}; if it has, {WINDOWS_DRIVER}",
    ),
    symptom="Triton Error [ZE]: 0x78000001",
    signs=[
        Sign(
            "/dev/dri/",
            r"permission denied:'/dev/dri/|/dev/dri/\w+':? permission denied",
            given=(INTEL_GPU,),
            fix=JOIN_RENDER,
        ),
        Sign(
            "could not open device directory",
            "opendir failed: could not open device directory",
            summary="oneCCL cannot find the GPUs, because /dev/dri/by-path is missing",
            fix="give the container `-v /dev/dri/by-path:/dev/dri/by-path`",
        ),
        # The loader's trace. It tries several folders, and the NPU's driver too.
        Sign(
            "libze_intel_gpu.so.1 failed",
            r"load library of [\w/.-]{0,200}?libze_intel_gpu\.so\.1 failed",
            without=(_DRIVER_STARTED,),
            summary="the GPU driver's library, or one that it needs, did not load",
            fix=f"run {FIX}, which installs the driver if this machine has an Intel GPU",
        ),
        *ze_results.signs([ze_results.UNINITIALIZED]),
        phrase("no xpu devices are available", "failed to initialize xpu devices"),
        phrase("no device of requested type", "dpcpp devices should be greater than zero"),
        Sign("_error_uninitialized", r"\((pi|ur_result)_error_uninitialized\)"),
        # An XPU build of torch warns of this on any machine, and may then use another device.
        Sign("xpu device count is zero", "xpu device count is zero", without=(OTHER_GPU,)),
    ],
)


OPENCL_MISSING = Problem(
    id="opencl-missing",
    summary="oneDNN cannot use the GPU: OpenCL is missing or hidden, or torch or the driver is "
    "older than the GPU; the log does not say which",
    fix="run `lz-sdk doctor`, which checks each of these and tries a matrix product",
    symptom="xpu:0 RuntimeError: could not create an engine",
    signs=[phrase("could not create an engine", given=(INTEL_GPU,))],
)


OCLOC_MISSING = Problem(
    id="ocloc-missing",
    summary="Intel's offline kernel compiler is not on PATH",
    fix=BySystem(
        linux="install level-zero-sdk in this Python, which lets Inductor do without it; or "
        "install intel-ocloc, which older systems have in intel-opencl-icd",
        windows=WINDOWS_DRIVER,
    ),
    symptom="[Errno 2] No such file or directory: 'ocloc'",
    signs=[
        phrase("opencl backend not found and ocloc is not in path")._replace(
            summary="Triton needs OpenCL or ocloc to ask what the GPU can do, and finds neither",
            fix=BySystem(f"run {FIX}, which installs intel-opencl-icd", WINDOWS_DRIVER),
        ),
        Sign(
            "ocloc",
            r"\[errno 2\][^:]{0,50}:\x27ocloc\x27|ocloc: (command )?not found"
            r"|\x27ocloc(\.exe)?\x27 is not recognized|error: ocloc tool could not be found",
        ),
    ],
)


KERNEL_COMPILER_MISSING = Problem(
    id="kernel-compiler-missing",
    summary="the GPU driver cannot load its kernel compiler, IGC",
    fix=BySystem(f"run {FIX}, which installs libigc and libigdfcl", WINDOWS_DRIVER),
    symptom="L0 build module failed. Triton Error [ZE]: 0x70020000",
    signs=[
        # The code says only that some library is missing. In building a kernel, it is that one.
        Sign(
            "70020000|1879179264|dependency_unavailable",
            r"(l0 build|load_?binary|zemodulecreate|\[ze\]).{0,80}?"
            r"(?P<result>70020000|1879179264|ze_result_error_dependency_unavailable)",
        ),
        Sign("libigc.so|libigdfcl.so", r"libig(c|dfcl)\.so(\.\d+)?: cannot open"),
    ],
    explains=("driver-kernel",),
)


FORKED = Problem(
    id="forked-process",
    summary="a process was forked after its parent had begun to use the GPU",
    fix='call `torch.multiprocessing.set_start_method("spawn")` first; for vLLM run '
    "`export VLLM_WORKER_MULTIPROC_METHOD=spawn`",
    symptom="Cannot re-initialize XPU in forked subprocess",
    signs=[phrase("cannot re-initialize xpu in forked")],
)


GPU_SHARING = Problem(
    id="gpu-sharing",
    summary="one GPU's memory cannot be opened from another process or GPU",
    fix="look at the host's kernel and its GPU module, not at your own code: try a newer one; "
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
        )
    ],
    explains=("driver-kernel",),
)


DRIVER_FEATURE = Problem(
    id="driver-feature",
    summary="the GPU driver cannot answer a query that the program needs, such as free memory",
    fix="update the GPU driver; if it still cannot, as on some integrated GPUs and in WSL, "
    "have the program do without `torch.xpu.mem_get_info`",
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
    r"(?:(?!, line \d).){0,200}?"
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

DRIVER_KERNEL = Problem(
    id="driver-kernel",
    summary="the GPU driver refused a kernel or a call; the SDK is not to blame",
    fix=BySystem(
        linux="update the GPU driver's packages; for scratch space "
        "or memory, use a smaller block or batch",
        windows="run `lz-sdk doctor` to check for a known-bad driver, and try the newest one; for "
        "scratch space or memory, use a smaller block or batch",
    ),
    symptom="Triton Error [ZE]: 0x78000011",
    signs=[
        _NO_FLOAT64._replace(
            summary="this GPU has no float64; the SDK is not to blame",
            fix="use float32, or move that step to the CPU",
        ),
        _OUT_OF_MEMORY._replace(
            summary="the GPU ran out of memory or resources; the SDK is not to blame",
            fix="use a smaller batch, model or data type; if that does not help, update the driver",
        ),
        Sign("error [ze]", r"\[ze\]: 0x(?!78000001)(?P<result>7[0-9a-f]{7}|1)"),
        *ze_results.signs(
            [code for code in ze_results.NAMES if 1 < code != ze_results.UNINITIALIZED],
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
            "ocloc' failed", r"error: \x27ocloc\x27 failed with error code", without=(_RECOVERED,)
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


HELPER_LOAD = loading.HELPER_LOAD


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

DEVICE_CRASH = Problem(
    id="device-crash",
    summary="a query of the devices crashed or failed; the log does not say why",
    fix="run `lz-sdk doctor`, which asks the driver and torch in turn, in separate processes",
    symptom="Fatal Python error: Aborted. Current thread: "
    "File torch/xpu/__init__.py, line 6 in device_count",
    signs=[
        # The innermost frame of the thread that died comes first.
        Sign(
            _QUERY_FILES,
            r"(current thread|stack \(most recent)(?:(?!, line).){0,400}?"
            rf"(?P<show>{_QUERY_FRAME})",
            given=(Context("fatal", _DEATH),),
            unless=("*",),
        ),
        Sign(
            "core dumped|segmentation fault|0xc0000005",
            # zsh puts the job's and the process's number first.
            rf"(torch\.xpu\.{_QUERY}\(\w{{0,9}}\)\)?'|sycl-ls)"
            r"(terminate called.{0,300}?)?(\[\d\] \d+)?"
            r"(segmentation fault|(aborted|iot instruction|bus error|illegal instruction) \(core"
            r"|process finished with exit code -1073741819)",
            unless=("*",),
        ),
        Sign(*_FAILED_QUERY, unless=("*",)),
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
_RAISED = r"(error|exception|exception message|exception during processing ?!!!)'?:? "
# Portable programs mention torch.xpu on any machine, so that is no sign here.
_USES_INTELS = any_of(
    Context(
        "xpu",
        r"xpu:\d|\+xpu|xpu available: true|(device|type|backend|platform|using)[:=]?'xpu(?!,)",
    ),
    Context("intel", r"intel(\(r\))?(arc(?!h)|iris|graphics|data center gpu)"),
)
# Beside an integrated Intel GPU, or with an XPU build of torch, these make it NVIDIA's matter.
_NOT_INTELS = any_of(
    mention("geforce", "nvidia rtx", "quadro", "nvidia-smi", "radeon"),
    Context("xpu", r"xpu[._]?(is_)?available(\(\))?'?[:=]?false"),
)
_GOES_ON = mention("warn", "falling back", "fallback", "ignor", "skip", "continuing", "caught")
_CUDA_ERROR = Sign(
    f"{_WANTS_CUDA.keywords}|requires cuda|'cuda' backend",
    rf"{_RAISED}({_WANTS_CUDA.pattern}|[\w.]{{1,40}}? requires cuda"
    r"|could not run '[\w:.]{1,99}' with arguments from the 'cuda' backend)(?!\))",
    given=(_USES_INTELS,),
    without=(_NOT_INTELS,),
    unless=("torch-without-xpu",),
)
_NO_SUCH_DEVICE = Sign(
    "xpu",
    r"error:(?:(?!, line).){0,60}?("
    r"(invalid|unknown|unsupported|unrecognized) "
    r"(cuda|accelerator|(autocast)? device|choice)( name|_?type)?:? '(accelerator=|device=)?'xpu"
    r"|(device|accelerator)( type)? 'xpu' is not (supported|recog))",
    summary="the program, or its framework, does not know the device `xpu`",
    fix="take a release of it that supports Intel GPUs, or ask its makers for one",
)

PROGRAM_LACKS_XPU = Problem(
    id="program-lacks-xpu",
    summary="the program asks for CUDA on a machine that uses an Intel GPU",
    fix="run `lz-sdk doctor`, since a program that sees no Intel GPU may fall back to CUDA; if it "
    "passes, the program or plug-in in the traceback needs `xpu` where it has `cuda`",
    symptom="Device: xpu:0 AssertionError: Torch not compiled with CUDA enabled",
    signs=[
        _CUDA_ERROR._replace(given=(_USES_INTELS, TRACEBACK)),
        _CUDA_ERROR._replace(without=(_NOT_INTELS, _GOES_ON)),
        _NO_SUCH_DEVICE,
    ],
)
