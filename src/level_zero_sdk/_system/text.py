"""Turns bytes into text, in whatever encoding a person or a compiler wrote them."""


def encoding_of(content: bytes) -> str:
    """Guess the encoding. Where nothing fits, that is UTF-8."""
    import charset_normalizer  # No warm path needs it.

    # Digests and progress bars look like no language, which is no reason to refuse an encoding.
    guess = charset_normalizer.from_bytes(content, threshold=10, preemptive_behaviour=False).best()
    return guess.encoding if guess else "utf_8"


def decode(content: bytes) -> str:
    """Decode by the best guess, and replace what does not fit it."""
    return content.decode(encoding_of(content), "replace")
