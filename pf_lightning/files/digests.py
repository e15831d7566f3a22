"""Telling whether two things are the same."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pf_lightning.core.errors import InputError

Recipe = Mapping[str, Any]
"""Everything that decides a piece of output, as plain values under the names that a user knows them by."""

_CHANGES_SHOWN = 10


def digest(value: object, length: int = 24) -> str:
    """Of plain values. Stored files hold these, so the rule never changes."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:length]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_same(before: Recipe, now: Recipe, refusal: str) -> None:
    """Raise `refusal` with each change. An entry that one side lacks is from another release, or another class."""
    before, now = json.loads(json.dumps([before, now]))
    changed = [name for name in before if name in now and before[name] != now[name]][:_CHANGES_SHOWN]
    if changed:
        raise InputError("\n".join(f"{refusal}: {name} was {before[name]}, and is now {now[name]}" for name in changed))
