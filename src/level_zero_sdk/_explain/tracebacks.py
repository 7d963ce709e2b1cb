"""Rewrites the tracebacks of notebooks, pytest and ComfyUI in Python's own format.

The signs then need to know only one format: frames, each with its statement, and then the error.
"""

import re

# IPython shows a frame's location, and then numbered lines with an arrow at the statement.
# Text that is copied from VS Code has a Markdown link in place of each number.
_NUMBER = rb"(?:\d{1,6}|\[\d{1,6}\]\([^\n)]{0,500}\))"
_CONTEXT_LINES = rb"(?:\n {1,8}(?:%s|\(\.\.\.\))[^\n]*){0,40}" % _NUMBER
_NOTEBOOK_FRAME = re.compile(
    rb"\n(?:File (?P<path>[^\n\"]{1,300}?):\d{1,6}(?:, in (?P<function>[\w.<>]{1,99})[^\n]*)?"
    rb"|(?P<old_path>[^\n]{1,300}?(?:\.py|>)) in (?P<old_function>[\w.<>]{1,99})[^\n]*"
    rb"|(?:Cell|Input) In ?\[[^\n]*) *"
    rb"%s\n-{1,6}> \[?(?P<line>\d{1,6})(?:\]\([^\n)]{0,500}\))?(?P<statement>[^\n]*)%s"
    % (_CONTEXT_LINES, _CONTEXT_LINES)
)

# pytest's short format, which it also uses for an import that fails while it collects tests.
_PYTEST_FRAME = re.compile(rb"\n([^\n]{1,300}?\.py):(\d{1,6}): in (?=[\w<])")

# ComfyUI's error report puts the type, the message and the frames under separate labels. The
# Markdown characters are absent where the report was copied from a web page.
_NODE_REPORT = re.compile(
    rb"\n[-* ]{0,8}Exception Type:[* ]{0,8}(?P<type>[\w.]{1,99})\s{1,8}"
    rb"[-* ]{0,8}Exception Message:[* ]{0,8}(?:(?P=type): )?(?P<message>[^\n]*)"
    rb"(?:(?P<rest>(?:\n[^\n]*){0,40}?)\n[# ]{0,4}Stack Trace[\s`]{0,12}?"
    rb"(?P<frames>(?:\n{1,2} {0,4}File \"[^\n]*(?:\n {3,}[^\n]*){0,12}){1,200}))?"
)


def standardize(text: bytes) -> bytes:
    """Rewrite the tracebacks of notebooks, pytest and ComfyUI in this text in Python's format."""
    # For speed, each pattern runs only if its marker is present.
    if b"-> " in text:
        text = _NOTEBOOK_FRAME.sub(_rewrite_notebook_frame, text)
    if b"\nE   " in text:
        text = _PYTEST_FRAME.sub(rb'\n  File "\1", line \2, in ', text)
    if b"Exception Type:" in text:
        text = _NODE_REPORT.sub(rb"\g<frames>\n\g<type>: \g<message>\g<rest>", text)
    return text


def _rewrite_notebook_frame(frame: re.Match[bytes]) -> bytes:
    """Return a frame of an IPython traceback in the format of a Python traceback."""
    path = frame["path"] or frame["old_path"] or b"<cell>"
    function = frame["function"] or frame["old_function"] or b"<module>"
    return b'\n  File "%s", line %s, in %s\n%s' % (
        path,
        frame["line"],
        function.rpartition(b".")[2],
        frame["statement"],
    )
