"""Personalized food image classification."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pf_lightning.core.errors import InputError
    from pf_lightning.lightning.datamodule import PatternDataModule
    from pf_lightning.lightning.metrics import CumulativeAccuracy
    from pf_lightning.lightning.module import PersonalFoodModule
    from pf_lightning.personalizer import Community, Personalizer
    from pf_lightning.study import Study

# Torch's threads spin while they wait for each other, and beside a busy process that keeps the awaited one
# off its core. OpenMP reads this as torch is imported.
if "torch" not in sys.modules and "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

__version__ = "0.1.0"
__all__ = [
    "Community",
    "CumulativeAccuracy",
    "InputError",
    "PatternDataModule",
    "PersonalFoodModule",
    "Personalizer",
    "Study",
]

# Imported on first use, so that `--help` does not wait for torch, nor an application for Lightning.
_HOMES = {
    "Community": "personalizer",
    "CumulativeAccuracy": "lightning.metrics",
    "InputError": "core.errors",
    "PatternDataModule": "lightning.datamodule",
    "PersonalFoodModule": "lightning.module",
    "Personalizer": "personalizer",
    "Study": "study",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
