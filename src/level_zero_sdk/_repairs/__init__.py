"""One module for each repair, with its own download."""
