"""Made-up logs: each way in which a known problem appears, and successful runs that look alike."""

from . import add_on_logs

FRAME = '  File "C:\\venv\\Lib\\site-packages\\triton\\backends\\intel\\driver.py", line 7, in f\n'
CL = r"C:\Program Files\VS\VC\Tools\MSVC\14.44\bin\Hostx64\x64\cl"
LONG = (
    "C:\\Users\\a\\AppData\\Local\\Temp\\torchinductor_a\\triton\\0\\" + "fused_add_" * 22 + ".json"
)
XPU = "torch 2.13.0+xpu\n"
CUDA = "torch 2.13.0+cu128 on NVIDIA GeForce RTX 4090\n"
BUILD = '  File "/v/site-packages/triton/backends/intel/driver.py", line 9, in compile_module_from_src\n'
WRAPPER = "OSError: Intel GPU driver is not properly installed, please follow the instruction"
OWN_FRAME = '  File "app.py", line 40, in start\n    lane = torch.cuda.Stream()\n'
NO_CUDA = "AssertionError: Torch not compiled with CUDA enabled"
NOT_ON_THE_INDEX = [
    "ERROR: No matching distribution found for triton-xpu==3.7.2",
    "ERROR: Could not find a version that satisfies the requirement pytorch-triton-xpu==3.4.0",
    "No solution found when resolving dependencies:\nBecause there is no version of triton-xpu==3.7.0 and torch==2.11.0+xpu depends on triton-xpu==3.7.0",
    "Because triton-xpu was not found in the package registry and you require it",
    "Because torch depends on triton-xpu (3.7.0) which doesn't match any versions",
]
NO_LANGUAGE = "AttributeError: module 'triton' has no attribute 'language'"
INDUCTOR = (
    '  File "C:\\v\\Lib\\site-packages\\torch\\_inductor\\runtime\\hints.py", line 6, in <module>\n'
)
NO_LINK = "libze_loader.so: cannot open shared object file: No such file or directory"
CCL_NO_LINK = f"|CCL_WARN| could not open the library: libze_loader.so, error: {NO_LINK}\n"
NO_PIDFD = "2026:11:02-09:00:01:(  7) |CCL_WARN| pidfd is not supported, fallbacks to drmfd exchange mode\n"
INTERRUPTED = 'Traceback (most recent call last):\n  File "ranks.py", line 9, in main\n    {}\nKeyboardInterrupt'
OLD_OCLOC = "RuntimeError: `ocloc` failed with error code 226\n`ocloc` stderr:\nInvalid option (arg 4): -o\nRepro command: ocloc compile"
WINERROR_127 = 'OSError: [WinError 127] The specified procedure could not be found. Error loading "C:\\v\\torch\\lib\\c10_xpu.dll" or one'


def failed(*command):
    return (
        f"subprocess.CalledProcessError: Command '{list(command)}' returned non-zero exit status 2."
    )


NO_DEBIAN_LOADER = (
    "OSError: /usr/lib/x86_64-linux-gnu/libze_loader.so.1: cannot open shared object file: "
    "No such file or directory"
)

FAILURES = {
    "addon-mismatch": add_on_logs.FAILURES,
    "cxx-runtime": [
        "OSError: /conda/lib/libstdc++.so.6: version `GLIBCXX_3.4.32' not found (required by /usr/lib/libze_loader.so.1)",
        BUILD + "ImportError: /conda/bin/../lib/libstdc++.so.6: version `CXXABI_1.3.15' not found",
        "ld: /usr/lib/libze_loader.so: undefined reference to `std::ios_base_library_init()@GLIBCXX_3.4.32'",
        XPU + "ImportError: /lib64/libstdc++.so.6: version `GLIBCXX_3.4.30' not found",
    ],
    "bad-setting": [
        "lz-sdk: LZ_SDK_OFFLINE='maybe' is not a valid value.",
        "lz-sdk: LZ_SDK_OFFLINE='maybe' is neither on nor off",  # From 0.5.0.
    ],
    "sdk-old": [
        "a.cpp:9:3: error: use of undeclared identifier 'zeInitDrivers'",
        "a.cpp:9:3: error: unknown type name 'ze_init_driver_type_desc_t'",
        "a.cpp:9:3: error: ‘ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC’ was not declared in this scope",
        "a.cpp:9:3: error: ‘ze_kernel_exp_binary_t’ does not name a type",
        "a.c:9:3: error: implicit declaration of function 'zeKernelGetBinaryExp'",
        "a.cpp(9): error C2065: 'ze_init_driver_type_desc_t': undeclared identifier",
        "a.cpp(9): error C3861: “zeInitDrivers”: 找不到标识符",
    ],
    "sycl-runtime": [
        "./llama-cli: error while loading shared libraries: libsycl.so.8: cannot open shared object file",
        "./ls-sycl-device: error while loading shared libraries: libsvml.so: cannot open shared object file",
        "failed to load libggml-sycl.so: libmkl_sycl_blas.so.5: cannot open shared object file",
        "The code execution cannot proceed because sycl8.dll was not found.",
        "$ ldd ./bin/llama-cli\n\tlinux-vdso.so.1 (0x00007ffc)\n\tlibsycl.so.8 => not found",
    ],
    "device-selector": [
        "what():  Incomplete selector!  Try 'level_zero:*' if all devices under the backend were meant",
        "ONEAPI_DEVICE_SELECTOR parsing error: Backend is required but missing",
    ],
    "opencl-missing": [XPU + "RuntimeError: could not create an engine"],
    "kernel-compiler-missing": [
        "L0 build module failed. Log: \nError during Intel loadBinary: Triton Error [ZE]: 0x70020000",
        "OSError: libigc.so.2: cannot open shared object file: No such file or directory",
    ],
    "forked-process": ["RuntimeError: Cannot re-initialize XPU in forked subprocess."],
    "triton-inactive": [
        XPU + "RuntimeError: 0 active drivers ([]). There should only be one.",
        "INFO Automatically detected platform xpu.\nTriton is installed but 0 active driver(s) found",
        XPU + "RuntimeError: Could not find an active GPU backend",
    ],
    "msvc-runtime": [
        'OSError: [WinError 1114] 动态链接库(DLL)初始化例程失败。 Error loading "C:\\v\\torch\\lib\\c10.dll" or',
        "    _load_dll_libraries()\nOSError: [WinError 1114] A dynamic link library (DLL) initialization",
        "Faulting application name: python.exe\nFaulting module name: MSVCP140.dll, version: 14.29.30153.0",
        "Anwendung: python.exe\nName des fehlerhaften Moduls: MSVCP140.dll, Version: 14.0.24215.1\nAusnahmecode: 0xc0000005",
        "Microsoft Visual C++ Redistributable is not installed, this may lead to the DLL load failure.",
    ],
    "ipex-retired": [
        "error: Distribution `intel-extension-for-pytorch==2.7.10+xpu @ registry+https://a.example/xpu` can't be installed because it doesn't have a source distribution or wheel",
        "Because intel-extension-for-pytorch==2.8.0 has no wheels with a matching Python ABI tag (e.g., `cp314`)",
        "Because all versions of intel-extension-for-pytorch have no wheels with a matching platform tag",
        "Because oneccl-bind-pt>=2.7.0,<=2.8.0 has no usable wheels and you require it",
        "ERROR: intel_extension_for_pytorch-2.8.0-cp312-cp312-manylinux_2_28_x86_64.whl is not a supported wheel on this platform.",
        "Unable to find installation candidates for intel-extension-for-pytorch (2.8.0)",
        "[CandidateNotFound]: No candidate is found for `intel-extension-for-pytorch` that matches the environment",
        "ERROR: No matching distribution found for oneccl_bind_pt==2.7.0",
        "ERROR: No matching distribution found for torch==2.5.1+cxx11.abi",
        "ERROR: HTTP error 403 while getting https://a.example/xpu/intel_extension_for_pytorch-2.7.10%2Bxpu.whl",
        "403 Client Error: Forbidden for url: https://a.example/ipex_stable/xpu/torch-2.5.1.whl",
        "Looking in indexes: https://pytorch-extension.intel.com/release-whl/stable/xpu/us/\nERROR: No matching distribution found for intel-extension-for-pytorch==2.8.10+xpu",
        "hint: An index URL (https://a.example/ipex-whl/xpu/) could not be queried due to a lack of valid authentication credentials (403 Forbidden).",
    ],
    "compiler-clang": [
        "RuntimeError: binary_ptr should not be NULL",
        'python: sycl_functions.h:82: create_module: Assertion `binary_ptr != nullptr && "binary_ptr should not be NULL"\' failed.',
        'Assertion failed: binary_ptr != nullptr && "binary_ptr should not be NULL", file a.h, line 9',
    ],
    "gpu-sharing": [
        NO_PIDFD * 2 + "^C" + INTERRUPTED.format("dist.barrier()"),
        NO_PIDFD + INTERRUPTED.format("torch.xpu.synchronize()"),
        NO_PIDFD + "^C\n$",
        NO_PIDFD + "Received Signals.SIGINT death signal, shutting down workers",
        NO_PIDFD + "Watchdog caught collective operation timeout: WorkXCCL(SeqNum=1)",
        NO_PIDFD + "Timeout (0:01:00)!\nThread 0x7f (most recent call first):",
        NO_PIDFD + "Process completed with exit code 124.",
        NO_PIDFD + "No available shared memory broadcast block found in 60 seconds.",
        "|CCL_ERROR| pidfd_getfd failed: fd: -1, errno: Operation not permitted",
        '  File "train.py", line 8, in step\n    dist.all_reduce(total)\nRuntimeError: level_zero backend failed with error: 45 (UR_RESULT_ERROR_INVALID_ARGUMENT)',
        "|CCL_ERROR| ze_call.cpp:43 do_call: ze error at zeMemOpenIpcHandle, code: ZE_RESULT_ERROR_INVALID_ARGUMENT",
        "zeMemOpenIpcHandle failed with 0x78000004\nRuntimeError: level_zero backend failed with error: 20 (UR_RESULT_ERROR_DEVICE_LOST)",
        "got ZE_RESULT_ERROR_INVALID_ARGUMENT from zeMemOpenIpcHandle",
        "zeMemOpenIpcHandle(context, device, handle, 0, &pointer) returned ZE_RESULT_ERROR_UNKNOWN",
    ],
    "driver-feature": [
        "RuntimeError: The device (Intel(R) Arc(TM) Graphics) doesn't support querying the available free memory.",
        "worker failed to start\nThe device (Arc) doesn't support querying the available free memory.",
        "what(): The device does not have the ext_intel_free_memory aspect",
    ],
    "device-crash": [
        "Segmentation fault\n#0 sycl::_V1::detail::PersistentDeviceCodeCache::getItemFromDisc",
        "+ export SYCL_CACHE_PERSISTENT=1\nSegmentation fault (core dumped)",
        'Fatal Python error: Segmentation fault\n\nCurrent thread 0x00007f (most recent call first):\n  File "/v/torch/xpu/__init__.py", line 62 in device_count',
        'Windows fatal exception: access violation\n\nCurrent thread 0x2a10 (most recent call first):\n  File "C:\\v\\torch\\xpu\\__init__.py", line 68 in is_available',
        'Fatal Python error: Aborted\n\nStack (most recent call first):\n  File "/v/torch/xpu/__init__.py", line 62 in device_count',
        ">>> torch.xpu.device_count()\nProcess finished with exit code -1073741819 (0xC0000005)",
        '$ python -c "import torch; print(torch.xpu.is_available())"\nSegmentation fault (core dumped)',
        '% python -c "import torch; print(torch.xpu.device_count())"\n[1]    4123 segmentation fault (core dumped)  python -c',
        ">>> torch.xpu.is_available()\nBus error (core dumped)",
        'Fatal Python error: Segmentation fault\n\nCurrent thread 0x7f (most recent call first):\n  File "/v/torch/xpu/__init__.py", line 275 in get_device_properties',
        ">>> torch.xpu.get_device_name(0)\nterminate called after throwing an instance of 'sycl::_V1::exception'\n  what():  UR error\nAborted (core dumped)",
        '  File "/v/torch/xpu/__init__.py", line 60, in device_count\nRuntimeError: Native API failed. Native API returns: -1',
        "$ sycl-ls\nSegmentation fault (core dumped)",
        "    print(torch.xpu.device_count())\n          ^^^^^^^^^\nRuntimeError: Native API failed. Native API returns: 4 (UR_RESULT_ERROR_INVALID_VALUE)",
        "    return torch._C._xpu_getDeviceCount()\nRuntimeError: level_zero backend failed with error: 2147483646 (UR_RESULT_ERROR_UNKNOWN)",
        "    torch._C._xpu_init()\nRuntimeError: level_zero backend failed with error: 38 (UR_RESULT_ERROR_OUT_OF_HOST_MEMORY)",
    ],
    "program-lacks-xpu": [
        XPU + OWN_FRAME + NO_CUDA,
        "Intel(R) Arc(TM) A580 Graphics\nWARNING: slow disk\n" + OWN_FRAME + NO_CUDA,
        "Device: xpu:0\n!!! Exception during processing !!! Torch not compiled with CUDA enabled",
        "Intel(R) Arc(TM) B580\nRuntimeError: Found no NVIDIA driver on your system. Please check",
        XPU + "RuntimeError: Attempting to deserialize object on a CUDA device but it is not there",
        XPU + "AttributeError: module 'torch._C' has no attribute '_cuda_resetPeakMemoryStats'",
        XPU + "MisconfigurationException: No supported gpu backend found!",
        "ValueError: Expected a cuda device, but got: xpu:0",
        XPU + "RuntimeError: torch.cuda.Stream requires CUDA support",
        XPU
        + "NotImplementedError: Could not run 'aten::empty' with arguments from the 'CUDA' backend",
        "RuntimeError: User specified an unsupported autocast device_type 'xpu'",
        "ValueError: You selected an invalid accelerator name: `accelerator='xpu'`. Available names",
        "ValueError: Invalid CUDA 'device=xpu' requested.",
        "train.py: error: argument --device: invalid choice: 'xpu' (choose from 'cpu', 'cuda')",
        XPU + "Error occurred when executing Upscale:\n\nTorch not compiled with CUDA enabled",
        XPU
        + "- **Node Type:** Upscale\n- **Exception Message:** No CUDA GPUs are available\n## Logs\nWARNING: slow disk",
        "NotImplementedError: Device type xpu is not supported",
    ],
    "torch-dll": [
        WINERROR_127,
        'OSError: [WinError 126] 找不到指定的模块。 Error loading "C:\\v\\torch\\lib\\c10_xpu.dll" or one',
        "    from torch._C import *  # noqa: F403\nImportError: libsycl.so.8: cannot open shared object",
    ],
    "torch-without-xpu": [
        XPU + "ERROR: No matching distribution found for intel-sycl-rt==2025.3.2",
        XPU
        + "ERROR: Could not find a version that satisfies the requirement mkl==2025.3.0 (from torch) (from versions: none)",
        "ERROR: No matching distribution found for torch==2.11.0+xpu",
        "AssertionError: Torch not compiled with XPU enabled",
    ],
    "wrong-triton": [
        "ImportError: cannot import name 'intel' from 'triton._C.libtriton' (/v/libtriton.so)",
        "ModuleNotFoundError: No module named 'triton.backends.intel'",
        "ImportError: cannot import name 'triton_key' from 'triton.compiler.compiler'",
        "torch._inductor.exc.TritonMissing: Cannot find a working triton installation.",
        XPU + "ModuleNotFoundError: No module named 'triton'",
        BUILD + "ModuleNotFoundError: No module named 'numpy'",
        "torch 2.11.0+xpu requires triton-xpu==3.7.0, but you have triton-xpu 3.6.0 which is incompatible.",
        'torch 2.8.0+xpu requires pytorch-triton-xpu==3.4.0; platform_machine == "x86_64", which is not installed.',
        "torch 2.11.0+xpu has requirement triton-xpu==3.7.0, but you have triton-xpu 3.6.0.",
        *NOT_ON_THE_INDEX,
        "Looking in indexes: https://download.pytorch.org/whl/xpu\n" + NOT_ON_THE_INDEX[0],
        "The conflict is caused by:\n    The user requested triton-xpu==3.6.0\n    torch 2.11.0+xpu depends on triton-xpu==3.7.0",
        "error: No solution found when resolving dependencies\n  cause: Because torch<=2.11.0+xpu depends on triton-xpu==3.7.0 and you require",
        "The package `torch` requires `triton-xpu==3.7.0`, but `3.6.0` is installed",
        XPU + "Detected no triton, on systems without Triton certain kernels will not work",
        XPU + NO_LANGUAGE,
        "Intel(R) Arc(TM) B580\nAttributeError: module 'triton' has no attribute 'jit'",
        XPU
        + add_on_logs.raised(
            "fastnorm",
            "import triton.language",
            "ModuleNotFoundError: No module named 'triton.language'",
        ),
        XPU
        + add_on_logs.raised(
            "fastnorm",
            "from triton import Config",
            "ImportError: cannot import name 'Config' from 'triton' (unknown location)",
        ),
        XPU + "ModuleNotFoundError: No module named 'triton.backends.compiler'",
        XPU
        + add_on_logs.wrapped(
            "transformers.trainer", "module 'triton' has no attribute '__version__'"
        ),
        XPU
        + INDUCTOR
        + "ImportError: cannot import name 'AttrsDescriptor' from 'triton.compiler.compiler'",
        INDUCTOR + f"ImportError: {add_on_logs.NO_BACKEND_NAME}",
    ],
    "oneapi-clash": [
        "OSError: /v/lib/libur_loader.so.0: version `LIBUR_LOADER_0.11' not found (required by x)",
        "OSError: /opt/lib/libsycl.so.8: undefined symbol: urBindlessImagesImageCopyExp",
        "a.h:16:10: fatal error: sycl/sycl.hpp: No such file or directory\n"
        + failed("g++", "-I/opt/intel/oneapi/compiler/latest/include"),
        "a.h(16): fatal error C1083: Cannot open include file: 'sycl/sycl.hpp': No such file\n"
        + failed(f"{CL}.EXE", r"/IC:\oneAPI\compiler/latest/include"),
        "terminate called after throwing 'sycl::exception'\n  what():  Backends mismatch",
        BUILD
        + "/usr/bin/ld: cannot find -lsycl\n"
        + failed("g++", "-L/opt/intel/oneapi/compiler/latest/lib"),
    ],
    "code-page": [
        FRAME + "UnicodeDecodeError: 'cp932' codec can't decode byte 0x94 in position 9",
        "  File \"/v/torch/_inductor/a.py\", line 1\nUnicodeDecodeError: 'cp950' codec can't decode",
        "UnicodeDecodeError: 'gbk' codec can't decode byte 0x94 in position 18726",
    ],
    "no-compiler": [
        "InductorError: RuntimeError: Failed to find C compiler. Please specify via CC",
        "RuntimeError: Failed to find C++ compiler. Please specify via CXX environment variable.",
        "InvalidCxxCompiler: No working C++ compiler found in torch._inductor.config.cpp.cxx",
        "RuntimeError: Compiler: cl is not found.",
    ],
    "compiler-flags": [
        "cl : Command line error D8021 : invalid numeric argument '/Wno-psabi'",
        "cl: 命令行 error D8021 :无效的数值参数“/Wno-psabi”",
        failed(f"{CL}.exe", "main.cpp", "-O3", "-shared", "-Wno-psabi", r"-IC:\sdk\include"),
        failed("cl", "main.cpp", "-O3", "-shared", "-Wno-psabi"),
    ],
    "msvc-environment": [
        "main.cpp(9): fatal error C1034: cstddef: no include path set",
        'main.cpp(9): fatal error C1083: Datei (Include) kann nicht geöffnet werden: "cstddef": No',
        "Python.h(12): fatal error C1083: Cannot open include file: 'stdlib.h': No such file",
        "LINK : fatal error LNK1104: cannot open file 'msvcprt.lib'",
        "main.obj : fatal error LNK1112: module machine type 'x86' conflicts with 'x64'",
        "icpx: warning: unable to find a Visual Studio installation; try a developer prompt",
        failed(CL.replace("x64", "x86") + ".EXE", "/nologo", r"/IC:\sdk\include"),
    ],
    "msvc-language": [
        "RuntimeError: Torch.compile() is only support MSVC with English language pack"
    ],
    "sycl-headers": [
        "AssertionError: sycl headers not found, please install `icpx` compiler",
        "a.h:16:10: fatal error: 'sycl/sycl.hpp' file not found",
        "/v/include/sycl/detail/cl.h:25:10: fatal error: CL/cl.h: No such file or directory",
        XPU + "cl.h(25): fatal error C1083: Cannot open include file: 'CL/cl_ext.h': No such file",
        BUILD + "LINK : fatal error LNK1181: cannot open input file 'sycl8.lib'",
    ],
    "sdk-missing": [
        "a.h:15:10: fatal error: 'level_zero/ze_api.h' file not found",
        "a.h:15:10: fatal error: level_zero/ze_api.h: No such file or directory",
        "a.h:15:10: schwerwiegender Fehler: level_zero/ze_api.h: Datei oder Verzeichnis nicht gefunden",
        "a.h:15:10: 致命错误：level_zero/ze_api.h：没有那个文件或目录\n   15 | #include",
        "a.h:15:10: 致命错误：level_zero/ze_api.h：没有那个文件或目录\n编译中断。\nTraceback",
        "main.cpp(16): fatal error C1083: include ファイルを開けません。'level_zero/ze_api.h':No such",
        failed(f"{CL}.EXE", "/nologo", "/I/usr/local\\include", "/link", "ze_loader.lib"),
        failed("icpx.EXE", "-O3", "-Wno-psabi", "-I/usr/local\\include"),
        failed(f"{CL}.EXE", "/nologo", "/Iinclude", "/link", "/LIBPATH:lib"),
        FRAME + WRAPPER,
        "a.cpp:2:10: fatal error: level_zero/loader/ze_loader.h: No such file or directory",
        "CMake Error at FindPackageHandleStandardArgs.cmake:230 (message):\n  Could NOT find LevelZero (missing: LevelZero_INCLUDE_DIR)",
        "CMake Error at CMakeLists.txt:4 (find_path):\n  Could not find ZE_INCLUDE_DIR using the following files:\n  level_zero/ze_api.h",
    ],
    "python-dev-files": [
        "main.cpp:21:10: fatal error: Python.h: No such file or directory",
        "LINK : fatal error LNK1104: 无法打开文件“python312.lib”",
        "main.cpp(21): fatal error C1083: Cannot open include file: 'Python.h': No such file\n"
        + failed(f"{CL}.EXE", "/I/usr/local\\include"),
    ],
    "loader-link": [
        "/usr/bin/ld: cannot find -lze_loader: No such file or directory",
        "/usr/bin/ld: -lze_loader kann nicht gefunden werden",
        "ld.lld: error: unable to find library -lze_loader",
        "CMake Error at CMakeLists.txt:5 (find_library):\n  Could not find ZE_LOADER using the following names: ze_loader",
        "LINK : fatal error LNK1181: cannot open input file 'ze_loader.lib'",
        "main.cpp:(.text+0x9): undefined reference to `zeInit'",
        "main.obj : error LNK2019: unresolved external symbol __imp_zeDriverGet referenced in function main",
        f"RuntimeError: Error in dlopen: {NO_LINK}",
        "OSError: libze_loader.so: 无法打开共享对象文件",
        XPU + CCL_NO_LINK + OWN_FRAME + "RuntimeError: oneCCL: ze_data was not initialized",
    ],
    "loader-missing": [
        "OSError: libze_loader.so.1: cannot open shared object file: No such file or directory",
        "ImportError: libze_loader.so.1: 无法打开共享对象文件",
        "FileNotFoundError: Could not find module 'ze_loader.dll' (or one of its dependencies).",
        "The code execution cannot proceed because ze_loader.dll was not found.",
        f'  File "/v/site-packages/torch/_inductor/cpp_builder.py", line 9\n{WRAPPER}',
    ],
    "loader-path": [
        f'  File "/v/site-packages/pyzes.py", line 123, in <module>\n{NO_DEBIAN_LOADER}',
        NO_DEBIAN_LOADER,
        "OSError: /opt/level-zero/lib/libze_loader.so.1: cannot open shared object file",
    ],
    "loader-old": [
        "OSError: /c/spirv_utils.so: undefined symbol: zeInitDrivers",
        "AttributeError: /usr/lib/x86_64-linux-gnu/libze_loader.so.1: undefined symbol: zesInit",
        "The procedure entry point zeInitDrivers could not be located in the dynamic link library",
        "main.cpp:(.text+0x9): undefined reference to `zeInitDrivers'",
    ],
    "stale-cache": [
        "OSError: libsycl.so.8: cannot open shared object file: No such file",
        BUILD + "OSError: libsycl.so.7: cannot open shared object file: No such file",
        "OSError: /h/.triton/cache/K/extension_utils_impl.so: undefined symbol: _ZN4sycl3_V16deviceC1Ev",
    ],
    "long-path": [
        f"FileNotFoundError: [Errno 2] No such file or directory: {LONG!r}",
        "FileNotFoundError: [WinError 206] 文件名或扩展名太长。",
    ],
    "no-device": [
        "WARNING: Small BAR detected for device 0000:03:00.0\nNumber of platforms 0",
        "RuntimeError: Triton Error [ZE]: 0x78000001",
        "zeInit failed with ZE_RESULT_ERROR_UNINITIALIZED",
        "RuntimeError: No XPU devices are available.",
        "UserWarning: XPU device count is zero!",
        "what():  No device of requested type available.",
        XPU + "PermissionError: [Errno 13] Permission denied: '/dev/dri/renderD128'",
        "CCL_ERROR| ze_fd_manager.cpp:143 init_device_fds: opendir failed: could not open device directory",
        "Native API failed. Native API returns: 37 (UR_RESULT_ERROR_UNINITIALIZED)",
        "zeInit returned 2013265921",
        "ZE_LOADER_DEBUG_TRACE:Load Library of libze_intel_gpu.so.1 failed with libigdgmm.so.12: cannot open",
    ],
    "ocloc-missing": [
        "FileNotFoundError: [Errno 2] No such file or directory: 'ocloc'",
        "RuntimeError: OpenCL backend not found and ocloc is not in PATH",
        "sh: 1: ocloc: not found",
        OLD_OCLOC,
    ],
    "driver-kernel": [
        "RuntimeError: Triton Error [ZE]: 0x78000011",
        "RuntimeError: Triton Error [ZE]: 0x7fabcdef",
        "L0 build module failed with code 1879048196",
        "IntelGPUError: Error during Intel load_binary: ZE_RESULT_ERROR_MODULE_BUILD_FAILURE",
        "InvalidModule: input SPIR-V module uses unknown extension 'SPV_INTEL_predicated_io'",
        "error: Double type is not supported on this platform.",
        "RuntimeError: Required aspect fp64 is not supported on the device",
        "error: total scratch space exceeds HW supported limit for kernel triton_",
        "IGC: Internal Compiler Error: Segmentation violation",
        "RuntimeError: level_zero backend failed with error: 20 (UR_RESULT_ERROR_DEVICE_LOST)",
        "torch.OutOfMemoryError: XPU out of memory. Tried to allocate 2.00 GiB",
        XPU + "InvalidModule: input SPIR-V module uses unknown extension 'SPV_KHR_bfloat16'",
        "RuntimeError: `ocloc` failed with error code 245",
        "RuntimeError: The program was built for 1 devices",
        "Abort was called at 288 line in file:",
        "calling torch.xpu.device_count()\n"
        + OWN_FRAME
        + "RuntimeError: backend failed with error: 20 (UR_RESULT_ERROR_DEVICE_LOST)",
    ],
    "helper-load": [
        "AttributeError: 'TritonLauncher' object has no attribute 'shared_library'",
        "ImportError: DLL load failed while importing __triton_launcher: 找不到指定的模块。",
        "FileNotFoundError: Could not find module 'C:\\c\\K\\spirv_utils.pyd' (or one of its",
        BUILD + "OSError: [WinError 127] The specified procedure could not be found",
        "ImportError: DLL load failed while importing extension_utils_impl: The specified module",
    ],
}

HEALTHY = [
    *add_on_logs.HEALTHY,
    "",
    "g++ main.cpp -O3 -Wno-psabi -lze_loader -I/usr/local/include -o spirv_utils.so",
    f"{CL}.EXE /nologo /I/usr/local\\include /link ze_loader.lib python312.lib",
    "In file included from main.cpp:3:\n/sdk/include/level_zero/ze_api.h:15:3: warning: unused",
    "    inlined from f() at main.cpp:290:40:\nlevel_zero/ze_api.h:15:3: note: declared here",
    "   15 | #include <level_zero/ze_api.h>\n   16 | #include <Python.h>",
    "a.cpp:3:1: warning: ze_api.h is deprecated",
    "-- Looking for level_zero/ze_api.h - found\n-- Found /usr/lib/libze_loader.so.1",
    "\tlibze_loader.so.1 => /usr/lib/libze_loader.so.1\n\tlibsycl.so.8 => /v/lib/libsycl.so.8",
    "a.c:3:1: warning: enumeration value 'ZE_RESULT_ERROR_UNKNOWN' not handled in switch",
    "   42 |     case ZE_RESULT_ERROR_DEVICE_LOST: return 1;",
    "zeInit returned ZE_RESULT_SUCCESS (0x0); tensor at 0x78000011, commit d8021c1034",
    "a.cpp(1): fatal error C1083: Cannot open include file: 'mine.h': No\nNote: including ze_api.h",
    "a.cpp(1): fatal error C1083: Cannot open include file: 'my_io.h': No such file",
    failed("git", "pull") + "\ncl /I/usr/local\\include",
    f"FileNotFoundError: [Errno 2] No such file or directory: {LONG[:150]!r}",
    "  File \"mine.py\", line 3\nUnicodeDecodeError: 'gbk' codec can't decode byte 0x80",
    "ImportError: libfoo.so: undefined symbol: zero_grad",
    # Numbers that nothing reports as a result.
    XPU + "epoch 3 loss 0.412 recall 0.78000003 precision 0.70000005 tokens 2013265921",
    XPU + "<Tensor object at 0x78000011>, mapped at 0x70000002, error 0.78000001",
    "optimize init: 78000001 parameters",
    "[level_zero:gpu][level_zero:0] Intel(R) Arc(TM) B580 Graphics 20.1.0 [1.6.33276]",
    # pip.
    "Collecting triton-xpu==3.7.2\nSuccessfully installed intel-sycl-rt-2025.3.2 numpy-2.3.1",
    # Other vendors, and logs that name none.
    CUDA + "RuntimeError: 0 active drivers ([]). There should only be one.",
    CUDA + "ModuleNotFoundError: No module named 'triton'",
    CUDA + "RuntimeError: Failed to find C compiler. Please specify via CC",
    CUDA + "cuda_utils.c:5:10: fatal error: Python.h: No such file or directory",
    CUDA + "UserWarning: XPU device count is zero!",
    CUDA + "USE_XPU=OFF, backends: [CPU, CUDA, XPU, Meta]\nRuntimeError: 0 active drivers ([]).",
    'OSError: [WinError 126] Error loading "C:\\v\\torch\\lib\\c10_cuda.dll" or one of its',
    "torch 2.9.0+rocm6.4\nPermissionError: [Errno 13] Permission denied: '/dev/dri/renderD128'",
    "RuntimeError: 0 active drivers ([]). There should only be one.",
    "ImportError: /conda/lib/libstdc++.so.6: version `GLIBCXX_3.4.29' not found (required by scipy)",
    "index put on a busy client\nRuntimeError: could not create an engine",
    "ModuleNotFoundError: No module named 'numpy'",
    "./tool: error while loading shared libraries: libsvml.so: cannot open shared object file",
    # Warnings after which a program on an Intel GPU continues.
    XPU + "Triton is not available, so some optimizations are off: No module named 'triton'",
    XPU + "Warning: device 'architecture' not recognized: 21479031808",
    XPU + "libur_adapter_cuda.so.0: cannot open shared object file: No such file or directory",
    "hwloc/levelzero: Failed to initialize in zeInit(): 0x78000001",
    "zesInit failed with 0x78000003; Sysman is not available",
    "L0 build module failed: 0x70000004\nIGC: Internal Compiler Error\nrecovered by retrying with large GRF",
    "-- Could NOT find LevelZero (missing: LevelZero_LIBRARY)\n-- Build files have been written",
    XPU
    + "UserWarning: The device doesn't support querying the available free memory; using the total",
    XPU + "using cpu\nDetected no triton, on systems without Triton certain kernels will not work",
    "Load Library of /opt/libze_intel_gpu.so.1 failed with it is absent\ninit driver libze_intel_gpu.so.1 zeInit(GPU_ONLY) returning ZE_RESULT_SUCCESS",
    "ZE_LOADER_DEBUG_TRACE:Load Library of libze_intel_vpu.so.1 failed with libze_intel_vpu.so.1: cannot open",
    "zeMemOpenIpcHandle(context, device) returned ZE_RESULT_SUCCESS\ntest_io failed",
    # Look-alikes of what stops a program before Triton.
    "Detected no triton, on systems without Triton certain kernels will not work",
    CUDA + "Detected no triton, on systems without Triton certain kernels will not work",
    "python.exe\nFaulting module name: MSVCP140.dll, version: 14.44.35211.0\nException code: 0xc0000005",
    "game.exe\nFaulting module name: MSVCP140.dll, version: 14.29.30153.0",
    XPU + "loaded MSVCP140.dll, version: 14.29.30153.0",
    'OSError: [WinError 1114] A DLL initialization routine failed. Error loading "C:\\v\\onnx.dll"',
    "Collecting triton-xpu==3.7.2 (from torch==2.13.0+xpu)\nscipy 1.0 requires numpy<2, but you have numpy 2.3",
    "Downloading https://a.example/ipex_stable/intel_extension_for_pytorch-2.7.10.whl (403 MB)",
    "ERROR: HTTP error 403 while getting https://a.example/six-1.0.whl\nCollecting intel-extension-for-pytorch",
    '   82 |   assert(binary_ptr != nullptr && "binary_ptr should not be NULL");',
    'Fatal Python error: Aborted\n\nCurrent thread 0x7f (most recent call first):\n  File "a.py", line 1 in f\n  File "/v/torch/xpu/__init__.py", line 62 in device_count',
    ">>> torch.xpu.device_count()\n1\nSegmentation fault (core dumped)",
    "The conflict is caused by:\n    torch 2.7.0+cu126 depends on triton==3.3.0",
    "Note that torch 2.11.0+xpu depends on triton-xpu, which pip installs with it.",
    "Using https://a.example/ipex-whl/xpu/\nhint: An index URL (https://b.example/simple) could not be queried (403 Forbidden).",
    # CUDA's errors, where no Intel GPU is in use or the program continues.
    OWN_FRAME + NO_CUDA,
    "Intel(R) UHD Graphics, NVIDIA GeForce RTX 4060\n" + OWN_FRAME + NO_CUDA,
    "torch.xpu.is_available(): False\n" + OWN_FRAME + NO_CUDA,
    XPU + "WARNING: the monitor is off (Torch not compiled with CUDA enabled)",
    XPU + f"WARNING: the monitor is off: {NO_CUDA}",
    XPU + f"the monitor is off ({NO_CUDA})",
    XPU + f"INFO caught {NO_CUDA}, so xpu is used",
    f"{OWN_FRAME}    if torch.xpu.is_available(): pass\n{NO_CUDA}",
    XPU + "UserWarning: User provided device_type of 'cuda', but CUDA is not available. Disabling",
    XPU + "Warning: unknown device xpu, so the defaults apply",
    # A broken Triton that is another vendor's, or that is the user's own file, or not needed.
    CUDA + NO_LANGUAGE,
    "torch 2.9.1+rocm6.4\nIntel(R) UHD Graphics\n" + NO_LANGUAGE,
    NO_LANGUAGE,
    XPU
    + NO_LANGUAGE
    + " (consider renaming '/app/triton.py' if it has the same name as a library)",
    XPU + "ModuleNotFoundError: No module named 'triton.language'; 'triton' is not a package",
    XPU + f"WARNING: fused kernels are off: {NO_LANGUAGE}",
    # oneCCL's warnings in runs that work, or that stop for another reason.
    XPU + NO_PIDFD,
    XPU + NO_PIDFD + "step 10 loss 0.3\n^C" + INTERRUPTED.format("dist.all_reduce(total)"),
    XPU + NO_PIDFD + "^C" + INTERRUPTED.format("time.sleep(60)"),
    XPU + NO_PIDFD + "ReadTimeout: HTTPSConnectionPool(host='a.example'): Read timed out.",
    XPU + "^C" + INTERRUPTED.format("dist.all_reduce(total)"),
    CUDA + "RuntimeError: pidfd_getfd failed with errno 1: Operation not permitted",
    CCL_NO_LINK + "epoch 1 on cpu, loss 0.3",
    # Another package has no wheel, and another option is invalid.
    " + intel-extension-for-pytorch==2.8.0\nerror: Distribution `av==9.0 @ registry+https://a.example` can't be installed because it has no wheel",
    "Because intel-extension-for-pytorch==2.8.0 depends on psutil and psutil==5.0 has no wheels with a matching platform tag",
    "ocloc compile -file a.spv\nInvalid option (arg 5): -options=x",
    # Queries that worked.
    XPU + "torch.xpu.get_device_properties(0)\n_XpuDeviceProperties(name='Intel(R) Arc(TM) B50')",
    "    torch.xpu.get_device_name(3)\nRuntimeError: The device index is out of range",
    # This package's own messages.
    "level-zero-sdk: downloading level-zero-win-sdk-1.28.2.zip",
    "level-zero-sdk: repaired stale-cache: built spirv_utils again",
    # Newer headers would not help: none was included, or the name is in no release.
    "a.cpp:1:1: error: unknown type name 'ze_result_t'\na.cpp:2:1: error: use of undeclared identifier 'zeInitDrivers'",
    "a.cpp:1:1: error: unknown type name 'ze_intel_device_module_dp_exp_properties_t'",
    "a.cpp:1:1: error: use of undeclared identifier 'resize_kernel'",
]
