"""A run folder while it is being written."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from pf_lightning.core.errors import InputError
from pf_lightning.data.feedback import Feedback
from pf_lightning.data.records import Diary
from pf_lightning.encoders import Embedder
from pf_lightning.encoders.space import StoredSpace
from pf_lightning.encoders.weights import read_weights
from pf_lightning.experiments.person import Finished
from pf_lightning.experiments.results import MARKER
from pf_lightning.experiments.tables import TABLES, flaw_in, read_table, with_times, without_scores
from pf_lightning.files.atomic import write_file
from pf_lightning.files.digests import Recipe, file_digest, require_same
from pf_lightning.files.formats import Content, Format
from pf_lightning.files.spreadsheet import write_csv
from pf_lightning.files.terminal import say

ENCODER_SUFFIX = ".encoder.safetensors"


@dataclass(frozen=True)
class _Start:
    recipe: dict[str, Any]
    space: StoredSpace


@dataclass(frozen=True)
class _Person:
    """`digests` has that of each of the person's files, by its suffix. Version 1 had none."""

    person: str
    seconds: float
    digests: dict[str, str]


def _from_version_1(content: Content) -> None:
    recipe = content["recipe"] = content["identity"]
    content["space"] = recipe.pop("the encoder's weights")
    recipe |= {"the community": None, "model.refresh_lazily": False, **Feedback().settings}
    recipe["model.classifiers"] = recipe["model.classifiers"] or ["1nn"]
    for name, value in list(recipe.items()):
        if name.startswith("model.classifiers.") and str(value).startswith("~"):
            del recipe[name]  # It took no digest of a file in a home folder, so there is nothing to compare.
    recipe |= {
        name.split(" as ", 1)[1]: value for name, value in recipe.items() if name.startswith("the file given as ")
    }


_START = Format("record of a run", _Start, [_from_version_1])
_PERSON = Format("record of a person", _Person, [lambda content: content.update(digests={})])


class RunFolder:
    """Each person's files are numbered by their place in the diary, since a name need not be a valid file name.

    Attributes:
        finished: The seconds that each finished person took.
    """

    def __init__(self, path: Path, diary: Diary) -> None:
        self.path, self._patterns = path, diary.patterns
        self._stems = {person: f"{number:04}" for number, person in enumerate(diary.patterns, 1)}
        self.finished: dict[str, float] = {}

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

    def take_up_finished(self, methods: Sequence[str], cut_short: bool) -> None:
        """Find who finished earlier. A person with a damaged file is named, and counts as not finished."""
        for person in self._stems:
            if not (file := self.file(person, ".json")).exists():
                continue
            try:
                if (record := _PERSON.load(file)).person != person:
                    raise InputError(f"{file}: another person's")
                for suffix, digest in record.digests.items():
                    if not (own := self.file(person, suffix)).is_file() or file_digest(own) != digest:
                        raise InputError(f"{own}: missing, damaged or changed")
                if not record.digests:
                    self._rewrite(record, *self._tables_of_format_1(person, methods, cut_short))
                elif b"eaten_at" not in self.file(person, ".predictions.csv").read_bytes().partition(b"\n")[0]:
                    self._rewrite(record, *(read_table(self.file(person, f".{name}"), TABLES[name]) for name in TABLES))
                self.finished[person] = record.seconds
            except InputError as error:
                say(f"{person} starts again: {error}", stderr=True)
                file.unlink()

    def finish(self, result: Finished) -> None:
        person, seconds = result.person, round(result.seconds, 2)
        for name, table in zip(TABLES, (result.predictions, result.diagnostics), strict=True):
            write_csv(self.file(person, f".{name}"), table)
        files = {suffix: self.file(person, suffix) for suffix in (*(f".{name}" for name in TABLES), ENCODER_SUFFIX)}
        digests = {suffix: file_digest(file) for suffix, file in files.items() if file.exists()}
        # Written last, because it marks the person as finished.
        _PERSON.save(self.file(person, ".json"), _Person(person, seconds, digests))
        self.finished[person] = seconds
        self.file(person, ".ckpt").unlink(missing_ok=True)

    def merge(self) -> None:
        """Join the finished people's tables, in the diary's order. A file that is right already is left alone."""
        people = [person for person in self._stems if person in self.finished]
        for name, columns in TABLES.items():
            if not people:
                write_csv(self.path / name, pd.DataFrame(columns=list(columns)))
                continue
            first, *others = (self.file(person, f".{name}").read_bytes() for person in people)
            merged = b"".join([first, *(part.partition(b"\n")[2] for part in others)])
            if not (self.path / name).exists() or (self.path / name).read_bytes() != merged:
                write_file(self.path / name, merged)

    def _rewrite(self, record: _Person, predictions: pd.DataFrame, diagnostics: pd.DataFrame) -> None:
        """With today's columns, so that the people's files can be joined."""
        predictions = with_times(predictions, self._patterns[record.person])
        self.finish(Finished(record.person, predictions, diagnostics, record.seconds))

    def _tables_of_format_1(
        self, person: str, methods: Sequence[str], cut_short: bool
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """With no digests to go by, they are checked against the diary and against the merged tables."""
        tables = []
        for name, columns in TABLES.items():
            tables.append(table := read_table(file := self.file(person, f".{name}"), columns))
            if not file.read_bytes().endswith(b"\n") or (table["person"] != person).any():
                raise InputError(f"{file}: damaged")
            if person in self._merged and not table.equals(self._merged[person][name]):
                raise InputError(f"{file}: not the same as in {name}")
        (rows, diagnostics), pattern = tables, self._patterns[person]
        pattern = pattern[: rows["step"].nunique()] if cut_short else pattern
        expected = [[record.step, method, record.label] for record in pattern for method in methods]
        if rows.empty or rows[["step", "method", "label"]].to_numpy().tolist() != expected or flaw_in(rows):
            raise InputError(f"{self.file(person, '.predictions.csv')}: damaged")
        if (encoder := self.file(person, ENCODER_SUFFIX)).exists():
            read_weights(encoder)
        # It did not know resized copies as repeats.
        repeated = rows["step"].isin([record.step for record in pattern if record.repeated_photo])
        return without_scores(rows, repeated), diagnostics

    @cached_property
    def _merged(self) -> dict[str, dict[str, pd.DataFrame]]:
        """Each person's part of the merged tables, as they were found."""
        with suppress(InputError):
            tables = {name: read_table(self.path / name, columns) for name, columns in TABLES.items()}
            return {
                person: {name: rows[rows["person"] == person].reset_index(drop=True) for name, rows in tables.items()}
                for person in tables["predictions.csv"]["person"].unique()
            }
        return {}
