"""The figures that compare the runs on one diary."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from pf_lightning.core.accuracy import margin
from pf_lightning.experiments.scores import (
    by_person,
    curves,
    has_several_foods,
    headline,
    meal_scores,
    report_steps,
)
from pf_lightning.experiments.tables import without_scores
from pf_lightning.report.runs import NamedRun

FROZEN = "frozen"


@dataclass(frozen=True, eq=False)
class Row:
    """One method of one run. Shares run from 0 to 1."""

    run: NamedRun
    method: str
    predictions: pd.DataFrame
    baseline: "Row | None" = None
    is_baseline: bool = False

    @property
    def candidates(self) -> str:
        return self.run.summary.methods[self.method].candidates

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        return curves(self.predictions)

    @cached_property
    def lengths(self) -> dict[str, int]:
        """The number of records of each person who was scored."""
        return {person: int(curve.last_valid_index()) for person, curve in self.accuracy.items()}

    @cached_property
    def by_person(self) -> "pd.Series[float]":
        return by_person(self.predictions)

    @cached_property
    def meal_figures(self) -> dict[str, float]:
        """Precision, recall and wholly right meals, each as a mean over people."""
        scored = self.predictions.dropna(subset="f1")
        return dict(meal_scores(scored).groupby(scored["person"]).mean().mean().items())

    def at(self, step: int) -> "pd.Series[float]":
        """C(step) of the people who have that many records."""
        return self.accuracy.reindex([step]).iloc[0].dropna()

    def share(self, first_time: bool) -> float:
        """The mean over people of their accuracy on first-time foods, or on repeat ones; NaN if nobody has any."""
        return float(by_person(self.predictions[self.predictions["first_time"] == first_time]).mean())

    @cached_property
    def difference(self) -> "Difference | None":
        if self.baseline is None:
            return None
        gaps = (self.accuracy - self.baseline.accuracy).dropna(axis=1, how="all").ffill().iloc[-1]
        mean, half = float(gaps.mean()), float(margin(gaps.std(), len(gaps)))
        return Difference(mean, mean - half, mean + half, len(gaps))


@dataclass(frozen=True)
class Difference:
    """From the baseline, for each shared person at the last record that both scored. One person has NaN ends."""

    mean: float
    low: float
    high: float
    people: int


@dataclass(frozen=True)
class Block:
    """Rows over the same people, whose means can therefore be compared."""

    people: list[str]
    rows: list[Row]

    @property
    def labels(self) -> list[str]:
        """The rows' names in a legend."""
        uses = Counter(row.method for row in self.rows)
        alone = max(uses.values()) == 1 and len({row.run.summary.encoder for row in self.rows}) == 1
        return [row.method if alone else f"{row.method} ({row.run.name})" for row in self.rows]


@dataclass(frozen=True)
class Comparison:
    """Every row on one diary."""

    title: str
    runs: Sequence[NamedRun]
    blocks: list[Block]
    baseline: str

    @property
    def rows(self) -> list[Row]:
        return [row for block in self.blocks for row in block.rows]

    @cached_property
    def several_foods(self) -> bool:
        return any(has_several_foods(run.predictions) for run in self.runs)

    @property
    def headline(self) -> str:
        return headline(self.several_foods)

    @cached_property
    def steps(self) -> list[int]:
        return report_steps(max(len(row.accuracy) for row in self.rows))


def compare(title: str, runs: Sequence[NamedRun], baseline: str) -> Comparison:
    tables = _scored_alike([run.predictions for run in runs])
    rows = [
        Row(run, method, table[table["method"] == method])
        for run, table in zip(runs, tables, strict=True)
        for method in run.summary.methods
        if table["f1"].notna().any()
    ]
    baselines = [row for row in rows if row.method == baseline and row.run.summary.update == FROZEN]
    by_people: dict[frozenset[str], list[Row]] = {}
    for row in rows:
        paired = replace(row, is_baseline=True) if row in baselines else replace(row, baseline=_closest(row, baselines))
        by_people.setdefault(frozenset(paired.lengths), []).append(paired)
    order = list(dict.fromkeys(person for run in runs for person in run.summary.diary.patterns))
    blocks = [
        Block([person for person in order if person in people], [*_narrowed_baselines(members, people), *members])
        for people, members in sorted(by_people.items(), key=lambda item: -len(item[0]))
    ]
    return Comparison(title, runs, blocks, baseline)


def _scored_alike(tables: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """A photo that any run knew as a repeat is scored in none. Runs of format 1 did not know resized copies."""
    places = [pd.MultiIndex.from_frame(table[["person", "step"]]) for table in tables]
    repeats = {at for table, own in zip(tables, places, strict=True) for at in own[table["repeated_photo"] == 1]}
    return [without_scores(table, own.isin(repeats)) for table, own in zip(tables, places, strict=True)]


def _closest(row: Row, baselines: Sequence[Row]) -> Row | None:
    """The baseline with the same encoder if possible, then with the most records in common, then of the same run."""

    def common_records(other: Row) -> int:
        return sum(min(length, other.lengths.get(person, 0)) for person, length in row.lengths.items())

    def closeness(other: Row) -> tuple[int, ...]:
        named = other.run.summary.encoder == row.run.summary.encoder
        proven, likely = bool(row.run.shares_encoder(other.run)), row.run.seems_to_share_encoder(other.run)
        return proven, likely, likely or named, common_records(other), other.run is row.run

    return max(filter(common_records, baselines), key=closeness, default=None)


def _narrowed_baselines(rows: Sequence[Row], people: frozenset[str]) -> list[Row]:
    """Baselines that ran on more people, scored on just these, so that a block has a mean to be read against."""
    used = dict.fromkeys(row.baseline for row in rows if row.baseline is not None)
    return [
        Row(row.run, row.method, row.predictions[row.predictions["person"].isin(people)], is_baseline=True)
        for row in used
        if people < row.lengths.keys()
    ]
