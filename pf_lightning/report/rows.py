"""A table's rows: one method under each of the seeds that it was run with."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from pf_lightning.experiments.confidence import acceptance
from pf_lightning.experiments.scores import by_person, curves, food_scores, mean_of, person_figures, since_last_eaten
from pf_lightning.experiments.tables import without_scores
from pf_lightning.report.runs import NamedRun

FROZEN = "frozen"
CLASSIFIER = "model.classifiers"
_TRIAL_KEY = re.compile(r"^[0-9a-f]{12}-")
# They choose the people, the seed or the machine, or `Summary.encoder` tells them.
_NOT_THE_METHODS = (
    *(CLASSIFIER, "seed_everything", "save_encoders", "data.people", "data.all_problems", "the diary", "the device"),
    *("the precision", "the encoder's weights", "model.encoder.power", "model.encoder.image_size"),
)


@dataclass(eq=False)
class Row:
    """Every figure is a mean over the seeds. Shares run from 0 to 1.

    Attributes:
        runs: One for each seed.
        seeds: The method's predictions in each of them.
        classifier: Its name in the config.
        settings: Those of the run and of this classifier alone, which is called `CLASSIFIER` in them.
        method: What the table calls the classifier.
        name: What the table calls the runs.
    """

    runs: list[NamedRun]
    seeds: list[pd.DataFrame]
    classifier: str
    candidates: str
    settings: dict[str, Any] = field(default_factory=dict)
    method: str = ""
    name: str = ""

    @property
    def run(self) -> NamedRun:
        return self.runs[0]

    @property
    def label(self) -> str:
        return f"{self.method} ({self.name})"

    @property
    def seed_numbers(self) -> list[int]:
        return [run.summary.seed for run in self.runs]

    @property
    def is_frozen(self) -> bool:
        return self.run.summary.update == FROZEN

    @cached_property
    def curves(self) -> list[pd.DataFrame]:
        return [curves(rows) for rows in self.seeds]

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        return mean_of(self.curves)

    @cached_property
    def lengths(self) -> dict[str, int]:
        """The number of records of each person who was scored."""
        last = self.seeds[0].groupby("person")["step"].max()
        return {str(person): int(last[person]) for person in by_person(self.seeds[0]).index}

    @cached_property
    def by_person(self) -> pd.Series[float]:
        return by_person(pd.concat(self.seeds))

    @cached_property
    def figures(self) -> dict[str, float]:
        """By the names of their columns. One that no record gives is missing or NaN."""
        return dict(pd.DataFrame(map(_figures, self.seeds)).mean().items())  # type: ignore[arg-type]

    def at(self, step: int) -> pd.Series[float]:
        """C(step) of the people who have that many records."""
        return self.accuracy.reindex([step]).iloc[0].dropna()

    def scores_as(self, other: Row, seed: int = 0) -> bool:
        """Whether its first seed has the scores of one of the other's."""
        return self.curves[0].equals(curves(other.seeds[seed]))


def gather_rows(runs: Sequence[NamedRun]) -> list[Row]:
    """Runs that differ only in seed are joined, and a result that is there twice counts once."""
    rows: list[Row] = []
    kinds: dict[str, list[Row]] = {}
    for new in _single_rows(runs):
        alike = kinds.setdefault(_identity(new), []) if new.run.summary.settings else []
        seed = new.run.summary.seed
        taken = {row: row.seed_numbers.index(seed) for row in alike if seed in row.seed_numbers}
        if any(new.scores_as(row, at) for row, at in taken.items()):
            continue
        if row := next((row for row in alike if row not in taken), None):
            row.runs += new.runs
            row.seeds += new.seeds
        else:
            alike.append(new)
            rows.append(new)
    return rows


def _single_rows(runs: Sequence[NamedRun]) -> Iterator[Row]:
    for run, table in zip(runs, _scored_alike([run.predictions for run in runs]), strict=True):
        summary = run.summary
        shared = {name: value for name, value in summary.settings.items() if not name.startswith(_NOT_THE_METHODS)}
        shared |= {"model.encoder": summary.encoder, **summary.feedback.settings}
        for stored, figures in summary.methods.items() if table["f1"].notna().any() else ():
            own = {
                CLASSIFIER + name.removeprefix(f"{CLASSIFIER}.{stored}"): value
                for name, value in summary.settings.items()
                if f"{name}.".startswith(f"{CLASSIFIER}.{stored}.")
            }
            classifier = _TRIAL_KEY.sub("", stored) if run.sweep else stored
            yield Row([run], [table[table["method"] == stored]], classifier, figures.candidates, shared | own)


def _identity(row: Row) -> str:
    summary = row.run.summary
    space = summary.feature_space or summary.encoder_fingerprint
    return repr((summary.name, space, row.classifier, sorted(row.settings.items()), sorted(row.lengths.items())))


def _scored_alike(tables: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """A photo that any run knew as a repeat is scored in none. Runs of format 1 did not know resized copies."""
    places = [pd.MultiIndex.from_frame(table[["person", "step"]]) for table in tables]
    repeats = {at for table, own in zip(tables, places, strict=True) for at in own[table["repeated_photo"] == 1]}
    return [without_scores(table, own.isin(repeats)) for table, own in zip(tables, places, strict=True)]


def _figures(rows: pd.DataFrame) -> dict[str, float]:
    foods, first_time = food_scores(rows), rows["first_time"] == 1
    gaps = since_last_eaten(foods)
    return {
        **{str(name): share for name, share in person_figures(rows, foods).mean().items()},
        "first_time": by_person(rows[first_time]).mean(),
        "repeat": by_person(rows[~first_time]).mean(),
        **{f"accepted{precision}": own.share for precision, own in acceptance(rows).items()},
        **{f"{unit}_{gap}": share for unit, shares in gaps.items() for gap, share in shares.items()},
    }
