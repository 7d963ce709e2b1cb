"""Finds known problems in a log, and says how to fix them.

`diagnosis.py` is the entry point. `known/` lists the problems, in the form that `signs.py` defines.
"""
