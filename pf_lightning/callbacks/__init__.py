"""The memory, logging and checkpoints of one person's run."""

from pf_lightning.callbacks.checkpoint import PatternCheckpoint
from pf_lightning.callbacks.logging import StepLogger, StepProgress
from pf_lightning.callbacks.memory import SlidingWindowMemory

__all__ = ["PatternCheckpoint", "SlidingWindowMemory", "StepLogger", "StepProgress"]
