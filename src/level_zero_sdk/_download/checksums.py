"""Reads and edits SHA256SUMS, the index of a mirror, in the forms that tools and people write."""

import re

from .._advice import advise
from .._errors import SourceError
from .._system import text

_FIX = advise("Write one `CHECKSUM  PATH` line for each zip, as `sha256sum *.zip` does")
_SHA256 = "[0-9a-fA-F]{64}"
_LINE_FORMS = (
    rf"\\?(?P<sha256>{_SHA256})\s+\*?(?P<path>.+)",  # sha256sum
    rf"SHA2?-?256 ?\((?P<path>.+)\) ?= ?(?P<sha256>{_SHA256})",  # sha256sum --tag, and openssl
)
# The path of one zip, or of a related file such as X.zip.sig. Two joined lines do not match.
_ONE_ZIP = r"((?!\.zip).)*(\.zip(\.\w+)*)?"


def parse(content: bytes, origin: str) -> dict[str, str]:
    """Return the checksums by path. `origin` names the file in error messages."""
    checksums: dict[str, str] = {}
    other_lines = []
    for number, line in enumerate(map(str.strip, _split_lines(content)), 1):
        if not line or line.startswith("#"):
            continue
        path, sha256 = _parse_line(line)
        # Ignoring a malformed line about a zip would let that zip be used without verification.
        if ".zip" in line.lower() and not (sha256 and re.fullmatch(_ONE_ZIP, path.lower())):
            raise SourceError(f"Line {number} of {origin} is malformed: {line[:120]!r}", _FIX)
        if not path:
            other_lines.append(line)
        elif checksums.setdefault(path, sha256) != sha256:
            raise SourceError(f"{origin} has two checksums for {path!r}.", "Delete the wrong one")
    if other_lines and not checksums:
        raise SourceError(
            f"{origin} has no checksums. It starts with {other_lines[0][:60]!r}", _FIX
        )
    return checksums


def replace_line(content: bytes, path: str, sha256: str) -> bytes:
    """Return the index with a new line for this path. All other lines keep their bytes."""
    lines = content.splitlines()
    if b"\0" in content:  # A UTF-8 line cannot be added to UTF-16, so convert the file.
        lines = [line.encode() for line in _split_lines(content)]
    kept = [line for line in lines if _parse_line(line.decode("utf-8-sig", "replace"))[0] != path]
    return b"\n".join([*kept, f"{sha256}  {path}".encode(), b""])


def _split_lines(content: bytes) -> list[str]:
    """Decode an index into lines, without the invisible characters that editors add."""
    if re.search(_SHA256.encode(), content):
        # The file has single-byte text, so any UTF-16 in it came from PowerShell's `>` or `>>`.
        content = re.sub(b"\0|\xff\xfe|\xfe\xff", b"", content)
    return re.sub("[\ufeff\u200b\x1a]", "", text.decode(content)).splitlines()


def _parse_line(line: str) -> tuple[str, str]:
    """Return a line's path (with forward slashes) and checksum, or two empty strings."""
    without_comment = re.sub(r"\s+#.*", "", line)
    for form in _LINE_FORMS:
        match = re.fullmatch(form, without_comment.replace('"', "").strip())
        if match:
            path = re.sub(r"\\+", "/", match["path"])
            return re.sub(r"^(\./)+", "", path), match["sha256"].lower()
    return "", ""
