"""A run folder while it is being written."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from pf_lightning.errors import InputError
from pf_lightning.experiments.results import DIAGNOSTIC_COLUMNS, PREDICTION_COLUMNS, RUN_FORMAT, read_record
from pf_lightning.files import LOCK_NAME, PARTIAL_SUFFIX, holding, replacing, write_file, write_json
from pf_lightning.spreadsheet import write_csv

_DIFFERENCES_SHOWN = 10


def new_run_path(parent: str | Path = "runs") -> Path:
    """Create a folder that no other run has."""
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        path = Path(parent, stamp if attempt == 1 else f"{stamp}-{attempt}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            continue
        return path
    raise AssertionError


def refuse_used(path: Path, resume: bool) -> None:
    """Earlier results, and other people's files, are never written over."""
    if (path / "run.json").exists():
        if not resume:
            raise InputError(f"{path} already holds a run: add --resume to go on with it, or choose another --out")
    elif path.exists() and any(file.name != LOCK_NAME and file.suffix != PARTIAL_SUFFIX for file in path.iterdir()):
        raise InputError(f"{path} is not empty and holds no run: choose another --out")


class RunFolder:
    """Each person's files are numbered by their place in the diary, since a name need not be a valid file name."""

    def __init__(self, path: Path, people: Sequence[str]) -> None:
        self.path = path
        self._stems = {person: f"{number:04}" for number, person in enumerate(people, 1)}

    @contextmanager
    def claimed(self, identity: Mapping[str, Any], config: str, resume: bool) -> Iterator[None]:
        """Hold the folder against other runs. A resumed run must have the same `identity`."""
        with holding(self.path, "run"):
            refuse_used(self.path, resume)
            if (self.path / "run.json").exists():
                self._refuse_changes(json.loads(json.dumps(identity)))
            else:
                write_json(self.path / "run.json", {"format": RUN_FORMAT, "identity": identity})
            for leftover in self.path.rglob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink(missing_ok=True)
            if not (self.path / "config.yaml").exists():
                write_file(self.path / "config.yaml", config)
            yield

    def file(self, person: str, suffix: str) -> Path:
        return self.path / "people" / f"{self._stems[person]}{suffix}"

    def is_finished(self, person: str) -> bool:
        return self.file(person, ".json").exists()

    def finish(self, person: str, predictions: pd.DataFrame, diagnostics: pd.DataFrame, seconds: float) -> None:
        write_csv(self.file(person, ".predictions.csv"), predictions)
        write_csv(self.file(person, ".diagnostics.csv"), diagnostics)
        # Written last, because it marks the person as finished.
        write_json(self.file(person, ".json"), {"format": RUN_FORMAT, "person": person, "seconds": round(seconds, 2)})
        self.file(person, ".ckpt").unlink(missing_ok=True)

    def seconds(self) -> dict[str, float]:
        return {person: read_record(self.file(person, ".json"))["seconds"] for person in self._finished()}

    def merge(self) -> None:
        """Join the finished people's tables, in the diary's order."""
        for name, columns in (("predictions.csv", PREDICTION_COLUMNS), ("diagnostics.csv", DIAGNOSTIC_COLUMNS)):
            with replacing(self.path / name) as scratch, scratch.open("wb") as merged:
                merged.write(",".join(columns).encode() + b"\n")
                for person in self._finished():
                    with self.file(person, f".{name}").open("rb") as part:
                        part.readline()
                        shutil.copyfileobj(part, merged)

    def _finished(self) -> list[str]:
        return [person for person in self._stems if self.is_finished(person)]

    def _refuse_changes(self, now: Mapping[str, Any]) -> None:
        before = read_record(self.path / "run.json")["identity"]
        # A setting that only one side has comes from another release, or from a class that differs anyway.
        changes = [
            f"{key} was {before[key]}, and is now {now[key]}"
            for key in before
            if before[key] != now.get(key, before[key])
        ]
        if changes:
            shown = changes[:_DIFFERENCES_SHOWN]
            raise InputError("\n".join(f"{self.path} cannot be resumed: {change}" for change in shown))
