"""Checking the labels and times that an application passes."""

from collections.abc import Iterable, Mapping, Set
from datetime import datetime
from numbers import Integral
from typing import Any
from uuid import UUID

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


def checked_foods(given: object) -> tuple[str, ...]:
    """One label or several, with each food once, as it is first spelt."""
    if not isinstance(given, Iterable) or isinstance(given, str | bytes | Mapping):
        return (checked_label(given),)
    labels = list(map(checked_label, given))
    foods: dict[str, str] = {}
    for label in sorted(labels) if isinstance(given, set | frozenset) else labels:
        foods.setdefault(food_key(label), label)
    if not foods:
        raise InputError("the list of foods is empty")
    return tuple(foods.values())


def checked_renaming(old: object, new: object) -> dict[str, str]:
    """Each old name's new one."""
    if isinstance(old, Mapping) and new is None:
        return {checked_label(before): checked_label(after) for before, after in old.items()}
    return dict.fromkeys(checked_foods(old), checked_label(new))


def checked_key(key: object) -> str | None:
    if key is None:
        return None
    if isinstance(key, bool) or not isinstance(key, str | Integral | UUID) or not str(key).strip():
        raise InputError(f"a key is a text that is not empty, a whole number or a UUID, not {key!r}")
    return str(key)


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


def checked_batch(given: object, name: str) -> list[Any]:
    if not isinstance(given, Iterable) or isinstance(given, str | bytes | bytearray | memoryview | Mapping | Set):
        raise InputError(f"{name} is a list with an item for each photo, not {type(given).__name__}")
    return list(given)
