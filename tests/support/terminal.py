"""Runs `lz-sdk` as a person does: in an activated environment, on a terminal."""

import os
import select
from contextlib import suppress

from .machine import LZ_SDK
from .runtime import use_own_venv


def activate_own_venv(machine, name="venv"):
    """Make a new venv with its own `lz-sdk` the only folder on PATH, and add packages there."""
    machine.site = use_own_venv(machine, name)
    launcher = machine.python.with_name("lz-sdk")
    launcher.write_text(f"#!{machine.python}\n" + LZ_SDK.read_text().partition("\n")[2])
    launcher.chmod(0o755)
    machine.env["PATH"] = str(launcher.parent)


def run_in_terminal(machine, *argv, columns=80, answer="", **variables):
    """Return the rows that stay on the screen. `answer` is typed at each question."""
    import pty

    screen, terminal = pty.openpty()
    redirect = f'exec "$@" <{os.ttyname(terminal)} >{os.ttyname(terminal)} 2>&1'
    child = machine.start("/bin/sh", "-c", redirect, "sh", *argv, COLUMNS=columns, **variables)
    select.select([screen], [], [], 60)  # The terminal must stay open until the child has it.
    os.close(terminal)
    rows = read_screen(screen, answer)
    machine.finish(child)
    return rows


def read_screen(screen, answer=""):
    """Read a terminal until its last program has closed it, and return the rows that it shows."""
    shown = b""
    with suppress(OSError):  # Linux reports the end as an error.
        while True:
            shown += os.read(screen, 4096)
            if shown.endswith(b"[y/N] "):
                os.write(screen, f"{answer}\n".encode())
    os.close(screen)
    rows = []
    for line in shown.decode().removesuffix("\r\n").split("\r\n"):
        row = ""
        for piece in line.split("\r"):  # A carriage return starts to overwrite the row.
            row = piece + row[len(piece) :]
        rows.append(row.rstrip())
    return rows
