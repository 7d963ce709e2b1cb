"""Stored helpers of Triton's: their keys, where they lie, and their licence notices."""
