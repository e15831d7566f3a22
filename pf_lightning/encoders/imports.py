"""Importing timm, or a library that imports it."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()


@contextmanager
def without_wandb() -> Iterator[None]:
    """timm imports wandb wherever it is installed, which is slow and is for timm's own training script."""
    with _lock:
        hidden = "wandb" not in sys.modules
        if hidden:
            sys.modules["wandb"] = None  # type: ignore[assignment]
        try:
            yield
        finally:
            if hidden:
                del sys.modules["wandb"]
