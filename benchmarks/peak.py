"""`python -m benchmarks.peak MODULE ...` runs a module, and writes its peak memory in GB to $PEAK_FILE. Linux only."""

import os
import re
import runpy
import sys
from pathlib import Path


def gigabytes(kind: str) -> float:
    """This process's VmRSS, or its VmHWM. getrusage would count the parent's memory as a child's starting peak."""
    return int(re.findall(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9


if __name__ == "__main__":
    del sys.argv[0]
    try:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    finally:
        Path(os.environ["PEAK_FILE"]).write_text(str(gigabytes("VmHWM")))
