"""The SHA256SUMS format, as tools and people write it."""

from __future__ import annotations

import re

from .._errors import SourceError

NAME = "SHA256SUMS"
MAX_BYTES = 1 << 20
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff")
_ONE_ZIP = r"((?!\.zip).)*(\.zip(\.\w+)*)?"
_LINES = (
    re.compile(r"\\?(?P<digest>[0-9a-fA-F]{64})\s+\*?(?P<path>.+)"),
    re.compile(r"SHA2?-?256 ?\((?P<path>.+)\) ?= ?(?P<digest>[0-9a-fA-F]{64})"),
)


def decode(content: bytes) -> str:
    if content.startswith(_WIDE_MARKS) and not re.search(rb"[0-9a-fA-F]{64}", content):
        text = content.decode("utf-16", "replace")
    else:
        # Without its NULs, UTF-16 that lacks a mark or is mixed with narrow lines is ASCII too.
        text = re.sub(b"|".join([b"\0", *_WIDE_MARKS]), b"", content).decode("utf-8", "replace")
    return re.sub("[\ufeff\u200b\x1a]", "", text)


def parse_line(line: str) -> tuple[str, str] | None:
    """The path, with forward slashes, and the digest."""
    for pattern in _LINES:
        if match := pattern.fullmatch(re.sub(r'"|\s+#.*', "", line).strip()):
            path = re.sub(r"\\+", "/", match["path"])
            return re.sub(r"^(\./)+", "", path), match["digest"].lower()
    return None


def parse(content: bytes, origin: str) -> dict[str, str]:
    """Digests by path. A line that was meant to list a zip is an error if it cannot be read."""
    fix = "write one `DIGEST  PATH` line per zip, as `sha256sum *.zip` does"
    digests: dict[str, str] = {}
    lines = [(n, line.strip()) for n, line in enumerate(decode(content).splitlines(), 1)]
    lines = [(n, line) for n, line in lines if line and not line.startswith("#")]
    for number, line in lines:
        parsed = parse_line(line)
        # Passing over such a line would let a folder's zip in unverified.
        if ".zip" in line.lower() and not (parsed and re.fullmatch(_ONE_ZIP, parsed[0].lower())):
            raise SourceError(f"line {number} of {origin} is malformed: {line[:120]!r}", fix)
        if parsed and digests.setdefault(*parsed) != parsed[1]:
            raise SourceError(f"{origin} gives two digests for {parsed[0]!r}", "keep the right one")
    if lines and not digests:
        raise SourceError(f"{origin} holds no checksum: it starts {lines[0][1][:60]!r}", fix)
    return digests
