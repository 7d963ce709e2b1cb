"""Recognises what a whole program's log is about, beyond the contexts of a helper's build."""

from ..signs import Context, Sign, any_of, mention

# Portable programs mention torch.xpu on any machine, so that is no sign here.
USES_XPU = Context(
    "xpu",
    r"xpu:\d|(\+|%2b)xpu|xpu available: true|(device|type|backend|platform|using)[:=]?'xpu(?!,)"
    r"|from the 'xpu' backend|doesn't detect xpu on your machine",
)
USES_INTELS = any_of(
    USES_XPU, Context("intel", r"intel(\(r\))?(arc(?!h)|iris|graphics|data center gpu)")
)
XPU_UNAVAILABLE = Context("xpu", r"xpu[._]?(is_)?available(\(\))?'?[:=]?false")
# Beside an integrated Intel GPU, or with an XPU build of torch, these make it NVIDIA's matter.
NOT_INTELS = any_of(
    mention("geforce", "nvidia rtx", "quadro", "nvidia-smi", "radeon"), XPU_UNAVAILABLE
)
IN_PYTHON = any_of(
    mention("traceback (most", "importerror", "oserror", "site-packages", "dist-packages"),
    mention("+xpu", "pytorch", "python.exe", "bitsandbytes"),
    Context(".py", r"\.py(\x27|:\d)"),
)
# Within one traceback's last frame: any character, up to where another frame would start.
IN_THE_FRAME = r"(?:(?!, line \d).)"


def no_wheel(keywords: str, requirement: str) -> Sign:
    """Make the sign of a package that has no wheel for this Python or system."""
    version = r"[\d.*]{1,12}((a|b|rc|post|dev)\d{1,8})?(\+(xpu|cpu|git[\da-f]{1,40}))?"
    versions = rf"(\{{[^}}]{{0,99}}\}})?([=<>~!,]{{1,3}}{version}){{0,2}}"
    forms = (
        rf"{requirement}{versions}(@[^\x27]{{1,300}}?)?' can't be installed because",
        rf"{requirement}{versions} ha(s|ve) no (usable wheels|wheels (are available)? with a)",
        rf"{requirement}[\w.+%-]{{1,99}}?\.whl is not a supported wheel",
    )
    return Sign(keywords, "|".join(forms))


def not_found(keywords: str, requirement: str) -> Sign:
    """Make the sign of a requirement that no index has, as the installers report it."""
    forms = (
        rf"(no matching distribution found for|satisfies the requirement) {requirement}",
        rf"(there is no version of|there are no versions of|candidates for) {requirement}",
        rf"no candidate is found for '{requirement}",
        rf"not available from current channels: - {requirement}",
        rf"{requirement} was not found in the (package registry|provided package locations)",
        rf"depends on {requirement}[^,;]{{0,30}}? which doesn't match any versions",
        rf"no matching distributions available for your environment: {requirement}",
    )
    return Sign(keywords, "|".join(forms))
