"""The SHA256SUMS format, as tools and people write it."""

import re

from .. import _text
from .._errors import SourceError

NAME = "SHA256SUMS"
MAX_BYTES = 1 << 20
_FIX = "write one `DIGEST  PATH` line per zip, as `sha256sum *.zip` does"
_DIGEST = "[0-9a-fA-F]{64}"
_ONE_ZIP = r"((?!\.zip).)*(\.zip(\.\w+)*)?"
_LINE_FORMS = (
    rf"\\?(?P<digest>{_DIGEST})\s+\*?(?P<path>.+)",
    rf"SHA2?-?256 ?\((?P<path>.+)\) ?= ?(?P<digest>{_DIGEST})",
)


def lines_of(content: bytes) -> list[str]:
    if re.search(_DIGEST.encode(), content):
        # A digest in single bytes: any UTF-16 here is what PowerShell's `>>` added, or began.
        content = re.sub(b"\0|\xff\xfe|\xfe\xff", b"", content)
    text = _text.decode(content)
    return re.sub("[\ufeff\u200b\x1a]", "", text).splitlines()


def parse_line(line: str) -> tuple[str, str] | None:
    """The path, with forward slashes, and the digest."""
    bare = re.sub(r'"|\s+#.*', "", line).strip()
    for form in _LINE_FORMS:
        match = re.fullmatch(form, bare)
        if match:
            path = re.sub(r"\\+", "/", match["path"])
            return re.sub(r"^(\./)+", "", path), match["digest"].lower()
    return None


def parse(content: bytes, origin: str) -> dict[str, str]:
    """Digests by path. A line that was meant to list a zip is an error if it cannot be read."""
    digests: dict[str, str] = {}
    others = []
    for number, line in enumerate(map(str.strip, lines_of(content)), 1):
        if not line or line.startswith("#"):
            continue
        path, digest = parse_line(line) or ("", "")
        # Passing over such a line would let a folder's zip in unverified.
        if ".zip" in line.lower() and not (path and re.fullmatch(_ONE_ZIP, path.lower())):
            raise SourceError(f"line {number} of {origin} is malformed: {line[:120]!r}", _FIX)
        if not path:
            others.append(line)
        elif digests.setdefault(path, digest) != digest:
            raise SourceError(f"{origin} gives two digests for {path!r}", "keep the right one")
    if others and not digests:
        raise SourceError(f"{origin} holds no checksum: it starts {others[0][:60]!r}", _FIX)
    return digests


def with_line(content: bytes, path: str, digest: str) -> bytes:
    """The index with this line for the path. A person's other lines keep their bytes."""
    is_wide = b"\0" in content
    lines = [line.encode() for line in lines_of(content)] if is_wide else content.splitlines()
    kept = []
    for line in lines:
        listed, _ = parse_line(line.decode("utf-8-sig", "replace")) or ("", "")
        if listed != path:
            kept.append(line)
    return b"\n".join([*kept, f"{digest}  {path}".encode(), b""])
