"""Facts about this machine and this Python. Nothing here knows about a feature or the cache."""

import sys

WINDOWS = sys.platform == "win32"
FROZEN = bool(getattr(sys, "frozen", False))  # Then sys.executable is the application itself.
MULTIBYTE_CODE_PAGES = ("cp932", "cp936", "cp949", "cp950")
