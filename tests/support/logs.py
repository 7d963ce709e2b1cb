"""Composed failure logs: each cause's kinds, in the words of the tools that print them."""

FRAME = '  File "C:\\venv\\Lib\\site-packages\\triton\\backends\\intel\\driver.py", line 7, in f\n'
CL = r"C:\Program Files\VS\VC\Tools\MSVC\14.44\bin\Hostx64\x64\cl"
LONG = (
    "C:\\Users\\a\\AppData\\Local\\Temp\\torchinductor_a\\triton\\0\\" + "fused_add_" * 22 + ".json"
)
WRAPPER = "OSError: Intel GPU driver is not properly installed, please follow the instruction"


def failed(*command):
    return (
        f"subprocess.CalledProcessError: Command '{list(command)}' returned non-zero exit status 2."
    )


FAILURES = {
    "torch-dll": [
        'OSError: [WinError 126] 找不到指定的模块。 Error loading "C:\\v\\torch\\lib\\c10_xpu.dll" or one',
        "    from torch._C import *  # noqa: F403\nImportError: libsycl.so.8: cannot open shared object",
    ],
    "torch-without-xpu": ["AssertionError: Torch not compiled with XPU enabled"],
    "wrong-triton": [
        "ImportError: cannot import name 'intel' from 'triton._C.libtriton' (/v/libtriton.so)",
        "ModuleNotFoundError: No module named 'triton.backends.intel'",
        "ImportError: cannot import name 'triton_key' from 'triton.compiler.compiler'",
        "torch._inductor.exc.TritonMissing: Cannot find a working triton installation.",
    ],
    "oneapi-clash": [
        "OSError: /v/lib/libur_loader.so.0: version `LIBUR_LOADER_0.11' not found (required by x)",
        "OSError: /opt/lib/libsycl.so.8: undefined symbol: urBindlessImagesImageCopyExp",
        "a.h:16:10: fatal error: sycl/sycl.hpp: No such file or directory\n"
        + failed("g++", "-I/opt/intel/oneapi/compiler/latest/include"),
        "a.h(16): fatal error C1083: Cannot open include file: 'sycl/sycl.hpp': No such file\n"
        + failed(f"{CL}.EXE", r"/IC:\oneAPI\compiler/latest/include"),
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
        "LINK : fatal error LNK1181: cannot open input file 'ze_loader.lib'",
    ],
    "loader-missing": [
        "OSError: libze_loader.so.1: cannot open shared object file: No such file or directory",
        "ImportError: libze_loader.so.1: 无法打开共享对象文件",
        "FileNotFoundError: Could not find module 'ze_loader.dll' (or one of its dependencies).",
        "The code execution cannot proceed because ze_loader.dll was not found.",
        f'  File "/v/site-packages/torch/_inductor/cpp_builder.py", line 9\n{WRAPPER}',
    ],
    "loader-old": ["OSError: /c/spirv_utils.so: undefined symbol: zeInitDrivers"],
    "stale-cache": ["OSError: libsycl.so.8: cannot open shared object file: No such file"],
    "long-path": [
        f"FileNotFoundError: [Errno 2] No such file or directory: {LONG!r}",
        "FileNotFoundError: [WinError 206] 文件名或扩展名太长。",
    ],
    "no-device": [
        "RuntimeError: Triton Error [ZE]: 0x78000001",
        "zeInit failed with ZE_RESULT_ERROR_UNINITIALIZED",
        "RuntimeError: No XPU devices are available.",
        "UserWarning: XPU device count is zero!",
        "what():  No device of requested type available.",
        "PermissionError: [Errno 13] Permission denied: '/dev/dri/renderD128'",
        "RuntimeError: 0 active drivers ([]). There should only be one.",
    ],
    "ocloc-missing": ["FileNotFoundError: [Errno 2] No such file or directory: 'ocloc'"],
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
    ],
    "helper-load": [
        "AttributeError: 'TritonLauncher' object has no attribute 'shared_library'",
        "ImportError: DLL load failed while importing __triton_launcher: 找不到指定的模块。",
        "FileNotFoundError: Could not find module 'C:\\c\\K\\spirv_utils.pyd' (or one of its",
    ],
}

HEALTHY = [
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
]
