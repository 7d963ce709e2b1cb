"""The known problems, one module per subject. `table.py` lists them all.

When a Triton build fails in the user's program, only `build.py` and `loading.py` are imported.
"""
