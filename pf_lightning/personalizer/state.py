"""One person's saved state, as bytes and as a file."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pf_lightning.errors import InputError, first_line
from pf_lightning.files import replacing
from pf_lightning.personalizer.container import MARKED_WITHIN, is_marked, pack, unpack
from pf_lightning.personalizer.history import LearntRecord
from pf_lightning.personalizer.inputs import checked_label
from pf_lightning.personalizer.trust import Spec

_KIND = "state"
_PRIVATE = 0o600
_FIELDS: dict[str, Any] = {
    "encoder": str,
    "fingerprint": str,
    "encoder_spec": dict | None,
    "method": str,
    "classifier": dict,
    "vocabulary": list | None,
    "aliases": dict,
    "next_id": int,
}


@dataclass(frozen=True)
class State:
    """Nothing in one that has been read is trusted; `trust.py` says what its specs may choose.

    Attributes:
        encoder: The encoder's name.
        encoder_spec: None for an encoder that was given as an object.
        records: In the order of learning, with a row of `features` each.
    """

    encoder: str
    fingerprint: str
    encoder_spec: Spec | None
    method: str
    classifier: Spec
    vocabulary: list[str] | None
    aliases: dict[str, str]
    next_id: int
    records: list[LearntRecord]
    features: Tensor

    def to_bytes(self) -> bytes:
        rows = [[r.id, r.label, r.eaten_at and r.eaten_at.isoformat(), " ".join(r.hashes)] for r in self.records]
        return pack(_KIND, {name: getattr(self, name) for name in _FIELDS} | {"records": rows}, self.features.numpy())

    @classmethod
    def from_bytes(cls, packed: bytes, source: str) -> "State":
        content, features = unpack(_KIND, packed, source)
        try:
            for name, kind in _FIELDS.items():
                if not isinstance(content[name], kind):
                    raise ValueError(f"its {name} is of the wrong type")
            records = [_record(row) for row in content["records"]]
            ids = [0, *(record.id for record in records), content["next_id"]]
            if any(earlier >= later for earlier, later in pairwise(ids)):
                raise ValueError("its record ids are out of order")
            if len(records) != len(features):
                raise ValueError("its records and features differ in number")
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{source}: the state is damaged ({first_line(error)})") from error
        return cls(**{name: content[name] for name in _FIELDS}, records=records, features=torch.from_numpy(features))


def read_state(source: str | Path | bytes | bytearray | memoryview) -> tuple[State, str]:
    """The state, and what to call it in errors."""
    if isinstance(source, bytes | bytearray | memoryview):
        return State.from_bytes(bytes(source), "the state"), "the state"
    if not isinstance(source, str | Path):
        raise InputError(f"a state is a path or bytes, not {type(source).__name__}")
    path = Path(source).expanduser()
    try:
        if not path.is_file():
            raise InputError(f"{source}: {'not a state file' if path.exists() else 'no such state'}")
        packed = path.read_bytes() if _holds_state(path) else b""
    except OSError as error:
        raise InputError(f"{source}: cannot be read ({error.strerror})") from error
    return State.from_bytes(packed, str(source)), str(source)


def write_state(path: str | Path, packed: bytes) -> None:
    """A new file is for its owner alone. A failure leaves the previous state."""
    path = Path(path).expanduser()
    if path.exists() and (not path.is_file() or (path.stat().st_size and not _holds_state(path))):
        raise InputError(f"{path}: exists and is not a saved state, so it is not replaced")
    try:
        with replacing(path) as scratch:
            scratch.touch(_PRIVATE)
            scratch.write_bytes(packed)
    except OSError as error:
        raise OSError(error.errno, f"{path}: not saved, and left as it was ({error.strerror})") from error


def _holds_state(path: Path) -> bool:
    with path.open("rb") as file:
        return is_marked(_KIND, file.read(MARKED_WITHIN))


def _record(row: object) -> LearntRecord:
    match row:
        case [int(number), str(label), str() | None as time, str(hashes)]:
            eaten_at = None if time is None else datetime.fromisoformat(time)
            return LearntRecord(number, checked_label(label), eaten_at, tuple(hashes.split()))
    raise ValueError("a record is not an id, a label, a time and hashes")
