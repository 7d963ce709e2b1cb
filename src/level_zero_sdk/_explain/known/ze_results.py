"""Names the values of `ze_result_t`, as of Level Zero API 1.17, and finds them in a log."""

import json
from collections.abc import Callable
from pathlib import Path

from ..signs import Context, Sign
from ..wording import Advice, Sentence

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
# `optimize init` is no call. hwloc reports a failed zeInit wherever it finds no GPU, and goes on.
# Each alternative starts with a plain letter, which makes the search ten times as fast.
_CALL = (
    rf"ze(?<!ize)(?<!initializeinze)({_AFTER_ZE})"
    r"|\[ze\]|l0 build module|l0 error(?!s)"
    r"|level(?<!hwloc/level)[-_]?zero(?![-_]sdk)(?=[^;|/\\]{0,40}?(error|fail|returned|result))"
)
_BEFORE_NUMBER = r"(?<!at)0x|error|code|with|returned|result|status|failed|[:=(]"
_REPORT = r"error:|error during|exception:|fail(ed|ure)|returned|result:|status:|not initialized"
# It stays within one message, and off Sysman, without which programs run on.
_GAP = r"(?<!zesinit)(?<!zesinitfailed)(?:(?!sysman|zesinit)[^;|/\\]){0,50}?"


def describe(code: int) -> str:
    """Give a result's name and its number."""
    return f"{NAMES.get(code, 'an unknown ze_result_t')} ({code:#x})"


def read(text: str) -> int:
    """Read a result from its name, its decimal digits or its hexadecimal ones."""
    if text.upper() in _CODES:
        return int(_CODES[text.upper()], 16)
    if len(text) == _DECIMAL_DIGITS:
        return int(text)
    return int(text, 16)


def naming_the_result(advice: Advice) -> Callable[[str], Advice]:
    """Make a sign's `advise`, which adds the name of the result in the log to this advice."""

    def advise(result: str) -> Advice:
        return Sentence("{}. Level Zero returned {}", advice, describe(read(result)))

    return advise


def signs(codes: list[int], advice: Advice, without: tuple[Context, ...] = ()) -> list[Sign]:
    """Make the signs of these results.

    A number counts only where a Level Zero call reports it, and a name only in a failure.
    """
    numbers = [f"{code:x}" for code in codes] + [str(code) for code in codes]
    names = [NAMES[code].lower() for code in codes if "ERROR" in NAMES[code]]
    first_digits = "|".join(sorted({number[:7] for number in numbers}))
    by_number = rf"({_CALL}){_GAP}({_BEFORE_NUMBER})(?P<value>{'|'.join(numbers)})"
    by_name = rf"({_REPORT}|\[ze\].{{0,200}}?:){_GAP}(?P<value>{'|'.join(names)})"
    advise = naming_the_result(advice)
    return [
        Sign(first_digits, by_number, companions=_CALL_KEYWORDS, without=without, advise=advise),
        Sign("ze_result_e", by_name, without=without, advise=advise),
    ]
