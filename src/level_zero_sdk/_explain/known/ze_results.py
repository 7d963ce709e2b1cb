"""The result codes of Level Zero (`ze_result_t`, as of API 1.17), and signs that match them."""

import json
from pathlib import Path

from ..signs import Context, Sign

_CODES = json.loads(Path(__file__).with_suffix(".json").read_bytes())
NAMES: dict[int, str] = {int(code, 16): name for name, code in _CODES.items()}
UNINITIALIZED = 0x78000001
FIRST_ERROR = 0x70000001
_DECIMAL_DIGITS = len(str(FIRST_ERROR))

_CALLS = (
    *("zeinit", "zedriverget", "zedeviceget", "zecontextcreate", "zemodulecreate", "zemoduledyn"),
    *("zekernelcreate", "zekernelset", "zecommandlist", "zecommandqueue", "zememalloc"),
    *("zeeventpool", "zeeventhost", "zeeventcreate", "zefencehost"),
)
_CALL_KEYWORDS = "|".join(_CALLS) + "|error [ze]|l0 build|l0 error|level_zero|level-zero|level zero"
_AFTER_ZE = "|".join(call.removeprefix("ze") for call in _CALLS)
# `optimize init` is not a call. hwloc reports a failed zeInit if it finds no GPU, and continues.
# Each alternative starts with a plain letter, which makes the search ten times as fast.
_CALL = (
    rf"ze(?<!ize)(?<!initializeinze)({_AFTER_ZE})"
    r"|\[ze\]|l0 build module|l0 error(?!s)"
    r"|level(?<!hwloc/level)[-_]?zero(?![-_]sdk)(?=[^;|/\\]{0,40}?(error|fail|returned|result))"
)
_BEFORE_NUMBER = r"(?<!at)0x|error|code|with|returned|result|status|failed|[:=(]"
_REPORT = r"error:|error during|exception:|fail(ed|ure)|returned|result:|status:|not initialized"
# A gap stays within one message. It excludes Sysman, because programs work without Sysman.
_GAP = r"(?<!zesinit)(?<!zesinitfailed)(?:(?!sysman|zesinit)[^;|/\\]){0,50}?"


def describe(code: int) -> str:
    """Return the name of a result code, followed by its number in hexadecimal."""
    return f"{NAMES.get(code, 'an unknown ze_result_t')} ({code:#x})"


def _describe_logged_code(text: str) -> str:
    """Return the name and number of a result code that is given by name, in decimal or in hex."""
    if text.upper() in _CODES:
        return describe(int(_CODES[text.upper()], 16))
    return describe(int(text, 10 if len(text) == _DECIMAL_DIGITS else 16))


def add_code_to_summary(sign: Sign, summary: str) -> Sign:
    """Return the sign with this summary, followed by the result code in its `value` group."""
    summary += " Level Zero returned {value}."
    return sign._replace(summary=summary, format_value=_describe_logged_code)


def match_codes(codes: list[int], summary: str, without: tuple[Context, ...] = ()) -> list[Sign]:
    """Create signs that match these result codes, by number and by name.

    A number counts only if a Level Zero call reports it. A name counts only in an error message.
    """
    numbers = [f"{code:x}" for code in codes] + [str(code) for code in codes]
    names = [NAMES[code].lower() for code in codes if "ERROR" in NAMES[code]]
    first_digits = "|".join(sorted({number[:7] for number in numbers}))
    by_number = rf"({_CALL}){_GAP}({_BEFORE_NUMBER})(?P<value>{'|'.join(numbers)})"
    by_name = rf"({_REPORT}|\[ze\].{{0,200}}?:){_GAP}(?P<value>{'|'.join(names)})"
    signs = [
        Sign(first_digits, by_number, companions=_CALL_KEYWORDS, without=without),
        Sign("ze_result_e", by_name, without=without),
    ]
    return [add_code_to_summary(sign, summary) for sign in signs]
