"""What stands inside Triton: the seam, and the note on an error."""
