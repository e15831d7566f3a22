"""Timing a process or a function."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch


@dataclass(frozen=True)
class Measured:
    """A whole process's wall time and peak memory, and the numbers on the last line that it printed."""

    seconds: float
    gigabytes: float
    last_line: str

    @property
    def numbers(self) -> list[float]:
        return [float(word) for word in self.last_line.split()]


def measure(module: str, *arguments: object, cache: Path | None = None) -> Measured:
    """Run `python -m module` on its own."""
    environment = os.environ | ({"PF_CACHE_DIR": str(cache)} if cache else {})
    environment.pop("GOMP_SPINCOUNT", None)  # Our package sets it, and a peer must not inherit that.
    environment.pop("HF_HUB_ETAG_TIMEOUT", None)  # Only our package survives a huge one.
    command = [sys.executable, "-m", "benchmarks.peak", module, *map(str, arguments)]
    with tempfile.NamedTemporaryFile("r") as peak:
        started = time.perf_counter()
        done = subprocess.run(command, env=environment | {"PEAK_FILE": peak.name}, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
        result = Measured(seconds, float(peak.read()), done.stdout.strip().rsplit("\n", 1)[-1])
    print(f"{module} {' '.join(map(str, arguments[:3]))}: {result}", file=sys.stderr, flush=True)
    return result


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds_of(work: Callable[..., object], *arguments: object) -> float:
    started = now()
    work(*arguments)
    return now() - started


def median_seconds(work: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    """The median over the inputs, after a first that warms up."""
    times = [seconds_of(work, item) for item in inputs]
    return statistics.median(times[1:])
