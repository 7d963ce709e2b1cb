"""Runs before a frozen application's own code, in place of the `.pth` file."""

import level_zero_sdk

level_zero_sdk.arm()
del level_zero_sdk  # The application's script shares these globals.
