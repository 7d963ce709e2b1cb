"""A traceback gives the same finding in each format that programs print it in."""

import pytest
from support.logs import CUDA, NO_CUDA, NO_LANGUAGE, XPU

from level_zero_sdk import explain

LINUX = "~/v/lib/python3.12/site-packages/fastnorm/kernels.py"
WINDOWS = r"c:\Users\Ana Lee\v\Lib\site-packages\fastnorm\kernels.py"
LINK = "(https://file+.example/kernels.py:9)"

FORMATS = {
    "IPython 8": (
        "{type}      Traceback (most recent call last)\nCell In[2], line 1\n"
        "----> 1 import fastnorm\n\nFile {path}:9, in Norm.build(self)\n      7 import os\n"
        "      8 import numpy\n----> 9 load()\n     10 import einops\n\n{type}: {message}\n"
    ),
    "IPython 7": (
        "{type}      Traceback (most recent call last)\n<ipython-input-2-ab12> in <module>\n"
        "----> 1 import fastnorm\n\n{path} in <module>\n      8 import numpy\n----> 9 load()\n"
        "     10 \n\n{type}: {message}\n"
    ),
    "VS Code": (
        "File {path}:9\n      [8]" + LINK + " import numpy\n----> [9]" + LINK + " load()\n\n"
        "{type}: {message}\n"
    ),
    "pytest": (
        "tests/test_a.py:1: in <module>\n    import fastnorm\n{path}:9: in <module>\n    load()\n"
        "E   {type}: {message}\n"
    ),
    "ComfyUI": (
        "# ComfyUI Error Report\n## Error Details\n- **Node ID:** 4\n- **Node Type:** Norm\n"
        "- **Exception Type:** {type}\n- **Exception Message:** {message}\n\n## Stack Trace\n```\n"
        '  File "execution.py", line 3, in execute\n    run()\n    ^^^^^\n\n'
        '  File "{path}", line 9, in build\n    load()\n\n```\n## Logs\nWARNING: slow disk\n'
    ),
    "ComfyUI on a web page": (
        "Node Type: Norm\nException Type: {type}\nException Message: {type}: {message}\n"
        'Stack Trace\n  File "{path}", line 9, in build\n    load()\n\nSystem Information\n'
    ),
}
ERRORS = [
    ("ModuleNotFoundError: No module named 'triton.ops'", "addon-mismatch", "of fastnorm"),
    ("ImportError: libcudart.so.12: cannot open shared object", "addon-mismatch", "fastnorm"),
    (NO_LANGUAGE, "wrong-triton", "fix"),
    (NO_CUDA, "program-lacks-xpu", "doctor"),
]


def write(form, path, error):
    name, _, message = error.partition(": ")
    return FORMATS[form].format(path=path, type=name, message=message)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("path", [LINUX, WINDOWS], ids=["linux", "windows"])
def test_the_cause_and_the_add_on_are_found_in_every_format(form, path):
    for error, cause, advice in ERRORS:
        log = XPU + write(form, path, error)
        for saved in (log, log.replace("\n", "\r\n").encode("utf-16")):
            [finding] = explain(saved)
            assert finding.id == cause
            assert finding.evidence.endswith(error)
            assert advice in finding.fix


@pytest.mark.parametrize("form", FORMATS)
def test_another_vendors_error_and_an_unrelated_error_give_no_finding(form):
    for error, _, _ in ERRORS:
        assert explain(CUDA + write(form, LINUX, error)) == []
    assert explain(XPU + write(form, LINUX, "ModuleNotFoundError: No module named 'av'")) == []
