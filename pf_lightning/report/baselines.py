"""Which row each row is measured against, and by how much it differs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from pf_lightning.core.errors import InputError
from pf_lightning.experiments.intervals import estimate
from pf_lightning.report.naming import called
from pf_lightning.report.rows import Row

DEFAULT_BASELINE = "1nn"
_NO_SPREAD = 1e-9


@dataclass(frozen=True)
class Difference:
    """From the baseline, for each shared person at the last record that both scored.

    It has only a mean where there is no spread to judge that by: one person, or several with the very same gain.
    """

    baseline: Row
    mean: float
    low: float
    high: float
    p: float
    people: int

    @property
    def is_tested(self) -> bool:
        return not np.isnan(self.p)

    @classmethod
    def of(cls, row: Row, baseline: Row) -> Difference:
        shared = (row.accuracy - baseline.accuracy).dropna(axis=1, how="all")
        places = [(curve.last_valid_index(), person) for person, curve in shared.items()]
        ours, theirs = (
            np.array([[one.curves[index].at[at] for index in np.argsort(one.seed_numbers)] for at in places])
            for one in (row, baseline)
        )
        # One seed gives both the same labels, or even the same encoder, and that luck is no part of their difference.
        paired = sorted(row.seed_numbers) == sorted(baseline.seed_numbers)
        gap = estimate(ours - theirs) if paired else estimate(ours, theirs)
        mean, half, p = map(float, (gap.mean, gap.margin, gap.p))
        if mean and half < _NO_SPREAD:
            half = p = np.nan
        return cls(baseline, mean, mean - half, mean + half, p, len(places))


def find_baselines(rows: Sequence[Row], wanted: str | None) -> list[Row]:
    """The rows that `wanted` names as a method, a run or a folder. A method is the frozen one, if there is one."""
    frozen = [row for row in rows if row.is_frozen and row.classifier == (wanted or DEFAULT_BASELINE)]
    if wanted is None:
        return frozen
    folder = Path(wanted).expanduser().resolve()
    inside = [row for row in rows if any(run.folder.resolve().is_relative_to(folder) for run in row.runs)]
    found = frozen or called(rows, wanted) or inside
    for one, other in combinations(found, 2):
        if _setting(one) == _setting(other) and not one.scores_as(other):
            raise InputError(f"`baseline`: {wanted!r} could be {one.label!r} or {other.label!r}. Give one of those")
    return found


def closest(row: Row, baselines: Sequence[Row]) -> Row | None:
    """One that was given the same labels if possible, then with the same encoder, then with the same classifier."""

    def common_records(other: Row) -> int:
        return sum(min(length, other.lengths.get(person, 0)) for person, length in row.lengths.items())

    def closeness(other: Row) -> tuple[int, ...]:
        mine, theirs = row.run.summary, other.run.summary
        proven, likely = bool(row.run.shares_encoder(other.run)), row.run.seems_to_share_encoder(other.run)
        encoder = proven, likely, likely or mine.encoder == theirs.encoder
        classifier = other.method == row.method, other.classifier == row.classifier
        return mine.feedback == theirs.feedback, *encoder, *classifier, common_records(other), other.run is row.run

    return max(filter(common_records, baselines), key=closeness, default=None)


def _setting(row: Row) -> tuple[object, ...]:
    """Baselines that differ in this are each the closest to some row."""
    summary = row.run.summary
    return row.classifier, summary.encoder, summary.feature_space, summary.feedback, row.lengths
