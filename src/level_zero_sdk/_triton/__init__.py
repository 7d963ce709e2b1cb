"""Stands inside Triton: wraps its build of a helper, repairs that, and explains its errors.

An import of Triton loads `seam` and `diversion`. The rest is loaded when Triton asks for a helper.
"""
