"""`python -m benchmarks.peak MODULE ...` runs a module, and writes its peak memory in GB to $PEAK_FILE. Linux only."""

import os
import re
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    del sys.argv[0]
    try:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    finally:
        # getrusage would count the parent's memory too, which a child inherits as its starting peak.
        kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        Path(os.environ["PEAK_FILE"]).write_text(str(int(kibibytes) * 1024 / 1e9))
