"""The checks, one subject a module, each beside its remedies. `checking` lists and runs them."""
