"""The checks, a subject a module. `table` lists them."""
