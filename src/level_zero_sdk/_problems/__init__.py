"""Descriptions of what can go wrong, a family a module. `table` gives their order."""
