"""The one kernel that doctor runs. It has its own file because `triton.jit` reads the source."""

from typing import Any

import torch
import triton
import triton.language as tl

_LANES, _ACTIVE = 64, 41


@triton.jit  # type: ignore[untyped-decorator]
def _copy(source: "Any", target: "Any", active: "Any", lanes: tl.constexpr) -> None:
    """Copy `lanes` values from `source` to `target`, loading only the first `active` of them."""
    offsets = tl.arange(0, lanes)
    # No `other`: Triton leaves the masked lanes undefined, but Inductor has relied on zeros.
    tl.store(target + offsets, tl.load(source + offsets, mask=offsets < active))


def masked_copy(device: str) -> dict[str, Any]:
    """Run the kernel. Return whether it copied the values, and left zeros in the masked lanes."""
    source = torch.arange(1, _LANES + 1, dtype=torch.float32, device=device)
    target = torch.full_like(source, -1.0)
    _copy[(1,)](source, target, _ACTIVE, _LANES)
    values = target.cpu().tolist()
    return {
        "correct": values[:_ACTIVE] == list(range(1, _ACTIVE + 1)),
        "masked_are_zero": not any(values[_ACTIVE:]),
    }
