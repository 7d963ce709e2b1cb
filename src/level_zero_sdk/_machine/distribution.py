"""The Linux distribution's packages, and how this user would install them."""

import os

# What the package is called on Debian and Ubuntu.
Package = tuple[str, ...]


def advice(packages: list[Package]) -> str:
    names = " ".join(package[0] for package in packages)
    if not os.path.exists("/usr/bin/apt"):
        return f"install your distribution's equivalent of Debian's {names}"
    return f"run `sudo apt install {names}`"
