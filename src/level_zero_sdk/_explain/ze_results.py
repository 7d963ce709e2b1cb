"""The values of `ze_result_t`, as of Level Zero API 1.17, and how a log reports one."""

import json
from pathlib import Path

from .signs import Context, Sign

_CODES = json.loads(Path(__file__).with_suffix(".json").read_bytes())
NAMES: dict[int, str] = {int(code, 16): name for name, code in _CODES.items()}
UNINITIALIZED = 0x78000001

_CALLS = (
    *("zeinit", "zedriverget", "zedeviceget", "zecontextcreate", "zemodulecreate", "zemoduledyn"),
    *("zekernelcreate", "zekernelset", "zecommandlist", "zecommandqueue", "zememalloc"),
    *("zeeventpool", "zeeventhost", "zeeventcreate", "zefencehost"),
)
_CALL_KEYWORDS = "|".join(_CALLS) + "|error [ze]|l0 build|l0 error|level_zero|level-zero|level zero"
# `optimize init` is no call. hwloc reports a failed zeInit wherever it finds no GPU, and goes on.
# Each alternative starts with a plain letter, which makes the search ten times as fast.
_CALL = (
    rf"ze(?<!ize)(?<!initializeinze)({'|'.join(call.removeprefix('ze') for call in _CALLS)})"
    r"|\[ze\]|l0 build module|l0 error(?!s)"
    r"|level(?<!hwloc/level)[-_]?zero(?![-_]sdk)(?=[^;|/\\]{0,40}?(error|fail|returned|result))"
)
_BEFORE_NUMBER = r"(?<!at)0x|error|code|with|returned|result|status|failed|[:=(]"
_REPORT = r"error:|error during|exception:|fail(ed|ure)|returned|result:|status:|not initialized"
# It stays within one message, and off Sysman, without which programs run on.
_GAP = r"(?<!zesinit)(?<!zesinitfailed)(?:(?!sysman|zesinit)[^;|/\\]){0,50}?"


def describe(code: int) -> str:
    return f"{NAMES.get(code, 'an unknown ze_result_t')} ({code:#x})"


def read(text: str) -> int:
    """A result's value, from its name, its hexadecimal digits or its ten decimal ones."""
    return int(_CODES.get(text.upper(), text), 10 if len(text) == 10 else 16)


def signs(codes: list[int], without: tuple[Context, ...] = ()) -> list[Sign]:
    """A number counts only where a Level Zero call reports it, and a name only in a failure."""
    numbers = [f"{code:x}" for code in codes] + [str(code) for code in codes]
    names = [NAMES[code].lower() for code in codes if "ERROR" in NAMES[code]]
    starts = "|".join(sorted({number[:7] for number in numbers}))
    by_number = rf"({_CALL}){_GAP}({_BEFORE_NUMBER})(?P<result>{'|'.join(numbers)})"
    by_name = rf"({_REPORT}|\[ze\].{{0,200}}?:){_GAP}(?P<result>{'|'.join(names)})"
    return [
        Sign(f"{starts}&{_CALL_KEYWORDS}", by_number, without=without),
        Sign("ze_result_e", by_name, without=without),
    ]
