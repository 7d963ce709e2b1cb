"""Patches to Triton and Inductor. They repair the build of a helper, or explain why it failed.

A helper is a small C++ library that Triton compiles on the user's machine. Read in this order:

patch.py    wraps two of Triton's functions when Triton is imported
job.py      decides what to try when Triton asks for a helper
attempt.py  makes one call of Triton's function, with a changed build if needed
repairs.py  has the changes that can be made to a build
failure.py  adds the cause and the fix to an error that could not be repaired
"""
