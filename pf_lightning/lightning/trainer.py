"""Building a Trainer from a config's `trainer` section, on the device that every other command would choose."""

import errno
import logging
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.encoders.hardware import choose_device

_NOT_FOR_USERS = (
    ".*(will run with no optimizer|in eval mode|resuming from a checkpoint|LeafSpec)",
    ".*(many workers|available but not used)",
    "Checkpoint directory|The dirpath has changed",
)


def device_list(devices: int | str | list[int]) -> int | str | list[int]:
    """Lightning's `devices` with its numbers as numbers: the option parser leaves `1` and `0,1` as text."""
    if not isinstance(devices, str) or not devices.strip(", ").replace(",", "").isdigit():
        return devices
    return [int(number) for number in devices.split(",") if number.strip()] if "," in devices else int(devices)


def build_trainer(accelerator: Any, devices: int | str | list[int], **options: Any) -> Trainer:
    devices = device_list(devices)
    if isinstance(accelerator, str):
        device = choose_device(accelerator, devices[0] if isinstance(devices, list) and devices else None)
        if device.type == "cpu" and isinstance(devices, list):
            devices = 1
        elif ":" in accelerator and device.index is not None:
            devices = [device.index]
        accelerator = device.type
    try:
        with quiet_lightning():
            return Trainer(accelerator=accelerator, devices=devices, **options)
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise InputError(f"trainer: {first_line(error)}") from error


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Without Lightning's start-up notes, and its advice on what is meant to be so."""
    logs = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [log.level for log in logs]
    with warnings.catch_warnings():
        for message in _NOT_FOR_USERS:
            warnings.filterwarnings("ignore", message)
        try:
            for log in logs:
                log.setLevel(logging.WARNING)
            yield
        finally:
            for log, level in zip(logs, levels, strict=True):
                log.setLevel(level)


@contextmanager
def resumable(advice: str) -> Iterator[None]:
    """Say how to go on after Ctrl-C or a full disk."""
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt(advice) from None
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise OSError(error.errno, f"{os.strerror(error.errno or 0)}. Make room. {advice}") from error


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def interruptible(trainer: Trainer) -> Iterator[None]:
    """Lightning answers SIGTERM by exiting with status 0, and Ctrl-C by exiting and ignoring all later ones."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        with quiet_lightning():
            yield
    except SystemExit:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
        raise KeyboardInterrupt from None
    if trainer.received_sigterm:
        raise KeyboardInterrupt
