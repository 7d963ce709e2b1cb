"""Gets files over HTTP, from mirrors and from apt, and unpacks them. It knows no feature.

Only `http.py` and `apt.py` use the network.
"""

from pathlib import Path

from .._advice import advise

# A wheel that was built with LZ_SDK_BUNDLE carries a mirror in this folder.
BUNDLE = Path(__file__).parents[1] / "_bundle"
TOO_LARGE = advise("Replace the file at its source. The released file is much smaller")
