"""Recognizes what a log is about: which GPU, which operating system and what kind of program.

signs.py describes the patterns. They are matched without white space, so a short word can appear
across two others: `index put` contains `xpu`. So a short word is matched with its punctuation.
"""

from .signs import Context, join_contexts, mention

# Every torch lists XPU among its backends and its build flags, so the word is not enough.
_XPU = (
    r"xpu:\d|\+xpu|\x27xpu\x27|(torch|triton|c10)[-_./\\]xpu|[/\\]xpu[/\\_]"
    r"|platform[:=]?xpu|(device|config|type|backend|accelerator|on|using)[:=]?xpu(?![,:])"
    r"|xpu(device|platform|backend|outofmemory|available:true)"
)
NAMES_XPU = Context("xpu", _XPU)
INTEL_GPU = join_contexts(
    NAMES_XPU,
    Context("sycl", r"libsycl|sycl\d*\.(dll|lib|hpp)|sycl(::|[/\\]|\d|-ls)|[-_\[]f?sycl"),
    Context("intel(r)|intel arc|intel gpu", r"intel(\(r\))?(arc(?!h)|iris|uhd|graphics|gpu|data)"),
    Context("ipex", r"ipex[-_.]"),
    mention("level_zero", "level-zero", "ze_loader", "libze_intel", "ze_result_", "error [ze]"),
    mention("backends/intel", "backends\\intel", "backends.intel", "libtriton.intel"),
    mention("name 'intel'", "intel_extension_for", "intel-ext-pt", "oneapi_device", "libur_loader"),
    mention(
        "spirv_utils", "libigc.so", "libur_adapter", "libigdrcl", "intel-opencl", "oneapi/compiler"
    ),
)
OTHER_GPU = join_contexts(
    Context("cuda", r"cuda[:_ ]?\d|[-_./\\]cuda|libcuda|cuda(_utils|error|\.h)|\x27cuda\x27"),
    Context("rocm", "[+/]rocm"),
    mention("nvidia", "geforce", "radeon", "libcudnn", "+cu1", "_hip.dll"),
    mention("backends/amd", "backends\\amd", "hip_utils", "libamdhip"),
)
WINDOWS_LOG = join_contexts(
    Context(":\\", r"[a-z]:\\\w"),
    Context("error c|error lnk", r"error(c|lnk)\d{4}"),
    mention(".dll", "winerror", "site-packages\\"),
)
LINUX_LOG = join_contexts(
    Context(".so", r"\w\.so(\.\d|:|\x27)"),
    mention("site-packages/", "dist-packages/", "/home/", "/usr/bin/", "/usr/lib", "/usr/include"),
    mention("/dev/dri", "/tmp/", "core dumped"),
)
TRACEBACK = mention("', line ")
# One of Triton's helpers, or the code that loads them.
HELPER = join_contexts(
    mention("spirv_utils", "arch_utils", "extension_utils", "__triton_launcher"),
    mention("compile_module_from_src", "backends/intel/driver.py", ".triton/cache"),
    mention("torchinductor_", "inductorerror", "backendcompilerfailed"),
)
# A helper that has just been built. This never matches a log: the caller supplies it.
NEW_HELPER = Context("a new helper", "(?!)")

NATIVE_PROGRAM = mention("symbol lookup error: ./", "error while loading shared libraries")
TORCH_IMPORT = mention("from torch._c import", "_load_global_deps")
INDUCTOR_ON_LINUX = mention("/torch/_inductor/")

# Portable programs mention torch.xpu on any machine, so that does not count here.
USES_XPU = Context(
    "xpu",
    r"xpu:\d|(\+|%2b)xpu|xpu available: true|(device|type|backend|platform|using)[:=]?'xpu(?!,)"
    r"|from the 'xpu' backend|doesn't detect xpu on your machine",
)
USES_INTEL_GPU = join_contexts(
    USES_XPU, Context("intel", r"intel(\(r\))?(arc(?!h)|iris|graphics|data center gpu)")
)
XPU_UNAVAILABLE = Context("xpu", r"xpu[._]?(is_)?available(\(\))?'?[:=]?false")
# These show that the program does not use the Intel GPU, even if the log mentions one.
NOT_ON_INTEL_GPU = join_contexts(
    mention("geforce", "nvidia rtx", "quadro", "nvidia-smi", "radeon"), XPU_UNAVAILABLE
)
IN_PYTHON = join_contexts(
    mention("traceback (most", "importerror", "oserror", "site-packages", "dist-packages"),
    mention("+xpu", "pytorch", "python.exe", "bitsandbytes"),
    Context(".py", r"\.py(\x27|:\d)"),
)
