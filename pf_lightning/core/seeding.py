"""Randomness that depends on where a run is, and not on how it got there."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def seeded(*position: object, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's global generators from `position`, such as (seed, person, step), and restore them afterwards."""
    seed = int.from_bytes(hashlib.sha256(repr(position).encode()).digest()[:7])
    gpus = [device] if device is not None and device.type != "cpu" else []
    with torch.random.fork_rng(gpus, device_type=gpus[0].type if gpus else "cuda"):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            if gpu.type == "mps":
                torch.mps.manual_seed(seed)
            else:
                with torch.cuda.device(gpu):
                    torch.cuda.manual_seed(seed)
        yield
