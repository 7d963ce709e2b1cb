"""Bytes to text, in whatever encoding a person or a compiler wrote them."""

from ._errors import importing


def encoding_of(content: bytes, *, threshold: float = 0.2) -> str:
    """`threshold` is how unlike a language the text may be."""
    with importing("charset-normalizer"):
        import charset_normalizer

    guesses = charset_normalizer.from_bytes(
        content, threshold=threshold, preemptive_behaviour=False
    )
    best = guesses.best()
    return best.encoding if best else "utf_8"


def decode(content: bytes) -> str:
    """For text that may be mostly digests and paths."""
    return content.decode(encoding_of(content, threshold=10), "replace")
