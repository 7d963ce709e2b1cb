"""Prebuilt helpers: copies of Triton's helper libraries that make a compiler unnecessary.

A helper is a small C++ library, such as `spirv_utils`, that Triton compiles on the user's machine.
"""
