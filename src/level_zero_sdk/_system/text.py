"""Decodes text whose encoding is unknown, such as a log or a compiler's output."""


def guess_encoding(content: bytes) -> str:
    """Guess the encoding of these bytes. Return UTF-8 if no encoding fits."""
    import charset_normalizer  # Slow to import, and rarely needed.

    # The threshold is high because checksums and progress bars do not look like any language.
    guess = charset_normalizer.from_bytes(content, threshold=10, preemptive_behaviour=False).best()
    return guess.encoding if guess else "utf_8"


def decode(content: bytes) -> str:
    """Decode bytes with the guessed encoding, replacing any that are invalid."""
    return content.decode(guess_encoding(content), "replace")
