"""Importing timm, or a library that imports it."""

import importlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any


class _LateWandb(ModuleType):
    """Becomes wandb if the host application ever has timm use it."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self.withdraw()
        return getattr(importlib.import_module("wandb"), name)

    def withdraw(self) -> None:
        if sys.modules.get("wandb") is self:
            del sys.modules["wandb"]


@contextmanager
def without_wandb() -> Iterator[None]:
    """timm imports wandb wherever it is installed, which is slow and is for timm's own training script."""
    stand_in = _LateWandb("wandb")
    if "wandb" not in sys.modules and (spec := importlib.util.find_spec("wandb")):
        stand_in.__spec__ = spec
        sys.modules["wandb"] = stand_in
    try:
        yield
    finally:
        stand_in.withdraw()
