"""The last line of `doctor` and `fix` claims only what was checked."""

import pytest

from level_zero_sdk._cli.report import format_verdict
from level_zero_sdk._doctor.checking import CHECKS
from level_zero_sdk._doctor.facts import Result, ok

FAILURE = Result("failure", "It is broken.")
WARNING = Result("warning", "It is slow.")
LEFT_OUT = Result("skipped", "It was left out.", applies=False)
WAITING = Result("skipped", "There is no SDK yet.")
NOT_TESTED = "No check failed, but torch.compile was not tested on a GPU."


def get_verdict(failed_steps=(), **changed):
    results = {check.id: changed.get(check.id, ok("It works.")) for check in CHECKS}
    return " ".join(format_verdict(results, failed_steps))


@pytest.mark.parametrize(
    ("changed", "verdict"),
    [
        ({}, "Ready: torch.compile works on your GPU."),
        ({"opencl": WARNING}, "Ready: torch.compile works on your GPU. See the warning above."),
        ({"kernel": LEFT_OUT}, NOT_TESTED),
        ({"kernel": WAITING}, f"{NOT_TESTED} There is no SDK yet."),
        (
            {"kernel": WARNING},
            "No check failed. torch.compile ran on your GPU, but with a warning.",
        ),
        ({"kernel": FAILURE}, "Not ready: the kernel check failed."),
        ({"torch": FAILURE, "kernel": FAILURE}, "Not ready: the torch check failed."),
        (
            {"torch": FAILURE, "sdk": FAILURE, "kernel": WAITING},
            "Not ready: the torch and sdk checks failed.",
        ),
        ({"settings": FAILURE}, "torch.compile works on your GPU, but the settings check failed."),
    ],
)
def test_verdict_follows_the_results(changed, verdict):
    assert get_verdict(**changed) == verdict


def test_failed_step_is_named_even_if_no_check_failed():
    assert get_verdict(["sdk-missing"], kernel=WAITING) == "Not ready: the sdk-missing step failed."


def test_tritons_interpreter_does_not_count_as_the_gpu(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    assert get_verdict() == NOT_TESTED
