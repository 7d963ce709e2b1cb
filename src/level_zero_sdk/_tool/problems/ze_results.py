"""Names the values of `ze_result_t`."""

from ..._explain.ze_results import UNINITIALIZED, describe

__all__ = ["UNINITIALIZED", "describe"]
