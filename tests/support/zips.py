"""Stand-ins for release zips. Their numbers are ones that the real catalog lacks."""

import hashlib
import io
import warnings
import zipfile

HEADER = "include/level_zero/ze_api.h"


def asset(version):
    return f"level-zero-win-sdk-{version}.zip"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def sdk_files(version):
    header = f"/* Copyright (C) 2025 Stand-in Corporation\n */\n// release {version}\n"
    return {
        HEADER: header.encode(),
        # Incompressible, so that a download has several blocks.
        "include/level_zero/loader/ze_loader.h": hashlib.shake_128(version.encode()).digest(30_000),
        "lib/ze_loader.lib": b"!<arch>\n",
    }


def make_zip(files, method=zipfile.ZIP_DEFLATED):
    """`files` maps a name, kept exactly as it is, to its content or to (content, Unix mode)."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, content in files.items():
            content, mode = content if isinstance(content, tuple) else (content, 0)
            member = zipfile.ZipInfo("placeholder", (2025, 1, 1, 0, 0, 0))
            member.filename, member.external_attr = name, mode << 16
            archive.writestr(member, content, method)
    return buffer.getvalue()


def sdk_zip(version, files=None):
    """With backslashes in the names, as the real ones have."""
    files = files or sdk_files(version)
    return make_zip({name.replace("/", "\\"): content for name, content in files.items()})


def write_tree(root, files):
    for name, content in files.items():
        file = root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".py":  # Python misses a change of the same size within one second.
            for bytecode in file.parent.glob(f"__pycache__/{file.stem}.*.pyc"):
                bytecode.unlink()
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def read_tree(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def release_in(root):
    """The release that a stand-in SDK's header states."""
    return (root / HEADER).read_text().split()[-1]


def python_zip(minor):
    """A stand-in for python.org's zip of a Windows CPython, such as 3.13 or 3.13t."""
    files = {"include/Python.h": b"", f"libs/python{minor.replace('.', '')}.lib": b"!<arch>\n"}
    return make_zip({**files, "python.exe": b"MZ", "Lib/os.py": b""})
