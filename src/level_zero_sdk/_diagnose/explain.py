"""Matches a log against the table of causes."""

from __future__ import annotations

import re
from typing import BinaryIO, NamedTuple

from .._errors import redact
from . import logtext, ze_results
from .causes import CAUSES, Cause, Sign

_RAISE = re.compile(rb"raise[\w.]+\(f?'$")


class Finding(NamedTuple):
    id: str
    summary: str
    evidence: str
    fix: str


def explain(log: BinaryIO) -> list[Finding]:
    """Each cause that the log shows, root cause first."""
    pending = {sign: cause for cause in CAUSES for sign in cause.signs}
    contexts = {text for sign in pending for text in (sign.given, sign.without) if text}
    seen: set[str] = set()
    hits: dict[Sign, Finding] = {}
    for block in logtext.blocks(log):
        text = logtext.squash(block)
        seen.update(context for context in contexts - seen if _holds(text, context))
        for sign, cause in list(pending.items()):
            if _holds(text, sign.needles) and (match := _search(sign, text)):
                hits[sign] = _finding(cause, block, match)
                del pending[sign]

    valid = [
        sign
        for cause in CAUSES
        for sign in cause.signs
        if sign in hits and (not sign.given or sign.given in seen) and sign.without not in seen
    ]
    certain = {name for sign in valid if not sign.unless for name in (hits[sign].id, "*")}
    findings: dict[str, Finding] = {}
    for sign in valid:
        if certain.isdisjoint(sign.unless):
            findings.setdefault(hits[sign].id, hits[sign])
    return list(findings.values())


def _holds(text: bytes, needles: str) -> bool:
    return any(logtext.squash(needle.encode()) in text for needle in needles.split("|"))


def _search(sign: Sign, text: bytes) -> re.Match[bytes] | None:
    """A traceback quotes the `raise` statement before the message. The message is the evidence."""
    pattern = re.compile(sign.pattern.replace(" ", "").replace("'", "'{0,3}").encode())
    match = pattern.search(text)
    if match and _RAISE.search(text, max(match.start() - 50, 0), match.start()):
        return pattern.search(text, match.end()) or match
    return match


def _finding(cause: Cause, block: bytes, match: re.Match[bytes]) -> Finding:
    groups = match.groupdict()
    evidence = redact(logtext.excerpt(block, *match.span("show" if "show" in groups else 0)))
    fix = cause.fix
    if "result" in groups:
        fix = f"Level Zero returned {ze_results.describe(_code(groups['result'].decode()))}: {fix}"
    return Finding(cause.id, cause.summary, evidence, fix)


def _code(text: str) -> int:
    """A result's value, from its name, its hexadecimal digits or its ten decimal ones."""
    by_name = {name.lower(): code for code, name in ze_results.NAMES.items()}
    return by_name.get(text) or int(text, 10 if len(text) == 10 else 16)
