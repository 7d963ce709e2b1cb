"""A stand-in for cl: it looks for what the source needs, and complains on stdout as MSVC does."""

import os
import re
import shutil
import sys

source, _, target, *flags = sys.argv[1:]


def is_found(name, flag):
    folders = [word[2:] for word in flags if word.startswith(flag)]
    return any(os.path.isfile(os.path.join(folder, name)) for folder in folders)


with open(source, encoding="utf-8") as file:
    text = file.read()
headers = re.findall("#include <(.*)>", text)
for header in headers:
    if not is_found(header, "-I"):
        print(f"main.cpp(1): fatal error C1083: Cannot open include file: '{header}': No such file")
        sys.exit(2)
threads = "t" if "#define Py_GIL_DISABLED" in text else ""
library = f"python3{sys.version_info.minor}{threads}.lib"
if "Python.h" in headers and not is_found(library, "-L"):
    print(f"LINK : fatal error LNK1104: cannot open file '{library}'")
    sys.exit(2)
shutil.copy(os.path.join(os.environ["STANDIN_DLLS"], "1.21.1.dll"), target)
