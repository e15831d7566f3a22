"""Checking the labels and times that an application passes."""

from datetime import datetime

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.data.times import parse_time


def checked_label(label: object) -> str:
    if not isinstance(label, str):
        raise InputError(f"a label is text, not {type(label).__name__}")
    if not food_key(label):
        raise InputError("the label is empty")
    try:
        label.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"the label {label!r} is not valid Unicode text") from error
    return label.strip()


def checked_time(eaten_at: object) -> datetime | None:
    if eaten_at is None:
        return None
    if isinstance(eaten_at, str):
        return parse_time(eaten_at)
    if not isinstance(eaten_at, datetime):
        raise InputError(f"eaten_at is a datetime or text such as 2024-01-31 12:30, not {type(eaten_at).__name__}")
    try:
        # A named zone becomes its offset, as it does in a saved state.
        return datetime.fromisoformat(eaten_at.isoformat())
    except ValueError as error:
        raise InputError(f"eaten_at {eaten_at} is not a time; pass None for a photo that has none") from error


def check_top_k(top_k: object) -> None:
    if top_k is not None and (not isinstance(top_k, int) or top_k < 1):
        raise InputError(f"top_k must be a whole number of at least 1, not {top_k!r}")
