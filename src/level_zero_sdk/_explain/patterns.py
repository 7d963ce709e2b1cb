"""Recognises what a log is about, and how compilers and linkers word their complaints.

Patterns are written as signs.py describes. White space is gone, so a short word also turns up
across two others: `index put` holds `xpu`. Each therefore comes with its punctuation in real use.
"""

from .signs import LONG_REACH, Context, Sign, any_of, mention

# Every build of torch lists XPU among its backends and its build flags, so the word is not enough.
_XPU = (
    r"xpu:\d|\+xpu|\x27xpu\x27|(torch|triton|c10)[-_./\\]xpu|[/\\]xpu[/\\_]"
    r"|platform[:=]?xpu|(device|config|type|backend|accelerator|on|using)[:=]?xpu(?![,:])"
    r"|xpu(device|platform|backend|outofmemory|available:true)"
)
NAMES_XPU = Context("xpu", _XPU)
INTEL_GPU = any_of(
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
TRACEBACK = mention("', line ")
# One of Triton's helpers, or the code that loads them.
HELPER = any_of(
    mention("spirv_utils", "arch_utils", "extension_utils", "__triton_launcher"),
    mention("compile_module_from_src", "backends/intel/driver.py", ".triton/cache"),
    mention("torchinductor_", "inductorerror", "backendcompilerfailed"),
)
# A helper that has just been built. No log shows this, but doctor and the note on an error know it.
NEW_HELPER = Context("a new helper", "(?!)")

NATIVE_PROGRAM = mention("symbol lookup error: ./", "error while loading shared libraries")
TORCH_IMPORT = mention("from torch._c import", "_load_global_deps")
INDUCTOR_ON_LINUX = mention("/torch/_inductor/")

# One of these is in a linker's complaint about a library, whatever its language.
_LINKER = "lnk1104|lnk1181|could not open|cannot find|unable to find|/ld:|/ld.|-ld:|ld:-l|ld.exe:"
NO_DRIVER_WRAPPER = "driver is not properly installed"  # Inductor's words for two problems.

# How the names of Level Zero's functions start.
FUNCTION = (
    "ze[lst]?(init|driver|device|context|command|kernel|module|mem|event|fence|image|sampler"
    "|physicalmem|virtualmem|fabric|rtas|metric|loader|tracer|getloader|setdriver|checkis"
    "|engine|power|frequency|temperature)"
)

HELPER_NAME = r"(spirv_utils|arch_utils|extension_utils|__triton_launcher)"
RUNTIME_SYMBOL = r"undefined symbol: (ur[a-z]{6}|_z[a-z]{1,4}(4sycl|2cl4sycl))"
NO_LIBSYCL = r"(?<!libraries:)libsycl\.so\.\d+: cannot open|error: libsycl\.so\.\d+:"


def missing_header(keywords: str, folder: str, name: str, given: tuple[Context, ...] = ()) -> Sign:
    """Make the sign of a missing header, as clang, gcc and MSVC report it.

    No gap in a pattern may cross another file's name.
    """
    path = f"({folder})?{name}"
    forms = (
        rf"{name}'(file not found|: no such file)",
        # In any language; in Chinese and Japanese the colons after the column are not ASCII.
        rf":\d+:\d+:([^:/]{{0,30}}:{path}:(?!\d+[:,])|[^:/]{{0,8}}{path}(?![:']))",
        rf"c1083[^.]{{0,70}}{name}",
    )
    return Sign(keywords, "|".join(forms), given=given)


def missing_library(keywords: str, name: str) -> Sign:
    """Make the sign of a missing library, as MSVC's linker, lld and GNU ld report it."""
    forms = (
        rf"(lnk1104|lnk1181|could not open)[^.]{{0,70}}{name}\.lib",
        rf"(cannot find|unable to find library|ld(\.\w{{3,4}})?:[^:/]{{0,30}})-l{name}",
    )
    return Sign(keywords, "|".join(forms), companions=_LINKER)


def undeclared(name: str) -> Context:
    """Recognise a name that no header declares, as compilers report it in any language."""
    forms = (
        rf"(undeclared (identifier|function)|unknown type name) '{name}",
        rf"no (member|type) named '({name}|\w{{1,60}}' in '(struct)?_?{name})",
        rf"error:( implicit declaration of function| incomplete type) '(struct)?_?{name}",
        rf"error: '(::)?(const)?(struct)?_?(?={name})\w{{1,90}}'(\{{aka[^}}]{{0,99}}\}})?"
        r"(was not declared|has not been declared|does not name a type|undeclared|has no member)",
        rf"(c2065|c3861):?'{name}|c2061[^.]{{0,40}}?{name}|c2039[^.]{{0,90}}?_{name}",
    )
    keywords = (
        "undeclared|unknown type name|no member|no type named|implicit declaration"
        "|incomplete type|was not declared|not been declared|not name a type"
        "|error c2065|error c3861|error c2061|error c2039"
    )
    return Context(keywords, "|".join(forms))


def unresolved(name: str) -> Sign:
    """Make the sign of a function that is in no library, as GNU ld, lld and MSVC report it."""
    forms = (
        rf"(undefined reference to|ld(\.lld)?: error: undefined symbol:) '(__imp_)?{name}",
        rf"lnk20(19|01)[^.]{{0,40}}?(__imp_)?{name}",
    )
    return Sign("undefined reference|undefined symbol|lnk2019|lnk2001", "|".join(forms))


def failed_command(keywords: str, start: str, argument: str, unless: tuple[str, ...] = ()) -> Sign:
    """Make the sign of a failed command that starts so, and has this argument.

    Triton 3.3 to 3.6 throw MSVC's output away, and the command line is all that is left.
    """
    inside = r"(?:(?!command'\[|\]'returned).){0,6000}"
    pattern = rf"command'\['{start}(?={inside}\]'returned non-zero){inside}?(?P<show>{argument})"
    return Sign(keywords, pattern, unless=unless, reach=LONG_REACH)


NO_SYCL_HEADER = missing_header("sycl.hpp", r"(sy)?cl[/\\]", r"sycl\.hpp")
NO_SYCL_LIBRARY = missing_library("-lsycl|sycl.lib|sycl7.lib|sycl8.lib|sycl9.lib", r"sycl\d?")
