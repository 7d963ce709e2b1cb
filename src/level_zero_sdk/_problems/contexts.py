"""What a log is about. Patterns are written as _logs/signs.py describes.

White space is gone, so a short word also turns up across two others: `index put` holds `xpu`, and
`busy client` holds `sycl`. Each therefore comes with the punctuation that it has in real use.
"""

from .._logs.signs import Context, any_of, mention

# Every build of torch lists XPU among its backends and its build flags, so the word is not enough.
_XPU = (
    r"xpu:\d|\+xpu|\x27xpu\x27|(torch|triton|c10)[-_./\\]xpu|[/\\]xpu[/\\_]"
    r"|platform[:=]?xpu|(device|config|type|backend|accelerator|on|using)[:=]?xpu(?![,:])"
    r"|xpu(device|platform|backend|outofmemory|available:true)"
)
INTEL_GPU = any_of(
    Context("xpu", _XPU),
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
OTHER_GPU = any_of(
    Context("cuda", r"cuda[:_ ]?\d|[-_./\\]cuda|libcuda|cuda(_utils|error|\.h)|\x27cuda\x27"),
    Context("rocm", "[+/]rocm"),
    mention("nvidia", "geforce", "radeon", "libcudnn", "+cu1", "_hip.dll"),
    mention("backends/amd", "backends\\amd", "hip_utils", "libamdhip"),
)
WINDOWS_LOG = any_of(
    Context(":\\", r"[a-z]:\\\w"),
    Context("error c|error lnk", r"error(c|lnk)\d{4}"),
    mention(".dll", "winerror", "site-packages\\"),
)
LINUX_LOG = any_of(
    Context(".so", r"\w\.so(\.\d|:|\x27)"),
    mention("site-packages/", "dist-packages/", "/home/", "/usr/bin/", "/usr/lib", "/usr/include"),
    mention("/dev/dri", "/tmp/", "core dumped"),
)
ON_CPU = Context("cpu", r"(device|using|running on)[:=]?'cpu")
TRACEBACK = mention("', line ")
# One of Triton's helpers, or the code that loads them.
HELPER = any_of(
    mention("spirv_utils", "arch_utils", "extension_utils", "__triton_launcher"),
    mention("compile_module_from_src", "backends/intel/driver.py", ".triton/cache"),
    mention("torchinductor_", "inductorerror", "backendcompilerfailed"),
)
# No log says so. doctor and the note on a failed build know it.
NEW_HELPER = Context("", "")


NATIVE_PROGRAM = mention("symbol lookup error: ./", "error while loading shared libraries")
TORCH_IMPORT = mention("from torch._c import", "_load_global_deps")
INDUCTOR_ON_LINUX = mention("/torch/_inductor/")
