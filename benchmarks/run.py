"""Measures each cost beside its peer: `python benchmarks/run.py [GROUP...]`.

Linux only. It needs valgrind, and `python scripts/rigs.py headers loader driver xpu pythons`.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "scripts"))

from environment import TEST

if __name__ == "__main__":
    TEST.set_up("benchmark")
    TEST.run("python", "benchmarks/measure.py", *sys.argv[1:])
