"""Reads a log, and declares the problems that a helper's build or load can show.

The problems that only a log or doctor can show are in `_tool/problems/`.
"""
