"""Patterns that several problems share, and the error messages of compilers and linkers."""

from ..signs import LONG_REACH, Context, Sign

# Any character of a traceback's frame, up to where the next frame would start.
IN_THE_FRAME = r"(?:(?!, line \d).)"
# A linker's error about a library contains one of these, in any language.
_LINKER = "lnk1104|lnk1181|could not open|cannot find|unable to find|/ld:|/ld.|-ld:|ld:-l|ld.exe:"
NO_DRIVER_WRAPPER = "driver is not properly installed"  # Inductor prints this for two problems.

# How the names of Level Zero's functions start.
FUNCTION = (
    "ze[lst]?(init|driver|device|context|command|kernel|module|mem|event|fence|image|sampler"
    "|physicalmem|virtualmem|fabric|rtas|metric|loader|tracer|getloader|setdriver|checkis"
    "|engine|power|frequency|temperature)"
)

HELPER_NAME = r"(spirv_utils|arch_utils|extension_utils|__triton_launcher)"
RUNTIME_SYMBOL = r"undefined symbol: (ur[a-z]{6}|_z[a-z]{1,4}(4sycl|2cl4sycl))"
NO_LIBSYCL = r"(?<!libraries:)libsycl\.so\.\d+: cannot open|error: libsycl\.so\.\d+:"


def match_missing_header(
    keywords: str, folder: str, name: str, given: tuple[Context, ...] = ()
) -> Sign:
    """Create a sign that matches the "header not found" error of clang, gcc and MSVC.

    `folder` and `name` are patterns for the header's path. The gaps in the patterns exclude `.` or
    `/`, so that an error about another file does not match.
    """
    path = f"({folder})?{name}"
    forms = (
        rf"{name}'(file not found|: no such file)",
        # In any language; in Chinese and Japanese the colons after the column are not ASCII.
        rf":\d+:\d+:([^:/]{{0,30}}:{path}:(?!\d+[:,])|[^:/]{{0,8}}{path}(?![:']))",
        rf"c1083[^.]{{0,70}}{name}",
    )
    return Sign(keywords, "|".join(forms), given=given)


def match_missing_library(keywords: str, name: str) -> Sign:
    """Create a sign that matches a linker's error that the library `name` was not found."""
    forms = (
        rf"(lnk1104|lnk1181|could not open)[^.]{{0,70}}{name}\.lib",
        rf"(cannot find|unable to find library|ld(\.\w{{3,4}})?:[^:/]{{0,30}})-l{name}",
    )
    return Sign(keywords, "|".join(forms), companions=_LINKER)


def match_undeclared(name: str) -> Context:
    """Create a context that matches a compiler's error that `name` is not declared."""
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


def match_unresolved(name: str) -> Sign:
    """Create a sign that matches a linker's error that no library defines the function `name`."""
    forms = (
        rf"(undefined reference to|ld(\.lld)?: error: undefined symbol:) '(__imp_)?{name}",
        rf"lnk20(19|01)[^.]{{0,40}}?(__imp_)?{name}",
    )
    return Sign("undefined reference|undefined symbol|lnk2019|lnk2001", "|".join(forms))


def match_failed_command(
    keywords: str, start: str, argument: str, unless: tuple[str, ...] = ()
) -> Sign:
    """Create a sign that matches Python's "Command [...] returned non-zero" error.

    The command must begin with the pattern `start` and contain the pattern `argument`. Triton 3.3
    to 3.6 discard MSVC's output, so the command line is the only evidence.
    """
    inside = r"(?:(?!command'\[|\]'returned).){0,6000}"
    pattern = rf"command'\['{start}(?={inside}\]'returned non-zero){inside}?(?P<show>{argument})"
    return Sign(keywords, pattern, unless=unless, reach=LONG_REACH)


NO_SYCL_HEADER = match_missing_header("sycl.hpp", r"(sy)?cl[/\\]", r"sycl\.hpp")
NO_SYCL_LIBRARY = match_missing_library("-lsycl|sycl.lib|sycl7.lib|sycl8.lib|sycl9.lib", r"sycl\d?")
