"""The `lz-sdk` program. Each command in `main.COMMANDS` has a module with the same name.

A command's module has `EXAMPLE`, `add_arguments(parser)` and `run(args)`, which returns the exit
code. The other modules are shared by several commands.
"""
