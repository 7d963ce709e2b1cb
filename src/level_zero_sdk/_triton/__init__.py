"""The only code that knows Triton's insides. `seam` is the part that wraps it."""
