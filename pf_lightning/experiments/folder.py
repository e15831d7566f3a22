"""A run folder while it is being written."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pf_lightning.encoders import Embedder
from pf_lightning.encoders.space import StoredSpace
from pf_lightning.experiments.person import Finished
from pf_lightning.experiments.results import DIAGNOSTIC_COLUMNS, PREDICTION_COLUMNS
from pf_lightning.files.atomic import replacing, write_file
from pf_lightning.files.digests import Recipe, require_same
from pf_lightning.files.formats import Content, Format
from pf_lightning.files.spreadsheet import write_csv

MARKER = "run.json"


@dataclass(frozen=True)
class _Start:
    recipe: dict[str, Any]
    space: StoredSpace


@dataclass(frozen=True)
class _Person:
    person: str
    seconds: float


def _from_version_1(content: Content) -> None:
    recipe = content["recipe"] = content["identity"]
    content["space"] = recipe.pop("the encoder's weights")
    recipe["model.classifiers"] = recipe["model.classifiers"] or ["1nn"]
    recipe |= {
        name.split(" as ", 1)[1]: value for name, value in recipe.items() if name.startswith("the file given as ")
    }


_START = Format("record of a run", _Start, [_from_version_1])
_PERSON = Format("record of a person", _Person)


class RunFolder:
    """Each person's files are numbered by their place in the diary, since a name need not be a valid file name."""

    def __init__(self, path: Path, people: Sequence[str]) -> None:
        self.path = path
        self._stems = {person: f"{number:04}" for number, person in enumerate(people, 1)}

    def start(self, recipe: Recipe, embedder: Embedder, config: dict[str, Any]) -> None:
        """Record the run, or refuse to go on with another."""
        if (self.path / MARKER).exists():
            before = _START.load(self.path / MARKER)
            require_same(before.recipe, recipe, f"{self.path} cannot be resumed")
            embedder.require_space(before.space, f"{self.path} cannot be resumed: it")
        else:
            _START.save(self.path / MARKER, _Start(dict(recipe), embedder.space))
        if not (self.path / "config.yaml").exists():
            write_file(self.path / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))

    def file(self, person: str, suffix: str) -> Path:
        return self.path / "people" / f"{self._stems[person]}{suffix}"

    def finished(self) -> dict[str, float]:
        """The seconds that each finished person took, in the diary's order."""
        records = {person: self.file(person, ".json") for person in self._stems}
        return {person: _PERSON.load(file).seconds for person, file in records.items() if file.exists()}

    def finish(self, result: Finished) -> None:
        write_csv(self.file(result.person, ".predictions.csv"), result.predictions)
        write_csv(self.file(result.person, ".diagnostics.csv"), result.diagnostics)
        # Written last, because it marks the person as finished.
        _PERSON.save(self.file(result.person, ".json"), _Person(result.person, round(result.seconds, 2)))
        self.file(result.person, ".ckpt").unlink(missing_ok=True)

    def merge(self) -> None:
        """Join the finished people's tables."""
        for name, columns in (("predictions.csv", PREDICTION_COLUMNS), ("diagnostics.csv", DIAGNOSTIC_COLUMNS)):
            with replacing(self.path / name) as scratch, scratch.open("wb") as merged:
                merged.write(",".join(columns).encode() + b"\n")
                for person in self.finished():
                    with self.file(person, f".{name}").open("rb") as part:
                        part.readline()
                        shutil.copyfileobj(part, merged)
