"""Windows display drivers with a known fault."""

from __future__ import annotations

from typing import Literal, NamedTuple


class BadDriver(NamedTuple):
    versions: tuple[str, ...]
    status: Literal["warning", "failure"]
    symptom: str
    remedy: str
    source: str
    # For a fault whose first version is unknown: the version that is known to be free of it.
    before: str = ""
    triton: str = ""  # The only Triton version that meets the fault, if there is just one.

    def affects(self, version: str, triton: str) -> bool:
        if self.triton and not f"{triton}+".startswith(f"{self.triton}+"):
            return False
        return version in self.versions or () < _numbers(version) < _numbers(self.before)


BAD_DRIVERS = (
    BadDriver(
        ("32.0.101.6734", "32.0.101.6737"),
        "failure",
        "kernels fail with Triton Error [ZE]: 0x78000011, and no SDK cures it",
        "clean-install another driver; 32.0.101.6647 is known to work",
        "pytorch issue 151898",
    ),
    BadDriver(
        ("32.0.101.6881",),
        "warning",
        "it leaves LEVEL_ZERO_V1_SDK_PATH unset",
        "keep level-zero-sdk installed: it sets the variable",
        "intel-xpu-backend-for-triton issue 4547",
    ),
    BadDriver(
        (),
        "warning",
        "some drivers before 32.0.101.8801 lack SPV_INTEL_predicated_io, which Triton 3.7.2 uses",
        "if kernels fail on that extension, update to 32.0.101.8801 or later",
        "torch-xpu-ops issue 3705",
        before="32.0.101.8801",
        triton="3.7.2",
    ),
)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".") if part.isdecimal())
