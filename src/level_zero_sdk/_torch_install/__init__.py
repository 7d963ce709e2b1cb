"""Changing the wheels of an environment: the index, the installer, the swap, and projects."""
