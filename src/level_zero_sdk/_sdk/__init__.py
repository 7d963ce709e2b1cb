"""Finds the Level Zero SDK, and says what build tools need in order to use it."""
